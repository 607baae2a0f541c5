#include "proxy/proxy.h"

#include <assert.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>

#include "base/failure.h"
#include "base/settings.h"
#include "base/thread.h"
#include "base/trace.h"
#include "boot/boot.h"
#include "net/node/node.h"
#include "proxy/backoff.h"
#include "proxy/halt.h"
#include "proxy/kernel_poll.h"
#include "proxy/polling.h"
#include "proxy/task.h"
#include "proxy/wakeup.h"

// A parked proxy wakes at least this often, so that progress never depends on a host thread's next
// call. A thread that is polling just then takes that turn itself, which spares it an interrupt and
// two switches of context.
#define TICK MILLISECOND
#define PUT_OFF_AFTER (TICK * 7 / 8)
#define SHORTEST_PARK (100 * MICROSECOND)
// A proxy that stands by checks this often whether host threads are still polling.
#define STAND_BY_INTERVAL (20 * MICROSECOND)
#define LOOKS_AT_LOCK 64
// On a core of its own, a proxy spins for this long after its last work.
#define OWN_CORE_SPIN (200 * MICROSECOND)
// On a shared core, it yields instead of sleeping for this long after a kernel's command, because
// the next command cannot wake it.
#define KERNELS_YIELD (100 * MICROSECOND)
#define SHORTEST_PAUSE (20 * MICROSECOND)
// So soon after a command, a pause is no longer than a wake-up would take.
#define STILL_AWAKE_FOR (200 * MICROSECOND)
// After a launch that has used no ring, others wake no proxy for this long.
#define LAUNCHES_IGNORED_FOR (100 * MILLISECOND)
#define FOR_EVER UINT64_MAX

static _Atomic bool stopping;
static _Atomic int sleeping_hosts;
static _Atomic uint64_t last_launch_wakeup; // when the proxies were woken for a kernel

// When a proxy last saw each thing happen, by clock_now.
struct last_seen {
    uint64_t work;          // anything was consumed, received, completed or advanced
    uint64_t kernels;       // a ring moved, or a task advanced
    uint64_t host_poll;     // a host thread polled this shard
    uint64_t host_return;   // one did so after a pause of several ticks
    uint64_t launch_wakeup; // a copy of last_launch_wakeup
};

void proxy_wake(struct shard *shard)
{
    // Pairs with sleep_in_state: either the proxy sees the request, or this sees that it sleeps.
    if (atomic_exchange(&shard->wake_requested, true))
        return;
    enum proxy_state state = shard->proxy_state;
    if (state == PROXY_PARKED || state == PROXY_ASLEEP)
        eventfd_write(shard->wakeup_fd, 1);
}

static void wake_all(bool expecting_commands)
{
    // The exchange in proxy_wake publishes this.
    if (expecting_commands)
        atomic_store_explicit(&last_launch_wakeup, clock_now(), memory_order_relaxed);
    for (struct shard *shard = shards; shard < shards + shard_count; shard++)
        proxy_wake(shard);
}

// No kernel has been launched yet, so only a proxy with a core of its own gets ready for commands.
void proxies_note_rings(void)
{
    wake_all(polling_has_core());
}

// On a shared core a wake-up takes time from the thread that runs the kernel or launches it. So
// proxies that are still awake get none. They get few while kernels reach their peers with plain
// stores, and so need no proxy.
void engine_note_launch(void)
{
    uint64_t last_command = 0;
    for (struct shard *shard = shards; shard < shards + shard_count; shard++)
        last_command = max_size(last_command, shard->last_command);
    uint64_t launch_wakeup = last_launch_wakeup;
    uint64_t now = clock_now();
    if (now - last_command >= STILL_AWAKE_FOR &&
        (last_command > launch_wakeup || now - launch_wakeup >= LAUNCHES_IGNORED_FOR))
        wake_all(true);
}

