// Finds out how the job was started, and connects this PE to the others. boot.c calls this on the
// program's thread, and so do repeated calls of shmem_init and nvshmemx_init_attr.
#pragma once

#include <stdbool.h>

#include "base/status.h"
#include "socket/key.h"

// Fills in job.pe and job.n_pes, and starts the failure monitor if there are other PEs. The sockets
// of a job that has not failed outlast join_leave. A later call reuses them unless
// boot_use_unique_id or the environment has named another job. Returns the key that the job's PEs
// share.
struct key join_job(const char *call);
// Waits for the other PEs, unless the job fails, and stops the monitor. Also for a start that has
// failed before join_job.
void join_leave(void);

// For a repeated start while the library runs, which cannot change jobs: these refuse a
// start that names another. The second is collective. It accepts any ID, if every PE passes the
// same one with its present rank and size.
enum status join_check_same_environment(const char *call);
enum status join_check_same_job(const char *call, const char *id, int pe, int n_pes);

// Closes what a forked child has inherited.
void join_forget(void);
