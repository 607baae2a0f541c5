#include "coll/counter.h"

#include "coll/control.h"

static uint64_t arrival_of(const struct counter *counter)
{
    return counter->tag << COUNTER_BITS | 1;
}

static bool is_full(const struct counter *counter, uint64_t word)
{
    return (int)((word - counter->full[counter->turn]) % (1 << COUNTER_BITS)) ==
           counter->members.size;
}

static void wake_others(struct members members)
{
    for (int member = 0; member < members.size; member++)
        if (member != members.rank)
            doorbell_signal(members.pes[member], WAKE_FOR_LIBRARY);
}

// Returns the word with this arrival.
static uint64_t arrive(struct counter *counter)
{
    if (unlikely(!counter->is_used))
        counter->resets = atomic_load_explicit(&counter->words->resets, memory_order_relaxed);
    counter->is_used = counter->has_arrived = true;
    tsan_release(TSAN_FROM_NODE);
    uint64_t arrival = arrival_of(counter);
    // Pairs with the other members' additions and loads, and with doorbell_announce.
    return atomic_fetch_add(&counter->words->arrivals[counter->turn], arrival) + arrival;
}

bool counter_advance(struct counter *counter)
{
    struct counter_words *words = counter->words;
    bool arrives = !counter->has_arrived;
    // The first load pairs with the additions in arrive, and both with counter_reset.
    uint64_t word =
        arrives ? arrive(counter)
                : atomic_load_explicit(&words->arrivals[counter->turn], memory_order_acquire);
    bool is_reset = atomic_load_explicit(&words->resets, memory_order_acquire) != counter->resets;
    if (!is_full(counter, word) && !is_reset)
        return false;
    tsan_acquire(TSAN_FROM_NETWORK);
    counter->tags_agree = is_reset || word - counter->full[counter->turn] ==
                                          arrival_of(counter) * (uint64_t)counter->members.size;
    counter->full[counter->turn] = word;
    counter->turn ^= 1;
    counter->has_arrived = false;
    counter->tag = 0;
    if (arrives) // as the last
        wake_others(counter->members);
    return true;
}

void counter_reset(struct counter_words *words)
{
    // These pair with the loads in counter_advance: who sees a zeroed word sees the reset too.
    atomic_fetch_add_explicit(&words->resets, 1, memory_order_release);
    atomic_store_explicit(&words->arrivals[0], 0, memory_order_release);
    atomic_store_explicit(&words->arrivals[1], 0, memory_order_release);
}
