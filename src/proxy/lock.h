// A shard's lock. It is taken for every host put, so it costs one locked instruction where a mutex
// costs two, and pollers can see that somebody wants it.
#pragma once

#include <stdbool.h>

#include "base/compiler.h"
#include "base/futex.h"

struct lock {
    _Atomic uint32_t held;
    _Atomic uint32_t contenders;
    _Atomic uint32_t sleepers;
};

void lock_contend(struct lock *lock);

static inline bool lock_try(struct lock *lock)
{
    // Pairs with the release in lock_release.
    return !atomic_exchange_explicit(&lock->held, 1, memory_order_acquire);
}

static inline void lock_acquire(struct lock *lock)
{
    if (unlikely(!lock_try(lock)))
        lock_contend(lock);
}

// For pollers, which would otherwise retake the lock too fast for anybody else to get it.
static inline bool lock_try_politely(struct lock *lock)
{
    return !atomic_load_explicit(&lock->contenders, memory_order_relaxed) &&
           !atomic_load_explicit(&lock->held, memory_order_relaxed) && lock_try(lock);
}

static inline void lock_release(struct lock *lock)
{
    // Pairs with the acquire in lock_try.
    atomic_store_explicit(&lock->held, 0, memory_order_release);
    // Without a fence this can miss a thread that is just falling asleep, so its sleep is timed.
    if (unlikely(atomic_load_explicit(&lock->sleepers, memory_order_relaxed)))
        futex_wake(&lock->held, 1);
}
