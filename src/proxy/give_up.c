#include "proxy/give_up.h"

#include "base/awake.h"
#include "base/failure.h"
#include "proxy/engine.h"
#include "proxy/long_wait.h"

#define LOOK_INTERVAL MILLISECOND
#define INTERRUPT_INTERVAL (50 * MILLISECOND)
// A thread that has not waited for this long begins a new series of waits.
#define AWAY (100 * MILLISECOND)

static _Thread_local struct waiter {
    uint64_t last_look; // in any wait
    uint64_t interrupt_due;
} waiter;

// One long call may consist of many short waits, so the interval runs on from each to the next.
static bool is_interrupted(struct waiter *own, bool is_first_look, uint64_t now)
{
    if (is_first_look && now - own->last_look > AWAY)
        own->interrupt_due = now + INTERRUPT_INTERVAL;
    own->last_look = now;
    if (now < own->interrupt_due)
        return false;
    own->interrupt_due = now + INTERRUPT_INTERVAL;
    return wait_limits()->is_interrupted(wait_limits()->argument);
}

// The awake clock may lag while another thread advances it, so both clocks have to agree.
static bool has_timed_out(const struct wait *wait, struct wait_timer *timer, uint64_t now)
{
    uint64_t progress = wait->progress ? wait->progress(wait->argument) : 0;
    if (!timer->since || progress != timer->progress) {
        timer->progress = progress;
        timer->since = now;
        timer->awake_since = awake_now();
    }
    uint64_t limit = clock_span(wait_limits()->timeout);
    return awake_now() - timer->awake_since >= limit && now - timer->since >= limit;
}

enum status give_up_check(const struct wait *wait, struct wait_timer *timer, uint64_t now)
{
    if (job_has_failed())
        return (enum status)failure_cause;
    if (now - timer->looked_at < LOOK_INTERVAL)
        return STATUS_OK;
    bool is_first_look = !timer->looked_at;
    timer->looked_at = now;
    if (is_first_look)
        timer->since = 0;
    struct waiter *own = &waiter;
    if (wait_limits()->is_interrupted && is_interrupted(own, is_first_look, now))
        return STATUS_INTERRUPTED;
    if (wait_limits()->timeout > 0 && !is_first_look && has_timed_out(wait, timer, now))
        return STATUS_TIMEOUT;
    return STATUS_OK;
}

static void describe_limit(const struct wait *wait, enum status cause)
{
    struct wait_record record = {.awaited_exited_pe = -1};
    wait_record_describe(&record, &(struct pe_list){0}, wait->describe, wait->argument);
    if (cause == STATUS_TIMEOUT)
        status_describe(wait->call,
                        "timed out after waiting %g s for %s; if that may take longer, raise the "
                        "timeout",
                        wait_limits()->timeout, record.text);
    else
        status_describe(wait->call, "interrupted while waiting for %s", record.text);
}

enum status give_up(const struct wait *wait, enum status cause)
{
    if (!job_has_failed())
        describe_limit(wait, cause);
    // Describing may take a while.
    if (job_has_failed())
        cause = failure_status(wait->call);
    else if (wait->can_resume)
        return cause;
    else
        cause = status_in_call(failure_raise(cause), wait->call);
    engine_halt();
    return cause;
}
