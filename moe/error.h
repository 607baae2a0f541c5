// The library's errors. Each is printed once, where its cause is known, and kept for the calling
// thread's ferry_moe_last_error. All of the host code uses this, on the program's threads.
#pragma once

#include "exchange.h"

#define MESSAGE_BYTES 320

// Names this thread's call in the messages that follow.
void enter_call(const char *call);
const char *entered_call(void);

// Prints the message, keeps it for ferry_moe_last_error, and returns `result`.
__attribute__((format(printf, 2, 3))) int fail(int result, const char *format, ...);

// The result for an error of the back end, or for none.
int cuda_result(int error);

// FERRY_MOE_JOB_FAILED if the job has failed. The program has asked that this is not printed.
int job_result(void);

// Sets ferry_moe_last_error, for an error that was printed earlier.
void restore_message(const char *kept);

// Whether the size that leads a caller's struct has been set.
int check_size(size_t size, const char *name);

// Copies a caller's struct, which may be an earlier or later version's.
int read_versioned(void *to, size_t size, const void *from, const char *name);
