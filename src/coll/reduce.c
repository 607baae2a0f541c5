// Reductions and scans: the checks, and the choice of algorithm. Where two algorithms add in
// different orders, the choice depends on nothing but the size and the team's layout.
#include "coll/algorithm.h"
#include "coll/direct.h"
#include "coll/pairwise.h"
#include "coll/slices.h"

// Beyond two members doubling sends the array once for each level, and halving twice in all.
#define LONGEST_DOUBLING 16384
// The most that a member takes from all the others at once, where slices would need no message.
#define MOST_DIRECT_MAPPED 16384
// A scan by slices takes a message for each member, which has to be worth it.
#define LEAST_SCAN_SLICE 256
// Up to here a chain has at most one step more than doubling, and far fewer messages.
#define MOST_IN_SHORT_CHAIN 5

static size_t bytes_of(const struct reduction *reduction)
{
    return reduction->count * reduction->reducer.size;
}

static bool is_mapped(const struct group *group, const struct reduction *reduction)
{
    return group_maps(group, reduction->dest) && group_maps(group, reduction->source);
}

// Whether a member does well to take a whole operand from each other. Between mapped arrays that
// only pays while they are short.
static bool suits_direct(const struct group *group, const struct reduction *reduction)
{
    size_t length = bytes_of(reduction);
    int senders = group->members.size - 1;
    return senders < FEW_MEMBERS && direct_fits(group, senders, length) &&
           ((length <= MAX_EAGER_MAPPED && senders * length <= MOST_DIRECT_MAPPED) ||
            !is_mapped(group, reduction));
}

static void reduce_at_hub(struct group *group, const struct reduction *reduction)
{
    uint64_t begun = group_implicit_barrier_begin(group);
    reduce_directly(group, reduction, 0, 0);
    group_spread(group, reduction->dest.data, bytes_of(reduction), 0);
    group_implicit_barrier_end(group, begun);
}

// With `to` a member, the other members' `dest` is left undefined.
static void group_reduce(struct group *group, const struct reduction *reduction, int to)
{
    size_t length = bytes_of(reduction);
    int size = group->members.size;
    bool is_direct = size == 2 ? group->shares_memory || length <= group_max_eager(group)
                               : group->shares_memory && length <= MAX_EAGER;
    if (size == 1)
        memmove(reduction->dest.data, reduction->source.data, length);
    else if (is_direct && suits_direct(group, reduction))
        reduce_directly(group, reduction, 0, to);
    else if (group_prefers_hub(group, length))
        reduce_at_hub(group, reduction);
    else if (buffer_is_private(reduction->dest) ||
             (group_prefers_eager(group, reduction->dest, length) && length <= LONGEST_DOUBLING))
        reduce_by_doubling(group, reduction);
    else if (group->on_one_node)
        reduce_by_slices(group, reduction, to);
    else
        reduce_by_halving(group, reduction);
}

