// Starting requests, and waiting for them.
#include "msg/msg.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/failure.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "coll/control.h"
#include "msg/checksum.h"
#include "msg/context.h"
#include "msg/peer.h"
#include "msg/progress.h"
#include "msg/progress_thread.h"
#include "proxy/engine.h"
#include "proxy/give_up.h"

// A program in a burst of nonblocking calls makes progress itself, in one of this many. The
// progress thread would compete with it for the lock, and perhaps for the core.
#define STARTS_PER_STEP 16

static bool is_finished(const struct transfer *transfer)
{
    return transfer->state == SEND_FINISHED || transfer->state == RECEIVE_FINISHED;
}

// Ends a call that has started a request: wakes the progress thread if the request needs it.
static uint64_t unlock_with_handle(const struct transfer *transfer)
{
    static unsigned starts;
    uint64_t handle = transfer->handle;
    if (transfer->progress == MSG_BACKGROUND && !is_finished(transfer)) {
        bool steps = ++starts % STARTS_PER_STEP == 0;
        if (steps)
            progress_thread_note_poll();
        progress_thread_wake(transfer->state == RECEIVE_MATCHED);
        if (steps)
            progress_step();
    }
    progress_unlock();
    return handle;
}

static enum status unlock_with_error(enum status status)
{
    progress_unlock();
    return status;
}

static char *no_gpu_address(const struct msg_buffer *buffer, int pe, struct symmetric at,
                            size_t length)
{
    (void)buffer, (void)pe, (void)at, (void)length;
    return NULL;
}

struct msg_buffer msg_host_buffer(const char *call, void *data, size_t length)
{
    static const struct msg_access access = {.gpu_address = no_gpu_address};
    return (struct msg_buffer){
        .data = data, .length = length, .access = &access, .call = call, .is_host = true};
}

static struct transfer *open_send(enum transfer_state state, const struct msg_buffer *buffer,
                                  const struct msg_envelope *envelope, enum msg_progress progress)
{
    assert(envelope->pe >= 0 && envelope->pe < job.n_pes && envelope->tag >= 0);
    struct transfer *send = transfer_open(state, buffer, envelope, progress);
    if (settings.message_checksum) {
        send->message.flags = RECORD_CHECKSUMMED;
        send->message.checksum = checksum_of(buffer, buffer->length);
    }
    return send;
}

enum status msg_send(const struct msg_buffer *buffer, const struct msg_envelope *envelope,
                     enum msg_progress progress, uint64_t *request)
{
    progress_lock();
    if (progress == MSG_FOREGROUND && !settings.message_checksum &&
        send_at_once(buffer, envelope)) {
        progress_unlock();
        *request = SHMEMX_MSG_REQUEST_NULL;
        // A copy from the GPU that fails makes the job fail.
        return likely(buffer->is_host) ? STATUS_OK : failure_status(buffer->call);
    }
    enum status status = transfers_reserve(buffer->call, 1);
    if (unlikely(status))
        return unlock_with_error(status);
    struct transfer *send = open_send(SEND_QUEUED, buffer, envelope, progress);
    send_start(send);
    *request = unlock_with_handle(send);
    return STATUS_OK;
}

enum status msg_send_to_others(const struct msg_buffer *buffer, const struct msg_envelope *envelope,
                               const int *pes, int count, enum msg_progress progress,
                               uint64_t *request)
{
    progress_lock();
    enum status status = transfers_reserve(buffer->call, (size_t)count);
    if (status)
        return unlock_with_error(status);
    struct transfer *parent = open_send(SEND_TO_MANY, buffer, envelope, progress);
    parent->parts_left = 1; // until all have started
    for (int i = 0; i < count; i++) {
        if (pes[i] == job.pe)
            continue;
        struct transfer *part = transfer_open(SEND_QUEUED, buffer, envelope, MSG_FOREGROUND);
        part->pe = pes[i];
        part->has_request = false;
        part->message = parent->message;
        part->parent = parent;
        parent->parts_left++;
        send_start(part);
    }
    if (--parent->parts_left == 0)
        transfer_finish(parent, SEND_FINISHED);
    *request = unlock_with_handle(parent);
    return STATUS_OK;
}

