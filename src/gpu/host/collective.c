// Each collective is a sync of the team, one-sided transfers, and another sync.
#include "gpu/host/collective.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "coll/algorithm.h"
#include "heap/static_data.h"

// What a reduction takes at a time. The scratch memory holds two.
#define PIECE_BYTES (LEAST_SCRATCH_BYTES / 2)

// One call of a collective.
struct run {
    const char *call;
    struct team *team;
    char *dest;
    const char *source;
    struct spans spans;
    bool is_const; // the source is a const object, which other members cannot read
};

static bool is_on_device(const void *address)
{
    const struct segment *segment = symmetric_lookup(address, 1).segment;
    return segment && segment->device;
}

bool gpu_holds_either(const void *dest, const void *source)
{
    return is_on_device(dest) || is_on_device(source);
}

// A call that this refuses has not been entered.
static enum status enter(const char *call, struct team *team, struct ferry_collective what,
                         struct run *run)
{
    struct spans spans;
    struct symmetric at;
    enum status status = shape_check(call, team, what, true, &spans);
    *run = (struct run){call,        team,  what.dest,
                        what.source, spans, static_data_is_constant(what.source, spans.source)};
    if (!status && spans.dest)
        status = symmetric_check(call, what.dest, spans.dest, &at);
    if (!status && spans.source && !run->is_const)
        status = symmetric_check(call, what.source, spans.source, &at);
    if (!status)
        shape_arrive(call, team, what);
    return status;
}

// Returns once every member's arrays may be used.
static void sync_team(const struct run *run)
{
    group_sync(&run->team->all);
}

static void finish(const struct run *run)
{
    access_quiet(run->call, &host_context);
    group_confirm_reads(&run->team->all);
    sync_team(run);
}

static bool is_needless(const struct run *run, int member, const void *dest, const void *source,
                        size_t length)
{
    return !length || (member == run->team->rank && dest == source) || team_status(run->team);
}

static void push(const struct run *run, int member, void *dest, const void *source, size_t length,
                 unsigned flags)
{
    if (!is_needless(run, member, dest, source, length))
        gpu_put(run->call, &host_context, team_world_pe(run->team, member),
                symmetric_lookup(dest, length), source, length, flags);
}

// Registered buffers may overlap, so the one that holds the first element need not hold the rest.
static void push_strided(const struct run *run, int member, void *dest, const void *source,
                         struct strided shape)
{
    size_t span = strided_span(shape.block, shape.count, (size_t)shape.dest_step);
    if (!team_status(run->team))
        gpu_transfer_strided(run->call, &host_context, team_world_pe(run->team, member),
                             REQUEST_PUT, symmetric_lookup(dest, span), (void *)source, shape);
}

static void pull(const struct run *run, int member, void *dest, const void *source, size_t length)
{
    if (!is_needless(run, member, dest, source, length))
        gpu_get(run->call, &host_context, team_world_pe(run->team, member),
                symmetric_lookup(source, length), dest, length, 0);
}

// The `turn`th member to write to. Members start with different neighbours, so that they do not all
// write to one at once.
static int member_in_turn(const struct run *run, int turn)
{
    return group_neighbour(&run->team->all, turn + 1);
}

static void push_to_all(const struct run *run, void *dest, const void *source, size_t length,
                        unsigned flags)
{
    for (int turn = 0; turn < run->team->size; turn++)
        push(run, member_in_turn(run, turn), dest, source, length, flags);
}

// Like memmove.
static void move_local(const struct run *run, char *dest, const char *source, size_t length)
{
    if (dest == source || !length)
        return;
    if (!ferry_overlaps((uintptr_t)dest, length, (uintptr_t)source, length)) {
        gpu_copy_local(run->call, dest, source, length);
        return;
    }
    for (size_t done = 0; done < length; done += PIECE_BYTES) {
        size_t piece = min_size(PIECE_BYTES, length - done);
        size_t at = (uintptr_t)dest < (uintptr_t)source ? done : length - done - piece;
        gpu_copy_local(run->call, group_scratch(&run->team->all), source + at, piece);
        gpu_copy_local(run->call, dest + at, group_scratch(&run->team->all), piece);
    }
}

