// shmem_set_lock and the like, on the program's thread. A lock is Mellor-Crummey and Scott's (MCS)
// queue: first come, first served, and each PE waits on its own memory. It is two 32-bit words,
// both zero again once it is free. The first is this PE's entry in the queue. The second, on the
// lock's home PE, is the tail: the last PE in the queue, plus one.
#include <stdio.h>

#include "api/route.h"
#include "boot/boot.h"
#include "proxy/wait.h"

// An entry holds these, and the next PE in the queue, plus one.
#define QUEUED (UINT32_C(1) << 30)
#define GRANTED (UINT32_C(1) << 29)
#define NEXT_MASK (GRANTED - 1)

_Static_assert(sizeof(long) == 2 * sizeof(uint32_t) && JOB_MAX_PES < NEXT_MASK, "a lock's layout");

struct lock {
    const char *call;
    const long *address;
    struct symmetric entry;
    struct symmetric tail;
    int home;
    int ahead; // the PE that will grant the lock
};

static struct lock lock_require(const char *call, const long *address)
{
    runtime_require(call);
    struct symmetric entry = words_require(call, address, sizeof(long), 1);
    // Neighbouring locks have different homes.
    int home = (int)(entry.offset / sizeof(long) % (size_t)job.n_pes);
    struct symmetric tail = {entry.segment, entry.offset + sizeof(uint32_t)};
    return (struct lock){call, address, entry, tail, home, -1};
}

static uint32_t own_number(void)
{
    return (uint32_t)job.pe + 1;
}

static uint32_t fetch_op(const struct lock *lock, int pe, struct symmetric at,
                         enum ferry_atomic kind, uint32_t operand, uint32_t comparand)
{
    uint32_t old;
    route_atomic(lock->call, (struct target){&host_context, pe}, at,
                 (struct atomic_op){kind, sizeof(old), operand, comparand}, &old);
    return old;
}

static void add_to_entry(const struct lock *lock, int pe, uint32_t bits)
{
    route_atomic(lock->call, (struct target){&host_context, pe}, lock->entry,
                 (struct atomic_op){FERRY_ATOMIC_OR, sizeof(bits), bits, 0}, NULL);
}

static uint32_t own_entry(const struct lock *lock)
{
    return (uint32_t)route_load(lock->call, lock->entry, sizeof(uint32_t));
}

// Returns false if this PE holds the lock or waits for it.
static bool claim_entry(const struct lock *lock)
{
    uint32_t old = fetch_op(lock, job.pe, lock->entry, FERRY_ATOMIC_COMPARE_SWAP, QUEUED, 0);
    if (old && !(old & QUEUED))
        fatal(lock->call, "the lock at %p was not 0 before its first use", (void *)lock->address);
    return old == 0;
}

static void clear_entry(const struct lock *lock)
{
    fetch_op(lock, job.pe, lock->entry, FERRY_ATOMIC_SWAP, 0, 0);
}

static int pe_of(const struct lock *lock, uint32_t number)
{
    if (number > (uint32_t)job.n_pes)
        fatal(lock->call, "the lock at %p has been overwritten, or was not 0 before its first use",
              (void *)lock->address);
    return (int)number - 1;
}

static bool is_granted(void *lock)
{
    return own_entry(lock) & GRANTED;
}

static void describe_grant(void *argument, char *text, size_t size)
{
    const struct lock *lock = argument;
    wait_depends_on(lock->ahead);
    snprintf(text, size, "PE %d to pass on the lock at %p", lock->ahead, (void *)lock->address);
}

static bool has_next(void *lock)
{
    return own_entry(lock) & NEXT_MASK;
}

static void describe_next(void *argument, char *text, size_t size)
{
    const struct lock *lock = argument;
    snprintf(text, size, "the next PE to queue for the lock at %p", (void *)lock->address);
}

ENTRY(void, shmem_set_lock, long *lock)
{
    struct lock queue = lock_require(__func__, lock);
    if (!claim_entry(&queue))
        fatal(__func__,
              "this PE already holds or awaits the lock at %p, or it was not 0 at first; locks do "
              "not nest, and threads of one PE need a mutex around them",
              (void *)lock);
    uint32_t last = fetch_op(&queue, queue.home, queue.tail, FERRY_ATOMIC_SWAP, own_number(), 0);
    if (last == 0)
        return;
    queue.ahead = pe_of(&queue, last);
    add_to_entry(&queue, queue.ahead, own_number());
    wait_until_over(
        &(struct wait){__func__, WAKE_FOR_DATA, is_granted, describe_grant, .argument = &queue});
}

ENTRY(int, shmem_test_lock, long *lock)
{
    struct lock queue = lock_require(__func__, lock);
    if (!claim_entry(&queue))
        return 1;
    if (fetch_op(&queue, queue.home, queue.tail, FERRY_ATOMIC_COMPARE_SWAP, own_number(), 0) == 0)
        return 0;
    clear_entry(&queue);
    wait_poll_once();
    return 1;
}

ENTRY(void, shmem_clear_lock, long *lock)
{
    struct lock queue = lock_require(__func__, lock);
    if (!(own_entry(&queue) & QUEUED))
        fatal(__func__, "this PE does not hold the lock at %p", (void *)lock);
    access_quiet(__func__, &host_context);
    if (!has_next(&queue)) {
        if (fetch_op(&queue, queue.home, queue.tail, FERRY_ATOMIC_COMPARE_SWAP, 0, own_number()) ==
            own_number()) {
            clear_entry(&queue);
            return;
        }
        wait_until_over(
            &(struct wait){__func__, WAKE_FOR_DATA, has_next, describe_next, .argument = &queue});
    }
    int next = pe_of(&queue, own_entry(&queue) & NEXT_MASK);
    clear_entry(&queue);
    add_to_entry(&queue, next, GRANTED);
}