enum status msg_receive(const struct msg_buffer *buffer, const struct msg_envelope *envelope,
                        enum msg_progress progress, uint64_t *request)
{
    progress_lock();
    enum status status = transfers_reserve(buffer->call, 1);
    if (unlikely(status))
        return unlock_with_error(status);
    struct transfer *receive = transfer_open(RECEIVE_POSTED, buffer, envelope, progress);
    match_receive(receive);
    if (receive->state == RECEIVE_POSTED && progress == MSG_BACKGROUND)
        progress_grant_credit(receive->pe);
    *request = unlock_with_handle(receive);
    return STATUS_OK;
}

// What a thread of the program waits for: the end of a request, or else a message to probe.
struct goal {
    const char *call;
    uint64_t *request;
    const struct msg_envelope *probe;
    shmemx_msg_status_t *status;
    enum status error; // with which it was reached
    uint64_t events;   // msg_event_count before the last progress_step
    // The request's transfer as of the last poll, for when the lock is not held.
    enum transfer_state state;
    struct msg_envelope envelope;
    size_t length;
};

static shmemx_msg_status_t status_of(const struct record *message, size_t capacity)
{
    uint64_t length = record_message_length(message);
    return (shmemx_msg_status_t){length, message->member, message->tag, length > capacity};
}

static enum status report_receive(const struct goal *goal, const struct transfer *receive)
{
    const struct record *message = &receive->message;
    if (goal->status)
        *goal->status = status_of(message, receive->buffer.length);
    else if (unlikely(message->length > receive->buffer.length))
        return status_fail(STATUS_INVALID, goal->call,
                           "the message from PE %d with tag %d has %" PRIu64 " bytes, but the "
                           "buffer only %zu; pass a status to accept a truncated message",
                           receive->pe, message->tag, message->length, receive->buffer.length);
    return STATUS_OK;
}

// Even a finished transfer may have lost its data. It keeps its place in the table and on its list,
// as nothing goes on.
static COLD void abandon(struct goal *goal, struct transfer *transfer)
{
    control_give_up();
    transfer->has_request = false;
    *goal->request = SHMEMX_MSG_REQUEST_NULL;
    goal->error = failure_status(goal->call);
}

// Returns NULL, and sets the goal's error, if the request cannot go on.
ALWAYS_INLINE struct transfer *find_live(struct goal *goal)
{
    struct transfer *transfer = transfer_find(goal->call, *goal->request);
    if (unlikely(!transfer))
        goal->error = STATUS_INVALID;
    else if (job_has_failed())
        abandon(goal, transfer);
    else
        return transfer;
    return NULL;
}

static void end_request(struct goal *goal, struct transfer *transfer)
{
    transfer_close(transfer);
    *goal->request = SHMEMX_MSG_REQUEST_NULL;
}

static bool try_end_request(struct goal *goal)
{
    struct transfer *transfer = find_live(goal);
    if (!transfer)
        return true;
    if (!is_finished(transfer))
        return false;
    if (transfer->state == RECEIVE_FINISHED)
        goal->error = report_receive(goal, transfer);
    end_request(goal, transfer);
    return true;
}

static bool try_find_message(struct goal *goal)
{
    if (job_has_failed()) {
        goal->error = failure_status(goal->call);
        return true;
    }
    int pe = goal->probe->pe;
    const struct record *message = match_find(goal->probe->context, goal->probe->tag, &pe);
    if (!message)
        progress_grant_credit(pe);
    else if (goal->status)
        *goal->status = status_of(message, SIZE_MAX);
    return message != NULL;
}

static bool try_reach(struct goal *goal)
{
    return goal->request ? try_end_request(goal) : try_find_message(goal);
}

enum outcome {
    GOAL_REACHED,
    GOAL_NEARER,
    GOAL_NEEDS_EVENT
};

