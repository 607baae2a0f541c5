// The entry points for barriers and collectives on streams. On the program's thread, each checks
// its arguments and queues steps for the kernel of device/kernels/steps.cu.
#include <shmemg.h>
#include <shmemx.h>

#include "api/team.h"
#include "coll/shape.h"
#include "gpu/kernels/state.h"
#include "gpu/memory/view.h"
#include "gpu/runtime.h"
#include "gpu/streams/arena.h"
#include "gpu/streams/collective.h"
#include "gpu/streams/stream.h"

static int queue_barrier(const char *call, shmem_team_t handle, enum ferry_step_kind kind,
                         shmemx_stream_t stream)
{
    // Every PE makes this call, so it can be what starts the GPU heap.
    bool is_world = handle == SHMEM_TEAM_WORLD || handle == SHMEM_DEVICE_TEAM_WORLD;
    const struct ferry_step step = {kind, .collective = {.team = handle}};
    struct team *team;
    enum status status = is_world ? gpu_runtime_start(call) : stream_check(call);
    return entry_result(status ?: team_find(call, handle, &team) ?: stream_queue(call, stream, &step));
}

EXPORT void shmemx_barrier_all_on_stream(shmemx_stream_t stream)
{
    queue_barrier(__func__, SHMEM_DEVICE_TEAM_WORLD, FERRY_STEP_BARRIER, stream);
}

EXPORT void shmemx_sync_all_on_stream(shmemx_stream_t stream)
{
    queue_barrier(__func__, SHMEM_DEVICE_TEAM_WORLD, FERRY_STEP_SYNC, stream);
}

EXPORT int shmemx_team_barrier_on_stream(shmem_team_t team, shmemx_stream_t stream)
{
    return queue_barrier(__func__, team, FERRY_STEP_BARRIER, stream);
}

EXPORT int shmemx_team_sync_on_stream(shmem_team_t team, shmemx_stream_t stream)
{
    return queue_barrier(__func__, team, FERRY_STEP_SYNC, stream);
}

// As in a kernel, only a source that other members read has to be symmetric.
static enum status check_source(const char *call, const struct team *team,
                                const struct ferry_collective *collective, size_t bytes)
{
    if (ferry_kind_is(collective->kind, FERRY_SHAPE_REDUCES) ||
        symmetric_lookup(collective->source, 1).segment)
        return stream_check_symmetric(call, collective->source, bytes, NULL);
    if (ferry_kind_is(collective->kind, FERRY_SHAPE_ROOT_SENDS) && team->rank != collective->root)
        return STATUS_OK;
    return stream_check_local(call, "source", collective->source);
}

static enum status check_arrays(const char *call, const struct team *team,
                                const struct ferry_collective *collective, struct spans *spans)
{
    enum status status = shape_check(call, team, *collective, false, spans);
    if (!status && spans->dest)
        status = stream_check_symmetric(call, collective->dest, spans->dest, NULL);
    if (!status && spans->source)
        status = check_source(call, team, collective, spans->source);
    if (status || collective->kind != FERRY_COLLECTIVE_ALLTOALL_UNEVEN)
        return status;
    return stream_check_local(call, "dest_offsets", collective->dest_offsets) ?:
           stream_check_local(call, "dest_sizes", collective->dest_sizes) ?:
           stream_check_local(call, "source_offsets", collective->source_offsets) ?:
           stream_check_local(call, "source_sizes", collective->source_sizes);
}

// Whether the array is symmetric, and some member's copy is not mapped.
static bool needs_proxy(const struct team *team, const void *array)
{
    struct symmetric at = symmetric_lookup(array, 1);
    for (int rank = 0; at.segment && rank < team->size; rank++)
        if (!gpu_view_address(at, team->pes[rank]))
            return true;
    return false;
}

// Checks the arguments, and guesses what this PE's blocks will have to do.
static enum status plan_collective(const char *call, const struct team *team,
                                   const struct ferry_collective *collective,
                                   struct stream_work *work)
{
    struct spans spans;
    enum status status = check_arrays(call, team, collective, &spans);
    if (status)
        return status;
    if (collective->kind == FERRY_COLLECTIVE_ALLTOALL_UNEVEN) {
        // Only the kernel will know the size. A grid that may wait gets it done in one launch.
        *work = (struct stream_work){SIZE_MAX, .waits = true};
        return STATUS_OK;
    }
    *work = (struct stream_work){.bytes = max_size(spans.dest, spans.source)};
    if (collective->kind == FERRY_COLLECTIVE_COLLECT)
        status = check_bytes(call, (size_t)team->size, spans.source, &work->bytes);
    work->waits = work->bytes > FERRY_ONE_BLOCK_BYTES &&
                  (needs_proxy(team, collective->dest) || needs_proxy(team, collective->source));
    return status;
}

