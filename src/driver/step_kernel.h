// Loads and launches the kernel that runs the calls on streams (device/kernels/steps.cu), on a GPU
// or on the executor. src/gpu calls it on the program's threads.
#pragma once

#include "kernels/step.h"

// With the GPU open. On a GPU it loads the kernel now, because a later load could wait behind a
// kernel that spins. After a failure only the calls on streams are unusable. A build without nvcc
// has no kernel, which is no failure until step_kernel_is_usable is asked.
bool step_kernel_start(const struct ferry_device_state *state);
void step_kernel_stop(void);

// Call this before each launch. After false, gpu_error has the cause.
bool step_kernel_is_usable(void);

struct step_grid {
    unsigned blocks, threads;
};

// Between the driver's enter and leave: queues the batch on the program's stream.
bool step_kernel_launch(const struct ferry_batch *batch, struct step_grid grid,
                        struct CUstream_st *stream);
