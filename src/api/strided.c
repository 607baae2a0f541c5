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

// Lays out the side that begins at `address`. Under FERRY_CHECK it must not leave its block.
static enum status plan_side(const char *call, const struct plan *plan, const char *address,
                             ptrdiff_t stride, size_t size, struct side *side)
{
    assert(plan->count > 0);
    ptrdiff_t step, reach, span;
    if (plan->count == 1)
        *side = (struct side){.span = plan->block};
    else if (__builtin_mul_overflow(stride, size, &step) ||
             __builtin_mul_overflow(magnitude(step), plan->count - 1, &reach) ||
             __builtin_add_overflow(reach, plan->block, &span))
        return status_fail(STATUS_INVALID, call,
                           "%zu blocks at a stride of %td overflow the address space", plan->count,
                           stride);
    else
        *side = (struct side){step, (size_t)span, step < 0 ? (size_t)reach : 0};
    return segment_check_local(call, address - side->first, side->span);
}

// Strides below the block's size are outside the standard, but older programs use them. They are
// refused only where blocks would overwrite one another, in no fixed order.
static enum status make_plan(const char *call, void *dest, const void *source,
                             const struct pattern *pattern, struct plan *plan)
{
    if (check_pointer(call, "dest", dest) || check_pointer(call, "source", source))
        return STATUS_INVALID;
    if (pattern->count > 1 && magnitude(pattern->dest_stride) < pattern->block)
        return status_fail(
            STATUS_INVALID, call,
            "the stride of dest is %td, so its blocks overlap; it must be at least %zu",
            pattern->dest_stride, pattern->block);
    plan->count = pattern->count;
    if (check_bytes(call, pattern->block, pattern->size, &plan->block) ||
        plan_side(call, plan, dest, pattern->dest_stride, pattern->size, &plan->dest) ||
        plan_side(call, plan, source, pattern->source_stride, pattern->size, &plan->source))
        return STATUS_INVALID;
    if (plan->dest.step == plan->source.step && plan->dest.step == (ptrdiff_t)plan->block) {
        plan->block = plan->dest.span;
        plan->count = 1;
    }
    return STATUS_OK;
}

// Checks that the whole span is symmetric, and finds the segment and offset of its first block.
static enum status side_find(const char *call, enum request_kind kind, int pe, const char *address,
                             const struct plan *plan, struct symmetric *at)
{
    struct side side = kind == REQUEST_PUT ? plan->dest : plan->source;
    if (!symmetric_find_quickly(address - side.first, side.span, at)) {
        if (symmetric_check(call, address - side.first, side.span, at))
            return STATUS_INVALID;
        observe_access(call, kind, pe, *at, plan->block * plan->count);
    }
    at->offset += side.first;
    return STATUS_OK;
}

static struct strided shape_of(const struct plan *plan)
{
    return (struct strided){plan->block, plan->count, plan->dest.step, plan->source.step};
}

// Long blocks are worth a transfer each, which may use them in place. A get's share one round trip.
static enum status transfer_each(const char *call, struct target target, enum request_kind kind,
                                 struct symmetric remote, char *local, struct strided shape)
{
    bool is_put = kind == REQUEST_PUT;
    enum status status = STATUS_OK;
    for (size_t i = 0; !status && i < shape.count; i++) {
        ptrdiff_t to = strided_offset(shape.dest_step, i);
        ptrdiff_t from = strided_offset(shape.source_step, i);
        struct symmetric at = {remote.segment, remote.offset + (size_t)(is_put ? to : from)};
        unsigned more = i + 1 < shape.count ? ACCESS_MORE : 0;
        if (is_put)
            status = route_put(call, target, at, local + from, shape.block, more);
        else
            status =
                route_get(call, target, at, local + to, shape.block, ACCESS_NONBLOCKING | more);
    }
    return status || is_put ? status : access_quiet_pe(call, target.context, target.pe);
}

static enum status transfer(const char *call, struct target target, enum request_kind kind,
                            const void *remote, void *local, const struct plan *plan)
{
    struct symmetric at;
    if (side_find(call, kind, target.pe, remote, plan, &at))
        return STATUS_INVALID;
    bool by_cpu =
        symmetric_mapped(at, target.pe) && !(gpu_memory_exists && gpu_is_device_memory(local));
    if (!by_cpu && (plan->count == 1 || plan->block > AM_LONGEST_BLOCK))
        return transfer_each(call, target, kind, at, local, shape_of(plan));
    if (!by_cpu && gpu_memory_exists)
        return gpu_transfer_strided(call, target.context, target.pe, kind, at, local,
                                    shape_of(plan));
    return access_transfer_strided(target.context, target.pe, kind, at, local, shape_of(plan));
}

static enum status get_constant(const char *call, char *dest, const char *source,
                                const struct plan *plan)
{
    enum status status = STATUS_OK;
    for (size_t i = 0; !status && i < plan->count; i++)
        status = route_get_constant(call, dest + strided_offset(plan->dest.step, i),
                                    source + strided_offset(plan->source.step, i), plan->block);
    return status;
}

IMPL void put_strided(const char *call, shmem_ctx_t ctx, int pe, void *dest, const void *source,
                      const struct pattern *pattern)
{
    struct target target;
    struct plan plan;
    if (entry_result(target_find(call, ctx, pe, &target)) || !pattern->block || !pattern->count ||
        entry_result(make_plan(call, dest, source, pattern, &plan)))
        return;
    route_result(call, transfer(call, target, REQUEST_PUT, dest, (void *)source, &plan));
}

IMPL void get_strided(const char *call, shmem_ctx_t ctx, int pe, void *dest, const void *source,
                      const struct pattern *pattern)
{
    struct target target;
    struct plan plan;
    if (entry_result(target_find(call, ctx, pe, &target)) || !pattern->block || !pattern->count ||
        entry_result(make_plan(call, dest, source, pattern, &plan)))
        return;
    if (static_data_is_constant((const char *)source - plan.source.first, plan.source.span))
        route_result(call, get_constant(call, dest, source, &plan));
    else
        route_result(call, transfer(call, target, REQUEST_GET, source, dest, &plan));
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
