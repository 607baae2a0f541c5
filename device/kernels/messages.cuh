// The kernel's side of messages on streams, for steps.cu. One block posts the messages in a message
// slot, and carries out the host's copy commands until they have finished. For a long copy it
// pauses: its launch ends, a wide one does the copy, and a third resumes (struct ferry_msg_pause).
//
// When the job fails, the block abandons its slot and keeps the claim, so that no later kernel can
// take a stale command there for its own.
#pragma once

#include <shmemg.h>

#include "bulk_copy.cuh"
#include "step.h"

namespace ferry_device
{

// In place of a slot's index, and of its state: there is nothing more to do.
constexpr unsigned no_slot = FERRY_MSG_SLOTS;
constexpr uint32_t abandoned = ~0u;

// For one thread: takes a free slot, waiting if there is none, and returns its index.
FERRY_DEVICE unsigned claim_slot(const Call &call, const ferry_msg_slots &all)
{
    unsigned round = 0;
    FERRY_NO_UNROLL
    for (; !arch::counter_claim(&all.claims[round % FERRY_MSG_SLOTS]); round++)
        if (round >= FERRY_MSG_SLOTS && !call.pause(round))
            return no_slot;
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
            if (!timer.pause(call, FERRY_DEVICE_STALLED_MESSAGE, (uint64_t)message.is_send,
                             (uint64_t)message.pe, (uint64_t)message.tag))
                return abandoned;
        } while (observe(&slot->awaited) == awaited);
    }
}

// For the whole block: hands the messages to the host, and returns the index of their slot.
FERRY_DEVICE unsigned post_messages(const Call &call, const ferry_msg_slots &all,
                                    const ferry_step *steps, unsigned count)
{
    auto number = (unsigned)Block::from_leader(Block::is_leader() ? claim_slot(call, all) : 0);
    if (number == no_slot)
        return no_slot;
    ferry_msg_slot *slot = &all.slots[number];
    FERRY_NO_UNROLL
    for (unsigned own = Block::rank(); own < count; own += Block::size())
        slot->messages[own] = steps[own].message;
    if (Block::is_leader())
        slot->count = count;
    release_word(&slot->state, FERRY_MSG_POSTED);
    return number;
}

// For the whole block: carries out the host's commands. Returns true once the messages have
// finished or are abandoned, or with `may_pause` false at a long copy, which it leaves undone.
FERRY_DEVICE_NOINLINE bool serve_slot(Call call, const ferry_msg_slots &all, unsigned number,
                                      const ferry_step *steps, unsigned count, bool may_pause)
{
    ferry_msg_slot *slot = &all.slots[number];
    FERRY_NO_UNROLL
    for (;;) {
        auto state =
            (uint32_t)Block::from_leader(Block::is_leader() ? await_host(call, slot, steps) : 0);
        if (state == abandoned)
            return true;
        // A NIC may have written a buffer that a copy command, or a later kernel, goes on to read.
        flush_if_needed<Block>(call);
        if (state == FERRY_MSG_FINISHED)
            break;
        if (state == FERRY_MSG_LONG_COPY && may_pause)
            return false;
        copy_part(slot->command, {0, 1});
        release_word(&slot->state, FERRY_MSG_COPIED);
    }
    FERRY_NO_UNROLL
    for (unsigned own = Block::rank(); own < count; own += Block::size())
        if (steps[own].message.status)
            *steps[own].message.status = slot->statuses[own];
    release_word(&all.claims[number], 0);
    return true;
}

// For one thread. Two instances of one graph have the same record, and may be launched at once. The
// later one then waits here, while the other reports any long wait.
FERRY_DEVICE void claim_pause(ferry_msg_pause *pause)
{
    FERRY_NO_UNROLL
    for (unsigned round = 0;
         arch::word_fetch<FERRY_ATOMIC_SWAP>(&pause->is_held, uint64_t{1}, uint64_t{0}); round++)
        arch::pause(round);
    arch::resume();
}

// For the whole block: runs the messages of `count` steps together. `resumes` says that an earlier
// launch has posted them, and `pauses` that later ones follow. Either needs `launch.pause`.
FERRY_DEVICE_NOINLINE void exchange_messages(Call call, const ferry_launch &launch,
                                             const ferry_step *steps, unsigned count, bool resumes,
                                             bool pauses)
{
    ferry_msg_pause *pause = launch.pause;
    if (pauses && !resumes && Block::is_leader())
        claim_pause(pause);
    unsigned number = resumes ? (unsigned)Block::from_leader(Block::is_leader() ? pause->slot : 0)
                              : post_messages(call, launch.slots, steps, count);
    if (resumes && number != no_slot)
        release_word(&launch.slots.slots[number].state, FERRY_MSG_COPIED);
    if (number != no_slot && serve_slot(call, launch.slots, number, steps, count, pauses))
        number = no_slot;
    if (!Block::is_leader())
        return;
    if (pauses) {
        pause->slot = number;
        pause->copy = number == no_slot ? ferry_copy_command{} : launch.slots.slots[number].command;
    } else if (resumes) {
        // Pairs with claim_pause, and keeps the load of `slot` before the next holder's store. The
        // PTX runner cannot show it: it never makes a store early.
        arch::counter_add_ordered(&pause->is_held, -uint64_t{1});
    }
}

} // namespace ferry_device
