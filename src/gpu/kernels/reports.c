#include "gpu/kernels/reports.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/awake.h"
#include "base/clock.h"
#include "base/failure.h"
#include "base/global_exit.h"
#include "base/log.h"
#include "base/runtime_state.h"
#include "base/thread.h"
#include "coll/coll.h"
#include "coll/control.h"
#include "driver/gpu.h"
#include "gpu/kernels/readers.h"
#include "msg/transfer.h"
#include "proxy/engine.h"

struct report_text {
    char call[sizeof(((struct ferry_device_report *)NULL)->call) + 1];
    char location[96];
    char cause[160];
    const char *remedy; // begins with "; ", or is empty
};

#define RELEASER "ferry-release"
// A jump of the clock by this much shows that the process has been suspended.
#define SUSPENSION (100 * MILLISECOND)

// Holds back a kernel's timeout while there is a reason to.
struct grace {
    uint64_t asleep;      // how long the process had been suspended in all, at the last look
    uint64_t completions; // wait_count_completions then
    uint64_t since;       // by awake_now: when either was seen to have changed
};

static struct grace wait_grace, ring_grace;
static struct ferry_device_claims *claims_on_device;
static pthread_t releaser; // runs copy_failure, once the job has failed
static struct ferry_device_mailbox *watched;
static pthread_mutex_t watched_lock = PTHREAD_MUTEX_INITIALIZER; // for the watchdog

#define SET_CAUSE(text, ...) snprintf((text)->cause, sizeof((text)->cause), __VA_ARGS__)

static const char *comparison(uint64_t mask)
{
    // By the bits of SHMEM_CMP_*: less, equal, greater.
    static const char *const signs[] = {"?", "<", "==", "<=", ">", "!=", ">=", "?"};
    return signs[mask % COUNT_OF(signs)];
}

static void explain_barrier(struct report_text *text, const uint64_t *values)
{
    int pe = (int)values[1] >= 0 ? (int)values[1] : coll_device_awaited(~(uint32_t)values[1]);
    if (pe >= 0)
        SET_CAUSE(text, "PE %d to reach barrier %" PRIu64 " of its kernels", pe, values[0]);
    else
        SET_CAUSE(text, "the proxy to take up barrier %" PRIu64, values[0]);
}

static void explain(struct report_text *text, uint32_t cause, const uint64_t *values)
{
    switch (cause) {
    case FERRY_DEVICE_BAD_PE:
        SET_CAUSE(text, "PE %d is out of range (0..%d)", (int)values[0], (int)values[1] - 1);
        break;
    case FERRY_DEVICE_NOT_SYMMETRIC:
        SET_CAUSE(text, "the range of %" PRIu64 " bytes at %#" PRIx64 " is not symmetric",
                  values[1], values[0]);
        text->remedy = "; kernels reach memory from shmemg_malloc, and buffers registered with "
                       "shmemx_buffer_register_symmetric";
        break;
    case FERRY_DEVICE_MISALIGNED:
        SET_CAUSE(text, "address %#" PRIx64 " is not aligned to %d bytes", values[0],
                  (int)values[1]);
        break;
    case FERRY_DEVICE_BAD_COMPARISON:
        SET_CAUSE(text, "%d is not a comparison", (int)values[0]);
        text->remedy = "; use one of SHMEM_CMP_*";
        break;
    case FERRY_DEVICE_BAD_SIGNAL_OP:
        SET_CAUSE(text, "%d is not a signal operation", (int)values[0]);
        text->remedy = "; use SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD";
        break;
    case FERRY_DEVICE_BAD_CONTEXT:
        SET_CAUSE(text, "%#" PRIx64 " is not a device context", values[0]);
        text->remedy = "; kernels take contexts created with SHMEM_DEVICE_CTX, until destroyed";
        break;
    case FERRY_DEVICE_BAD_TEAM:
        SET_CAUSE(text, "%#" PRIx64 " is not a team of this PE", values[0]);
        text->remedy = values[0] ? "; it has been destroyed, or was never created"
                                 : "; a split gives SHMEM_TEAM_INVALID to the PEs it leaves out";
        break;
    case FERRY_DEVICE_NULL_BUFFER:
        SET_CAUSE(text, "the local buffer of %" PRIu64 " bytes is NULL", values[0]);
        break;
    case FERRY_DEVICE_OVERLAP:
        SET_CAUSE(text, "dest (%#" PRIx64 ") overlaps source (%#" PRIx64 ")", values[0], values[1]);
        break;
    case FERRY_DEVICE_UNEXPECTED:
        SET_CAUSE(text, "this PE sends %" PRIu64 " bytes to one that expects %" PRIu64, values[0],
                  values[1]);
        break;
    case FERRY_DEVICE_DISAGREES:
        SET_CAUSE(text, "PE %d disagrees with this one, which has %" PRIu64 " bytes for it",
                  (int)values[0], values[1]);
        text->remedy = "; pass the same kind, type, operator and root, and counts that match";
        break;
    case FERRY_DEVICE_STALLED_WAIT:
        SET_CAUSE(text, "the word at %#" PRIx64 ", which is %" PRId64 ", to be %s %" PRId64,
                  values[0], (int64_t)values[1], comparison(values[3]), (int64_t)values[2]);
        break;
    case FERRY_DEVICE_STALLED_MESSAGE:
        if (values[0])
            SET_CAUSE(text, "PE %d to receive a message with tag %d", (int)values[1],
                      (int)values[2]);
        else
            msg_describe_pattern(0, (int)values[2], (int)values[1], text->cause,
                                 sizeof(text->cause));
        break;
    case FERRY_DEVICE_STALLED_BARRIER:
        explain_barrier(text, values);
        break;
    case FERRY_DEVICE_STALLED_EXCHANGE:
        SET_CAUSE(text, "PE %d to take part in the exchange on channel %d", (int)values[0],
                  (int)values[1]);
        break;
    default:
        SET_CAUSE(text, "a kernel overwrote the library's memory");
    }
}

