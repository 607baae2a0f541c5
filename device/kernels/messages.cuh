// The kernel's side of messages on streams, for steps.cu. One block posts the messages in a message
// slot, and carries out the host's copy commands until they have finished. The launch's other
// blocks help it with the long copies.
#pragma once

#include <shmemg.h>

#include "bulk_copy.cuh"
#include "grid.cuh"

namespace ferry_device
{

// For one thread: takes a free slot, waiting if there is none, and returns its index.
FERRY_DEVICE unsigned claim_slot(const ferry_msg_slots &all)
{
    unsigned round = 0;
    FERRY_NO_UNROLL
    for (; !arch::counter_claim(&all.claims[round % FERRY_MSG_SLOTS]); round++)
        if (round >= FERRY_MSG_SLOTS)
            arch::pause(round);
    arch::resume();
    // Pairs with the fence in the last holder's release_word. It keeps this block's stores to the
    // slot after the claim, which the PTX runner cannot show: it never makes a store early.
    arch::fence_system();
    return round % FERRY_MSG_SLOTS;
}

// For the whole block: stores the word once every thread has finished with the slot.
FERRY_DEVICE void release_word(uint32_t *word, uint32_t value)
{
    Block::sync();
    if (Block::is_leader()) {
        // Pairs with the acquire in the host's state_of, or with the fence in claim_slot.
        arch::fence_system();
        arch::store_relaxed(word, value);
    }
}

// For one thread: waits until the host hands the slot back, and returns its state.
FERRY_DEVICE uint32_t await_host(const Call &call, const ferry_msg_slot *slot,
                                 const ferry_step *steps)
{
    FERRY_NO_UNROLL
    for (;;) {
        // The stall timer restarts whenever a message finishes.
        StallTimer timer;
        uint32_t awaited = observe(&slot->awaited);
        const ferry_message &message = steps[awaited].message;
        FERRY_NO_UNROLL
        do {
            uint32_t state = observe(&slot->state);
            if (state < FERRY_MSG_POSTED)
                return state;
            timer.pause(call, FERRY_DEVICE_STALLED_MESSAGE, (uint64_t)message.is_send,
                        (uint64_t)message.pe, (uint64_t)message.tag);
        } while (observe(&slot->awaited) == awaited);
    }
}

// A long copy is cut into a part for each block. The parts of all copies are numbered in one
// sequence, and each block that has started holds the number of one that it has yet to copy. So
// those blocks also copy the parts of any that have not started.

// In `offered`, once the messages have finished.
constexpr uint64_t no_more_parts = uint64_t{1} << 63;

FERRY_DEVICE uint64_t take_part(ferry_grid_state *grid)
{
    return Block::from_leader(Block::is_leader() ? arch::counter_add(&grid->taken, 1) : 0);
}

// Copies the caller's part, and more until it holds one that is not on offer. Returns that.
FERRY_DEVICE uint64_t copy_parts(ferry_grid_state *grid, uint64_t part, uint64_t offered)
{
    FERRY_NO_UNROLL
    for (; part < offered; part = take_part(grid)) {
        const ferry_copy_command command = grid->command;
        copy_part(command.dest, command.source, command.bytes,
                  {gridDim.x - (unsigned)(offered - part), gridDim.x});
        Block::sync();
        // Pairs with await_block in copy_together.
        if (Block::is_leader())
            arch::counter_add_ordered(&grid->copied, 1);
    }
    return part;
}

// For the blocks that do not hold the slot.
FERRY_DEVICE_NOINLINE void help_with_messages(ferry_grid_state *grid)
{
    FERRY_NO_UNROLL
    for (uint64_t part = take_part(grid);;) {
        auto is_on_offer = [&](uint64_t offered) { return offered > part; };
        uint64_t offered =
            Block::from_leader(Block::is_leader() ? await_block(&grid->offered, is_on_offer) : 0);
        if (offered >= no_more_parts)
            return;
        part = copy_parts(grid, part, offered);
    }
}

// For the block that holds the slot, and `part`. Returns the part that it then holds.
FERRY_DEVICE uint64_t copy_together(ferry_grid_state *grid, uint64_t part,
                                    const ferry_copy_command &command)
{
    uint64_t offered = 0;
    if (Block::is_leader()) {
        grid->command = command;
        // Pairs with await_block in help_with_messages, for the command and for its source.
        offered = arch::counter_add_ordered(&grid->offered, gridDim.x) + gridDim.x;
    }
    offered = Block::from_leader(offered);
    part = copy_parts(grid, part, offered);
    if (Block::is_leader())
        await_block(&grid->copied, [&](uint64_t copied) { return copied == offered; });
    return part;
}

// For the whole block: runs the messages of `count` steps together. `grid` is NULL unless other
// blocks are in help_with_messages.
FERRY_DEVICE_NOINLINE void exchange_messages(Call call, const ferry_msg_slots &all,
                                             ferry_grid_state *grid, const ferry_step *steps,
                                             unsigned count)
{
    auto number = (unsigned)Block::from_leader(Block::is_leader() ? claim_slot(all) : 0);
    ferry_msg_slot *slot = &all.slots[number];
    unsigned own = Block::rank();
    if (own < count)
        slot->messages[own] = steps[own].message;
    if (Block::is_leader())
        slot->count = count;
    release_word(&slot->state, FERRY_MSG_POSTED);
    uint64_t part = grid ? take_part(grid) : 0;
    FERRY_NO_UNROLL
    for (;;) {
        auto state =
            (uint32_t)Block::from_leader(Block::is_leader() ? await_host(call, slot, steps) : 0);
        // A NIC may have written a buffer that a copy command, or a later kernel, goes on to read.
        flush_if_needed<Block>(call);
        if (state == FERRY_MSG_FINISHED)
            break;
        const ferry_copy_command command = slot->command;
        if (grid && command.bytes > FERRY_ONE_BLOCK_BYTES)
            part = copy_together(grid, part, command);
        else
            copy_part(command.dest, command.source, command.bytes, {0, 1});
        release_word(&slot->state, FERRY_MSG_COPIED);
    }
    if (grid && Block::is_leader())
        arch::counter_add(&grid->offered, no_more_parts);
    if (own < count && steps[own].message.status)
        *steps[own].message.status = slot->statuses[own];
    release_word(&all.claims[number], 0);
}

} // namespace ferry_device
