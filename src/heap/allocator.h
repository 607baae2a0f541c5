// Hands out offsets in a heap. It is deterministic, so PEs that make the same calls get the same
// offsets, and its records lie outside the heap, which may be GPU memory. It has no lock: only
// alloc/heap.c calls it, on the thread that makes the collective allocation.
//
// A heap grows in steps. Where each step is pinned apart, a CUDA copy cannot span two of them, so
// the steps are not `mergeable`: a boundary stays between them, which no block crosses.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Blocks start on, and are multiples of, this: no two share a cache line.
#define ALLOCATOR_GRAIN ((size_t)64)
#define ALLOCATOR_CLASSES 64
#define ALLOCATOR_FULL SIZE_MAX
// Smaller free ranges keep their pages, which are likely to be used again. glibc's malloc has the
// same upper bound on its mmap threshold.
#define ALLOCATOR_RELEASE_BYTES ((size_t)32 << 20)

struct allocator {
    // Unless NULL, is called for each free range of at least ALLOCATOR_RELEASE_BYTES that blocks
    // have used since it was last released.
    void (*release)(size_t offset, size_t length);
    size_t origin; // the lowest offset, from which alignment counts. `size` starts at it
    size_t size;
    size_t used;
    struct block *last;                    // of all blocks, in address order
    struct block *free[ALLOCATOR_CLASSES]; // by the logarithm of their size
    struct block **buckets;                // of taken blocks, by a hash of their offsets
    size_t n_buckets;
    size_t n_taken;
};

// A zeroed allocator is an empty one.
void allocator_clear(struct allocator *allocator);

// Grows to `size`. Unless `mergeable`, no block will span the old end.
void allocator_grow(struct allocator *allocator, size_t size, bool mergeable);

// Offers `join` each run of two or more steps that are wholly free, and removes the boundaries
// within those that it accepts. Returns whether it accepted all.
bool allocator_join_free_steps(struct allocator *allocator, bool (*join)(size_t start, size_t end));

// The size that the allocator has to grow to for a block to fit at its end, or SIZE_MAX. Unless
// `mergeable`, the block fits once the free steps have been joined.
size_t allocator_size_to_fit(const struct allocator *allocator, size_t length, size_t alignment,
                             bool mergeable);

// Returns the block's offset, or ALLOCATOR_FULL. The alignment is a power of two.
size_t allocator_take(struct allocator *allocator, size_t length, size_t alignment);

// The length of the block that starts at `offset`, or 0 if none does.
size_t allocator_length(const struct allocator *allocator, size_t offset);

// These need the offset of a block. Resizing works in place or not at all.
void allocator_give_back(struct allocator *allocator, size_t offset);
bool allocator_resize(struct allocator *allocator, size_t offset, size_t length);
// The size that a mergeable allocator has to grow to for that resize to work, or SIZE_MAX.
size_t allocator_size_to_resize(const struct allocator *allocator, size_t offset, size_t length);