// Sleeps until proxy_wake or the time limit, and also until a network event or, if parked, a node
// peer's reminder. A parked proxy with no limit waits for its tick. Returns whether the endpoint
// may have something to be read.
static bool sleep_in_state(struct shard *shard, enum proxy_state state, uint64_t nanoseconds)
{
    bool parked = state == PROXY_PARKED;
    struct pollfd sources[] = {
        {shard->wakeup_fd, POLLIN, 0},
        {parked ? node_reminders(shard->endpoint) : shard->endpoint->epoll, POLLIN, 0},
        {shard->tick_fd, POLLIN, 0}};
    nfds_t count = parked && nanoseconds == FOR_EVER ? 3 : 2;
    struct timespec limit = clock_duration(nanoseconds);
    // Pairs with proxy_wake.
    shard->proxy_state = state;
    if (!shard->wake_requested)
        ppoll(sources, count, nanoseconds == FOR_EVER ? NULL : &limit, NULL);
    shard->proxy_state = PROXY_RUNNING;
    eventfd_t wakeups;
    if (sources[0].revents)
        eventfd_read(shard->wakeup_fd, &wakeups);
    if (parked && sources[1].revents)
        node_take_reminders(shard->endpoint);
    return parked || sources[1].revents;
}

static bool take_flag(_Atomic bool *flag)
{
    return atomic_load_explicit(flag, memory_order_relaxed) && atomic_exchange(flag, false);
}

// A thread in a burst of operations polls only once for each batch, but is often inside the lock.
static bool host_is_at_work(struct shard *shard)
{
    if (take_flag(&shard->host_polled))
        return true;
    for (int look = 0; look < LOOKS_AT_LOCK; look++, cpu_relax())
        if (!lock_looks_free(&shard->lock))
            return true;
    return false;
}

// Parks without sleeping: keeps off the lock for up to a tick, while host threads are at work.
static void stand_by(struct shard *shard, uint64_t now)
{
    uint64_t end = now + TICK;
    shard->proxy_state = PROXY_STANDING_BY;
    do {
        for (uint64_t look = now + STAND_BY_INTERVAL; now < look && !shard->wake_requested;) {
            backoff_yield_periodically(now);
            cpu_relax();
            now = clock_now();
        }
    } while (now < end && !shard->wake_requested && host_is_at_work(shard));
    shard->proxy_state = PROXY_RUNNING;
}

static void note_host_poll(struct shard *shard)
{
    if (!atomic_load_explicit(&shard->host_polled, memory_order_relaxed))
        atomic_store_explicit(&shard->host_polled, true, memory_order_relaxed);
}

// From any thread. The timer is never cleared, so no race can leave a parked proxy without one.
static void begin_tick(struct shard *shard, uint64_t now)
{
    atomic_store_explicit(&shard->tick_began, now, memory_order_relaxed);
    timerfd_settime(shard->tick_fd, 0, &(struct itimerspec){.it_value = clock_duration(TICK)},
                    NULL);
}

static bool park_for(struct shard *shard, struct last_seen *seen, uint64_t now,
                     uint64_t nanoseconds)
{
    if (nanoseconds == TICK)
        begin_tick(shard, now);
    bool woken = sleep_in_state(shard, PROXY_PARKED, nanoseconds == TICK ? FOR_EVER : nanoseconds);
    uint64_t tick_began = atomic_load_explicit(&shard->tick_began, memory_order_relaxed);
    if (tick_began > now) // put off by a thread that polled
        seen->host_poll = tick_began;
    // A thread that is inside the lock counts as polling, as one long send can outlast the sleep.
    if (!lock_looks_free(&shard->lock))
        note_host_poll(shard);
    return woken;
}

// Whether the proxy may park. Not while kernels are active, as they cannot run the engine
// themselves, and not while a host thread sleeps in a wait.
static bool may_leave_to_hosts(const struct last_seen *seen, uint64_t now)
{
    return now - max_size(seen->kernels, seen->launch_wakeup) >= TICK && !sleeping_hosts;
}

