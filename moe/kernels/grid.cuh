// How the blocks of decode's sending kernels work together without all being resident.
//
// They pack records or rows into the outbox, and count each in its run. The warp that completes
// a run puts it, so the network starts while packing goes on. The last block to finish raises the
// arrival flags. Both count with fences of GPU scope, which the one system fence of whoever sends
// then extends to the peer.
#pragma once

#include "arrival.cuh"

namespace moe
{

// With fewer items in a run, the put's cost would outweigh its earlier start.
constexpr int shortest_run = 16;

// Some of the records or rows that go to one member.
struct Run {
    int number, first, count;
};

// The run of one of a member's `total` items. Where a put copies its bytes out, each item leaves by
// itself, so that all warps share that work.
MOE_DEVICE Run run_of(const exchange &x, int item, int total)
{
    if (!network_reads(x.channel.space))
        return {0, item, 1};
    int length = greatest(divide_up(total, x.runs), shortest_run), number = item / length;
    return {number, number * length, least(length, total - number * length)};
}

// For `count` warps. The last to call gets true, and may then read and send what all of them had
// written or synchronised with. The counter goes back to 0.
MOE_DEVICE bool is_last_of(uint64_t *counter, unsigned count)
{
    using namespace ferry_device;
    bool last = false;
    __syncwarp();
    if (lane() == 0) {
        // Pairs with itself in the other warps.
        last = arch::counter_add_ordered(counter, 1) == count - 1;
        if (last)
            *counter = 0;
    }
    __syncwarp();
    return __any_sync(all_lanes, last);
}

// For a warp, once an item of the run is in the outbox. Returns whether it has to put the run.
MOE_DEVICE bool completes(const exchange &x, Run run, int member)
{
    return run.count == 1 ||
           is_last_of(&x.channel.packed[member * MAX_RUNS + run.number], run.count);
}

// For every block of a grid: the last to get here raises the flags, behind all puts and stores.
MOE_DEVICE void arrive_after_grid(const exchange &x, uint64_t epoch)
{
    __syncthreads();
    if (warp() != 0 || !is_last_of(&x.channel.state->finished_blocks, gridDim.x))
        return;
    shmemg_fence_htg();
    raise_arrival_flags(x, epoch);
}

} // namespace moe
