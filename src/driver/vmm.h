// CUDA's virtual memory management, for the GPU heap in device memory: an address range is reserved
// up front, and mapped step by step from its start. gpu/memory/heap_device.c calls it, and
// allocations.c does for peers' buffers, in collective calls on the program's thread.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "driver/cuda_types.h"

struct vmm_range {
    char *base; // NULL while nothing is reserved
    size_t mapped;
    struct vmm_step *last;
    char *reservation;
    size_t reserved;
};

// Finds the granularity, of which all sizes and extents here are multiples.
bool vmm_granularity(size_t *granularity);

// `alignment` is a multiple of the granularity.
bool vmm_reserve(struct vmm_range *range, size_t size, size_t alignment);
// Unmaps what is left. Does nothing to a zeroed range.
void vmm_release(struct vmm_range *range);

// Fills the range up to `extent` with new memory of this GPU.
bool vmm_grow(struct vmm_range *range, size_t extent);
// Returns a descriptor of the latest step, for the caller to close, or -1.
int vmm_export_last(const struct vmm_range *range);
// These fill the range up to `extent` with a step that another process exported.
bool vmm_import(struct vmm_range *range, size_t extent, int descriptor);
bool vmm_import_fabric(struct vmm_range *range, size_t extent, struct cuda_fabric_handle exported);
// Unmaps the steps above `extent`.
void vmm_shrink(struct vmm_range *range, size_t extent);
