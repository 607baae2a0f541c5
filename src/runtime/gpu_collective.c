// Each collective is a meeting, one-sided transfers, and another meeting.
#include "runtime/gpu_collective.h"

#include <string.h>

#include "base/log.h"
#include "coll/algorithm.h"
#include "runtime/gpu_collective_check.h"

// What a reduction takes at a time. The scratch memory holds two.
#define PIECE_BYTES (LEAST_SCRATCH_BYTES / 2)

struct run {
    const char *call;
    struct team *team;
    char *dest;
    const char *source;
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

// Returns once every member has made the call, and so its arrays may be used.
static struct run begin(const char *call, struct team *team, struct ferry_collective c)
{
    bool same_size = c.kind != FERRY_COLLECTIVE_COLLECT;
    team_enter(team, call,
               (struct terms){.root = c.root,
                              .bytes = same_size ? c.count * c.width : 0,
                              .dest_stride = c.dest_stride,
                              .source_stride = c.source_stride});
    struct spans spans = gpu_collective_check(call, team, &c);
    if (spans.dest)
        symmetric_require(call, c.dest, spans.dest);
    if (spans.source)
        symmetric_require(call, c.source, spans.source);
    group_sync(&team->all);
    return (struct run){call, team, c.dest, c.source};
}

#define BEGIN(KIND, elements, bytes_each, root_rank)                                               \
    begin(call, team,                                                                              \
          (struct ferry_collective){FERRY_COLLECTIVE_##KIND, (uint32_t)(bytes_each), .dest = dest, \
                                    .source = source, .count = (elements), .root = (root_rank)})

static void finish(const struct run *run)
{
    access_quiet(run->call, &host_context);
    group_sync(&run->team->all);
}

static bool is_needless(const struct run *run, int member, const void *dest, const void *source,
                        size_t length)
{
    return !length || (member == run->team->rank && dest == source);
}

static void push(const struct run *run, int member, void *dest, const void *source, size_t length,
                 unsigned flags)
{
    if (!is_needless(run, member, dest, source, length))
        gpu_put(run->call, &host_context, team_world_pe(run->team, member),
                symmetric_require(run->call, dest, length), source, length, flags);
}

static void pull(const struct run *run, int member, void *dest, const void *source, size_t length)
{
    if (!is_needless(run, member, dest, source, length))
        gpu_get(run->call, &host_context, team_world_pe(run->team, member),
                symmetric_require(run->call, source, length), dest, length, 0);
}

// Members start with different neighbours, so that they do not all write to one.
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

void gpu_broadcast(const char *call, struct team *team, void *dest, const void *source,
                   size_t length, int root, bool fill_root)
{
    struct run run = BEGIN(BROADCAST, length, 1, root);
    if (fill_root || team->rank != root)
        pull(&run, root, dest, source, length);
    finish(&run);
}

void gpu_collect(const char *call, struct team *team, void *dest, const void *source, size_t length)
{
    struct run run = BEGIN(COLLECT, length, 1, 0);
    const size_t *offsets = team_share_lengths(team, length);
    size_t total = offsets[team->size];
    if (total)
        symmetric_require(call, dest, total);
    char *own_block = run.dest + offsets[team->rank];
    if (length && own_block != source)
        buffer_require_apart(call, dest, total, source, length,
                             ", or this PE's block must be the same in both");
    push_to_all(&run, own_block, source, length, ACCESS_NONBLOCKING);
    finish(&run);
}

void gpu_fcollect(const char *call, struct team *team, void *dest, const void *source,
                  size_t length)
{
    struct run run = BEGIN(FCOLLECT, length, 1, 0);
    push_to_all(&run, run.dest + team->rank * length, source, length, ACCESS_NONBLOCKING);
    finish(&run);
}

void gpu_gather(const char *call, struct team *team, void *dest, const void *source, size_t length,
                int root)
{
    struct run run = BEGIN(GATHER, length, 1, root);
    push(&run, root, run.dest + team->rank * length, source, length, ACCESS_NONBLOCKING);
    finish(&run);
}

void gpu_scatter(const char *call, struct team *team, void *dest, const void *source, size_t length,
                 int root)
{
    struct run run = BEGIN(SCATTER, length, 1, root);
    pull(&run, root, dest, run.source + team->rank * length, length);
    finish(&run);
}

void gpu_alltoall(const char *call, struct team *team, void *dest, const void *source,
                  ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count, size_t size)
{
    struct run run = begin(call, team,
                           (struct ferry_collective){FERRY_COLLECTIVE_ALLTOALL_STRIDED,
                                                     (uint32_t)size, .dest = dest, .source = source,
                                                     .count = count, .dest_stride = dest_stride,
                                                     .source_stride = source_stride});
    size_t together = dest_stride == 1 && source_stride == 1 ? count : 1;
    for (int turn = 0; turn < team->size; turn++) {
        int to = member_in_turn(&run, turn);
        for (size_t i = 0; i < count; i += together)
            push(&run, to, run.dest + (team->rank * count + i) * dest_stride * size,
                 run.source + (to * count + i) * source_stride * size, together * size,
                 ACCESS_NONBLOCKING);
    }
    finish(&run);
}

void gpu_alltoall_uneven(const char *call, struct team *team, void *dest, struct splits to_receive,
                         const void *source, struct splits to_send)
{
    struct run run = BEGIN(ALLTOALL_UNEVEN, 0, 1, 0);
    const struct place *places = team_share_places(call, team, dest, to_receive, to_send);
    for (int turn = 0; turn < team->size; turn++) {
        int to = member_in_turn(&run, turn);
        if (!places[to].length)
            continue;
        const char *block = run.source + to_send.offsets[to];
        symmetric_require(call, block, places[to].length);
        push(&run, to, segments[places[to].segment].base + places[to].offset, block,
             places[to].length, ACCESS_NONBLOCKING);
    }
    finish(&run);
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
    char *sum = run->team->all.scratch;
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
    for (size_t done = 0; done < length; done += PIECE_BYTES)
        reduce_piece(run, &how, dest + done, run->source + first + done,
                     min_size(PIECE_BYTES, length - done));
    finish(run);
}

void gpu_reduce(const char *call, struct team *team, void *dest, const void *source, size_t count,
                struct reducer reducer)
{
    struct run run = BEGIN(REDUCE, count, reducer.size, 0);
    reduce_slice(&run, (struct arithmetic){reducer, TO_ALL, 0}, count);
}

void gpu_reduce_root(const char *call, struct team *team, void *dest, const void *source,
                     size_t count, struct reducer reducer, int root)
{
    struct run run = BEGIN(REDUCE_ROOT, count, reducer.size, root);
    reduce_slice(&run, (struct arithmetic){reducer, TO_ROOT, root}, count);
}

void gpu_reduce_scatter(const char *call, struct team *team, void *dest, const void *source,
                        size_t count, struct reducer reducer)
{
    struct run run = BEGIN(REDUCE_SCATTER, count, reducer.size, 0);
    reduce_slice(&run, (struct arithmetic){reducer, TO_SELF, 0}, count * team->size);
}

void gpu_scan(const char *call, struct team *team, void *dest, const void *source, size_t count,
              struct reducer reducer, bool inclusive)
{
    struct run run = BEGIN(INSCAN, count, reducer.size, 0);
    reduce_slice(&run, (struct arithmetic){reducer, inclusive ? INCLUSIVE_SCAN : EXCLUSIVE_SCAN, 0},
                 count);
}
