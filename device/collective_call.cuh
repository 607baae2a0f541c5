// What the phases of a kernel's collective (collective.cuh) share: its arguments and team, how the
// work is divided among the calling threads, and the exchange of block sizes between members.
#pragma once

#include <ferry/collective_shape.h>
#include <ferry/device/put.cuh>

namespace ferry_device
{

// A worker is the unit that moves a piece of the data, without waiting for the others. It is a
// warp, unless the call has thread scope.
template <class Scope> struct WorkerOf {
    using type = Warp;
};
template <> struct WorkerOf<Thread> {
    using type = Thread;
};

// The workers of this PE: the caller's number among them, and how many there are.
struct Workers {
    unsigned rank;
    unsigned size;

    template <class Scope> static FERRY_DEVICE Workers of(unsigned group, unsigned groups)
    {
        FERRY_ASSERT(group < groups);
        return {group * Scope::warps() + Scope::warp(), groups * Scope::warps()};
    }
};

// A part of an array, from the offset `at`.
struct Range {
    size_t at;
    size_t bytes;
};

// The length that cuts `bytes` into at most `count` pieces. It is a multiple of `grain`, and not 0.
FERRY_DEVICE size_t piece_length(size_t bytes, unsigned count, size_t grain)
{
    FERRY_ASSERT(count && grain);
    return bytes ? ((bytes - 1) / grain / count + 1) * grain : grain;
}

// Piece `index` of `bytes`, cut into pieces of `length`. It is empty beyond the end.
FERRY_DEVICE Range piece(size_t bytes, size_t length, unsigned index)
{
    size_t at = index * length < bytes ? index * length : bytes;
    return {at, bytes - at < length ? bytes - at : length};
}

struct CollectiveCall : Call {
    const ferry_collective &what;
    const ferry_device_team &team;

    FERRY_DEVICE CollectiveCall(const Call &call, const ferry_collective &collective)
        : Call(call), what(collective), team(call.team(collective.team))
    {
    }

    FERRY_DEVICE size_t bytes() const
    {
        return what.count * what.width;
    }

    FERRY_DEVICE char *dest(size_t at) const
    {
        return static_cast<char *>(what.dest) + at;
    }

    FERRY_DEVICE const char *source(size_t at) const
    {
        return reinterpret_cast<const char *>((uintptr_t)what.source + at);
    }

    // The member that is `distance` after this one. Each member starts with its neighbour, so that
    // they do not all send to the same one at once.
    FERRY_DEVICE int member_after(int distance) const
    {
        FERRY_ASSERT(distance >= 0 && distance <= team.size);
        int member = team.my_pe + distance;
        return member < team.size ? member : member - team.size;
    }

    FERRY_DEVICE Route to(int member) const
    {
        return Route(*this, SHMEM_DEVICE_CTX_DEFAULT, team.pes[member]);
    }

    FERRY_DEVICE bool is(ferry_shape trait) const
    {
        return ferry_kind_is(what.kind, trait);
    }

    // Whether a barrier of the team has given up. `block_info` is then stale here, and may still be
    // in use on the other members.
    FERRY_DEVICE bool has_failed() const
    {
        return arch::counter_load(&state().barriers.begun[&team - state().teams]) &
               FERRY_BARRIER_FAILED;
    }

    // Where the source begins, counted from dest and modulo 2^64.
    FERRY_DEVICE size_t source_offset() const
    {
        return (uintptr_t)what.source - (uintptr_t)what.dest;
    }

    // What this PE tells a member. In a collect it is this PE's source_offset and size. In an
    // uneven all-to-all it is where this PE expects that member's block, and its size.
    FERRY_DEVICE ferry_block_info block_info_for(int member) const
    {
        if (what.kind == FERRY_COLLECTIVE_ALLTOALL_UNEVEN)
            return {what.dest_offsets[member], what.dest_sizes[member]};
        return {source_offset(), bytes()};
    }
};

template <class Worker>
FERRY_DEVICE_NOINLINE void put_to(const CollectiveCall &coll, int distance, void *dest,
                                  const void *source, size_t bytes)
{
    put<Worker, false>(coll.to(coll.member_after(distance)), dest, source, bytes);
}

// As `put`, which would refuse the address: it lies below the heap's start.
FERRY_DEVICE_NOINLINE void put_block_info(const CollectiveCall &coll, int member,
                                          const ferry_block_info &info)
{
    const Route route = coll.to(member);
    Target entry = {0, reinterpret_cast<char *>(&coll.team.block_info[coll.team.my_pe])};
    if (auto *direct = route.direct<ferry_block_info>(entry))
        *direct = info;
    else
        thread_put_bounced(route, entry, reinterpret_cast<const char *>(&info), sizeof(info),
                           NoSignal());
}

// Fills in this PE's entry of each member's `block_info`, which the next barrier completes. They
// have finished with its last value, as they read it only before a collective's closing barrier.
template <class Scope> FERRY_DEVICE_NOINLINE void send_block_info(const CollectiveCall &coll)
{
    FERRY_NO_UNROLL
    for (int distance = (int)Scope::rank(); distance < coll.team.size && !coll.has_failed();
         distance += (int)Scope::size()) {
        alignas(16) const ferry_block_info info = coll.block_info_for(coll.member_after(distance));
        if (distance == 0)
            coll.team.block_info[coll.team.my_pe] = info;
        else
            put_block_info(coll, coll.member_after(distance), info);
    }
}

} // namespace ferry_device
