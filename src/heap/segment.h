// Segments: the ranges of memory that PEs can reach in one another. A symmetric address is a
// segment and an offset, the same on every PE.
//
// src/heap holds each PE's own records of that memory: segments, keys, and the allocator of
// offsets. Nothing in it is collective. src/alloc builds on it, and has the collective steps:
// exchanging keys, growing a heap, and shmem_malloc.
//
// src/alloc, src/gpu and src/runtime create, grow and destroy segments, on application threads. Any
// thread may look one up, with no lock: API calls do, and so does the engine.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"
#include "base/status.h"
#include "base/strided.h"
#include "ferry/ring.h"
#include "net/net.h"

enum segment_id {
    SEGMENT_HOST,
    SEGMENT_STATIC,
    SEGMENT_GPU,
    SEGMENT_CONTROL,         // the library's own: doorbells, then the state of collectives
    SEGMENT_CONTROL_RELAYED, // the same memory, for the part of it that is not registered
    SEGMENT_FIRST_REGISTERED
};

// Who performs a segment's atomics: one choice for all PEs, as CPUs, NICs and GPUs are not atomic
// with one another. In the first two, every atomic on an unmapped word is an active message.
enum atomic_domain {
    DOMAIN_CPU,    // any CPU that maps the word, otherwise the target's proxy
    DOMAIN_SERVER, // the target's proxy alone, through the segment's `serve` callback
    DOMAIN_NIC,    // the target's NIC for 64-bit load, add and compare-swap; `serve` for the rest
    DOMAIN_GPU     // GPU instructions: never the engine
};

enum request_kind {
    REQUEST_PUT,
    REQUEST_GET,
    REQUEST_ATOMIC
};

// Work on this PE's memory that a peer's engine asked for, already checked against the segment.
struct request {
    enum request_kind kind;
    size_t offset;
    size_t length; // for an atomic, its width
    // Unless `block` is 0, a put or a get is strided: in the segment its bytes are blocks of that
    // size, `step` apart. They are packed in the payload or the reply.
    size_t block;
    size_t step;
    enum ferry_atomic atomic;
    uint64_t operand;
    uint64_t comparand;
    const void *payload; // a put's data; it may have moved when the request is offered again
    void *reply;         // for a get's data or an atomic's old value, or NULL; it too may move
};

// The copy that a strided request asks for.
static inline struct strided request_shape(const struct request *request)
{
    ptrdiff_t packed = (ptrdiff_t)request->block, step = (ptrdiff_t)request->step;
    bool is_put = request->kind == REQUEST_PUT;
    return (struct strided){request->block, request->length / request->block,
                            is_put ? step : packed, is_put ? packed : step};
}

struct segment {
    char *base;
    _Atomic size_t extent; // usable bytes, which only grow; 0 while the segment does not exist
    // The extent as the inline look-ups see it. FERRY_CHECK, FERRY_STATS and FERRY_TRACE keep it at
    // 0, which sends every call down the slow path, through symmetric_check. That way the fast
    // path needs no test for them.
    _Atomic size_t quick_extent;
    size_t origin; // what lies below this offset is the library's, and the program may not name it
    // By PE: where this CPU sees that PE's copy, or NULL. Always NULL for device memory.
    char **mapped;

    uint32_t id;
    enum atomic_domain domain;
    bool device; // `base` is GPU memory, which the CPU must not touch
    // The transport cannot reach it, so puts and gets travel as active messages. The target's
    // engine performs them, through `serve` if that is set.
    bool relayed;
    // A buffer that this PE alone has registered, and so only ever the local side of an operation.
    // Such segments take their ids from the top.
    bool local_only;
    // Performs a request where plain CPU accesses will not do, or is NULL. It runs under a shard's
    // lock. After NET_LATER the request is offered again: `*state` is NULL the first time, and
    // keeps its value between offers.
    enum net_status (*serve)(struct segment *segment, const struct request *request, void **state);

