#include "coll/pairwise.h"

#include "coll/tree.h"

// A member's part in the tree.
struct part {
    struct group *group;
    struct tree tree;
    int leaf;
    int leaf_peer; // the other member of a double leaf, or -1
    bool acts;     // it is the first member of its leaf, which acts for both
};

static struct part part_in(struct group *group, struct reducer reducer)
{
    struct tree tree = tree_of(group, reducer);
    int rank = group->members.rank;
    int leaf = tree_leaf(&tree, rank);
    return (struct part){group, tree, leaf, leaf < tree.double_leaves ? rank ^ 1 : -1,
                         tree_member(&tree, leaf) == rank};
}

static int partner_at(const struct part *part, int width)
{
    return tree_member(&part->tree, part->leaf ^ width);
}

static void double_piece(const struct part *part, char *dest, const char *source, size_t count)
{
    const struct tree *tree = &part->tree;
    size_t length = count * tree->reducer.size;
    const char *partial = source;
    if (tree->double_leaves) {
        struct round round = round_open(part->group, 1, length);
        if (!part->acts) {
            round_send(&round, part->leaf_peer, 0, source, length);
        } else if (part->leaf_peer >= 0) {
            tree_combine_pair(tree, dest, source, round_receive(&round, part->leaf_peer, 0), count,
                              part->leaf);
            partial = dest;
        }
    }
    for (int width = 1; width < tree->leaves; width *= 2) {
        struct round round = round_open(part->group, 1, length);
        if (!part->acts)
            continue;
        int partner = partner_at(part, width);
        round_send(&round, partner, 0, partial, length);
        tree_combine_siblings(tree, dest, partial, round_receive(&round, partner, 0), count,
                              part->leaf, width);
        partial = dest;
    }
    if (tree->double_leaves) {
        struct round round = round_open(part->group, 1, length);
        if (!part->acts)
            memcpy(dest, round_receive(&round, part->leaf_peer, 0), length);
        else if (part->leaf_peer >= 0)
            round_send(&round, part->leaf_peer, 0, dest, length);
    }
}

void reduce_by_doubling(struct group *group, const struct reduction *reduction)
{
    struct part part = part_in(group, reduction->reducer);
    size_t size = reduction->reducer.size;
    size_t piece = reduction->count * size <= group_max_eager(group)
                       ? reduction->count
                       : group_max_eager(group) / size;
    for (size_t done = 0; done < reduction->count; done += piece) {
        uint64_t begun = group_implicit_barrier_begin(group);
        double_piece(&part, reduction->dest.data + done * size,
                     reduction->source.data + done * size,
                     min_size(piece, reduction->count - done));
        group_implicit_barrier_end(group, begun);
    }
}

// Elements of the array.
struct range {
    size_t begin;
    size_t end;
};

// Where a leaf's partial result is when the level of this width begins. Width 0 is the step within
// a double leaf.
static struct buffer partial_of(const struct part *part, const struct reduction *reduction,
                                int leaf, int width)
{
    bool has_combined = width > 1 || (width == 1 && leaf < part->tree.double_leaves);
    return has_combined ? reduction->dest : reduction->source;
}

// Combines `count` elements of the other member's partial result into this one's `dest`.
static void combine_at(const struct part *part, const struct reduction *reduction,
                       const void *other, size_t first, size_t count, int width)
{
    size_t offset = first * reduction->reducer.size;
    const char *own = partial_of(part, reduction, part->leaf, width).data + offset;
    char *out = reduction->dest.data + offset;
    if (width)
        tree_combine_siblings(&part->tree, out, own, other, count, part->leaf, width);
    else
        tree_combine_pair(&part->tree, out, own, other, count, part->leaf);
}

