// The two kernels of a decode combine. Every row goes straight back to the inbox of its token's PE,
// where those from one member lie together. A row takes one of five ways, by send_row:
//
//     none          It is this PE's own, and the sum can read it where it is.
//     stores        The member is a node peer.
//     send_lent     With zero_copy, one put takes all of an expert's rows from that member.
//     send_staged   The row is copied to the outbox, and leaves with its run (grid.cuh).
//     send_alone    The row's put copies it out, or waits until it has left.
#pragma once

#include "await_peers.cuh"
#include "crew.cuh"
#include "grid.cuh"
#include "record.cuh"

namespace moe
{

MOE_DEVICE char *inbox_row(const exchange &x, uint64_t epoch, int place)
{
    return inbox(x, epoch) + (size_t)place * x.layout.row_bytes;
}

MOE_DEVICE void count_staged(const exchange &x, size_t bytes)
{
    if (lane() == 0)
        atomicAdd(&x.channel.state->staged_bytes, (unsigned long long)bytes);
}

// These three are for a warp.

MOE_DEVICE void send_lent(const exchange &x, uint64_t epoch, pending_row pending)
{
    if (pending.adjacent)
        put_off_node(x, inbox_row(x, epoch, pending.place), expert_row(x, pending.row),
                     (size_t)pending.adjacent * x.layout.row_bytes, pending.member,
                     pending.adjacent);
}

// `number` is the row's among all that are pending, and also its place in the outbox. That holds
// several times the rows of an even routing. Returns false if the row's run would not fit.
MOE_DEVICE bool send_staged(const exchange &x, uint64_t epoch, pending_row pending, int number)
{
    int first = x.routing.below[pending.member].rows, item = number - first;
    Run run = run_of(x, item, x.routing.below[pending.member + 1].rows - first);
    if (first + run.first + run.count > x.layout.outbox_rows)
        return false;
    size_t bytes = x.layout.row_bytes;
    copy(this_warp(), outbox(x, epoch) + number * bytes, expert_row(x, pending.row), (int)bytes);
    if (completes(x, run, pending.member)) {
        put_off_node(x, inbox_row(x, epoch, pending.place - item + run.first),
                     outbox(x, epoch) + (first + run.first) * bytes, run.count * bytes,
                     pending.member, run.count);
        count_staged(x, run.count * bytes);
    }
    return true;
}

MOE_DEVICE void send_alone(const exchange &x, uint64_t epoch, pending_row pending)
{
    shmemg_putmem_htg(inbox_row(x, epoch, pending.place), expert_row(x, pending.row),
                      x.layout.row_bytes, x.team.members[pending.member].pe);
    if (lane() == 0)
        count_traffic(x, 1, x.layout.row_bytes);
    count_staged(x, x.layout.row_bytes);
}

// For a warp.
MOE_DEVICE void send_row(const exchange &x, uint64_t epoch, int number)
{
    pending_row pending = x.routing.pending[number];
    if (pending.member == x.team.me && x.own_rows_stay)
        return;
    if (is_node_peer(x, pending.member)) {
        copy(this_warp(), on_node_peer(x, inbox_row(x, epoch, pending.place), pending.member),
             expert_row(x, pending.row), (int)x.layout.row_bytes);
        return;
    }
    bool lent = x.combine.zero_copy && network_reads(x.combine.rows);
    if (lent && pending.row >= 0)
        send_lent(x, epoch, pending);
    else if (lent || !network_reads(x.channel.space) || !send_staged(x, epoch, pending, number))
        send_alone(x, epoch, pending);
}

// A warp for each row. They start after this node's last member, so that the network is busy first.
__global__ void __launch_bounds__(SEND_ROWS_WARPS *most_lanes, 4) send_rows(exchange x)
{
    uint64_t epoch = next_epoch(x);
    int rows = x.routing.state->pending;
    int first = x.routing.below[x.team.last_node_peer + 1].rows;
    if (has_failed(x))
        return;
    for (int i = warp_in(whole_grid()); i < rows; i += warps_in(whole_grid()))
        send_row(x, epoch, first + i < rows ? first + i : first + i - rows);
    arrive_after_grid(x, epoch);
}

// For a warp: what this lane's choice adds to the token's sum.
MOE_DEVICE Term returned_term(const exchange &x, uint64_t epoch, int token)
{
    if (lane() >= x.layout.topk)
        return {nullptr, 1};
    // Found without the entry, so that the three loads overlap.
    int choice = token * x.layout.topk + lane(), place = x.routing.places[choice];
    float weight = x.combine.weights ? x.combine.weights[choice] : 1;
    entry chosen = x.routing.entries[choice];
    if (chosen.slot < 0)
        return {chosen.slot == LOST_CHOICE ? x.team.nan_row : nullptr, 1};
    if (x.own_rows_stay && is_mine(x, chosen))
        return {expert_row(x, row_of(x, x.team.me, chosen)), weight};
    return {inbox_row(x, epoch, place), weight};
}

// A warp for each slice of a token. Each block waits for the flags itself.
__global__ void __launch_bounds__(RECEIVE_WARPS *most_lanes, 1) receive_rows(exchange x)
{
    __shared__ Term lists[RECEIVE_WARPS][most_lanes];
    uint64_t epoch = x.channel.state->epoch;
    // An output with 2^31 slices would take terabytes.
    unsigned items = x.routing.state->tokens * slices(x);
    Crew crew = join_receivers(x, epoch);
    if (crew.rank >= crew.size)
        return;
    bool agreed = agree_on_combine(x, epoch, crew);
    if (own_reads_need_flush(x))
        once_for_crew(x, epoch, crew, [&] { flush_for_own_reads(x); });
    if (!agreed)
        return;
    for (unsigned i = warp_in(crew); i < items; i += warps_in(crew)) {
        int token = (int)(i / slices(x));
        Term *list = lists[warp()];
        sum_terms<ManyRows>(list, list_terms(returned_term(x, epoch, token), list),
                            x.layout.row_type, output_slice(x, token, (int)(i % slices(x))));
        __syncwarp();
    }
}

} // namespace moe
