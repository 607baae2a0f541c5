// The failure of the whole job: a PE is lost, or a call was given up half done. By default that
// ends the process. Where src/api has asked that errors return, the job is only marked as failed,
// and stays so until it is finalized. Every layer calls this, on any thread.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/status.h"

// src/api's decision, for the threads that have no caller to return to.
void failure_set_returns(bool returns);
bool failure_returns(void);

// Makes the job fail with the thread's status_message, unless it has failed already. Returns the
// first cause, as failure_status does. Safe with any lock held.
enum status failure_raise(enum status cause) COLD;

// The two steps in one: return job_fail(STATUS_PEER_LOST, call, "...").
#define job_fail(cause, ...) failure_raise(status_fail(cause, __VA_ARGS__))

extern HIDDEN _Atomic enum status failure_cause;

// For fast paths. It is true from before any wait has ended, or any operation been dropped, for it.
static inline bool job_has_failed(void)
{
    return unlikely(atomic_load_explicit(&failure_cause, memory_order_relaxed));
}

// STATUS_OK, or else the job's first failure, which it also describes as an error of `call`.
enum status failure_status(const char *call);
