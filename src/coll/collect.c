// Collect and fcollect, which give every PE all PEs' blocks.
#include "coll/algorithm.h"

// A chunk of this size stays in the cache while it is copied to each member.
#define CHUNK_ON_NODE ((size_t)16 << 10)

static size_t block_offset(struct blocks blocks, int block)
{
    return blocks.offsets ? blocks.offsets[block] : block * blocks.length;
}

// The blocks of some consecutive members, around the ring, as runs of adjacent bytes.
struct runs {
    const struct group *group;
    struct blocks blocks;
    int next; // an index for group_team_rank
    int left;
};

struct run {
    size_t offset;
    size_t length;
};

static struct runs runs_of(const struct group *group, struct blocks blocks, int member, int count)
{
    int size = group->members.size;
    int end = member + count <= size
                  ? group_first(group, member + count)
                  : group_first(group, size) + group_first(group, member + count - size);
    return (struct runs){group, blocks, group_first(group, member),
                         end - group_first(group, member)};
}

static int next_block(const struct runs *runs)
{
    return runs->blocks.by_member ? runs->next : group_team_rank(runs->group, runs->next);
}

static struct run take_run(struct runs *runs)
{
    int first = next_block(runs);
    int end = first;
    for (; runs->left && next_block(runs) == end; runs->left--, end++)
        if (++runs->next == group_first(runs->group, runs->group->members.size))
            runs->next = 0;
    size_t offset = block_offset(runs->blocks, first);
    return (struct run){offset, block_offset(runs->blocks, end) - offset};
}

static size_t bytes_in(struct runs runs)
{
    size_t bytes = 0;
    while (runs.left)
        bytes += take_run(&runs).length;
    return bytes;
}

// The most that one member contributes.
static size_t widest_share(const struct group *group, struct blocks blocks)
{
    if (!blocks.offsets && !group->first)
        return blocks.length;
    size_t widest = 0;
    for (int member = 0; member < group->members.size; member++)
        widest = max_size(widest, bytes_in(runs_of(group, blocks, member, 1)));
    return widest;
}

// Returns the runs as one range: where they are if there is only one, and otherwise in `space`.
static struct run pack(const char **base, char *space, struct runs runs)
{
    struct run run = take_run(&runs);
    if (!runs.left)
        return run;
    size_t length = 0;
    for (;; run = take_run(&runs)) {
        memcpy(space + length, *base + run.offset, run.length);
        length += run.length;
        if (!runs.left)
            break;
    }
    *base = space;
    return (struct run){0, length};
}

static void unpack(char *array, const char *packed, struct runs runs)
{
    while (runs.left) {
        struct run run = take_run(&runs);
        memcpy(array + run.offset, packed, run.length);
        packed += run.length;
    }
}

// In a dissemination a member holds the blocks of the `distance` members from itself onwards. It
// passes them to the member that far before it, and so doubles what that one holds.
static int passed_at(const struct group *group, int distance)
{
    int missing = group->members.size - distance;
    return distance < missing ? distance : missing;
}

static void disseminate_eager(struct group *group, char *array, struct blocks blocks, size_t widest,
                              size_t total)
{
    uint64_t begun = group_implicit_barrier_begin(group);
    char *packed = group_scratch(group);
    char *received = packed + group_scratch_bytes(group) / 2;
    for (int distance = 1; distance < group->members.size; distance *= 2) {
        int count = passed_at(group, distance);
        int from = group_neighbour(group, distance);
        const char *base = array;
        struct run out = pack(&base, packed, runs_of(group, blocks, group->members.rank, count));
        struct runs in = runs_of(group, blocks, from, count);
        group_shift(group, group_neighbour(group, -distance), base + out.offset, out.length, from,
                    received, bytes_in(in), min_size(total, count * widest));
        unpack(array, received, in);
    }
    group_implicit_barrier_end(group, begun);
}

// The group has all of the team's blocks.
static void collect_at_hub(struct group *group, char *array, struct blocks blocks, size_t widest,
                           size_t total)
{
    uint64_t begun = group_implicit_barrier_begin(group);
    int rank = group->members.rank;
    struct round round = round_open(group, group->members.size - 1, widest);
    if (rank) {
        const char *base = array;
        struct run own = pack(&base, group_scratch(group), runs_of(group, blocks, rank, 1));
        round_send(&round, 0, rank - 1, base + own.offset, own.length);
    } else {
        for (int from = 1; from < group->members.size; from++)
            unpack(array, round_receive(&round, from, from - 1), runs_of(group, blocks, from, 1));
    }
    group_spread(group, array, total, 0);
    group_implicit_barrier_end(group, begun);
}

