// The two kinds of memory that can lie behind the GPU heap. Only heap.c calls them, on the
// program's thread. `open` and `grow` are collective, and fail on all PEs or on none.
#pragma once

#include "alloc/heap.h"
#include "gpu/memory/view.h"

struct gpu_heap_memory {
    // Fills in the heap's segment, limit, granule and alignment. It rounds the origin up to the
    // granule, and grows the memory that far. Call `close` even after a failure.
    bool (*open)(struct heap *heap, const struct gpu_mode *mode);
    bool (*grow)(size_t extent);
    // Nothing uses the memory any more.
    void (*close)(void);
};

extern HIDDEN const struct gpu_heap_memory gpu_heap_pinned;
extern HIDDEN const struct gpu_heap_memory gpu_heap_device;

// The user's size, or else all of `memory`, in whole granules.
size_t gpu_heap_limit(size_t memory, size_t granule);
