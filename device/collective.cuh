// Collectives in kernels, for the calls of api_team.cuh and for calls on streams
// (device/kernels/steps.cu). Each has three phases:
//
//     collective_enter   checks, and a barrier after which every member's buffers are ready
//     collective_move    moves the data (exchange.cuh, reduce.cuh); several groups can share this
//     collective_leave   a barrier that completes it
//
// The phases are out of line, so that a file holds each once however many calls it makes.
#pragma once

#include <ferry/device/barrier.cuh>
#include <ferry/device/exchange.cuh>
#include <ferry/device/reduce.cuh>

namespace ferry_device
{

FERRY_DEVICE void require_no_overlap(const CollectiveCall &coll, bool collide)
{
    coll.require(!collide, FERRY_DEVICE_OVERLAP, (uintptr_t)coll.what.dest,
                 (uintptr_t)coll.what.source);
}

// Out of line, or the kernel would take more registers than a block of 1,024 threads can have.
FERRY_DEVICE_NOINLINE void check_buffers(const CollectiveCall &coll)
{
    const ferry_collective &what = coll.what;
    size_t one = bytes_of(what.count, what.width);
    size_t source_bytes = bytes_of(one, ferry_source_blocks(what.kind, coll.team.size));
    size_t dest_bytes = bytes_of(one, ferry_dest_blocks(what.kind, coll.team.size));
    coll.locate(what.dest, dest_bytes);
    if (coll.is(FERRY_SHAPE_REDUCES))
        coll.locate(what.source, source_bytes);
    bool sends_nothing = coll.is(FERRY_SHAPE_ROOT_SENDS) && coll.team.my_pe != what.root;
    coll.require(what.source || sends_nothing, FERRY_DEVICE_NULL_BUFFER, one);

    // Only streams have strides, and the host has checked their overlap.
    bool strided = what.kind == FERRY_COLLECTIVE_ALLTOALL_STRIDED;
    if (coll.is(FERRY_SHAPE_REDUCES) || strided) {
        coll.require_aligned(what.dest, what.width);
        coll.require_aligned(what.source, what.width);
    }
    require_no_overlap(
        coll, !strided && ferry_arrays_collide(&what, dest_bytes, source_bytes, coll.team.my_pe));
}

// The checks of an uneven all-to-all.
template <class Scope> FERRY_DEVICE_NOINLINE void check_blocks(const CollectiveCall &coll)
{
    const ferry_collective &what = coll.what;
    coll.require(what.dest_offsets && what.dest_sizes && what.source_offsets && what.source_sizes,
                 FERRY_DEVICE_NULL_BUFFER, coll.team.size * sizeof(size_t));
    require_no_overlap(coll, ferry_blocks_collide(&what, coll.team.my_pe, coll.team.size,
                                                  (int)Scope::rank(), (int)Scope::size()));
}

template <class Scope>
FERRY_DEVICE_NOINLINE void barrier_noinline(Call call, const void *team,
                                            Place place = Place::by_itself)
{
    barrier<Scope, true>(call, team, place);
}

// See source_moves_first. This comes before the opening barrier, so it has to complete the PE's
// gets and puts itself.
template <class Scope> FERRY_DEVICE_NOINLINE void move_source_first(const CollectiveCall &coll)
{
    char *place = coll.dest(dest_offset_of(coll, coll.team.my_pe));
    if (place == coll.source(0))
        return;
    coll.locate(place, coll.bytes());
    quiet<Scope>(coll, SHMEM_DEVICE_CTX_DEFAULT);
    move_within<Scope>(place, coll.source(0), coll.bytes());
}

// One group of the PE calls this.
template <class Scope>
FERRY_DEVICE_NOINLINE void collective_enter(Call call, const ferry_collective &what)
{
    const CollectiveCall coll(call, what);
    if (coll.is(FERRY_SHAPE_ROOTED))
        coll.require_member(coll.team, what.root);
    if (what.count)
        check_buffers(coll);
    if (coll.is(FERRY_SHAPE_UNEVEN)) {
        // Any thread of the group may have written the sizes.
        Scope::sync();
        if (what.kind == FERRY_COLLECTIVE_ALLTOALL_UNEVEN)
            check_blocks<Scope>(coll);
        send_block_info<Scope>(coll);
        barrier_noinline<Scope>(call, what.team, Place::opens_collective);
        if (what.kind != FERRY_COLLECTIVE_COLLECT || coll.has_failed() ||
            !some_source_moves_first(coll))
            return;
    }
    if (source_moves_first(coll))
        move_source_first<Scope>(coll);
    barrier_noinline<Scope>(call, what.team, Place::opens_collective);
}

// The ways of moving the data, but for `reduce`.
enum class Algorithm {
    contiguous,
    strided
};

template <class Worker, Algorithm Which>
FERRY_DEVICE_NOINLINE void move_by(Call call, const ferry_collective &what, Workers workers)
{
    const CollectiveCall coll(call, what);
    if constexpr (Which == Algorithm::contiguous)
        send_contiguous<Worker>(coll, workers);
    else
        send_strided<Worker>(coll, workers);
}

// Each of `groups` groups of one size calls this, after collective_enter has returned. They do not
// wait for one another.
template <class Scope>
FERRY_DEVICE void collective_move(const Call &call, const ferry_collective &what, unsigned group,
                                  unsigned groups)
{
    using Worker = typename WorkerOf<Scope>::type;
    Workers workers = Workers::of<Scope>(group, groups);
    if (is_scan(what.kind))
        reduce<Scope, AnyOperator<true>, true>(call, what, group, groups);
    else if (what.kind == FERRY_COLLECTIVE_ALLTOALL_STRIDED)
        move_by<Worker, Algorithm::strided>(call, what, workers);
    else if (ferry_kind_is(what.kind, FERRY_SHAPE_REDUCES))
        reduce<Scope, AnyOperator<false>>(call, what, group, groups);
    else
        move_by<Worker, Algorithm::contiguous>(call, what, workers);
}

// One group calls this, once all have finished collective_move.
template <class Scope>
FERRY_DEVICE_NOINLINE void collective_leave(Call call, const ferry_collective &what)
{
    barrier_noinline<Scope>(call, what.team, Place::closes_collective);
    const CollectiveCall coll(call, what);
    if (result_moves_later(coll) || own_block_moves_later(coll))
        move_within<Scope>(coll.dest(0), coll.source(coll.team.my_pe * coll.bytes()), coll.bytes());
}

// Lets the leader make the group's whole call at thread scope, where that is best: on the executor,
// each barrier of the group costs more than a short collective. Returns false if it has not.
// `alone` captures by value, because references cost nvcc's code registers.
template <class Scope, class Alone> FERRY_DEVICE bool leader_calls(Alone alone)
{
    if constexpr (arch::threads_take_turns && !Scope::is_thread) {
        if (leader_loops())
            once<Scope>(0, [&] { alone(Thread()); });
        return leader_loops();
    } else {
        return false;
    }
}

// All three phases, where the algorithm is known at compile time, so that the kernel holds no
// other.
template <class Scope, Algorithm Which>
FERRY_DEVICE int collective_by(const Call &call, const ferry_collective &what)
{
    if (leader_calls<Scope>([=](auto one) { collective_by<decltype(one), Which>(call, what); }))
        return 0;
    collective_enter<Scope>(call, what);
    move_by<typename WorkerOf<Scope>::type, Which>(call, what, Workers::of<Scope>(0, 1));
    collective_leave<Scope>(call, what);
    return 0;
}

FERRY_DEVICE ferry_collective describe(ferry_collective_kind kind, const void *team, void *dest,
                                       const void *source, size_t count, size_t width)
{
    ferry_collective what = {};
    what.kind = kind;
    what.width = (uint32_t)width;
    what.team = team;
    what.dest = dest;
    what.source = source;
    what.count = count;
    return what;
}

template <class Scope>
FERRY_DEVICE int exchange(const Call &call, ferry_collective_kind kind, const void *team,
                          void *dest, const void *source, size_t count, size_t width, int root = 0)
{
    ferry_collective what = describe(kind, team, dest, source, count, width);
    what.root = root;
    return collective_by<Scope, Algorithm::contiguous>(call, what);
}

template <class Scope>
FERRY_DEVICE int exchange_uneven(const Call &call, const void *team, void *dest,
                                 const size_t *dest_offsets, const size_t *dest_sizes,
                                 const void *source, const size_t *source_offsets,
                                 const size_t *source_sizes)
{
    ferry_collective what = describe(FERRY_COLLECTIVE_ALLTOALL_UNEVEN, team, dest, source, 0, 1);
    what.dest_offsets = dest_offsets;
    what.dest_sizes = dest_sizes;
    what.source_offsets = source_offsets;
    what.source_sizes = source_sizes;
    return collective_by<Scope, Algorithm::contiguous>(call, what);
}

// `Type` is an Element (names.cuh).
template <class Scope, class Type, ferry_reduction Kind>
FERRY_DEVICE int reduction(const Call &call, ferry_collective_kind kind, const void *team,
                           void *dest, const void *source, size_t count)
{
    if (leader_calls<Scope>([=](auto one) {
            reduction<decltype(one), Type, Kind>(call, kind, team, dest, source, count);
        }))
        return 0;
    ferry_collective what = describe(kind, team, dest, source, count, Type::width);
    what.number = Type::number;
    what.reduction = Kind;
    collective_enter<Scope>(call, what);
    reduce<Scope, OneOperator<OperatorFor<Type::number, Type::width, Kind>>>(call, what, 0, 1);
    collective_leave<Scope>(call, arch::opaque_local(what));
    return 0;
}

} // namespace ferry_device
