// The calls that kernel threads make, such as shmemg_putmem. shmemg.h includes this into users' .cu
// files. Each call is a typed wrapper, made by the macros of names.cuh, round a function that knows
// only bytes:
//
//     shmemg_putmem, shmemg_float_put, shmemg_putmem_signal_nbi_tg   put.cuh
//     shmemg_getmem, shmemg_float_get                                get.cuh
//     shmemg_float_iput, shmemg_float_iget                           strided.cuh
//     shmemg_float_p, shmemg_float_g, shmemg_int_atomic_add          atomic.cuh
//     shmemg_int_wait_until, shmemg_signal_wait_until                wait.cuh
//     shmemg_int_wait_until_any, shmemg_int_test_all                 wait_set.cuh
//     shmemg_fence, shmemg_quiet                                     order.cuh
//
// api_team.cuh has barriers and collectives. In the macros, N is a type's name in calls, T is the
// type, and A is the argument that a table of ferry/types.h passes on.
#pragma once

#include <ferry/device/api_team.cuh>
#include <ferry/device/strided.cuh>
#include <ferry/device/wait_set.cuh>

// clang-format off

FERRY_NAME(int, my_pe, (), return FERRY_CALL.state().default_context.team.my_pe)
FERRY_NAME(int, n_pes, (), return FERRY_CALL.state().default_context.team.size)
FERRY_NAME(int, job_status, (), return ferry_device::job_status(FERRY_CALL))
FERRY_NAME(void *, ptr, (const void *dest, int pe),
           return ferry_device::mapped_address(FERRY_CALL, dest, pe))

[[noreturn]] static FERRY_DEVICE void shmemg_global_exit(int status)
{
    ferry_device::end_job(FERRY_CALL.state().original, __func__, FERRY_DEVICE_EXIT,
                          (uint64_t)(int64_t)status, 0);
}

// Puts and gets. A name is shmemg_ BEFORE put AFTER NBI SUFFIX: shmemg_float_put, shmemg_put32,
// shmemg_putmem_nbi_tg. FERRY_CONTIGUOUS(, mem, void, 1), below, makes shmemg_putmem and the like.

#define FERRY_TRANSFERS(suffix, Scope, before, after, T, width, nbi, blocking)                     \
    FERRY_TO_PE(void, before##put##after##nbi##suffix, (T *dest, const T *source, size_t nelems),  \
                ferry_device::put<Scope, blocking>(route, dest, source,                            \
                                                   ferry_device::bytes_of(nelems, width)))         \
    FERRY_TO_PE(void, before##get##after##nbi##suffix, (T *dest, const T *source, size_t nelems),  \
                ferry_device::get<Scope, blocking>(route, dest, source,                            \
                                                   ferry_device::bytes_of(nelems, width)))         \
    FERRY_TO_PE(void, before##put##after##_signal##nbi##suffix,                                    \
                (T *dest, const T *source, size_t nelems, uint64_t *sig_addr, uint64_t signal,     \
                 int sig_op),                                                                      \
                ferry_device::put_signal<Scope, blocking>(route, dest, source,                     \
                                                          ferry_device::bytes_of(nelems, width),   \
                                                          sig_addr, signal, sig_op))
#define FERRY_CONTIGUOUS(before, after, T, width)                                                  \
    FERRY_SCOPES(FERRY_TRANSFERS, before, after, T, width, , true)                                 \
    FERRY_SCOPES(FERRY_TRANSFERS, before, after, T, width, _nbi, false)

#define FERRY_STRIDED(suffix, Scope, before, after, T, width)                                      \
    FERRY_TO_PE(void, before##iput##after##suffix,                                                 \
                (T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems),           \
                ferry_device::put_strided<Scope>(route, dest, source, dst, sst, nelems, width))    \
    FERRY_TO_PE(void, before##iget##after##suffix,                                                 \
                (T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems),           \
                ferry_device::get_strided<Scope>(route, dest, source, dst, sst, nelems, width))

