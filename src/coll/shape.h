// The host's checks of a collective's arguments against its shape: the rules for its root, strides
// and overlap in ferry/collective_shape.h. The blocking collectives, on any memory, and those of
// streams call them on the program's thread. The checks are inline, so that
// a collective whose kind is a constant pays only for its own.
#pragma once

#include "coll/buffer.h"
#include "coll/team.h"
#include "ferry/collective_shape.h"

// From the first byte of each array to its last, as far as this PE's count and strides tell.
struct spans {
    size_t dest;
    size_t source;
};

void shape_describe_overlap(const char *call, uint32_t kind, const void *dest, const void *source,
                            struct spans spans) COLD;

// Whether an element of one strided array is also one of the other. They may interleave.
bool shape_strides_collide(const struct ferry_collective *what, int members);

// For the uneven all-to-all, where the CPU can read its offsets and sizes.
enum status shape_check_blocks(const char *call, const struct team *team,
                               const struct ferry_collective *what);

// The bytes from the first element of an array of `blocks` blocks to the end of its last.
ALWAYS_INLINE enum status shape_span(const char *call, const struct ferry_collective *what,
                                     size_t blocks, ptrdiff_t stride, size_t *span)
{
    if (buffer_length(call, what->count, what->width, span) ||
        buffer_length(call, blocks, *span, span))
        return STATUS_INVALID;
    if (what->kind != FERRY_COLLECTIVE_ALLTOALL_STRIDED || !*span)
        return STATUS_OK;
    enum status status = buffer_length(call, *span, (size_t)stride, span);
    *span -= (size_t)(stride - 1) * what->width;
    return status;
}

// `can_copy` says that the caller will copy the source of an all-to-all whose arrays overlap.
ALWAYS_INLINE enum status shape_check(const char *call, const struct team *team,
                                      struct ferry_collective what, bool can_copy,
                                      struct spans *spans)
{
    bool strided = what.kind == FERRY_COLLECTIVE_ALLTOALL_STRIDED;
    *spans = (struct spans){0};
    if (ferry_kind_is(what.kind, FERRY_SHAPE_ROOTED) &&
        unlikely((unsigned)what.root >= (unsigned)team->size))
        return status_fail(
            STATUS_INVALID, call,
            "root %d is out of range (0..%d); it counts within the team or active set, not the "
            "whole job",
            what.root, team->size - 1);
    if (strided && unlikely(what.dest_stride < 1 || what.source_stride < 1))
        return status_fail(STATUS_INVALID, call,
                           "the strides are %td and %td, and each must be at least 1",
                           (ptrdiff_t)what.dest_stride, (ptrdiff_t)what.source_stride);
    if (shape_span(call, &what, ferry_dest_blocks(what.kind, team->size), what.dest_stride,
                   &spans->dest) ||
        shape_span(call, &what, ferry_source_blocks(what.kind, team->size), what.source_stride,
                   &spans->source))
        return STATUS_INVALID;
    if (unlikely(ferry_arrays_collide(&what, spans->dest, spans->source, team->rank)) &&
        !(strided && (can_copy || !shape_strides_collide(&what, team->size)))) {
        shape_describe_overlap(call, what.kind, what.dest, what.source, *spans);
        return STATUS_INVALID;
    }
    return STATUS_OK;
}

// Enters a collective whose arguments have passed every check that this PE can make alone. From
// here on, giving up makes the job fail.
ALWAYS_INLINE void shape_arrive(const char *call, struct team *team, struct ferry_collective what)
{
    bool uneven = ferry_kind_is(what.kind, FERRY_SHAPE_UNEVEN);
    team_enter(team, call,
               (struct arguments){.root = what.root,
                                  .bytes = uneven ? 0 : what.count * what.width,
                                  .dest_stride = what.dest_stride,
                                  .source_stride = what.source_stride});
}

// A collective's arrays. One whose span is 0 has not been looked up.
struct arrays {
    struct buffer dest;
    struct buffer source;
    struct spans spans;
};

// A blocking collective on symmetric host memory begins with this. A call that it refuses has not
// been entered.
ALWAYS_INLINE enum status shape_enter(const char *call, struct team *team,
                                      struct ferry_collective what, struct arrays *arrays)
{
    arrays->dest = buffer_private(what.dest);
    arrays->source = buffer_private(what.source);
    struct spans *spans = &arrays->spans;
    if (shape_check(call, team, what, true, spans))
        return STATUS_INVALID;
    if (likely(what.count) &&
        (buffer_check(call, what.dest, spans->dest, &arrays->dest) ||
         buffer_check_source(call, what.source, spans->source, &arrays->source)))
        return STATUS_INVALID;
    shape_arrive(call, team, what);
    return STATUS_OK;
}

// The arguments of a blocking collective: its arrays, `count` elements of `size` bytes in a block,
// and any further fields.
#define COLLECTIVE(KIND, to, from, elements, size, ...)                                            \
    ((struct ferry_collective){FERRY_COLLECTIVE_##KIND, (uint32_t)(size), .dest = (to),            \
                               .source = (from), .count = (elements), __VA_ARGS__})
