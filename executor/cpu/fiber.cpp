#include "fiber.h"

#include <algorithm>
#include <cassert>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

#include "report.h"
#include "settings.h"

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#endif

// switch_stack pushes the registers that a call must keep, and pops those of the other stack. A new
// stack "returns" to start_fiber, which ends backtraces and calls the function in a saved register.
// On x86-64 it ends with a jump, which the CPU predicts from its history. A return would be taken
// for one to the caller.
#if defined(__x86_64__)
__asm__(R"(
    .pushsection .text
    .globl switch_stack, switch_stack_32, start_fiber
    .hidden switch_stack, switch_stack_32, start_fiber
    .type switch_stack, @function
    .p2align 4
switch_stack:
switch_stack_32:
    .irp register, rbp, rbx, r12, r13, r14, r15
    push %\register
    .endr
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    .irp register, r15, r14, r13, r12, rbx, rbp
    pop %\register
    .endr
    mov %rdx, %rax
    pop %rcx
    jmp *%rcx
    .size switch_stack, . - switch_stack
    .type start_fiber, @function
start_fiber:
    .cfi_startproc
    .cfi_undefined rip
    call *%r15
    ud2
    .cfi_endproc
    .size start_fiber, . - start_fiber
    .popsection
)");
constexpr size_t FRAME_WORDS = 7, RETURN_WORD = 6;
#elif defined(__aarch64__)
__asm__(R"(
    .pushsection .text
    .macro each_pair operation
    \operation x19, x20, [sp, 0]
    \operation x21, x22, [sp, 16]
    \operation x23, x24, [sp, 32]
    \operation x25, x26, [sp, 48]
    \operation x27, x28, [sp, 64]
    \operation x29, x30, [sp, 80]
    \operation d8, d9, [sp, 96]
    \operation d10, d11, [sp, 112]
    \operation d12, d13, [sp, 128]
    \operation d14, d15, [sp, 144]
    .endm
    .globl switch_stack, switch_stack_32, start_fiber
    .hidden switch_stack, switch_stack_32, start_fiber
    .type switch_stack, %function
    .p2align 4
switch_stack:
switch_stack_32:
    sub sp, sp, 160
    each_pair stp
    mov x3, sp
    str x3, [x0]
    mov x0, x2
    mov sp, x1
    each_pair ldp
    add sp, sp, 160
    ret
    .size switch_stack, . - switch_stack
    .type start_fiber, %function
start_fiber:
    .cfi_startproc
    .cfi_undefined x30
    blr x19
    brk 0
    .cfi_endproc
    .size start_fiber, . - start_fiber
    .popsection
)");
constexpr size_t FRAME_WORDS = 20, RETURN_WORD = 11;
#else
#error "The CPU executor runs on x86-64 and AArch64"
#endif

extern "C" HIDDEN void start_fiber();

