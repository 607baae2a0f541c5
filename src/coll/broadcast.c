// Broadcasts. Short data travels eagerly down a binomial tree. Long data is copied from the root on
// a node, and pipelined down a binary tree between nodes.
#include "coll/algorithm.h"

#define PIPELINE_CHUNKS 16
#define LEAST_PIPELINE_CHUNK ((size_t)128 << 10)

// A member's position in a tree counts from the root.
static int own_position(const struct group *group, int root)
{
    return group_neighbour(group, -root);
}

static int member_at(const struct group *group, int root, int position)
{
    return group_neighbour(group, position - own_position(group, root));
}

// A binomial tree: the parent of a position is that position without its lowest set bit.
static void forward_eager(struct group *group, char *dest, const char *source, size_t length,
                          int root)
{
    struct round round = round_open(group, 1, length);
    int size = group->members.size;
    int position = own_position(group, root);
    int reach = position & -position;
    const char *data = source;
    if (position)
        data = round_receive(&round, member_at(group, root, position - reach), 0);
    else
        for (reach = 1; reach < size;)
            reach *= 2;
    for (reach /= 2; reach > 0; reach /= 2)
        if (position + reach < size)
            round_send(&round, member_at(group, root, position + reach), 0, data, length);
    if (position)
        memcpy(dest, data, length);
}

static void broadcast_eager(struct group *group, char *dest, const char *source, size_t length,
                            int root)
{
    size_t longest = group_max_eager(group);
    for (size_t done = 0; done < length; done += longest)
        forward_eager(group, dest + done, source + done, min_size(longest, length - done), root);
}

// Chunks flow down a binary tree, so no member sends the data more than twice.
static void broadcast_pipeline(struct group *group, struct buffer dest, const char *source,
                               size_t length, int root)
{
    int position = own_position(group, root);
    const char *data = position ? dest.data : source;
    bool has_relays = group->members.size > 3;
    size_t chunk =
        has_relays ? max_size(LEAST_PIPELINE_CHUNK, length / PIPELINE_CHUNKS + 1) : length;
    int parent = position ? member_at(group, root, (position - 1) / 2) : -1;
    int children[2], n_children = 0;
    for (int child = 2 * position + 1; n_children < 2 && child < group->members.size; child++)
        children[n_children++] = member_at(group, root, child);

    // A member writes only to its children, so they alone have to have made the call.
    struct round ready = round_open(group, 2, 0);
    if (position)
        round_send(&ready, parent, (position - 1) % 2, NULL, 0);
    for (int i = 0; i < n_children; i++)
        round_receive(&ready, children[i], i);
    for (size_t done = 0; done < length; done += chunk) {
        struct round round = round_open(group, 1, 0);
        if (position)
            round_receive(&round, parent, 0);
        for (int i = 0; i < n_children; i++)
            round_put(&round, children[i], buffer_from(dest, done).at, data + done,
                      min_size(chunk, length - done));
    }
}

// On a node, all copy from the root at once. A root that has no copy of its own to make takes an
// equal share of the others' work.
static void broadcast_copies(struct group *group, struct buffer dest, struct buffer source,
                             size_t length, int root, bool fill_root)
{
    bool is_root = group->members.rank == root;
    bool root_is_free = group_maps(group, dest) && (!fill_root || dest.data == source.data);
    size_t share = root_is_free ? length / group->members.size / LINE * LINE : 0;
    group_sync(group);
    if (is_root && root_is_free) {
        for (int distance = 1; distance < group->members.size; distance++)
            group_put(group, group_neighbour(group, distance), dest.at, source.data, share);
    } else if (!is_root || fill_root) {
        group_copy_from(group, root, buffer_from(source, share).at, dest.data + share,
                        length - share);
    }
    group_sync(group);
}

// Inline, because passing the buffers on would take a short broadcast longer than its copies do.
ALWAYS_INLINE void broadcast_in(struct group *group, struct buffer dest, struct buffer source,
                                size_t length, int root, bool fill_root)
{
    bool is_short = length <= group_max_eager(group) &&
                    length <= (group_maps(group, dest) ? MAX_EAGER_MAPPED_ONE_WAY : MAX_EAGER);
    if (is_short || buffer_is_private(dest)) {
        broadcast_eager(group, dest.data, source.data, length, root);
    } else if (group->on_one_node && !buffer_is_private(source)) {
        broadcast_copies(group, dest, source, length, root, fill_root);
        return;
    } else {
        broadcast_pipeline(group, dest, source.data, length, root);
    }
    if (group->members.rank == root && fill_root && dest.data != source.data)
        copy_untorn(dest.data, source.data, length);
}

void group_broadcast(struct group *group, struct buffer dest, struct buffer source, size_t length,
                     int root, bool fill_root)
{
    broadcast_in(group, dest, source, length, root, fill_root);
}

static int rank_on_own_node(const struct team *team, int rank)
{
    int member = 0;
    while (team->node.team_ranks[member] != rank)
        member++;
    return member;
}

void team_broadcast(struct team *team, struct buffer dest, struct buffer source, size_t length,
                    int root, bool fill_root)
{
    if (!team->hierarchical) {
        group_broadcast(&team->all, dest, source, length, root, fill_root);
        return;
    }
    int root_node = team->node_of[root];
    bool is_roots_node = root_node == team->node_of[team->rank];
    int local_root = is_roots_node ? rank_on_own_node(team, root) : 0;
    struct buffer local_source = is_roots_node ? source : dest;

    // The network goes first, unless the leader has yet to get the data.
    if (local_root != 0)
        group_broadcast(&team->node, dest, local_source, length, local_root, fill_root);
    if (team->node.members.rank == 0)
        group_broadcast(&team->leaders, dest, team->rank == root ? source : dest, length, root_node,
                        false);
    if (local_root == 0)
        group_broadcast(&team->node, dest, local_source, length, 0, fill_root);
}

enum status coll_broadcast(const char *call, struct team *team, void *dest, const void *source,
                           size_t length, int root, bool fill_root)
{
    struct arrays arrays;
    enum status status = shape_enter(
        call, team, COLLECTIVE(BROADCAST, dest, source, length, 1, .root = root), &arrays);
    if (status || !length)
        return status ?: team_status(team);
    if (team->hierarchical)
        team_broadcast(team, arrays.dest, arrays.source, length, root, fill_root);
    else
        broadcast_in(&team->all, arrays.dest, arrays.source, length, root, fill_root);
    return team_status(team);
}
