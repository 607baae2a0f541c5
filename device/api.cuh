// The calls that kernels make: typed names over a core that knows only bytes and opcodes.
// docs/kernels.md lists them.
#pragma once

#include <ferry/device/barrier.cuh>
#include <ferry/device/strided.cuh>
#include <ferry/device/wait_set.cuh>
#include <ferry/types.h>

// clang-format off

#define FERRY_LIST(...) __VA_ARGS__

// A call that is aimed at `pe`, and its twin that takes a context. `body` sees `route`.
#define FERRY_AIMED(result, name, parameters, ...)                                                 \
    static FERRY_DEVICE result shmemg_##name(FERRY_LIST parameters, int pe)                        \
    {                                                                                              \
        const ferry_device::Route route(FERRY_CALL, SHMEM_DEVICE_CTX_DEFAULT, pe);                 \
        __VA_ARGS__;                                                                               \
    }                                                                                              \
    static FERRY_DEVICE result shmemg_ctx_##name(shmem_ctx_t ctx, FERRY_LIST parameters, int pe)   \
    {                                                                                              \
        const ferry_device::Route route(FERRY_CALL, ctx, pe);                                      \
        __VA_ARGS__;                                                                               \
    }

// X(suffix, scope, ...) for each scope.
#define FERRY_SCOPES(X, ...)                                                                       \
    X(, ferry_device::Thread, __VA_ARGS__)                                                         \
    X(_htg, ferry_device::Warp, __VA_ARGS__)                                                       \
    X(_tg, ferry_device::Block, __VA_ARGS__)

static FERRY_DEVICE int shmemg_my_pe()
{
    return FERRY_CALL.state().default_context.team.my_pe;
}

static FERRY_DEVICE int shmemg_n_pes()
{
    return FERRY_CALL.state().default_context.team.size;
}

static FERRY_DEVICE void *shmemg_ptr(const void *dest, int pe)
{
    const ferry_device::Route route(FERRY_CALL, SHMEM_DEVICE_CTX_DEFAULT, pe);
    char *direct = route.direct(route.locate(dest, 1));
    return pe == route.context(0).team.my_pe ? const_cast<void *>(dest) : direct;
}

[[noreturn]] static FERRY_DEVICE void shmemg_global_exit(int status)
{
    ferry_device::end_job(ferry_device_state_pointer, __func__, FERRY_DEVICE_EXIT,
                          (uint64_t)(int64_t)status, 0);
}

// Puts and gets. A name is BEFORE put AFTER: shmemg_float_put, shmemg_put32, shmemg_putmem.

#define FERRY_TRANSFERS(suffix, Scope, before, after, T, width, nbi, blocking)                     \
    FERRY_AIMED(void, before##put##after##nbi##suffix, (T *dest, const T *source, size_t nelems),  \
                ferry_device::put<Scope, blocking>(route, dest, source,                            \
                                                   ferry_device::bytes_of(nelems, width)))         \
    FERRY_AIMED(void, before##get##after##nbi##suffix, (T *dest, const T *source, size_t nelems),  \
                ferry_device::get<Scope, blocking>(route, dest, source,                            \
                                                   ferry_device::bytes_of(nelems, width)))         \
    FERRY_AIMED(void, before##put##after##_signal##nbi##suffix,                                    \
                (T *dest, const T *source, size_t nelems, uint64_t *sig_addr, uint64_t signal,     \
                 int sig_op),                                                                      \
                ferry_device::put_signal<Scope, blocking>(route, dest, source,                     \
                                                          ferry_device::bytes_of(nelems, width),   \
                                                          sig_addr, signal, sig_op))
#define FERRY_CONTIGUOUS(before, after, T, width)                                                  \
    FERRY_SCOPES(FERRY_TRANSFERS, before, after, T, width, , true)                                 \
    FERRY_SCOPES(FERRY_TRANSFERS, before, after, T, width, _nbi, false)

#define FERRY_STRIDED(suffix, Scope, before, after, T, width)                                      \
    FERRY_AIMED(void, before##iput##after##suffix,                                                 \
                (T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems),           \
                ferry_device::put_strided<Scope>(route, dest, source, dst, sst, nelems, width))    \
    FERRY_AIMED(void, before##iget##after##suffix,                                                 \
                (T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems),           \
                ferry_device::get_strided<Scope>(route, dest, source, dst, sst, nelems, width))