// The same for a range that it has to read from that member.
static void absorb(const struct part *part, const struct reduction *reduction, int from,
                   struct range range, int width)
{
    struct group *group = part->group;
    size_t size = reduction->reducer.size;
    size_t chunk = group_scratch_bytes(group) / size;
    struct buffer theirs = partial_of(part, reduction, part->leaf ^ width, width);
    for (size_t i = range.begin; i < range.end; i += chunk) {
        size_t count = min_size(chunk, range.end - i);
        const void *other = group_get(group, from, buffer_from(theirs, i * size).at,
                                      group_scratch(group), count * size);
        group_finish_gets(group);
        combine_at(part, reduction, other, i, count, width);
    }
    group_confirm_read(group, from);
}

// The range that a leaf is left with after the levels below `width`.
static struct range range_kept(size_t count, int leaf, int width)
{
    struct range range = {0, count};
    for (int bit = 1; bit < width; bit *= 2) {
        size_t middle = range.begin + (range.end - range.begin) / 2;
        range =
            leaf & bit ? (struct range){middle, range.end} : (struct range){range.begin, middle};
    }
    return range;
}

// One level, at which no member gives or keeps more than `most` elements. If the mailbox holds that
// many, the message that says that they are ready brings them along, which saves a round trip.
static void halve_level(const struct part *part, const struct reduction *reduction, int partner,
                        struct range given, struct range kept, size_t most, int width)
{
    size_t size = reduction->reducer.size;
    bool is_eager = round_fits(part->group, 1, most * size);
    struct round round = round_open(part->group, 1, is_eager ? most * size : 0);
    if (partner >= 0 && (width || !part->acts))
        round_send(&round, partner, 0,
                   partial_of(part, reduction, part->leaf, width).data + given.begin * size,
                   is_eager ? (given.end - given.begin) * size : 0);
    if (partner < 0 || !part->acts)
        return;
    const void *other = round_receive(&round, partner, 0);
    if (is_eager)
        combine_at(part, reduction, other, kept.begin, kept.end - kept.begin, width);
    else
        absorb(part, reduction, partner, kept, width);
}

static void halve(const struct part *part, const struct reduction *reduction)
{
    size_t count = reduction->count;
    struct range all = {0, count};
    if (part->tree.double_leaves)
        halve_level(part, reduction, part->leaf_peer, all, all, count, 0);
    for (int width = 1; width < part->tree.leaves; width *= 2)
        halve_level(part, reduction, part->acts ? partner_at(part, width) : -1,
                    range_kept(count, part->leaf ^ width, 2 * width),
                    range_kept(count, part->leaf, 2 * width), (count - 1) / (2 * (size_t)width) + 1,
                    width);
}

// The receiver has no more use for that range: this member alone has read it there.
static void send_result(const struct round *round, const struct reduction *reduction, int to,
                        struct range range)
{
    size_t size = reduction->reducer.size;
    struct buffer result = buffer_from(reduction->dest, range.begin * size);
    round_put(round, to, result.at, result.data, (range.end - range.begin) * size);
}

static void spread(const struct part *part, const struct reduction *reduction)
{
    for (int width = part->tree.leaves / 2; width > 0; width /= 2) {
        struct round round = round_open(part->group, 1, 0);
        if (!part->acts)
            continue;
        int partner = partner_at(part, width);
        send_result(&round, reduction, partner,
                    range_kept(reduction->count, part->leaf, 2 * width));
        round_receive(&round, partner, 0);
    }
    if (part->tree.double_leaves) {
        struct round round = round_open(part->group, 1, 0);
        if (!part->acts)
            round_receive(&round, part->leaf_peer, 0);
        else if (part->leaf_peer >= 0)
            send_result(&round, reduction, part->leaf_peer, (struct range){0, reduction->count});
    }
}

void reduce_by_halving(struct group *group, const struct reduction *reduction)
{
    struct part part = part_in(group, reduction->reducer);
    uint64_t begun = group_implicit_barrier_begin(group);
    halve(&part, reduction);
    spread(&part, reduction);
    group_implicit_barrier_end(group, begun);
}
