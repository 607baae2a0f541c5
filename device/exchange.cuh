// How kernels move the data of the collectives that compute nothing: broadcast, collect, gather,
// scatter and all-to-all. Each member puts its blocks straight to their destinations. The workers
// of collective_move (collective.cuh) run this.
#pragma once

#include <ferry/device/collective_call.cuh>
#include <ferry/device/strided.cuh>

namespace ferry_device
{

// What this PE sends to one member.
struct Transfer {
    size_t dest_at;
    size_t source_at;
    size_t bytes;
};

// The offset of a member's block in a `dest` that has one from every member.
FERRY_DEVICE size_t dest_offset_of(const CollectiveCall &coll, int member)
{
    if (coll.what.kind != FERRY_COLLECTIVE_COLLECT)
        return member * coll.bytes();
    size_t sum = 0;
    FERRY_NO_UNROLL
    for (int before = 0; before < member; before++)
        sum += coll.team.block_info[before].size;
    return sum;
}

// Whether other members of a collect or gather will write over this PE's source. It then moves to
// its own place in dest before they begin, and is sent from there.
FERRY_DEVICE_NOINLINE bool source_moves_first(const CollectiveCall &coll)
{
    return coll.is(FERRY_SHAPE_ANY_OVERLAP) && coll.is(FERRY_SHAPE_DEST_HAS_ALL) &&
           (!coll.is(FERRY_SHAPE_ROOTED) || coll.team.my_pe == coll.what.root) &&
           ferry_overlaps(0, dest_offset_of(coll, coll.team.size), coll.source_offset(),
                          coll.bytes());
}

// The same for any member of a collect, going by the block info. A source that is in its place
// already does not count.
FERRY_DEVICE_NOINLINE bool some_source_moves_first(const CollectiveCall &coll)
{
    size_t total = dest_offset_of(coll, coll.team.size), place = 0;
    FERRY_NO_UNROLL
    for (int member = 0; member < coll.team.size; member++) {
        ferry_block_info info = coll.team.block_info[member];
        if (info.offset != place && ferry_overlaps(0, total, info.offset, info.size))
            return true;
        place += info.size;
    }
    return false;
}

// Whether this is the root of a scatter whose own block would overwrite those that it is sending.
// collective_leave then moves that block.
FERRY_DEVICE bool own_block_moves_later(const CollectiveCall &coll)
{
    return coll.what.kind == FERRY_COLLECTIVE_SCATTER && coll.team.my_pe == coll.what.root &&
           ferry_overlaps(0, coll.bytes(), coll.source_offset(), coll.team.size * coll.bytes());
}

FERRY_DEVICE Transfer uneven_transfer(const CollectiveCall &coll, int member)
{
    ferry_block_info info = coll.team.block_info[member];
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): check_blocks has seen the array
    size_t bytes = coll.what.source_sizes[member];
    coll.require(bytes == info.size, FERRY_DEVICE_UNEXPECTED, bytes, info.size);
    return {info.offset, coll.what.source_offsets[member], bytes};
}

// `place` is this PE's dest_offset_of, and `moved` is source_moves_first. Out of line, or the
// kernel would take more registers than a block of 1,024 threads can have.
FERRY_DEVICE_NOINLINE Transfer transfer_to(const CollectiveCall &coll, int member, size_t place,
                                           bool moved)
{
    if (coll.is(FERRY_SHAPE_UNEVEN) && coll.has_failed())
        return {};
    size_t bytes = coll.bytes(), from_root = coll.team.my_pe == coll.what.root ? bytes : 0;
    size_t own_at = moved ? place - coll.source_offset() : 0;
    switch (coll.what.kind) {
    case FERRY_COLLECTIVE_BROADCAST:
        return {0, 0, from_root};
    case FERRY_COLLECTIVE_SCATTER:
        return {0, member * bytes,
                member == coll.what.root && own_block_moves_later(coll) ? 0 : from_root};
    case FERRY_COLLECTIVE_GATHER:
        return {place, own_at, member == coll.what.root ? bytes : 0};
    case FERRY_COLLECTIVE_ALLTOALL:
        return {place, member * bytes, bytes};
    case FERRY_COLLECTIVE_ALLTOALL_UNEVEN:
        return uneven_transfer(coll, member);
    default:
        return {place, own_at, bytes};
    }
}

// A worker takes a whole transfer up to this size, and a share of a larger one.
constexpr size_t min_share = 4096;

// The caller's share of the next transfer, which may be empty. The shares of all transfers go to
// the workers round robin, so small ones run in parallel too. `turn` is the caller's number,
// counted from the worker that gets the next share.
FERRY_DEVICE Range take_share(size_t bytes, Workers workers, unsigned &turn)
{
    size_t length = piece_length(bytes, workers.size, min_share);
    Range share = piece(bytes, length, turn);
    unsigned shares = (unsigned)((bytes - 1) / length + 1);
    turn = turn >= shares ? turn - shares : turn + workers.size - shares;
    return share;
}

template <class Worker>
FERRY_DEVICE void send_contiguous(const CollectiveCall &coll, Workers workers)
{
    size_t place = dest_offset_of(coll, coll.team.my_pe);
    bool moved = source_moves_first(coll);
    unsigned turn = workers.rank;
    FERRY_NO_UNROLL
    for (int distance = 1; distance <= coll.team.size; distance++) {
        int member = coll.member_after(distance);
        Transfer transfer = transfer_to(coll, member, place, moved);
        char *to = coll.dest(transfer.dest_at);
        const char *from = coll.source(transfer.source_at);
        if (!transfer.bytes || (member == coll.team.my_pe && to == from))
            continue;
        coll.locate(to, transfer.bytes);
        Range share = take_share(transfer.bytes, workers, turn);
        if (share.bytes)
            put_to<Worker>(coll, distance, to + share.at, from + share.at, share.bytes);
    }
}

// Out of line, or the kernel would take more registers than a block of 1,024 threads can have.
template <class Worker>
FERRY_DEVICE_NOINLINE void put_strided_to(const CollectiveCall &coll, int member, Range share)
{
    const ferry_collective &what = coll.what;
    put_strided<Worker>(coll.to(member),
                        coll.dest((coll.team.my_pe * coll.bytes() + share.at) * what.dest_stride),
                        coll.source((member * coll.bytes() + share.at) * what.source_stride),
                        what.dest_stride, what.source_stride, share.bytes / what.width, what.width);
}

// The shares are of the blocks' bytes as if they were packed.
template <class Worker> FERRY_DEVICE void send_strided(const CollectiveCall &coll, Workers workers)
{
    unsigned turn = workers.rank;
    FERRY_NO_UNROLL
    for (int distance = 1; coll.what.count && distance <= coll.team.size; distance++) {
        Range share = take_share(coll.bytes(), workers, turn);
        if (share.bytes)
            put_strided_to<Worker>(coll, coll.member_after(distance), share);
    }
}

} // namespace ferry_device
