// Turns what kernels write to their mailbox in pinned memory into messages. An engine task polls
// for errors, timeouts and a global exit, and fails or ends the job. Once the job has failed, this
// also ends the kernels' waits. src/diag asks about long waits, on the
// watchdog's thread.
#pragma once

#include "ferry/device_state.h"
#include "proxy/long_wait.h"

// Start and stop the polling. For state.c. The claims are in device memory.
void gpu_reports_watch(struct ferry_device_mailbox *mailbox, struct ferry_device_claims *claims);
void gpu_reports_unwatch(void);

// How many nanoseconds a kernel has been waiting, or 0. Fills in the call and text of `record`,
// unless that is NULL.
uint64_t gpu_reports_stall(struct wait_record *record);
