// The entry points for atomics, such as shmem_int_atomic_add, on the program's thread. Each jumps
// to the IMPL function for its operation and width.
#include "api/route.h"

ALWAYS_INLINE bool loads_constant(const void *address, struct atomic_op op)
{
    return op.kind == FERRY_ATOMIC_LOAD && unlikely(static_data_is_constant(address, op.width));
}

// `old` is NULL or on the stack.
ALWAYS_INLINE enum status apply(const char *call, shmem_ctx_t ctx, int pe, const void *address,
                                struct atomic_op op, void *old)
{
    struct target target;
    struct symmetric at;
    enum status status = target_find(call, ctx, pe, &target);
    if (unlikely(status))
        return status;
    if (old && loads_constant(address, op)) {
        memcpy(old, address, op.width);
        return STATUS_OK;
    }
    return atomic_find(call, target.pe, address, op.width, &at)
               ?: route_atomic(call, target, at, op, old);
}

ALWAYS_INLINE enum status apply_nonblocking(const char *call, shmem_ctx_t ctx, int pe,
                                            const void *address, struct atomic_op op, void *fetch)
{
    struct target target;
    struct symmetric at;
    enum status status = target_find(call, ctx, pe, &target) ?: check_pointer(call, "fetch", fetch);
    if (unlikely(status))
        return status;
    if (loads_constant(address, op))
        return route_get_constant(call, fetch, address, op.width);
    if (atomic_find(call, target.pe, address, op.width, &at))
        return STATUS_INVALID;
    if (unlikely(gpu_memory_exists))
        return gpu_atomic(call, target.context, target.pe, at, op, fetch, ACCESS_NONBLOCKING);
    return access_atomic(target.context, target.pe, at, op, fetch, ACCESS_NONBLOCKING);
}

ALWAYS_INLINE uint64_t apply_mapped(void *word, int pe, struct atomic_op op)
{
    uint64_t old =
        op.width == sizeof(uint64_t)
            ? atomic_apply64(word, op.kind, op.operand, op.comparand)
            : atomic_apply32(word, op.kind, (uint32_t)op.operand, (uint32_t)op.comparand);
    if (op.kind != FERRY_ATOMIC_LOAD)
        doorbell_signal(pe, WAKE_FOR_DATA);
    return old;
}

#define OP(kind, width) ((struct atomic_op){FERRY_ATOMIC_##kind, width, operand, comparand})

// Each tries the fast path, and otherwise jumps to the function of the same name with slow_.
#define FETCH_IMPLS(kind, width)                                                                   \
    IMPL uint64_t slow_fetch_##kind##_##width(const void *address, uint64_t operand, int pe,       \
                                              shmem_ctx_t ctx, const char *call,                   \
                                              uint64_t comparand)                                  \
    {                                                                                              \
        union {                                                                                    \
            uint32_t of_4;                                                                         \
            uint64_t of_8;                                                                         \
        } old;                                                                                     \
        return route_result(call, apply(call, ctx, pe, address, OP(kind, width), &old))            \
                   ? 0                                                                             \
                   : old.of_##width;                                                               \
    }                                                                                              \
    IMPL uint64_t fetch_##kind##_##width(const void *address, uint64_t operand, int pe,            \
                                         shmem_ctx_t ctx, const char *call, uint64_t comparand)    \
    {                                                                                              \
        int world_pe = context_world_pe(ctx, pe);                                                  \
        void *word = word_fast_path(world_pe, address, width);                                     \
        if (likely(word))                                                                          \
            return apply_mapped(word, world_pe, OP(kind, width));                                  \
        return slow_fetch_##kind##_##width(address, operand, pe, ctx, call, comparand);            \
    }                                                                                              \
    IMPL void fetch_nbi_##kind##_##width(void *fetch, const void *address, uint64_t operand,       \
                                         int pe, shmem_ctx_t ctx, const char *call,                \
                                         uint64_t comparand)                                       \
    {                                                                                              \
        route_result(call, apply_nonblocking(call, ctx, pe, address, OP(kind, width), fetch));     \
    }

