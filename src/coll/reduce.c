// Reductions and scans: the checks, and the choice of algorithm. Where two algorithms add in
// different orders, the choice depends on nothing but the size and the team's layout.
#include "coll/algorithm.h"
#include "coll/pairwise.h"
#include "coll/slices.h"

// Beyond two members doubling sends the array once for each level, and halving twice in all.
#define LONGEST_DOUBLING 16384
// A scan by slices takes a message for each member, which has to be worth it.
#define LEAST_SCAN_SLICE 256

static size_t bytes_of(const struct reduction *reduction)
{
    return reduction->count * reduction->reducer.size;
}

// With `to` a member, the other members' `dest` is left undefined.
static void group_reduce(struct group *group, const struct reduction *reduction, int to)
{
    size_t length = bytes_of(reduction);
    bool is_short = group_prefers_letter(group, length) &&
                    (group->members.size == 2 || length <= LONGEST_DOUBLING);
    if (group->members.size == 1)
        memmove(reduction->dest.data, reduction->source.data, length);
    else if (is_short || buffer_is_private(reduction->dest))
        reduce_by_doubling(group, reduction);
    else if (group->on_one_node)
        reduce_by_slices(group, reduction, to);
    else
        reduce_by_halving(group, reduction);
}

void team_allreduce(struct team *team, const struct reduction *reduction)
{
    if (!team->layered) {
        group_reduce(&team->all, reduction, EVERY_MEMBER);
        return;
    }
    group_reduce(&team->node, reduction, 0);
    if (team->node.members.rank == 0) {
        struct reduction in_place = *reduction;
        in_place.source = in_place.dest;
        group_reduce(&team->leaders, &in_place, EVERY_MEMBER);
    }
    group_broadcast(&team->node, reduction->dest, reduction->dest, bytes_of(reduction), 0, false);
}

// For arrays of equal length, which is not zero.
static struct reduction require_reduction(const char *call, void *dest, const void *source,
                                          size_t count, struct reducer reducer)
{
    size_t length = buffer_length(call, count, reducer.size);
    struct reduction reduction = {buffer_require(call, dest, length),
                                  buffer_require(call, source, length), count, reducer};
    if (dest != source)
        buffer_require_apart(call, dest, length, source, length, ", or the same");
    return reduction;
}

void coll_reduce(const char *call, struct team *team, void *dest, const void *source, size_t count,
                 struct reducer reducer)
{
    team_enter(team, call, (struct terms){.bytes = count * reducer.size});
    if (!count)
        return;
    struct reduction reduction = require_reduction(call, dest, source, count, reducer);
    team_allreduce(team, &reduction);
}

// Leaves the whole result in the team's staging memory.
static void reduce_staged(struct team *team, const void *source, size_t count,
                          struct reducer reducer)
{
    team_allreduce(team, &(struct reduction){buffer_private(team->staging), buffer_private(source),
                                             count, reducer});
}

void coll_reduce_root(const char *call, struct team *team, void *dest, const void *source,
                      size_t count, struct reducer reducer, int root)
{
    team_enter(team, call, (struct terms){.root = root, .bytes = count * reducer.size});
    team_require_root(call, team, root);
    if (!count)
        return;
    struct reduction reduction = require_reduction(call, dest, source, count, reducer);
    if (team->size == 1) {
        memmove(dest, source, bytes_of(&reduction));
    } else if (bytes_of(&reduction) > STAGED_BYTES) {
        reduce_by_slices(&team->all, &reduction, root);
    } else {
        reduce_staged(team, source, count, reducer);
        if (team->rank == root)
            memcpy(dest, team->staging, bytes_of(&reduction));
    }
}

void coll_reduce_scatter(const char *call, struct team *team, void *dest, const void *source,
                         size_t count, struct reducer reducer)
{
    team_enter(team, call, (struct terms){.bytes = count * reducer.size});
    if (!count)
        return;
    size_t length = buffer_length(call, count, reducer.size);
    size_t total = buffer_length(call, team->size, length);
    struct reduction reduction = {buffer_require(call, dest, length),
                                  buffer_require(call, source, total), count, reducer};
    if (dest != reduction.source.data + team->rank * length)
        buffer_require_apart(call, dest, length, source, total,
                             ", or dest must be this PE's part of source");
    if (team->size == 1) {
        memmove(dest, source, length);
    } else if (total > STAGED_BYTES) {
        reduce_scatter_by_slices(&team->all, &reduction);
    } else {
        reduce_staged(team, source, team->size * count, reducer);
        memcpy(dest, team->staging + team->rank * length, length);
    }
}

// After the round at `distance`, `through` is the sum over twice that many members up to this one,
// and `before` is the same without this one.
static void scan_piece(struct group *group, char *dest, const char *source, size_t count,
                       struct reducer reducer, bool inclusive)
{
    int rank = group->members.rank;
    size_t length = count * reducer.size;
    char *through = inclusive ? dest : group->scratch;
    char *before = dest;
    memmove(through, source, length);
    if (!inclusive && rank == 0)
        memset(before, 0, length);
    for (int distance = 1; distance < group->members.size; distance *= 2) {
        struct round round = round_open(group, 1, length);
        if (rank + distance < group->members.size)
            round_send(&round, rank + distance, 0, through, length);
        if (rank < distance)
            continue;
        const void *earlier = round_receive(&round, rank - distance, 0);
        reducer.combine(through, earlier, through, count, (struct shares){0});
        if (!inclusive && distance == 1)
            memcpy(before, earlier, length);
        else if (!inclusive)
            reducer.combine(before, earlier, before, count, (struct shares){0});
    }
}

void coll_scan(const char *call, struct team *team, void *dest, const void *source, size_t count,
               struct reducer reducer, bool inclusive)
{
    team_enter(team, call, (struct terms){.bytes = count * reducer.size});
    if (!count)
        return;
    struct reduction reduction = require_reduction(call, dest, source, count, reducer);
    if (bytes_of(&reduction) > max_size(STAGED_BYTES, (size_t)team->size * LEAST_SCAN_SLICE)) {
        scan_by_slices(&team->all, &reduction, inclusive);
        return;
    }
    size_t piece = group_longest_letter(&team->all) / reducer.size;
    for (size_t done = 0; done < count; done += piece)
        scan_piece(&team->all, reduction.dest.data + done * reducer.size,
                   reduction.source.data + done * reducer.size, min_size(piece, count - done),
                   reducer, inclusive);
}
