#include "base/failure.h"

#include <assert.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/awake.h"
#include "base/futex.h"
#include "base/global_exit.h"
#include "base/log.h"

#define TIME_TO_TELL_PEERS (500 * MILLISECOND)

_Atomic uint32_t failure_cause;

static atomic_bool errors_return;
static _Atomic uint32_t peers_know; // a futex
static _Atomic uint64_t failed_at;  // by awake_now; published by `failure_cause`

// Guards the variables below, and is held while listeners run. They may ask for the status.
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static bool in_job;
static char first_message[STATUS_MESSAGE_BYTES];
static struct failure_listener *listeners;

void failure_set_returns(bool returns)
{
    errors_return = returns;
}

bool failure_returns(void)
{
    return errors_return;
}

static void record_and_tell(enum status cause)
{
    snprintf(first_message, sizeof(first_message), "%s", status_message());
    failed_at = awake_now();
    // Pairs with the load in job_has_failed. Whoever a listener wakes sees it.
    failure_cause = cause;
    futex_wake(&failure_cause, INT_MAX);
    for (const struct failure_listener *each = listeners; each; each = each->next)
        each->on_failure();
}

enum status failure_raise(enum status cause)
{
    assert(cause != STATUS_OK);
    if (!errors_return)
        fatal(NULL, "%s", status_message());
    global_exit_interrupt(NULL); // the PEs that leave are no failure
    pthread_mutex_lock(&lock);
    if (job_has_failed())
        cause = failure_status(NULL);
    else if (in_job)
        record_and_tell(cause);
    pthread_mutex_unlock(&lock);
    return cause;
}

static bool is_about(const char *message, const char *call)
{
    return call && strncmp(message, call, strlen(call)) == 0 && message[strlen(call)] == ':';
}

enum status failure_status(const char *call)
{
    if (!job_has_failed())
        return STATUS_OK;
    pthread_mutex_lock(&lock);
    enum status cause = (enum status)failure_cause;
    if (cause && is_about(first_message, call))
        status_describe(call, "%s", first_message + strlen(call) + 2);
    else if (cause)
        status_describe(call, "the job has failed: %s", first_message);
    pthread_mutex_unlock(&lock);
    return cause;
}

void failure_sleep(uint64_t nanoseconds)
{
    futex_sleep(&failure_cause, STATUS_OK, nanoseconds);
}

void failure_listen(struct failure_listener *listener)
{
    pthread_mutex_lock(&lock);
    failure_unlisten(listener);
    listener->next = listeners;
    listeners = listener;
    if (job_has_failed())
        listener->on_failure();
    pthread_mutex_unlock(&lock);
}

void failure_unlisten(struct failure_listener *listener)
{
    pthread_mutex_lock(&lock);
    struct failure_listener **place = &listeners;
    while (*place && *place != listener)
        place = &(*place)->next;
    if (*place)
        *place = listener->next;
    pthread_mutex_unlock(&lock);
}

const char *failure_message(void)
{
    return first_message;
}

void failure_await_peers(void)
{
    uint64_t deadline = failed_at + TIME_TO_TELL_PEERS;
    for (uint64_t nap; job_has_failed() && !peers_know && (nap = awake_next_sleep(deadline));)
        futex_sleep(&peers_know, false, nap);
}

void failure_note_peers_know(void)
{
    peers_know = true;
    futex_wake(&peers_know, INT_MAX);
}

static void reset(bool has_job)
{
    pthread_mutex_lock(&lock);
    in_job = has_job;
    failure_cause = STATUS_OK;
    peers_know = false;
    pthread_mutex_unlock(&lock);
}

void failure_begin_job(void)
{
    reset(true);
}

void failure_end_job(void)
{
    reset(false);
}

// A child is in no job, and must not tell its parent's peers of anything.
static void after_fork_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    listeners = NULL;
    reset(false);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, after_fork_in_child);
}
