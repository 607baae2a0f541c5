// Starts and stops everything in src/gpu: the device, the GPU heap, and the state that kernels
// read. src/api and src/runtime call it on the program's thread.
//
// Of the folders here, memory/ has the heap, registered buffers and the access modes. serve/
// carries out peers' requests on device memory. kernels/ has the state that the program's kernels
// read, and their reports. streams/ has the calls on streams, and host/ the host's blocking calls
// on GPU memory.
#pragma once

#include <stdbool.h>

#include "alloc/heap.h"
#include "base/compiler.h"
#include "base/status.h"

// Collective, and does nothing once it has succeeded. Starts on the device that is now current.
// If some PE cannot start, all return that with everything undone, and the job goes on. The last
// runtime_stop undoes it.
enum status gpu_runtime_start(const char *call);

// The same for a call that can do without. Where errors do not return, PE 0 prints the failure.
enum status gpu_runtime_try_start(const char *call);

// gpu_runtime_start with the driver of that shmemx_gpu, whatever the program is linked with.
enum status gpu_runtime_start_as(const char *call, int kind);

bool gpu_runtime_is_started(void);

// Whether the program has selected a device, so that starting the heap would take the right one.
bool gpu_runtime_device_is_chosen(void);

// Local, between wire-up and the transport's start. Tells the executor of the job's PEs. On a real
// GPU that the program has already selected, it tells the transports of that GPU instead, so that
// they take the nearest NIC.
void gpu_runtime_prepare(void);

extern HIDDEN struct heap gpu_heap;
