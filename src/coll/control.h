// Words of the control segment, the library's own symmetric memory, with which PEs signal one
// another. The barrier, the groups, src/msg and src/alloc use these, on host threads and in tasks.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "proxy/access.h"

// The offset of a word beside the doorbell. A PE sets its own before it leaves a collective
// (group.h) or a send that has failed, and before it lets its kernels run on.
#define CONTROL_GAVE_UP 56

// A transport that pins memory has not registered the spare team slots (slot.h), which lie beyond
// the segment's extent. The engine relays them, under another segment's name.
static inline struct symmetric control_at(size_t offset)
{
    size_t registered =
        atomic_load_explicit(&segments[SEGMENT_CONTROL].extent, memory_order_relaxed);
    return (struct symmetric){
        &segments[offset >= registered ? SEGMENT_CONTROL_RELAYED : SEGMENT_CONTROL], offset};
}

// Where this CPU sees that PE's copy, or NULL.
static inline void *control_mapped(size_t offset, int pe)
{
    return symmetric_mapped((struct symmetric){&segments[SEGMENT_CONTROL], offset}, pe);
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

// The program may reuse its buffers from here on, though node peers may still be reading them.
static inline void control_give_up(void)
{
    atomic_store_explicit((_Atomic uint64_t *)control_own(CONTROL_GAVE_UP), 1,
                          memory_order_relaxed);
    // Pairs with the fence in control_has_given_up: who reads the program's next stores sees this
    // one.
    atomic_thread_fence(memory_order_seq_cst);
}

// After reading a PE's memory: whether that may have been too late. The engine of a PE that has
// given up serves no get, so this concerns only a node peer.
static inline bool control_has_given_up(int pe)
{
    _Atomic uint64_t *gave_up = control_mapped(CONTROL_GAVE_UP, pe);
    atomic_thread_fence(memory_order_acquire); // pairs with the fence in control_give_up
    return gave_up && unlikely(atomic_load_explicit(gave_up, memory_order_relaxed));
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
    void *word = control_mapped(offset, pe);
    if (!word)
        return false;
    atomic_apply(word, op, NULL);
    doorbell_signal(pe, WAKE_FOR_LIBRARY);
    return true;
}
