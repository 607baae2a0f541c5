// What the runtime needs of the collectives.
#pragma once

#include <stddef.h>
#include <stdint.h>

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

#define COLL_DEVICE_TEAM_WORLD 0

// Starts carrying out kernels' FERRY_OP_SYNC commands. `finished[team]`, in zeroed pinned memory,
// counts the barriers that each of the first `n_teams` device teams has finished on this PE.
void coll_start_device(uint64_t *finished, size_t n_teams);
void coll_stop_device(void);
