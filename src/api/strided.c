// The entry points for strided and interleaved puts and gets, such as shmem_int_iput: blocks of
// elements, a fixed distance apart. They run on the program's thread.
#include <assert.h>

#include "api/route.h"

// As the caller gives it, in elements of `size` bytes.
struct pattern {
    ptrdiff_t dest_stride;
    ptrdiff_t source_stride;
    size_t block;
    size_t count;
    size_t size;
};

// One side of a transfer, in bytes.
struct side {
    ptrdiff_t step;
    size_t span;  // from the lowest byte to just past the highest
    size_t first; // the first block's place in the span: not 0 when the stride is negative
};

struct plan {
    size_t block;
    size_t count;
    struct side dest;
    struct side source;
};

static size_t magnitude(ptrdiff_t value)
{
    return value < 0 ? -(size_t)value : (size_t)value;
}

static struct side plan_side(const char *call, const struct plan *plan, ptrdiff_t stride,
                             size_t size)
{
    assert(plan->count > 0);
    if (plan->count == 1)
        return (struct side){.span = plan->block};
    ptrdiff_t step, reach, span;
    if (__builtin_mul_overflow(stride, size, &step) ||
        __builtin_mul_overflow(magnitude(step), plan->count - 1, &reach) ||
        __builtin_add_overflow(reach, plan->block, &span))
        fatal(call, "%zu blocks at a stride of %td overflow the address space", plan->count,
              stride);
    return (struct side){step, (size_t)span, step < 0 ? (size_t)reach : 0};
}

// Strides below the block's size are outside the standard, but older programs use them. They are
// refused only where blocks would overwrite one another, in no fixed order.
static struct plan make_plan(const char *call, void *dest, const void *source,
                             const struct pattern *pattern)
{
    require_pointer(call, "dest", dest);
    require_pointer(call, "source", source);
    if (pattern->count > 1 && magnitude(pattern->dest_stride) < pattern->block)
        fatal(call, "the stride of dest is %td, so its blocks overlap; it must be at least %zu",
              pattern->dest_stride, pattern->block);
    struct plan plan = {.block = require_bytes(call, pattern->block, pattern->size),
                        .count = pattern->count};
    plan.dest = plan_side(call, &plan, pattern->dest_stride, pattern->size);
    plan.source = plan_side(call, &plan, pattern->source_stride, pattern->size);
    require_ok(segment_check_local(call, (const char *)dest - plan.dest.first, plan.dest.span));
    require_ok(
        segment_check_local(call, (const char *)source - plan.source.first, plan.source.span));
    if (plan.dest.step == plan.source.step && plan.dest.step == (ptrdiff_t)plan.block) {
        plan.block = plan.dest.span;
        plan.count = 1;
    }
    return plan;
}

// Checks that the whole span is symmetric, and returns the segment and offset of its first block.
static struct symmetric side_require(const char *call, enum request_kind kind, int pe,
                                     const char *address, const struct plan *plan)
{
    struct side side = kind == REQUEST_PUT ? plan->dest : plan->source;
    struct symmetric at;
    if (!symmetric_find_quickly(address - side.first, side.span, &at)) {
        at = symmetric_require(call, address - side.first, side.span);
        observe_access(call, kind, pe, at, plan->block * plan->count);
    }
    at.offset += side.first;
    return at;
}

static struct strided shape_of(const struct plan *plan)
{
    return (struct strided){plan->block, plan->count, plan->dest.step, plan->source.step};
}

// Long blocks are worth a transfer each, which may use them in place. A get's share one round trip.
static void transfer_each(const char *call, struct target target, enum request_kind kind,
                          struct symmetric remote, char *local, struct strided shape)
{
    bool is_put = kind == REQUEST_PUT;
    for (size_t i = 0; i < shape.count; i++) {
        ptrdiff_t to = strided_offset(shape.dest_step, i);
        ptrdiff_t from = strided_offset(shape.source_step, i);
        struct symmetric at = {remote.segment, remote.offset + (size_t)(is_put ? to : from)};
        unsigned more = i + 1 < shape.count ? ACCESS_MORE : 0;
        if (is_put)
            route_put(call, target, at, local + from, shape.block, more);
        else
            route_get(call, target, at, local + to, shape.block, ACCESS_NONBLOCKING | more);
    }
    if (!is_put)
        access_quiet_pe(call, target.context, target.pe);
}

static void transfer(const char *call, struct target target, enum request_kind kind,
                     const void *remote, void *local, const struct plan *plan)
{
    struct symmetric at = side_require(call, kind, target.pe, remote, plan);
    bool by_cpu =
        symmetric_mapped(at, target.pe) && !(gpu_memory_exists && gpu_is_device_memory(local));
    if (!by_cpu && (plan->count == 1 || plan->block > AM_LONGEST_BLOCK))
        transfer_each(call, target, kind, at, local, shape_of(plan));
    else if (!by_cpu && gpu_memory_exists)
        gpu_transfer_strided(call, target.context, target.pe, kind, at, local, shape_of(plan));
    else
        access_transfer_strided(target.context, target.pe, kind, at, local, shape_of(plan));
}

IMPL void put_strided(const char *call, shmem_ctx_t ctx, int pe, void *dest, const void *source,
                      const struct pattern *pattern)
{
    struct target target = target_require(call, ctx, pe);
    if (pattern->block == 0 || pattern->count == 0)
        return;
    struct plan plan = make_plan(call, dest, source, pattern);
    transfer(call, target, REQUEST_PUT, dest, (void *)source, &plan);
}

IMPL void get_strided(const char *call, shmem_ctx_t ctx, int pe, void *dest, const void *source,
                      const struct pattern *pattern)
{
    struct target target = target_require(call, ctx, pe);
    if (pattern->block == 0 || pattern->count == 0)
        return;
    struct plan plan = make_plan(call, dest, source, pattern);
    if (!static_data_is_constant((const char *)source - plan.source.first, plan.source.span)) {
        transfer(call, target, REQUEST_GET, source, dest, &plan);
        return;
    }
    for (size_t i = 0; i < plan.count; i++)
        route_get_constant(call, (char *)dest + strided_offset(plan.dest.step, i),
                           (const char *)source + strided_offset(plan.source.step, i), plan.block);
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define ENTRIES(strided_name, interleaved_name, impl, T, size)                                     \
    ENTRY_WITH_CTX(void, strided_name,                                                             \
                   (T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe),\
                   impl(__func__, ctx, pe, dest, source,                                           \
                        &(struct pattern){dst, sst, 1, nelems, size}))                             \
    ENTRY_WITH_CTX(void, interleaved_name,                                                         \
                   (T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t bsize,          \
                    size_t nblocks, int pe),                                                       \
                   impl(__func__, ctx, pe, dest, source,                                           \
                        &(struct pattern){dst, sst, bsize, nblocks, size}))
// NOLINTEND(bugprone-macro-parentheses)

#define TYPED_ENTRIES(name, T, unused)                                                             \
    ENTRIES(name##_iput, name##_ibput, put_strided, T, sizeof(T))                                  \
    ENTRIES(name##_iget, name##_ibget, get_strided, T, sizeof(T))

#define SIZED_ENTRIES(bits, unused)                                                                \
    ENTRIES(iput##bits, ibput##bits, put_strided, void, (bits) / 8)                                \
    ENTRIES(iget##bits, ibget##bits, get_strided, void, (bits) / 8)

FERRY_RMA_TYPES(TYPED_ENTRIES, )
FERRY_RMA_SIZES(SIZED_ENTRIES, )
