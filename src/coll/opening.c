// The opening of a general collective (general.h). A few members each send a notice to every other.
// More of them reduce a record of fixed size, which has room for a short array.
#include <inttypes.h>
#include <stdio.h>

#include "base/failure.h"
#include "base/mix.h"
#include "coll/algorithm.h"
#include "coll/general.h"
#include "coll/pool.h"

// The most that a member encloses for all others. On a node a further round costs little.
#define MOST_ENCLOSED_MAPPED ((size_t)16 << 10)
#define MOST_ENCLOSED LONGEST_SCALED
#define RECORD_BYTES 256
#define FIELD_BITS 4

#define REMEDY "every member must make the same collectives in the same order"

// A root that does not fit still shows in the balance.
static uint32_t signature_of(const struct collective *what)
{
    uint32_t signature = (uint32_t)(what->root + 1);
    signature = signature << FIELD_BITS | what->op;
    signature = signature << FIELD_BITS | what->type;
    return signature << FIELD_BITS | what->kind;
}

static const char *describe_signature(uint32_t signature, char *text, size_t size)
{
    uint32_t mask = (1U << FIELD_BITS) - 1;
    struct collective what = {signature & mask, signature >> FIELD_BITS & mask,
                              signature >> 2 * FIELD_BITS & mask,
                              .root = (int)(signature >> 3 * FIELD_BITS) - 1};
    if (what.kind == SHMEMX_BARRIER)
        return collective_kind_name(what.kind);
    char root[32] = "";
    if (what.root >= 0)
        snprintf(root, sizeof(root), " at root %d", what.root);
    bool reduces = collective_reduces(&what);
    snprintf(text, size, "%s of %s%s%s%s", collective_kind_name(what.kind),
             collective_type_name(what.type), reduces ? " by " : "",
             reduces ? collective_operator_name(what.op) : "", root);
    return text;
}

static uint64_t hash_of_block(int from, int to, size_t length)
{
    return length ? mix(mix(mix(0, (uint64_t)from << 32 | (uint64_t)to), length), 0) : 0;
}

static uint64_t place_of(const struct array *array, bool is_long)
{
    if (!array->blocks)
        return PLACE_NONE;
    if (!is_long || !array->length)
        return PLACE_PRIVATE;
    struct symmetric at = symmetric_lookup(array->data, array->blocks * array->length);
    return at.segment ? (uint64_t)(at.segment->id + 1) << PLACE_SEGMENT_SHIFT | at.offset
                      : PLACE_PRIVATE;
}

// Members whose blocks are long take the first free piece, which is usually the same on all.
static void state_terms(struct general *run, size_t capacity)
{
    const struct collective *what = &run->what;
    struct terms *terms = &run->terms;
    *terms = (struct terms){.least_signature = signature_of(what),
                            .most_signature = signature_of(what),
                            .free_pieces = (uint8_t)pool_free_pieces(),
                            .has_list = what->dest.list || what->source.list};
    for (int rank = run->team->rank, member = 0; member < run->team->size; member++) {
        size_t sent = block_to(what, member).length, expected = block_from(what, member).length;
        terms->balance += hash_of_block(rank, member, sent) - hash_of_block(member, rank, expected);
        terms->longest = max_size(terms->longest, max_size(sent, expected));
    }
    bool is_long = terms->longest > capacity;
    terms->dest_place = place_of(&what->dest, is_long);
    terms->source_place = place_of(&what->source, is_long);
    run->piece = is_long ? pool_try_take(terms->free_pieces & -terms->free_pieces) : 0;
    terms->held_piece = (uint8_t)run->piece;
    // In these kinds every member knows the longest block, and all blocks go the same way.
    bool is_all_or_none = collective_reduces(what) || what->kind == SHMEMX_ALLGATHER;
    run->enclosed = is_long && is_all_or_none ? 0 : capacity;
}

static uint64_t common_place(uint64_t a, uint64_t b)
{
    if (a == PLACE_NONE || b == PLACE_NONE)
        return a | b;
    return a == b ? a : PLACE_PRIVATE;
}

static struct terms merge(const struct terms *a, const struct terms *b)
{
    return (struct terms){a->balance + b->balance,
                          max_size(a->longest, b->longest),
                          common_place(a->dest_place, b->dest_place),
                          common_place(a->source_place, b->source_place),
                          (uint32_t)min_size(a->least_signature, b->least_signature),
                          (uint32_t)max_size(a->most_signature, b->most_signature),
                          a->held_piece & b->held_piece,
                          a->free_pieces & b->free_pieces,
                          a->has_list | b->has_list};
}

COLD static enum status refuse_terms(const struct general *run, size_t own_longest)
{
    const struct terms *terms = &run->terms;
    uint32_t own = signature_of(&run->what);
    uint32_t other = own == terms->least_signature ? terms->most_signature : terms->least_signature;
    char text[2][128];
    const char *mine = describe_signature(own, text[0], sizeof(text[0]));
    if (own != other)
        return job_fail(STATUS_INVALID, run->call,
                        "the members disagree: this PE is in %s, but another in %s; " REMEDY, mine,
                        describe_signature(other, text[1], sizeof(text[1])));
    size_t width = run->what.dest.width;
    return job_fail(STATUS_INVALID, run->call,
                    "the members disagree on the counts of %s: this PE's longest block has %zu "
                    "elements, and the team's %zu; each block needs the same count on the member "
                    "that sends it and the one that receives it",
                    mine, own_longest / width, (size_t)terms->longest / width);
}