// Gives each other member the `length` bytes that lie `step` times its rank into the root's source.
static void spread(const struct run *run, int root, size_t step, size_t length)
{
    sync_team(run);
    int rank = run->team->rank;
    if (!run->is_const && rank != root)
        pull(run, root, run->dest, run->source + rank * step, length);
    for (int to = 0; run->is_const && rank == root && to < run->team->size; to++)
        if (to != root)
            push(run, to, run->dest, run->source + to * step, length, ACCESS_NONBLOCKING);
    finish(run);
}

enum status gpu_broadcast(const char *call, struct team *team, void *dest, const void *source,
                          size_t length, int root, bool fill_root)
{
    struct run run;
    enum status status =
        enter(call, team, COLLECTIVE(BROADCAST, dest, source, length, 1, .root = root), &run);
    if (status)
        return status;
    if (fill_root && team->rank == root)
        move_local(&run, dest, source, length);
    spread(&run, root, 0, length);
    return team_status(team);
}

// The root's own block moves last, so the arrays may overlap.
enum status gpu_scatter(const char *call, struct team *team, void *dest, const void *source,
                        size_t length, int root)
{
    struct run run;
    enum status status =
        enter(call, team, COLLECTIVE(SCATTER, dest, source, length, 1, .root = root), &run);
    if (status)
        return status;
    spread(&run, root, length, length);
    if (team->rank == root)
        move_local(&run, dest, run.source + root * length, length);
    return team_status(team);
}

// This PE's block moves before any other member writes here, so the arrays may overlap.
static void collect(const struct run *run, size_t offset, size_t length)
{
    char *own_block = run->dest + offset;
    move_local(run, own_block, run->source, length);
    sync_team(run);
    push_to_all(run, own_block, own_block, length, ACCESS_NONBLOCKING);
    finish(run);
}

enum status gpu_collect(const char *call, struct team *team, void *dest, const void *source,
                        size_t length)
{
    struct run run;
    enum status status = enter(call, team, COLLECTIVE(COLLECT, dest, source, length, 1), &run);
    if (status)
        return status;
    const size_t *offsets = team_share_lengths(team, length);
    if (!offsets || !offsets[team->size])
        return team_status(team);
    struct buffer array = {.data = dest};
    if (symmetric_check(call, dest, offsets[team->size], &array.at))
        return failure_raise(STATUS_INVALID);
    if (array.at.segment->device) {
        collect(&run, offsets[team->rank], length);
        return team_status(team);
    }
    // A member that contributes nothing may pass a NULL source, and then runs coll_collect. So with
    // `dest` in host memory, all have to use that function's algorithm.
    move_local(&run, run.dest + offsets[team->rank], source, length);
    team_allgather(team, array, (struct blocks){.offsets = offsets});
    return team_status(team);
}

enum status gpu_fcollect(const char *call, struct team *team, void *dest, const void *source,
                         size_t length)
{
    struct run run;
    enum status status = enter(call, team, COLLECTIVE(FCOLLECT, dest, source, length, 1), &run);
    if (status)
        return status;
    collect(&run, team->rank * length, length);
    return team_status(team);
}

enum status gpu_gather(const char *call, struct team *team, void *dest, const void *source,
                       size_t length, int root)
{
    struct run run;
    enum status status =
        enter(call, team, COLLECTIVE(GATHER, dest, source, length, 1, .root = root), &run);
    if (status)
        return status;
    char *own_block = run.dest + team->rank * length;
    if (team->rank == root)
        move_local(&run, own_block, source, length);
    sync_team(&run);
    if (team->rank != root)
        push(&run, root, own_block, source, length, ACCESS_NONBLOCKING);
    finish(&run);
    return team_status(team);
}

