// The entry points for puts that update a signal word after their data, such as
// shmem_putmem_signal. They run on the program's thread.
#include "api/route.h"

static struct atomic_op signal_op(int sig_op, uint64_t signal)
{
    enum ferry_atomic kind = sig_op == SHMEM_SIGNAL_SET ? FERRY_ATOMIC_SWAP : FERRY_ATOMIC_ADD;
    return (struct atomic_op){.kind = kind, .width = sizeof(signal), .operand = signal};
}

ALWAYS_INLINE enum status route_put_signal(const char *call, struct target target,
                                           struct symmetric to, const void *source, size_t length,
                                           struct symmetric word, struct atomic_op op,
                                           unsigned flags)
{
    if (unlikely(gpu_memory_exists))
        return gpu_put_signal(call, target.context, target.pe, to, source, length, word, op, flags);
    if (!symmetric_mapped(to, target.pe) || !symmetric_mapped(word, target.pe) || !length)
        return access_put_signal(call, target.context, target.pe, to, source, length, word, op,
                                 flags);
    // The atomic is a release, which orders the stores before it.
    return access_put(target.context, target.pe, to, source, length, flags)
               ?: access_atomic(target.context, target.pe, word, op, NULL, flags);
}

IMPL void put_signal(void *dest, const void *source, size_t nelems, uint64_t *sig_addr,
                     uint64_t signal, int sig_op, int pe, shmem_ctx_t ctx, const char *call,
                     size_t size, unsigned flags)
{
    struct target target;
    struct symmetric word;
    size_t length;
    if (entry_result(target_find(call, ctx, pe, &target)) ||
        entry_result(check_signal_op(call, sig_op)) ||
        entry_result(atomic_find(call, target.pe, sig_addr, sizeof(signal), &word)) ||
        entry_result(check_bytes(call, nelems, size, &length)))
        return;
    struct symmetric to = word;
    if (likely(length) &&
        entry_result(transfer_find(call, REQUEST_PUT, target.pe, dest, source, length, &to)))
        return;
    route_result(call, route_put_signal(call, target, to, source, length, word,
                                        signal_op(sig_op, signal), flags));
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define SIGNAL_ENTRY(name, T, size, flags)                                                         \
    ENTRY_WITH_CTX(void, name,                                                                     \
                   (T *dest, const T *source, size_t nelems, FERRY_SIGNAL_PARAMETERS, int pe),     \
                   put_signal(dest, source, nelems, sig_addr, signal, sig_op, pe, ctx, __func__,   \
                              size, flags))
// NOLINTEND(bugprone-macro-parentheses)

#define ENTRIES(name, T, size)                                                                     \
    SIGNAL_ENTRY(name##_signal, T, size, 0)                                                        \
    SIGNAL_ENTRY(name##_signal_nbi, T, size, ACCESS_NONBLOCKING)

#define TYPED_ENTRIES(name, T, unused) ENTRIES(name##_put, T, sizeof(T))
#define SIZED_ENTRIES(bits, unused) ENTRIES(put##bits, void, (bits) / 8)

FERRY_RMA_TYPES(TYPED_ENTRIES, )
FERRY_RMA_SIZES(SIZED_ENTRIES, )
ENTRIES(putmem, void, 1)
