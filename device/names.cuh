// The macros with which api.cuh and api_team.cuh define the shmemg_ calls. There are thousands of
// those, so each has to add next to nothing to the compile time until it is used.
//
// Names are pasted together from a table of types (ferry/types.h), FERRY_SCOPES and FERRY_TO_PE.
// For example, FERRY_TO_PE(void, putmem, (...), BODY) becomes shmemg_putmem and shmemg_ctx_putmem.
// The first of them is in effect:
//
//     void shmemg_putmem(void *dest, const void *source, size_t nelems, int pe)
//     {
//         const Route route(FERRY_FILE_STATE, __func__, pe); // checks `pe`: call.cuh
//         put<Thread, true>(route, dest, source, nelems);    // put.cuh
//     }
#pragma once

#include <ferry/device/call.cuh>
#include <ferry/device_collective.h>
#include <ferry/types.h>

// Only a program that uses these pays for cuda_fp16.h and cuda_bf16.h.
struct __half;        // NOLINT(bugprone-reserved-identifier)
struct __nv_bfloat16; // NOLINT(bugprone-reserved-identifier)

namespace ferry_device
{

// The default of each call's template parameter `Later`. FERRY_LATER(T) is T, but depends on that
// parameter, so T need not be complete until a call is made. __half is not, before cuda_fp16.h.
struct Deferred {
    template <class T> using Type = T;
};

// What is left of an element type once it is erased.
template <class T> struct Element {
    static constexpr unsigned width = sizeof(T);
    static constexpr ferry_number number = T(0.5) != 0 ? FERRY_NUMBER_FLOAT
                                           : T(-1) < 1 ? FERRY_NUMBER_SIGNED
                                                       : FERRY_NUMBER_UNSIGNED;
};
template <> struct Element<__half> {
    static constexpr unsigned width = 2;
    static constexpr ferry_number number = FERRY_NUMBER_FLOAT;
};
template <> struct Element<__nv_bfloat16> {
    static constexpr unsigned width = 2;
    static constexpr ferry_number number = FERRY_NUMBER_BFLOAT;
};

} // namespace ferry_device

// clang-format off

#define FERRY_KERNEL_NARROW_TYPES(X, A) X(half, __half, A) X(bfloat16, __nv_bfloat16, A)
#define FERRY_KERNEL_TYPES(X, A) FERRY_DEVICE_RMA_TYPES(X, A) FERRY_KERNEL_NARROW_TYPES(X, A)

// Strips the parentheses from a list of parameters.
#define FERRY_LIST(...) __VA_ARGS__
#define FERRY_LATER(T) typename Later::template Type<T>

// Defines shmemg_NAME, with the remaining arguments as its body. As a template it is compiled only
// if it is called, and nvcc's passes over host code need not even read its body.
#if defined(__NVCC__) && !defined(__CUDA_ARCH__)
#define FERRY_NAME(result, name, parameters, ...)                                                  \
    template <class Later = ferry_device::Deferred> __device__ result shmemg_##name parameters;
#else
#define FERRY_NAME(result, name, parameters, ...)                                                  \
    template <class Later = ferry_device::Deferred>                                                \
    static FERRY_DEVICE result shmemg_##name parameters                                            \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
    }
#endif

// Defines shmemg_NAME and shmemg_ctx_NAME, which both take `pe` last. The body can use `route`.
#define FERRY_TO_PE(result, name, parameters, ...)                                                 \
    FERRY_NAME(result, name, (FERRY_LIST parameters, int pe),                                      \
               const ferry_device::Route route(FERRY_FILE_STATE, __func__, pe);                    \
               __VA_ARGS__)                                                                        \
    FERRY_NAME(result, ctx_##name, (shmem_ctx_t ctx, FERRY_LIST parameters, int pe),               \
               const ferry_device::Route route(FERRY_CALL, ctx, pe);                               \
               __VA_ARGS__)

// Expands X(suffix, Scope, ...) for each scope of group.cuh: a call is made by one thread, by a
// whole warp (_htg) or by a whole block (_tg).
#define FERRY_SCOPES(X, ...)                                                                       \
    X(, ferry_device::Thread, __VA_ARGS__)                                                         \
    X(_htg, ferry_device::Warp, __VA_ARGS__)                                                       \
    X(_tg, ferry_device::Block, __VA_ARGS__)

// clang-format on
