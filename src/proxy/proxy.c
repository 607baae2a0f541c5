#include "proxy/proxy.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#include "base/log.h"
#include "base/settings.h"
#include "base/thread.h"
#include "base/trace.h"
#include "proxy/patience.h"
#include "proxy/task.h"

// A parked proxy looks in this often, so that work never depends on a host thread's next call.
#define TICK MILLISECOND
#define OWN_CORE_SPIN (200 * MICROSECOND)
// On a shared core, it yields for this long after a kernel's command: the next cannot wake it.
#define KERNELS_YIELD (100 * MICROSECOND)
#define SHORTEST_PAUSE (20 * MICROSECOND)
#define FOR_EVER UINT64_MAX

static _Atomic bool stopping;
static _Atomic int sleeping_hosts;

// When a proxy last saw each thing happen.
struct sightings {
    uint64_t work;
    uint64_t kernels;
    uint64_t host_poll;
};

void proxy_call(struct shard *shard)
{
    // Pairs with doze: either the proxy sees the call, or this sees that it dozes.
    if (!atomic_exchange(&shard->proxy_called, true) && shard->proxy_state != PROXY_RUNNING)
        eventfd_write(shard->proxy_alarm, 1);
}

// Returns whether the endpoint has something to be read.
static bool doze(struct shard *shard, enum proxy_state state, uint64_t nanoseconds)
{
    struct pollfd sources[] = {{shard->proxy_alarm, POLLIN, 0},
                               {shard->endpoint->epoll, POLLIN, 0}};
    struct timespec limit = clock_duration(nanoseconds);
    // Pairs with proxy_call.
    shard->proxy_state = state;
    if (!shard->proxy_called)
        ppoll(sources, state == PROXY_PARKED ? 1 : 2, nanoseconds == FOR_EVER ? NULL : &limit,
              NULL);
    shard->proxy_state = PROXY_RUNNING;
    eventfd_t calls;
    if (sources[0].revents)
        eventfd_read(shard->proxy_alarm, &calls);
    return sources[1].revents != 0;
}

static bool take_flag(_Atomic bool *flag)
{
    return atomic_load_explicit(flag, memory_order_relaxed) && atomic_exchange(flag, false);
}

// Kernels cannot run the engine themselves, so the proxy does not leave them to a host's polling.
static bool should_park(const struct sightings *seen, uint64_t now)
{
    return now - seen->host_poll < TICK && now - seen->kernels >= TICK && !sleeping_hosts;
}

// Returns whether anything happened. With `insist`, waits for the lock.
static bool take_turn(struct shard *shard, bool insist, bool woken)
{
    if (insist)
        lock_acquire(&shard->lock);
    else if (!lock_try_politely(&shard->lock))
        return false;
    uint64_t began = unlikely(tracing) ? clock_now() : 0;
    bool worked = shard_turn(shard, woken ? TURN_WOKEN : 0);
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
    uint64_t longest = (uint64_t)settings.proxy_backoff_us * MICROSECOND;
    return min_size(max_size(idle / 4, SHORTEST_PAUSE), longest);
}

static bool rest(struct shard *shard, uint64_t idle, bool tasks_wait)
{
    lock_acquire(&shard->lock);
    bool by_clock = !shard_settle(shard) || shard->rings || tasks_wait;
    lock_release(&shard->lock);
    if (by_clock && settings.proxy_backoff_us == 0)
        return false;
    return doze(shard, PROXY_ASLEEP, by_clock ? pause_after(idle) : FOR_EVER);
}

