// Finds the links to GPUs that CUDA_VISIBLE_DEVICES hides. CUDA can map their memory but answers no
// question about them, so this asks NVML, which the variable does not affect. gpu/job.c and
// gpu/probe.c call it on the program's thread, once libcuda is loaded.
#pragma once

#include "driver/sharing.h"

// With PEER_ACCESS_UNKNOWN, these leave the cause and a remedy in gpu_error.
enum gpu_peer_access hidden_gpu_access(const uint8_t from[GPU_UUID_BYTES],
                                       const uint8_t to[GPU_UUID_BYTES]);
// The weakest link to the machine's other GPUs. It is unknown if NVML sees none.
enum gpu_peer_access hidden_gpus_weakest_access(const uint8_t from[GPU_UUID_BYTES]);

// Closes NVML, if those have opened it.
void hidden_gpus_stop(void);
