// The grids of the library's kernel: how wide a launch is, and the device memory through which its
// blocks take turns (device/kernels/grid.cuh). gpu/runtime.c and stream.c call it, on the program's
// threads.
#pragma once

#include "driver/step_kernel.h"

// Follows gpu_job_gather. The memory is allocated with the GPU heap, as a later allocation could
// break a stream capture or stall behind a kernel.
bool stream_grids_create(void);
void stream_grids_destroy(void);

// The limit for a launch whose blocks wait. It is safe even if each fills a multiprocessor.
size_t stream_most_waiting_blocks(void);

// The grid that moves this much. `waits` says that its blocks may wait for other PEs or the proxy.
struct step_grid stream_grid_for(size_t bytes, bool waits);

// In zeroed device memory, for the launches that one key orders (driver/stream_order.h).
struct grid_state {
    _Alignas(128) uint64_t phase; // of ferry_launch, on a GPU's cache line of its own
    struct ferry_msg_pause pause;
};

// The state of the key with this stream_order_number, or NULL for a number that has none.
struct grid_state *stream_grid_state(size_t number);