// Requests go unanswered for up to two of these once the host threads stop polling. A program that
// has just computed is likely to do so again, so they begin short, unless wake-ups take a core from
// another PE.
static uint64_t park_time(const struct last_seen *seen, uint64_t now)
{
    uint64_t shortest = backoff_has_own_core(now) ? SHORTEST_PARK : TICK;
    return min_size(max_size((seen->host_poll - seen->host_return) / 2, shortest), TICK);
}

static bool should_park(const struct last_seen *seen, uint64_t now)
{
    return now - seen->host_poll < park_time(seen, now) && may_leave_to_hosts(seen, now);
}

// A proxy that competed with a burst for the lock would send each batch before it had filled.
static bool should_stand_by(struct shard *shard, const struct last_seen *seen, uint64_t now)
{
    return (seen->host_poll == now || !lock_looks_free(&shard->lock)) &&
           may_leave_to_hosts(seen, now);
}

// Runs the shard once, and returns whether anything happened.
static bool take_turn(struct shard *shard, bool wait_for_lock, bool woken)
{
    if (wait_for_lock)
        lock_acquire(&shard->lock);
    else if (!lock_try_uncontended(&shard->lock))
        return false;
    uint64_t began = unlikely(tracing) ? clock_now() : 0;
    bool worked = shard_progress(shard, woken ? PROGRESS_WOKEN : 0);
    if (worked)
        net.transport->acknowledge(shard->endpoint);
    lock_release(&shard->lock);
    if (unlikely(began) && worked)
        trace_work("turns", began);
    return worked;
}

// A kernel cannot wake a proxy, so one that has rings pauses for a part of its idle time.
static uint64_t pause_after(uint64_t idle)
{
    uint64_t longest = clock_span(settings.proxy_backoff);
    return min_size(max_size(idle / 4, SHORTEST_PAUSE), longest);
}

// Sleeps until an event, or for a short pause if there is work that raises none, such as a ring.
// Returns whether the endpoint has something to be read.
static bool sleep_while_idle(struct shard *shard, uint64_t idle, bool tasks_wait)
{
    lock_acquire(&shard->lock);
    bool by_clock = !shard_prepare_to_sleep(shard) || shard->rings || tasks_wait;
    lock_release(&shard->lock);
    if (by_clock && settings.proxy_backoff == 0)
        return false;
    return sleep_in_state(shard, PROXY_ASLEEP, by_clock ? pause_after(idle) : FOR_EVER);
}

// The same while a task waits. What it waits for, such as a barrier's signal, may come from a node
// peer or another shard. Those only signal the doorbell, so the proxy announces itself there.
static bool sleep_while_tasks_wait(struct shard *shard, uint64_t idle, struct last_seen *seen)
{
    bool woken = false;
    doorbell_announce(WAKE_BY_EVENTFD);
    // This step has to begin after the announcement, so one that another thread is in will not do.
    if (tasks_step(true) == TASK_ADVANCED)
        seen->work = seen->kernels = clock_now();
    else
        woken = sleep_while_idle(shard, idle, true);
    doorbell_cancel_eventfd();
    return woken;
}

// Returns the current time, which is no earlier than any time in `seen`.
static uint64_t update_last_seen(struct shard *shard, struct last_seen *seen, bool worked,
                                 enum task_state tasks)
{
    seen->launch_wakeup = atomic_load_explicit(&last_launch_wakeup, memory_order_relaxed);
    uint64_t now = clock_now();
    if (worked || tasks == TASK_ADVANCED)
        seen->work = now;
    if (take_flag(&shard->rings_moved) || tasks == TASK_ADVANCED) {
        seen->kernels = now;
        atomic_store_explicit(&shard->last_command, now, memory_order_relaxed);
    }
    if (take_flag(&shard->host_polled)) {
        if (now - seen->host_poll > 2 * TICK)
            seen->host_return = now;
        seen->host_poll = now;
    }
    return now;
}

// When the PE last showed any sign that kernels' commands may follow.
static uint64_t last_activity(const struct last_seen *seen)
{
    return max_size(max_size(seen->work, seen->host_poll), seen->launch_wakeup);
}

