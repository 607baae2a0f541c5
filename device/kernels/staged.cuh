// Collectives on memory that is not symmetric, for steps.cu. The data moves in pieces, each of
// which takes a slot's length of every block. For each piece:
//
//     offer      Each member tells the others where its inbox is, how long its slots could be, and
//                the size of its largest block. After a barrier, all take the shortest slot.
//     send       Each puts its blocks straight into its slot of the others' inboxes. A barrier.
//     fold       In a reduction, each combines its slots, in the members' order, and copies the
//                result to dest. If it is a slice, it goes to a second row of slots on the others
//                instead, and a barrier follows.
//     copy out   From the slots to dest.
//
// So members agree on nothing beforehand, and a result does not depend on the pieces. One launch
// runs them all. All but the offer are *phases*, of as many shares as there are blocks. A block
// takes a ticket for a share, and the one that finishes a phase runs the barrier. As in grid.cuh,
// none waits for a block that has yet to start.
#pragma once

#include <shmemg.h>

#include "staged.h"
#include "staged_arithmetic.cuh"

namespace ferry_device
{

// It travels as a ferry_block_info.
struct Offer {
    uint32_t inbox_at; // in the arena
    uint32_t digest;   // of the arguments, the size expected from the reader, and the barrier
    uint64_t largest : 44;
    uint64_t slot_grains : 20;
};
static_assert(sizeof(Offer) == sizeof(ferry_block_info));

constexpr unsigned longest_slot = FERRY_SLOT_GRAIN << 19;
constexpr uint64_t no_more_phases = uint64_t{1} << 62;

// It stays in memory, and the functions on it are out of line, which leaves them the registers.
struct StagedCall {
    const ferry_staged &step;
    ferry_collective what; // only the team and the arithmetic
    CollectiveCall coll;

    FERRY_DEVICE StagedCall(const Call &call, const ferry_staged &of)
        : step(of),
          what(describe(FERRY_COLLECTIVE_REDUCE_ROOT, of.team, nullptr, nullptr, 0, of.width)),
          coll(call, what)
    {
        what.number = of.number;
        what.reduction = of.reduction;
    }

    FERRY_DEVICE bool is(ferry_staged_flag flag) const
    {
        return step.flags & flag;
    }

    FERRY_DEVICE int me() const
    {
        return coll.team.my_pe;
    }

    FERRY_DEVICE unsigned members() const
    {
        return (unsigned)coll.team.size;
    }

    FERRY_DEVICE ferry_staged_progress &progress() const
    {
        return *step.progress;
    }

    FERRY_DEVICE uint64_t *barriers_begun() const
    {
        return &coll.state().barriers.begun[&coll.team - coll.state().teams];
    }

    FERRY_DEVICE ferry_span *lists() const
    {
        return reinterpret_cast<ferry_span *>(step.arena->base + step.own_at);
    }

    FERRY_DEVICE size_t slice_bytes() const
    {
        return piece_length(step.source.bytes, members(), FERRY_SLOT_GRAIN);
    }

    // Staging has rows of slots: the inbox, then one for slices if need be, and then the outbox.
    FERRY_DEVICE unsigned rows() const
    {
        return 1u + is(FERRY_STAGED_SLICED) + is(FERRY_STAGED_OUTBOX);
    }

    FERRY_DEVICE size_t slot_at(unsigned row, int member) const
    {
        return (size_t)(row * members() + (unsigned)member) * progress().slot_bytes;
    }

    FERRY_DEVICE char *slot(unsigned row, int member) const
    {
        return progress().inbox + slot_at(row, member);
    }

    FERRY_DEVICE Offer offer_of(int member) const
    {
        return same_bits<Offer>(coll.team.block_info[member]);
    }

    // This member's slot in another's staging, as a symmetric address.
    FERRY_DEVICE char *slot_on(int member, unsigned row) const
    {
        return step.arena->base + offer_of(member).inbox_at + slot_at(row, me());
    }

