// The primitives of the kernel API as PTX, for nvcc. cpu.cuh has the same names for the executor,
// and nothing else in device/ differs between the two. Kernel threads call all but `upload` and
// `driver`, which are for the host (module.cuh).
//
// A prefix names the kind of memory: "host" is pinned memory that a proxy shares, "counter" is
// device memory that only this GPU's kernels touch, and "word" is symmetric memory.
#pragma once

#include <string.h>

#include <ferry/device_collective.h>
#include <ferry/device_state.h>
#include <ferry/ring.h>

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#error "Ferry's kernel calls need sm_70 or later: the lanes of a warp must progress independently"
#endif

#define FERRY_DEVICE __device__ __forceinline__
#define FERRY_DEVICE_NOINLINE __device__ __noinline__ inline
#define FERRY_DEVICE_COLD FERRY_DEVICE_NOINLINE
#define FERRY_NO_UNROLL _Pragma("unroll 1")
#define FERRY_IN_VECTOR_LOOP // for a long function that the loop of `vectorised` calls

// A precondition of the kernel API. This code is compiled into users' programs, where NDEBUG is
// often not set, so it cannot use assert. Only the executor checks these, under -DFERRY_ASSERTIONS.
#define FERRY_ASSERT(condition) ((void)0)

// This file's copy of the state. A load from constant memory costs next to nothing, and an acquire
// does not evict it from its cache. But with -rdc all files share 64 KiB of constant memory, which
// a large program's copies would fill.
#if defined(__CUDACC_RDC__) && !defined(FERRY_STATE_IS_GLOBAL)
#define FERRY_STATE_IS_GLOBAL
#endif
#ifdef FERRY_STATE_IS_GLOBAL
static __device__ ferry_device_state ferry_device_state_copy;
#else
static __constant__ ferry_device_state ferry_device_state_copy;
#endif
#define FERRY_FILE_STATE (&ferry_device_state_copy)

// What assert calls in a kernel. Unlike __assert_fail, it does not go away with NDEBUG.
extern "C" __device__ void __assertfail( // NOLINT(bugprone-reserved-identifier)
    const char *message, const char *file, unsigned line, const char *function, size_t char_size);

