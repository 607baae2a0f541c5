// All-to-alls. Short blocks travel eagerly: directly, forwarded by Bruck's algorithm, or bundled by
// node. Long blocks are put straight into each member's `dest`.
#include <stdlib.h>

#include "coll/algorithm.h"

// Up to this many members, forwarding saves too few messages to pay for its rounds.
#define TOO_FEW_TO_FORWARD 4
#define BUNDLE_BYTES (STAGING_BYTES / 3)

_Static_assert(SHORT_BLOCK <= SCRATCH_BYTES_PER_PE / 2, "forwarding holds all blocks twice");

// An array with a block for each member.
struct side {
    struct buffer buffer;
    size_t step; // from one element to the next, in bytes
};

struct exchange {
    struct side dest;
    struct side source;
    size_t count; // elements in a block
    size_t size;  // of an element
};

static size_t block_bytes(const struct exchange *exchange)
{
    return exchange->count * exchange->size;
}

static struct buffer block_of(const struct exchange *exchange, struct side side, int member)
{
    return buffer_from(side.buffer, member * exchange->count * side.step);
}

static struct strided block_shape(const struct exchange *exchange, size_t to_step, size_t from_step)
{
    return (struct strided){exchange->size, exchange->count, (ptrdiff_t)to_step,
                            (ptrdiff_t)from_step};
}

static void copy_block(const struct exchange *exchange, char *to, size_t to_step, const char *from,
                       size_t from_step)
{
    if (to_step == exchange->size && from_step == exchange->size)
        copy_untorn(to, from, block_bytes(exchange));
    else
        strided_copy(to, from, block_shape(exchange, to_step, from_step));
}

static void pack_block(const struct exchange *exchange, char *packed, int to)
{
    copy_block(exchange, packed, exchange->size, block_of(exchange, exchange->source, to).data,
               exchange->source.step);
}

static void unpack_block(const struct exchange *exchange, const char *packed, int from)
{
    copy_block(exchange, block_of(exchange, exchange->dest, from).data, exchange->dest.step, packed,
               exchange->size);
}

static void keep_own_block(const struct exchange *exchange, int rank)
{
    copy_block(exchange, block_of(exchange, exchange->dest, rank).data, exchange->dest.step,
               block_of(exchange, exchange->source, rank).data, exchange->source.step);
}

// One round, in which box i receives from the member i + 1 places before.
static void exchange_eager(struct group *group, const struct exchange *exchange)
{
    int size = group->members.size;
    uint64_t begun = group_implicit_barrier_begin(group);
    struct round round = round_open(group, size - 1, block_bytes(exchange));
    for (int distance = 1; distance < size; distance++) {
        int to = group_neighbour(group, distance);
        const char *payload = block_of(exchange, exchange->source, to).data;
        if (exchange->source.step != exchange->size) {
            char *packed = group_scratch(group);
            pack_block(exchange, packed, to);
            payload = packed;
        }
        round_post(&round, to, distance - 1, payload, block_bytes(exchange));
    }
    round_wake_all(&round);
    keep_own_block(exchange, group->members.rank);
    for (int distance = 1; distance < size; distance++) {
        int from = group_neighbour(group, -distance);
        unpack_block(exchange, round_receive(&round, from, distance - 1), from);
    }
    group_implicit_barrier_end(group, begun);
}

// Moves the blocks whose index has the bit `distance` that many members onwards.
static void forward_blocks(struct group *group, char *blocks, size_t block, int distance)
{
    int size = group->members.size;
    char *out = blocks + size * block;
    char *in = out + size / 2 * block;
    size_t length = 0;
    for (int i = distance; i < size; i = (i + 1) | distance, length += block)
        memcpy(out + length, blocks + i * block, block);
    group_shift(group, group_neighbour(group, distance), out, length,
                group_neighbour(group, -distance), in, length, length);
    for (int i = distance; i < size; i = (i + 1) | distance, in += block)
        memcpy(blocks + i * block, in, block);
}

// Bruck's algorithm: block i has i members to travel, and does so one bit at a time.
static void exchange_forwarding(struct group *group, const struct exchange *exchange)
{
    int size = group->members.size;
    size_t block = block_bytes(exchange);
    char *blocks = group_scratch(group);
    uint64_t begun = group_implicit_barrier_begin(group);
    for (int i = 0; i < size; i++)
        pack_block(exchange, blocks + i * block, group_neighbour(group, i));
    for (int distance = 1; distance < size; distance *= 2)
        forward_blocks(group, blocks, block, distance);
    for (int i = 0; i < size; i++)
        unpack_block(exchange, blocks + i * block, group_neighbour(group, -i));
    group_implicit_barrier_end(group, begun);
}

static void put_block(struct group *group, const struct exchange *exchange, int to, bool notifies)
{
    struct buffer dest = block_of(exchange, exchange->dest, group->members.rank);
    const char *source = block_of(exchange, exchange->source, to).data;
    if (exchange->dest.step == exchange->size && exchange->source.step == exchange->size) {
        (notifies ? group_put_notify : group_put)(group, to, dest.at, source,
                                                  block_bytes(exchange));
        return;
    }
    group_put_strided(group, to, dest.at, source,
                      block_shape(exchange, exchange->dest.step, exchange->source.step));
    if (notifies)
        group_notify(group, to);
}

// The own block moves while the others learn that theirs are in place.
static void exchange_by_stores(struct group *group, const struct exchange *exchange)
{
    group_sync(group);
    for (int distance = 1; distance < group->members.size; distance++)
        put_block(group, exchange, group_neighbour(group, distance), false);
    group_sync_begin(group);
    keep_own_block(exchange, group->members.rank);
    group_sync_end(group);
}