void team_allreduce(struct team *team, const struct reduction *reduction)
{
    if (!team->hierarchical) {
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

// Other members cannot read a const source, so they read a copy in dest.
static void expose_source(struct reduction *reduction)
{
    if (unlikely(buffer_is_private(reduction->source))) {
        memcpy(reduction->dest.data, reduction->source.data, bytes_of(reduction));
        reduction->source = reduction->dest;
    }
}

enum status coll_reduce(const char *call, struct team *team, void *dest, const void *source,
                        size_t count, struct reducer reducer)
{
    struct arrays arrays;
    enum status status =
        shape_enter(call, team, COLLECTIVE(REDUCE, dest, source, count, reducer.size), &arrays);
    if (status || !count)
        return status ?: team_status(team);
    struct reduction reduction = {arrays.dest, arrays.source, count, reducer};
    expose_source(&reduction);
    team_allreduce(team, &reduction);
    return team_status(team);
}

void team_reduce_staged(const char *call, struct team *team, const char *source, size_t length,
                        struct reducer reducer, struct window window)
{
    char *staging = team_staging(team);
    for (size_t done = 0; done < length; done += STAGING_BYTES) {
        size_t piece = min_size(STAGING_BYTES, length - done);
        team_allreduce(team,
                       &(struct reduction){buffer_private(staging), buffer_private(source + done),
                                           piece / reducer.size, reducer});
        size_t first = max_size(done, window.offset);
        size_t end = min_size(done + piece, window.offset + window.length);
        if (first < end)
            window.copy(call, window.dest + (first - window.offset), staging + (first - done),
                        end - first);
    }
}

static void copy_on_host(const char *call, void *dest, const void *source, size_t length)
{
    (void)call;
    memcpy(dest, source, length);
}

static bool is_staged(const struct reduction *reduction, struct spans spans)
{
    return spans.source <= STAGED_BYTES || buffer_is_private(reduction->source);
}

// A hierarchical team's staged reduction adds in another order than one over all its members.
static bool may_be_direct(const struct team *team, const struct reduction *reduction,
                          struct spans spans)
{
    return !(team->hierarchical && is_staged(reduction, spans)) &&
           suits_direct(&team->all, reduction);
}

// Slices bring a root less than two arrays, and take three more steps.
static bool root_takes_all(const struct team *team, size_t length)
{
    return team->size <= 3 || length <= MAX_EAGER / FEW_MEMBERS;
}

enum status coll_reduce_root(const char *call, struct team *team, void *dest, const void *source,
                             size_t count, struct reducer reducer, int root)
{
    struct arrays arrays;
    enum status status = shape_enter(
        call, team, COLLECTIVE(REDUCE_ROOT, dest, source, count, reducer.size, .root = root),
        &arrays);
    if (status || !count)
        return status ?: team_status(team);
    struct spans spans = arrays.spans;
    struct reduction reduction = {arrays.dest, arrays.source, count, reducer};
    if (team->size == 1)
        memmove(dest, source, spans.dest);
    else if (may_be_direct(team, &reduction, spans) && root_takes_all(team, spans.dest))
        reduce_directly(&team->all, &reduction, 0, root);
    else if (is_staged(&reduction, spans))
        team_reduce_staged(
            call, team, source, spans.source, reducer,
            (struct window){0, team->rank == root ? spans.dest : 0, dest, copy_on_host});
    else
        reduce_by_slices(&team->all, &reduction, root);
    return team_status(team);
}

enum status coll_reduce_scatter(const char *call, struct team *team, void *dest, const void *source,
                                size_t count, struct reducer reducer)
{
    struct arrays arrays;
    enum status status = shape_enter(
        call, team, COLLECTIVE(REDUCE_SCATTER, dest, source, count, reducer.size), &arrays);
    if (status || !count)
        return status ?: team_status(team);
    struct spans spans = arrays.spans;
    struct reduction reduction = {arrays.dest, arrays.source, count, reducer};
    size_t own = team->rank * spans.dest;
    if (team->size == 1) {
        memmove(dest, source, spans.dest);
    } else if (may_be_direct(team, &reduction, spans)) {
        reduce_directly(&team->all, &reduction, spans.dest, EVERY_MEMBER);
    } else if (is_staged(&reduction, spans)) {
        team_reduce_staged(call, team, source, spans.source, reducer,
                           (struct window){own, spans.dest, dest, copy_on_host});
    } else {
        // Member 0 is reading the front of the source, so the result moves there only at the end.
        if (dest == source)
            reduction.dest = buffer_from(reduction.source, own);
        reduce_scatter_by_slices(&team->all, &reduction);
        if (reduction.dest.data != dest)
            memcpy(dest, reduction.dest.data, spans.dest);
    }
    return team_status(team);
}

// After the round at `distance`, `through` is the sum over twice that many members up to this one,
// and `before` is the same without this one.
static void scan_piece(struct group *group, char *dest, const char *source, size_t count,
                       struct reducer reducer, bool inclusive)
{
    int rank = group->members.rank;
    size_t length = count * reducer.size;
    char *through = inclusive ? dest : group_scratch(group);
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

static void scan_by_doubling(struct group *group, const struct reduction *reduction, bool inclusive)
{
    size_t size = reduction->reducer.size;
    size_t piece = group_max_eager(group) / size;
    for (size_t done = 0; done < reduction->count; done += piece)
        scan_piece(group, reduction->dest.data + done * size, reduction->source.data + done * size,
                   min_size(piece, reduction->count - done), reduction->reducer, inclusive);
}

// A chain has a step for each member, but moves the array only once, and no member waits for a
// later one.
static bool suits_chain(const struct group *group, const struct reduction *reduction)
{
    size_t length = bytes_of(reduction);
    return group->members.size <= FEW_MEMBERS && chain_fits(group, reduction) &&
           (length <= MAX_EAGER_MAPPED_ONE_WAY || !is_mapped(group, reduction));
}

enum status coll_scan(const char *call, struct team *team, void *dest, const void *source,
                      size_t count, struct reducer reducer, bool inclusive)
{
    struct arrays arrays;
    enum status status =
        shape_enter(call, team, COLLECTIVE(INSCAN, dest, source, count, reducer.size), &arrays);
    if (status || !count)
        return status ?: team_status(team);
    struct reduction reduction = {arrays.dest, arrays.source, count, reducer};
    expose_source(&reduction);
    // The choice between the two orders depends on nothing but the length and the team's size.
    bool is_in_order =
        bytes_of(&reduction) > max_size(STAGED_BYTES, (size_t)team->size * LEAST_SCAN_SLICE) ||
        team->size <= MOST_IN_SHORT_CHAIN;
    if (!is_in_order)
        scan_by_doubling(&team->all, &reduction, inclusive);
    else if (suits_chain(&team->all, &reduction))
        scan_by_chain(&team->all, &reduction, inclusive);
    else
        scan_by_slices(&team->all, &reduction, inclusive);
    return team_status(team);
}