enum status gpu_alltoall(const char *call, struct team *team, void *dest, const void *source,
                         ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count, size_t size)
{
    struct run run;
    enum status status =
        enter(call, team,
              COLLECTIVE(ALLTOALL_STRIDED, dest, source, count, size, .dest_stride = dest_stride,
                         .source_stride = source_stride),
              &run);
    if (status)
        return status;
    char *copy = NULL;
    if (ferry_overlaps((uintptr_t)dest, run.spans.dest, (uintptr_t)source, run.spans.source)) {
        run.source = copy = malloc(run.spans.source);
        if (!copy)
            return job_fail(STATUS_NO_MEMORY, call,
                            "out of memory for a copy of the source; keep dest and source apart");
        gpu_copy_local(call, copy, source, run.spans.source);
    }
    sync_team(&run);
    struct strided shape = {size, count, strided_offset(dest_stride, size),
                            strided_offset(source_stride, size)};
    char *place = run.dest + strided_offset(shape.dest_step, team->rank * count);
    for (int turn = 0; count && turn < team->size; turn++) {
        int to = member_in_turn(&run, turn);
        const char *block = run.source + strided_offset(shape.source_step, to * count);
        if (count == 1 || (dest_stride == 1 && source_stride == 1))
            push(&run, to, place, block, count * size, ACCESS_NONBLOCKING);
        else
            push_strided(&run, to, place, block, shape);
    }
    finish(&run);
    free(copy);
    return team_status(team);
}

// It signals in the same way as coll_alltoall_uneven, because a member that passes NULL for an
// array may run that function while the others run this one.
enum status gpu_alltoall_uneven(const char *call, struct team *team, void *dest,
                                struct splits to_receive, const void *source, struct splits to_send)
{
    struct targets shared;
    enum status status = team_share_targets(
        call, team, &(struct uneven){dest, to_receive, source, to_send, gpu_copy_local}, &shared);
    if (status)
        return status;
    const struct block_target *targets = shared.by_rank;
    struct run run = {call, team, .dest = dest, .source = source};
    for (int turn = 0; turn < team->size; turn++) {
        int to = member_in_turn(&run, turn);
        if (!targets[to].length)
            continue;
        const char *block = run.source + to_send.offsets[to];
        push(&run, to, segments[targets[to].segment].base + targets[to].offset, block,
             targets[to].length, ACCESS_NONBLOCKING);
    }
    access_quiet(call, &host_context);
    for (int to = 0; to < team->size; to++)
        if (to != team->rank && targets[to].length)
            group_notify(&team->all, to);
    group_await_notifications(&team->all, shared.senders);
    return team_status(team);
}

// Where a reduction's results go.
enum delivery {
    TO_ALL,
    TO_ROOT,
    TO_SELF, // at the start of dest
    INCLUSIVE_SCAN,
    EXCLUSIVE_SCAN
};

struct arithmetic {
    struct reducer reducer;
    enum delivery delivery;
    int root;
};

// Only this PE touches these bytes of any member's arrays, and it reads a member's before it writes
// them, so dest may be source.
static void reduce_piece(const struct run *run, const struct arithmetic *how, char *dest,
                         const char *source, size_t length)
{
    assert(length <= PIECE_BYTES && length % how->reducer.size == 0);
    char *sum = group_scratch(&run->team->all);
    char *next = sum + PIECE_BYTES;
    if (how->delivery == EXCLUSIVE_SCAN)
        memset(sum, 0, length);
    for (int member = 0; member < run->team->size; member++) {
        pull(run, member, next, source, length);
        if (how->delivery == EXCLUSIVE_SCAN)
            push(run, member, dest, sum, length, 0);
        if (member == 0)
            memcpy(sum, next, length);
        else
            how->reducer.combine(sum, sum, next, length / how->reducer.size,
                                 (struct shares){member, 1, run->team->size});
        if (how->delivery == INCLUSIVE_SCAN)
            push(run, member, dest, sum, length, 0);
    }
    if (how->delivery == TO_ALL)
        push_to_all(run, dest, sum, length, 0);
    else if (how->delivery == TO_ROOT)
        push(run, how->root, dest, sum, length, 0);
    else if (how->delivery == TO_SELF)
        gpu_copy_local(run->call, dest, sum, length);
}