// Whether the collective only copies `bytes` from source to dest, as most do on a team of one.
static bool is_one_copy(const struct team *team, const struct ferry_collective *collective,
                        size_t bytes)
{
    uint32_t kind = collective->kind;
    return team->size == 1 && kind != FERRY_COLLECTIVE_ALLTOALL_UNEVEN &&
           kind != FERRY_COLLECTIVE_ALLTOALL_STRIDED && kind != FERRY_COLLECTIVE_EXSCAN &&
           gpu_state_quiet_is_fence() &&
           !ferry_overlaps((uintptr_t)collective->dest, bytes, (uintptr_t)collective->source,
                           bytes);
}

static enum status queue_phases(const char *call, const struct ferry_collective *collective,
                                struct stream_work work, shmemx_stream_t stream)
{
    struct ferry_step step = {FERRY_STEP_ENTER, .collective = *collective};
    stream_group_start();
    stream_queue(call, stream, &step);
    step.kind = FERRY_STEP_MOVE;
    stream_queue_shared(call, stream, &step, work);
    step.kind = FERRY_STEP_LEAVE;
    stream_queue(call, stream, &step);
    return stream_group_end(call);
}

static int queue(const char *call, struct ferry_collective collective, shmemx_stream_t stream)
{
    struct team *team;
    struct stream_work work;
    enum status status = stream_check(call) ?: team_find(call, (shmem_team_t)collective.team, &team) ?: plan_collective(call, team, &collective, &work);
    if (status)
        return entry_fail(status);
    if (!is_one_copy(team, &collective, work.bytes))
        return entry_result(queue_phases(call, &collective, work, stream));
    const struct ferry_step copy = {
        FERRY_STEP_COPY,
        .transfer = {collective.dest, collective.source, work.bytes, 1, .team = collective.team}};
    return entry_result(stream_queue_shared(call, stream, &copy, work));
}

// What a typed routine fixes. It is small enough to travel in one register.
struct form {
    uint8_t kind;
    uint8_t width;
    uint8_t number;
    uint8_t reduction;
};

IMPL int queue_regular(shmem_team_t team, void *dest, const void *source, size_t count, int root,
                       shmemx_stream_t stream, struct form form, const char *call)
{
    return queue(call,
                 (struct ferry_collective){form.kind, form.width, team, dest, source, count, root,
                                           .number = form.number, .reduction = form.reduction},
                 stream);
}

IMPL int queue_strided(shmem_team_t team, void *dest, const void *source, ptrdiff_t dst,
                       ptrdiff_t sst, size_t count, shmemx_stream_t stream, uint32_t width,
                       const char *call)
{
    return queue(call,
                 (struct ferry_collective){FERRY_COLLECTIVE_ALLTOALL_STRIDED, width, team, dest,
                                           source, count, .dest_stride = dst, .source_stride = sst},
                 stream);
}

EXPORT int shmemx_alltoallmem_uneven_on_stream(shmem_team_t team, void *dest,
                                               const size_t *dest_offsets, const size_t *dest_sizes,
                                               const void *source, const size_t *source_offsets,
                                               const size_t *source_sizes, shmemx_stream_t stream)
{
    return queue(__func__,
                 (struct ferry_collective){FERRY_COLLECTIVE_ALLTOALL_UNEVEN, 1, team, dest, source,
                                           .dest_offsets = dest_offsets, .dest_sizes = dest_sizes,
                                           .source_offsets = source_offsets,
                                           .source_sizes = source_sizes},
                 stream);
}

EXPORT int shmemx_collective_on_stream(shmem_team_t team, const shmemx_collective_t *what,
                                       shmemx_stream_t stream)
{
    struct team *found = NULL;
    struct collective checked;
    enum status status = stream_check(__func__) ?: team_find(__func__, team, &found)
                             ?: collective_check(__func__, what, found->rank, found->size, &checked);
    if (status)
        return entry_fail(status);
    if (checked.kind == SHMEMX_BARRIER)
        return queue_barrier(__func__, team, FERRY_STEP_BARRIER, stream);
    if (checked.symmetric && (what->dest_blocks || what->source_blocks))
        return entry_fail(status_fail(STATUS_INVALID, __func__,
                                      "a list of blocks is never symmetric; leave `symmetric` 0"));
    struct ferry_collective direct;
    if (checked.symmetric && stream_collective_is_direct(found, what, &checked, &direct))
        return queue(__func__, direct, stream);
    return entry_result(stream_collective_stage(__func__, found, &checked, stream));
}

