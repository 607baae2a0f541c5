// Plans this PE's part in the kernels' barriers of each team (device/barrier.cuh), and keeps their
// flags and counts. teams.c calls it, on whichever thread of the program opens or closes the team.
#pragma once

#include "coll/team.h"

// The size of GPU_BLOCK_BARRIERS.
size_t gpu_barriers_heap_bytes(void);

// Local, with the cliques gathered. Call gpu_barriers_destroy even after a failure.
bool gpu_barriers_create(void);
void gpu_barriers_destroy(void);

// Plans both the kernels' part and the proxy's.
bool gpu_barrier_open(struct team *team);
// Zeroes the slot's count and flags for its next team. No store to a flag is in flight then,
// because the barrier that it belongs to has waited for it.
bool gpu_barrier_close(int slot);

// The `barrier` of the team's ferry_device_team.
uint32_t gpu_barrier_of(const struct team *team);
// Once the predefined teams are open.
struct ferry_barrier_tables gpu_barrier_tables(void);

// Whether a kernel of this PE is waiting in a barrier of the team. It may be called at any time.
bool gpu_barrier_is_busy(const char *call, const struct team *team);