static void *run_proxy(void *argument)
{
    struct shard *shard = argument;
    prctl(PR_SET_TIMERSLACK, MICROSECOND); // the default would triple the shortest pause
    if (tracing)
        trace_name_thread("proxy", (int)(shard - shards));
    struct sightings seen = {0};
    bool woken = false;
    bool rested = false;
    bool spun = false;
    // The call is taken before the look at `stopping`, which proxies_stop sets before it calls.
    while (take_flag(&shard->proxy_called), !stopping) {
        bool worked = take_turn(shard, rested, woken);
        enum task_state tasks = shard == shards ? tasks_step() : TASK_IDLE;
        uint64_t now = clock_now();
        if (worked || tasks == TASK_ADVANCED)
            seen.work = now;
        if (take_flag(&shard->rings_moved) || tasks == TASK_ADVANCED)
            seen.kernels = now;
        if (take_flag(&shard->host_polled))
            seen.host_poll = now;

        woken = rested = false;
        uint64_t idle = now - seen.work;
        if (should_park(&seen, now)) {
            doze(shard, PROXY_PARKED, TICK);
        } else if (idle == 0) {
            continue;
        } else if (idle < OWN_CORE_SPIN && patience_has_own_core(now)) {
            spun = true;
            patience_offer_core(now);
        } else if (spun || now - seen.kernels >= KERNELS_YIELD || !patience_yield(now)) {
            if (spun)
                patience_ran_out(now);
            spun = false;
            woken = rest(shard, idle, tasks == TASK_WAITING);
            rested = true;
        }
    }
    return NULL;
}

void proxies_start(void)
{
    stopping = false;
    for (struct shard *shard = shards; shard < shards + shard_count; shard++) {
        shard->proxy_alarm = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
        if (shard->proxy_alarm < 0)
            fatal(NULL, "cannot open a descriptor: %s; raise `ulimit -n`", strerror(errno));
    }
    for (struct shard *shard = shards; shard < shards + shard_count; shard++)
        shard->proxy = thread_start("ferry-proxy", run_proxy, shard);
}

void proxies_stop(void)
{
    stopping = true;
    for (struct shard *shard = shards; shard < shards + shard_count; shard++) {
        proxy_call(shard);
        pthread_join(shard->proxy, NULL);
    }
    for (struct shard *shard = shards; shard < shards + shard_count; shard++)
        close(shard->proxy_alarm);
}

static void note_host_poll(struct shard *shard)
{
    if (!atomic_load_explicit(&shard->host_polled, memory_order_relaxed))
        atomic_store_explicit(&shard->host_polled, true, memory_order_relaxed);
}

// A host thread may have taken the very event that would have woken the proxy. A parked one comes
// back by itself, and until then acknowledgements can ride on other traffic.
static bool proxy_may_oversleep(const struct shard *shard)
{
    return shard->proxy_state != PROXY_PARKED;
}

void proxy_stand_in_for_burst(struct shard *shard)
{
    note_host_poll(shard);
    shard_turn(shard, 0);
    if (proxy_may_oversleep(shard))
        proxy_call(shard);
}

// Until a shard has a link or a ring, its proxy can answer the control socket alone, and waits on
// shared memory need make no system call.
static bool is_in_use(const struct shard *shard)
{
    return atomic_load_explicit(&shard->endpoint->links, memory_order_relaxed) ||
           atomic_load_explicit(&shard->has_rings, memory_order_relaxed);
}

bool proxies_stand_in(unsigned flags)
{
    bool worked = false;
    for (struct shard *shard = shards; shard < shards + shard_count; shard++) {
        if (!is_in_use(shard))
            continue;
        if (flags & STAND_IN_PARK)
            note_host_poll(shard);
        if (flags & STAND_IN_INSIST)
            lock_acquire(&shard->lock);
        else if (!lock_try_politely(&shard->lock))
            continue;
        worked |= shard_turn(shard, TURN_WAITING | (flags & STAND_IN_RARELY ? TURN_WOKEN : 0));
        lock_release(&shard->lock);
    }
    return tasks_step() == TASK_ADVANCED || worked;
}

void proxies_hand_back(bool park)
{
    for (struct shard *shard = shards; shard < shards + shard_count; shard++) {
        if (!is_in_use(shard) || !proxy_may_oversleep(shard))
            continue;
        lock_acquire(&shard->lock);
        bool settled = shard_settle(shard);
        lock_release(&shard->lock);
        if (!settled || (park && shard->proxy_state == PROXY_ASLEEP))
            proxy_call(shard);
    }
}

void proxies_begin_watch(void)
{
    // Pairs with should_park. A proxy that has just decided to park is back within a tick.
    sleeping_hosts++;
    proxies_hand_back(false);
    for (struct shard *shard = shards; shard < shards + shard_count; shard++) {
        atomic_store_explicit(&shard->host_polled, false, memory_order_relaxed);
        if (shard->proxy_state != PROXY_ASLEEP)
            proxy_call(shard);
    }
}

void proxies_end_watch(void)
{
    sleeping_hosts--;
}
