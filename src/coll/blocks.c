// Moves the blocks of a general collective (general.h) straight from sender to receiver. Private
// ones go through the receiver's mailbox, in parts that stay in the cache, and are copied or
// reduced from there into dest.
#include "coll/general.h"
#include "coll/pool.h"
#include "coll/tree.h"

// The longest part. Between nodes each costs system calls.
#define LONGEST_PART_MAPPED ((size_t)128 << 10)
#define LONGEST_PART ((size_t)256 << 10)
// Many members send to fewer at a time, rather than make their parts shorter than this.
#define SHORTEST_PART ((size_t)32 << 10)
// A reduction across nodes has this much of each node's result at a time.
#define NODE_CHUNK (STAGING_BYTES / FEW_MEMBERS / LINE * LINE)

_Static_assert(2 * LONGEST_SCALED <= LEAST_SCRATCH_BYTES, "a scaled part lies beyond the tree's");

void block_load(const struct general *run, char *to, struct block part)
{
    if (!part.length)
        return;
    assert(to && part.data);
    if (run->scale)
        run->scale(to, part.data, part.length / run->reducer.size, run->what.scale);
    else if (to != part.data)
        copy_untorn(to, part.data, part.length);
}

const char *block_operand(const struct general *run, struct block part)
{
    if (likely(!run->scale))
        return part.data;
    assert(part.length <= LONGEST_SCALED);
    char *scaled = group_scratch(&run->team->all) + LONGEST_SCALED;
    block_load(run, scaled, part);
    return scaled;
}

// Returns where the result is, which is `space` if the node has several members.
static const char *reduce_node(const struct general *run, int node, char *space,
                               const char *const *operands, size_t offset, size_t length)
{
    const struct team *team = run->team;
    int first = team->node_first[node];
    struct group members = {.members.size = team->node_first[node + 1] - first,
                            .arrivals = team->all.arrivals};
    const char *parts[FEW_MEMBERS] = {NULL};
    for (int i = 0; i < members.members.size; i++)
        parts[i] = operands[team->ranks_by_node[first + i]] + offset;
    if (members.members.size == 1)
        return parts[0];
    struct tree tree = tree_of(&members, run->reducer);
    tree_reduce(&tree, space, parts, length);
    return space;
}

void block_reduce(const struct general *run, struct block out, const char *const *operands)
{
    const struct team *team = run->team;
    assert(team->size <= FEW_MEMBERS);
    struct tree tree = tree_of(team->hierarchical ? &team->leaders : &team->all, run->reducer);
    if (!team->hierarchical) {
        tree_reduce(&tree, out.data, operands, out.length);
        return;
    }
    for (size_t done = 0; done < out.length; done += NODE_CHUNK) {
        size_t length = min_size(NODE_CHUNK, out.length - done);
        const char *by_node[FEW_MEMBERS];
        for (int node = 0; node < team->leaders.members.size; node++)
            by_node[node] = reduce_node(run, node, team_staging(team) + node * NODE_CHUNK, operands,
                                        done, length);
        tree_reduce(&tree, out.data + done, by_node, length);
    }
}

static struct block unless_enclosed(const struct general *run, struct block block)
{
    return block.length > run->enclosed ? block : (struct block){0};
}

// One round of an exchange: the same part of each block, to and from the members at some distances.
struct step {
    const struct general *run;
    struct group *group;
    size_t offset;
    size_t length;
    int distance; // the first
    int boxes;
    // Every member sends to every other, if only an empty message. That spares the mailbox its
    // barriers.
    bool is_complete;
};

static struct block part_to(const struct step *step, int member)
{
    return block_part(unless_enclosed(step->run, block_to(&step->run->what, member)), step->offset,
                      step->length);
}

static struct block part_from(const struct step *step, int member)
{
    return block_part(unless_enclosed(step->run, block_from(&step->run->what, member)),
                      step->offset, step->length);
}

static void send_parts(const struct step *step, const struct round *round)
{
    for (int box = 0; box < step->boxes; box++) {
        int to = group_neighbour(step->group, step->distance + box);
        struct block part = part_to(step, to);
        if (part.length || step->is_complete)
            round_post(round, to, box, block_operand(step->run, part), part.length);
    }
    round_wake_all(round);
}

