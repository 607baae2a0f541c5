// What kernels leave for the host: error reports and traffic counters. A proxy or a waiting host
// thread polls for reports (gpu/kernels/readers.h), and ferry_moe_status reads them too.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "api/private.h"
#include "backend.h"
#include "error.h"
#include "moe.h"

static int expert_at(const struct ferry_moe *moe, int64_t slot)
{
    int expert = 0;
    while (moe->shape.expert_slots[expert] != slot)
        expert++;
    return expert;
}

static void explain(const struct ferry_moe *moe, const struct report *report, char *text,
                    size_t size)
{
    const int64_t *values = report->fault.values;
    int result = report->fault.result;
    bool combines = report->operation == COMBINE;
    if (result == FERRY_MOE_TOO_MANY_TOKENS)
        snprintf(text, size,
                 "device_count was %" PRId64 ", outside 0..%" PRId64
                 ", so no token was sent, and all combine as NaN",
                 values[0], values[1]);
    else if (result == FERRY_MOE_BAD_EXPERT)
        snprintf(text, size,
                 "choice %" PRId64 " of token %" PRId64 " was expert %" PRId64
                 ", outside -1..%d; each token with such a choice combines as NaN",
                 values[1], values[0], values[2], moe->shape.layout.experts - 1);
    else if (result == FERRY_MOE_NO_ROOM && combines)
        snprintf(text, size,
                 "some tokens are NaN, because PE %d had no room for their rows of expert %d; "
                 "raise its capacity or stride",
                 moe->members[values[0] / moe->shape.layout.max_local].pe,
                 expert_at(moe, values[0]));
    else if (result == FERRY_MOE_NO_ROOM)
        snprintf(text, size,
                 "expert %d got %" PRId64 " rows and had room for %" PRId64
                 ", so the tokens of the rest combine as NaN; raise the capacity or stride",
                 expert_at(moe, values[0]), values[1], values[2]);
    else if (values[0] < 0)
        snprintf(text, size, "every token is NaN, as the handle's dispatch had failed or not run");
    else
        snprintf(text, size, "%s, because PE %d made another call, or used another %s",
                 combines ? "every token is NaN" : "nothing was delivered",
                 moe->members[values[0]].pe, combines ? "handle" : "format");
}

// Leaves ferry_moe_last_error alone, as any thread may be the one that reads.
static void take_report(struct ferry_moe *moe, const struct report *report)
{
    char message[MESSAGE_BYTES];
    size_t length = snprintf(message, sizeof(message), "%s: ", CALL_NAME(report->operation));
    explain(moe, report, message + length, sizeof(message) - length);
    if (!report->is_repeat)
        ferry_private_log(message);
    if (!moe->status) {
        moe->status = report->fault.result;
        memcpy(moe->status_message, message, sizeof(message));
    }
}

static struct report *next_report(const struct ferry_moe *moe, int channel)
{
    return &moe->reports[channel * MAX_REPORTS + moe->channels[channel].reports_read % MAX_REPORTS];
}

// The caller holds the lock.
static void take_reports(struct ferry_moe *moe)
{
    for (int channel = 0; channel < moe->shape.channels; channel++) {
        // One lap reads all that was there at the start, however fast kernels add more.
        for (int i = 0; i < MAX_REPORTS; i++) {
            struct report *report = next_report(moe, channel);
            // The acquire and the release pair with the fences in report_to_host. They are the
            // CPU's, so the PTX runner cannot show them.
            if (!__atomic_load_n(&report->fault.result, __ATOMIC_ACQUIRE))
                break;
            take_report(moe, report);
            __atomic_store_n(&report->fault.result, FERRY_MOE_SUCCESS, __ATOMIC_RELEASE);
            moe->channels[channel].reports_read++;
        }
    }
}

static void look_for_reports(void *argument)
{
    struct ferry_moe *moe = argument;
    int results = 0;
    for (int channel = 0; channel < moe->shape.channels; channel++)
        results |= __atomic_load_n(&next_report(moe, channel)->fault.result, __ATOMIC_RELAXED);
    if (!results)
        return;
    pthread_mutex_lock(&moe->lock);
    take_reports(moe);
    pthread_mutex_unlock(&moe->lock);
}

void status_start(struct ferry_moe *moe)
{
    moe->reader = (struct report_reader){.read = look_for_reports, .argument = moe};
    ferry_private_add_reader(&moe->reader);
}

void status_stop(struct ferry_moe *moe)
{
    ferry_private_remove_reader(&moe->reader);
}

int status_take(struct ferry_moe *moe)
{
    pthread_mutex_lock(&moe->lock);
    take_reports(moe);
    int status = moe->status;
    if (status)
        restore_message(moe->status_message);
    moe->status = FERRY_MOE_SUCCESS;
    pthread_mutex_unlock(&moe->lock);
    return job_result() ?: status;
}

int ferry_moe_status(ferry_moe_t moe)
{
    enter_call(__func__);
    return moe ? status_take(moe) : fail(FERRY_MOE_INVALID, "the ferry_moe_t is NULL");
}

int ferry_moe_get_counters(ferry_moe_t moe, ferry_moe_counters_t *counters)
{
    enter_call(__func__);
    if (!moe || !counters)
        return fail(FERRY_MOE_INVALID, "an argument is NULL");
    if (check_size(counters->size, "ferry_moe_counters_t"))
        return FERRY_MOE_INVALID;
    ferry_moe_counters_t total = {.size = counters->size};
    for (int i = 0; i < moe->shape.channels; i++) {
        struct channel_state state;
        int error = backend_copy(&state, moe->channels[i].channel.state, sizeof(state));
        if (error)
            return cuda_result(error);
        total.dispatch_tokens += state.dispatched.rows;
        total.dispatch_bytes += state.dispatched.bytes;
        total.combine_rows += state.combined.rows;
        total.combine_bytes += state.combined.bytes;
        total.combine_staged_bytes += state.staged_bytes;
    }
    memset(counters, 0, total.size);
    memcpy(counters, &total, MIN(total.size, sizeof(total)));
    return FERRY_MOE_SUCCESS;
}
