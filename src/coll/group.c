#include "coll/group.h"

#include <assert.h>

#include "proxy/wait.h"

#define LINE 64
#define FEWEST_CELLS 16
#define MOST_CELLS 256
#define MAX_EAGER_ON_NODE 2048

// A short message shares a cache line with the stamp that announces it. Only stamps are ever stored
// in `stamp`, and each round has a greater one, so cells need no clearing.
struct cell {
    alignas(LINE) char payload[LINE - sizeof(uint64_t)];
    uint64_t stamp;
};

struct group_words {
    struct barrier_words barrier;
    alignas(CACHE_LINE) uint64_t notifications;
};

void group_open(struct group *group, size_t offset, size_t size, struct members node,
                struct members leaders)
{
    group->on_one_node = leaders.size == 1;
    group->notifications = offset + offsetof(struct group_words, notifications);
    barrier_plan(&group->barrier, offset + offsetof(struct group_words, barrier), node, leaders);

    struct mailbox *mailbox = &group->mailbox;
    mailbox->cells_per_half = min_size(max_size(size / 8 / LINE, FEWEST_CELLS), MOST_CELLS);
    mailbox->cells = offset + sizeof(struct group_words);
    mailbox->overflow = mailbox->cells + 2 * mailbox->cells_per_half * sizeof(struct cell);
    assert(mailbox->overflow < offset + size);
    mailbox->bytes_per_half = (offset + size - mailbox->overflow) / 2 / LINE * LINE;
}

static bool barrier_is_over(void *group)
{
    return barrier_advance(&((struct group *)group)->barrier);
}

static void describe_barrier(void *argument, char *text, size_t size)
{
    struct group *group = argument;
    arrivals_describe(group->arrivals, barrier_awaited(&group->barrier), text, size);
}

void group_sync(struct group *group)
{
    if (!barrier_advance(&group->barrier))
        wait_until_over(&(struct wait){group->arrivals->call, WAKE_FOR_LIBRARY, barrier_is_over,
                                       describe_barrier, group});
    group->mailbox.left_by_all = group->mailbox.rounds;
}

struct awaited_word {
    const struct group *group;
    int pe;
    size_t offset;
    uint64_t value;
};

static bool word_has_come(void *argument)
{
    const struct awaited_word *word = argument;
    return control_read(word->offset) >= word->value;
}

static void describe_word(void *argument, char *text, size_t size)
{
    const struct awaited_word *word = argument;
    arrivals_describe(word->group->arrivals, word->pe, text, size);
}

static void await_word(struct awaited_word word)
{
    if (!word_has_come(&word))
        wait_until_over(&(struct wait){word.group->arrivals->call, WAKE_FOR_LIBRARY, word_has_come,
                                       describe_word, &word});
}

// Changes a member's word after the puts to it. If those went through the engine, so does this,
// even on the node: a plain store could overtake them.
ALWAYS_INLINE void signal_after_puts(struct group *group, int to, size_t word, struct atomic_op op)
{
    int pe = group->members.pes[to];
    if (group->put_in_engine || !control_try_direct(pe, word, op))
        engine_atomic(&collective_context, pe, control_at(word), op, NULL,
                      group->put_in_engine ? ACCESS_ORDERED : 0);
    group->put_in_engine = false;
}

static size_t overflow_bytes(size_t length)
{
    return length <= offsetof(struct cell, stamp) ? 0 : round_up(length, LINE);
}

bool group_prefers_eager(const struct group *group, size_t length)
{
    return length <= group_max_eager(group) && (!group->on_one_node || length <= MAX_EAGER_ON_NODE);
}

bool round_fits(const struct group *group, size_t boxes, size_t length)
{
    const struct mailbox *mailbox = &group->mailbox;
    return boxes <= mailbox->cells_per_half && length <= mailbox->bytes_per_half &&
           boxes * overflow_bytes(length) <= mailbox->bytes_per_half;
}

static void change_half(struct group *group)
{
    struct mailbox *mailbox = &group->mailbox;
    if (mailbox->left_by_all < mailbox->half_began)
        group_sync(group);
    mailbox->half ^= 1;
    mailbox->half_began = mailbox->rounds;
    mailbox->cells_used = 0;
    mailbox->bytes_used = 0;
}