// All that is left for a proxy to do once the job has failed. Its endpoint may stay readable, so it
// sleeps on its own descriptor alone.
static void sleep_after_failure(struct shard *shard)
{
    engine_halt();
    if (shard == shards)
        halt_release_kernels();
    // Pairs with proxy_wake.
    shard->proxy_state = PROXY_PARKED;
    if (!shard->wake_requested)
        poll(&(struct pollfd){shard->wakeup_fd, POLLIN, 0}, 1, -1);
    eventfd_t wakeups;
    eventfd_read(shard->wakeup_fd, &wakeups);
}

// A proxy thread. Each time round it runs its shard, and the first proxy also steps the tasks. Then
// it stands by or parks if host threads are polling, goes straight on if it had work, and otherwise
// spins, yields or sleeps.
static void *run_proxy(void *argument)
{
    struct shard *shard = argument;
    prctl(PR_SET_TIMERSLACK, MICROSECOND); // the default would triple the shortest pause
    if (tracing)
        trace_name_thread("proxy", (int)(shard - shards));
    struct last_seen seen = {0};
    struct polling polling = {.cpu_time = clock_thread};
    bool woken = false;
    bool slept = false;
    bool spun = false;
    // The request is cleared before `stopping` is read, as proxies_stop sets that before it wakes.
    while (take_flag(&shard->wake_requested), !stopping) {
        if (job_has_failed()) {
            sleep_after_failure(shard);
            continue;
        }
        bool worked = take_turn(shard, slept, woken);
        enum task_state tasks = shard == shards ? tasks_step(false) : TASK_IDLE;
        uint64_t now = update_last_seen(shard, &seen, worked, tasks);
        if (worked && job.own_cores < 2) // until a host thread polls
            node_ask_for_copies(shard->endpoint, true);

        woken = slept = false;
        uint64_t idle = now - seen.work;
        bool polls = polling_goes_on(&polling, shard->has_rings, now, now - last_activity(&seen));
        kernel_poll_note_proxy((int)(shard - shards), polls);
        uint64_t left_to_kernels = polls || sleeping_hosts ? 0 : kernel_poll_lasts_for(now);
        if (polls && should_stand_by(shard, &seen, now)) {
            stand_by(shard, now);
        } else if (left_to_kernels) {
            woken = sleep_in_state(shard, PROXY_PARKED, left_to_kernels);
        } else if (!polls && should_park(&seen, now)) {
            woken = park_for(shard, &seen, now, park_time(&seen, now));
        } else if (idle == 0) {
            continue;
        } else if (polls || (idle < OWN_CORE_SPIN && backoff_has_own_core(now))) {
            spun = true;
            backoff_yield_periodically(now);
        } else if (spun || now - seen.kernels >= KERNELS_YIELD || !backoff_yield(now)) {
            if (spun)
                backoff_note_spin_timeout(now);
            spun = false;
            // A launch only shortens the pauses. Its kernel may need this core, and no ring.
            idle = min_size(idle, now - seen.launch_wakeup);
            woken = tasks == TASK_WAITING ? sleep_while_tasks_wait(shard, idle, &seen)
                                          : sleep_while_idle(shard, idle, false);
            slept = true;
        }
    }
    return NULL;
}

void proxies_start(void)
{
    stopping = false;
    wakeups_open();
    for (struct shard *shard = shards; shard < shards + shard_count; shard++)
        shard->proxy = job_has_failed() ? 0 : thread_start("ferry-proxy", run_proxy, shard);
}

void proxies_stop(void)
{
    stopping = true;
    for (struct shard *shard = shards; shard < shards + shard_count; shard++) {
        proxy_wake(shard);
        thread_join(shard->proxy);
    }
    wakeups_close();
}

// A host thread's poll may have consumed the event that would have woken a sleeping proxy. A parked
// one wakes by itself, and until then acknowledgements can go out with other traffic.
static bool proxy_may_oversleep(const struct shard *shard)
{
    enum proxy_state state = shard->proxy_state;
    return state != PROXY_PARKED && state != PROXY_STANDING_BY;
}

