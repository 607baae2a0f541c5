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

// What a worker computes at a time. The steps on it are out of line and find it in memory, because
// together they would take more registers than a block of 1,024 threads can have.
struct Tile {
    Meeting meeting;
    Crew crew; // `worker` goes up by the crew's size with each tile
    char *result;
    const char *source;
    unsigned bytes;
    int distance; // to the member whose turn it is
    float weight;
};

// Returns false if the PE's stretch has no more.
template <class Worker> FERRY_DEVICE_APART bool begin_tile(Tile &tile)
{
    Stretch own = own_stretch(tile.meeting);
    size_t even = piece_length(own.bytes, tile.crew.size, warp_size * sizeof(Bytes16));
    Stretch part = piece(own.bytes, at_most(even, warp_chunk), tile.crew.worker);
    tile.crew.worker += tile.crew.size;
    tile.result = result_of(tile.meeting, own) + part.at;
    tile.source = tile.meeting.source(own.at + part.at);
    tile.bytes = (unsigned)part.bytes;
    if (tile.result != tile.source)
        copy_chunk<Worker>(tile.result, tile.source, (int)tile.bytes);
    return tile.bytes != 0;
}

// Combines a member's copy of the source into the result, from where it lies or from the bounce
// space.
template <class Worker> FERRY_DEVICE_APART void combine_from_member(Tile &tile)
{
    auto take = [&](char *into, const char *from, unsigned chunk) {
        const ferry_collective &what = tile.meeting.what;
        combine_arrays<Worker>(into, from, chunk,
                               {what.number, what.width, what.reduction, tile.weight});
    };
    tile.weight = 1 / (float)(tile.distance + 1);
    const Route route = tile.meeting.to(tile.meeting.member_after(tile.distance));
    Target target = route.locate(tile.source, tile.bytes);
    Worker::sync();
    if (const char *direct = route.direct(target))
        take(tile.result, direct, tile.bytes);
    else if constexpr (Worker::alone)
        bounce_in_alone(route, target, tile.result, tile.bytes, take);
    else
        bounce_in_chunk(route, target, tile.bytes,
                        [&](const char *from) { take(tile.result, from, tile.bytes); });
}

template <class Worker> FERRY_DEVICE_APART void end_average(const Tile &tile)
{
    Worker::sync();
    if (tile.meeting.what.width == sizeof(double))
        divide_array<Worker, double>(tile.result, tile.bytes, tile.meeting.team.size);
    else if (tile.meeting.what.width == sizeof(float))
        divide_array<Worker, float>(tile.result, tile.bytes, tile.meeting.team.size);
}

template <class Worker> FERRY_DEVICE void reduce(const Meeting &meeting, Crew crew)
{
    Tile tile = {meeting, crew, nullptr, nullptr, 0, 0, 0};
    while (begin_tile<Worker>(tile)) {
        FERRY_KEEP_LOOP
        for (tile.distance = 1; tile.distance < tile.meeting.team.size; tile.distance++)
            combine_from_member<Worker>(tile);
        if (tile.meeting.what.reduction == FERRY_REDUCTION_AVG)
            end_average<Worker>(tile);
        if (tile.meeting.what.kind != FERRY_COLLECTIVE_REDUCE)
            continue;
        FERRY_KEEP_LOOP
        for (tile.distance = 1; tile.distance < tile.meeting.team.size; tile.distance++)
            put_to<Worker>(tile.meeting, tile.distance, tile.result, tile.result, tile.bytes);
    }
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
