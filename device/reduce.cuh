// How kernels compute reductions and scans. The groups of collective_move (collective.cuh) run
// this. One PE computes each element, and it alone reads that element of every source. So all
// members get the same bits, and `dest` may be `source`.
//
// Where all members are mapped, the PE's threads share one fold (fold.cuh). Otherwise a few
// groups each take a portion, in batches. A batch gets a run from all the other members at once
// (staging.cuh), and then is such a fold.
#pragma once

#include <ferry/device/fold_on_core.cuh>
#include <ferry/device/staging.cuh>

namespace ferry_device
{

// The bytes of the source that this PE computes.
FERRY_DEVICE Range own_range(const CollectiveCall &coll)
{
    size_t bytes = coll.bytes();
    unsigned me = (unsigned)coll.team.my_pe;
    if (coll.what.kind == FERRY_COLLECTIVE_REDUCE_SCATTER)
        return {me * bytes, bytes};
    if (coll.what.kind == FERRY_COLLECTIVE_REDUCE_ROOT)
        return {0, coll.team.my_pe == coll.what.root ? bytes : 0};
    return piece(bytes, piece_length(bytes, (unsigned)coll.team.size, sizeof(Bytes16)), me);
}

// In place, member 0 is still reading the front of a reduce-scatter's buffer. So the result is
// computed in this PE's own block, and moves to the front after the closing barrier.
FERRY_DEVICE bool result_moves_later(const CollectiveCall &coll)
{
    return coll.what.kind == FERRY_COLLECTIVE_REDUCE_SCATTER &&
           coll.what.dest == coll.what.source && coll.team.my_pe != 0;
}

FERRY_DEVICE char *result_of(const CollectiveCall &coll, Range own)
{
    bool at_front = coll.what.kind == FERRY_COLLECTIVE_REDUCE_SCATTER && !result_moves_later(coll);
    return coll.dest(at_front ? 0 : own.at);
}

FERRY_DEVICE Copies copies_of(const Call &call, const char *address, size_t bytes)
{
    SegmentIndex index = call.locate(address, bytes).index;
    return {call.segment(index, &ferry_device_segment::mapped),
            (size_t)(address - call.segment(index, &ferry_device_segment::base)), index};
}

// The fold of a range of the source, which is not empty.
FERRY_DEVICE Fold fold_of(const CollectiveCall &coll, Range range)
{
    Fold fold = {};
    fold.how = Arithmetic::of(coll.what, coll.team.size);
    fold.kind = coll.what.kind;
    fold.pes = coll.team.pes;
    fold.my_member = coll.team.my_pe;
    fold.own_source = coll.source(range.at);
    fold.own_dest = result_of(coll, range);
    fold.bytes = range.bytes;
    fold.source = copies_of(coll, fold.own_source, range.bytes);
    fold.dest = copies_of(coll, fold.own_dest, range.bytes);
    return fold;
}

// A registered buffer may map fewer members than the heap does.
FERRY_DEVICE bool maps_all(const CollectiveCall &coll, const Fold &fold)
{
    char *const *heap = coll.state().heap.mapped;
    if (fold.source.mapped == heap && fold.dest.mapped == heap)
        return (coll.team.barrier & FERRY_BARRIER_ROLE_MASK) == FERRY_BARRIER_EQUAL;
    FERRY_NO_UNROLL
    for (int member = 0; member < fold.how.members; member++)
        if (!fold.base(fold.source, member) || !fold.base(fold.dest, member))
            return false;
    return true;
}

// A group's portion of a reduction. It stays in memory, and the functions on it are out of line, or
// they would take more registers than a block of 1,024 threads can have.
struct Portion {
    CollectiveCall coll;
    Fold fold; // of the current batch, if it has `slots`
    StagingPiece piece;
    size_t bytes, done;

    // NOLINTNEXTLINE(clang-analyzer-optin.cplusplus.UninitializedObject): left to begin_portion
    FERRY_DEVICE Portion(const Call &call, const ferry_collective &what) : coll(call, what) {}

