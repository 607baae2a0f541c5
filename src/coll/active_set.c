#include "coll/active_set.h"

#include <stdio.h>

#include "coll/buffer.h"
#include "proxy/wait.h"

// The teams in the first slots stay open. Once those are taken, the others serve one call at a
// time.
#define KEPT_SETS 40

// The high bits of a word in pSync, which show that it has been written.
#define MARK (UINT64_C(0xfe77) << ACTIVE_SET_SLOTS)
#define PAYLOAD ((UINT64_C(1) << ACTIVE_SET_SLOTS) - 1)

_Static_assert(sizeof(long) == sizeof(uint64_t) && ACTIVE_SET_SLOTS <= 48,
               "a pSync word carries a mask");

// Threads may use one set at once with different pSyncs, so the pSync is part of its identity.
struct set {
    int start;
    int stride;
    int size;
    struct symmetric sync;
};

// Published by team_open, for the same slot.
static struct set kept[KEPT_SETS];

// The state of the reductions through pSync with which a new set agrees on a slot.
struct set_exchange {
    const char *call;
    const struct set *set;
    int rank;
    size_t reductions;
    _Atomic uint64_t *awaited;
    int awaited_pe;
};

static int neighbour(const struct set_exchange *exchange, int distance)
{
    const struct set *set = exchange->set;
    return set->start + (exchange->rank + distance + set->size) % set->size * set->stride;
}

static bool word_has_come(void *argument)
{
    const struct set_exchange *exchange = argument;
    // Pairs with the atomic that the neighbour issues in and_over_set.
    return (atomic_load_explicit(exchange->awaited, memory_order_acquire) & ~PAYLOAD) == MARK;
}

static void describe_word(void *argument, char *text, size_t size)
{
    const struct set_exchange *exchange = argument;
    wait_depends_on(exchange->awaited_pe);
    snprintf(text, size,
             "PE %d, or one that it waits for, to reach this call with the same active set and "
             "pSync",
             exchange->awaited_pe);
}

// ANDs a mask over the set, by dissemination. Successive reductions alternate between the halves of
// pSync, and no PE gets two ahead of another, so a word is cleared before it is written again.
static struct slot_mask and_over_set(void *argument, struct slot_mask mask)
{
    uint64_t word = mask.words[0];
    struct set_exchange *exchange = argument;
    struct symmetric at = exchange->set->sync;
    at.offset += exchange->reductions++ % 2 * MAX_ROUNDS * sizeof(long);
    for (int distance = 1; distance < exchange->set->size && !job_has_failed(); distance *= 2) {
        access_atomic(&collective_context, neighbour(exchange, distance), at,
                      control_set(MARK | word), NULL, 0);
        exchange->awaited = (_Atomic uint64_t *)(at.segment->base + at.offset);
        exchange->awaited_pe = neighbour(exchange, -distance);
        wait_until_over(&(struct wait){exchange->call, WAKE_FOR_DATA, word_has_come, describe_word,
                                       .argument = exchange});
        word &= atomic_exchange_explicit(exchange->awaited, 0, memory_order_relaxed);
        at.offset += sizeof(long);
    }
    return (struct slot_mask){.words = {word}};
}

static enum status make_team(const char *call, const struct set *set, struct team **team)
{
    struct set_exchange exchange = {call, set, .rank = (job.pe - set->start) / set->stride};
    struct slot_search search = {TEAM_SLOTS,   ACTIVE_SET_SLOTS, set->size, set->sync.offset,
                                 and_over_set, &exchange,        NULL};
    int slot = slot_agree(&search);
    if (slot < 0)
        return failure_status(call)
                   ?: status_fail(STATUS_NO_MEMORY, call,
                                  "too many threads are in collectives on active sets at once: "
                                  "beyond %d pairs of set "
                                  "and pSync, there is room for %d; use teams",
                                  KEPT_SETS, ACTIVE_SET_SLOTS - KEPT_SETS);
    if (slot - TEAM_SLOTS < KEPT_SETS)
        kept[slot - TEAM_SLOTS] = *set;
    *team = team_open(slot, NULL, set->start, set->stride, set->size);
    return STATUS_OK;
}

static enum status check_set(const char *call, int start, int log_stride, int size, long *sync,
                             struct set *set)
{
    bool is_set = start >= 0 && size > 0 && log_stride >= 0 && log_stride < 31;
    int64_t last = is_set ? start + ((int64_t)(size - 1) << log_stride) : 0;
    if (unlikely(!is_set || last >= job.n_pes))
        return status_fail(STATUS_INVALID, call,
                           "PE_start %d, logPE_stride %d and PE_size %d are no set of PEs in 0..%d",
                           start, log_stride, size, job.n_pes - 1);
    int stride = 1 << log_stride;
    if (unlikely(job.pe < start || job.pe > last || (job.pe - start) & (stride - 1)))
        return status_fail(
            STATUS_INVALID, call,
            "this PE is not in the active set (PE_start %d, logPE_stride %d, PE_size %d); only "
            "members may make the call",
            start, log_stride, size);
    struct buffer words;
    enum status status = buffer_check(call, sync, sizeof(long[ACTIVE_SET_SYNC_WORDS]), &words);
    *set = (struct set){start, stride, size, words.at};
    return status;
}

static bool is_same_set(const struct set *a, const struct set *b)
{
    return a->sync.offset == b->sync.offset && a->sync.segment == b->sync.segment &&
           a->start == b->start && a->stride == b->stride && a->size == b->size;
}

enum status active_set_enter(const char *call, int start, int log_stride, int size, long *sync,
                             struct team **team)
{
    struct set set;
    enum status status = check_set(call, start, log_stride, size, sync, &set);
    if (status)
        return status;
    for (int i = 0; i < KEPT_SETS; i++) {
        *team = team_in_slot(TEAM_SLOTS + i);
        if (*team && is_same_set(&kept[i], &set))
            return STATUS_OK;
    }
    return make_team(call, &set, team);
}

enum status active_set_leave(struct team *team, enum status status)
{
    if (team->slot - TEAM_SLOTS < KEPT_SETS)
        return status;
    // The others may be using this call's team, which a second try would not find again.
    if (status && !job_has_failed())
        failure_raise(status);
    team_close(team);
    return status;
}