#define ALL_IMPLS(kind, width)                                                                     \
    FETCH_IMPLS(kind, width)                                                                       \
    IMPL void slow_update_##kind##_##width(void *address, uint64_t operand, int pe,                \
                                           shmem_ctx_t ctx, const char *call)                      \
    {                                                                                              \
        const uint64_t comparand = 0;                                                              \
        route_result(call, apply(call, ctx, pe, address, OP(kind, width), NULL));                  \
    }                                                                                              \
    IMPL void update_##kind##_##width(void *address, uint64_t operand, int pe, shmem_ctx_t ctx,    \
                                      const char *call)                                            \
    {                                                                                              \
        const uint64_t comparand = 0;                                                              \
        int world_pe = context_world_pe(ctx, pe);                                                  \
        void *word = word_fast_path(world_pe, address, width);                                     \
        if (likely(word))                                                                          \
            apply_mapped(word, world_pe, OP(kind, width));                                         \
        else                                                                                       \
            slow_update_##kind##_##width(address, operand, pe, ctx, call);                         \
    }

// In GPU memory a signal's set can be cheaper than an atomic one.
IMPL void set_signal(uint64_t *address, uint64_t operand, int pe, shmem_ctx_t ctx, const char *call)
{
    const uint64_t comparand = 0;
    struct target target;
    struct symmetric at;
    if (entry_result(target_find(call, ctx, pe, &target)) ||
        entry_result(atomic_find(call, target.pe, address, sizeof(*address), &at)))
        return;
    if (unlikely(at.segment->device))
        route_result(
            call, gpu_put_signal(call, target.context, target.pe, at, NULL, 0, at, OP(SWAP, 8), 0));
    else
        route_result(call, access_atomic(target.context, target.pe, at, OP(SWAP, 8), NULL, 0));
}

// clang-format off
#define IMPLS(width)                                                                               \
    FETCH_IMPLS(LOAD, width)                                                                       \
    FETCH_IMPLS(COMPARE_SWAP, width)                                                               \
    ALL_IMPLS(SWAP, width)                                                                         \
    ALL_IMPLS(ADD, width)                                                                          \
    ALL_IMPLS(AND, width)                                                                          \
    ALL_IMPLS(OR, width)                                                                           \
    ALL_IMPLS(XOR, width)

IMPLS(4)
IMPLS(8)

#define FOR_TYPE(impl, T) (sizeof(T) == 8 ? impl##_8 : impl##_4)

