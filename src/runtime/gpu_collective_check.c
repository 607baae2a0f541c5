#include "runtime/gpu_collective_check.h"

#include "base/log.h"
#include "coll/algorithm.h"

static const struct shape {
    bool rooted;
    bool dest_has_all; // a block for each member
    bool source_has_all;
    bool apart; // it has no form in place
} shapes[] = {
    [FERRY_COLLECTIVE_BROADCAST] = {.rooted = true},
    [FERRY_COLLECTIVE_FCOLLECT] = {.dest_has_all = true},
    [FERRY_COLLECTIVE_GATHER] = {.rooted = true, .dest_has_all = true},
    [FERRY_COLLECTIVE_SCATTER] = {.rooted = true, .source_has_all = true, .apart = true},
    [FERRY_COLLECTIVE_ALLTOALL] = {.dest_has_all = true, .source_has_all = true, .apart = true},
    [FERRY_COLLECTIVE_REDUCE_ROOT] = {.rooted = true},
    [FERRY_COLLECTIVE_REDUCE_SCATTER] = {.source_has_all = true},
    [FERRY_COLLECTIVE_EXSCAN] = {0},
};

static size_t strided_span(const char *call, size_t elements, ptrdiff_t stride, size_t width)
{
    size_t step = buffer_length(call, (size_t)stride, width);
    return elements ? buffer_length(call, elements, step) - step + width : 0;
}

static struct spans check_strided(const char *call, const struct team *team,
                                  const struct ferry_collective *c)
{
    if (c->dest_stride < 1 || c->source_stride < 1)
        fatal(call, "the strides are %td and %td, and each must be at least 1", c->dest_stride,
              c->source_stride);
    size_t elements = buffer_length(call, (size_t)team->size, c->count);
    struct spans spans = {strided_span(call, elements, c->dest_stride, c->width),
                          strided_span(call, elements, c->source_stride, c->width)};
    // Strided arrays may interleave.
    if ((c->dest_stride == 1 && c->source_stride == 1) || c->dest == c->source)
        buffer_require_apart(call, c->dest, spans.dest, c->source, spans.source, "");
    return spans;
}

static struct spans check_regular(const char *call, const struct team *team,
                                  const struct ferry_collective *c)
{
    struct shape shape = shapes[c->kind];
    if (shape.rooted)
        team_require_root(call, team, c->root);
    size_t block = buffer_length(call, c->count, c->width);
    struct spans spans = {
        buffer_length(call, shape.dest_has_all ? (size_t)team->size : 1, block),
        buffer_length(call, shape.source_has_all ? (size_t)team->size : 1, block)};
    size_t own = (size_t)team->rank * block;
    bool in_place = (uintptr_t)c->dest + (shape.dest_has_all ? own : 0) ==
                    (uintptr_t)c->source + (shape.source_has_all ? own : 0);
    if (shape.apart || !in_place)
        buffer_require_apart(call, c->dest, spans.dest, c->source, spans.source,
                             shape.apart ? "" : ", or this PE's block must be the same in both");
    return spans;
}

struct spans gpu_collective_check(const char *call, const struct team *team,
                                  const struct ferry_collective *collective)
{
    switch (collective->kind) {
    case FERRY_COLLECTIVE_ALLTOALL_STRIDED:
        return check_strided(call, team, collective);
    case FERRY_COLLECTIVE_COLLECT:
        return (struct spans){0, buffer_length(call, collective->count, collective->width)};
    case FERRY_COLLECTIVE_ALLTOALL_UNEVEN:
        if (collective->dest && collective->dest == collective->source)
            fatal(call, "dest and source are both %p; they must be apart", collective->dest);
        return (struct spans){0, 0};
    default:
        return check_regular(call, team, collective);
    }
}