    // What the current piece takes of a block.
    FERRY_DEVICE ferry_span piece_of(ferry_span block) const
    {
        size_t done = progress().done;
        if (block.bytes <= done)
            return {};
        return {block.data + done, at_most(block.bytes - done, progress().slot_bytes)};
    }
};

// Blocks

FERRY_DEVICE ferry_span block_of(const StagedCall &staged, ferry_span first, bool has_all,
                                 int member)
{
    if (!staged.is(FERRY_STAGED_SLICED))
        return {first.data + (has_all ? member * first.bytes : 0), first.bytes};
    Range slice = piece(first.bytes, staged.slice_bytes(), (unsigned)member);
    return {first.data + slice.at, slice.bytes};
}

// The part of the source that goes to a member.
FERRY_DEVICE_NOINLINE ferry_span source_for(const StagedCall &staged, int member)
{
    const ferry_staged &step = staged.step;
    bool only_to_root = staged.is(FERRY_STAGED_ROOT_RECEIVES) && !staged.is(FERRY_STAGED_SLICED);
    if ((staged.is(FERRY_STAGED_ROOT_SENDS) && staged.me() != step.root) ||
        (only_to_root && member != step.root))
        return {};
    if (staged.is(FERRY_STAGED_SOURCE_LISTED))
        return staged.lists()[staged.members() + (unsigned)member];
    return block_of(staged, step.source, staged.is(FERRY_STAGED_SOURCE_HAS_ALL), member);
}

// The part of dest that comes from a member.
FERRY_DEVICE_NOINLINE ferry_span dest_from(const StagedCall &staged, int member)
{
    const ferry_staged &step = staged.step;
    if ((staged.is(FERRY_STAGED_ROOT_RECEIVES) && staged.me() != step.root) ||
        (staged.is(FERRY_STAGED_ROOT_SENDS) && member != step.root))
        return {};
    if (staged.is(FERRY_STAGED_DEST_LISTED))
        return staged.lists()[member];
    return block_of(staged, step.dest, staged.is(FERRY_STAGED_DEST_HAS_ALL), member);
}

// Failure

// A barrier of the block. Returns whether the team has failed, and the call has to end: offers are
// then stale. A thread that finds a mistake exits, so this asks no single one.
FERRY_DEVICE bool sync_finds_failure(const StagedCall &staged)
{
    return __syncthreads_or(staged.coll.has_failed());
}

// For a block that leaves its share undone. No later barrier may then pass for this call's.
FERRY_DEVICE void give_up(const StagedCall &staged)
{
    arch::counter_max(staged.barriers_begun(), FERRY_BARRIER_FAILED);
}

// The offer

// `bytes` is what one member sends to the other. It includes the number of the team's latest
// barrier, or else a member in another kind of call would seem to have made its last offer again.
FERRY_DEVICE uint32_t digest_of(const StagedCall &staged, size_t bytes)
{
    const ferry_staged &step = staged.step;
    constexpr uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t form = (uint64_t)step.root << 32 | step.flags % FERRY_STAGED_SOURCE_LISTED << 24 |
                    step.width << 16 | step.number << 8 | step.reduction;
    uint64_t mixed = form * odd + (step.flags & FERRY_STAGED_SLICED ? step.source.bytes : bytes);
    return (uint32_t)((mixed ^ mixed >> 32) * odd >> 32) +
           arch::counter_load_low(staged.barriers_begun());
}

// Never waits, as the teams that hold the pool may themselves be waiting for this one.
FERRY_DEVICE void try_to_borrow(ferry_arena &arena, ferry_staged_progress &progress)
{
    FERRY_NO_UNROLL
    for (unsigned part = 0; part < FERRY_POOL_PARTS; part++) {
        if (!arch::counter_claim(&arena.lent[part]))
            continue;
        // Pairs with give_back. The PTX runner cannot show that, as it never makes a load late.
        arch::fence_system();
        progress.borrowed = &arena.lent[part];
        progress.inbox = arena.base + (size_t)part * arena.part_bytes;
        return;
    }
}

FERRY_DEVICE void give_back(const ferry_staged_progress &progress)
{
    if (!progress.borrowed)
        return;
    // Pairs with try_to_borrow, for all blocks' accesses to the part.
    arch::fence_system();
    arch::store_relaxed(progress.borrowed, 0u);
}

FERRY_DEVICE unsigned slot_within(unsigned bytes, unsigned slots)
{
    return at_most(bytes / slots, longest_slot) / FERRY_SLOT_GRAIN * FERRY_SLOT_GRAIN;
}

// For one thread. Leaves this member's own `inbox` and `slot_bytes`.
FERRY_DEVICE void choose_staging(const StagedCall &staged)
{
    ferry_staged_progress &progress = staged.progress();
    ferry_arena &arena = *staged.step.arena;
    unsigned slots = staged.rows() * staged.members();
    unsigned own = staged.step.own_bytes - 2 * staged.members() * (unsigned)sizeof(ferry_span);
    bool own_will_do = slot_within(own, slots) >= progress.largest - progress.done;
    if (!progress.borrowed && !own_will_do && own < arena.part_bytes)
        try_to_borrow(arena, progress);
    progress.slot_bytes = slot_within(progress.borrowed ? arena.part_bytes : own, slots);
}

FERRY_DEVICE void send_offer(const StagedCall &staged, int member)
{
    const ferry_staged_progress &progress = staged.progress();
    Offer offer = {};
    offer.inbox_at = (uint32_t)(progress.inbox - staged.step.arena->base);
    // It is compared one barrier later.
    offer.digest = digest_of(staged, dest_from(staged, member).bytes) + 1;
    offer.largest = progress.largest;
    offer.slot_grains = progress.slot_bytes / FERRY_SLOT_GRAIN;
    alignas(16) const auto info = same_bits<ferry_block_info>(offer);
    if (member == staged.me())
        staged.coll.team.block_info[member] = info;
    else
        put_block_info(staged.coll, member, info);
}

// For one thread.
FERRY_DEVICE void settle_piece(const StagedCall &staged)
{
    uint64_t largest = 0;
    unsigned grains = ~0u;
    FERRY_NO_UNROLL
    for (int member = 0; member < (int)staged.members(); member++) {
        const Offer offer = staged.offer_of(member);
        largest = offer.largest > largest ? (uint64_t)offer.largest : largest;
        grains = at_most(offer.slot_grains, grains);
    }
    staged.progress().largest = largest;
    staged.progress().slot_bytes = grains * FERRY_SLOT_GRAIN;
}

// For one block. The others have finished with the last offer, as they read it only before their
// piece's last barrier. A member that finds a disagreement reaches no more barriers. Returns false
// if the team has failed.
FERRY_DEVICE_NOINLINE bool exchange_offers(const StagedCall &staged)
{
    if (Block::is_leader())
        choose_staging(staged);
    if (sync_finds_failure(staged))
        return false;
    FERRY_NO_UNROLL
    for (unsigned member = Block::rank(); member < staged.members(); member += Block::size())
        send_offer(staged, (int)member);
    barrier_noinline<Block>(staged.coll, staged.step.team, Place::opens_collective);
    FERRY_NO_UNROLL
    for (unsigned member = Block::rank(); member < staged.members(); member += Block::size()) {
        size_t bytes = source_for(staged, (int)member).bytes;
        bool agrees = staged.offer_of((int)member).digest == digest_of(staged, bytes);
        staged.coll.require(agrees || staged.coll.has_failed(), FERRY_DEVICE_DISAGREES,
                            (uint64_t)staged.coll.team.pes[member], bytes);
    }
    if (Block::is_leader())
        settle_piece(staged);
    Block::sync();
    return !sync_finds_failure(staged);
}

// The phases. Each warp is a worker.

// A staged call has few blocks, so its rate is what they have in flight over the memory's latency.
FERRY_DEVICE_NOINLINE void copy_by_warp(char *to, const char *from, size_t bytes)
{
    Warp::sync();
    copy<Warp, 8>(to, from, bytes);
    Warp::sync();
}

// Whether the proxy would read the data in place, if it lay in the arena.
FERRY_DEVICE bool proxy_reads_arena(const Call &call)
{
    return call.state().heap.flags & FERRY_SEGMENT_PROXY_READS;
}

// As `put`, which would refuse the address: it lies below the heap's start. `from` is in the arena,
// or else `room` is, and can take a copy.
FERRY_DEVICE_NOINLINE void put_to_slot(const StagedCall &staged, int member, char *slot,
                                       ferry_span from, char *room)
{
    const Route route = staged.coll.to(member);
    const Target target = {0, slot};
    if (char *direct = member == staged.me() ? slot : route.direct(target))
        return copy_by_warp(direct, from.data, from.bytes);
    if (!proxy_reads_arena(route))
        return group_put_bounced<Warp>(route, target, from.data, from.bytes, NoSignal());
    if (room)
        copy_by_warp(room, from.data, from.bytes);
    if (Warp::is_leader())
        put_unbounced<Warp, false>(route, target, room ? room : from.data, from.bytes, NoSignal());
}

FERRY_DEVICE void send_share(const StagedCall &staged, int member, const char *piece, Range share)
{
    ferry_span from = {const_cast<char *>(piece) + share.at, share.bytes};
    if (member == staged.me() && !staged.is(FERRY_STAGED_REDUCES)) {
        char *to = staged.piece_of(dest_from(staged, member)).data + share.at;
        return to == from.data ? void() : copy_by_warp(to, from.data, from.bytes);
    }
    char *room = staged.slot(staged.rows() - 1, member) + share.at;
    if (staged.is(FERRY_STAGED_SCALED)) {
        copy_by_warp(room, from.data, from.bytes);
        scale_in_place(staged.step, room, from.bytes);
        from.data = room;
        room = nullptr;
    }
    put_to_slot(staged, member, staged.slot_on(member, 0) + share.at, from, room);
}

FERRY_DEVICE_NOINLINE void send_piece(const StagedCall &staged, Workers workers)
{
    unsigned turn = workers.rank;
    FERRY_NO_UNROLL
    for (int distance = 1; distance <= (int)staged.members(); distance++) {
        int member = staged.coll.member_after(distance);
        ferry_span piece = staged.piece_of(source_for(staged, member));
        Range share = piece.bytes ? take_share(piece.bytes, workers, turn) : Range{};
        if (share.bytes)
            send_share(staged, member, piece.data, share);
    }
}

// Combines a range of all the inbox's slots into the first. To the fold, no member is mapped, and
// this one is member 0.
FERRY_DEVICE_NOINLINE void fold_slots(const StagedCall &staged, Range range)
{
    const int32_t *zeros = staged.step.arena->zeros;
    Fold fold = {};
    fold.how = Arithmetic::of(staged.what, (int)staged.members());
    fold.kind = FERRY_COLLECTIVE_REDUCE_ROOT;
    fold.pes = zeros;
    fold.source.mapped = reinterpret_cast<char *const *>(zeros);
    fold.rank = Warp::rank();
    fold.threads = Warp::size();
    fold.own_source = fold.own_dest = fold.slots = staged.slot(0, 0) + range.at;
    fold.slot_bytes = staged.progress().slot_bytes;
    fold.bytes = range.bytes;
    const bool divides =
        fold.how.reduction == FERRY_REDUCTION_AVG && fold.how.number <= FERRY_NUMBER_UNSIGNED;
    if (divides)
        fold.how.reduction = FERRY_REDUCTION_SUM;
    if (is_float8(fold.how.number))
        fold_float8(fold);
    else
        fold_by<Warp, AnyOperator<false>, false>(fold);
    Warp::sync();
    if (divides)
        divide_in_place(fold);
}

FERRY_DEVICE_NOINLINE void fold_piece(const StagedCall &staged, Workers workers)
{
    // What is not sliced is short, or goes no further, so many workers can have a little.
    constexpr size_t short_share = 256;
    const bool is_sliced = staged.is(FERRY_STAGED_SLICED);
    size_t bytes =
        staged
            .piece_of(is_sliced ? source_for(staged, staged.me()) : dest_from(staged, staged.me()))
            .bytes;
    size_t length = piece_length(bytes, workers.size, is_sliced ? min_share : short_share);
    const Range share = piece(bytes, length, workers.rank);
    if (!share.bytes)
        return;
    if (staged.members() > 1)
        fold_slots(staged, share);
    const ferry_span result = {staged.slot(0, 0) + share.at, share.bytes};
    FERRY_NO_UNROLL
    for (int distance = 1; is_sliced && distance < (int)staged.members(); distance++) {
        int member = staged.coll.member_after(distance);
        if (!staged.is(FERRY_STAGED_ROOT_RECEIVES) || member == staged.step.root)
            put_to_slot(staged, member, staged.slot_on(member, 1) + share.at, result, nullptr);
    }
    if (char *dest = staged.piece_of(dest_from(staged, staged.me())).data)
        copy_by_warp(dest + share.at, result.data, result.bytes);
}

FERRY_DEVICE_NOINLINE void copy_piece_out(const StagedCall &staged, Workers workers)
{
    unsigned turn = workers.rank;
    FERRY_NO_UNROLL
    for (int distance = 1; distance < (int)staged.members(); distance++) {
        int member = staged.coll.member_after(distance);
        ferry_span piece = staged.piece_of(dest_from(staged, member));
        Range share = piece.bytes ? take_share(piece.bytes, workers, turn) : Range{};
        if (share.bytes)
            copy_by_warp(piece.data + share.at,
                         staged.slot(staged.is(FERRY_STAGED_SLICED), member) + share.at,
                         share.bytes);
    }
}

// Taking turns

FERRY_DEVICE unsigned phases_in_piece(const StagedCall &staged)
{
    return staged.is(FERRY_STAGED_SLICED) ? 3 : 2;
}

// For one block, once all of the phase's shares are done. Returns false if no phase follows.
FERRY_DEVICE bool close_phase(const StagedCall &staged, unsigned phase)
{
    if (phase + 1 < phases_in_piece(staged)) {
        barrier_noinline<Block>(staged.coll, staged.step.team, Place::closes_collective);
        return !sync_finds_failure(staged);
    }
    ferry_staged_progress &progress = staged.progress();
    const bool goes_on = progress.done + progress.slot_bytes < progress.largest;
    Block::sync();
    if (Block::is_leader() && goes_on)
        progress.done += progress.slot_bytes;
    else if (Block::is_leader())
        give_back(progress);
    return goes_on && exchange_offers(staged);
}

// For one thread. Returns its block's next ticket once that phase is open, or no_more_phases.
// Whoever holds that up is running, and reports a long wait of its own.
FERRY_DEVICE uint64_t await_ticket(const StagedCall &staged, unsigned blocks)
{
    ferry_staged_progress &progress = staged.progress();
    uint64_t ticket = arch::counter_add(&progress.taken, 1), phase = ticket / blocks, open;
    // Pairs with the release in run_staged.
    for (unsigned round = 0; (open = arch::load_acquire(&progress.open_phases)) <= phase; round++) {
        if (!staged.coll.pause(round)) {
            give_up(staged);
            break;
        }
    }
    arch::resume();
    return open == no_more_phases ? no_more_phases : ticket;
}

FERRY_DEVICE uint64_t take_ticket(const StagedCall &staged, unsigned blocks)
{
    uint64_t ticket = Block::from_leader(Block::is_leader() ? await_ticket(staged, blocks) : 0);
    return sync_finds_failure(staged) ? no_more_phases : ticket;
}

// Returns true in the last block to finish a share of its phase.
FERRY_DEVICE bool finishes_phase(ferry_staged_progress &progress, unsigned blocks)
{
    Block::sync();
    // Pairs with itself: the last block's barrier then covers the others' work too.
    return Block::from_leader(Block::is_leader() &&
                              (arch::counter_add_ordered(&progress.finished, 1) + 1) % blocks == 0);
}

// The steps

FERRY_DEVICE void store_list(const ferry_staged_list &list)
{
    FERRY_NO_UNROLL
    for (unsigned i = Block::rank(); i < list.count; i += Block::size())
        list.entries[i] = list.blocks[i];
}

// For one block, after the lists.
FERRY_DEVICE void open_staged(Call call, const ferry_staged &step)
{
    const StagedCall staged(call, step);
    if (Block::is_leader()) {
        ferry_staged_progress first = {};
        first.open_phases = 1;
        first.largest = staged.is(FERRY_STAGED_SLICED)        ? staged.slice_bytes()
                        : step.dest.bytes > step.source.bytes ? step.dest.bytes
                                                              : step.source.bytes;
        first.inbox = reinterpret_cast<char *>(staged.lists() + (size_t)2 * staged.members());
        staged.progress() = first;
    }
    exchange_offers(staged);
}

// For each of `blocks` blocks, after open_staged. A block that is alone needs no tickets.
FERRY_DEVICE void run_staged(Call call, const ferry_staged &step, unsigned blocks)
{
    const StagedCall staged(call, step);
    // In a failed job, a block may come here while open_staged is still running.
    if (blocks > 1 && Block::is_leader() && call.job_has_failed())
        give_up(staged);
    if (sync_finds_failure(staged))
        return;
    FERRY_NO_UNROLL
    for (uint64_t ticket = 0;; ticket++) {
        if (blocks > 1 && (ticket = take_ticket(staged, blocks)) == no_more_phases)
            return;
        auto phase = (unsigned)(ticket / blocks % phases_in_piece(staged));
        const Workers workers = Workers::of<Block>((unsigned)(ticket % blocks), blocks);
        if (phase == 0)
            send_piece(staged, workers);
        else if (phase == 1 && staged.is(FERRY_STAGED_REDUCES))
            fold_piece(staged, workers);
        else
            copy_piece_out(staged, workers);
        if (blocks > 1 && !finishes_phase(staged.progress(), blocks))
            continue;
        const bool goes_on = close_phase(staged, phase);
        // Pairs with await_ticket, for all that this block has written or seen.
        if (blocks > 1 && Block::is_leader())
            arch::counter_max_release(&staged.progress().open_phases,
                                      goes_on ? ticket / blocks + 2 : no_more_phases);
        if (!goes_on)
            return;
    }
}

} // namespace ferry_device