// The bodies of the entry points.
#define UPDATE(kind, T, operand) FOR_TYPE(update_##kind, T)(dest, operand, pe, ctx, __func__)
#define FETCH(kind, T, address, operand, comparand)                                                \
    FROM_BITS(T, FOR_TYPE(fetch_##kind, T)(address, operand, pe, ctx, __func__, comparand))
#define FETCH_NBI(kind, T, address, operand, comparand)                                            \
    FOR_TYPE(fetch_nbi_##kind, T)(fetch, address, operand, pe, ctx, __func__, comparand)

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define VALUE_ENTRIES(update_name, fetch_name, kind, T)                                            \
    ENTRY_WITH_CTX(void, update_name, (T *dest, T value, int pe), UPDATE(kind, T, BITS_OF(value))) \
    ENTRY_WITH_CTX(T, fetch_name, (T *dest, T value, int pe),                                      \
                   return FETCH(kind, T, dest, BITS_OF(value), 0))                                 \
    ENTRY_WITH_CTX(void, fetch_name##_nbi, (T *fetch, T *dest, T value, int pe),                   \
                   FETCH_NBI(kind, T, dest, BITS_OF(value), 0))

#define EXTENDED_ENTRIES(name, T, unused)                                                          \
    VALUE_ENTRIES(name##_atomic_set, name##_atomic_swap, SWAP, T)                                  \
    ENTRY_WITH_CTX(T, name##_atomic_fetch, (const T *source, int pe),                              \
                   return FETCH(LOAD, T, source, 0, 0))                                            \
    ENTRY_WITH_CTX(void, name##_atomic_fetch_nbi, (T *fetch, const T *source, int pe),             \
                   FETCH_NBI(LOAD, T, source, 0, 0))

#define STANDARD_ENTRIES(name, T, unused)                                                          \
    VALUE_ENTRIES(name##_atomic_add, name##_atomic_fetch_add, ADD, T)                              \
    ENTRY_WITH_CTX(void, name##_atomic_inc, (T *dest, int pe), UPDATE(ADD, T, 1))                  \
    ENTRY_WITH_CTX(T, name##_atomic_fetch_inc, (T *dest, int pe), return FETCH(ADD, T, dest, 1, 0))\
    ENTRY_WITH_CTX(void, name##_atomic_fetch_inc_nbi, (T *fetch, T *dest, int pe),                 \
                   FETCH_NBI(ADD, T, dest, 1, 0))                                                  \
    ENTRY_WITH_CTX(T, name##_atomic_compare_swap, (T *dest, T cond, T value, int pe),              \
                   return FETCH(COMPARE_SWAP, T, dest, BITS_OF(value), BITS_OF(cond)))             \
    ENTRY_WITH_CTX(void, name##_atomic_compare_swap_nbi,                                           \
                   (T *fetch, T *dest, T cond, T value, int pe),                                   \
                   FETCH_NBI(COMPARE_SWAP, T, dest, BITS_OF(value), BITS_OF(cond)))

#define BITWISE_ENTRIES(name, T, unused)                                                           \
    VALUE_ENTRIES(name##_atomic_and, name##_atomic_fetch_and, AND, T)                              \
    VALUE_ENTRIES(name##_atomic_or, name##_atomic_fetch_or, OR, T)                                 \
    VALUE_ENTRIES(name##_atomic_xor, name##_atomic_fetch_xor, XOR, T)

#define OLD_EXTENDED_ENTRIES(name, T, unused)                                                      \
    ENTRY_WITHOUT_CTX(T, name##_fetch, (const T *source, int pe),                                  \
                      return FETCH(LOAD, T, source, 0, 0))                                         \
    ENTRY_WITHOUT_CTX(void, name##_set, (T *dest, T value, int pe),                                \
                      UPDATE(SWAP, T, BITS_OF(value)))                                             \
    ENTRY_WITHOUT_CTX(T, name##_swap, (T *dest, T value, int pe),                                  \
                      return FETCH(SWAP, T, dest, BITS_OF(value), 0))

#define OLD_STANDARD_ENTRIES(name, T, unused)                                                      \
    ENTRY_WITHOUT_CTX(void, name##_inc, (T *dest, int pe), UPDATE(ADD, T, 1))                      \
    ENTRY_WITHOUT_CTX(T, name##_finc, (T *dest, int pe), return FETCH(ADD, T, dest, 1, 0))         \
    ENTRY_WITHOUT_CTX(void, name##_add, (T *dest, T value, int pe),                                \
                      UPDATE(ADD, T, BITS_OF(value)))                                              \
    ENTRY_WITHOUT_CTX(T, name##_fadd, (T *dest, T value, int pe),                                  \
                      return FETCH(ADD, T, dest, BITS_OF(value), 0))                               \
    ENTRY_WITHOUT_CTX(T, name##_cswap, (T *dest, T cond, T value, int pe),                         \
                      return FETCH(COMPARE_SWAP, T, dest, BITS_OF(value), BITS_OF(cond)))
// NOLINTEND(bugprone-macro-parentheses)

FERRY_EXTENDED_AMO_TYPES(EXTENDED_ENTRIES, )
FERRY_AMO_TYPES(STANDARD_ENTRIES, )
FERRY_BITWISE_AMO_TYPES(BITWISE_ENTRIES, )
FERRY_OLD_EXTENDED_AMO_TYPES(OLD_EXTENDED_ENTRIES, )
FERRY_OLD_AMO_TYPES(OLD_STANDARD_ENTRIES, )

ENTRY_WITH_CTX(void, signal_add, (uint64_t *sig_addr, uint64_t signal, int pe),
               FOR_TYPE(update_ADD, uint64_t)(sig_addr, signal, pe, ctx, __func__))
ENTRY_WITH_CTX(void, signal_set, (uint64_t *sig_addr, uint64_t signal, int pe),
               set_signal(sig_addr, signal, pe, ctx, __func__))
