// Gives other GPUs and NICs access to this GPU's memory: peer access and dma-buf. src/gpu calls it
// on the program's threads, and never with the executor's driver.
#pragma once

#include "driver/cuda_types.h"
#include "driver/driver.h"

// The remedy for whatever a hidden GPU leads to.
#define SHOW_ALL_GPUS "let each PE see all GPUs of its node"

// What this PE's kernels can do to another GPU's memory, from the weakest.
enum gpu_peer_access {
    PEER_ACCESS_NONE,
    PEER_ACCESS_UNKNOWN, // neither CUDA nor NVML can say: mapping its memory may work
    PEER_ACCESS_STORES,
    PEER_ACCESS_ATOMICS
};

static inline enum gpu_peer_access weaker_access(enum gpu_peer_access a, enum gpu_peer_access b)
{
    return a < b ? a : b;
}

// Finds the visible device with this UUID. It is -1 for a hidden one: see hidden_gpus.h.
bool gpu_find_visible(const uint8_t uuid[GPU_UUID_BYTES], int *device);
// Finds the link between two visible devices.
bool gpu_peer_access_between(int device, int peer, enum gpu_peer_access *peer_access);

// Returns a dma-buf of the pages that hold the range and the range's offset in it, or -1.
int dmabuf_export(const void *address, size_t size, uint64_t *offset);

// Makes the program's synchronous copies into this allocation finish before they return, so that a
// NIC does not read it too early. It is for drivers before CUDA 12.1, which cannot do that for the
// whole context. cuMemCreate's memory has no such switch.
void gpu_make_copies_synchronous(const void *address);
