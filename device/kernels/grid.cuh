// How the blocks of one launch of steps.cu take turns. The first to start runs the opening steps
// while the others wait, all run the shared steps, and the last to finish runs the closing ones. No
// block waits for one that has yet to start, so they need not be resident together. Every thread of
// a block calls these.
#pragma once

#include <shmemg.h>

#include "step.h"

namespace ferry_device
{

// The fields of a launch's `phase`: two counts of blocks, and a flag.
constexpr uint64_t finished_blocks = 0xffff;
constexpr uint64_t one_started_block = uint64_t{1} << 16;
constexpr uint64_t opened = uint64_t{1} << 32;

// For a launch with opening steps. Returns true in the first block, at once. The others return once
// it has called open_grid, or the job has failed. That block is running, and reports a long wait of
// its own.
FERRY_DEVICE bool starts_first(const Call &call, uint64_t *phase)
{
    bool first = false;
    if (Block::is_leader()) {
        first = !arch::counter_add(phase, one_started_block);
        // Pairs with open_grid.
        for (unsigned round = 0; !first && !(arch::load_acquire(phase) & opened); round++)
            if (!call.pause(round))
                break;
        arch::resume();
    }
    return Block::from_leader(first);
}

// Follows a Block::sync, as does finishes_last.
FERRY_DEVICE void open_grid(uint64_t *phase)
{
    // Pairs with starts_first, for all that the opening steps have written or seen.
    if (Block::is_leader())
        arch::counter_add_ordered(phase, opened);
}

// Returns true in one block, once all have called it. That block zeroes the word for the next
// launch or replay.
FERRY_DEVICE bool finishes_last(uint64_t *phase)
{
    bool last = false;
    if (Block::is_leader()) {
        // Pairs with itself: the last block's fence or quiet then covers the others' work too.
        last = (arch::counter_add_ordered(phase, 1) & finished_blocks) == gridDim.x - 1;
        if (last)
            arch::store_relaxed(phase, uint64_t{0});
    }
    return Block::from_leader(last);
}

} // namespace ferry_device