static struct report_text read_report(const struct ferry_device_report *report)
{
    struct report_text text = {.remedy = ""};
    memcpy(text.call, report->call, sizeof(report->call));
    snprintf(text.location, sizeof(text.location), "in block (%u,%u,%u) thread (%u,%u,%u)",
             report->block[0], report->block[1], report->block[2], report->thread[0],
             report->thread[1], report->thread[2]);
    explain(&text, report->cause, report->values);
    return text;
}

static void *exit_as_reported(void *report)
{
    global_exit((int)((const struct ferry_device_report *)report)->values[0]);
}

// A global exit gets a thread of its own: exit handlers call CUDA and the engine, which the proxy
// that reads the report must not.
static void end_for(const struct ferry_device_report *report)
{
    static bool exiting;
    if (report->cause != FERRY_DEVICE_EXIT) {
        struct report_text text = read_report(report);
        job_fail(STATUS_INVALID, text.call, "%s, %s%s", text.cause, text.location, text.remedy);
        return;
    }
    if (!exiting)
        thread_start("ferry-exit", exit_as_reported, (void *)report);
    exiting = true;
}

static void describe_stall(const struct ferry_device_report *report, struct wait_record *record)
{
    // The kernel may still be writing the report, so this works on a copy.
    uint64_t words[sizeof(*report) / sizeof(uint64_t)];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = __atomic_load_n((const uint64_t *)report + i, __ATOMIC_RELAXED);
    struct ferry_device_report copy;
    memcpy(&copy, words, sizeof(copy));
    struct report_text text = read_report(&copy);
    snprintf(record->call, sizeof(record->call), "%s", text.call);
    snprintf(record->text, sizeof(record->text), "%s, %s", text.cause, text.location);
}

uint64_t gpu_reports_stall(struct wait_record *record)
{
    pthread_mutex_lock(&watched_lock);
    // Pairs with the fence in the kernel's publish_report, which comes before it stores this word.
    uint64_t waited = watched ? __atomic_load_n(&watched->stalled_ns, __ATOMIC_ACQUIRE) : 0;
    if (waited && record)
        describe_stall(&watched->stall, record);
    pthread_mutex_unlock(&watched_lock);
    return waited;
}

static bool is_ready(const struct ferry_device_report *report)
{
    // Pairs with the fence in the kernel's publish_report.
    return __atomic_load_n(&report->ready, __ATOMIC_ACQUIRE);
}

