// The active messages with which one PE's engine asks another's to perform an operation: atomics
// that the NIC does not do, puts and gets that are strided or on memory that the transport cannot
// reach, and runs of small operations. path.c, run.c and access.c send them, and serve.c handles
// them. Both sides run under their shard's lock.
#pragma once

#include <stdint.h>

#include "heap/segment.h"
#include "net/net.h"

// Only the first AM_TRANSFER_BYTES travel for a put or a get. A put's data follows them, and a
// get's length is that of the reply that it asks for. With a `width` it is strided, and
// AM_ATOMIC_BYTES travel: the data is blocks of that size, which lie `step` apart in the segment.
struct am_header {
    union {
        struct {
            uint8_t kind;   // enum request_kind
            uint8_t atomic; // enum ferry_atomic
            uint8_t width;
            uint8_t is_run;
            uint32_t segment;
        };
        uint64_t op_word; // those fields as one: loading a word just stored in parts stalls
    };
    uint64_t offset;
    union {
        uint64_t operand;
        uint64_t step;
    };
    uint64_t comparand; // sent only for a compare-swap
};

#define AM_TRANSFER_BYTES offsetof(struct am_header, operand)
#define AM_ATOMIC_BYTES offsetof(struct am_header, comparand)
#define AM_LONGEST_BLOCK UINT8_MAX

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a word's low bits are its first bytes");

// A header's first word: what is to be done, and in which segment.
static inline uint64_t am_op_word(unsigned kind, uint32_t segment, unsigned atomic, unsigned width)
{
    return kind | atomic << 8 | width << 16 | (uint64_t)segment << 32;
}

// A run is one active message for several operations with the same `op_word`: puts of up to 8
// bytes, or atomics that neither compare nor reply. One run_item for each follows the `op_word`.
struct run_item {
    uint64_t offset;
    uint64_t value;
};

// Sets `is_run` in an `op_word`.
#define AM_RUN (UINT64_C(1) << 24)

static inline bool segment_takes_runs(const struct segment *segment)
{
    return segment->domain == DOMAIN_CPU && !segment->device && !segment->serve;
}

// The handler that each endpoint calls for an active message that has arrived.
net_am_handler am_serve;
