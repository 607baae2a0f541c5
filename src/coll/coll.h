// The start and end of the collectives, and the world's barrier, for the layers above. src/runtime
// calls the first three functions, and src/gpu those for kernels. All run on the program's threads.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "coll/barrier.h"

// Bytes that the collectives need in the control segment, after CONTROL_RESERVED_BYTES.
size_t coll_control_bytes(void);

// Local. The engine runs, and the control segment is zeroed and reachable on every PE.
void coll_start(void);
// Local, after a barrier and while the engine still runs. Closes every team.
void coll_stop(void);

// Waits for every PE.
void coll_sync_all(const char *call);
// First completes the default context's operations, and what kernels have published.
void coll_barrier_all(const char *call);
// Whether the world's barrier can compare a word of each PE's, at no cost. It is the same on all.
bool coll_barrier_takes_tags(void);
// If so, this is coll_barrier_all, and returns whether the low 56 bits of the tags add up to what
// they would if all were this PE's. A PE in an untagged barrier counts with 0.
bool coll_barrier_all_tagged(const char *call, uint64_t tag);
// How many barriers of all PEs this one has passed, those inside other collectives included. It
// first waits for the world's collectives in the background.
uint64_t coll_world_barriers(void);

// Collective. Starts to run the barriers that kernels ask for with FERRY_OP_SYNC. `finished[team]`,
// in zeroed pinned memory, counts those that each of the first `n_teams` device teams has finished
// on this PE. Each ends with a flush of the PEs in `flushed`, which may be none: a read of their
// GPU heaps through their NICs, which completes only after the writes that those have taken.
void coll_start_device(uint64_t *finished, size_t n_teams, struct members flushed);
void coll_stop_device(void);
// Whether a kernel of this PE is waiting for such a barrier of the team.
bool coll_device_is_busy(int slot);
// The PE that it waits for, or -1. Any thread may ask.
int coll_device_awaited(uint64_t slot);
