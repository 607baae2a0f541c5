// Checks a ferry_moe_shape_t, and derives the sizes and offsets that do not depend on which members
// share a node. The program's thread calls it, in ferry_moe_create and ferry_moe_workspace_size.
#pragma once

#include "base/compiler.h"
#include "exchange.h"

struct shape {
    struct layout layout;
    int channels;
    int32_t *expert_slots; // by expert
    size_t workspace_bytes;
};

// The caller frees `expert_slots`, unless this fails.
int shape_read(const ferry_moe_shape_t *given, int members, struct shape *shape);

// A hash, by which members check that their shapes are the same.
uint64_t shape_digest(const struct shape *shape);

struct record_format record_format(const struct layout *layout, size_t payload, size_t scales);
struct record_format quantised_format(const struct layout *layout, int format);

// The bytes in an element of a type, or 0 unless it is floating-point.
size_t type_size(int type);

// The words of device memory that a tally (kernels/tally.cuh) needs: none if it fits shared memory.
static inline size_t spilled_tally_words(const struct layout *layout)
{
    bool spills = layout->mode == FERRY_MOE_DECODE && TALLY_WORDS(layout) > SHARED_TALLY_WORDS;
    return spills ? (size_t)TALLY_WORDS(layout) : 0;
}

// Takes the next `bytes` of a block that is being laid out, and returns their offset.
static inline size_t carve(size_t *used, size_t bytes)
{
    size_t offset = *used;
    *used += round_up(bytes, 256);
    return offset;
}
