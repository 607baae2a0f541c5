#include "coll/slices.h"

#include <assert.h>

#include "coll/tree.h"

// One member's way through its slice, a chunk at a time.
struct pass {
    struct group *group;
    const struct reduction *reduction;
    struct tree tree;
    size_t chunk; // in bytes, as are the next three
    size_t offset;
    size_t length; // of the current chunk
    size_t end;

    // In the group's scratch memory.
    const char **operands; // by member: the current chunk of its source
    char *fetched;         // a chunk for each member
    char *spare;           // two chunks
};

static struct pass begin_pass(struct group *group, const struct reduction *reduction, size_t begin,
                              size_t end)
{
    struct pass pass = {.group = group,
                        .reduction = reduction,
                        .tree = tree_of(group, reduction->reducer),
                        .offset = begin,
                        .end = end};
    size_t members = group->members.size;
    size_t tree_bytes = tree_scratch_bytes(&pass.tree);
    size_t taken = tree_bytes + round_up(members * sizeof(*pass.operands), LINE);
    pass.chunk = (group_scratch_bytes(group) - taken) / (members + 2) / LINE * LINE;
    if (group_maps(group, reduction->source) && group_maps(group, reduction->dest))
        pass.chunk = min_size(pass.chunk, TREE_CHUNK);
    assert(pass.chunk > 0);
    pass.operands = (const char **)(group_scratch(group) + tree_bytes);
    pass.spare = group_scratch(group) + taken;
    pass.fetched = pass.spare + 2 * pass.chunk;
    group_sync(group);
    return pass;
}

// Slices are whole cache lines, so that no two members write to one.
static struct pass begin_own_slice(struct group *group, const struct reduction *reduction)
{
    size_t total = reduction->count * reduction->reducer.size;
    size_t slice = round_up((total - 1) / group->members.size + 1, LINE);
    size_t begin = min_size(total, group->members.rank * slice);
    return begin_pass(group, reduction, begin, min_size(total, begin + slice));
}

static bool next_chunk(struct pass *pass)
{
    pass->offset += pass->length;
    pass->length = min_size(pass->chunk, pass->end - pass->offset);
    if (!pass->length)
        return false;
    struct group *group = pass->group;
    struct symmetric at = buffer_from(pass->reduction->source, pass->offset).at;
    for (int distance = 0; distance < group->members.size; distance++) {
        int from = group_neighbour(group, distance);
        pass->operands[from] =
            group_get(group, from, at, pass->fetched + from * pass->chunk, pass->length);
    }
    group_finish_gets(group);
    return !group_status(group);
}

static void end_pass(struct group *group)
{
    group_confirm_reads(group);
    group_complete(group);
}

// Where to compute a member's chunk of the result: in place if that is mapped, or else in `spare`.
static char *place_for(const struct pass *pass, int member, char *spare)
{
    char *mapped =
        group_reach(pass->group, member, buffer_from(pass->reduction->dest, pass->offset).at);
    return mapped ? mapped : spare;
}

static void put_chunk(const struct pass *pass, int to, const void *chunk)
{
    group_put(pass->group, to, buffer_from(pass->reduction->dest, pass->offset).at, chunk,
              pass->length);
}

void reduce_by_slices(struct group *group, const struct reduction *reduction, int to)
{
    struct pass pass = begin_own_slice(group, reduction);
    while (next_chunk(&pass)) {
        char *result = place_for(&pass, to == EVERY_MEMBER ? group->members.rank : to, pass.spare);
        tree_reduce(&pass.tree, result, pass.operands, pass.length);
        if (to != EVERY_MEMBER)
            put_chunk(&pass, to, result);
        else
            for (int distance = 1; distance < group->members.size; distance++)
                put_chunk(&pass, group_neighbour(group, distance), result);
    }
    end_pass(group);
}

void reduce_scatter_by_slices(struct group *group, const struct reduction *reduction)
{
    size_t slice = reduction->count * reduction->reducer.size;
    size_t begin = group->members.rank * slice;
    struct pass pass = begin_pass(group, reduction, begin, begin + slice);
    while (next_chunk(&pass))
        tree_reduce(&pass.tree, reduction->dest.data + (pass.offset - begin), pass.operands,
                    pass.length);
    end_pass(group);
}

static void add_operand(const struct pass *pass, char *out, const char *before, int member)
{
    tree_combine(&pass->tree, out, before, pass->operands[member],
                 pass->length / pass->tree.reducer.size, 0, member, member + 1);
}

static void scan_chunk_inclusive(const struct pass *pass)
{
    const char *before = pass->operands[0];
    put_chunk(pass, 0, before);
    for (int member = 1; member < pass->group->members.size; member++) {
        char *through = place_for(pass, member, pass->spare);
        add_operand(pass, through, before, member);
        put_chunk(pass, member, through);
        before = through;
    }
}

// A member's operand is used before its result is written, which may replace it.
static void scan_chunk_exclusive(const struct pass *pass)
{
    const char *before = pass->operands[0];
    for (int member = 1; member < pass->group->members.size; member++) {
        char *through = pass->spare + member % 2 * pass->chunk;
        if (member + 1 < pass->group->members.size)
            add_operand(pass, through, before, member);
        put_chunk(pass, member, before);
        before = through;
    }
    put_chunk(pass, 0, memset(place_for(pass, 0, pass->spare), 0, pass->length));
}

void scan_by_slices(struct group *group, const struct reduction *reduction, bool inclusive)
{
    struct pass pass = begin_own_slice(group, reduction);
    while (next_chunk(&pass))
        (inclusive ? scan_chunk_inclusive : scan_chunk_exclusive)(&pass);
    end_pass(group);
}