#define FERRY_TYPED_RMA(N, T, A)                                                                   \
    FERRY_CONTIGUOUS(N##_, , T, sizeof(T))                                                         \
    FERRY_SCOPES(FERRY_STRIDED, N##_, , T, sizeof(T))                                              \
    FERRY_AIMED(void, N##_p, (T *dest, T value), ferry_device::put_one(route, dest, value))        \
    FERRY_AIMED(T, N##_g, (const T *source), return ferry_device::get_one(route, source))
#define FERRY_SIZED_RMA(bits, A)                                                                   \
    FERRY_CONTIGUOUS(, bits, void, (bits) / 8)                                                     \
    FERRY_SCOPES(FERRY_STRIDED, , bits, void, (bits) / 8)

FERRY_CONTIGUOUS(, mem, void, 1)
FERRY_DEVICE_RMA_TYPES(FERRY_TYPED_RMA, )
FERRY_RMA_SIZES(FERRY_SIZED_RMA, )

// Atomics. A nonblocking fetch has its value when it returns.

#define FERRY_FETCHING(N, T, name, parameters, ...)                                                \
    FERRY_AIMED(T, N##_atomic_##name, parameters, return __VA_ARGS__)                              \
    FERRY_AIMED(void, N##_atomic_##name##_nbi, (T *fetch, FERRY_LIST parameters),                  \
                route.require(fetch != nullptr, FERRY_DEVICE_NULL_BUFFER, sizeof(T));              \
                *fetch = __VA_ARGS__)
#define FERRY_BINARY(N, T, name, fetch_name, kind)                                                 \
    FERRY_AIMED(void, N##_atomic_##name, (T *dest, T value),                                       \
                ferry_device::update<kind>(route, dest, value))                                    \
    FERRY_FETCHING(N, T, fetch_name, (T *dest, T value),                                           \
                   ferry_device::fetch<kind>(route, dest, value))

#define FERRY_EXTENDED_AMO(N, T, A)                                                                \
    FERRY_BINARY(N, T, set, swap, FERRY_ATOMIC_SWAP)                                               \
    FERRY_FETCHING(N, T, fetch, (const T *source),                                                 \
                   ferry_device::fetch<FERRY_ATOMIC_LOAD>(route, source))
#define FERRY_STANDARD_AMO(N, T, A)                                                                \
    FERRY_BINARY(N, T, add, fetch_add, FERRY_ATOMIC_ADD)                                           \
    FERRY_AIMED(void, N##_atomic_inc, (T *dest),                                                   \
                ferry_device::update<FERRY_ATOMIC_ADD, T>(route, dest, 1))                         \
    FERRY_FETCHING(N, T, fetch_inc, (T *dest),                                                     \
                   ferry_device::fetch<FERRY_ATOMIC_ADD, T>(route, dest, 1))                       \
    FERRY_FETCHING(N, T, compare_swap, (T *dest, T cond, T value),                                 \
                   ferry_device::fetch<FERRY_ATOMIC_COMPARE_SWAP>(route, dest, value, cond))
#define FERRY_BITWISE_AMO(N, T, A)                                                                 \
    FERRY_BINARY(N, T, and, fetch_and, FERRY_ATOMIC_AND)                                           \
    FERRY_BINARY(N, T, or, fetch_or, FERRY_ATOMIC_OR)                                              \
    FERRY_BINARY(N, T, xor, fetch_xor, FERRY_ATOMIC_XOR)
#define FERRY_REAL_AMO(N, T, A)                                                                    \
    FERRY_AIMED(void, N##_atomic_add, (T *dest, T value),                                          \
                ferry_device::fetch_add_real(route, dest, value))                                  \
    FERRY_FETCHING(N, T, fetch_add, (T *dest, T value),                                            \
                   ferry_device::fetch_add_real(route, dest, value))

FERRY_EXTENDED_AMO_TYPES(FERRY_EXTENDED_AMO, )
FERRY_AMO_TYPES(FERRY_STANDARD_AMO, )
FERRY_BITWISE_AMO_TYPES(FERRY_BITWISE_AMO, )
FERRY_FLOAT_TYPES(FERRY_REAL_AMO, )

// Signals by themselves.

FERRY_AIMED(void, signal_set, (uint64_t *sig_addr, uint64_t signal),
            ferry_device::update<FERRY_ATOMIC_SWAP>(route, sig_addr, signal))
FERRY_AIMED(void, signal_add, (uint64_t *sig_addr, uint64_t signal),
            ferry_device::update<FERRY_ATOMIC_ADD>(route, sig_addr, signal))

static FERRY_DEVICE uint64_t shmemg_signal_fetch(const uint64_t *sig_addr)
{
    return ferry_device::signal_fetch(FERRY_CALL, sig_addr);
}

// Waits and tests.

#define FERRY_WAIT(suffix, Scope, N, T)                                                            \
    static FERRY_DEVICE void shmemg_##N##_wait_until##suffix(T *ivar, int cmp, T cmp_value)        \
    {                                                                                              \
        ferry_device::wait_until<Scope>(FERRY_CALL, ivar, cmp, cmp_value);                         \
    }                                                                                              \
    static FERRY_DEVICE int shmemg_##N##_test##suffix(T *ivar, int cmp, T cmp_value)               \
    {                                                                                              \
        return ferry_device::test<Scope>(FERRY_CALL, ivar, cmp, cmp_value);                        \
    }
#define FERRY_WAITS(N, T, A) FERRY_SCOPES(FERRY_WAIT, N, T)

#define FERRY_SET_CALL(result, name, N, T, form, Wanted, parameter, argument)                      \
    static FERRY_DEVICE result shmemg_##N##_##name##form(                                          \
        T *ivars, size_t nelems, FERRY_LIST parameter const int *status, int cmp, Wanted wanted)   \
    {                                                                                              \
        return ferry_device::WaitSet<T, Wanted>(FERRY_CALL, ivars, nelems, status, cmp, wanted)    \
            .name(argument);                                                                       \
    }
#define FERRY_SET_CALLS(...)                                                                       \
    FERRY_SET_CALL(void, wait_until_all, __VA_ARGS__, (), )                                     \
    FERRY_SET_CALL(size_t, wait_until_any, __VA_ARGS__, (), )                                   \
    FERRY_SET_CALL(size_t, wait_until_some, __VA_ARGS__, (size_t *indices, ), indices)          \
    FERRY_SET_CALL(int, test_all, __VA_ARGS__, (), )                                            \
    FERRY_SET_CALL(size_t, test_any, __VA_ARGS__, (), )                                         \
    FERRY_SET_CALL(size_t, test_some, __VA_ARGS__, (size_t *indices, ), indices)
#define FERRY_SET_WAITS(N, T, A) FERRY_SET_CALLS(N, T, , T) FERRY_SET_CALLS(N, T, _vector, const T *)

FERRY_WAIT_TYPES(FERRY_WAITS, )
FERRY_AMO_TYPES(FERRY_SET_WAITS, )

// Order, completion and barriers.

#define FERRY_SYNCHRONISATION(suffix, Scope, A)                                                    \
    static FERRY_DEVICE uint64_t shmemg_signal_wait_until##suffix(uint64_t *sig_addr, int cmp,     \
                                                                  uint64_t cmp_value)              \
    {                                                                                              \
        return Scope::from_leader(                                                                 \
            ferry_device::wait_until<Scope>(FERRY_CALL, sig_addr, cmp, cmp_value));                \
    }                                                                                              \
    static FERRY_DEVICE void shmemg_fence##suffix()                                                \
    {                                                                                              \
        ferry_device::fence<Scope>(FERRY_CALL, SHMEM_DEVICE_CTX_DEFAULT);                          \
    }                                                                                              \
    static FERRY_DEVICE void shmemg_ctx_fence##suffix(shmem_ctx_t ctx)                             \
    {                                                                                              \
        ferry_device::fence<Scope>(FERRY_CALL, ctx);                                               \
    }                                                                                              \
    static FERRY_DEVICE void shmemg_quiet##suffix()                                                \
    {                                                                                              \
        ferry_device::quiet<Scope>(FERRY_CALL, SHMEM_DEVICE_CTX_DEFAULT);                          \
    }                                                                                              \
    static FERRY_DEVICE void shmemg_ctx_quiet##suffix(shmem_ctx_t ctx)                             \
    {                                                                                              \
        ferry_device::quiet<Scope>(FERRY_CALL, ctx);                                               \
    }                                                                                              \
    static FERRY_DEVICE void shmemg_barrier_all##suffix()                                          \
    {                                                                                              \
        ferry_device::barrier<Scope, true>(FERRY_CALL, SHMEM_DEVICE_TEAM_WORLD);                   \
    }                                                                                              \
    static FERRY_DEVICE int shmemg_sync_all##suffix()                                              \
    {                                                                                              \
        ferry_device::barrier<Scope, false>(FERRY_CALL, SHMEM_DEVICE_TEAM_WORLD);                  \
        return 0;                                                                                  \
    }                                                                                              \
    static FERRY_DEVICE int shmemg_team_sync##suffix(shmem_team_t team)                            \
    {                                                                                              \
        ferry_device::barrier<Scope, false>(FERRY_CALL, team);                                     \
        return 0;                                                                                  \
    }

FERRY_SCOPES(FERRY_SYNCHRONISATION, )

// clang-format on
