// The uneven all-to-all. Each receiver tells each sender where it wants that one's block, which is
// then put there. Among a few members, a short block travels at once with its sender's own target.
#include "coll/algorithm.h"
#include "heap/static_data.h"

_Static_assert(2 * sizeof(struct block_target) <= TABLE_WORDS_PER_PE * sizeof(size_t),
               "both tables fit");

struct target_notice {
    struct block_target target;
    size_t enclosed; // the length of the sender's block if it is enclosed, or else 0
};

static char *split_of(const void *array, struct splits splits, int rank)
{
    return (char *)((uintptr_t)array + splits.offsets[rank]);
}

static enum status check_block(const char *call, const struct uneven *uneven, int to)
{
    const char *block = split_of(uneven->source, uneven->to_send, to);
    size_t length = uneven->to_send.lengths[to];
    struct buffer found;
    if (!length)
        return STATUS_OK;
    if (!uneven->copy)
        return buffer_check_source(call, block, length, &found);
    return static_data_is_constant(block, length) ? STATUS_OK
                                                  : symmetric_find(call, block, length, &found.at);
}

// Returns the team's status, after a look at the length that a member has said it expects.
static enum status check_expected(const char *call, const struct team *team,
                                  const struct uneven *uneven, int to, size_t expected)
{
    enum status status = team_status(team);
    if (!status && expected != uneven->to_send.lengths[to])
        return job_fail(STATUS_INVALID, call, "this PE sends %zu bytes to PE %d, which expects %zu",
                        uneven->to_send.lengths[to], team->pes[to], expected);
    return status;
}

static size_t enclosed_for(const struct notices *notices, const struct uneven *uneven, int to)
{
    size_t length = uneven->to_send.lengths[to];
    return !uneven->copy && length <= notices->capacity ? length : 0;
}

// Takes a member's block if it is enclosed, and returns whether it was. A wrong length is left for
// that member to report.
static bool take_enclosed(const char *call, const struct notices *notices,
                          const struct uneven *uneven, int from, size_t length)
{
    if (!length || length != uneven->to_receive.lengths[from])
        return false;
    char *place = split_of(uneven->dest, uneven->to_receive, from);
    const void *block = notices_enclosed(notices, from, length);
    if (uneven->copy)
        uneven->copy(call, place, block, length);
    else
        memcpy(place, block, length);
    return true;
}

// Returns how many blocks came enclosed.
static int share_by_notices(const char *call, struct team *team, const struct uneven *uneven,
                            const struct block_target *mine, struct block_target *theirs)
{
    struct group *group = &team->all;
    uint64_t begun = group_implicit_barrier_begin(group);
    struct notices notices = notices_open(group, sizeof(struct target_notice));
    for (int distance = 1; distance < team->size; distance++) {
        int to = group_neighbour(group, distance);
        struct target_notice notice = {mine[to], enclosed_for(&notices, uneven, to)};
        notices_post(&notices, to, &notice, split_of(uneven->source, uneven->to_send, to),
                     notice.enclosed);
    }
    round_wake_all(&notices.round);
    theirs[team->rank] = mine[team->rank];
    check_expected(call, team, uneven, team->rank, mine[team->rank].length);
    int taken = 0;
    for (int distance = 1; distance < team->size; distance++) {
        int from = group_neighbour(group, -distance);
        const struct target_notice *notice = notices_receive(&notices, from);
        if (check_expected(call, team, uneven, from, notice->target.length))
            break;
        theirs[from] = notice->target;
        theirs[from].length -= enclosed_for(&notices, uneven, from);
        taken += take_enclosed(call, &notices, uneven, from, notice->enclosed);
    }
    group_implicit_barrier_end(group, begun);
    return taken;
}

static enum status find_target(const char *call, const struct uneven *uneven, int from,
                               struct block_target *target)
{
    size_t length = uneven->to_receive.lengths[from];
    struct symmetric at;
    *target = (struct block_target){0};
    if (!length)
        return STATUS_OK;
    if (symmetric_find(call, split_of(uneven->dest, uneven->to_receive, from), length, &at))
        return STATUS_INVALID;
    *target = (struct block_target){at.offset, length, at.segment->id};
    return STATUS_OK;
}

// Fills `mine` with where this PE wants each member's block.
static enum status enter(const char *call, struct team *team, const struct uneven *uneven,
                         struct block_target *mine)
{
    struct ferry_collective what = COLLECTIVE(
        ALLTOALL_UNEVEN, uneven->dest, uneven->source, 0, 1,
        .dest_offsets = uneven->to_receive.offsets, .dest_sizes = uneven->to_receive.lengths,
        .source_offsets = uneven->to_send.offsets, .source_sizes = uneven->to_send.lengths);
    enum status status = shape_check_blocks(call, team, &what);
    for (int rank = 0; !status && rank < team->size; rank++)
        status = find_target(call, uneven, rank, &mine[rank]) ?: check_block(call, uneven, rank);
    if (!status)
        shape_arrive(call, team, what);
    return status;
}

enum status team_share_targets(const char *call, struct team *team, const struct uneven *uneven,
                               struct targets *targets)
{
    struct block_target *mine = (struct block_target *)team->table;
    struct block_target *theirs = mine + team->size;
    *targets = (struct targets){theirs, 0};
    enum status status = enter(call, team, uneven, mine);
    if (status)
        return status;
    for (int rank = 0; rank < team->size; rank++)
        targets->senders += mine[rank].length && rank != team->rank;
    if (team->size <= FEW_MEMBERS) {
        targets->senders -= share_by_notices(call, team, uneven, mine, theirs);
        return team_status(team);
    }
    team_alltoall_private(team, theirs, mine, sizeof(struct block_target));
    for (int to = 0; !status && to < team->size; to++)
        status = check_expected(call, team, uneven, to, theirs[to].length);
    return status;
}

enum status coll_alltoall_uneven(const char *call, struct team *team, void *dest,
                                 struct splits to_receive, const void *source,
                                 struct splits to_send)
{
    struct targets targets;
    enum status status = team_share_targets(
        call, team, &(struct uneven){dest, to_receive, source, to_send, NULL}, &targets);
    if (status)
        return status;
    for (int distance = 1; distance <= team->size; distance++) {
        int to = group_neighbour(&team->all, distance);
        struct block_target target = targets.by_rank[to];
        if (!target.length)
            continue;
        (to == team->rank ? group_put : group_put_notify)(
            &team->all, to, (struct symmetric){&segments[target.segment], target.offset},
            split_of(source, to_send, to), target.length);
    }
    group_await_notifications(&team->all, targets.senders);
    return team_status(team);
}