#define FERRY_TYPED_RMA(N, T, A)                                                                   \
    FERRY_CONTIGUOUS(N##_, , T, ferry_device::Element<T>::width)                                   \
    FERRY_SCOPES(FERRY_STRIDED, N##_, , T, ferry_device::Element<T>::width)                        \
    FERRY_TO_PE(void, N##_p, (T *dest, FERRY_LATER(T) value),                                      \
                ferry_device::put_one(route, dest, value))                                         \
    FERRY_TO_PE(FERRY_LATER(T), N##_g, (const T *source),                                          \
                return ferry_device::get_one<FERRY_LATER(T)>(route, source))
#define FERRY_SIZED_RMA(bits, A)                                                                   \
    FERRY_CONTIGUOUS(, bits, void, (bits) / 8)                                                     \
    FERRY_SCOPES(FERRY_STRIDED, , bits, void, (bits) / 8)

FERRY_CONTIGUOUS(, mem, void, 1)
FERRY_KERNEL_TYPES(FERRY_TYPED_RMA, )
FERRY_RMA_SIZES(FERRY_SIZED_RMA, )

// Atomics. A nonblocking fetch has its value when it returns.

#define FERRY_FETCHING(N, T, name, parameters, ...)                                                \
    FERRY_TO_PE(T, N##_atomic_##name, parameters, return __VA_ARGS__)                              \
    FERRY_TO_PE(void, N##_atomic_##name##_nbi, (T *fetch, FERRY_LIST parameters),                  \
                route.require(fetch != nullptr, FERRY_DEVICE_NULL_BUFFER, sizeof(T));              \
                *fetch = __VA_ARGS__)
#define FERRY_BINARY(N, T, name, fetch_name, kind)                                                 \
    FERRY_TO_PE(void, N##_atomic_##name, (T *dest, T value),                                       \
                ferry_device::update<kind>(route, dest, value))                                    \
    FERRY_FETCHING(N, T, fetch_name, (T *dest, T value),                                           \
                   ferry_device::fetch<kind>(route, dest, value))

#define FERRY_EXTENDED_AMO(N, T, A)                                                                \
    FERRY_BINARY(N, T, set, swap, FERRY_ATOMIC_SWAP)                                               \
    FERRY_FETCHING(N, T, fetch, (const T *source),                                                 \
                   ferry_device::fetch<FERRY_ATOMIC_LOAD>(route, source))
#define FERRY_STANDARD_AMO(N, T, A)                                                                \
    FERRY_BINARY(N, T, add, fetch_add, FERRY_ATOMIC_ADD)                                           \
    FERRY_TO_PE(void, N##_atomic_inc, (T *dest),                                                   \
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
    FERRY_TO_PE(void, N##_atomic_add, (T *dest, T value),                                          \
                ferry_device::fetch_add_real(route, dest, value))                                  \
    FERRY_FETCHING(N, T, fetch_add, (T *dest, T value),                                            \
                   ferry_device::fetch_add_real(route, dest, value))
#define FERRY_NARROW_AMO(N, T, A)                                                                  \
    FERRY_TO_PE(void, N##_atomic_add, (T *dest, FERRY_LATER(T) value),                             \
                ferry_device::fetch_add_narrow(route, dest, value,                                 \
                                               ferry_device::Element<T>::number))                  \
    FERRY_TO_PE(FERRY_LATER(T), N##_atomic_fetch_add, (T *dest, FERRY_LATER(T) value),             \
                return ferry_device::fetch_add_narrow(route, dest, value,                          \
                                                      ferry_device::Element<T>::number))

FERRY_EXTENDED_AMO_TYPES(FERRY_EXTENDED_AMO, )
FERRY_AMO_TYPES(FERRY_STANDARD_AMO, )
FERRY_AMO_TYPES(FERRY_BITWISE_AMO, )
FERRY_FLOAT_TYPES(FERRY_REAL_AMO, )
FERRY_KERNEL_NARROW_TYPES(FERRY_NARROW_AMO, )

// Signals by themselves.

FERRY_TO_PE(void, signal_set, (uint64_t *sig_addr, uint64_t signal),
            ferry_device::set_signal(route, sig_addr, signal))
FERRY_TO_PE(void, signal_add, (uint64_t *sig_addr, uint64_t signal),
            ferry_device::update<FERRY_ATOMIC_ADD>(route, sig_addr, signal))

FERRY_NAME(uint64_t, signal_fetch, (const uint64_t *sig_addr),
           return ferry_device::signal_fetch(FERRY_CALL, sig_addr))

// Waits and tests.

#define FERRY_WAIT(suffix, Scope, N, T)                                                            \
    FERRY_NAME(void, N##_wait_until##suffix, (T *ivar, int cmp, T cmp_value),                      \
               ferry_device::wait_until<Scope>(FERRY_CALL, ivar, cmp, cmp_value))                  \
    FERRY_NAME(int, N##_test##suffix, (T *ivar, int cmp, T cmp_value),                             \
               return ferry_device::test<Scope>(FERRY_CALL, ivar, cmp, cmp_value))

#define FERRY_SET_CALL(result, name, N, T, form, Wanted, parameter, argument)                      \
    FERRY_NAME(result, N##_##name##form,                                                           \
               (T *ivars, size_t nelems, FERRY_LIST parameter const int *status, int cmp,          \
                Wanted wanted),                                                                    \
               return ferry_device::WaitSet<FERRY_LATER(T), Wanted>(                               \
                          FERRY_CALL, ivars, nelems, status, cmp, wanted).name(argument))
#define FERRY_SET_CALLS(...)                                                                       \
    FERRY_SET_CALL(void, wait_until_all, __VA_ARGS__, (), )                                        \
    FERRY_SET_CALL(size_t, wait_until_any, __VA_ARGS__, (), )                                      \
    FERRY_SET_CALL(size_t, wait_until_some, __VA_ARGS__, (size_t *indices, ), indices)             \
    FERRY_SET_CALL(int, test_all, __VA_ARGS__, (), )                                               \
    FERRY_SET_CALL(size_t, test_any, __VA_ARGS__, (), )                                            \
    FERRY_SET_CALL(size_t, test_some, __VA_ARGS__, (size_t *indices, ), indices)

#define FERRY_WAITS(N, T, A)                                                                       \
    FERRY_SCOPES(FERRY_WAIT, N, T)                                                                 \
    FERRY_SET_CALLS(N, T, , T)                                                                     \
    FERRY_SET_CALLS(N, T, _vector, const T *)

FERRY_WAIT_TYPES(FERRY_WAITS, )

// Waiting for a signal, order and completion.

#define FERRY_SYNCHRONISATION(suffix, Scope, A)                                                    \
    FERRY_NAME(uint64_t, signal_wait_until##suffix,                                                \
               (uint64_t *sig_addr, int cmp, uint64_t cmp_value),                                  \
               return Scope::from_leader(                                                          \
                   ferry_device::wait_until<Scope>(FERRY_CALL, sig_addr, cmp, cmp_value)))         \
    FERRY_NAME(void, fence##suffix, (),                                                            \
               ferry_device::fence<Scope>(FERRY_CALL, SHMEM_DEVICE_CTX_DEFAULT))                   \
    FERRY_NAME(void, ctx_fence##suffix, (shmem_ctx_t ctx),                                         \
               ferry_device::fence<Scope>(FERRY_CALL, ctx))                                        \
    FERRY_NAME(void, quiet##suffix, (),                                                            \
               ferry_device::quiet<Scope>(FERRY_CALL, SHMEM_DEVICE_CTX_DEFAULT))                   \
    FERRY_NAME(void, ctx_quiet##suffix, (shmem_ctx_t ctx),                                         \
               ferry_device::quiet<Scope>(FERRY_CALL, ctx))

FERRY_SCOPES(FERRY_SYNCHRONISATION, )

// clang-format on