namespace ferry_device::arch
{

// The `upload` of struct ferry_module, which also sets its `copy`.
static inline int upload(const ferry_device_state *state, ferry_device_state **copy)
{
    const ferry_device_state none = {};
    void *address = nullptr;
    cudaError_t error =
        cudaMemcpyToSymbol(ferry_device_state_copy, state ? state : &none, sizeof(none), 0,
                           state ? cudaMemcpyDeviceToDevice : cudaMemcpyHostToDevice);
    if (error == cudaSuccess && state)
        error = cudaGetSymbolAddress(&address, ferry_device_state_copy);
    *copy = error == cudaSuccess ? static_cast<ferry_device_state *>(address) : nullptr;
    // The copy may return before it lands, and not every stream waits for it.
    return (int)(error == cudaSuccess ? cudaStreamSynchronize(0) : error);
}

static inline const void *driver()
{
    return nullptr;
}

// The state, in its own address space, so that loads from it do not become generic ones.
FERRY_DEVICE const ferry_device_state *typed_state(const ferry_device_state *state)
{
#ifdef FERRY_STATE_IS_GLOBAL
    __builtin_assume(__isGlobal(state));
#else
    __builtin_assume(__isConstant(state));
#endif
    return state;
}

FERRY_DEVICE bool is_uploaded(const ferry_device_state *of_file)
{
    return of_file->original != nullptr;
}

// The job's PEs, or 0 before the upload.
FERRY_DEVICE uint32_t pes_in(const ferry_device_state *of_file)
{
    return (uint32_t)typed_state(of_file)->default_context.team.size;
}

// The same as typed_state, for a pointer to global memory.
template <class T> FERRY_DEVICE T *as_global(T *pointer)
{
    __builtin_assume(__isGlobal(pointer));
    return pointer;
}

FERRY_DEVICE unsigned lane()
{
    unsigned id;
    asm volatile("mov.u32 %0, %%laneid;" : "=r"(id));
    return id;
}

// Fills in the report's block and thread. Plain reads would move ahead of a wait's loop, and take
// six registers there.
FERRY_DEVICE void note_thread(ferry_device_report *report)
{
    asm volatile("mov.u32 %0, %%ctaid.x; mov.u32 %1, %%ctaid.y; mov.u32 %2, %%ctaid.z;"
                 : "=r"(report->block[0]), "=r"(report->block[1]), "=r"(report->block[2]));
    asm volatile("mov.u32 %0, %%tid.x; mov.u32 %1, %%tid.y; mov.u32 %2, %%tid.z;"
                 : "=r"(report->thread[0]), "=r"(report->thread[1]), "=r"(report->thread[2]));
}

// Returns `value`, but hides it from the optimiser. Otherwise the compiler derives all that it can
// from the value ahead of a loop, and keeps the results in registers.
FERRY_DEVICE uint32_t opaque(uint32_t value)
{
    asm volatile("" : "+r"(value));
    return value;
}

FERRY_DEVICE uint64_t opaque(uint64_t value)
{
    asm volatile("" : "+l"(value));
    return value;
}

// The same for a pointer to global memory, and below for the stack and the state. They keep the
// address space, so that loads do not become generic ones.
template <class T> FERRY_DEVICE const T *opaque_global(const T *pointer)
{
    return static_cast<const T *>(
        __cvta_global_to_generic(opaque((uint64_t)__cvta_generic_to_global(pointer))));
}

template <class T> FERRY_DEVICE const T &opaque_local(const T &on_stack)
{
    return *static_cast<const T *>(
        __cvta_local_to_generic(opaque((uint64_t)__cvta_generic_to_local(&on_stack))));
}

FERRY_DEVICE const ferry_device_state *opaque_state(const ferry_device_state *state)
{
#ifdef FERRY_STATE_IS_GLOBAL
    return opaque_global(state);
#else
    return static_cast<const ferry_device_state *>(
        __cvta_constant_to_generic(opaque((uint64_t)__cvta_generic_to_constant(state))));
#endif
}

// The lanes that are at this very instruction together.
FERRY_DEVICE unsigned converged_lanes()
{
    return __activemask();
}

FERRY_DEVICE void fence_system()
{
    asm volatile("fence.acq_rel.sys;" ::: "memory");
}

// One half of fence_system each. An acquire only invalidates the L1 cache, and a release leaves
// that alone. Before sm_90 and CUDA 12.8, PTX has only the whole.
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
#define FERRY_HALF_FENCES
#endif

FERRY_DEVICE void fence_acquire()
{
#ifdef FERRY_HALF_FENCES
    asm volatile("fence.acquire.sys;" ::: "memory");
#else
    fence_system();
#endif
}

FERRY_DEVICE void fence_release()
{
#ifdef FERRY_HALF_FENCES
    asm volatile("fence.release.sys;" ::: "memory");
#else
    fence_system();
#endif
}

// Also orders earlier stores before later loads.
FERRY_DEVICE void fence_sequential()
{
    asm volatile("fence.sc.sys;" ::: "memory");
}

// Two 16-byte stores, whose words may arrive in any order.
FERRY_DEVICE void host_store_slot(ferry_slot *to, const ferry_slot &slot)
{
    asm volatile("st.relaxed.sys.global.v2.b64 [%0], {%1, %2};\n\t"
                 "st.relaxed.sys.global.v2.b64 [%0+16], {%3, %4};" ::"l"(to),
                 "l"(slot.word[0]), "l"(slot.word[1]), "l"(slot.word[2]), "l"(slot.word[3])
                 : "memory");
}

FERRY_DEVICE uint64_t counter_load(const uint64_t *counter)
{
    uint64_t value;
    asm volatile("ld.relaxed.gpu.global.b64 %0, [%1];" : "=l"(value) : "l"(counter) : "memory");
    return value;
}

FERRY_DEVICE uint32_t counter_load(const uint32_t *counter)
{
    uint32_t value;
    asm volatile("ld.relaxed.gpu.global.b32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
    return value;
}

FERRY_DEVICE uint32_t counter_load_low(const uint64_t *counter)
{
    return counter_load(reinterpret_cast<const uint32_t *>(counter));
}

FERRY_DEVICE uint64_t counter_add(uint64_t *counter, uint64_t amount)
{
    uint64_t old;
    asm volatile("atom.relaxed.gpu.global.add.u64 %0, [%1], %2;"
                 : "=l"(old)
                 : "l"(counter), "l"(amount)
                 : "memory");
    return old;
}

// The same, as both a release and an acquire among this GPU's threads.
FERRY_DEVICE uint64_t counter_add_ordered(uint64_t *counter, uint64_t amount)
{
    uint64_t old;
    asm volatile("atom.acq_rel.gpu.global.add.u64 %0, [%1], %2;"
                 : "=l"(old)
                 : "l"(counter), "l"(amount)
                 : "memory");
    return old;
}

// Raises the counter to `value`, unless it is higher already.
FERRY_DEVICE void counter_max(uint64_t *counter, uint64_t value)
{
    asm volatile("red.relaxed.gpu.global.max.u64 [%0], %1;" ::"l"(counter), "l"(value) : "memory");
}

FERRY_DEVICE void counter_max_release(uint64_t *counter, uint64_t value)
{
    asm volatile("red.release.gpu.global.max.u64 [%0], %1;" ::"l"(counter), "l"(value) : "memory");
}

// Takes a lock, with no ordering. Returns false if it is held. Storing 0 frees it.
FERRY_DEVICE bool counter_claim(uint32_t *claim)
{
    uint32_t old;
    asm volatile("atom.relaxed.gpu.global.exch.b32 %0, [%1], 1;"
                 : "=r"(old)
                 : "l"(claim)
                 : "memory");
    return old == 0;
}

// Loads and stores at system scope, of host memory and of words. PTX has no 8-bit register.
#define FERRY_SYSTEM_ACCESS(type, holder, bits, constraint)                                        \
    FERRY_DEVICE type load_acquire(const type *from)                                               \
    {                                                                                              \
        holder value;                                                                              \
        asm volatile("ld.acquire.sys.global.u" bits " %0, [%1];"                                   \
                     : "=" constraint(value)                                                       \
                     : "l"(from)                                                                   \
                     : "memory");                                                                  \
        return (type)value;                                                                        \
    }                                                                                              \
    FERRY_DEVICE void store_relaxed(type *to, type value)                                          \
    {                                                                                              \
        asm volatile("st.relaxed.sys.global.u" bits " [%0], %1;" ::"l"(to),                        \
                     constraint((holder)value)                                                     \
                     : "memory");                                                                  \
    }
FERRY_SYSTEM_ACCESS(uint8_t, uint16_t, "8", "h")
FERRY_SYSTEM_ACCESS(uint16_t, uint16_t, "16", "h")
FERRY_SYSTEM_ACCESS(uint32_t, uint32_t, "32", "r")
FERRY_SYSTEM_ACCESS(uint64_t, uint64_t, "64", "l")
#undef FERRY_SYSTEM_ACCESS

// Keeps a loop of gets from reading stale lines of the L1 cache for ever. An acquire load of any
// address invalidates that cache, and costs less than a whole fence.
FERRY_DEVICE void invalidate_l1([[maybe_unused]] const ferry_device_state *original)
{
#ifdef FERRY_HALF_FENCES
    fence_acquire();
#else
    load_acquire(&original->ring_count);
#endif
}

#define FERRY_ATOM(operation, constraint)                                                          \
    asm volatile("atom.acquire.sys.global." operation " %0, [%1], %2;"                             \
                 : "=" constraint(old)                                                             \
                 : "l"(word), constraint(operand)                                                  \
                 : "memory")
#define FERRY_RED(operation, constraint)                                                           \
    asm volatile("red.relaxed.sys.global." operation " [%0], %1;" ::"l"(word), constraint(operand) \
                 : "memory")

// A fetch acquires, as it may be taking a lock: it pairs with the fence of whoever wrote the value.
#define FERRY_WORD_ATOMICS(type, bits, constraint)                                                 \
    template <ferry_atomic Kind>                                                                   \
    FERRY_DEVICE type word_fetch(type *word, type operand, type comparand)                         \
    {                                                                                              \
        type old;                                                                                  \
        if constexpr (Kind == FERRY_ATOMIC_LOAD)                                                   \
            old = load_acquire(word);                                                              \
        else if constexpr (Kind == FERRY_ATOMIC_SWAP)                                              \
            FERRY_ATOM("exch.b" bits, constraint);                                                 \
        else if constexpr (Kind == FERRY_ATOMIC_ADD)                                               \
            FERRY_ATOM("add.u" bits, constraint);                                                  \
        else if constexpr (Kind == FERRY_ATOMIC_AND)                                               \
            FERRY_ATOM("and.b" bits, constraint);                                                  \
        else if constexpr (Kind == FERRY_ATOMIC_OR)                                                \
            FERRY_ATOM("or.b" bits, constraint);                                                   \
        else if constexpr (Kind == FERRY_ATOMIC_XOR)                                               \
            FERRY_ATOM("xor.b" bits, constraint);                                                  \
        else                                                                                       \
            asm volatile("atom.acquire.sys.global.cas.b" bits " %0, [%1], %2, %3;"                 \
                         : "=" constraint(old)                                                     \
                         : "l"(word), constraint(comparand), constraint(operand)                   \
                         : "memory");                                                              \
        return old;                                                                                \
    }                                                                                              \
    template <ferry_atomic Kind> FERRY_DEVICE void word_update(type *word, type operand)           \
    {                                                                                              \
        if constexpr (Kind == FERRY_ATOMIC_SWAP)                                                   \
            store_relaxed(word, operand);                                                          \
        else if constexpr (Kind == FERRY_ATOMIC_ADD)                                               \
            FERRY_RED("add.u" bits, constraint);                                                   \
        else if constexpr (Kind == FERRY_ATOMIC_AND)                                               \
            FERRY_RED("and.b" bits, constraint);                                                   \
        else if constexpr (Kind == FERRY_ATOMIC_OR)                                                \
            FERRY_RED("or.b" bits, constraint);                                                    \
        else                                                                                       \
            FERRY_RED("xor.b" bits, constraint);                                                   \
    }
FERRY_WORD_ATOMICS(uint32_t, "32", "r")
FERRY_WORD_ATOMICS(uint64_t, "64", "l")
#undef FERRY_WORD_ATOMICS
#undef FERRY_RED
#undef FERRY_ATOM

template <class Real> FERRY_DEVICE Real word_add_real(Real *word, Real operand)
{
    __builtin_assume(__isGlobal(word));
    return atomicAdd_system(word, operand);
}

// IEEE half precision, without the cost of including cuda_fp16.h. Rounds to nearest.
FERRY_DEVICE float widen_half(uint16_t bits)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

FERRY_DEVICE uint16_t narrow_to_half(float value)
{
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

// Whether the GPU has the instructions of the next one.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
constexpr bool has_packed_shorts = true;
#else
constexpr bool has_packed_shorts = false;
#endif

// The sums or maxima of words of two unsigned 16-bit integers.
template <ferry_reduction Kind> FERRY_DEVICE uint32_t of_packed_shorts(uint32_t a, uint32_t b)
{
    uint32_t result;
    if constexpr (Kind == FERRY_REDUCTION_SUM)
        asm("add.u16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
    else
        asm("max.u16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
    return result;
}

// Whether the GPU has the instructions of the next four. Each gives 0x7fff... for any NaN.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
constexpr bool has_packed_reals = true;
#else
constexpr bool has_packed_reals = false;
#endif

template <ferry_number Number>
FERRY_DEVICE void unpack_reals(uint32_t word, float &low, float &high)
{
    if constexpr (Number == FERRY_NUMBER_FLOAT)
        asm("{ .reg .f16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }"
            : "=f"(low), "=f"(high)
            : "r"(word));
    else
        asm("shl.b32 %0, %2, 16; and.b32 %1, %2, 0xffff0000;" : "=f"(low), "=f"(high) : "r"(word));
}

// On words of two halves, or of two bfloat16 numbers. To add or multiply the latter, sm_80 has
// only a fused multiply-add, which is given 1 or -0.
template <ferry_number Number, ferry_reduction Kind>
FERRY_DEVICE uint32_t of_packed_reals(uint32_t a, uint32_t b)
{
    uint32_t result;
    if constexpr (Number == FERRY_NUMBER_FLOAT && Kind == FERRY_REDUCTION_SUM)
        asm("add.rn.f16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
    else if constexpr (Number == FERRY_NUMBER_FLOAT && Kind == FERRY_REDUCTION_PROD)
        asm("mul.rn.f16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
    else if constexpr (Number == FERRY_NUMBER_FLOAT && Kind == FERRY_REDUCTION_MAX)
        asm("max.NaN.f16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
    else if constexpr (Number == FERRY_NUMBER_FLOAT)
        asm("min.NaN.f16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
    else if constexpr (Kind == FERRY_REDUCTION_SUM)
        asm("fma.rn.bf16x2 %0, %1, %3, %2;" : "=r"(result) : "r"(a), "r"(b), "r"(0x3f803f80));
    else if constexpr (Kind == FERRY_REDUCTION_PROD)
        asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(0x80008000));
    else if constexpr (Kind == FERRY_REDUCTION_MAX)
        asm("max.NaN.bf16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
    else
        asm("min.NaN.bf16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
    return result;
}

template <ferry_number Number> FERRY_DEVICE uint32_t pack_reals(float low, float high)
{
    uint32_t word;
    if constexpr (Number == FERRY_NUMBER_FLOAT)
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    else
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    return word;
}

// A maximum or minimum in which a NaN wins.
template <ferry_reduction Kind> FERRY_DEVICE float extreme_float(float a, float b)
{
    float result;
    if constexpr (Kind == FERRY_REDUCTION_MAX)
        asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
    else
        asm("min.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
    return result;
}

// Whether a block's threads share one core, and if so whether FERRY_CPU_SEED shuffles them. See
// `by_leader` in group.cuh.
constexpr bool threads_take_turns = false;

FERRY_DEVICE bool is_shuffled()
{
    return false;
}

// Runs `loop`. On the executor it and all that it calls are compiled for the CPU's vector
// instructions, among them the fused multiply-add.
template <class Loop> FERRY_DEVICE void vectorised(Loop loop)
{
    loop();
}

// For such a loop alone: widen_half and narrow_to_half of several numbers.
__device__ void widen_halves(float *to, const uint16_t *from, int count);
__device__ void narrow_to_halves(uint16_t *to, const float *from, int count);

// Before long work, where a peer may be waiting for commands that are in a ring. On the executor
// the caller's own OS thread may have to send them.
FERRY_DEVICE void start_commands() {}

// For a call that a program may poll in a loop. On the executor it lets other threads run.
FERRY_DEVICE void yield() {}

// Backs off between two polls of a wait. `round` counts the pauses so far.
FERRY_DEVICE void pause(unsigned round)
{
    __nanosleep(round < 16 ? 32 : 256);
}

// A wait looks whether the job has failed once in so many pauses.
constexpr unsigned rounds_per_look = 64;

// Ends a wait. On the executor it tells the scheduler that the thread has made progress.
FERRY_DEVICE void resume() {}

FERRY_DEVICE uint64_t nanoseconds()
{
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// Ends the calling thread, as if its kernel had returned. Barriers count it as having arrived.
[[noreturn]] FERRY_DEVICE void exit_thread()
{
    asm volatile("exit;");
    __builtin_unreachable();
}

// Without the state there is no mailbox for a report. A failed assertion is the only other way to
// print: CUDA names the call, block and thread, and fails every later call of the process.
[[noreturn]] FERRY_DEVICE void fail_unstarted(const char *call)
{
    __assertfail("ferry: called before shmem_init, before the GPU heap started, or after "
                 "shmem_finalize",
                 "shmemg.h", 0, call, sizeof(char));
    __trap();
    __builtin_unreachable();
}

} // namespace ferry_device::arch