static uint64_t time_asleep(void)
{
    uint64_t awake = awake_now();
    return clock_now() - awake;
}

// Returns the timeout that a kernel has left in `word`, if it is to fail the job, and otherwise 0.
// A GPU's clock runs on while the job is suspended, and a ring shows nothing of a long command's
// progress. So after either, the wait gets its whole timeout again.
static uint32_t take_expiry(uint32_t *word, struct grace *grace, bool is_of_ring)
{
    uint32_t timeout_ms = __atomic_load_n(word, __ATOMIC_RELAXED);
    if (likely(!timeout_ms))
        return 0;
    __atomic_store_n(word, 0, __ATOMIC_RELAXED);
    uint64_t asleep = time_asleep();
    uint64_t completions = is_of_ring ? wait_count_completions(NULL) : 0;
    if (asleep > grace->asleep + SUSPENSION || completions != grace->completions)
        *grace = (struct grace){asleep, completions, awake_now()};
    return !grace->since || awake_now() - grace->since > timeout_ms * MILLISECOND ? timeout_ms : 0;
}

static void time_out(uint32_t timeout_ms, bool is_of_ring)
{
    struct wait_record stall = {.call = "a call on a stream", .text = "another PE"};
    if (is_of_ring)
        snprintf(stall.text, sizeof(stall.text), "its operations on other PEs to complete");
    else
        gpu_reports_stall(&stall);
    job_fail(STATUS_TIMEOUT, stall.call, "timed out after %g s in a kernel, waiting for %s",
             timeout_ms / 1000.0, stall.text);
}

static enum task_state look(struct engine_task *task)
{
    (void)task;
    uint32_t timeout_ms;
    if (is_ready(&watched->error))
        end_for(&watched->error);
    else if ((timeout_ms = take_expiry(&watched->expired_ms, &wait_grace, false)))
        time_out(timeout_ms, false);
    else if ((timeout_ms = take_expiry(&watched->ring_expired_ms, &ring_grace, true)))
        time_out(timeout_ms, true);
    return TASK_IDLE;
}

// If this fails or is held up, kernels find the mailbox's word by themselves, though later.
static void *copy_failure(void *unused)
{
    pthread_setname_np(pthread_self(), RELEASER); // it may run before it has lost the proxy's name
    gpu.driver->copy(&claims_on_device->failure, &watched->failure, sizeof(watched->failure));
    return unused;
}

// On a proxy, which must not call CUDA.
static void release_kernels(void)
{
    if (watched->failure)
        return;
    control_give_up(); // a stream may go on to overwrite what a node peer is still fetching
    // Pairs with the acquire in the kernels' read_failure.
    __atomic_store_n(&watched->failure, failure_cause, __ATOMIC_RELEASE);
    releaser = thread_start(RELEASER, copy_failure, NULL);
}

static struct engine_task task = {.step = look};

static void set_watched(struct ferry_device_mailbox *mailbox)
{
    pthread_mutex_lock(&watched_lock);
    watched = mailbox;
    pthread_mutex_unlock(&watched_lock);
}

void gpu_reports_watch(struct ferry_device_mailbox *mailbox, struct ferry_device_claims *claims)
{
    claims_on_device = claims;
    set_watched(mailbox);
    wait_grace = (struct grace){.asleep = time_asleep()};
    ring_grace = (struct grace){.asleep = time_asleep(), .completions = UINT64_MAX};
    engine_add_task(&task);
    engine_on_halt(release_kernels);
}

void gpu_reports_unwatch(void)
{
    gpu_readers_stop();
    engine_on_halt(NULL);
    thread_join(releaser);
    releaser = 0;
    engine_remove_task(&task);
    set_watched(NULL);
}

__attribute__((visibility("default"))) void
ferry_module_fail(const struct ferry_device_report *report)
{
    struct report_text text = read_report(report);
    if (!runtime_is_open())
        fatal(text.call, "a kernel ran %s, %s; call shmem_init first",
              runtime_has_run() ? "after shmem_finalize" : "before shmem_init", text.location);
    job_fail(STATUS_INVALID, text.call,
             "a kernel ran before the GPU heap started, %s; first call shmemg_malloc, or pass "
             "SHMEM_DEVICE_KERNEL_INIT to shmem_init_thread",
             text.location);
}
