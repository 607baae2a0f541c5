#include "proxy/wait.h"

#include "base/log.h"
#include "base/settings.h"
#include "proxy/patience.h"
#include "proxy/proxy.h"

#define POLL_FOR (500 * MICROSECOND)
#define LOOKS_PER_CLOCK 8
#define WARN_AFTER (60 * SECOND)

// Plain stores, a kernel's and a NIC's ring no doorbell, so a sleeper also wakes by the clock. It
// oversleeps by a small part of what it has waited.
static uint64_t backoff(enum wake_reason reason, uint64_t waited)
{
    uint64_t shortest = reason == WAKE_FOR_DATA ? 20 * MICROSECOND : MILLISECOND;
    uint64_t longest = min_size(max_size(waited / 128, MILLISECOND), 10 * MILLISECOND);
    return min_size(max_size(waited / 8, shortest), longest);
}

static COLD void report(const struct wait *wait, uint64_t waited, bool timed_out)
{
    char awaited[512];
    wait->describe(wait->argument, awaited, sizeof(awaited));
    double seconds = (double)waited / (double)SECOND;
    if (timed_out)
        fatal(wait->call, "waited %.1f s for %s; FERRY_TIMEOUT ends the job", seconds, awaited);
    log_notice(wait->call, "has waited %.0f s for %s; set FERRY_TIMEOUT to end a job that hangs",
               seconds, awaited);
}

static void watch_for_hang(const struct wait *wait, uint64_t waited)
{
    static _Atomic bool warned;
    if (settings.timeout > 0) {
        if ((double)waited >= settings.timeout * (double)SECOND)
            report(wait, waited, true);
    } else if (waited >= WARN_AFTER && !atomic_exchange(&warned, true)) {
        report(wait, waited, false);
    }
}

// Runs the engine for as long as it has work, and a while longer. Returns whether the wait ended.
static bool poll_until_over(const struct wait *wait, uint64_t began)
{
    bool own_core = patience_has_own_core(began);
    bool stays = own_core; // long enough for the proxies to park
    bool worked = false;
    uint64_t end = began + POLL_FOR;
    for (unsigned look = 1;; look++) {
        worked |= proxies_stand_in(stays, look == 1);
        if (wait->is_over(wait->argument)) {
            proxies_hand_back(stays);
            return true;
        }
        cpu_relax();
        if (own_core && look % LOOKS_PER_CLOCK)
            continue;
        uint64_t now = clock_now();
        if (worked) {
            watch_for_hang(wait, now - began);
            end = now + POLL_FOR;
            worked = false;
        }
        stays = now < end && (own_core || patience_yield(now));
        if (!stays)
            return false;
    }
}

static void sleep_until_over(const struct wait *wait, uint64_t began)
{
    patience_ran_out(clock_now());
    proxies_begin_watch();
    // The first look keeps a sleeper that was woken for good from announcing itself again.
    while (!wait->is_over(wait->argument)) {
        uint32_t announcement = doorbell_announce(wait->reason);
        if (wait->is_over(wait->argument))
            break;
        uint64_t waited = clock_now() - began;
        watch_for_hang(wait, waited);
        doorbell_sleep(announcement, backoff(wait->reason, waited));
    }
    proxies_end_watch();
}

void wait_until_over(const struct wait *wait)
{
    if (wait->is_over(wait->argument))
        return;
    uint64_t began = clock_now();
    if (!poll_until_over(wait, began))
        sleep_until_over(wait, began);
}

void wait_poll_once(void)
{
    proxies_stand_in(true, false);
    proxies_hand_back(true);
}
