// What libferry exports of its teams, its log, its cores and its grids for the MoE library. It is
// no part of the ABI. MoE's entry points call it on the program's threads.
#pragma once

#include <shmem.h>

// For the program's thread: shmem_team_sync, but a hang report says that it waits in `call`.
// It does nothing in a failed job.
__attribute__((visibility("default"))) void ferry_private_team_sync(const char *call,
                                                                    shmem_team_t handle);

// Waits for the device's kernels, within the thread's timeout and interrupt check.
__attribute__((visibility("default"))) void ferry_private_await_kernels(const char *call);

// That timeout, as kernels take it.
__attribute__((visibility("default"))) uint32_t ferry_private_timeout_ms(void);

// With the GPU heap open: how many of a launch's blocks may wait for other PEs without end.
__attribute__((visibility("default"))) int ferry_private_waiting_blocks(void);

// The PE's share of its machine's cores, rounded down, and so perhaps 0.
__attribute__((visibility("default"))) int ferry_private_own_cores(void);

// Prints a line as log_notice does: from any thread, at any time, with no stdio lock or SIGPIPE.
__attribute__((visibility("default"))) void ferry_private_log(const char *text);
