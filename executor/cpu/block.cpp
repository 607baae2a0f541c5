// The scheduler; block.h defines its rounds, turns and passes. A warp's turn lasts several rounds,
// which keeps few stacks live and in the cache. When a whole pass has done nothing but poll, the OS
// thread backs off.
#include "block.h"

#include <cassert>
#include <memory>
#include <new>
#include <utility>

#include "activity.h"
#include "backend.h"
#include "engine.h"
#include "overflow.h"
#include "thread.h"

__thread uint3 threadIdx;
__thread uint3 blockIdx;
__thread dim3 blockDim;
__thread dim3 gridDim;
__thread ferry_cpu_thread_state ferry_cpu_self;

namespace ferry_cpu
{

constexpr unsigned ROUNDS_PER_TURN = 64;
constexpr std::align_val_t SHARED_ALIGNMENT{1024};

Block::Block()
    : fibers(run_threads),
      dynamic_shared(static_cast<char *>(operator new(MAX_SHARED_BYTES, SHARED_ALIGNMENT))),
      shuffled(ferry_cpu_is_shuffled())
{
    reduce_timer_slack();
    watch_for_overflow();
}

Block::~Block()
{
    operator delete(dynamic_shared, SHARED_ALIGNMENT);
}

Block &Block::of_this_thread()
{
    static thread_local auto block = std::make_unique<Block>();
    return *block;
}

void Block::prepare(const Launch &launch)
{
    dim3 shape = launch.block;
    if (thread_count == 0 || shape.x != blockDim.x || shape.y != blockDim.y ||
        shape.z != blockDim.z) {
        thread_count = static_cast<unsigned>(volume(shape));
        assert(thread_count > 0 && thread_count <= MAX_BLOCK_THREADS);
        for (unsigned i = 0; i < thread_count; i++)
            warps[i / WARP_SIZE].lanes[i % WARP_SIZE].index = coordinates(i, shape);
    }
    blockDim = shape;
    gridDim = launch.grid;
    if (under_asan() && usable_shared_bytes != launch.shared_bytes) {
        usable_shared_bytes = launch.shared_bytes;
        __asan_poison_memory_region(dynamic_shared, MAX_SHARED_BYTES);
        __asan_unpoison_memory_region(dynamic_shared, usable_shared_bytes);
    }

    live_threads = thread_count;
    lanes_to_run = warps_to_run = ready_warps = 0;
    for (unsigned first = 0; first < thread_count; first += WARP_SIZE) {
        Warp &next = warps[first / WARP_SIZE];
        next.live = next.ready = ~0U >> (WARP_SIZE - std::min(thread_count - first, WARP_SIZE));
        ready_warps |= 1U << first / WARP_SIZE;
    }
    pass_progressed = true;
    has_exits = false;
}

void Block::run(Grid &whole, uint64_t rank)
{
    assert(!inside && rank < whole.blocks);
    grid = &whole;
    prepare(whole.launch);
    blockIdx = coordinates(rank, gridDim);
    if (shuffled) {
        std::seed_seq seed{static_cast<uint64_t>(settings().cpu_seed), rank};
        random.seed(seed);
    }
    run_thread_hook();

    inside = this;
    ferry_cpu_self.in_kernel = true;
    choose_warp();
    lanes_to_run = std::exchange(warp->ready, 0);
    choose_lane();
    resume_from(&fibers.home);
    ferry_cpu_self = {};
    inside = nullptr;
}

// The entry point of every fiber. When a thread returns, the next one that has not started takes
// over its stack, so threads that never wait need no switch.
void Block::run_threads()
{
    Block &block = *inside;
    block.fibers.entered();
    for (;;) {
        const Launch &launch = block.grid->launch;
        launch.kernel->native.run(launch.arguments.data());

        Fiber *self = std::exchange(block.lane->fiber, nullptr);
        if (unlikely(block.fibers.overflowed(self)))
            block.fail_for_overflow();
        block.retire_lane();
        if (block.live_threads == 0) {
            block.fibers.give_back(self);
            Fibers::jump(self, &block.fibers.home, 0);
            continue;
        }
        block.choose_lane();
        if (block.lane->fiber) {
            block.fibers.give_back(self);
            Fibers::jump(self, block.lane->fiber, block.lane->result);
        } else {
            block.lane->fiber = self;
        }
    }
}

void Block::exit_thread()
{
    has_exits = true;
    Fiber *self = std::exchange(lane->fiber, nullptr);
    retire_lane();
    if (live_threads)
        choose_lane();
    fibers.restart(self);
    if (!live_threads)
        Fibers::leave_for(&fibers.home, 0);
    if (!lane->fiber)
        lane->fiber = fibers.take();
    Fibers::leave_for(lane->fiber, lane->result);
}

void Block::retire_lane()
{
    assert(warp->live & ferry_cpu_self.lane_bit);
    warp->live &= ~ferry_cpu_self.lane_bit;
    ferry_cpu_self.progressed = true;
    if (--live_threads != 0 && barrier_state.arrived == live_threads)
        release_barrier();
}

unsigned Block::random_bit(uint32_t bits)
{
    uint32_t later = bits & ~0U << random() % WARP_SIZE;
    return first_bit(later ? later : bits);
}

void Block::start_round()
{
    warp->end_round();
    bool progressed = std::exchange(ferry_cpu_self.progressed, false);
    pass_progressed |= progressed;
    if (warp->ready && progressed && rounds_left) {
        rounds_left--;
    } else {
        uint32_t self = 1U << (warp - warps.data());
        ready_warps = warp->ready ? ready_warps | self : ready_warps & ~self;
        choose_warp();
    }
    lanes_to_run = std::exchange(warp->ready, 0);
}

void Block::choose_warp()
{
    if (!warps_to_run) {
        if (unlikely(!ready_warps))
            fail_for_deadlock();
        note_pass(std::exchange(waits, switches) == switches && !pass_progressed);
        if (std::exchange(pass_progressed, false))
            backoff.reset();
        else
            backoff.pause();
        warps_to_run = ready_warps;
    }
    warp = &warps[take_bit(warps_to_run)];
    rounds_left = shuffled ? static_cast<unsigned>(random() % 4) : ROUNDS_PER_TURN;
}

Fiber *Block::choose_after_interrupt()
{
    Fiber *from = lane->fiber;
    warp->ready |= ferry_cpu_self.lane_bit;
    rounds_left = 0;
    choose_lane();
    return from;
}

// As on a GPU, a thread that has returned counts as having arrived.
__attribute__((noinline)) void Block::release_barrier()
{
    assert(barrier_state.arrived == live_threads);
    if (unlikely(barrier_state.arrived != thread_count) && !has_exits)
        report_barrier("was reached by only " + std::to_string(barrier_state.arrived) + " of " +
                       std::to_string(thread_count) + " threads, and the others have returned");
    unsigned votes = std::exchange(barrier_state, {}).votes;
    for (unsigned i = 0; i * WARP_SIZE < thread_count; i++) {
        if (votes)
            each_bit(warps[i].at_barrier, [&](unsigned at) { warps[i].lanes[at].result = votes; });
        warps[i].ready |= std::exchange(warps[i].at_barrier, 0);
        if (warps[i].ready)
            ready_warps |= 1U << i;
    }
}

__attribute__((noinline)) void Block::report_other_barrier(const char *file, int line) const
{
    report_barrier("meets another at " + std::string(file) + ":" + std::to_string(line));
}

unsigned Block::barrier(bool predicate, const char *file, int line)
{
    if (barrier_state.arrived == 0) {
        barrier_state.file = file;
        barrier_state.line = line;
    } else if (unlikely(barrier_state.line != line)) {
        report_other_barrier(file, line);
    }
    lane->result = 0;
    barrier_state.votes += predicate;
    warp->at_barrier |= ferry_cpu_self.lane_bit;
    ferry_cpu_self.progressed = true;
    if (++barrier_state.arrived == live_threads)
        release_barrier();
    return suspend<uint32_t>();
}

} // namespace ferry_cpu