static void exchange_in_bulk(struct group *group, const struct exchange *exchange)
{
    group_sync(group);
    for (int distance = 1; distance < group->members.size; distance++)
        put_block(group, exchange, group_neighbour(group, distance), true);
    keep_own_block(exchange, group->members.rank);
    group_await_notifications(group, group->members.size - 1);
}

static void group_alltoall(struct group *group, const struct exchange *exchange)
{
    int size = group->members.size;
    size_t block = block_bytes(exchange);
    bool fits = group_prefers_eager(group, exchange->dest.buffer, block) &&
                round_fits(group, size - 1, block);
    bool may_forward = block <= SHORT_BLOCK && size / 2 * block <= group_max_eager(group);
    if (fits && (!may_forward || group->on_one_node || size <= TOO_FEW_TO_FORWARD))
        exchange_eager(group, exchange);
    else if (may_forward || buffer_is_private(exchange->dest.buffer))
        exchange_forwarding(group, exchange);
    else if (group_maps(group, exchange->dest.buffer))
        exchange_by_stores(group, exchange);
    else
        exchange_in_bulk(group, exchange);
}

static struct exchange private_exchange(void *dest, const void *source, size_t length)
{
    return (struct exchange){
        {buffer_private(dest), length}, {buffer_private(source), length}, 1, length};
}

// A bundle has all that one node sends to another, as a square of blocks, by sender and receiver.
static size_t bundle_bytes(const struct team *team, size_t block)
{
    return (size_t)team->widest_node * team->widest_node * block;
}

// `rows` has all blocks of each PE of this node, by the team's rank.
static void make_bundles(const struct team *team, char *bundles, const char *rows, size_t block)
{
    for (int node = 0; node < team->leaders.members.size; node++) {
        const int *receivers = team->ranks_by_node + team->node_first[node];
        int n_receivers = team->node_first[node + 1] - team->node_first[node];
        char *bundle = bundles + node * bundle_bytes(team, block);
        for (size_t sender = 0; sender < (size_t)team->node.members.size; sender++)
            for (int receiver = 0; receiver < n_receivers; receiver++)
                memcpy(bundle + (sender * team->widest_node + receiver) * block,
                       rows + (sender * team->size + receivers[receiver]) * block, block);
    }
}

static void open_bundles(const struct team *team, const struct exchange *exchange,
                         const char *bundles)
{
    size_t block = block_bytes(exchange);
    for (int index = 0; index < team->size; index++) {
        int from = team->ranks_by_node[index];
        int node = team->node_of[from];
        size_t sender = index - team->node_first[node];
        unpack_block(exchange,
                     bundles + node * bundle_bytes(team, block) +
                         (sender * team->widest_node + team->node.members.rank) * block,
                     from);
    }
}

// Only the leaders use the network.
static void exchange_bundles(struct team *team, const struct exchange *exchange)
{
    size_t block = block_bytes(exchange);
    size_t row = team->size * block;
    size_t bundle = bundle_bytes(team, block);
    char *rows = team_staging(team);
    char *out = rows + BUNDLE_BYTES;
    struct buffer in = buffer_private(out + BUNDLE_BYTES);

    for (int to = 0; to < team->size; to++)
        pack_block(exchange, rows + team->node.members.rank * row + to * block, to);
    group_allgather(&team->node, buffer_private(rows),
                    (struct blocks){.length = row, .by_member = true});
    if (team->node.members.rank == 0) {
        make_bundles(team, out, rows, block);
        struct exchange between_nodes = private_exchange(in.data, out, bundle);
        group_alltoall(&team->leaders, &between_nodes);
    }
    group_broadcast(&team->node, in, in, team->leaders.members.size * bundle, 0, false);
    open_bundles(team, exchange, in.data);
}

static void team_alltoall(struct team *team, const struct exchange *exchange)
{
    size_t block = block_bytes(exchange);
    if (team->hierarchical && block <= SHORT_BLOCK &&
        bundle_bytes(team, block) <= BUNDLE_BYTES / team->leaders.members.size)
        exchange_bundles(team, exchange);
    else
        group_alltoall(&team->all, exchange);
}

// The standard wants the arrays apart, but programs exist that overlap them. Peers write only to
// `dest`, and only once this PE has entered the exchange.
static void exchange_from_copy(struct team *team, struct exchange exchange)
{
    size_t block = block_bytes(&exchange);
    char *copy = malloc(team->size * block);
    if (!copy) {
        job_fail(STATUS_NO_MEMORY, team->arrivals.call,
                 "out of memory for a copy of the source; keep dest and source apart");
        return;
    }
    for (int to = 0; to < team->size; to++)
        pack_block(&exchange, copy + to * block, to);
    exchange.source = (struct side){buffer_private(copy), exchange.size};
    team_alltoall(team, &exchange);
    free(copy);
}

enum status coll_alltoall(const char *call, struct team *team, void *dest, const void *source,
                          ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count, size_t size)
{
    struct arrays arrays;
    enum status status =
        shape_enter(call, team,
                    COLLECTIVE(ALLTOALL_STRIDED, dest, source, count, size,
                               .dest_stride = dest_stride, .source_stride = source_stride),
                    &arrays);
    if (status || !count)
        return status ?: team_status(team);
    struct exchange exchange = {
        {arrays.dest, dest_stride * size}, {arrays.source, source_stride * size}, count, size};
    if (unlikely(ferry_overlaps((uintptr_t)dest, arrays.spans.dest, (uintptr_t)source,
                                arrays.spans.source)))
        exchange_from_copy(team, exchange);
    else
        team_alltoall(team, &exchange);
    return team_status(team);
}

void team_alltoall_private(struct team *team, void *dest, const void *source, size_t length)
{
    struct exchange exchange = private_exchange(dest, source, length);
    team_alltoall(team, &exchange);
}
