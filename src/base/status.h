// The one type in which a failure travels up to src/api, which decides whether it ends the job
// (entry.h). Whoever knows the cause writes the message, which stays with the thread. Every layer
// calls this, on any thread.
#pragma once

#include "base/compiler.h"
#include "ferry/shmemx_error.h"

// A message with its zero byte, as "call: cause; remedy".
#define STATUS_MESSAGE_BYTES 3072

enum status {
    STATUS_OK = SHMEMX_SUCCESS,
    STATUS_INVALID = SHMEMX_ERROR_INVALID,
    STATUS_NO_MEMORY = SHMEMX_ERROR_NO_MEMORY,
    STATUS_TIMEOUT = SHMEMX_ERROR_TIMEOUT,
    STATUS_INTERRUPTED = SHMEMX_ERROR_INTERRUPTED,
    STATUS_PEER_LOST = SHMEMX_ERROR_PEER_LOST,
    STATUS_ABORTED = SHMEMX_ERROR_ABORTED,
    STATUS_SYSTEM = SHMEMX_ERROR_SYSTEM
};

// `call` is the user's call that the message is about, or NULL for none. The arguments may include
// status_message().
void status_describe(const char *call, const char *format, ...) PRINTF_LIKE(2) COLD;
const char *status_message(void);

// For a status from a layer that does not know the user's call. Puts `call` before the message,
// unless that names one already, and returns `status`.
enum status status_in_call(enum status status, const char *call) COLD;

// Writes the message, and yields `status`: return status_fail(STATUS_INVALID, call, "..."). It is
// a macro so that the compiler sees that the caller leaves its fast path.
#define status_fail(status, ...) (status_describe(__VA_ARGS__), (status))
