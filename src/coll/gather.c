// Gather and scatter, in which a root has a block for each member.
#include "coll/algorithm.h"

// Whether each block goes straight between its member and the root, as an eager message. Many
// members with very short blocks do better with the staged algorithms, which have fewer steps.
static bool suits_eager(const struct team *team, struct buffer dest, size_t boxes, size_t length)
{
    return (team->size <= FEW_MEMBERS || team->size * length > STAGED_BYTES) &&
           group_prefers_eager(&team->all, dest, length) && round_fits(&team->all, boxes, length);
}

static void gather_eager(struct group *group, char *dest, const char *source, size_t length,
                         int root)
{
    int rank = group->members.rank;
    struct round round = round_open(group, group->members.size - 1, length);
    if (rank != root) {
        round_send(&round, root, group_box(group, rank, root), source, length);
        return;
    }
    memmove(dest + root * length, source, length);
    for (int distance = 1; distance < group->members.size; distance++) {
        int from = group_neighbour(group, -distance);
        memcpy(dest + from * length, round_receive(&round, from, distance - 1), length);
    }
}

static void scatter_eager(struct group *group, char *dest, const char *source, size_t length,
                          int root)
{
    struct round round = round_open(group, 1, length);
    if (group->members.rank != root) {
        memcpy(dest, round_receive(&round, root, 0), length);
        return;
    }
    for (int distance = 1; distance < group->members.size; distance++) {
        int to = group_neighbour(group, distance);
        round_post(&round, to, 0, source + to * length, length);
    }
    round_wake_all(&round);
    memmove(dest, source + root * length, length);
}

// The root says where its source is, and each member copies its own block from there. The root's
// waits for the others if it overwrites theirs. Returns false if that source is not mapped.
static bool scatter_by_loads(struct group *group, char *dest, struct buffer source, size_t length,
                             int root)
{
    struct {
        size_t segment; // or SIZE_MAX
        size_t offset;
    } roots = {group_maps(group, source) ? source.at.segment->id : SIZE_MAX, source.at.offset};
    group_spread(group, &roots, sizeof(roots), root);
    if (group_status(group) || roots.segment == SIZE_MAX)
        return false;
    int rank = group->members.rank;
    const char *block = group_reach(
        group, root, (struct symmetric){&segments[roots.segment], roots.offset + rank * length});
    bool waits = rank == root && ferry_overlaps((uintptr_t)dest, length, (uintptr_t)source.data,
                                                group->members.size * length);
    if (!waits)
        copy_untorn(dest, block, length);
    group_confirm_read(group, root);
    group_sync(group);
    if (waits)
        memmove(dest, block, length);
    return true;
}

// The root's own block moves while the others' arrive, unless they may overwrite its source.
static void gather_in_bulk(struct group *group, struct buffer dest, const char *source,
                           size_t length, int root)
{
    struct buffer own_block = buffer_from(dest, group->members.rank * length);
    bool overlaps = ferry_overlaps((uintptr_t)dest.data, group->members.size * length,
                                   (uintptr_t)source, length);
    if (group->members.rank == root && overlaps)
        memmove(own_block.data, source, length);
    group_sync(group);
    if (group->members.rank == root) {
        if (!overlaps)
            copy_untorn(own_block.data, source, length);
        group_await_notifications(group, group->members.size - 1);
    } else {
        group_put_notify(group, root, own_block.at, source, length);
    }
}

static void gather_staged(struct team *team, void *dest, const void *source, size_t length,
                          int root)
{
    char *staging = team_staging(team);
    memcpy(staging + team->rank * length, source, length);
    team_allgather(team, buffer_private(staging), (struct blocks){.length = length});
    if (team->rank == root)
        memcpy(dest, staging, team->size * length);
}

enum status coll_gather(const char *call, struct team *team, void *dest, const void *source,
                        size_t length, int root)
{
    struct arrays arrays;
    enum status status =
        shape_enter(call, team, COLLECTIVE(GATHER, dest, source, length, 1, .root = root), &arrays);
    if (status || !length)
        return status ?: team_status(team);
    if (suits_eager(team, arrays.dest, team->size - 1, length))
        gather_eager(&team->all, dest, source, length, root);
    else if (arrays.spans.dest > STAGED_BYTES)
        gather_in_bulk(&team->all, arrays.dest, source, length, root);
    else
        gather_staged(team, dest, source, length, root);
    return team_status(team);
}

static void scatter_in_bulk(struct group *group, struct buffer dest, const char *source,
                            size_t length, int root)
{
    group_sync(group);
    if (group->members.rank != root) {
        group_await_notifications(group, 1);
        return;
    }
    for (int distance = 1; distance < group->members.size; distance++) {
        int to = group_neighbour(group, distance);
        group_put_notify(group, to, dest.at, source + to * length, length);
    }
    copy_untorn(dest.data, source + root * length, length);
}

enum status coll_scatter(const char *call, struct team *team, void *dest, const void *source,
                         size_t length, int root)
{
    struct arrays arrays;
    enum status status = shape_enter(
        call, team, COLLECTIVE(SCATTER, dest, source, length, 1, .root = root), &arrays);
    if (status || !length)
        return status ?: team_status(team);
    size_t total = arrays.spans.source;
    if (suits_eager(team, arrays.dest, 1, length)) {
        scatter_eager(&team->all, dest, source, length, root);
    } else if (total > STAGED_BYTES) {
        if (!team->all.shares_memory || length <= MAX_EAGER_MAPPED ||
            !scatter_by_loads(&team->all, dest, arrays.source, length, root))
            scatter_in_bulk(&team->all, arrays.dest, source, length, root);
    } else {
        char *staging = team_staging(team);
        team_broadcast(team, buffer_private(staging), buffer_private(source), total, root, true);
        memcpy(dest, staging + team->rank * length, length);
    }
    return team_status(team);
}
