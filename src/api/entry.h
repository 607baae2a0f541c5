// How the files of src/api define entry points: the calls that a program makes on the host, from
// any of its threads. An entry point checks its arguments, erases the element type and calls a
// lower layer. The library's other symbols are hidden.
//
// Throughout, `call` is the name of the program's call, for messages. Checks return a status, and
// `a ?: b` runs the second only if the first has passed.
#pragma once

#include <pshmem.h>
#include <stdbool.h>

#include "base/log.h"
#include "base/status.h"

// For an extension, which has no profiling name.
#define EXPORT __attribute__((visibility("default")))

// Begins the definition of a routine of the standard, and exports it under its profiling name too:
//
//     ENTRY(int, shmem_my_pe, void) { ... }
//
// In the body, __func__ is the name for messages. An entry point never calls another, as a
// profiler would count that as the program's call.
#define ENTRY(result, name, ...)                                                                   \
    EXPORT result p##name(__VA_ARGS__) __attribute__((alias(#name)));                              \
    EXPORT result(name)(__VA_ARGS__)

// Strips the parentheses from a list of parameters.
#define ENTRY_ARGUMENTS(...) __VA_ARGS__

// Marks the untyped implementation that many typed entry points share. It stays out of line, so
// that each of them is only a jump.
#define IMPL static NOINLINE

// Ends the job with the error's message. Where errors return, it keeps the error for shmemx_error
// instead, and returns its code.
int entry_fail(enum status status) COLD;

// Tells the compiler that a status is not STATUS_OK, so that it sees the caller leave its fast
// path.
ALWAYS_INLINE enum status surely_error(enum status status)
{
    if (!status)
        __builtin_unreachable();
    return status;
}

// Every status leaves the library through this.
ALWAYS_INLINE int entry_result(enum status status)
{
    return likely(status == STATUS_OK) ? 0 : (int)surely_error(entry_fail(status));
}

// The same for an error that never ends the job. By default it is printed, and the call returns
// `refusal`.
int entry_refuse(enum status status, int refusal);

// The bytes in `count` elements of `size`.
ALWAYS_INLINE enum status check_bytes(const char *call, size_t count, size_t size, size_t *bytes)
{
    if (unlikely(__builtin_mul_overflow(count, size, bytes)))
        return status_fail(STATUS_INVALID, call,
                           "%zu elements of %zu bytes overflow size_t; is the count negative?",
                           count, size);
    return STATUS_OK;
}

// The same for an allocation, where an overflow gives SIZE_MAX. No heap has room for that, so it
// fails as any other request would: on every PE together.
static inline size_t saturated_bytes(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

ALWAYS_INLINE enum status check_pointer(const char *call, const char *name, const void *pointer)
{
    return likely(pointer) ? STATUS_OK : status_fail(STATUS_INVALID, call, "%s is NULL", name);
}

static inline bool is_comparison(int cmp)
{
    return cmp >= SHMEM_CMP_LT && cmp <= SHMEM_CMP_GE;
}

ALWAYS_INLINE enum status check_comparison(const char *call, int cmp)
{
    if (unlikely(!is_comparison(cmp)))
        return status_fail(STATUS_INVALID, call,
                           "%d is not a comparison; pass SHMEM_CMP_EQ, _NE, _GT, _GE, _LT or _LE",
                           cmp);
    return STATUS_OK;
}

ALWAYS_INLINE enum status check_signal_op(const char *call, int sig_op)
{
    if (unlikely(sig_op != SHMEM_SIGNAL_SET && sig_op != SHMEM_SIGNAL_ADD))
        return status_fail(STATUS_INVALID, call,
                           "%d is not a signal operator; pass SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD",
                           sig_op);
    return STATUS_OK;
}
