// How the blocks of one launch of steps.cu take turns. The first to start runs the opening steps
// while the others wait, all run the shared steps, and the last to finish runs the closing ones. No
// block waits for one that has yet to start, so they need not be resident together. Every thread of
// a block calls these.
#pragma once

#include <shmemg.h>

#include "step.h"

namespace ferry_device
{

// The fields of ferry_grid_state's `phase`.
constexpr uint64_t finished_blocks = 0xffff;
constexpr uint64_t opened = uint64_t{1} << 16;
constexpr unsigned holder_shift = 32; // for the launch's `serial`

// For one thread: waits for another block of the launch to raise a word of the grid's state, and
// returns the word. That block is running, and reports a long wait of its own.
template <class Condition> FERRY_DEVICE uint64_t await_block(const uint64_t *word, Condition holds)
{
    uint64_t value;
    // Pairs with that block's counter_add_ordered.
    for (unsigned round = 0; !holds(value = arch::load_acquire(word)); round++)
        arch::pause(round);
    arch::resume();
    return value;
}

// For one thread. Two threads of the host can race to queue messages that have one state, and the
// later launch then waits here.
FERRY_DEVICE bool claim_grid(const ferry_launch &launch)
{
    uint64_t held = (uint64_t)launch.serial << holder_shift, old;
    FERRY_NO_UNROLL
    for (unsigned round = 0;; round++) {
        old = arch::word_fetch<FERRY_ATOMIC_COMPARE_SWAP>(&launch.grid->phase, held, uint64_t{0});
        if (!old || old >> holder_shift == launch.serial)
            break;
        arch::pause(round);
    }
    arch::resume();
    return !old;
}

// Returns true in the first block, at once. The others return once it has called open_grid, if
// there are opening steps.
FERRY_DEVICE bool starts_first(const ferry_launch &launch)
{
    bool first = false;
    if (Block::is_leader()) {
        first = claim_grid(launch);
        if (!first && launch.shared_from)
            await_block(&launch.grid->phase, [](uint64_t phase) { return phase & opened; });
    }
    return Block::from_leader(first);
}

// Follows a Block::sync, as does finishes_last.
FERRY_DEVICE void open_grid(const ferry_launch &launch)
{
    // Pairs with await_block, for all that the opening steps have written or seen.
    if (Block::is_leader())
        arch::counter_add_ordered(&launch.grid->phase, opened);
}

// For one thread: leaves the state as the next launch, or replay, expects it. Only messages use the
// parts, and only their launches can race, so the others save a fence.
FERRY_DEVICE void reset_grid(ferry_grid_state *grid, uint64_t phase, bool after_messages)
{
    if (!after_messages)
        return arch::store_relaxed(&grid->phase, uint64_t{0});
    grid->offered = grid->taken = grid->copied = 0;
    // Pairs with claim_grid. The PTX runner cannot show it, as only racing launches need it.
    arch::counter_add_ordered(&grid->phase, -phase);
}

// Returns true in one block, once all have called it.
FERRY_DEVICE bool finishes_last(const ferry_launch &launch, bool after_messages)
{
    bool last = false;
    if (Block::is_leader()) {
        // Pairs with itself: the last block's fence or quiet then covers the others' work too.
        uint64_t phase = arch::counter_add_ordered(&launch.grid->phase, 1) + 1;
        last = (phase & finished_blocks) == gridDim.x;
        if (last)
            reset_grid(launch.grid, phase, after_messages);
    }
    return Block::from_leader(last);
}

} // namespace ferry_device
