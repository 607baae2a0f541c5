// The entry points for contiguous puts and gets, such as shmem_putmem, shmem_int_get and
// shmem_long_p, on the program's thread. The macros at the end make them. Each jumps to the IMPL
// function for its element size: shmem_putmem goes to put_1, which copies to a mapped PE itself and
// otherwise goes on through slow_put_1 to `put`.
#include "api/route.h"

ALWAYS_INLINE enum status put(const char *call, shmem_ctx_t ctx, int pe, void *dest,
                              const void *source, size_t length, unsigned flags)
{
    struct target target;
    struct symmetric to;
    enum status status = target_find(call, ctx, pe, &target);
    if (unlikely(status || length == 0))
        return status;
    status = transfer_find(call, REQUEST_PUT, target.pe, dest, source, length, &to);
    return status ?: route_put(call, target, to, source, length, flags);
}

ALWAYS_INLINE enum status get(const char *call, shmem_ctx_t ctx, int pe, void *dest,
                              const void *source, size_t length, unsigned flags)
{
    struct target target;
    struct symmetric from;
    enum status status = target_find(call, ctx, pe, &target);
    if (unlikely(status || length == 0))
        return status;
    if (unlikely(static_data_is_constant(source, length)))
        return check_pointer(call, "dest", dest) ?: route_get_constant(call, dest, source, length);
    status = transfer_find(call, REQUEST_GET, target.pe, source, dest, length, &from);
    return status ?: route_get(call, target, from, dest, length, flags);
}

// The next two are for a value on the stack, so only the symmetric side can be GPU memory.
ALWAYS_INLINE enum status put_value(const char *call, shmem_ctx_t ctx, int pe, void *dest,
                                    const void *value, size_t size)
{
    struct target target;
    struct symmetric to;
    enum status status = target_find(call, ctx, pe, &target)
                             ?: remote_find(call, REQUEST_PUT, target.pe, dest, size, &to);
    if (unlikely(status))
        return status;
    if (unlikely(to.segment->device))
        return gpu_put(call, target.context, target.pe, to, value, size, 0);
    return access_put(target.context, target.pe, to, value, size, 0);
}

ALWAYS_INLINE enum status get_value(const char *call, shmem_ctx_t ctx, int pe, void *value,
                                    const void *source, size_t size)
{
    struct target target;
    struct symmetric from;
    enum status status = target_find(call, ctx, pe, &target);
    if (unlikely(status))
        return status;
    if (unlikely(static_data_is_constant(source, size))) {
        memcpy(value, source, size);
        return STATUS_OK;
    }
    if (remote_find(call, REQUEST_GET, target.pe, source, size, &from))
        return STATUS_INVALID;
    if (unlikely(from.segment->device))
        return gpu_get(call, target.context, target.pe, from, value, size, 0);
    return access_get(target.context, target.pe, from, value, size, 0);
}

// The fast path to a put's or get's symmetric side, if the CPU can reach the `local` one too.
ALWAYS_INLINE void *transfer_fast_path(shmem_ctx_t ctx, int pe, const void *remote,
                                       const void *local, size_t nelems, size_t size)
{
    if (unlikely(nelems > SIZE_MAX / size || !local || gpu_memory_exists))
        return NULL;
    return route_fast_path(context_world_pe(ctx, pe), remote, nelems * size);
}

// Each takes its arguments in the entry points' order, which leaves them in their registers. It
// tries the fast path, and otherwise jumps to the function of the same name with slow_.
#define TRANSFER_IMPL(name, size, direction, flags, remote, local)                                 \
    IMPL void slow_##name##_##size(void *dest, const void *source, size_t nelems, int pe,          \
                                   shmem_ctx_t ctx, const char *call)                              \
    {                                                                                              \
        size_t length;                                                                             \
        enum status status = check_bytes(call, nelems, size, &length);                             \
        route_result(call, status ?: direction(call, ctx, pe, dest, source, length, flags));       \
    }                                                                                              \
    IMPL void name##_##size(void *dest, const void *source, size_t nelems, int pe,                 \
                            shmem_ctx_t ctx, const char *call)                                     \
    {                                                                                              \
        void *mapped = transfer_fast_path(ctx, pe, remote, local, nelems, size);                   \
        if (unlikely(!mapped)) {                                                                   \
            slow_##name##_##size(dest, source, nelems, pe, ctx, call);                             \
            return;                                                                                \
        }                                                                                          \
        (remote) = mapped;                                                                         \
        copy_untorn(dest, source, nelems *(size));                                                 \
    }

// NOLINTBEGIN(bugprone-macro-parentheses): word is a type.
#define VALUE_IMPLS(size, word)                                                                    \
    IMPL void slow_p_##size(void *dest, word value, int pe, shmem_ctx_t ctx, const char *call)     \
    {                                                                                              \
        route_result(call, put_value(call, ctx, pe, dest, &value, size));                          \
    }                                                                                              \
    IMPL word slow_g_##size(const void *source, int pe, shmem_ctx_t ctx, const char *call)         \
    {                                                                                              \
        word value;                                                                                \
        return route_result(call, get_value(call, ctx, pe, &value, source, size)) ? 0 : value;     \
    }

