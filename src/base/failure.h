// The failure of the whole job: a PE is lost, or a call was given up half done. By default that
// ends the process. Where src/api has asked that errors return, the job is only marked as failed,
// and stays so until it is finalized. Every layer calls this, on any thread.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

// src/api's decision, for the threads that have no caller to return to.
void failure_set_returns(bool returns);
bool failure_returns(void);

// Makes the job fail with the thread's status_message, unless it has failed already. Returns the
// first cause, as failure_status does. Safe with any lock held.
enum status failure_raise(enum status cause) COLD;

// The two steps in one: return job_fail(STATUS_PEER_LOST, call, "...").
#define job_fail(cause, ...) failure_raise(status_fail(cause, __VA_ARGS__))

// STATUS_OK, or else the job's first failure, which it also describes as an error of `call`. Every
// listener has run by then.
enum status failure_status(const char *call);

extern HIDDEN _Atomic uint32_t failure_cause; // an enum status, and a futex

static inline bool job_has_failed(void)
{
    // Pairs with the store in failure_raise.
    return unlikely(atomic_load_explicit(&failure_cause, memory_order_acquire) != STATUS_OK);
}

// Sleeps for up to so long, or until the job fails.
void failure_sleep(uint64_t nanoseconds);

// How a layer hears of the failure. `on_failure` runs once, on the thread that raises it, which may
// hold any lock. So it takes none but those under which no failure is raised or asked for.
struct failure_listener {
    void (*on_failure)(void);
    struct failure_listener *next;
};

// Runs the listener at once if the job has failed already.
void failure_listen(struct failure_listener *listener);
// On return the listener is not running, and will not run. It need not have been listening.
void failure_unlisten(struct failure_listener *listener);
// For listeners: the first failure's message.
const char *failure_message(void);

// Once the job has failed, waits until it has failed on every PE, or half a second has passed since
// it did here. After that, no stray signal of this PE's can make a peer's new call succeed.
void failure_await_peers(void);
// Says that it has failed on every other PE, or that the job has no other.
void failure_note_peers_know(void);

// src/runtime calls these first in start-up, and last in the end. Outside them there is no job to
// fail, and failure_raise only returns its argument.
void failure_begin_job(void);
void failure_end_job(void);
