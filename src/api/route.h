// Checks symmetric addresses, and chooses between the CPU's access (proxy/access.h) and the one
// that can reach GPU memory (gpu/host/access.h). Every one-sided entry point uses this, on the
// program's thread.
#pragma once

#include <assert.h>

#include "api/context.h"
#include "base/failure.h"
#include "diag/observe.h"
#include "gpu/host/access.h"
#include "heap/static_data.h"
#include "proxy/access.h"

// entry_result for a status that may be the engine's, which does not always know the call.
ALWAYS_INLINE int route_result(const char *call, enum status status)
{
    return likely(status == STATUS_OK) ? 0
                                       : entry_result(surely_error(status_in_call(status, call)));
}

ALWAYS_INLINE enum status check_aligned(const char *call, const void *address, size_t width)
{
    assert(__builtin_popcountl(width) == 1);
    if (unlikely((uintptr_t)address & (width - 1)))
        return status_fail(STATUS_INVALID, call,
                           "%p is not aligned to %zu bytes, as atomic access needs", address,
                           width);
    return STATUS_OK;
}

// The segment and offset of `count` words that are accessed atomically.
ALWAYS_INLINE enum status words_find(const char *call, const void *address, size_t width,
                                     size_t count, struct symmetric *at)
{
    size_t bytes;
    return check_bytes(call, count, width, &bytes) ?: symmetric_find(call, address, bytes, at) ?: check_aligned(call, address, width);
}

// symmetric_find for an operation on `pe`, which statistics and traces record.
ALWAYS_INLINE enum status remote_find(const char *call, enum request_kind kind, int pe,
                                      const void *address, size_t length, struct symmetric *at)
{
    if (symmetric_find_quickly(address, length, at))
        return STATUS_OK;
    *at = observe_examine(call, kind, pe, address, length);
    return likely(at->segment) ? STATUS_OK : STATUS_INVALID;
}

ALWAYS_INLINE enum status atomic_find(const char *call, int pe, const void *address, size_t width,
                                      struct symmetric *at)
{
    return remote_find(call, REQUEST_ATOMIC, pe, address, width, at)
               ?: check_aligned(call, address, width);
}

// Checks both sides of a put or get, and finds the symmetric one.
ALWAYS_INLINE enum status transfer_find(const char *call, enum request_kind kind, int pe,
                                        const void *remote, const void *local, size_t length,
                                        struct symmetric *at)
{
    if (!symmetric_find_quickly(remote, length, at)) {
        *at = observe_examine(call, kind, pe, remote, length);
        if (unlikely(!at->segment || segment_check_local(call, local, length)))
            return STATUS_INVALID;
    }
    return check_pointer(call, kind == REQUEST_PUT ? "source" : "dest", local);
}

// The usual case, in few enough registers to need no stack: where the CPU sees a range of the host
// heap or the static data on a PE of the world. NULL leaves everything else, mistakes included, to
// the full path.
ALWAYS_INLINE void *route_fast_path(int pe, const void *address, size_t length)
{
    struct symmetric at;
    if (unlikely((unsigned)pe >= runtime_pes) || !symmetric_find_quickly(address, length, &at))
        return NULL;
    return symmetric_mapped(at, pe);
}

// The same for an aligned word.
ALWAYS_INLINE void *word_fast_path(int pe, const void *address, size_t width)
{
    return unlikely((uintptr_t)address & (width - 1)) ? NULL : route_fast_path(pe, address, width);
}

// Either side of a put or get may be GPU memory.
ALWAYS_INLINE enum status route_put(const char *call, struct target target, struct symmetric to,
                                    const void *source, size_t length, unsigned flags)
{
    if (unlikely(gpu_memory_exists))
        return gpu_put(call, target.context, target.pe, to, source, length, flags);
    return access_put(target.context, target.pe, to, source, length, flags);
}

ALWAYS_INLINE enum status route_get(const char *call, struct target target, struct symmetric from,
                                    void *dest, size_t length, unsigned flags)
{
    if (unlikely(gpu_memory_exists))
        return gpu_get(call, target.context, target.pe, from, dest, length, flags);
    return access_get(target.context, target.pe, from, dest, length, flags);
}

// A get from a const object, which is the same on every PE.
static inline enum status route_get_constant(const char *call, void *dest, const void *source,
                                             size_t length)
{
    if (gpu_memory_exists)
        gpu_copy_local(call, dest, source, length);
    else
        memcpy(dest, source, length);
    return job_has_failed() ? failure_status(call) : STATUS_OK;
}

// `old` is NULL or host memory.
ALWAYS_INLINE enum status route_atomic(const char *call, struct target target, struct symmetric at,
                                       struct atomic_op op, void *old)
{
    if (unlikely(at.segment->device))
        return gpu_atomic(call, target.context, target.pe, at, op, old, 0);
    return access_atomic(target.context, target.pe, at, op, old, 0);
}

// A word of 2, 4 or 8 bytes in host memory, zero-extended.
ALWAYS_INLINE uint64_t load_host_word(const void *word, size_t width)
{
    assert(width == 2 || width == 4 || width == 8);
    // Each acquire pairs with the release of the put or atomic that wrote the word.
    if (width == sizeof(uint64_t))
        return __atomic_load_n((const uint64_t *)word, __ATOMIC_ACQUIRE);
    if (width == sizeof(uint32_t))
        return __atomic_load_n((const uint32_t *)word, __ATOMIC_ACQUIRE);
    return __atomic_load_n((const uint16_t *)word, __ATOMIC_ACQUIRE);
}

// The same in any of this PE's segments. If the GPU cannot be read, the job fails.
ALWAYS_INLINE uint64_t route_load(const char *call, struct symmetric at, size_t width)
{
    return unlikely(at.segment->device) ? gpu_load_word(call, at, width)
                                        : load_host_word(at.segment->base + at.offset, width);
}

// These carry a value of up to 8 bytes in a register. They keep its bits, whatever its type.
ALWAYS_INLINE uint64_t bits_of(const void *value, size_t size)
{
    assert(size <= sizeof(uint64_t));
    uint64_t bits = 0;
    memcpy(&bits, value, size);
    return bits;
}

#define BITS_OF(value) bits_of(&(value), sizeof(value))
#define FROM_BITS(type, value)                                                                     \
    ((union {                                                                                      \
         uint64_t bits;                                                                            \
         type typed;                                                                               \
     }){.bits = (value)}                                                                           \
         .typed)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a narrow value is a word's first bytes");
