// What tests can ask of the stand-in for libcuda, on any thread. It is stricter than a GPU: a call
// that breaks the driver's rules ends the process, where a real driver might return an error or
// carry on.
//
// FERRY_TEST_GPU lists, with commas, what to change about its eight GPUs:
//   old (CUDA 11.4), no-device, no-vmm, no-export, no-ipc, no-gpudirect, no-dmabuf, no-p2p,
//   no-p2p-atomics, no-peermem (NICs cannot register GPU memory), no-gdrcopy, small-bar (16 MiB),
//   small (64 MiB), unordered (NIC writes need a flush), owner-order and all-order (only other GPUs
//   need one, or none; they override unordered), mps, host-atomics, moves-pinned (kernels see other
//   addresses), fabric (cuMemCreate can give fabric handles), wide (the driver reports an H100's
//   132 multiprocessors), no-stream-id (as before CUDA 12), chain (a GPU maps only its neighbours).
// These are about the GPUs that CUDA_VISIBLE_DEVICES hides, which NVML sees and CUDA can map:
//   no-nvml, cgroup (neither can), mig (the same, and NVML does not know the visible ones either),
//   cuda-11.8 (only CUDA IPC can map them, and the driver lacks later functions), no-hidden-p2p
//   (nothing can, whatever NVML says).
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define STANDIN_API __attribute__((visibility("default")))

// Makes the nth call from now fail, counting from 1. With a name, only that function's calls count.
// An nth of 0 cancels that.
STANDIN_API void standin_fail(const char *name, int nth);
// The function that was made to fail, or NULL.
STANDIN_API const char *standin_failed(void);
// How often that function has been called, or with NULL any.
STANDIN_API long standin_calls(const char *name);
// Allocations, mappings, pins, streams and the like that have yet to be released.
STANDIN_API long standin_live_objects(void);

// The program's side: cudaSetDevice, cudaGetDevice (-1 for none), cudaMalloc, cudaFree,
// cudaMallocManaged, cudaMallocHost and cudaFreeHost.
STANDIN_API void standin_set_device(int ordinal);
STANDIN_API int standin_device(void);
STANDIN_API void *standin_allocate(size_t size);
STANDIN_API void standin_release(void *memory);
STANDIN_API void *standin_allocate_managed(size_t size);
STANDIN_API void *standin_allocate_pinned(size_t size);
STANDIN_API void standin_release_pinned(void *memory);
// cuCtxSetFlags and cuCtxGetFlags.
STANDIN_API void standin_set_context_flags(unsigned flags);
STANDIN_API unsigned standin_context_flags(void);

// The same for virtual memory. standin_map makes one allocation with cuMemCreate, maps it in a
// reservation for the current device, and releases its handle.
STANDIN_API char *standin_reserve(size_t size);
STANDIN_API void standin_map(char *start, size_t size, unsigned handle_types, bool gpudirect);
// The same with host memory, to which the CPU and the device have access only if they are given it.
STANDIN_API void standin_map_host(char *start, size_t size, bool for_cpu, bool for_gpu);
STANDIN_API void standin_unmap(char *start);
// Unmaps what is left in the reservation, and frees it.
STANDIN_API void standin_unreserve(char *start);

// Where any thread may touch a range that kernels can use, device or pinned. Otherwise NULL.
STANDIN_API void *standin_view(const void *address, size_t length);
// The same for a NIC: NULL unless it could register this device memory.
STANDIN_API void *standin_bus_address(const void *address, size_t length, bool has_dmabuf);

#ifdef __cplusplus
}
#endif
