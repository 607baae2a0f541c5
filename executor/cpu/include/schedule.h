// The scheduling points: the calls at which the CPU executor switches between the threads of a
// block. The other headers of this folder and device/arch/cpu.cuh make them, from inside a kernel.
#pragma once

#include <stdint.h>

#include "host_defines.h"

// Set on every switch, so that a thread with no others to wait for can skip the call into the
// library.
struct ferry_cpu_thread_state {
    uint32_t lane_bit;
    bool in_kernel;
    bool warp_has_others;  // another lane of this warp is live
    bool block_has_others; // another thread of this block is live
    bool progressed;       // some thread did more than poll since the scheduler last looked
};

extern "C" {

FERRY_CPU_TLS ferry_cpu_thread_state ferry_cpu_self;

// Runs the block's other threads, and returns at this one's next turn. Only for a kernel's thread.
FERRY_CPU_API void ferry_cpu_switch();

// This thread is polling for something outside its block. When every thread of the block that can
// run is polling, the OS thread spins briefly and then sleeps, for longer as the wait goes on. The
// wait counts as over at the block's next scheduling point of any other kind.
FERRY_CPU_API void ferry_cpu_wait();

// A scheduling point after an operation that changed nothing, and so may be part of a spin loop.
FERRY_CPU_API void ferry_cpu_maybe_wait();

// Returns how many threads passed a true predicate.
FERRY_CPU_API unsigned ferry_cpu_block_barrier(bool predicate, const char *file, int line);

// One thread of each block calls this, and returns when all have.
FERRY_CPU_API void ferry_cpu_wait_for_grid();

// Whether the launch allows that wait.
FERRY_CPU_API bool ferry_cpu_grid_is_cooperative();

// The lanes of this warp that called from the same place in the same round.
FERRY_CPU_API uint32_t ferry_cpu_converge();

// Each of these waits for the live lanes of `mask`. `call` names the user's call, for errors.
// Returns the value that the lane `source` passed, or `value` if that lane took no part.
FERRY_CPU_API uint64_t ferry_cpu_shuffle(const char *call, uint32_t mask, uint64_t value,
                                         unsigned source);
// Returns the lanes that passed the same value, and sets those that took part.
FERRY_CPU_API uint32_t ferry_cpu_match(const char *call, uint32_t mask, uint64_t value,
                                       uint32_t *present);
// Returns the lanes that took part, and sets their entries of `values`.
FERRY_CPU_API uint32_t ferry_cpu_gather(const char *call, uint32_t mask, uint64_t value,
                                        uint64_t values[32]);

// If this OS thread has taken the engine over in a wait, sends the commands that are in the rings.
FERRY_CPU_API void ferry_cpu_start_commands();

// Whether FERRY_CPU_SEED shuffles the threads. Any thread may ask.
FERRY_CPU_API __attribute__((const)) bool ferry_cpu_is_shuffled();

// Ends the calling thread of a kernel, as PTX's `exit` does. It runs no destructor.
[[noreturn]] FERRY_CPU_API void ferry_cpu_exit_thread();

// Prints the cause with the kernel, block and thread, and aborts.
[[noreturn]] FERRY_CPU_API void ferry_cpu_trap(const char *cause);
}

FERRY_CPU_INLINE bool ferry_cpu_in_kernel() { return ferry_cpu_self.in_kernel; }

// Records progress without switching. Like every scheduling point, it is a compiler barrier.
FERRY_CPU_INLINE void ferry_cpu_note_progress()
{
    ferry_cpu_self.progressed = true;
    __asm__ volatile("" ::: "memory");
}

// Lets the block's other threads run. On a host thread it does nothing.
FERRY_CPU_INLINE void ferry_cpu_yield()
{
    ferry_cpu_note_progress();
    if (ferry_cpu_self.block_has_others)
        ferry_cpu_switch();
}