static const struct transfer *transfer_of(const struct goal *goal)
{
    return transfer_numbered(*goal->request % MAX_TRANSFERS);
}

static void note_transfer(struct goal *goal)
{
    const struct transfer *transfer = transfer_of(goal);
    const struct record *message = &transfer->message;
    goal->state = transfer->state;
    goal->envelope = (struct msg_envelope){message->context, message->tag, transfer->pe, 0};
    goal->length = transfer->state == RECEIVE_MATCHED ? message->length : transfer->buffer.length;
}

static enum outcome poll_goal(struct goal *goal)
{
    enum outcome outcome = GOAL_REACHED;
    progress_lock();
    if (!try_reach(goal)) {
        progress_thread_note_poll();
        goal->events = msg_event_count();
        outcome = !progress_step()  ? GOAL_NEEDS_EVENT
                  : try_reach(goal) ? GOAL_REACHED
                                    : GOAL_NEARER;
        if (outcome != GOAL_REACHED && goal->request)
            note_transfer(goal);
    }
    progress_unlock();
    return outcome;
}

// Another thread may finish the request, but only after an event, which this waiter sees too.
static bool has_events(void *goal)
{
    return msg_event_count() != ((const struct goal *)goal)->events;
}

static void depend_on_sender(int pe)
{
    if (pe != SHMEMX_MSG_ANY_PE)
        wait_depends_on_sender(pe);
}

static void describe_request(const struct goal *goal, char *text, size_t size)
{
    struct msg_envelope envelope = goal->envelope;
    const struct transfer copy = {
        .state = goal->state,
        .pe = envelope.pe,
        .buffer.length = goal->length,
        .message = {.tag = envelope.tag, .context = envelope.context, .length = goal->length}};
    transfer_describe(&copy, text, size);
    if (goal->state == RECEIVE_POSTED && envelope.context & MSG_AGREEMENT_CONTEXT)
        wait_depends_on(envelope.pe);
    else if (goal->state == RECEIVE_POSTED)
        depend_on_sender(envelope.pe);
}

static void describe_goal(void *argument, char *text, size_t size)
{
    const struct goal *goal = argument;
    if (goal->probe) {
        msg_describe_pattern(goal->probe->context, goal->probe->tag, goal->probe->pe, text, size);
        depend_on_sender(goal->probe->pe);
    } else if (goal->state != SEND_TO_MANY) {
        describe_request(goal, text, size);
    } else if (progress_try_lock()) { // its holder may be what hangs
        transfer_describe(transfer_of(goal), text, size);
        progress_unlock();
    } else {
        snprintf(text, size, "the team to receive, while another thread is moving a message");
    }
}

// Any event may be progress for a send, or for a receive that has been matched.
static uint64_t progress_of(void *argument)
{
    const struct goal *goal = argument;
    return goal->request && goal->state != RECEIVE_POSTED ? goal->events : 0;
}

// Other messages end each wait for an event, so the thread's limits also apply to the whole series.
static NOINLINE enum status check_limits(const struct wait *wait, struct wait_timer *timer)
{
    const struct wait_limits *limits = wait_limits();
    if (limits->timeout == 0 && !limits->is_interrupted)
        return STATUS_OK;
    enum status cause = give_up_check(wait, timer, clock_now());
    return cause ? give_up(wait, cause) : STATUS_OK;
}

// A wait that a failure has ended leads to one more poll, which ends the request.
static NOINLINE enum status wait_on(struct goal *goal, enum outcome outcome)
{
    const struct wait wait = {
        goal->call,         WAKE_FOR_MESSAGES,      has_events, describe_goal, goal,
        .can_resume = true, .progress = progress_of};
    struct wait_timer timer = {0};
    for (unsigned polls = 1; outcome != GOAL_REACHED; outcome = poll_goal(goal), polls++) {
        enum status status = polls > 1 ? check_limits(&wait, &timer) : STATUS_OK;
        if (!status && outcome == GOAL_NEEDS_EVENT)
            status = wait_until_over(&wait);
        if (unlikely(status) && !job_has_failed())
            return status;
    }
    return goal->error;
}