// The release pairs with the acquire of a wait on the word.
#define WORD_IMPLS(size, word)                                                                     \
    VALUE_IMPLS(size, word)                                                                        \
    IMPL void p_##size(void *dest, word value, int pe, shmem_ctx_t ctx, const char *call)          \
    {                                                                                              \
        word *mapped = word_fast_path(context_world_pe(ctx, pe), dest, size);                      \
        if (likely(mapped))                                                                        \
            __atomic_store_n(mapped, value, __ATOMIC_RELEASE);                                     \
        else                                                                                       \
            slow_p_##size(dest, value, pe, ctx, call);                                             \
    }                                                                                              \
    IMPL word g_##size(const void *source, int pe, shmem_ctx_t ctx, const char *call)              \
    {                                                                                              \
        const word *mapped = word_fast_path(context_world_pe(ctx, pe), source, size);              \
        return likely(mapped) ? __atomic_load_n(mapped, __ATOMIC_RELAXED)                          \
                              : slow_g_##size(source, pe, ctx, call);                              \
    }
// NOLINTEND(bugprone-macro-parentheses)

#define TRANSFER_IMPLS(size)                                                                       \
    TRANSFER_IMPL(put, size, put, 0, dest, source)                                                 \
    TRANSFER_IMPL(get, size, get, 0, source, dest)                                                 \
    TRANSFER_IMPL(put_nbi, size, put, ACCESS_NONBLOCKING, dest, source)                            \
    TRANSFER_IMPL(get_nbi, size, get, ACCESS_NONBLOCKING, source, dest)

TRANSFER_IMPLS(1)
TRANSFER_IMPLS(2)
TRANSFER_IMPLS(4)
TRANSFER_IMPLS(8)
TRANSFER_IMPLS(16)

WORD_IMPLS(1, uint8_t)
WORD_IMPLS(2, uint16_t)
WORD_IMPLS(4, uint32_t)
WORD_IMPLS(8, uint64_t)
VALUE_IMPLS(16, long double)

// clang-format off
#define FOR_WORD(impl, size)                                                                       \
    _Generic((char (*)[size])0, char (*)[1]: impl##_1, char (*)[2]: impl##_2,                      \
             char (*)[4]: impl##_4, char (*)[8]: impl##_8)
#define FOR_SIZE(impl, size)                                                                       \
    _Generic((char (*)[size])0, char (*)[1]: impl##_1, char (*)[2]: impl##_2,                      \
             char (*)[4]: impl##_4, char (*)[8]: impl##_8, char (*)[16]: impl##_16)

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define TRANSFER_ENTRY(name, impl, T, size)                                                        \
    ENTRY_WITH_CTX(void, name, (T *dest, const T *source, size_t nelems, int pe),                  \
                   FOR_SIZE(impl, size)(dest, source, nelems, pe, ctx, __func__))

#define TRANSFER_ENTRIES(put_name, get_name, T, size)                                              \
    TRANSFER_ENTRY(put_name, put, T, size)                                                         \
    TRANSFER_ENTRY(get_name, get, T, size)                                                         \
    TRANSFER_ENTRY(put_name##_nbi, put_nbi, T, size)                                               \
    TRANSFER_ENTRY(get_name##_nbi, get_nbi, T, size)

#define TYPED_ENTRIES(name, T, unused) TRANSFER_ENTRIES(name##_put, name##_get, T, sizeof(T))
#define SIZED_ENTRIES(bits, unused) TRANSFER_ENTRIES(put##bits, get##bits, void, (bits) / 8)

#define VALUE_ENTRIES(name, T, unused)                                                             \
    ENTRY_WITH_CTX(void, name##_p, (T *dest, T value, int pe),                                     \
                   FOR_WORD(p, sizeof(T))(dest, BITS_OF(value), pe, ctx, __func__))                \
    ENTRY_WITH_CTX(T, name##_g, (const T *source, int pe),                                         \
                   return FROM_BITS(T, FOR_WORD(g, sizeof(T))(source, pe, ctx, __func__)))
// NOLINTEND(bugprone-macro-parentheses)

FERRY_RMA_TYPES(TYPED_ENTRIES, )
FERRY_RMA_SIZES(SIZED_ENTRIES, )
TRANSFER_ENTRIES(putmem, getmem, void, 1)

FERRY_DEVICE_RMA_TYPES(VALUE_ENTRIES, )
ENTRY_WITH_CTX(void, longdouble_p, (long double *dest, long double value, int pe),
               slow_p_16(dest, value, pe, ctx, __func__))
ENTRY_WITH_CTX(long double, longdouble_g, (const long double *source, int pe),
               return slow_g_16(source, pe, ctx, __func__))
