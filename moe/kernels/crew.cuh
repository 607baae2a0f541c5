// Which blocks of a grid stay when a peer is late, for decode's receiving kernels and for prefill.
//
// Blocks that wait keep their multiprocessors. If those of several launches filled the GPU, they
// could shut out a kernel that the late peer is itself waiting for. So only the first
// `waiting_blocks` to start wait for as long as it takes. The others wait a moment for the flags
// after which the kernel is sure to end, and otherwise leave the work to those.
#pragma once

#include "arrival.cuh"

namespace moe
{

// That moment, in polls of about half a microsecond. Prefill has far more to lose by fewer blocks.
constexpr unsigned decode_patience = 512, prefill_patience = 16384;

// For the first warp of every block, once in an exchange: how many blocks have started before.
MOE_DEVICE int take_rank(const exchange &x)
{
    unsigned rank = lane() == 0 ? atomicInc(&x.channel.state->started_blocks, gridDim.x - 1) : 0;
    return (int)__shfl_sync(all_lanes, rank, 0);
}

// For a warp: whether `is_raised` accepts every member's flag within so many polls.
template <class IsRaised>
MOE_DEVICE bool rise_in_time(const exchange &x, const uint64_t *flags, unsigned patience,
                             IsRaised is_raised)
{
    using namespace ferry_device;
    int member = lane();
    FERRY_NO_UNROLL
    for (unsigned round = 0; member < x.layout.members && round < patience;) {
        if (is_raised(*(const volatile uint64_t *)&flags[member]))
            member += lanes();
        else
            arch::pause(round++);
    }
    arch::resume();
    return __all_sync(all_lanes, member >= x.layout.members);
}

// For a warp: whether the members have arrived in time. The first block to answer does so for all,
// since they have to divide the work alike. `vote` is a recent value of the channel's.
MOE_DEVICE bool vote_on_arrivals(const exchange &x, uint64_t epoch, uint64_t vote)
{
    if (vote / 2 == epoch)
        return vote % 2;
    bool in_time = rise_in_time(x, arrival_flag(x, epoch, 0), decode_patience,
                                [&](uint64_t flag) { return is_of_epoch(flag, epoch); });
    if (lane() == 0) {
        uint64_t found =
            atomicCAS((unsigned long long *)&x.channel.state->vote, vote, 2 * epoch + in_time);
        in_time = found == vote ? in_time : found % 2;
    }
    return __shfl_sync(all_lanes, in_time, 0);
}

// For every block of a decode's receiving grid. One whose rank is beyond the crew has to leave.
// On a channel that has failed, the first is enough to say so.
MOE_DEVICE Crew join_receivers(const exchange &x, uint64_t epoch)
{
    __shared__ Crew crew;
    if (warp() == 0) {
        uint64_t vote = ferry_device::arch::counter_load(&x.channel.state->vote);
        bool had_failed = has_failed(x);
        int rank = take_rank(x), blocks = (int)gridDim.x;
        bool all_stay = blocks <= x.waiting_blocks ||
                        vote_on_arrivals(x, epoch, __shfl_sync(all_lanes, vote, 0));
        if (lane() == 0)
            crew = {rank, had_failed ? 1 : all_stay ? blocks : x.waiting_blocks};
    }
    __syncthreads();
    return crew;
}

// For every block of a crew, once in an exchange. The first does `work`, and all return when they
// may read what that has written or acquired.
template <class Work>
MOE_DEVICE void once_for_crew(const exchange &x, uint64_t epoch, Crew crew, Work work)
{
    using namespace ferry_device;
    channel_state *state = x.channel.state;
    if (crew.rank == 0) {
        work();
        __syncthreads();
        // Pairs with the acquire in `observe` below.
        if (thread() == 0)
            arch::counter_max_release(&state->ready, epoch);
        return;
    }
    // If this wait is long, so is the first block's, which reports it.
    if (thread() == 0) {
        for (unsigned round = 0; observe(&state->ready) != epoch; round++)
            arch::pause(round);
        arch::resume();
    }
    __syncthreads();
}

// For the first warp of every block of a prefill grid: whether the block may take stripes. The
// kernel is sure to end once it has started on every member, which the first block tells them.
MOE_DEVICE bool join_stripes(const exchange &x)
{
    uint64_t *flags = (uint64_t *)(x.channel.space + x.layout.start_flags);
    uint64_t epoch = x.channel.state->epoch;
    int rank = take_rank(x), stripes = x.channel.state->schedule.stripes;
    if (rank == 0 && stripes > 1)
        for (int member = lane(); member < x.layout.members; member += lanes())
            raise_flag(x, &flags[x.team.me], epoch, member);
    return rank < stripes &&
           (rank < x.waiting_blocks ||
            rise_in_time(x, flags, prefill_patience, [&](uint64_t flag) { return flag == epoch; }));
}

} // namespace moe
