// The allocations under a buffer of the program's device memory, and how another process maps them.
// One of cudaMalloc goes by CUDA IPC. Those of cuMemCreate, of which a buffer may span many, go as
// descriptors or fabric handles. src/gpu/memory calls this on the program's threads, and
// never with the executor's driver.
#pragma once

#include "driver/cuda_types.h"
#include "driver/vmm.h"

struct allocation {
    char *base;
    size_t size;
};

static inline char *allocation_end(struct allocation allocation)
{
    return allocation.base + allocation.size;
}

// For cuMemCreate's memory, this finds one mapping, and not the whole reservation.
bool allocation_find(const void *address, struct allocation *found);

// For after a NIC or GDRCopy has refused a range. If the memory was not allocated for those, this
// fails, and adds that to gpu_error.
bool allocations_allow_gpudirect(const char *address, size_t size);

enum export_kind {
    EXPORT_IPC,
    EXPORT_DESCRIPTOR,
    EXPORT_FABRIC
};

// An allocation, in a form that another process of this machine can map.
struct exported_allocation {
    size_t size;
    enum export_kind kind;
    union {
        struct cuda_ipc_handle ipc;
        struct cuda_fabric_handle fabric;
    };
};

// Only EXPORT_DESCRIPTOR sets `descriptor`, which the caller closes. A failure's text has a remedy.
bool allocation_export(struct allocation allocation, struct exported_allocation *exported,
                       int *descriptor);

// Another process's allocations, side by side as they are there. Zeroed, it has none.
struct imported_range {
    char *base;
    struct vmm_range virtual; // unused with CUDA IPC
};

// Maps the next of the allocations that together take `span` bytes.
bool imported_range_append(struct imported_range *range, size_t span,
                           const struct exported_allocation *exported, int descriptor);
// Call it even after a failure.
void imported_range_close(struct imported_range *range);
