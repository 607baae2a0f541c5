// Chooses how a general collective moves the blocks that are too long for its opening. Symmetric
// arrays go to the team's algorithms as they are. Private ones go straight to their members
// (blocks.c), or are copied a chunk at a time to a stage on which those algorithms run. Every way
// for private arrays reduces in the same order.
#include "coll/general.h"

#include "coll/algorithm.h"
#include "coll/pool.h"
#include "coll/slices.h"
#include "proxy/engine.h"

// Up to here a root takes less from the others directly than an all-reduce would bring it.
#define MOST_REDUCED_AT_ROOT 3

static enum element element_of(enum shmemx_type type)
{
    static const enum element elements[] = {
        [SHMEMX_UINT8] = ELEMENT_UINT8,       [SHMEMX_UINT16] = ELEMENT_UINT16,
        [SHMEMX_UINT32] = ELEMENT_UINT32,     [SHMEMX_UINT64] = ELEMENT_UINT64,
        [SHMEMX_INT8] = ELEMENT_INT8,         [SHMEMX_INT16] = ELEMENT_INT16,
        [SHMEMX_INT32] = ELEMENT_INT32,       [SHMEMX_INT64] = ELEMENT_INT64,
        [SHMEMX_BOOL] = ELEMENT_UINT8,        [SHMEMX_FLOAT8_E4M3] = ELEMENT_E4M3,
        [SHMEMX_FLOAT8_E5M2] = ELEMENT_E5M2,  [SHMEMX_FLOAT16] = ELEMENT_HALF,
        [SHMEMX_BFLOAT16] = ELEMENT_BFLOAT16, [SHMEMX_FLOAT32] = ELEMENT_FLOAT,
        [SHMEMX_FLOAT64] = ELEMENT_DOUBLE};
    return elements[type];
}

static struct reducer reducer_of(const struct collective *what)
{
    static const enum operation operations[] = {
        [SHMEMX_SUM] = OPERATION_SUM, [SHMEMX_PROD] = OPERATION_PROD, [SHMEMX_MIN] = OPERATION_MIN,
        [SHMEMX_MAX] = OPERATION_MAX, [SHMEMX_AVG] = OPERATION_AVG,   [SHMEMX_AND] = OPERATION_AND,
        [SHMEMX_OR] = OPERATION_OR,   [SHMEMX_XOR] = OPERATION_XOR};
    return reducer_for(element_of(what->type), operations[collective_combiner(what)]);
}

static enum status check_on_host(const char *call, const char *name, const struct array *array)
{
    for (int i = 0; i < (array->list ? array->blocks : 1); i++) {
        struct block block = array_block(array, i);
        struct symmetric at = segment_lookup_local((uintptr_t)block.data, 1);
        if (block.length && at.segment && at.segment->device)
            return status_fail(STATUS_INVALID, call,
                               "%s (%p) is GPU memory; use shmemx_collective_on_stream", name,
                               (void *)block.data);
    }
    return STATUS_OK;
}

enum status general_check(const char *call, const struct team *team,
                          const shmemx_collective_t *what, struct collective *checked)
{
    enum status status = collective_check(call, what, team->rank, team->size, checked);
    if (status || !segment_extent(&segments[SEGMENT_GPU]))
        return status;
    status = check_on_host(call, "dest", &checked->dest);
    return status ? status : check_on_host(call, "source", &checked->source);
}

// --- Symmetric arrays.

// An array at the same place on all members that have one, or else a private buffer.
static struct buffer buffer_at(uint64_t place, const struct array *array)
{
    if (place == PLACE_PRIVATE || place == PLACE_NONE)
        return buffer_private(array->data);
    struct segment *segment = &segments[(place >> PLACE_SEGMENT_SHIFT) - 1];
    size_t offset = place & ((UINT64_C(1) << PLACE_SEGMENT_SHIFT) - 1);
    return (struct buffer){segment->base + offset, {segment, offset}};
}

// An all-reduce needs only its dest to be symmetric, because it can start from a copy there.
static bool reduce_symmetric(const struct general *run, struct buffer dest, struct buffer source)
{
    const struct collective *what = &run->what;
    struct reduction reduction = {dest, source, run->terms.longest / run->reducer.size,
                                  run->reducer};
    bool can_read = !buffer_is_private(source) && !run->scale;
    if (what->kind == SHMEMX_ALLREDUCE && !buffer_is_private(dest)) {
        if (!can_read) {
            block_load(run, dest.data, array_block(&what->source, 0));
            reduction.source = dest;
        }
        team_allreduce(run->team, &reduction);
    } else if (what->kind == SHMEMX_REDUCE && can_read && !buffer_is_private(dest)) {
        reduce_by_slices(&run->team->all, &reduction, what->root);
    } else if (what->kind == SHMEMX_REDUCE_SCATTER && can_read) {
        reduce_scatter_by_slices(&run->team->all, &reduction);
    } else {
        return false;
    }
    return true;
}

