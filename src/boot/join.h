// Finds out how the job was started, and connects this PE to the others.
#pragma once

#include <stdbool.h>

#include "boot/key.h"

// Fills in job.pe and job.n_pes, and starts to watch the lifelines. The connections outlast
// boot_stop, and a later call takes them up again unless boot_use_unique_id has named another job.
// Returns the key that the job's PEs share.
struct key join_job(const char *call);

// Closes what a forked child has inherited.
void join_forget(void);