// The round's message follows the last.
static void put_runs(const struct round *round, int to, struct buffer array, struct runs runs)
{
    while (runs.left) {
        struct run run = take_run(&runs);
        struct buffer part = buffer_from(array, run.offset);
        if (runs.left)
            group_put(round->group, to, part.at, part.data, run.length);
        else
            round_put(round, to, part.at, part.data, run.length);
    }
}

static void disseminate_puts(struct group *group, struct buffer array, struct blocks blocks)
{
    group_sync(group);
    for (int distance = 1; distance < group->members.size; distance *= 2) {
        struct round round = round_open(group, 1, 0);
        int to = group_neighbour(group, -distance);
        put_runs(&round, to, array,
                 runs_of(group, blocks, group->members.rank, passed_at(group, distance)));
        round_receive(&round, group_neighbour(group, distance), 0);
    }
}

// For a group whose members each stand for one PE.
static struct run block_of(const struct group *group, struct blocks blocks, int member)
{
    int block = blocks.by_member ? member : group_team_rank(group, member);
    size_t offset = block_offset(blocks, block);
    return (struct run){offset, block_offset(blocks, block + 1) - offset};
}

static void place_own_block(const struct group *group, char *array, struct blocks blocks)
{
    if (blocks.own) {
        struct run own = block_of(group, blocks, group->members.rank);
        copy_untorn(array + own.offset, blocks.own, own.length);
    }
}

static void send_to_everyone(struct group *group, char *array, struct blocks blocks, size_t widest)
{
    uint64_t begun = group_implicit_barrier_begin(group);
    struct run own = block_of(group, blocks, group->members.rank);
    struct round round = round_open(group, group->members.size - 1, widest);
    round_send_to_all(&round, blocks.own ? blocks.own : array + own.offset, 0, own.length);
    place_own_block(group, array, blocks);
    for (int distance = 1; distance < group->members.size; distance++) {
        int from = group_neighbour(group, -distance);
        struct run block = block_of(group, blocks, from);
        memcpy(array + block.offset, round_receive(&round, from, distance - 1), block.length);
    }
    group_implicit_barrier_end(group, begun);
}

static void put_to_everyone(struct group *group, struct buffer array, struct blocks blocks)
{
    struct run own = block_of(group, blocks, group->members.rank);
    const char *data = blocks.own ? blocks.own : array.data + own.offset;
    size_t chunk = group_maps(group, array) ? CHUNK_ON_NODE : own.length;
    group_sync(group);
    for (size_t done = 0; done < own.length; done += chunk)
        for (int distance = 1; distance <= group->members.size; distance++)
            group_put(group, group_neighbour(group, distance),
                      buffer_from(array, own.offset + done).at, data + done,
                      min_size(chunk, own.length - done));
    group_complete(group);
}

// Between nodes, three members are the most for which it takes no more messages than dissemination.
static bool suits_one_round(const struct group *group, struct buffer array, size_t widest)
{
    int size = group->members.size;
    return !group->first && size <= (group->shares_memory ? FEW_MEMBERS : 3) &&
           group_prefers_eager(group, array, widest) && round_fits(group, size - 1, widest);
}

void group_allgather(struct group *group, struct buffer array, struct blocks blocks)
{
    size_t widest = widest_share(group, blocks);
    // One node's part of a collect may be empty.
    if (!widest)
        return;
    bool is_short = buffer_is_private(array) ||
                    group_prefers_eager(group, array, widest * (group->members.size / 2));
    if (suits_one_round(group, array, widest)) {
        send_to_everyone(group, array.data, blocks, widest);
    } else if (!is_short && group->on_one_node) {
        put_to_everyone(group, array, blocks);
    } else {
        place_own_block(group, array.data, blocks);
        size_t total = bytes_in(runs_of(group, blocks, 0, group->members.size));
        if (group_prefers_hub(group, total))
            collect_at_hub(group, array.data, blocks, widest, total);
        else if (is_short)
            disseminate_eager(group, array.data, blocks, widest, total);
        else
            disseminate_puts(group, array, blocks);
    }
}

void team_allgather(struct team *team, struct buffer array, struct blocks blocks)
{
    if (!team->hierarchical) {
        group_allgather(&team->all, array, blocks);
        return;
    }
    group_allgather(&team->node, array, blocks);
    blocks.own = NULL;
    if (team->node.members.rank == 0)
        group_allgather(&team->leaders, array, blocks);
    group_broadcast(&team->node, array, array, block_offset(blocks, team->size), 0, false);
}

