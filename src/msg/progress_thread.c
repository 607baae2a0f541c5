#include "msg/progress_thread.h"

#include <assert.h>
#include <sys/prctl.h>

#include "base/failure.h"
#include "base/futex.h"
#include "base/settings.h"
#include "base/thread.h"
#include "msg/progress.h"
#include "msg/transfer.h"
#include "proxy/doorbell.h"
#include "proxy/lock.h"

#define TICK MILLISECOND
#define SHORTEST_PAUSE (20 * MICROSECOND)
#define UNTIL_WOKEN (3600 * SECOND)

static struct {
    pthread_t thread;
    bool exists; // under the message lock, as is the next
    bool is_idle;
    _Atomic bool stopping;
    _Atomic bool program_polled;
    _Atomic bool is_pausing;  // between polls of the source alone
    _Atomic bool stood_in;    // another thread has taken a turn in its place
    struct lock source_lock;  // held for a poll of the source
    _Atomic uint32_t wakeups; // counts the calls of `wake`; a futex
    const struct progress_source *_Atomic source;
    uint32_t announcement; // the thread's latest at the doorbell, and since when that has stood
    uint64_t announced_at;
} state;

// The result of one pass of the thread's loop.
struct turn {
    bool worked;
    bool is_idle;
    uint64_t events; // msg_event_count before its progress_step
};

static bool poll_source(const struct progress_source *source)
{
    if (!source || !lock_try(&state.source_lock))
        return false;
    bool worked = source->poll();
    lock_release(&state.source_lock);
    return worked;
}

static struct turn take_turn(const struct progress_source *source)
{
    struct turn turn = {.worked = poll_source(source)};
    progress_lock();
    turn.events = msg_event_count();
    turn.worked |= progress_step();
    turn.is_idle = state.is_idle = job_has_failed() || (!source && !transfers_in_background());
    progress_unlock();
    return turn;
}

uint64_t progress_backoff(uint64_t idle)
{
    uint64_t longest = clock_span(settings.proxy_backoff);
    return min_size(max_size(idle / 4, SHORTEST_PAUSE), longest);
}

static void await_events(uint64_t events, uint32_t wakeups, uint64_t nanoseconds)
{
    uint32_t announcement = doorbell_announce(WAKE_FOR_MESSAGES);
    uint64_t now = clock_now();
    if (announcement != state.announcement) {
        state.announcement = announcement;
        state.announced_at = now;
    }
    // A node peer may write a record just as this announces, and neither see the other (see
    // signal_record). So a sleep is long only if the announcement has stood for a while.
    if (now - state.announced_at < TICK)
        nanoseconds = min_size(nanoseconds, TICK);
    // Pairs with `wake`: either this sees the new count, or that sees the announcement.
    if (msg_event_count() == events && state.wakeups == wakeups)
        doorbell_sleep(announcement, nanoseconds);
}

// While another thread makes progress, this one keeps off the lock, and off the doorbell, which
// spares node peers the system call that would wake it. Returns whether it did.
static bool try_park(const struct progress_source *source, uint32_t wakeups, uint64_t *active_at)
{
    if (atomic_exchange(source ? &state.stood_in : &state.program_polled, false)) {
        futex_sleep(&state.wakeups, wakeups, TICK);
        return true;
    }
    if (!source || !atomic_exchange(&state.program_polled, false))
        return false;
    // The program does not poll the source.
    if (poll_source(source)) {
        *active_at = clock_now();
        return false;
    }
    // Pairs with progress_thread_watch: either that sees this, or the futex sees its new count.
    state.is_pausing = true;
    futex_sleep(&state.wakeups, wakeups,
                min_size(progress_backoff(clock_now() - *active_at), TICK));
    if (!atomic_exchange(&state.is_pausing, false))
        *active_at = clock_now();
    return true;
}

static void *run_thread(void *unused)
{
    prctl(PR_SET_TIMERSLACK, MICROSECOND); // the default would triple the shortest pause
    uint64_t active_at = clock_now();
    // `wakeups` is read before `stopping`, which progress_thread_stop sets before it calls `wake`.
    for (uint32_t wakeups; wakeups = state.wakeups, !state.stopping;) {
        const struct progress_source *source = state.source;
        if (try_park(source, wakeups, &active_at))
            continue;
        // The lock is not fair, and this thread would take it again at once.
        if (progress_is_contended())
            futex_sleep(&state.wakeups, wakeups, SHORTEST_PAUSE);
        struct turn turn = take_turn(source);
        if (turn.is_idle)
            futex_sleep(&state.wakeups, wakeups, UNTIL_WOKEN);
        else if (!turn.worked)
            await_events(turn.events, wakeups,
                         source ? progress_backoff(clock_now() - active_at) : UNTIL_WOKEN);
        if (turn.worked || state.wakeups != wakeups)
            active_at = clock_now();
    }
    return unused;
}

static void wake(bool even_if_parked)
{
    state.wakeups++;
    if (even_if_parked)
        futex_wake(&state.wakeups, 1);
    doorbell_signal_own(WAKE_FOR_MESSAGES);
}

void progress_thread_wake(bool has_work)
{
    assert(progress_is_locked());
    if (state.exists && !state.is_idle && !has_work)
        return;
    if (!state.exists)
        state.thread = thread_start("ferry-progress", run_thread, NULL);
    state.exists = true;
    wake(state.is_idle);
    state.is_idle = false;
}

void progress_thread_note_poll(void)
{
    if (!atomic_load_explicit(&state.program_polled, memory_order_relaxed))
        atomic_store_explicit(&state.program_polled, true, memory_order_relaxed);
}

void progress_thread_watch(const struct progress_source *source)
{
    assert(!state.source || state.source == source);
    progress_lock();
    state.source = source;
    progress_thread_wake(true);
    progress_unlock();
    if (atomic_exchange(&state.is_pausing, false))
        futex_wake(&state.wakeups, 1);
}

bool progress_thread_stand_in(void)
{
    assert(state.source);
    if (!atomic_load_explicit(&state.stood_in, memory_order_relaxed))
        state.stood_in = true;
    if (progress_is_contended() || !take_turn(state.source).worked)
        return false;
    poll_source(state.source); // for the requests that have just finished
    return true;
}

void progress_thread_hand_back(void)
{
    state.stood_in = false;
    wake(true);
}

void progress_thread_stop(void)
{
    if (!state.exists)
        return;
    const struct progress_source *source = state.source;
    if (source)
        source->drain();
    state.stopping = true;
    wake(true);
    thread_join(state.thread);
    state.source = NULL;
    state.stopping = false;
    state.announcement = 0;
    state.exists = state.is_idle = false;
}