ALWAYS_INLINE enum status wait_for(struct goal *goal)
{
    enum outcome outcome = poll_goal(goal);
    return outcome == GOAL_REACHED ? goal->error : wait_on(goal, outcome);
}

// A program that polls is in effect waiting, so a test that fails runs the engine once.
static bool test_goal(struct goal *goal)
{
    if (poll_goal(goal) == GOAL_REACHED)
        return true;
    wait_poll_once();
    return false;
}

enum status msg_wait(const char *call, uint64_t *request, shmemx_msg_status_t *status)
{
    if (*request == SHMEMX_MSG_REQUEST_NULL)
        return STATUS_OK;
    return wait_for(&(struct goal){.call = call, .request = request, .status = status});
}

enum status msg_test(const char *call, uint64_t *request, shmemx_msg_status_t *status)
{
    struct goal goal = {.call = call, .request = request, .status = status};
    if (*request != SHMEMX_MSG_REQUEST_NULL)
        test_goal(&goal);
    return goal.error;
}

enum status msg_collect(const char *call, uint64_t *request, shmemx_msg_status_t *status)
{
    struct goal goal = {.call = call, .request = request, .status = status};
    progress_lock();
    try_end_request(&goal);
    progress_unlock();
    return goal.error;
}

// Ends a posted receive or a queued send, of which the peer knows nothing.
static void withdraw(struct goal *goal, struct transfer *transfer)
{
    bool is_send = transfer->state == SEND_QUEUED;
    (is_send ? send_dequeue : match_withdraw)(transfer);
    transfer_finish(transfer, is_send ? SEND_FINISHED : RECEIVE_FINISHED);
    end_request(goal, transfer);
}

enum status msg_cancel(const char *call, uint64_t *request)
{
    struct goal goal = {.call = call, .request = request};
    progress_lock();
    struct transfer *transfer = find_live(&goal);
    if (transfer && transfer->state == RECEIVE_POSTED)
        withdraw(&goal, transfer);
    progress_unlock();
    return goal.error;
}

// The request may have finished since the wait gave up.
static COLD enum status end_early(struct goal *goal, enum status cause)
{
    progress_lock();
    if (try_end_request(goal))
        return unlock_with_error(goal->error);
    struct transfer *transfer = transfer_find(goal->call, *goal->request);
    if (transfer->state == RECEIVE_POSTED || transfer->state == SEND_QUEUED)
        withdraw(goal, transfer);
    progress_unlock();
    return *goal->request == SHMEMX_MSG_REQUEST_NULL ? cause : msg_fail_job(cause);
}

enum status msg_finish(const char *call, uint64_t request, shmemx_msg_status_t *status)
{
    struct goal goal = {.call = call, .request = &request, .status = status};
    enum status error = wait_for(&goal);
    return likely(request == SHMEMX_MSG_REQUEST_NULL) ? error : end_early(&goal, error);
}

enum status msg_fail_job(enum status cause)
{
    cause = failure_raise(cause);
    control_give_up();
    engine_halt();
    // Whoever takes the lock after this sees the failure.
    progress_lock();
    progress_unlock();
    return cause;
}

enum status msg_probe(const char *call, const struct msg_envelope *envelope, bool wait,
                      shmemx_msg_status_t *status, bool *found)
{
    struct goal goal = {.call = call, .probe = envelope, .status = status};
    *found = wait || test_goal(&goal);
    enum status error = wait ? wait_for(&goal) : goal.error;
    *found &= !error;
    return error;
}

void msg_close_context(uint64_t context)
{
    progress_lock();
    if (!job_has_failed())
        match_close(context);
    progress_unlock();
}

void msg_stop(const char *call)
{
    progress_thread_stop();
    progress_lock();
    progress_stop(call);
    progress_unlock();
}
