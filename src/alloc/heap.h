// Symmetric heaps: the collective allocation behind shmem_malloc and shmemg_malloc. A heap is a
// segment that grows, and an allocator of offsets in it. Those two parts are in src/heap, where
// nothing is collective. This adds what all PEs do together: barriers, growth and key exchange.
//
// src/api allocates, src/runtime starts the host heap, and src/gpu supplies the GPU heap's backing.
// All run on the application thread that makes the collective call, so there is no lock.
#pragma once

#include "base/status.h"
#include "heap/allocator.h"
#include "heap/segment.h"

struct heap;

// What differs between host memory and the GPU's.
struct heap_backing {
    // Collective: makes the segment's extent `extent` on every PE, or returns false on every PE.
    bool (*grow)(struct heap *heap, size_t extent, struct net_reason *why);
    // Local, and finished on return.
    void (*zero)(void *dest, size_t length);
    void (*copy)(void *dest, const void *source, size_t length);
    // Optional and local: gives the pages of a free range back to the system.
    void (*release)(size_t offset, size_t length);
};

struct heap {
    const char *name;     // "host heap"
    const char *variable; // the setting that sizes it
    const struct heap_backing *backing;
    struct segment *segment;
    size_t origin;      // of its blocks in the segment. What lies below is the library's
    size_t limit;       // the most it may grow to: the same on every PE
    size_t granule;     // extents are multiples of this
    size_t alignment;   // of the origin on every PE, and so the most that a block can ask for
    bool fixed;         // the user set its size: it grows to the limit in one step
    bool starts_zeroed; // new memory reads as zero
    // NULL if a block may span two steps of growth (see heap/allocator.h). Otherwise collective:
    // merges the free steps in this range into one, or returns false on every PE.
    bool (*join)(size_t start, size_t end);

    struct allocator allocator;
    size_t high_water; // no block has ever reached beyond this
};

// The caller has filled in every member above `allocator`.
void heap_open(struct heap *heap);
void heap_close(struct heap *heap);

// These are collective, with the standard's barriers. A pointer that is no block is refused, and
// arguments that differ between PEs fail the job. After any error `*block` is NULL. So it is on
// every PE if the heap is full, which is STATUS_NO_MEMORY where errors return, and otherwise only
// printed. An alignment of 0 asks for the default.
enum status heap_allocate(const char *call, struct heap *heap, size_t size, size_t alignment,
                          bool zero, void **block);
enum status heap_reallocate(const char *call, struct heap *heap, void *old, size_t size,
                            void **block);
// In a failed job this does nothing.
enum status heap_free(const char *call, struct heap *heap, void *block);

extern HIDDEN struct heap host_heap;

// Collective. The engine need not run yet.
void host_heap_start(void);
void host_heap_stop(void);

// Collective: the most host memory that every PE can have at once.
size_t host_memory_share(void);
