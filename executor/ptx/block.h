// Runs one block at a time on the calling OS thread: its warps in turn, and its barriers.
// Grid::run_block keeps one Block for each OS thread, and the instructions' handlers call it on
// that thread. A pass gives each warp that can run one turn.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <random>

#include "base/compiler.h"
#include "base/yield.h"
#include "counts.h"
#include "interpreter.h"
#include "memory.h"
#include "warp.h"
#include "weak.h"

namespace ferry_ptx
{

constexpr unsigned BARRIERS = 16, MOST_WARPS = 32;

struct GridState {
    Launch launch;
    uint64_t number;           // among the launches of this process
    void *workspace = nullptr; // of a cooperative launch, for the barrier of its grid
    std::mutex counts_lock{};
    Counts counts{1};
};

// One of a block's named barriers. Warps arrive whole, once all of their live lanes are there.
struct Barrier {
    std::array<Lanes, MOST_WARPS> gathered{}, waiting{}; // before and after their warp's arrival
    uint32_t arrived_warps = 0;
    unsigned arrivals = 0;
    unsigned expected = 0; // arrivals, or 0 for those of all live warps
    unsigned threads = 0, votes = 0;
};

class Block
{
  public:
    void run(GridState &of, uint64_t position);

    const Launch &launch() const
    {
        return grid->launch;
    }

    // Where the program's shared memory ends, and what CUDA reserves for itself starts.
    size_t reserved_shared() const
    {
        return round_up(launch().kernel.shared_bytes + launch().shared_bytes, 16);
    }

    // The lanes arrive at a barrier. `votes` are those whose predicate is true. An instruction with
    // no inner handler does not wait. Any other's inner handler runs when the barrier opens, and
    // may read `opened`.
    void arrive(Warp &warp, const Instruction &instruction, Lanes lanes, unsigned barrier,
                unsigned threads, Lanes votes);
    void note_exit(Warp &warp, Lanes lanes);

    const GridState *grid = nullptr;
    uint64_t rank = 0;
    Dimensions index{};
    std::vector<char> shared;
    Extents extents;
    std::unique_ptr<WeakMemory> weak; // under FERRY_CHECK
    std::mt19937_64 random;           // NOLINT(cert-msc51-cpp): each block seeds it
    Counts counts;
    bool progressed = false; // in this pass over the warps
    const Barrier *opened = nullptr;

  private:
    void start();
    void run_pass();
    void add_counts_to(GridState &of);
    void back_off(Turn busiest);
    void count_if_whole(Warp &warp, Barrier &barrier);
    bool is_full(const Barrier &barrier) const;
    void open_if_full(Barrier &barrier);
    [[noreturn]] void fail_for_deadlock() const;

    std::vector<Warp> warps;
    std::vector<unsigned> order; // of the warps' turns
    uint32_t live_warps = 0;
    std::array<Barrier, BARRIERS> barriers;
    bool shuffled = false;
    yield_record yields{};
};

} // namespace ferry_ptx
