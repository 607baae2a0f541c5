#include "gpu/streams/collective.h"

#include "gpu/memory/view.h"
#include "gpu/runtime.h"
#include "gpu/streams/arena.h"

static const struct {
    uint8_t direct; // a ferry_collective_kind
    uint16_t flags;
} kinds[] = {[SHMEMX_BROADCAST] = {FERRY_COLLECTIVE_BROADCAST, FERRY_STAGED_ROOT_SENDS},
             [SHMEMX_ALLGATHER] = {FERRY_COLLECTIVE_FCOLLECT, FERRY_STAGED_DEST_HAS_ALL},
             [SHMEMX_GATHER] = {FERRY_COLLECTIVE_GATHER,
                                FERRY_STAGED_ROOT_RECEIVES | FERRY_STAGED_DEST_HAS_ALL},
             [SHMEMX_SCATTER] = {FERRY_COLLECTIVE_SCATTER,
                                 FERRY_STAGED_ROOT_SENDS | FERRY_STAGED_SOURCE_HAS_ALL},
             [SHMEMX_ALLTOALL] = {FERRY_COLLECTIVE_ALLTOALL,
                                  FERRY_STAGED_SOURCE_HAS_ALL | FERRY_STAGED_DEST_HAS_ALL},
             [SHMEMX_ALLREDUCE] = {FERRY_COLLECTIVE_REDUCE, FERRY_STAGED_REDUCES},
             [SHMEMX_REDUCE] = {FERRY_COLLECTIVE_REDUCE_ROOT,
                                FERRY_STAGED_REDUCES | FERRY_STAGED_ROOT_RECEIVES},
             [SHMEMX_REDUCE_SCATTER] = {FERRY_COLLECTIVE_REDUCE_SCATTER,
                                        FERRY_STAGED_REDUCES | FERRY_STAGED_SOURCE_HAS_ALL}};

static enum ferry_number number_of(enum shmemx_type type)
{
    switch (type) {
    case SHMEMX_INT8:
    case SHMEMX_INT16:
    case SHMEMX_INT32:
    case SHMEMX_INT64:
        return FERRY_NUMBER_SIGNED;
    case SHMEMX_FLOAT8_E4M3:
        return FERRY_NUMBER_E4M3;
    case SHMEMX_FLOAT8_E5M2:
        return FERRY_NUMBER_E5M2;
    case SHMEMX_BFLOAT16:
        return FERRY_NUMBER_BFLOAT;
    case SHMEMX_FLOAT16:
    case SHMEMX_FLOAT32:
    case SHMEMX_FLOAT64:
        return FERRY_NUMBER_FLOAT;
    default:
        return FERRY_NUMBER_UNSIGNED;
    }
}

static enum ferry_reduction reduction_of(const struct collective *collective)
{
    static const uint8_t reductions[] = {
        [SHMEMX_SUM] = FERRY_REDUCTION_SUM, [SHMEMX_PROD] = FERRY_REDUCTION_PROD,
        [SHMEMX_MIN] = FERRY_REDUCTION_MIN, [SHMEMX_MAX] = FERRY_REDUCTION_MAX,
        [SHMEMX_AVG] = FERRY_REDUCTION_AVG, [SHMEMX_AND] = FERRY_REDUCTION_AND,
        [SHMEMX_OR] = FERRY_REDUCTION_OR,   [SHMEMX_XOR] = FERRY_REDUCTION_XOR};
    return reductions[collective_combiner(collective)];
}

// What staged_arithmetic.cuh has, and the fold of symmetric arrays does not.
static bool needs_staged_arithmetic(const struct collective *collective)
{
    enum ferry_number number = number_of(collective->type);
    return number == FERRY_NUMBER_E4M3 || number == FERRY_NUMBER_E5M2 ||
           collective->op == SHMEMX_SCALED_SUM ||
           (collective->op == SHMEMX_AVG && number <= FERRY_NUMBER_UNSIGNED);
}

bool stream_collective_is_direct(const struct team *team, const shmemx_collective_t *what,
                                 const struct collective *checked, struct ferry_collective *direct)
{
    assert(checked->kind != SHMEMX_BARRIER && !what->dest_blocks && !what->source_blocks);
    size_t width = checked->source.width;
    *direct = (struct ferry_collective){.kind = kinds[checked->kind].direct,
                                        .width = (uint32_t)width,
                                        .team = team_handle(team),
                                        .dest = what->dest,
                                        .source = what->source,
                                        .count = what->count,
                                        .root = checked->root,
                                        .number = number_of(checked->type),
                                        .reduction = reduction_of(checked)};
    bool is_aligned = ((uintptr_t)what->dest | (uintptr_t)what->source) % width == 0;
    return !collective_reduces(checked) || (is_aligned && !needs_staged_arithmetic(checked));
}

