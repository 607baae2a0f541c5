// The primitives of the kernel API, for the CPU executor. cuda.cuh says what each is for.
#pragma once

#include <stdio.h>
#include <string.h>
#include <time.h>

#include <cuda_runtime.h>

#include <ferry/cpu/schedule.h>
#include <ferry/cpu/small_float.h>
#include <ferry/device_collective.h>
#include <ferry/device_state.h>
#include <ferry/ring.h>

#define FERRY_DEVICE inline
#define FERRY_DEVICE_NOINLINE __attribute__((noinline)) inline
#define FERRY_DEVICE_COLD __attribute__((cold, noinline)) inline
#define FERRY_NO_UNROLL
// clang's `flatten` inlines only one level of calls, and GCC's stops at an always_inline function.
#ifdef __clang__
#define FERRY_IN_VECTOR_LOOP __attribute__((always_inline))
#else
#define FERRY_IN_VECTOR_LOOP
#endif

#ifdef FERRY_ASSERTIONS
#define FERRY_ASSERT(condition)                                                                    \
    ((condition) ? (void)0 : ferry_cpu_trap(__FILE__ ": Assertion `" #condition "' failed"))
#else
#define FERRY_ASSERT(condition) ((void)0)
#endif

static const ferry_device_state *ferry_device_state_pointer;
#define FERRY_FILE_STATE ferry_device_state_pointer

namespace ferry_device::arch
{

static inline int upload(const ferry_device_state *state, ferry_device_state **)
{
    ferry_device_state_pointer = state;
    return 0;
}

static inline const void *driver()
{
    return ferry_cpu_driver();
}

inline const ferry_device_state *typed_state(const ferry_device_state *state)
{
    return state;
}

inline bool is_uploaded(const ferry_device_state *of_file)
{
    return of_file != nullptr;
}

inline uint32_t pes_in(const ferry_device_state *of_file)
{
    return of_file ? (uint32_t)of_file->default_context.team.size : 0;
}

template <class T> inline T *as_global(T *pointer)
{
    return pointer;
}

inline unsigned lane()
{
    return __builtin_ctz(ferry_cpu_self.lane_bit);
}

inline void note_thread(ferry_device_report *report)
{
    const uint32_t block[] = {blockIdx.x, blockIdx.y, blockIdx.z};
    const uint32_t thread[] = {threadIdx.x, threadIdx.y, threadIdx.z};
    memcpy(report->block, block, sizeof(block));
    memcpy(report->thread, thread, sizeof(thread));
}

template <class T> inline T opaque(T value)
{
    return value;
}

template <class T> inline const T *opaque_global(const T *pointer)
{
    return pointer;
}

template <class T> inline const T &opaque_local(const T &on_stack)
{
    return on_stack;
}

inline const ferry_device_state *opaque_state(const ferry_device_state *state)
{
    return state;
}

__attribute__((always_inline)) inline unsigned converged_lanes()
{
    return __activemask();
}

inline void fence_system()
{
    __atomic_thread_fence(__ATOMIC_ACQ_REL);
}

inline void fence_acquire()
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
}

inline void fence_release()
{
    __atomic_thread_fence(__ATOMIC_RELEASE);
}

inline void fence_sequential()
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

inline void host_store_slot(ferry_slot *to, const ferry_slot &slot)
{
    // Pairs with the acquire in the proxy's read_slot. The callers' fences do too, but
    // ThreadSanitizer does not model fences.
    for (int i = 0; i < 4; i++)
        __atomic_store_n(&to->word[i], slot.word[i], __ATOMIC_RELEASE);
}

template <class Bits> inline Bits counter_load(const Bits *counter)
{
    return __atomic_load_n(counter, __ATOMIC_RELAXED);
}

inline uint32_t counter_load_low(const uint64_t *counter)
{
    return (uint32_t)counter_load(counter);
}

inline uint64_t counter_add(uint64_t *counter, uint64_t amount)
{
    return __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}

inline uint64_t counter_add_ordered(uint64_t *counter, uint64_t amount)
{
    return __atomic_fetch_add(counter, amount, __ATOMIC_ACQ_REL);
}

inline void counter_max_release(uint64_t *counter, uint64_t value)
{
    uint64_t old = counter_load(counter);
    while (old < value && !__atomic_compare_exchange_n(counter, &old, value, true, __ATOMIC_RELEASE,
                                                       __ATOMIC_RELAXED)) {
    }
}

inline void counter_max(uint64_t *counter, uint64_t value)
{
    counter_max_release(counter, value);
}

inline bool counter_claim(uint32_t *claim)
{
    return __atomic_exchange_n(claim, 1, __ATOMIC_RELAXED) == 0;
}

template <class Bits> inline Bits load_acquire(const Bits *from)
{
    return __atomic_load_n(from, __ATOMIC_ACQUIRE);
}

template <class Bits> inline void store_relaxed(Bits *to, Bits value)
{
    __atomic_store_n(to, value, __ATOMIC_RELAXED);
}

inline void invalidate_l1(const ferry_device_state *)
{
    fence_system();
}

template <ferry_atomic Kind, class Bits>
inline Bits word_fetch(Bits *word, Bits operand, Bits comparand)
{
    switch (Kind) {
    case FERRY_ATOMIC_SWAP:
        return __atomic_exchange_n(word, operand, __ATOMIC_ACQUIRE);
    case FERRY_ATOMIC_COMPARE_SWAP:
        __atomic_compare_exchange_n(word, &comparand, operand, false, __ATOMIC_ACQUIRE,
                                    __ATOMIC_ACQUIRE);
        return comparand;
    case FERRY_ATOMIC_ADD:
        return __atomic_fetch_add(word, operand, __ATOMIC_ACQUIRE);
    case FERRY_ATOMIC_AND:
        return __atomic_fetch_and(word, operand, __ATOMIC_ACQUIRE);
    case FERRY_ATOMIC_OR:
        return __atomic_fetch_or(word, operand, __ATOMIC_ACQUIRE);
    case FERRY_ATOMIC_XOR:
        return __atomic_fetch_xor(word, operand, __ATOMIC_ACQUIRE);
    default:
        return load_acquire(word);
    }
}

template <ferry_atomic Kind, class Bits> inline void word_update(Bits *word, Bits operand)
{
    word_fetch<Kind, Bits>(word, operand, 0);
}

template <class Real> inline Real word_add_real(Real *word, Real operand)
{
    return atomicAdd(word, operand);
}

inline float widen_half(uint16_t bits)
{
    return ferry_cpu::Format<5, 10>::decode(bits);
}

inline uint16_t narrow_to_half(float value)
{
    return (uint16_t)ferry_cpu::Format<5, 10>::nearest(value);
}

constexpr bool has_packed_shorts = false;
template <ferry_reduction> uint32_t of_packed_shorts(uint32_t, uint32_t);

constexpr bool has_packed_reals = false;
template <ferry_number> void unpack_reals(uint32_t, float &, float &);
template <ferry_number, ferry_reduction> uint32_t of_packed_reals(uint32_t, uint32_t);
template <ferry_number> uint32_t pack_reals(float, float);
template <ferry_reduction> float extreme_float(float, float);

constexpr bool threads_take_turns = true;

inline bool is_shuffled()
{
    return ferry_cpu_is_shuffled();
}

#ifdef __x86_64__
// Every CPU with these two has F16C. As it is const, with_avx2 can tell the compiler the answer.
__attribute__((const, noinline)) inline bool has_avx2()
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

// These two convert eight numbers. Intrinsics would cost every file the inclusion of immintrin.h.
using EightFloats = float __attribute__((vector_size(32)));
using EightHalves = uint16_t __attribute__((vector_size(16)));

__attribute__((target("avx2,f16c"))) inline void widen_by_f16c(float *to, const uint16_t *from)
{
    EightHalves bits;
    EightFloats values;
    __builtin_memcpy(&bits, from, sizeof(bits));
    __asm__("vcvtph2ps %1, %0" : "=x"(values) : "x"(bits));
    __builtin_memcpy(to, &values, sizeof(values));
}

__attribute__((target("avx2,f16c"))) inline void narrow_by_f16c(uint16_t *to, const float *from)
{
    EightFloats values;
    EightHalves bits;
    __builtin_memcpy(&values, from, sizeof(values));
    __asm__("vcvtps2ph $0, %1, %0" : "=x"(bits) : "x"(values));
    bits = (bits & 0x7fff) > 0x7c00 ? 0x7fff : bits;
    __builtin_memcpy(to, &bits, sizeof(bits));
}

template <class Loop> __attribute__((target("avx2,fma,f16c"), flatten)) void with_avx2(Loop loop)
{
    if (!has_avx2())
        __builtin_unreachable();
    loop();
}
#endif

template <class Loop> inline void vectorised(Loop loop)
{
#ifdef __x86_64__
    if (has_avx2())
        return with_avx2(loop);
#endif
    loop();
}

FERRY_IN_VECTOR_LOOP inline void widen_halves(float *to, const uint16_t *from, int count)
{
    int at = 0;
#ifdef __x86_64__
    if (has_avx2())
        for (; at + 8 <= count; at += 8)
            widen_by_f16c(to + at, from + at);
#endif
    for (; at < count; at++)
        to[at] = widen_half(from[at]);
}

FERRY_IN_VECTOR_LOOP inline void narrow_to_halves(uint16_t *to, const float *from, int count)
{
    int at = 0;
#ifdef __x86_64__
    if (has_avx2())
        for (; at + 8 <= count; at += 8)
            narrow_by_f16c(to + at, from + at);
#endif
    for (; at < count; at++)
        to[at] = narrow_to_half(from[at]);
}

inline void start_commands()
{
    ferry_cpu_start_commands();
}

inline void yield()
{
    ferry_cpu_maybe_wait();
}

inline void pause(unsigned)
{
    ferry_cpu_wait();
}

// A pause may be a long sleep here.
constexpr unsigned rounds_per_look = 8;

inline void resume()
{
    ferry_cpu_note_progress();
}

inline uint64_t nanoseconds()
{
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

[[noreturn]] inline void exit_thread()
{
    ferry_cpu_exit_thread();
}

[[noreturn]] FERRY_DEVICE_COLD void fail_unstarted(const char *call)
{
    ferry_device_report report = {1, FERRY_DEVICE_NOT_STARTED, {}, {}, {}, {}};
    note_thread(&report);
    snprintf(report.call, sizeof(report.call), "%.*s", (int)sizeof(report.call) - 1, call);
    ferry_module_fail(&report);
    exit_thread();
}

} // namespace ferry_device::arch