// Returns false, on all members alike, if an array that peers would access is not symmetric.
static bool move_symmetric(const struct general *run)
{
    const struct collective *what = &run->what;
    struct buffer dest = buffer_at(run->terms.dest_place, &what->dest);
    if (collective_reduces(what))
        return reduce_symmetric(run, dest, buffer_at(run->terms.source_place, &what->source));
    if (buffer_is_private(dest))
        return false;
    size_t length = run->terms.longest;
    if (what->kind == SHMEMX_BROADCAST) {
        block_load(run, dest.data, array_block(&what->source, 0));
        team_broadcast(run->team, dest, dest, length, what->root, false);
    } else if (what->kind == SHMEMX_ALLGATHER) {
        bool is_in_place = what->source.data == dest.data + run->team->rank * length;
        team_allgather(run->team, dest,
                       (struct blocks){length, .own = is_in_place ? NULL : what->source.data});
    } else {
        blocks_put(run, dest.at);
    }
    return true;
}

// --- Private arrays on a stage: a piece of the pool, or else the thread's staging memory.

struct stage {
    struct buffer buffer;
    size_t bytes;
};

static struct stage stage_of(const struct general *run)
{
    if (!run->piece)
        return (struct stage){buffer_private(team_staging(run->team)), STAGING_BYTES};
    size_t offset = pool_offset(run->piece);
    return (struct stage){{control_own(offset), control_at(offset)}, POOL_PIECE_BYTES};
}

static void unload(struct block part, const char *from)
{
    if (part.length)
        copy_untorn(part.data, from, part.length);
}

static void broadcast_staged(const struct general *run, struct stage stage)
{
    struct block dest = array_block(&run->what.dest, 0), source = array_block(&run->what.source, 0);
    for (size_t done = 0; done < dest.length && !team_status(run->team); done += stage.bytes) {
        struct block part = block_part(dest, done, stage.bytes);
        block_load(run, stage.buffer.data, block_part(source, done, stage.bytes));
        team_broadcast(run->team, stage.buffer, stage.buffer, part.length, run->what.root, false);
        if (dest.data != source.data)
            unload(part, stage.buffer.data);
    }
}

static void allgather_staged(const struct general *run, struct stage stage)
{
    struct team *team = run->team;
    size_t share = stage.bytes / team->size;
    for (size_t done = 0; done < run->terms.longest && !team_status(team); done += share) {
        struct block own = block_part(array_block(&run->what.source, 0), done, share);
        team_allgather(team, stage.buffer, (struct blocks){own.length, .own = own.data});
        for (int member = 0; member < team->size; member++)
            unload(block_part(array_block(&run->what.dest, member), done, share),
                   stage.buffer.data + member * own.length);
    }
}

// Where a pass through the source's blocks has come to.
struct cursor {
    int block;
    size_t offset;
};

// Fills the stage from the cursor on, and reduces it. It then unloads this member's part.
static void reduce_chunk(const struct general *run, struct stage stage, struct cursor *at)
{
    const struct array *source = &run->what.source;
    struct block wanted = {0};
    size_t filled = 0, wanted_at = 0;
    while (at->block < source->blocks && filled < stage.bytes) {
        struct block block = array_block(source, at->block);
        struct block part = block_part(block, at->offset, stage.bytes - filled);
        block_load(run, stage.buffer.data + filled, part);
        if (source->blocks == 1 || at->block == run->team->rank) {
            wanted = block_part(array_block(&run->what.dest, 0), at->offset, part.length);
            wanted_at = filled;
        }
        filled += part.length;
        at->offset += part.length;
        if (at->offset == block.length)
            *at = (struct cursor){at->block + 1, 0};
    }
    if (filled)
        team_allreduce(run->team, &(struct reduction){stage.buffer, stage.buffer,
                                                      filled / run->reducer.size, run->reducer});
    unload(wanted, stage.buffer.data + wanted_at);
}

static void reduce_staged(const struct general *run, struct stage stage)
{
    struct cursor at = {0};
    while (at.block < run->what.source.blocks && !team_status(run->team))
        reduce_chunk(run, stage, &at);
}