static enum status accept_terms(struct general *run, struct terms merged)
{
    size_t own_longest = run->terms.longest;
    enum status status = team_status(run->team);
    if (status)
        return status;
    run->terms = merged;
    bool agree = merged.least_signature == merged.most_signature && !merged.balance;
    return likely(agree) ? STATUS_OK : refuse_terms(run, own_longest);
}

static struct block if_enclosed(const struct general *run, struct block block)
{
    return block.length <= run->enclosed ? block : (struct block){0};
}

static size_t notice_room(const struct group *group)
{
    size_t most = group->shares_memory ? MOST_ENCLOSED_MAPPED : MOST_ENCLOSED;
    return min_size(most, group_max_eager(group)) / (group->members.size - 1) / LINE * LINE;
}

static void post_notices(struct general *run)
{
    struct group *group = &run->team->all;
    run->notices = notices_open_with(group, sizeof(struct terms), notice_room(group));
    state_terms(run, run->notices.capacity);
    for (int distance = 1; distance < group->members.size; distance++) {
        int to = group_neighbour(group, distance);
        struct block block = if_enclosed(run, block_to(&run->what, to));
        notices_post(&run->notices, to, &run->terms, block_operand(run, block), block.length);
    }
    round_wake_all(&run->notices.round);
}

static void deliver_enclosures(const struct general *run)
{
    const char *operands[FEW_MEMBERS];
    bool reduces = collective_reduces(&run->what);
    struct block dest = {0};
    for (int from = 0; from < run->team->size; from++) {
        dest = if_enclosed(run, block_from(&run->what, from));
        if (!dest.length)
            continue;
        operands[from] = from == run->team->rank
                             ? block_operand(run, block_to(&run->what, from))
                             : notices_enclosed(&run->notices, from, dest.length);
        if (!reduces && dest.data != operands[from])
            memcpy(dest.data, operands[from], dest.length);
    }
    if (reduces && dest.length)
        block_reduce(run, dest, operands);
}

static enum status receive_notices(struct general *run)
{
    struct terms merged = run->terms;
    for (int distance = 1; distance < run->team->size; distance++)
        merged = merge(&merged,
                       notices_receive(&run->notices, group_neighbour(&run->team->all, -distance)));
    enum status status = accept_terms(run, merged);
    if (!status)
        deliver_enclosures(run);
    return status;
}

struct record {
    struct terms terms;
    char data[RECORD_BYTES - sizeof(struct terms)];
};

// How combine_records combines the data. It comes from this member's own arguments, which unlike a
// record's can be trusted.
static _Thread_local struct {
    struct reducer reducer;
    size_t length;
} carried;

static void combine_records(void *out, const void *left, const void *right, size_t count,
                            struct shares shares)
{
    assert(count == 1);
    (void)count;
    const struct record *a = left, *b = right;
    struct record *both = out;
    both->terms = merge(&a->terms, &b->terms);
    carried.reducer.combine(both->data, a->data, b->data, carried.length / carried.reducer.size,
                            shares);
}

// A broadcast is the OR of the root's data and the others' zeros.
static enum status reduce_records(struct general *run)
{
    const struct collective *what = &run->what;
    struct record record = {0};
    bool has_one_block = what->dest.blocks <= 1 && what->source.blocks <= 1 &&
                         what->kind != SHMEMX_GATHER && what->kind != SHMEMX_SCATTER;
    state_terms(run, has_one_block ? sizeof(record.data) : 0);
    record.terms = run->terms;
    block_load(run, record.data, if_enclosed(run, array_block(&what->source, 0)));
    carried.reducer =
        collective_reduces(what) ? run->reducer : reducer_for(ELEMENT_UINT8, OPERATION_OR);
    carried.length = run->terms.longest <= run->enclosed ? run->terms.longest : 0;
    struct buffer buffer = buffer_private(&record);
    team_allreduce(run->team,
                   &(struct reduction){buffer, buffer, 1, {combine_records, sizeof(record)}});
    enum status status = accept_terms(run, record.terms);
    struct block dest = if_enclosed(run, array_block(&what->dest, 0));
    if (!status && dest.length)
        memcpy(dest.data, record.data, dest.length);
    return status;
}

void opening_begin(struct general *run)
{
    assert(run->team->size > 1);
    run->begun = group_implicit_barrier_begin(&run->team->all);
    if (run->team->size <= FEW_MEMBERS)
        post_notices(run);
}

enum status opening_finish(struct general *run)
{
    enum status status =
        run->team->size <= FEW_MEMBERS ? receive_notices(run) : reduce_records(run);
    group_implicit_barrier_end(&run->team->all, run->begun);
    return status;
}

bool general_can_pause(const struct team *team)
{
    return team->size > 1 && team->size <= FEW_MEMBERS && !settings.check &&
           round_opens_at_once(&team->all);
}

static bool members_have_begun(void *argument)
{
    const struct general *run = argument;
    return round_is_complete(&run->notices.round);
}

static void describe_members(void *argument, char *text, size_t size)
{
    const struct general *run = argument;
    arrivals_describe(&run->team->arrivals, -1, text, size);
}

enum status general_await_members(struct general *run)
{
    for (int look = 0; look < run->team->all.spins; look++, cpu_relax())
        if (members_have_begun(run))
            return STATUS_OK;
    return wait_until_over(&(struct wait){run->call, WAKE_FOR_LIBRARY, members_have_begun,
                                          describe_members, run, .can_resume = true});
}
