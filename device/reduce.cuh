// Reductions and scans. One PE computes each element, and it alone reads that element of every
// source. So all members get the same bits, `dest` may be `source`, and no workspace is needed.
#pragma once

#include <ferry/device/meeting.cuh>

namespace ferry_device
{

// The bytes of the source that this PE computes.
FERRY_DEVICE Stretch own_stretch(const Meeting &meeting)
{
    size_t bytes = meeting.bytes();
    unsigned me = (unsigned)meeting.team.my_pe;
    if (meeting.what.kind == FERRY_COLLECTIVE_REDUCE_SCATTER)
        return {me * bytes, bytes};
    if (meeting.what.kind == FERRY_COLLECTIVE_REDUCE_ROOT)
        return {0, meeting.team.my_pe == meeting.what.root ? bytes : 0};
    return piece(bytes, piece_length(bytes, (unsigned)meeting.team.size, sizeof(Bytes16)), me);
}

// In place, the front of a reduce-scatter's buffer is being read by member 0. The result then
// grows in this PE's own part, and moves to the front after the closing barrier.
FERRY_DEVICE bool result_moves_later(const Meeting &meeting)
{
    return meeting.what.kind == FERRY_COLLECTIVE_REDUCE_SCATTER &&
           meeting.what.dest == meeting.what.source && meeting.team.my_pe != 0;
}

FERRY_DEVICE char *result_of(const Meeting &meeting, Stretch own)
{
    bool at_front =
        meeting.what.kind == FERRY_COLLECTIVE_REDUCE_SCATTER && !result_moves_later(meeting);
    return meeting.dest(at_front ? 0 : own.at);
}

template <class Worker>
FERRY_DEVICE_APART void combine_in_step(char *into, const char *from, unsigned bytes,
                                        Arithmetic how)
{
    combine_arrays<Worker>(into, from, bytes, how);
    Worker::sync();
}

// Combines a PE's copy of `source` into `result`, from where it lies or from the bounce space.
template <class Worker>
FERRY_DEVICE void combine_from(const Route &route, char *result, const char *source, unsigned bytes,
                               Arithmetic how)
{
    auto take = [&](char *into, const char *from, unsigned chunk) {
        combine_in_step<Worker>(into, from, chunk, how);
    };
    Target target = route.locate(source, bytes);
    if (const char *direct = route.direct(target))
        take(result, direct, bytes);
    else if constexpr (Worker::alone)
        bounce_in_alone(route, target, result, bytes, take);
    else
        bounce_in<Worker>(route, target, result, bytes, take);
}

template <class Worker>
FERRY_DEVICE void reduce_tile(const Meeting &meeting, char *result, const char *source,
                              unsigned bytes)
{
    const ferry_collective &what = meeting.what;
    if (result != source)
        copy_chunk<Worker>(result, source, (int)bytes);
    Worker::sync();
    FERRY_KEEP_LOOP
    for (int distance = 1; distance < meeting.team.size; distance++)
        combine_from<Worker>(
            meeting.to(meeting.member_after(distance)), result, source, bytes,
            {what.number, what.width, what.reduction, distance, meeting.team.size});
    if (what.kind != FERRY_COLLECTIVE_REDUCE)
        return;
    FERRY_KEEP_LOOP
    for (int distance = 1; distance < meeting.team.size; distance++)
        put<Worker, false>(meeting.to(meeting.member_after(distance)), result, result, bytes);
}

template <class Worker> FERRY_DEVICE void reduce(const Meeting &meeting, Crew crew)
{
    Stretch own = own_stretch(meeting);
    char *result = result_of(meeting, own);
    size_t tile =
        at_most(piece_length(own.bytes, crew.size, warp_size * sizeof(Bytes16)), warp_chunk);
    FERRY_KEEP_LOOP
    for (size_t at = crew.worker * tile; at < own.bytes; at += crew.size * tile)
        reduce_tile<Worker>(meeting, result + at, meeting.source(own.at + at),
                            at_most(own.bytes - at, (unsigned)tile));
}

// A thread carries each element's sum from member to member.
template <class Worker> FERRY_DEVICE void scan(const Meeting &meeting, Crew crew)
{
    const unsigned width = meeting.what.width;
    const Arithmetic add = {meeting.what.number, width, FERRY_REDUCTION_SUM};
    Stretch own = own_stretch(meeting);
    Stretch share = piece(own.bytes, piece_length(own.bytes, crew.size, width), crew.worker);
    size_t first = own.at + share.at, end = first + share.bytes;
    FERRY_KEEP_LOOP
    for (size_t at = first + Worker::rank() * width; at < end; at += Worker::size() * width) {
        uint64_t before = 0;
        FERRY_KEEP_LOOP
        for (int member = 0; member < meeting.team.size; member++) {
            const Route route = meeting.to(member);
            uint64_t value = get_element(route, meeting.source(at), width);
            uint64_t sum = member ? add.combine(before, value) : value;
            put_element(route, meeting.dest(at),
                        meeting.what.kind == FERRY_COLLECTIVE_INSCAN ? sum : before, width);
            before = sum;
        }
    }
}

} // namespace ferry_device
