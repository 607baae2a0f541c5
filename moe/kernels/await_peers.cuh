// Waits for all members' arrivals, and works out from them where rows go. Decode's receiving
// kernels do so themselves. For a count or prefill it is the kernel at the end, a single block, so
// that waiting for a late peer leaves the GPU to other streams.
#pragma once

#include "arrival.cuh"
#include "stripe.cuh"
#include "sum.cuh"

namespace moe
{

constexpr int no_slot = INT32_MAX;
constexpr int job_failed = -1; // as a first_mismatch

// All members' arrival flags, reduced.
struct Verdict {
    bool agreed;
    int first_mismatch; // the lowest member whose call differs from this PE's, or `members`
    int full_slot;      // the lowest that had no room for this PE's rows, or no_slot
};

// For a block. To read what other nodes have sent, it needs flush_for_own_reads next.
MOE_DEVICE Verdict await_arrivals(const exchange &x, uint64_t epoch)
{
    __shared__ int first_mismatch, full_slot;
    if (thread() == 0)
        first_mismatch = x.layout.members, full_slot = no_slot;
    __syncthreads();
    for (int member = thread(); member < x.layout.members; member += threads()) {
        bool had_failed = has_failed(x); // loaded here, where it overlaps the next load
        uint64_t mine = agreeing_flag(x, epoch);
        uint64_t theirs = poll_flag(x, arrival_flag(x, epoch, member), member,
                                    [&](uint64_t flag) { return is_of_epoch(flag, epoch); });
        uint64_t full = x.operation == COMBINE ? theirs >> full_expert_at : 0;
        if (had_failed || theirs != (mine | full << full_expert_at))
            atomicMin(&first_mismatch, has_failed(x) ? job_failed : member);
        else if (full)
            atomicMin(&full_slot, member * x.layout.max_local + (int)full - 1);
    }
    __syncthreads();
    // If any two members differ, each differs from someone, so all come to the same answer.
    bool agreed = first_mismatch == x.layout.members &&
                  (x.operation != COMBINE || x.routing.state->epoch != 0);
    return {agreed, first_mismatch, full_slot};
}

// For one thread. Every combine that gives NaN says why, even if its dispatch has said so too.
MOE_DEVICE void report_faults(const exchange &x, Verdict verdict)
{
    if (verdict.first_mismatch == job_failed)
        return; // the host knows why
    const fault &of_routing = x.routing.state->fault;
    int mismatch = verdict.first_mismatch < x.layout.members ? verdict.first_mismatch : -1;
    if (!verdict.agreed)
        report_to_host(x, {FERRY_MOE_MISMATCH, {mismatch}});
    else if (verdict.full_slot != no_slot)
        report_to_host(x, {FERRY_MOE_NO_ROOM, {verdict.full_slot}});
    if ((x.operation == COMBINE || x.dispatch.reuse) && of_routing.result)
        report_to_host(x, of_routing, true);
}

// Fills in a local expert's `earlier`, and returns all of its rows.
MOE_DEVICE int sum_counts(const exchange &x, uint64_t epoch, bool agreed, int local)
{
    constexpr int in_flight = 8;
    int members = x.layout.members, total = 0;
    int32_t *earlier = x.routing.earlier + local;
#pragma unroll 1
    for (int first = 0; first < members; first += in_flight) {
        int counts[in_flight] = {};
#pragma unroll
        for (int i = 0; i < in_flight; i++)
            if (agreed && first + i < members)
                counts[i] = slots_of(arrival_from(x, epoch, first + i))[local].count;
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            if (first + i < members)
                earlier[(first + i) * x.layout.max_local] = total;
            total += counts[i];
        }
    }
    earlier[members * x.layout.max_local] = total;
    return total;
}

// For a block, whose threads each pass a local expert's rows, or 0. Reports the lowest that lost
// some, and returns whether there was one.
MOE_DEVICE bool report_full_expert(const exchange &x, int local, int total, int kept)
{
    if (!__syncthreads_or(kept < total))
        return false;
    if (sum_over_block(kept < total, threads()).below == 0 && kept < total)
        report_to_host(x,
                       {FERRY_MOE_NO_ROOM, {x.team.me * x.layout.max_local + local, total, kept}});
    return true;
}

