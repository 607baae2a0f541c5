#include "coll/group.h"

#include <assert.h>

#include "proxy/wait.h"

// A signal from a node peer that is about to arrive comes within this many looks. They spare it the
// clock and the engine, which would make the next collective late.
#define SPINS 32

struct group_words {
    struct barrier_words barrier;
    alignas(CACHE_LINE) uint64_t notifications;
};

void group_open(struct group *group, size_t offset, size_t size, size_t counter,
                struct members node, struct members leaders)
{
    struct members members = group->members;
    group->on_one_node = leaders.size == 1;
    group->shares_memory =
        group->on_one_node && members.size > 1 && control_mapped(0, members.pes[0]);
    group->spins = group->shares_memory && job.machine_pes <= job.machine_cpus ? SPINS : 0;
    group->notifications = offset + offsetof(struct group_words, notifications);
    barrier_plan(&group->barrier, offset + offsetof(struct group_words, barrier), node, leaders);
    if (group->shares_memory && members.size <= FEW_MEMBERS)
        group->counter =
            (struct counter){.words = control_mapped(counter, members.pes[0]), .members = members};
    mailbox_open(group, offset + sizeof(struct group_words), size - sizeof(struct group_words));
}

void group_close(struct group *group)
{
    memset(control_own(group->notifications - offsetof(struct group_words, notifications)), 0,
           sizeof(struct group_words));
    mailbox_close(&group->mailbox);
}

enum status group_give_up(const struct group *group)
{
    control_give_up();
    return failure_status(group->arrivals->call);
}

ALWAYS_INLINE void await(const struct group *group, bool (*is_over)(void *argument),
                         void (*describe)(void *argument, char *text, size_t size), void *argument)
{
    for (int look = 0; look < group->spins; look++) {
        if (is_over(argument))
            return;
        cpu_relax();
    }
    wait_until_over(&(struct wait){group->arrivals->call, WAKE_FOR_LIBRARY, is_over, describe,
                                   .argument = argument});
}

static bool advance_sync(void *argument)
{
    struct group *group = argument;
    return group->counter.words ? counter_advance(&group->counter)
                                : barrier_advance(&group->barrier);
}

static void describe_sync(void *argument, char *text, size_t size)
{
    struct group *group = argument;
    arrivals_describe(group->arrivals, group->counter.words ? -1 : barrier_awaited(&group->barrier),
                      text, size);
}

// Inline, because group_sync is short enough for a call to show.
inline __attribute__((always_inline)) void group_sync_begin(struct group *group)
{
    group->sync_is_over = job_has_failed() || advance_sync(group);
}

void group_sync_end(struct group *group)
{
    if (!group->sync_is_over)
        await(group, advance_sync, describe_sync, group);
    group->syncs++;
    group->mailbox.left_by_all = group->mailbox.rounds;
}

void group_sync(struct group *group)
{
    group_sync_begin(group);
    group_sync_end(group);
}

struct awaited_word {
    const struct group *group;
    int from;
    size_t offset;
    uint64_t value;
    const char *data;
    size_t length;
};

static bool word_has_come(void *argument)
{
    const struct awaited_word *word = argument;
    for (size_t at = 0; at < word->length; at += LINE)
        __builtin_prefetch(word->data + at);
    return control_read(word->offset) >= word->value;
}

static void describe_word(void *argument, char *text, size_t size)
{
    const struct awaited_word *word = argument;
    arrivals_describe(word->group->arrivals,
                      word->from < 0 ? -1 : word->group->members.pes[word->from], text, size);
}

void group_await_word(const struct group *group, int from, size_t word, uint64_t value,
                      const char *data, size_t length)
{
    await(group, word_has_come, describe_word,
          &(struct awaited_word){group, from, word, value, data, length});
}

// If the puts went through the engine, so does the signal, even on the node: a plain store could
// overtake them. A transport that has `notify` keeps every order, and need not acknowledge it.
static void group_signal(struct group *group, int to, size_t word, struct atomic_op op)
{
    int pe = group->members.pes[to];
    bool follows_puts = group->put_in_engine;
    group->put_in_engine = false;
    if (job_has_failed() || (!follows_puts && control_try_direct(pe, word, op)))
        return;
    if (!net.transport->notify || !engine_try_signal(&collective_context, pe, control_at(word), op))
        engine_atomic(&collective_context, pe, control_at(word), op, NULL,
                      follows_puts ? ACCESS_ORDERED : 0);
}

void *group_reach(const struct group *group, int member, struct symmetric at)
{
    if (member == group->members.rank)
        return at.segment->base + at.offset;
    return symmetric_mapped(at, group->members.pes[member]);
}

void group_put(struct group *group, int to, struct symmetric at, const void *data, size_t length)
{
    if (!length || job_has_failed())
        return;
    void *mapped = group_reach(group, to, at);
    if (!mapped) {
        engine_put(&collective_context, group->members.pes[to], at, data, length, ACCESS_MORE);
        group->put_in_engine = true;
    } else if (mapped != data) {
        copy_untorn(mapped, data, length);
    }
}

void group_put_signal(struct group *group, int to, struct symmetric at, const void *data,
                      size_t length, size_t word, struct atomic_op op)
{
    if (length && !group_reach(group, to, at) && !job_has_failed() &&
        engine_try_put_signal(&collective_context, group->members.pes[to], at, data, length,
                              control_at(word), op)) {
        group->put_in_engine = false;
        return;
    }
    group_put(group, to, at, data, length);
    group_signal(group, to, word, op);
}

void group_put_strided(struct group *group, int to, struct symmetric at, const void *data,
                       struct strided shape)
{
    if (job_has_failed())
        return;
    void *mapped = group_reach(group, to, at);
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
    const void *mapped = group_reach(group, from, at);
    if (mapped)
        return mapped;
    engine_get(&collective_context, group->members.pes[from], at, space, length,
               ACCESS_NONBLOCKING);
    bool is_only_one = !group->get_in_engine || group->got_from == from;
    group->got_from = is_only_one ? from : -1;
    group->get_in_engine = true;
    return space;
}

// Other PEs may be slow to acknowledge signals, so it leaves them out where it can.
void group_finish_gets(struct group *group)
{
    if (group->get_in_engine && group->got_from >= 0)
        access_quiet_pe(group->arrivals->call, &collective_context,
                        group->members.pes[group->got_from]);
    else if (group->get_in_engine)
        access_quiet(group->arrivals->call, &collective_context);
    group->get_in_engine = false;
}

void group_confirm_read(const struct group *group, int from)
{
    int pe = group->members.pes[from];
    if (control_has_given_up(pe))
        job_fail(STATUS_PEER_LOST, group->arrivals->call, "PE %d has given up on the collective",
                 pe);
}

void group_confirm_reads(const struct group *group)
{
    for (int from = 0; from < group->members.size; from++)
        group_confirm_read(group, from);
}

void group_copy_from(struct group *group, int from, struct symmetric at, void *to, size_t length)
{
    const void *data = group_get(group, from, at, to, length);
    group_finish_gets(group);
    if (data != to)
        copy_untorn(to, data, length);
    group_confirm_read(group, from);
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
    group_signal(group, to, group->notifications, control_increment());
}

void group_put_notify(struct group *group, int to, struct symmetric at, const void *data,
                      size_t length)
{
    group_put_signal(group, to, at, data, length, group->notifications, control_increment());
}

void group_await_notifications(struct group *group, int count)
{
    group->notifications_awaited += count;
    group_await_word(group, -1, group->notifications, group->notifications_awaited, NULL, 0);
}
