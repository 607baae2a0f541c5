#include "proxy/wait.h"

#include "base/global_exit.h"
#include "base/settings.h"
#include "base/span.h"
#include "boot/boot.h"
#include "proxy/backoff.h"
#include "proxy/give_up.h"
#include "proxy/long_wait.h"
#include "proxy/proxy.h"

#define POLL_FOR (500 * MICROSECOND)
// A thread that polls on after that does so in stretches, until it has been idle for the second.
#define STRETCH (5 * MILLISECOND)
#define LONGEST_POLL (100 * MILLISECOND)
// Most waits for a PE on the node are shorter.
#define BRIEF (2 * MICROSECOND)
#define LOOKS_PER_CLOCK 8

enum wait_kind {
    WAIT_PLAIN,
    WAIT_FOR_STORES
};

// A wait that is under way.
struct waiting {
    struct long_wait entry;
    struct wait_timer timer;
    enum status given_up; // the reason, if it has been
};

static bool gives_up(struct waiting *waiting, uint64_t now)
{
    waiting->given_up = give_up_check(waiting->entry.wait, &waiting->timer, now);
    return waiting->given_up != STATUS_OK;
}

// How long to sleep at most. Stores by another CPU, a kernel or a NIC signal no doorbell, so a
// sleeper also wakes by the clock. It oversleeps by a small part of the time that it has waited.
static uint64_t sleep_time(enum wake_reason reason, enum wait_kind kind, uint64_t waited)
{
    uint64_t shortest = reason == WAKE_FOR_DATA ? 20 * MICROSECOND : MILLISECOND;
    uint64_t longest = min_size(max_size(waited / 128, MILLISECOND), 10 * MILLISECOND);
    return min_size(max_size(waited / 8, shortest), longest / (kind == WAIT_FOR_STORES ? 16 : 1));
}

// Waking a proxy makes a request from the network take several times as long. So a thread polls on
// while nobody else wants its core, unless kernels may: the executor's threads need it.
static bool may_poll_on(uint64_t now, uint64_t idle)
{
    if (job.own_cores < 1 || !proxies_serve_only_links() ||
        idle >= min_size(LONGEST_POLL, clock_span(settings.proxy_poll_time)))
        return false;
    global_exit_interrupt(NULL);
    backoff_note_spin_timeout(now);
    return backoff_has_own_core(now);
}

// Runs the engine for as long as it has work, and a while longer. Returns whether the wait ended.
static bool poll_until_over(const struct wait *wait, uint64_t began, struct waiting *waiting)
{
    bool own_core = backoff_has_own_core(began);
    bool stays = own_core; // polls for long enough to be worth parking the proxies
    bool every_link = !own_core;
    bool worked = false;
    uint64_t last_work = began;
    uint64_t end = began + POLL_FOR;
    for (unsigned look = 1;; look++) {
        bool found = proxies_host_poll((stays ? HOST_POLL_PARK : 0) |
                                       (look == 1 ? HOST_POLL_WAIT_FOR_LOCK : 0) |
                                       (every_link ? HOST_POLL_EVERY_LINK : 0));
        if (wait->is_over(wait->argument)) {
            proxies_hand_back(stays);
            return true;
        }
        every_link = !own_core;
        if (look == 1 && stays) {
            proxies_park();
            every_link = proxies_put_off_ticks(began);
        }
        // The next look acknowledges what this one found, so nothing comes between the two.
        bool hurries = found && !worked && own_core;
        worked |= found;
        if (hurries)
            continue;
        cpu_relax();
        if (own_core && look % LOOKS_PER_CLOCK)
            continue;
        uint64_t now = clock_now();
        if (now - began > BRIEF && gives_up(waiting, now)) {
            proxies_hand_back(false);
            return true;
        }
        if (worked || (now >= end && own_core && may_poll_on(now, now - last_work))) {
            long_wait_update(&waiting->entry, now);
            end = now + (worked ? POLL_FOR : STRETCH);
            last_work = worked ? now : last_work;
            worked = false;
        }
        if (own_core && now - began > BRIEF)
            backoff_yield_periodically(now);
        stays = now < end && (own_core || backoff_yield(now));
        if (!stays)
            return false;
        every_link |= own_core && proxies_put_off_ticks(now);
    }
}

static void sleep_until_over(const struct wait *wait, enum wait_kind kind, uint64_t began,
                             struct waiting *waiting)
{
    backoff_note_spin_timeout(clock_now());
    proxies_note_host_asleep();
    // This first check keeps a thread whose wait is over from announcing itself again.
    while (!wait->is_over(wait->argument)) {
        global_exit_interrupt(NULL);
        uint32_t announcement = doorbell_announce(wait->reason);
        if (wait->is_over(wait->argument))
            break;
        uint64_t now = clock_now();
        if (gives_up(waiting, now))
            break;
        long_wait_update(&waiting->entry, now);
        doorbell_sleep(announcement, sleep_time(wait->reason, kind, now - began));
    }
    proxies_note_host_awake();
}

static enum status wait_for(const struct wait *wait, enum wait_kind kind)
{
    trace_span_begin_wait(wait->call);
    uint64_t began = clock_now();
    struct waiting waiting; // too large to clear for each wait
    waiting.entry.wait = wait;
    waiting.entry.listed = false;
    waiting.entry.began = began;
    waiting.timer.looked_at = 0;
    waiting.given_up = STATUS_OK;
    if (!poll_until_over(wait, began, &waiting))
        sleep_until_over(wait, kind, began, &waiting);
    if (unlikely(waiting.entry.listed))
        long_wait_end(&waiting.entry);
    trace_span_end();
    return likely(!waiting.given_up) ? STATUS_OK : give_up(wait, waiting.given_up);
}

enum status wait_until_over(const struct wait *wait)
{
    return wait->is_over(wait->argument) ? STATUS_OK : wait_for(wait, WAIT_PLAIN);
}

enum status wait_for_stores(const struct wait *wait)
{
    return wait->is_over(wait->argument) ? STATUS_OK : wait_for(wait, WAIT_FOR_STORES);
}

uint64_t wait_count_completions(void *unused)
{
    (void)unused;
    uint64_t completions = 0;
    for (struct shard *shard = shards; shard < shards + shard_count; shard++) {
        lock_acquire(&shard->lock);
        for (const struct path *path = shard->active; path; path = path->next_active)
            completions += path->link->completed;
        lock_release(&shard->lock);
    }
    return completions;
}

enum status wait_for_transfers(const struct wait *wait)
{
    if (wait->is_over(wait->argument))
        return STATUS_OK;
    struct wait counted = *wait;
    counted.progress = wait->progress ? wait->progress : wait_count_completions;
    return wait_for(&counted, WAIT_PLAIN);
}

void wait_poll_once(void)
{
    proxies_host_poll(HOST_POLL_PARK);
    proxies_hand_back(true);
}