void engine_resume_tasks(void)
{
    if (proxy_may_oversleep(&shards[0]))
        proxy_wake(&shards[0]);
}

void proxy_host_poll_in_burst(struct shard *shard)
{
    assert(!lock_looks_free(&shard->lock));
    note_host_poll(shard);
    shard_progress(shard, 0);
    if (proxy_may_oversleep(shard))
        proxy_wake(shard);
}

// Until a shard has a link of the transport or a ring, its proxy can answer the control socket
// alone, and waits on shared memory need make no system call.
static bool always_needs_poll(const struct shard *shard)
{
    return atomic_load_explicit(&shard->endpoint->links, memory_order_relaxed) ||
           atomic_load_explicit(&shard->has_rings, memory_order_relaxed);
}

static bool is_in_use(const struct shard *shard)
{
    return always_needs_poll(shard) || node_is_in_use(shard->endpoint);
}

bool proxies_host_poll(unsigned flags)
{
    bool worked = false;
    for (struct shard *shard = shards; shard < shards + shard_count; shard++) {
        if (!is_in_use(shard))
            continue;
        if (flags & HOST_POLL_PARK)
            note_host_poll(shard);
        node_ask_for_copies(shard->endpoint, false);
        if (!always_needs_poll(shard) && !node_needs_poll(shard->endpoint))
            continue;
        if (flags & HOST_POLL_WAIT_FOR_LOCK)
            lock_acquire(&shard->lock);
        else if (!lock_try_uncontended(&shard->lock))
            continue;
        worked |= shard_progress(shard, PROGRESS_FLUSH |
                                            (flags & HOST_POLL_EVERY_LINK ? PROGRESS_WOKEN : 0));
        lock_release(&shard->lock);
    }
    return tasks_step(false) == TASK_ADVANCED || worked;
}

void proxies_hand_back(bool park)
{
    for (struct shard *shard = shards; shard < shards + shard_count; shard++) {
        if (!is_in_use(shard) || !proxy_may_oversleep(shard))
            continue;
        lock_acquire(&shard->lock);
        bool may_sleep = shard_prepare_to_sleep(shard);
        lock_release(&shard->lock);
        if (!may_sleep || (park && shard->proxy_state == PROXY_ASLEEP))
            proxy_wake(shard);
    }
}

void proxies_park(void)
{
    for (struct shard *shard = shards; shard < shards + shard_count; shard++)
        if (is_in_use(shard) && shard->proxy_state == PROXY_ASLEEP)
            proxy_wake(shard);
}

static bool serves_only_links(const struct shard *shard)
{
    return always_needs_poll(shard) &&
           !atomic_load_explicit(&shard->has_rings, memory_order_relaxed);
}

bool proxies_serve_only_links(void)
{
    for (struct shard *shard = shards; shard < shards + shard_count; shard++)
        if (serves_only_links(shard))
            return true;
    return false;
}

// A proxy with rings keeps its ticks, at which it sees whether kernels have become active.
bool proxies_put_off_ticks(uint64_t now)
{
    bool any = false;
    for (struct shard *shard = shards; shard < shards + shard_count; shard++) {
        uint64_t age = now - atomic_load_explicit(&shard->tick_began, memory_order_relaxed);
        if (age >= PUT_OFF_AFTER && age < TICK && shard->proxy_state == PROXY_PARKED &&
            serves_only_links(shard)) {
            begin_tick(shard, now);
            any = true;
        }
    }
    return any;
}

void proxies_note_host_asleep(void)
{
    // Pairs with may_leave_to_hosts. A proxy that has just decided to park is back within a tick.
    sleeping_hosts++;
    proxies_hand_back(false);
    for (struct shard *shard = shards; shard < shards + shard_count; shard++) {
        atomic_store_explicit(&shard->host_polled, false, memory_order_relaxed);
        if (shard->proxy_state != PROXY_ASLEEP)
            proxy_wake(shard);
    }
}

void proxies_note_host_awake(void)
{
    assert(sleeping_hosts > 0);
    sleeping_hosts--;
}
