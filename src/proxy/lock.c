#include "proxy/lock.h"

// About as long as the system call that a running holder may be in.
#define SPINS 256
#define LONGEST_SLEEP (200 * MICROSECOND)

static bool spin_for(struct lock *lock)
{
    for (int spin = 0; spin < SPINS; spin++) {
        if (!atomic_load_explicit(&lock->held, memory_order_relaxed) && lock_try(lock))
            return true;
        cpu_relax();
    }
    return false;
}

void lock_contend(struct lock *lock)
{
    atomic_fetch_add_explicit(&lock->contenders, 1, memory_order_relaxed);
    while (!spin_for(lock)) {
        atomic_fetch_add_explicit(&lock->sleepers, 1, memory_order_relaxed);
        futex_sleep(&lock->held, 1, LONGEST_SLEEP);
        atomic_fetch_sub_explicit(&lock->sleepers, 1, memory_order_relaxed);
    }
    atomic_fetch_sub_explicit(&lock->contenders, 1, memory_order_relaxed);
}
