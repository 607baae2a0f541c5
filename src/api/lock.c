// shmem_set_lock and the like, on the program's thread. A lock is Mellor-Crummey and Scott's (MCS)
// queue: first come, first served, and each PE waits on its own memory. It is two 32-bit words,
// both zero again once it is free. The first is this PE's entry in the queue. The second, on the
// lock's home PE, is the tail: the last PE in the queue, plus one.
//
// A PE cannot leave the queue, so whatever goes wrong once it has claimed its entry makes the job
// fail. From then on it touches no word of the lock, and so never passes one on.
#include <stdio.h>

#include "api/route.h"
#include "base/failure.h"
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

static enum status lock_find(const char *call, const long *address, struct lock *lock)
{
    struct symmetric entry;
    enum status status = runtime_check(call) ?: words_find(call, address, sizeof(long), 1, &entry);
    if (status)
        return status;
    // Neighbouring locks have different homes.
    int home = (int)(entry.offset / sizeof(long) % (size_t)job.n_pes);
    struct symmetric tail = {entry.segment, entry.offset + sizeof(uint32_t)};
    *lock = (struct lock){call, address, entry, tail, home, -1};
    return STATUS_OK;
}

static uint32_t own_number(void)
{
    return (uint32_t)job.pe + 1;
}

// Gives 0 once the job has failed.
static uint32_t fetch_op(const struct lock *lock, int pe, struct symmetric at,
                         enum ferry_atomic kind, uint32_t operand, uint32_t comparand)
{
    uint32_t old;
    if (job_has_failed() ||
        route_atomic(lock->call, (struct target){&host_context, pe}, at,
                     (struct atomic_op){kind, sizeof(old), operand, comparand}, &old))
        return 0;
    return old;
}

static void add_to_entry(const struct lock *lock, int pe, uint32_t bits)
{
    if (!job_has_failed())
        route_atomic(lock->call, (struct target){&host_context, pe}, lock->entry,
                     (struct atomic_op){FERRY_ATOMIC_OR, sizeof(bits), bits, 0}, NULL);
}

static uint32_t own_entry(const struct lock *lock)
{
    return (uint32_t)route_load(lock->call, lock->entry, sizeof(uint32_t));
}

// `*is_claimed` is false if this PE holds the lock or waits for it.
static enum status claim_entry(const struct lock *lock, bool *is_claimed)
{
    uint32_t old = fetch_op(lock, job.pe, lock->entry, FERRY_ATOMIC_COMPARE_SWAP, QUEUED, 0);
    if (old && !(old & QUEUED))
        return status_fail(STATUS_INVALID, lock->call,
                           "the lock at %p was not 0 before its first use", (void *)lock->address);
    *is_claimed = old == 0;
    return STATUS_OK;
}

static void clear_entry(const struct lock *lock)
{
    fetch_op(lock, job.pe, lock->entry, FERRY_ATOMIC_SWAP, 0, 0);
}

static int pe_of(const struct lock *lock, uint32_t number)
{
    if (number > (uint32_t)job.n_pes)
        job_fail(STATUS_INVALID, lock->call,
                 "the lock at %p has been overwritten, or was not 0 before its first use",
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

static enum status acquire(struct lock *lock)
{
    bool is_claimed;
    if (claim_entry(lock, &is_claimed))
        return STATUS_INVALID;
    if (!is_claimed)
        return status_fail(
            STATUS_INVALID, lock->call,
            "this PE already holds or awaits the lock at %p, or it was not 0 at first; locks do "
            "not nest, and threads of one PE need a mutex around them",
            (void *)lock->address);
    uint32_t last = fetch_op(lock, lock->home, lock->tail, FERRY_ATOMIC_SWAP, own_number(), 0);
    if (last == 0)
        return failure_status(lock->call);
    lock->ahead = pe_of(lock, last);
    add_to_entry(lock, lock->ahead, own_number());
    return failure_status(lock->call)
               ?: wait_until_over(&(struct wait){lock->call, WAKE_FOR_DATA, is_granted,
                                                 describe_grant, .argument = lock});
}

static enum status try_to_acquire(const struct lock *lock, bool *is_taken)
{
    if (claim_entry(lock, is_taken))
        return STATUS_INVALID;
    if (*is_taken &&
        fetch_op(lock, lock->home, lock->tail, FERRY_ATOMIC_COMPARE_SWAP, own_number(), 0)) {
        *is_taken = false;
        clear_entry(lock);
        wait_poll_once();
    }
    return failure_status(lock->call);
}

static enum status release(struct lock *lock)
{
    if (!(own_entry(lock) & QUEUED))
        return failure_status(lock->call)
                   ?: status_fail(STATUS_INVALID, lock->call,
                                  "this PE does not hold the lock at %p", (void *)lock->address);
    enum status status = access_quiet(lock->call, &host_context);
    if (!status && !has_next(lock)) {
        if (fetch_op(lock, lock->home, lock->tail, FERRY_ATOMIC_COMPARE_SWAP, 0, own_number()) ==
            own_number()) {
            clear_entry(lock);
            return failure_status(lock->call);
        }
        status = wait_until_over(
            &(struct wait){lock->call, WAKE_FOR_DATA, has_next, describe_next, .argument = lock});
    }
    if (status)
        return status;
    int next = pe_of(lock, own_entry(lock) & NEXT_MASK);
    clear_entry(lock);
    add_to_entry(lock, next, GRANTED);
    return failure_status(lock->call);
}

ENTRY(void, shmem_set_lock, long *lock)
{
    struct lock queue;
    entry_result(lock_find(__func__, lock, &queue) ?: acquire(&queue));
}

// An error gives 0, so that a loop of tries ends where shmem_set_lock would have returned.
ENTRY(int, shmem_test_lock, long *lock)
{
    struct lock queue;
    bool is_taken;
    if (entry_result(lock_find(__func__, lock, &queue)) ||
        entry_result(try_to_acquire(&queue, &is_taken)))
        return 0;
    return !is_taken;
}

ENTRY(void, shmem_clear_lock, long *lock)
{
    struct lock queue;
    entry_result(lock_find(__func__, lock, &queue) ?: release(&queue));
}
