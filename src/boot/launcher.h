// The launcher, through PMIx. It gives each PE its number and carries a unique ID from PE 0 to the
// others; everything after that runs over the tree. Wire-up calls this on the program's thread, but
// any thread may call launcher_thread and launcher_end_job.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "socket/key.h"

#define LAUNCHER_LIBRARY "libpmix.so.2"

// Loads PMIx. Returns NULL, or why this build or this machine has none.
const char *launcher_why_absent(void);

// For a process to which the environment offers PMIx. The connection lasts until the process ends,
// as it cannot be made again after it has been closed.
void launcher_connect(const char *call, int *pe, int *n_pes);

// These two are collective, and waits of boot/wait.h. After one has given up, the next call has to
// be of the same function, and goes on with that exchange.
//
// Returns, on PE 0, whether every PE passed the same key.
bool launcher_all_same(const char *call, struct key mine);
// Copies PE 0's bytes to the others. Returns false if it has given up.
bool launcher_broadcast(const char *call, void *bytes, size_t size);

// The thread on which PMIx waits for the launcher, or 0 if none is known.
pid_t launcher_thread(void);

// Says that this process is about to exit normally.
void launcher_disconnect(void);
// Says that the whole job is ending with `status`. With `kill_others`, some PEs may not know that,
// and unless the status is 0 the launcher is asked to kill them.
void launcher_end_job(int status, bool kill_others);
