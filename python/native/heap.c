// The GPU heap, and one-sided access to it. Each access runs in NATIVE_BLOCKING or NATIVE_STREAM.
#include "native.h"

#include <shmemg.h>

NATIVE_FUNCTION(gpu_start)
{
    int kind;
    size_t staging;
    double timeout;
    if (!native_parse(arguments, count, "ind", &kind, &staging, &timeout) || !native_enter(timeout))
        return NULL;
    if (!staging || shmemx_collective_reserve(staging) == 0)
        shmemx_gpu_start(kind);
    return native_leave_with_none();
}

NATIVE_FUNCTION(allocate)
{
    size_t bytes;
    int is_zeroed;
    double timeout;
    if (!native_parse(arguments, count, "nid", &bytes, &is_zeroed, &timeout) ||
        !native_enter(timeout))
        return NULL;
    return native_leave_with(
        (uintptr_t)(is_zeroed ? shmemg_calloc(bytes, 1) : shmemg_malloc(bytes)));
}

NATIVE_FUNCTION(free)
{
    void *block;
    double timeout;
    if (!native_parse(arguments, count, "pd", &block, &timeout) || !native_enter(timeout))
        return NULL;
    shmemg_free(block);
    return native_leave_with_none();
}

NATIVE_FUNCTION(pointer)
{
    void *address;
    int pe;
    if (!native_parse(arguments, count, "pi", &address, &pe) || !native_enter(0))
        return NULL;
    return native_leave_with((uintptr_t)shmem_ptr(address, pe));
}

// What every access begins with.
struct access {
    double timeout;
    int mode;
    shmemx_stream_t stream;
};

#define PARSE_ACCESS(access, format, ...)                                                          \
    native_parse(arguments, count, "dip" format, &(access).timeout, &(access).mode,                \
                 &(access).stream, __VA_ARGS__)

// With a word, it then applies `op` to that.
NATIVE_FUNCTION(put)
{
    struct access how;
    void *dest, *source;
    uint64_t *word;
    size_t bytes;
    int64_t value;
    int pe, op;
    if (!PARSE_ACCESS(how, "ppnipli", &dest, &source, &bytes, &pe, &word, &value, &op) ||
        !native_enter(how.timeout))
        return NULL;
    op = op ? SHMEM_SIGNAL_ADD : SHMEM_SIGNAL_SET;
    if (how.mode == NATIVE_STREAM && word)
        shmemx_putmem_signal_on_stream(dest, source, bytes, word, (uint64_t)value, op, pe,
                                       how.stream);
    else if (how.mode == NATIVE_STREAM)
        shmemx_putmem_on_stream(dest, source, bytes, pe, how.stream);
    else if (word)
        shmem_putmem_signal(dest, source, bytes, word, (uint64_t)value, op, pe);
    else
        shmem_putmem(dest, source, bytes, pe);
    return native_leave_with_none();
}

NATIVE_FUNCTION(get)
{
    struct access how;
    void *dest, *source;
    size_t bytes;
    int pe;
    if (!PARSE_ACCESS(how, "ppni", &dest, &source, &bytes, &pe) || !native_enter(how.timeout))
        return NULL;
    if (how.mode == NATIVE_STREAM)
        shmemx_getmem_on_stream(dest, source, bytes, pe, how.stream);
    else
        shmem_getmem(dest, source, bytes, pe);
    return native_leave_with_none();
}

// `comparison` counts through <, <=, ==, !=, > and >=.
NATIVE_FUNCTION(wait)
{
    static const int comparisons[] = {SHMEM_CMP_LT, SHMEM_CMP_LE, SHMEM_CMP_EQ,
                                      SHMEM_CMP_NE, SHMEM_CMP_GT, SHMEM_CMP_GE};
    struct access how;
    int64_t *word, value;
    size_t comparison;
    if (!PARSE_ACCESS(how, "pnl", &word, &comparison, &value) || !native_enter(how.timeout))
        return NULL;
    int cmp = comparison < Py_ARRAY_LENGTH(comparisons) ? comparisons[comparison] : -1;
    if (how.mode == NATIVE_STREAM)
        shmemx_int64_wait_until_on_stream(word, cmp, value, how.stream);
    else
        shmem_int64_wait_until(word, cmp, value);
    return native_leave_with_none();
}

NATIVE_FUNCTION(quiet)
{
    struct access how;
    if (!native_parse(arguments, count, "dip", &how.timeout, &how.mode, &how.stream) ||
        !native_enter(how.timeout))
        return NULL;
    if (how.mode == NATIVE_STREAM)
        shmemx_quiet_on_stream(how.stream);
    else
        shmem_quiet();
    return native_leave_with_none();
}

PyMethodDef native_heap_functions[] = {
    NATIVE_ENTRY(gpu_start), NATIVE_ENTRY(allocate), NATIVE_ENTRY(free),
    NATIVE_ENTRY(pointer),   NATIVE_ENTRY(put),      NATIVE_ENTRY(get),
    NATIVE_ENTRY(wait),      NATIVE_ENTRY(quiet),    {0}};