static void copy_parts(const struct step *step, const struct round *round)
{
    int rank = step->group->members.rank;
    if (step->distance == 1)
        block_load(step->run, part_from(step, rank).data, part_to(step, rank));
    for (int box = 0; box < step->boxes; box++) {
        int from = group_neighbour(step->group, -step->distance - box);
        struct block part = part_from(step, from);
        if (part.length || step->is_complete)
            block_load(step->run, part.data,
                       (struct block){(char *)round_receive(round, from, box), part.length});
    }
}

static void reduce_parts(const struct step *step, const struct round *round)
{
    int rank = step->group->members.rank;
    struct block out = part_from(step, rank);
    if (!out.length && !step->is_complete)
        return;
    const char *operands[FEW_MEMBERS];
    operands[rank] = block_operand(step->run, part_to(step, rank));
    for (int box = 0; box < step->boxes; box++) {
        int from = group_neighbour(step->group, -1 - box);
        operands[from] = round_receive(round, from, box);
    }
    if (out.length)
        block_reduce(step->run, out, operands);
}

static void take_step(const struct step *step)
{
    uint64_t begun = group_implicit_barrier_begin(step->group);
    struct round round = round_open(step->group, step->boxes, step->length);
    send_parts(step, &round);
    (collective_reduces(&step->run->what) ? reduce_parts : copy_parts)(step, &round);
    if (step->is_complete)
        group_implicit_barrier_end(step->group, begun);
}

// How many members each sends to in a round.
static int window_of(const struct group *group, size_t longest)
{
    size_t others = (size_t)group->members.size - 1;
    if (others < FEW_MEMBERS)
        return (int)others;
    size_t fitting = group_max_eager(group) / round_up(min_size(longest, SHORTEST_PART), LINE);
    return (int)min_size(max_size(fitting, 1), min_size(others, group->mailbox.cells_per_half));
}

static size_t longest_part(const struct general *run)
{
    size_t longest = run->team->all.shares_memory ? LONGEST_PART_MAPPED : LONGEST_PART;
    return run->scale ? min_size(longest, LONGEST_SCALED) : longest;
}

size_t blocks_room(const struct general *run)
{
    return round_up(min_size(run->terms.longest, longest_part(run)), LINE) * (run->team->size - 1);
}

static void take_steps(const struct general *run)
{
    struct group *group = &run->team->all;
    int size = group->members.size, window = window_of(group, run->terms.longest);
    size_t part = min_size(longest_part(run), group_max_eager(group) / window / LINE * LINE);
    assert(part > 0);
    struct step step = {run, group, .is_complete = window == size - 1 && run->what.root < 0};
    for (; step.offset < run->terms.longest && !team_status(run->team); step.offset += part) {
        step.length = min_size(part, run->terms.longest - step.offset);
        for (step.distance = 1; step.distance < size; step.distance += window) {
            step.boxes = (int)min_size(window, size - step.distance);
            take_step(&step);
        }
    }
}

void blocks_exchange(const struct general *run)
{
    struct mailbox *mailbox = &run->team->all.mailbox;
    if (!run->piece) {
        take_steps(run);
        return;
    }
    struct mailbox before = mailbox_borrow(mailbox, pool_offset(run->piece), POOL_PIECE_BYTES);
    take_steps(run);
    mailbox_restore(mailbox, &before);
}

// The opening is the barrier that notifications need.
void blocks_put(const struct general *run, struct symmetric dest)
{
    const struct collective *what = &run->what;
    struct group *group = &run->team->all;
    int rank = group->members.rank, senders = 0;
    for (int distance = 1; distance < group->members.size; distance++) {
        int other = group_neighbour(group, distance);
        struct block block = unless_enclosed(run, block_to(what, other));
        size_t offset = what->kind == SHMEMX_SCATTER ? 0 : rank * block.length;
        if (block.length)
            group_put_notify(group, other, (struct symmetric){dest.segment, dest.offset + offset},
                             block.data, block.length);
        senders += unless_enclosed(run, block_from(what, other)).length > 0;
    }
    block_load(run, block_from(what, rank).data, unless_enclosed(run, block_to(what, rank)));
    group_await_notifications(group, senders);
}