struct round round_open(struct group *group, size_t boxes, size_t length)
{
    assert(round_fits(group, boxes, length));
    struct mailbox *mailbox = &group->mailbox;
    size_t overflow = overflow_bytes(length);
    if (mailbox->cells_used + boxes > mailbox->cells_per_half ||
        mailbox->bytes_used + boxes * overflow > mailbox->bytes_per_half)
        change_half(group);

    size_t cell = mailbox->half * mailbox->cells_per_half + mailbox->cells_used;
    size_t cells = mailbox->cells + cell * sizeof(struct cell);
    struct round round = {group, ++mailbox->rounds, cells, cells, sizeof(struct cell)};
    if (overflow) {
        round.payloads =
            mailbox->overflow + mailbox->half * mailbox->bytes_per_half + mailbox->bytes_used;
        round.payload_stride = overflow;
    }
    mailbox->cells_used += boxes;
    mailbox->bytes_used += boxes * overflow;
    return round;
}

static size_t stamp_of(const struct round *round, int box)
{
    return round->cells + box * sizeof(struct cell) + offsetof(struct cell, stamp);
}

static size_t payload_of(const struct round *round, int box)
{
    return round->payloads + box * round->payload_stride;
}

void round_send(const struct round *round, int to, int box, const void *data, size_t length)
{
    assert(length <= round->payload_stride);
    group_put(round->group, to, control_at(payload_of(round, box)), data, length);
    signal_after_puts(round->group, to, stamp_of(round, box), control_set(round->stamp));
}

const void *round_receive(const struct round *round, int from, int box)
{
    const struct group *group = round->group;
    await_word(
        (struct awaited_word){group, group->members.pes[from], stamp_of(round, box), round->stamp});
    return control_own(payload_of(round, box));
}

void group_shift(struct group *group, int to, const void *out, size_t out_length, int from,
                 void *in, size_t in_length, size_t longest)
{
    for (size_t done = 0; done < longest; done += group_max_eager(group)) {
        size_t piece = min_size(longest - done, group_max_eager(group));
        struct round round = round_open(group, 1, piece);
        size_t sent = min_size(done, out_length);
        size_t received = min_size(done, in_length);
        round_send(&round, to, 0, (const char *)out + sent, min_size(piece, out_length - sent));
        memcpy((char *)in + received, round_receive(&round, from, 0),
               min_size(piece, in_length - received));
    }
}

// Where this CPU sees a member's copy, or NULL.
static void *reach(const struct group *group, int member, struct symmetric at)
{
    if (member == group->members.rank)
        return at.segment->base + at.offset;
    return symmetric_mapped(at, group->members.pes[member]);
}

void group_put(struct group *group, int to, struct symmetric at, const void *data, size_t length)
{
    if (!length)
        return;
    void *mapped = reach(group, to, at);
    if (!mapped) {
        engine_put(&collective_context, group->members.pes[to], at, data, length, ACCESS_MORE);
        group->put_in_engine = true;
    } else if (mapped != data) {
        memcpy(mapped, data, length);
    }
}

void group_put_strided(struct group *group, int to, struct symmetric at, const void *data,
                       struct strided shape)
{
    void *mapped = reach(group, to, at);
    if (mapped) {
        strided_copy(mapped, data, shape);
        return;
    }
    engine_transfer_strided(&collective_context, group->members.pes[to], REQUEST_PUT, at,
                            (void *)data, shape, ACCESS_MORE);
    group->put_in_engine = true;
}

const void *group_get(struct group *group, int from, struct symmetric at, void *space,
                      size_t length)
{
    assert(length > 0 && at.segment);
    const void *mapped = reach(group, from, at);
    if (mapped)
        return mapped;
    engine_get(&collective_context, group->members.pes[from], at, space, length,
               ACCESS_NONBLOCKING);
    group->get_in_engine = true;
    return space;
}

void group_finish_gets(struct group *group)
{
    if (group->get_in_engine)
        access_quiet(group->arrivals->call, &collective_context);
    group->get_in_engine = false;
}

void group_complete(struct group *group)
{
    if (group->put_in_engine)
        access_quiet(group->arrivals->call, &collective_context);
    group->put_in_engine = false;
    group_sync(group);
}

void group_notify(struct group *group, int to)
{
    signal_after_puts(group, to, group->notifications, control_increment());
}

void group_await_notifications(struct group *group, int count)
{
    group->notifications_awaited += count;
    await_word(
        (struct awaited_word){group, -1, group->notifications, group->notifications_awaited});
}