namespace ferry_cpu
{

constexpr size_t SLAB_STACKS = 32;
constexpr size_t CANARY_WORDS = 32;
// Stacks begin at different offsets in their pages, or they would all share a few cache sets.
constexpr size_t COLOURS = 32, COLOUR_BYTES = 64;

Fibers::Fibers(void (*entry)()) : entry(entry)
{
    auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    guard_bytes = round_up(64 * KIB, page);
    slot_bytes = guard_bytes + round_up(settings().cpu_stack_size, page);
    // An odd number of pages spreads the stacks over the TLB's sets.
    slot_bytes |= page;
    spare.reserve(MAX_BLOCK_THREADS);
}

Fibers::~Fibers()
{
    for (Fiber &fiber : all)
        release_fake_stack(&fiber);
    for (char *slab : slabs) {
        if (under_asan())
            __asan_unpoison_memory_region(slab, SLAB_STACKS * slot_bytes);
        munmap(slab, SLAB_STACKS * slot_bytes);
    }
}

static char *map_stacks(size_t bytes)
{
    void *slab = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (slab == MAP_FAILED)
        fatal("CPU executor",
              "cannot map stacks: %s; raise ulimit -v, or lower FERRY_CPU_STACK_SIZE or "
              "FERRY_CPU_BLOCKS",
              strerror(errno));
    madvise(slab, bytes, MADV_NOHUGEPAGE);
    return static_cast<char *>(slab);
}

Fiber *Fibers::make()
{
    size_t index = all.size();
    assert(index < MAX_BLOCK_THREADS);
    if (index % SLAB_STACKS == 0)
        slabs.push_back(map_stacks(SLAB_STACKS * slot_bytes));
    char *slot = slabs.back() + index % SLAB_STACKS * slot_bytes;
    // Unlike mprotect, this splits no mapping, of which a process may have only about 65,000.
    guarded = guarded && madvise(slot, guard_bytes, MADV_GUARD_INSTALL) == 0;

    char *top = slot + slot_bytes - index % COLOURS * COLOUR_BYTES;
    return &all.emplace_back(Fiber{first_frame(top), slot + guard_bytes, top, nullptr});
}

void *Fibers::first_frame(char *top) const
{
    auto *frame = reinterpret_cast<uintptr_t *>(top) - FRAME_WORDS;
    frame[0] = reinterpret_cast<uintptr_t>(entry);
    frame[RETURN_WORD] = reinterpret_cast<uintptr_t>(start_fiber);
    return frame;
}

// The frame that this overwrites is that of `entry`, which never returns.
void Fibers::restart(Fiber *fiber)
{
    if (under_asan())
        __asan_unpoison_memory_region(fiber->bottom,
                                      static_cast<size_t>(fiber->top - fiber->bottom));
    fiber->stack_pointer = first_frame(fiber->top);
    fiber->fake_stack = nullptr;
    give_back(fiber);
}

// With no place to save it, ASan frees the fake stack.
__attribute__((no_sanitize("address"))) void Fibers::leave_for(Fiber *to, uint64_t result)
{
    if (under_asan())
        __sanitizer_start_switch_fiber(nullptr, to->bottom,
                                       static_cast<size_t>(to->top - to->bottom));
    void *unused;
    switch_stack(&unused, to->stack_pointer, result);
    __builtin_unreachable();
}

bool Fibers::is_guard_of(const Fiber *fiber, const void *address) const
{
    return address < fiber->bottom && address >= fiber->bottom - guard_bytes;
}

// The canary is the lowest words of the stack. They are zeros that were never written, and so take
// no memory.
__attribute__((no_sanitize("address"))) bool Fibers::canary_is_dead(const Fiber *fiber)
{
    const auto *words = reinterpret_cast<const uint64_t *>(fiber->bottom);
    uint64_t written = 0;
    for (size_t i = 0; i < CANARY_WORDS; i++)
        written |= words[i];
    return written != 0;
}

uint64_t Fibers::jump_under_asan(Fiber *from, Fiber *to, uint64_t result)
{
    __sanitizer_start_switch_fiber(&from->fake_stack, to->bottom,
                                   static_cast<size_t>(to->top - to->bottom));
    uint64_t own = switch_stack(&from->stack_pointer, to->stack_pointer, result);
    __sanitizer_finish_switch_fiber(from->fake_stack, nullptr, nullptr);
    return own;
}

void Fibers::entered()
{
    if (!under_asan())
        return;
    const void *bottom = nullptr;
    size_t size = 0;
    __sanitizer_finish_switch_fiber(nullptr, &bottom, &size);
    // The first fiber is entered from home, and only ASan knows where that lies.
    if (!home.bottom) {
        home.bottom = static_cast<char *>(const_cast<void *>(bottom));
        home.top = home.bottom + size;
    }
}

// ASan frees a fake stack only when its fiber exits, which these never do. So this reports a switch
// to the fiber and an exit from it, without switching.
__attribute__((no_sanitize("address"))) void Fibers::release_fake_stack(Fiber *fiber)
{
    if (!fiber->fake_stack)
        return;
    auto home_bytes = static_cast<size_t>(home.top - home.bottom);
    __sanitizer_start_switch_fiber(&home.fake_stack, home.bottom, home_bytes);
    __sanitizer_finish_switch_fiber(fiber->fake_stack, nullptr, nullptr);
    __sanitizer_start_switch_fiber(nullptr, home.bottom, home_bytes);
    __sanitizer_finish_switch_fiber(home.fake_stack, nullptr, nullptr);
}

} // namespace ferry_cpu
