#include "coll/shape.h"

void shape_describe_overlap(const char *call, uint32_t kind, const void *dest, const void *source,
                            struct spans spans)
{
    const char *allowed = "";
    if (ferry_kind_is(kind, FERRY_SHAPE_IN_PLACE))
        allowed = ferry_kind_is(kind, FERRY_SHAPE_SOURCE_HAS_ALL)
                      ? ", or dest must be source or this PE's part of it"
                      : ", or the same";
    status_describe(call,
                    "dest (%p, %zu bytes) overlaps source (%p, %zu bytes); they must be apart%s",
                    dest, spans.dest, source, spans.source, allowed);
}

// Walks through both arrays in the order of their addresses, and skips what lies in between.
bool shape_strides_collide(const struct ferry_collective *what, int members)
{
    size_t elements = what->count * (size_t)members;
    size_t steps[] = {(size_t)what->dest_stride * what->width,
                      (size_t)what->source_stride * what->width};
    uintptr_t at[] = {(uintptr_t)what->dest, (uintptr_t)what->source};
    size_t passed[] = {0, 0};
    // The pattern of the two repeats within this many moves.
    size_t period = 2 * (min_size(steps[0], steps[1]) / what->width + 2);
    for (size_t move = 0; move < period && passed[0] < elements && passed[1] < elements; move++) {
        if (ferry_overlaps(at[0], what->width, at[1], what->width))
            return true;
        int behind = at[1] < at[0];
        size_t skipped = (at[!behind] - at[behind] - what->width) / steps[behind] + 1;
        passed[behind] += skipped;
        at[behind] += skipped * steps[behind];
    }
    return false;
}

enum status shape_check_blocks(const char *call, const struct team *team,
                               const struct ferry_collective *what)
{
    if (!what->dest_offsets || !what->dest_sizes || !what->source_offsets || !what->source_sizes)
        return status_fail(
            STATUS_INVALID, call,
            "an array of offsets or sizes is NULL; each needs an entry for every PE");
    if (ferry_blocks_collide(what, team->rank, team->size, 0, 1))
        return status_fail(STATUS_INVALID, call,
                           "a block of dest (%p) overlaps one of source (%p); they must be apart",
                           what->dest, what->source);
    return STATUS_OK;
}
