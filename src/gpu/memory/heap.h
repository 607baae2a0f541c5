// Opens the GPU heap in the best access mode. gpu/runtime.c calls it, on the program's thread.
// src/alloc then allocates from the heap, and grows it through heap_memory.h.
#pragma once

#include <stdbool.h>

// The library's own blocks. They lie below the heap's origin, so the program cannot allocate or
// address them, and SHMEM_DEVICE_SYMMETRIC_SIZE leaves them out. heap.c has their sizes.
enum gpu_library_block {
    GPU_BLOCK_BARRIERS,
    GPU_BLOCK_TEAMS,
    GPU_BLOCK_STAGING,
    GPU_BLOCK_ARENA,
    GPU_LIBRARY_BLOCKS
};

// Collective: opens `gpu_heap` in the first access mode that works on every PE.
bool gpu_heap_open(const char *call);
void gpu_heap_close(void);

// A block is symmetric, aligned to 256 bytes, and zero on every PE once the heap is open. One of no
// bytes is NULL.
void *gpu_library_block(enum gpu_library_block block);