// Reduces this PE's slice of the `count` elements of source.
static void reduce_slice(const struct run *run, struct arithmetic how, size_t count)
{
    size_t each = (count + run->team->size - 1) / run->team->size * how.reducer.size;
    size_t first = min_size(run->team->rank * each, count * how.reducer.size);
    size_t length = min_size(each, count * how.reducer.size - first);
    char *dest = run->dest + (how.delivery == TO_SELF ? 0 : first);
    sync_team(run);
    for (size_t done = 0; done < length; done += PIECE_BYTES)
        reduce_piece(run, &how, dest + done, run->source + first + done,
                     min_size(PIECE_BYTES, length - done));
    finish(run);
}

// For results as long as the source. Other members read a const source from a copy in dest.
static void reduce_whole(struct run *run, struct arithmetic how, size_t count)
{
    if (run->is_const) {
        move_local(run, run->dest, run->source, run->spans.source);
        run->source = run->dest;
    }
    reduce_slice(run, how, count);
}

// For a const source, where dest has no room for a copy.
static void reduce_const(const struct run *run, struct reducer reducer, size_t offset,
                         size_t length)
{
    team_reduce_staged(run->call, run->team, run->source, run->spans.source, reducer,
                       (struct window){offset, length, run->dest, gpu_copy_local});
}

enum status gpu_reduce(const char *call, struct team *team, void *dest, const void *source,
                       size_t count, struct reducer reducer)
{
    struct run run;
    enum status status =
        enter(call, team, COLLECTIVE(REDUCE, dest, source, count, reducer.size), &run);
    if (status)
        return status;
    reduce_whole(&run, (struct arithmetic){reducer, TO_ALL, 0}, count);
    return team_status(team);
}

enum status gpu_reduce_root(const char *call, struct team *team, void *dest, const void *source,
                            size_t count, struct reducer reducer, int root)
{
    struct run run;
    enum status status = enter(
        call, team, COLLECTIVE(REDUCE_ROOT, dest, source, count, reducer.size, .root = root), &run);
    if (status)
        return status;
    if (run.is_const)
        reduce_const(&run, reducer, 0, team->rank == root ? run.spans.dest : 0);
    else
        reduce_slice(&run, (struct arithmetic){reducer, TO_ROOT, root}, count);
    return team_status(team);
}

enum status gpu_reduce_scatter(const char *call, struct team *team, void *dest, const void *source,
                               size_t count, struct reducer reducer)
{
    struct run run;
    enum status status =
        enter(call, team, COLLECTIVE(REDUCE_SCATTER, dest, source, count, reducer.size), &run);
    if (status)
        return status;
    size_t own = team->rank * run.spans.dest;
    if (run.is_const) {
        reduce_const(&run, reducer, own, run.spans.dest);
        return team_status(team);
    }
    // Member 0 is reading the front of the source, so the result moves there only at the end.
    if (dest == source)
        run.dest += own;
    reduce_slice(&run, (struct arithmetic){reducer, TO_SELF, 0}, count * team->size);
    move_local(&run, dest, run.dest, run.spans.dest);
    return team_status(team);
}

enum status gpu_scan(const char *call, struct team *team, void *dest, const void *source,
                     size_t count, struct reducer reducer, bool inclusive)
{
    struct run run;
    enum status status =
        enter(call, team, COLLECTIVE(INSCAN, dest, source, count, reducer.size), &run);
    if (status)
        return status;
    reduce_whole(&run, (struct arithmetic){reducer, inclusive ? INCLUSIVE_SCAN : EXCLUSIVE_SCAN, 0},
                 count);
    return team_status(team);
}