    // The transfers of the current batch, between the slots and one of the two arrays.
    FERRY_DEVICE Transfers of_batch(ferry_opcode opcode, Target remote) const
    {
        return {opcode, fold.slot_bytes, remote, fold.slots, fold.bytes, is_scan(fold.kind)};
    }
};

// The bytes of each member in a batch: whole tiles, unless the team is too large for that.
FERRY_DEVICE unsigned batch_bytes(const CollectiveCall &coll)
{
    unsigned most = coll.state().staging.piece_bytes / (unsigned)coll.team.size;
    FERRY_ASSERT(most >= sizeof(Bytes16));
    return most & -(most < usual_tile_bytes ? (unsigned)sizeof(Bytes16) : usual_tile_bytes);
}

// Cuts the fold down to the group's portion, which may be none: more groups would only make the
// transfers shorter.
template <class Scope>
FERRY_DEVICE void begin_batches(Portion &portion, unsigned group, unsigned groups)
{
    Fold &fold = portion.fold;
    fold.slot_bytes = batch_bytes(portion.coll);
    unsigned sharers = at_most(groups, portion.coll.state().staging.pieces);
    Range range = piece(fold.bytes, piece_length(fold.bytes, sharers, fold.slot_bytes), group);
    fold.advance(range.at);
    fold.bytes = 0;
    if (!range.bytes)
        return;
    fold.rank = Scope::rank();
    fold.threads = Scope::size();
    portion.bytes = range.bytes;
    portion.done = 0;
    portion.piece.borrow<Scope>(portion.coll);
    fold.slots = portion.piece.start(portion.coll, fold.own_source);
}

// Sends what a scan has left in the slots, and gets the next batch. Returns false after the last.
template <class Scope> FERRY_DEVICE_NOINLINE bool next_batch(Portion &portion)
{
    Fold &fold = portion.fold;
    if (is_scan(fold.kind) && fold.bytes)
        complete_transfers<Scope>(portion.coll,
                                  portion.of_batch(FERRY_OP_PUT, {fold.dest.index, fold.own_dest}));
    fold.advance(fold.bytes);
    portion.done += fold.bytes;
    fold.bytes = at_most(portion.bytes - portion.done, fold.slot_bytes);
    if (fold.bytes)
        complete_transfers<Scope>(
            portion.coll, portion.of_batch(FERRY_OP_GET, {fold.source.index, fold.own_source}));
    return fold.bytes != 0;
}

// Sends the result of the whole portion to each member that is not mapped. That is one put, which
// the closing barrier completes, unless the result has to pass through the piece.
template <class Scope> FERRY_DEVICE void send_result(Portion &portion)
{
    const CollectiveCall &coll = portion.coll;
    const char *result = portion.fold.own_dest - portion.bytes;
    Transfers puts = {FERRY_OP_PUT,  0,    {portion.fold.dest.index, result}, result,
                      portion.bytes, false};
    if (coll.find(result, portion.bytes, FERRY_SEGMENT_PROXY_READS) != no_segment)
        return start_transfers<Scope>(coll, puts);
    Scope::sync();
    FERRY_NO_UNROLL
    for (const char *&next = puts.remote.address; next < portion.fold.own_dest;
         next += puts.bytes) {
        char *staged = portion.piece.start(coll, next);
        puts.local = staged;
        puts.bytes =
            at_most((size_t)(portion.fold.own_dest - next), coll.state().staging.piece_bytes);
        copy<Scope, 2>(staged, next, puts.bytes);
        complete_transfers<Scope>(coll, puts);
    }
}

// On a team of one, the result is the source. The groups copy a part each.
template <class Scope>
FERRY_DEVICE void copy_alone(const CollectiveCall &coll, unsigned group, unsigned groups)
{
    Range part = piece(coll.bytes(), piece_length(coll.bytes(), groups, usual_tile_bytes), group);
    if (coll.what.kind == FERRY_COLLECTIVE_EXSCAN) {
        FERRY_NO_UNROLL
        for (size_t at = Scope::rank(); at < part.bytes; at += Scope::size())
            *coll.dest(part.at + at) = 0;
    } else if (coll.what.dest != coll.what.source) {
        copy<Scope>(coll.dest(part.at), coll.source(part.at), part.bytes);
    }
}

// Leaves a fold to run, or `slots` for its batches, or neither.
template <class Scope>
FERRY_DEVICE_NOINLINE void begin_portion(Portion &portion, unsigned group, unsigned groups)
{
    const CollectiveCall coll = portion.coll;
    Fold &fold = portion.fold;
    fold.bytes = 0;
    fold.slots = nullptr;
    if (coll.team.size == 1)
        return copy_alone<Scope>(coll, group, groups);
    Range own = own_range(coll);
    if (!own.bytes)
        return;
    fold = fold_of(coll, own);
    fold.rank = group * Scope::size() + Scope::rank();
    fold.threads = groups * Scope::size();
    if (!maps_all(coll, fold))
        begin_batches<Scope>(portion, group, groups);
}

template <class Scope> FERRY_DEVICE_NOINLINE void end_batches(Portion &portion)
{
    if (portion.fold.kind == FERRY_COLLECTIVE_REDUCE)
        send_result<Scope>(portion);
    portion.piece.give_back<Scope>(portion.coll);
}

// Runs a group's share of a fold, in the way that suits the machine.
template <class Scope, class Operators, bool Scans> FERRY_DEVICE void fold_by(Fold &fold)
{
    if (!leader_loops())
        run_fold<Operators, Scans>(fold);
    else if constexpr (arch::threads_take_turns)
        by_leader(Scope(), [&] { fold_on_core<Scope, Operators, Scans>(fold); });
}

// All threads of each of `groups` groups call this. `Operators` is AnyOperator or a OneOperator.
template <class Scope, class Operators, bool Scans = false>
FERRY_DEVICE void reduce(const Call &call, const ferry_collective &what, unsigned group,
                         unsigned groups)
{
    Portion portion(call, what);
    begin_portion<Scope>(portion, group, groups);
    FERRY_NO_UNROLL
    while (portion.fold.slots ? next_batch<Scope>(portion) : portion.fold.bytes != 0) {
        fold_by<Scope, Operators, Scans>(portion.fold);
        if (!portion.fold.slots)
            return;
    }
    if (portion.fold.slots)
        end_batches<Scope>(portion);
}

} // namespace ferry_device