// A source within `dest` moves before any other PE writes here, so the arrays may overlap in any
// way.
static void collect(struct team *team, struct buffer array, const void *source, size_t length,
                    struct blocks blocks, size_t total)
{
    if (length && ferry_overlaps((uintptr_t)array.data, total, (uintptr_t)source, length))
        memmove(array.data + block_offset(blocks, team->rank), source, length);
    else if (length)
        blocks.own = source;
    team_allgather(team, array, blocks);
}

enum status coll_fcollect(const char *call, struct team *team, void *dest, const void *source,
                          size_t length)
{
    struct arrays arrays;
    enum status status =
        shape_enter(call, team, COLLECTIVE(FCOLLECT, dest, source, length, 1), &arrays);
    if (status || !length)
        return status ?: team_status(team);
    collect(team, arrays.dest, source, length, (struct blocks){.length = length},
            arrays.spans.dest);
    return team_status(team);
}

// What a member says of its block, where there are few. The block may be enclosed.
struct length_notice {
    size_t length;
    size_t is_enclosed;
};

static bool shares_by_notices(const struct team *team)
{
    return team->size <= FEW_MEMBERS && !team->hierarchical;
}

// Fills the team's table as team_share_lengths does, and returns whether every block is enclosed.
// With `may_enclose` false this member's is not.
static bool share_by_notices(struct team *team, struct notices *notices, const void *block,
                             size_t length, bool may_enclose)
{
    struct group *group = &team->all;
    uint64_t begun = group_implicit_barrier_begin(group);
    *notices = notices_open(group, sizeof(struct length_notice));
    struct length_notice own = {length, may_enclose && length <= notices->capacity};
    for (int distance = 1; distance < team->size; distance++)
        notices_post(notices, group_neighbour(group, distance), &own, block,
                     own.is_enclosed ? length : 0);
    round_wake_all(&notices->round);
    bool all_enclosed = true;
    team->table[0] = 0;
    for (int rank = 0; rank < team->size; rank++) {
        const struct length_notice *notice =
            rank == team->rank ? &own : notices_receive(notices, rank);
        team->table[rank + 1] = team->table[rank] + notice->length;
        all_enclosed &= notice->is_enclosed != 0;
    }
    group_implicit_barrier_end(group, begun);
    return all_enclosed;
}

const size_t *team_share_lengths(struct team *team, size_t length)
{
    size_t *offsets = team->table;
    if (shares_by_notices(team)) {
        struct notices notices;
        share_by_notices(team, &notices, NULL, length, false);
        return team_status(team) ? NULL : offsets;
    }
    offsets[0] = 0;
    offsets[1 + team->rank] = length;
    team_allgather(team, buffer_private(offsets + 1), (struct blocks){.length = sizeof(size_t)});
    for (int rank = 0; rank < team->size; rank++)
        offsets[rank + 1] += offsets[rank];
    return team_status(team) ? NULL : offsets;
}

// The own block goes first, because the others may replace its source.
static void take_enclosed(const struct team *team, const struct notices *notices, char *dest,
                          const void *source)
{
    for (int distance = 0; distance < team->size; distance++) {
        int from = group_neighbour(&team->all, distance);
        size_t length = team->table[from + 1] - team->table[from];
        if (length)
            memmove(dest + team->table[from],
                    distance ? notices_enclosed(notices, from, length) : source, length);
    }
}

enum status coll_collect(const char *call, struct team *team, void *dest, const void *source,
                         size_t length)
{
    struct arrays arrays;
    enum status status =
        shape_enter(call, team, COLLECTIVE(COLLECT, dest, source, length, 1), &arrays);
    if (status)
        return status;
    struct notices notices;
    bool all_enclosed = false;
    if (shares_by_notices(team))
        all_enclosed = share_by_notices(team, &notices, source, length, true);
    else
        team_share_lengths(team, length);
    size_t total = team->table[team->size];
    if (team_status(team) || !total)
        return team_status(team);
    if (buffer_check(call, dest, total, &arrays.dest))
        return failure_raise(STATUS_INVALID);
    if (all_enclosed)
        take_enclosed(team, &notices, dest, source);
    else
        collect(team, arrays.dest, source, length, (struct blocks){.offsets = team->table}, total);
    return team_status(team);
}