// For a block: gives each local expert its first row, and cuts its count to what fits. An expert's
// padding has to fit too, since a grouped GEMM reads it.
MOE_DEVICE void place_experts(const exchange &x, uint64_t epoch, bool agreed)
{
    const ferry_moe_dispatch_args_t &args = x.dispatch;
    unsigned alignment = args.alignment;
    long long limit = args.capacity - args.capacity % args.alignment, end = 0;
    bool dropped = false;
    for (int step = 0; step < x.team.local_experts; step += threads()) {
        int local = step + thread();
        bool real = local < x.team.local_experts;
        int total = real ? sum_counts(x, epoch, agreed, local) : 0;
        long long span =
            args.stride ? args.stride : divide_up<unsigned>(total, alignment) * alignment;
        Sums spans = sum_over_block(real ? span : 0, x.team.local_experts - step);
        long long start = least(end + spans.below, limit);
        int kept = (int)least<long long>(total, least(span, limit - start));
        if (real) {
            x.routing.start[local] = (int)start;
            x.routing.kept[local] = kept;
            if (args.counts)
                args.counts[local] = kept;
            if (args.offsets)
                args.offsets[local] = (int)start;
        }
        dropped = dropped || report_full_expert(x, local, total, kept);
        end += spans.total;
    }
    if (thread() != 0)
        return;
    x.routing.state->dropped = dropped;
    if (args.offsets)
        args.offsets[x.team.local_experts] = (int)least(end, limit);
}

// For a block, in a dispatch or count. Returns whether the members agree, and so their messages may
// be read.
MOE_DEVICE bool receive_routing(const exchange &x, uint64_t epoch)
{
    Verdict verdict = await_arrivals(x, epoch);
    flush_for_own_reads(x);
    if (thread() == 0) {
        x.routing.state->epoch = verdict.agreed && x.operation == DISPATCH ? epoch : 0;
        x.routing.state->pending = 0;
        report_faults(x, verdict);
    }
    place_experts(x, epoch, verdict.agreed);
    return verdict.agreed;
}

// For every block of a crew. The routing's own count of tokens will not do here, as its dispatch
// may never have run.
MOE_DEVICE void fill_output_with_nan(const exchange &x, Crew crew)
{
    int bytes = x.layout.hidden * size_of(x.combine.output_type);
    for (int token = warp_in(crew); token < x.dispatch.count; token += warps_in(crew))
        copy(this_warp(), output_slice(x, token, 0).row, x.team.nan_row, bytes);
}

// For every block of a crew, in a combine. Returns whether the members agree. If not, it fills the
// output with NaN. A block that has given up fills all of it, as the others may have seen every
// arrival. Whatever they write over that is right.
MOE_DEVICE bool agree_on_combine(const exchange &x, uint64_t epoch, Crew crew)
{
    Verdict verdict = await_arrivals(x, epoch);
    if (crew.rank == 0 && thread() == 0)
        report_faults(x, verdict);
    if (!verdict.agreed)
        fill_output_with_nan(x, verdict.first_mismatch == job_failed ? Crew{0, 1} : crew);
    return verdict.agreed;
}

// For a block: cuts prefill up to suit the longest batch and the smallest grid.
MOE_DEVICE void plan_prefill(const exchange &x, uint64_t epoch, bool agreed)
{
    __shared__ int most_tokens, fewest_blocks;
    if (thread() == 0)
        most_tokens = 0, fewest_blocks = MAX_STRIPES;
    __syncthreads();
    for (int member = thread(); agreed && member < x.layout.members; member += threads()) {
        arrival theirs = *arrival_from(x, epoch, member);
        atomicMax(&most_tokens, theirs.tokens);
        atomicMin(&fewest_blocks, theirs.blocks);
    }
    __syncthreads();
    if (thread() == 0)
        plan_stripes(x, most_tokens, fewest_blocks);
}

__global__ void __launch_bounds__(AWAIT_WARPS *most_lanes, 2) await_peers(exchange x)
{
    uint64_t epoch = next_epoch(x);
    if (!has_failed(x))
        send_arrivals(x, epoch);
    bool agreed = x.operation == COMBINE ? agree_on_combine(x, epoch, whole_grid())
                                         : receive_routing(x, epoch);
    if (x.operation == COMBINE)
        flush_for_own_reads(x);
    if (x.operation != COUNT)
        plan_prefill(x, epoch, agreed);
}

} // namespace moe