using ferry_cpu::Block;

bool ferry_cpu_is_shuffled()
{
    static const bool shuffled = ferry_cpu::settings().cpu_seed != 0;
    return shuffled;
}

void ferry_cpu_start_commands()
{
    ferry_cpu::flush_engine();
}

void ferry_cpu_switch()
{
    assert(Block::current());
    Block::current()->yield();
}

void ferry_cpu_wait()
{
    if (Block *block = Block::current()) {
        block->wait();
        return;
    }
    static thread_local ferry_cpu::Backoff backoff;
    if (std::exchange(ferry_cpu_self.progressed, false))
        backoff.reset();
    backoff.pause();
}

void ferry_cpu_exit_thread()
{
    Block::running("exit").exit_thread();
}

unsigned ferry_cpu_block_barrier(bool predicate, const char *file, int line)
{
    return Block::running("__syncthreads").barrier(predicate, file, line);
}

bool ferry_cpu_grid_is_cooperative()
{
    return Block::running("grid_group::is_valid").grid->launch.cooperative;
}

void ferry_cpu_wait_for_grid()
{
    Block &block = Block::running("grid_group::sync");
    ferry_cpu::Grid &grid = *block.grid;
    if (!grid.launch.cooperative)
        block.fail("grid_group::sync needs a cooperative launch");
    // Each block's release pairs with the acquire just below, in every other block.
    uint64_t arrival = grid.barrier_arrivals.fetch_add(1, std::memory_order_release);
    uint64_t all_arrived = (arrival / grid.blocks + 1) * grid.blocks;
    while (grid.barrier_arrivals.load(std::memory_order_acquire) < all_arrived)
        block.wait();
}

void *ferry_cpu_dynamic_shared()
{
    return Block::of_this_thread().dynamic_shared;
}
