// Starts and ends the library on this PE: every layer in turn, from the lowest. shmem_init and
// shmem_finalize call this, on the program's thread.
#pragma once

#include "base/status.h"

// Both are collective, and counted: only the first start and the last stop do more than a barrier.
// `call` is the user's call, for messages. A start that returns an error has been undone, and does
// not count.
enum status runtime_start(const char *call);
// Always counts. It waits for nobody once the job has failed, and returns that failure, which the
// last stop also clears.
enum status runtime_stop(const char *call);