EXPORT int shmemx_collective_reserve(size_t bytes)
{
    return entry_result(stream_arena_reserve(__func__, bytes));
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.

// The tables of types and operations name these by pasting.
#define NAME_TYPE(N, T, unused)                                                                    \
    width_##N = sizeof(T),                                                                         \
    number_##N = _Generic((T)0, float: FERRY_NUMBER_FLOAT, double: FERRY_NUMBER_FLOAT,             \
                          default: (T)-1 < 1 ? FERRY_NUMBER_SIGNED : FERRY_NUMBER_UNSIGNED),
enum {
    FERRY_DEVICE_RMA_TYPES(NAME_TYPE, )
    width_half = 2, number_half = FERRY_NUMBER_FLOAT,
    width_bfloat16 = 2, number_bfloat16 = FERRY_NUMBER_BFLOAT,
    reduction_and = FERRY_REDUCTION_AND, reduction_or = FERRY_REDUCTION_OR,
    reduction_xor = FERRY_REDUCTION_XOR, reduction_max = FERRY_REDUCTION_MAX,
    reduction_min = FERRY_REDUCTION_MIN, reduction_sum = FERRY_REDUCTION_SUM,
    reduction_prod = FERRY_REDUCTION_PROD, reduction_avg = FERRY_REDUCTION_AVG
};

#define MOVING(KIND, bytes) ((struct form){.kind = FERRY_COLLECTIVE_##KIND, .width = bytes})
#define REDUCING(KIND, N, OP)                                                                      \
    ((struct form){FERRY_COLLECTIVE_##KIND, width_##N, number_##N, reduction##OP})

#define ON_STREAM(name, T, ...)                                                                    \
    EXPORT int shmemx_##name##_on_stream(shmem_team_t team, T *dest, const T *source, __VA_ARGS__, \
                                         shmemx_stream_t stream)
#define DEFINE(name, T, count, form)                                                               \
    ON_STREAM(name, T, size_t count)                                                               \
        { return queue_regular(team, dest, source, count, 0, stream, form, __func__); }
#define DEFINE_ROOTED(name, T, count, form)                                                        \
    ON_STREAM(name, T, size_t count, int PE_root)                                                  \
        { return queue_regular(team, dest, source, count, PE_root, stream, form, __func__); }

#define DEFINE_MOVES(BEFORE, AFTER, T, width)                                                      \
    DEFINE_ROOTED(BEFORE##broadcast##AFTER, T, nelems, MOVING(BROADCAST, width))                   \
    DEFINE(BEFORE##collect##AFTER, T, nelems, MOVING(COLLECT, width))                              \
    DEFINE(BEFORE##fcollect##AFTER, T, nelems, MOVING(FCOLLECT, width))                            \
    DEFINE(BEFORE##alltoall##AFTER, T, nelems, MOVING(ALLTOALL, width))                            \
    ON_STREAM(BEFORE##alltoalls##AFTER, T, ptrdiff_t dst, ptrdiff_t sst, size_t nelems)            \
        { return queue_strided(team, dest, source, dst, sst, nelems, stream, width, __func__); }
#define DEFINE_TYPED(N, T, unused)                                                                 \
    DEFINE_MOVES(N##_, , T, sizeof(T))                                                             \
    DEFINE(N##_sum_inscan, T, nelems, REDUCING(INSCAN, N, _sum))                                   \
    DEFINE(N##_sum_exscan, T, nelems, REDUCING(EXSCAN, N, _sum))
#define DEFINE_REDUCTIONS(N, T, OP)                                                                \
    DEFINE(N##OP##_reduce, T, nreduce, REDUCING(REDUCE, N, OP))                                    \
    DEFINE_ROOTED(N##OP##_reduce_root, T, nreduce, REDUCING(REDUCE_ROOT, N, OP))                   \
    DEFINE(N##OP##_reducescatter, T, nreduce, REDUCING(REDUCE_SCATTER, N, OP))
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_MOVES(, mem, void, 1)
DEFINE_ROOTED(gathermem, void, nbytes, MOVING(GATHER, 1))
DEFINE_ROOTED(scattermem, void, nbytes, MOVING(SCATTER, 1))
FERRY_DEVICE_RMA_TYPES(DEFINE_TYPED, )
FERRY_STREAM_REDUCTIONS(DEFINE_REDUCTIONS)
// clang-format on