// Both ends, which catches most counts that are too large.
static enum status check_block(const char *call, const char *name, struct block block)
{
    if (!block.length)
        return STATUS_OK;
    enum status status = stream_check_local(call, name, block.data);
    if (!status && stream_check_local(call, name, block.data + block.length - 1))
        return status_fail(
            STATUS_INVALID, call,
            "%s (%p, %zu bytes) ends beyond the memory that a kernel can use; is the "
            "count too large?",
            name, (void *)block.data, block.length);
    return status;
}

static enum status check_array(const char *call, const char *name, const struct array *array)
{
    if (!array->list)
        return check_block(call, name,
                           (struct block){array->data, (size_t)array->blocks * array->length});
    enum status status = STATUS_OK;
    for (int i = 0; !status && i < array->blocks; i++)
        status = check_block(call, name, array_block(array, i));
    return status;
}

static struct ferry_span span_of(const struct array *array)
{
    struct ferry_span span = {array->data, array->length};
    for (int i = 0; array->list && i < array->blocks; i++)
        span.bytes = max_size(span.bytes, array_block(array, i).length);
    return span;
}

static bool maps_all(const struct team *team)
{
    char *const *peers = gpu_view_of(gpu_heap.segment)->peers;
    for (int rank = 0; rank < team->size; rank++)
        if (rank != team->rank && !peers[team->pes[rank]])
            return false;
    return true;
}

// Slices cost a barrier, and save each member from taking in every other's whole source. Between
// two members they save nothing.
static bool is_sliced(const struct team *team, const struct collective *collective)
{
    return (collective->kind == SHMEMX_ALLREDUCE || collective->kind == SHMEMX_REDUCE) &&
           team->size > 2 && collective->source.length > FERRY_ONE_BLOCK_BYTES / (size_t)team->size;
}

static struct ferry_staged describe(const struct team *team, const struct collective *collective)
{
    bool scales = collective->op == SHMEMX_SCALED_SUM;
    struct ferry_staged step = {.team = team_handle(team),
                                .flags = kinds[collective->kind].flags,
                                .root = collective->root,
                                .dest = span_of(&collective->dest),
                                .source = span_of(&collective->source),
                                .scale = collective->scale};
    step.flags |= (is_sliced(team, collective) ? FERRY_STAGED_SLICED : 0) |
                  (scales ? FERRY_STAGED_SCALED : 0) |
                  (collective->source.list ? FERRY_STAGED_SOURCE_LISTED : 0) |
                  (collective->dest.list ? FERRY_STAGED_DEST_LISTED : 0) |
                  (scales || !maps_all(team) ? FERRY_STAGED_OUTBOX : 0);
    // Alone, a member only copies.
    if (team->size == 1 && !scales)
        step.flags &= ~FERRY_STAGED_REDUCES;
    if (step.flags & FERRY_STAGED_REDUCES) {
        step.width = (uint8_t)collective->source.width;
        step.number = number_of(collective->type);
        step.reduction = reduction_of(collective);
    }
    return step;
}

// A graph has to hold the list itself, so it travels in steps. The caller has a group open.
static void queue_list(const char *call, const struct team *team, const struct array *array,
                       struct ferry_span *entries, struct CUstream_st *stream)
{
    for (int member = 0; array->list && member < array->blocks;) {
        struct ferry_step step = {FERRY_STEP_LIST,
                                  .list = {team_handle(team), entries + member, .count = 0}};
        while (step.list.count < FERRY_LISTED_BLOCKS && member < array->blocks) {
            struct block block = array_block(array, member++);
            step.list.blocks[step.list.count++] = (struct ferry_span){block.data, block.length};
        }
        stream_queue(call, stream, &step);
    }
}

// About what this member sends or takes in.
static size_t bytes_moved(const struct team *team, const struct ferry_staged *step)
{
    size_t largest = max_size(step->dest.bytes, step->source.bytes);
    return step->flags & FERRY_STAGED_SLICED ? 2 * largest : (size_t)team->size * largest;
}

enum status stream_collective_stage(const char *call, const struct team *team,
                                    const struct collective *collective, struct CUstream_st *stream)
{
    struct ferry_step step = {FERRY_STEP_OPEN_STAGED, .staged = describe(team, collective)};
    struct ferry_span *lists = NULL;
    enum status status = check_array(call, "dest", &collective->dest)
                             ?: check_array(call, "source", &collective->source)
                             ?: stream_arena_find(call, team, &step.staged, &lists);
    if (status)
        return status;
    stream_group_start();
    queue_list(call, team, &collective->dest, lists, stream);
    queue_list(call, team, &collective->source, lists + team->size, stream);
    stream_queue(call, stream, &step);
    step.kind = FERRY_STEP_STAGED;
    stream_queue_shared(call, stream, &step,
                        (struct stream_work){bytes_moved(team, &step.staged), .waits = true});
    return stream_group_end(call);
}