// --- The choice, which is the same on all members.

static bool is_even(const struct array *array)
{
    for (int i = 1; i < array->blocks; i++)
        if (array_block(array, i).length != array_block(array, 0).length)
            return false;
    return true;
}

// Whether the team's algorithms would send less, or fewer messages, than each member to each.
static bool suits_stage(const struct general *run)
{
    const struct team *team = run->team;
    bool is_flat_and_few = team->size <= FEW_MEMBERS && !team->hierarchical;
    switch (run->what.kind) {
    case SHMEMX_BROADCAST:
    case SHMEMX_ALLREDUCE:
        return team->size > 2;
    case SHMEMX_REDUCE:
        return team->size > MOST_REDUCED_AT_ROOT;
    case SHMEMX_REDUCE_SCATTER:
        return !is_flat_and_few;
    case SHMEMX_ALLGATHER:
        return !is_flat_and_few && (size_t)team->size <= STAGING_BYTES && is_even(&run->what.dest);
    default:
        return false;
    }
}

// Whether a piece of the pool would save rounds.
static bool wants_piece(const struct general *run, bool is_staged)
{
    const struct team *team = run->team;
    if (!is_staged)
        return group_max_eager(&team->all) < min_size(blocks_room(run), POOL_PIECE_BYTES / 2);
    size_t blocks = max_size(max_size(run->what.dest.blocks, run->what.source.blocks), 1);
    return run->terms.longest * blocks > min_size(STAGING_BYTES, group_max_eager(&team->all));
}

static void hold_piece(struct general *run, unsigned piece)
{
    if (run->piece == piece)
        return;
    pool_give_back(run->piece);
    run->piece = piece ? pool_try_take(piece) : 0;
}

// Tries those that were free on all members, from the last, since openings take the first.
static void agree_on_piece(struct general *run)
{
    uint8_t held = run->terms.held_piece;
    for (unsigned piece = 1U << (POOL_PIECES - 1); piece && !held; piece >>= 1) {
        if (!(run->terms.free_pieces & piece))
            continue;
        hold_piece(run, piece);
        held = (uint8_t)run->piece;
        team_allreduce(run->team,
                       &(struct reduction){buffer_private(&held), buffer_private(&held), 1,
                                           reducer_for(ELEMENT_UINT8, OPERATION_AND)});
    }
    if (!held)
        hold_piece(run, 0);
}

static void move_private(struct general *run)
{
    const struct collective *what = &run->what;
    bool is_staged = suits_stage(run);
    if (wants_piece(run, is_staged))
        agree_on_piece(run);
    else
        hold_piece(run, 0);
    if (!is_staged)
        blocks_exchange(run);
    else if (what->kind == SHMEMX_BROADCAST)
        broadcast_staged(run, stage_of(run));
    else if (what->kind == SHMEMX_ALLGATHER)
        allgather_staged(run, stage_of(run));
    else
        reduce_staged(run, stage_of(run));
}

static void move_long_blocks(struct general *run)
{
    const struct collective *what = &run->what;
    if (what->kind == SHMEMX_ALLTOALL && !run->enclosed && !run->terms.has_list &&
        run->terms.longest <= SHORT_BLOCK)
        team_alltoall_private(run->team, what->dest.data, what->source.data, run->terms.longest);
    else if (!move_symmetric(run))
        move_private(run);
}

void general_begin(struct general *run)
{
    if (run->what.kind == SHMEMX_BARRIER) {
        engine_drain_rings(run->call);
        access_quiet(run->call, &host_context);
    }
    if (collective_reduces(&run->what))
        run->reducer = reducer_of(&run->what);
    run->scale = run->what.op == SHMEMX_SCALED_SUM ? scaler_for(element_of(run->what.type)) : NULL;
    team_enter_in_turn(run->team, run->call, (struct arguments){.kind = "shmemx_collective"});
    if (run->team->size > 1)
        opening_begin(run);
}

// After a failure peers may still write to the piece, so it is not given back.
enum status general_finish(struct general *run)
{
    if (run->team->size == 1) {
        block_load(run, block_from(&run->what, 0).data, block_to(&run->what, 0));
        return team_status(run->team);
    }
    enum status status = opening_finish(run);
    if (!status && run->terms.longest > run->enclosed) {
        move_long_blocks(run);
        status = team_status(run->team);
    }
    if (!status)
        pool_give_back(run->piece);
    return status;
}
