// Runs one block at a time on the calling OS thread, with each of the block's threads as a fiber.
//
// Every OS thread that runs blocks (a stream's thread, or a worker of runtime/grid.cpp) has a Block
// of its own, which no other OS thread touches. kernels.cpp calls run(). The rest is called from
// inside the kernel, through the scheduling points of include/schedule.h, or by the signal handlers
// of preempt.cpp and overflow.cpp.
//
// In a round, each ready lane of one warp runs to its next scheduling point. A turn is several
// rounds of one warp, and a pass gives each ready warp of the block a turn.
#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <string>

#include <device_launch_parameters.h>

#include "backoff.h"
#include "fiber.h"
#include "kernels.h"
#include "preempt.h"
#include "warp.h"

namespace ferry_cpu
{

class Block
{
  public:
    Block();
    Block(const Block &) = delete;
    Block &operator=(const Block &) = delete;
    ~Block();

    static Block &of_this_thread();

    // Null on a thread that is not inside a kernel.
    static Block *current()
    {
        return inside;
    }

    // Fatal on a thread that is not inside a kernel.
    static Block &running(const char *call)
    {
        if (unlikely(!inside))
            fail_outside_kernel(call);
        return *inside;
    }

    // Runs the block of that rank to its end.
    void run(Grid &whole, uint64_t rank);

    // Runs other threads until something has made this one ready again and its turn has come.
    // Returns the lane's `result`. Call it last: a CPU predicts returns from the calls that it has
    // seen, so after a switch it gets each one wrong, and a tail call leaves none in the library.
    template <class Result = uint64_t> Result suspend()
    {
        Fiber *from = lane->fiber;
        choose_lane();
        return resume_from<Result>(from);
    }

    void yield()
    {
        warp->ready |= ferry_cpu_self.lane_bit;
        suspend();
    }

    // A yield from one of Ferry's waits. It is counted, for runtime/activity.h.
    void wait()
    {
        waits++;
        yield();
    }

    // A yield in two halves, for the preemption timer, which rearms itself between them. The first
    // ends the warp's turn, may sleep, and returns the interrupted fiber. The second switches from
    // that fiber to the chosen lane's.
    Fiber *choose_after_interrupt();
    template <class Result = uint64_t> Result resume_from(Fiber *from)
    {
        if (!lane->fiber)
            lane->fiber = fibers.take();
        if (lane->fiber == from)
            return static_cast<Result>(lane->result);
        return Fibers::jump<Result>(from, lane->fiber, lane->result);
    }

    // __syncthreads at that source line. Returns how many threads passed a true predicate.
    unsigned barrier(bool predicate, const char *file, int line);

    // Ends the current thread from anywhere within its kernel.
    [[noreturn]] void exit_thread();

    // "block (0,0,0), thread (1,0,0)"
    static std::string thread_label();
    [[noreturn]] void fail(const char *format, ...) const PRINTF_LIKE(2);
    [[noreturn]] void fail_for_overflow() const;

    Grid *grid = nullptr;
    Warp *warp = nullptr;
    Lane *lane = nullptr;
    uint64_t switches = 0; // times that a lane has been chosen
    unsigned live_threads = 0;
    Fibers fibers;
    Preemption preemption;
    char *const dynamic_shared;

  private:
    struct Barrier {
        unsigned arrived, votes;
        const char *file;
        int line;
    };

    [[noreturn]] static void run_threads();
    [[noreturn]] static void fail_outside_kernel(const char *call);
    [[noreturn]] void fail_for_deadlock() const;

    void prepare(const Launch &launch);
    void retire_lane();
    void start_round();
    void choose_warp();
    unsigned random_bit(uint32_t bits);
    void release_barrier();
    void report_barrier(const std::string &fault) const;
    void report_other_barrier(const char *file, int line) const;

    // Clears the lowest set bit, or a random one under FERRY_CPU_SEED, and returns its position.
    unsigned take_bit(uint32_t &bits)
    {
        unsigned position = unlikely(shuffled) ? random_bit(bits) : first_bit(bits);
        bits &= ~(1U << position);
        return position;
    }

    void choose_lane()
    {
        if (!lanes_to_run)
            start_round();
        unsigned position = take_bit(lanes_to_run);
        lane = &warp->lanes[position];
        switches++;
        threadIdx = lane->index;
        ferry_cpu_self.lane_bit = 1U << position;
        ferry_cpu_self.warp_has_others = warp->live != 1U << position;
        ferry_cpu_self.block_has_others = live_threads > 1;
    }

    static inline thread_local Block *inside;

    std::array<Warp, MAX_BLOCK_THREADS / WARP_SIZE> warps{};
    unsigned thread_count = 0;
    uint32_t lanes_to_run = 0; // in this round
    unsigned rounds_left = 0;  // in this warp's turn
    uint32_t warps_to_run = 0; // in this pass over the block
    uint32_t ready_warps = 0;  // for the next pass
    bool pass_progressed = false;
    bool has_exits = false; // exit_thread has ended a thread, which barriers then miss
    uint64_t waits = 0;     // keeps up with `switches` while every switch of this pass is a wait()
    Barrier barrier_state{};
    Backoff backoff;
    const bool shuffled; // by FERRY_CPU_SEED
    std::minstd_rand random;
    size_t usable_shared_bytes = MAX_SHARED_BYTES;
};

} // namespace ferry_cpu