    struct key_table *keys;     // NULL where nothing is registered
    struct block_table *blocks; // of a heap under FERRY_CHECK, and otherwise NULL
};

// A symmetric address.
struct symmetric {
    struct segment *segment;
    size_t offset;
};

extern HIDDEN struct segment segments[FERRY_MAX_SEGMENTS];

// Starts a segment with no extent and no mapped PE. The caller then sets the fields it needs.
struct segment *segment_create(uint32_t id, void *base);
struct segment *segment_create_local_only(uint32_t id, void *base);
// No other thread may be using it: while the engine runs, call engine_destroy_segment.
void segment_destroy(struct segment *segment);

// Publishes the extent to other threads. The keys of the new part must be in place.
void segment_set_extent(struct segment *segment, size_t extent);

static inline size_t segment_extent(const struct segment *segment)
{
    // Pairs with the release in segment_set_extent.
    return atomic_load_explicit(&segment->extent, memory_order_acquire);
}

static inline bool segment_holds(const struct segment *segment, size_t offset, size_t length)
{
    size_t extent = segment_extent(segment);
    return offset < extent && length <= extent - offset;
}

// Whether `length` bytes are one or more whole blocks, which lie in the segment at `step` apart.
static inline bool segment_holds_strided(const struct segment *segment, size_t offset,
                                         size_t length, size_t block, size_t step)
{
    return length > 0 && length % block == 0 &&
           segment_holds(segment, offset, strided_span(block, length / block, step));
}

// Finds the segment that holds the whole range. Without one, the result's segment is NULL.
struct symmetric symmetric_lookup(const void *address, size_t length);

// The same for the local side of an operation, which may also lie in a local_only segment, or below
// a segment's origin.
struct symmetric segment_lookup_local(uintptr_t address, size_t length);

// symmetric_check's work. Its result comes in registers, and has no segment after an error.
struct symmetric symmetric_examine(const char *call, const void *address, size_t length);

// Finds a program's range, or says why it is not symmetric. Under FERRY_CHECK, one in a heap also
// has to lie within a block.
ALWAYS_INLINE enum status symmetric_check(const char *call, const void *address, size_t length,
                                          struct symmetric *at)
{
    *at = symmetric_examine(call, address, length);
    return likely(at->segment) ? STATUS_OK : STATUS_INVALID;
}

// Under FERRY_CHECK, refuses a call's local buffer that lies in a heap but not within a block.
enum status segment_check_local(const char *call, const void *address, size_t length);

ALWAYS_INLINE bool segment_holds_quickly(enum segment_id id, const void *address, size_t length,
                                         struct symmetric *at)
{
    *at = (struct symmetric){&segments[id], (uintptr_t)address - (uintptr_t)segments[id].base};
    // Pairs with the release in segment_set_extent.
    size_t extent = atomic_load_explicit(&segments[id].quick_extent, memory_order_acquire);
    return at->offset < extent && length <= extent - at->offset;
}

// Looks inline in the host heap and static data. After false, ask symmetric_check.
ALWAYS_INLINE bool symmetric_find_quickly(const void *address, size_t length, struct symmetric *at)
{
    return likely(segment_holds_quickly(SEGMENT_HOST, address, length, at)) ||
           likely(segment_holds_quickly(SEGMENT_STATIC, address, length, at));
}

// symmetric_check, with the common segments inline.
ALWAYS_INLINE enum status symmetric_find(const char *call, const void *address, size_t length,
                                         struct symmetric *at)
{
    return symmetric_find_quickly(address, length, at) ? STATUS_OK
                                                       : symmetric_check(call, address, length, at);
}

// Where this CPU sees the location on `pe`, or NULL.
static inline void *symmetric_mapped(struct symmetric at, int pe)
{
    char *base = at.segment->mapped[pe];
    return base ? base + at.offset : NULL;
}
