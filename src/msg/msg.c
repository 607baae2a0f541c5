// Starting requests, and waiting for them.
#include "msg/msg.h"

#include <assert.h>
#include <stdio.h>

#include "base/log.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "msg/checksum.h"
#include "msg/peer.h"
#include "msg/progress.h"
#include "msg/progress_thread.h"
#include "proxy/wait.h"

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

static struct transfer *open_send(enum transfer_state state, const struct msg_buffer *buffer,
                                  int tag, int pe, enum msg_progress progress)
{
    assert(pe >= 0 && pe < job.n_pes && tag >= 0);
    struct transfer *send = transfer_open(state, buffer, tag, pe, progress);
    if (settings.message_checksum) {
        send->message.flags = RECORD_CHECKSUMMED;
        send->message.checksum = checksum_of(buffer, buffer->length);
    }
    return send;
}

uint64_t msg_send(const struct msg_buffer *buffer, int tag, int pe, enum msg_progress progress)
{
    progress_lock();
    if (progress == MSG_FOREGROUND && !settings.message_checksum && send_at_once(buffer, tag, pe)) {
        progress_unlock();
        return SHMEMX_MSG_REQUEST_NULL;
    }
    struct transfer *send = open_send(SEND_QUEUED, buffer, tag, pe, progress);
    send_start(send);
    return unlock_with_handle(send);
}

uint64_t msg_send_to_others(const struct msg_buffer *buffer, int tag, const int *pes, int count,
                            enum msg_progress progress)
{
    progress_lock();
    struct transfer *parent = open_send(SEND_TO_MANY, buffer, tag, job.pe, progress);
    parent->parts_left = 1; // until all have started
    for (int i = 0; i < count; i++) {
        if (pes[i] == job.pe)
            continue;
        struct transfer *part = transfer_open(SEND_QUEUED, buffer, tag, pes[i], MSG_FOREGROUND);
        part->message = parent->message;
        part->parent = parent;
        parent->parts_left++;
        send_start(part);
    }
    if (--parent->parts_left == 0)
        transfer_finish(parent, SEND_FINISHED);
    return unlock_with_handle(parent);
}

uint64_t msg_receive(const struct msg_buffer *buffer, int tag, int pe, enum msg_progress progress)
{
    progress_lock();
    struct transfer *receive = transfer_open(RECEIVE_POSTED, buffer, tag, pe, progress);
    match_receive(receive);
    if (receive->state == RECEIVE_POSTED && progress == MSG_BACKGROUND)
        progress_grant_credit(pe);
    return unlock_with_handle(receive);
}

// What a thread of the program waits for: the end of a request, or with none a message to probe.
struct goal {
    const char *call;
    uint64_t request;
    int tag;
    int pe;
    shmemx_msg_status_t *status;
    uint64_t events; // msg_event_count before the last progress_step
};

static shmemx_msg_status_t status_of(int pe, const struct record *message, size_t capacity)
{
    return (shmemx_msg_status_t){message->length, pe, message->tag, message->length > capacity};
}

static void report_receive(const struct goal *goal, const struct transfer *receive)
{
    shmemx_msg_status_t status = status_of(receive->pe, &receive->message, receive->buffer.length);
    if (goal->status)
        *goal->status = status;
    else if (status.truncated)
        fatal(goal->call,
              "the message from PE %d with tag %d has %zu bytes, but the buffer only %zu; pass a "
              "status to accept a truncated message",
              status.pe, status.tag, status.nbytes, receive->buffer.length);
}

static bool try_end_request(const struct goal *goal)
{
    struct transfer *transfer = transfer_require(goal->call, goal->request);
    if (!is_finished(transfer))
        return false;
    if (transfer->state == RECEIVE_FINISHED)
        report_receive(goal, transfer);
    transfer_close(transfer);
    return true;
}

static bool try_find_message(const struct goal *goal)
{
    int pe = goal->pe;
    const struct record *message = match_find(goal->tag, &pe);
    if (!message)
        progress_grant_credit(pe);
    else if (goal->status)
        *goal->status = status_of(pe, message, SIZE_MAX);
    return message != NULL;
}

static bool try_reach(const struct goal *goal)
{
    return goal->request ? try_end_request(goal) : try_find_message(goal);
}

enum outcome {
    GOAL_REACHED,
    GOAL_NEARER,
    GOAL_NEEDS_EVENT
};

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
    }
    progress_unlock();
    return outcome;
}

// Another thread may finish the request, but only after an event, which this waiter sees too.
static bool has_events(void *goal)
{
    return msg_event_count() != ((const struct goal *)goal)->events;
}

static void describe_goal(void *argument, char *text, size_t size)
{
    const struct goal *goal = argument;
    if (!goal->request) {
        msg_describe_pattern(goal->tag, goal->pe, text, size);
    } else if (progress_try_lock()) { // its holder may be what hangs
        transfer_describe(transfer_require(goal->call, goal->request), text, size);
        progress_unlock();
    } else {
        snprintf(text, size, "a message, while another thread is moving one");
    }
}

static void wait_for(struct goal *goal)
{
    for (enum outcome outcome; (outcome = poll_goal(goal)) != GOAL_REACHED;)
        if (outcome == GOAL_NEEDS_EVENT)
            wait_until_over(&(struct wait){goal->call, WAKE_FOR_MESSAGES, has_events, describe_goal,
                                           .argument = goal});
}

// A program that polls is in effect waiting, so a test that fails runs the engine once.
static bool test_goal(struct goal *goal)
{
    if (poll_goal(goal) == GOAL_REACHED)
        return true;
    wait_poll_once();
    return false;
}

void msg_wait(const char *call, uint64_t request, shmemx_msg_status_t *status)
{
    if (request != SHMEMX_MSG_REQUEST_NULL)
        wait_for(&(struct goal){.call = call, .request = request, .status = status});
}

bool msg_test(const char *call, uint64_t request, shmemx_msg_status_t *status)
{
    return test_goal(&(struct goal){.call = call, .request = request, .status = status});
}

bool msg_collect(const char *call, uint64_t request, shmemx_msg_status_t *status)
{
    progress_lock();
    bool ended =
        try_end_request(&(struct goal){.call = call, .request = request, .status = status});
    progress_unlock();
    return ended;
}

bool msg_cancel(const char *call, uint64_t request)
{
    progress_lock();
    struct transfer *transfer = transfer_require(call, request);
    bool is_unmatched = transfer->state == RECEIVE_POSTED;
    if (is_unmatched) {
        match_withdraw(transfer);
        transfer_finish(transfer, RECEIVE_FINISHED);
        transfer_close(transfer);
    }
    progress_unlock();
    return is_unmatched;
}

bool msg_probe(const char *call, int tag, int pe, bool wait, shmemx_msg_status_t *status)
{
    struct goal goal = {.call = call, .tag = tag, .pe = pe, .status = status};
    if (!wait)
        return test_goal(&goal);
    wait_for(&goal);
    return true;
}

void msg_stop(const char *call)
{
    progress_thread_stop();
    progress_lock();
    progress_stop(call);
    progress_unlock();
}
