// The staging pool, through which kernels' reductions and scans reach the members that are not
// mapped (device/staging.cuh). The proxy has to read and write it in place. So it is a block of the
// GPU heap where the transport reaches that, and otherwise pinned memory. heap.c and state.c call
// these, on the program's thread.
#pragma once

#include "ferry/device_state.h"
#include "gpu/memory/modes.h"

// The id of a pinned pool's segment. Registered buffers that are local only have those below it.
#define GPU_STAGING_SEGMENT (FERRY_MAX_SEGMENTS - 1)

// What the pool takes of a heap in that mode.
size_t gpu_staging_heap_bytes(const struct gpu_mode *mode);

// Fills in all of `pool` but its `turns`. The heap is open.
bool gpu_staging_create(struct ferry_staging_pool *pool);
void gpu_staging_destroy(void);
