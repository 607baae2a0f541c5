// Words of the control segment, the library's own symmetric memory, with which PEs signal one
// another. The barrier, the groups, src/msg and src/alloc use these, on host threads and in tasks.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "proxy/access.h"

// The offset of a word beside the doorbell. A PE sets its own before it leaves a collective that
// has failed (group.h).
#define CONTROL_GAVE_UP 56

static inline struct symmetric control_at(size_t offset)
{
    return (struct symmetric){&segments[SEGMENT_CONTROL], offset};
}

// This PE's copy, which is there even when no PE is mapped.
static inline void *control_own(size_t offset)
{
    return segments[SEGMENT_CONTROL].base + offset;
}

// Reads a word of this PE's copy.
static inline uint64_t control_read(size_t offset)
{
    // Pairs with the write in control_try_direct, or with the engine's on behalf of a peer.
    uint64_t value =
        atomic_load_explicit((_Atomic uint64_t *)control_own(offset), memory_order_acquire);
    tsan_acquire(TSAN_FROM_NETWORK);
    return value;
}

static inline struct atomic_op control_set(uint64_t value)
{
    return (struct atomic_op){FERRY_ATOMIC_SWAP, sizeof(uint64_t), value, 0};
}

static inline struct atomic_op control_increment(void)
{
    return (struct atomic_op){FERRY_ATOMIC_ADD, sizeof(uint64_t), 1, 0};
}

// Applies `op` to the word on `pe` and signals that PE's doorbell, or returns false if it is not
// mapped.
ALWAYS_INLINE bool control_try_direct(int pe, size_t offset, struct atomic_op op)
{
    void *word = symmetric_mapped(control_at(offset), pe);
    if (!word)
        return false;
    atomic_apply(word, op, NULL);
    doorbell_signal(pe, WAKE_FOR_LIBRARY);
    return true;
}
