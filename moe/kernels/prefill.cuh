// The kernel of prefill mode, in which a token crosses the network once for each node, either way.
// On every other node a PE has a forwarder: the member that receives its records, in an area called
// a box, and shares them with its node peers. A PE's own records are in its box 0.
//
// A chunk of tokens takes five steps, the same for dispatch and combine:
//     post       its PE packs records, and puts each to its forwarder on the nodes that it chose
//     announce   forwarders tell their node peers what has arrived
//     serve      each PE reads the forwarders' boxes: it copies tokens out, or writes partial sums
//     answer     forwarders tell the chunk's PE that they are done, with the node's sums
//     finish     that PE adds those up
//
// A stripe's buffers (stripe.cuh) need no credits: each step waits for the one before, and a PE
// posts to a buffer only after it has finished the buffer's last chunk. The arrivals keep one
// exchange from overwriting the last.
//
// The steps that wait return false if the job has failed. The block then raises no more flags.
#pragma once

#include "await_peers.cuh"
#include "crew.cuh"
#include "partial.cuh"
#include "record.cuh"
#include "stripe.cuh"

namespace moe
{

// A block's shared memory.
struct Scratch {
    Term lists[PREFILL_WARPS][most_lanes];
    int nodes[MAX_CHUNK][most_lanes]; // that each choice of the chunk goes to
    int stripe;
};

MOE_DEVICE int node_of(const exchange &x, int member)
{
    return member < 0 ? -1 : x.team.members[member].node;
}

// Whether a flag that this block has waited for has the token's bit set.
MOE_DEVICE bool has_token(const uint64_t *flag, int token)
{
    return *flag >> token & 1;
}

// The lanes whose choice is a token's first of some member of this node. Partial sums lie in their
// order.
MOE_DEVICE unsigned partial_lanes(const exchange &x, int member)
{
    return __ballot_sync(all_lanes, is_first_with(member) && node_of(x, member) == x.team.node);
}

MOE_DEVICE uint64_t tokens_for(const Round &round, const Scratch &scratch, int node)
{
    uint64_t bits = 0;
    for (int token = 0, tokens = round.tokens(); token < tokens; token++)
        for (int k = 0; k < round.x.layout.topk; k++)
            bits |= (uint64_t)(scratch.nodes[token][k] == node) << token;
    return bits;
}

MOE_DEVICE void post(const Round &round, Scratch &scratch)
{
    const exchange &x = round.x;
    for (int token = warp(); token < round.tokens(); token += warps()) {
        char *record = round.record(0, token);
        pack(x, this_warp(), round.first_token() + token,
             entry_of_token(x, round.first_token() + token), [&](auto fill) { fill(record); });
        int node = node_of(x, member_of(x, entry_of_token(x, round.first_token() + token).slot));
        scratch.nodes[token][lane()] = node;
        unsigned left = __ballot_sync(all_lanes, is_first_with(node) && node != x.team.node);
        for (; left; left &= left - 1) {
            box_address there =
                x.team.own_boxes[__shfl_sync(all_lanes, node, __ffs((int)left) - 1)];
            put_off_node(x, round.record(there.box, token), record, x.record.bytes, there.forwarder,
                         x.operation == DISPATCH);
        }
    }
    __syncthreads();
    if (x.team.nodes > 1)
        shmemg_fence_tg();
    for (int node = thread(); node < x.team.nodes; node += threads()) {
        uint64_t *flag = round.flag(POSTED, x.team.me);
        uint64_t value = round.stamp() | tokens_for(round, scratch, node);
        if (node == x.team.node)
            *flag = value;
        else
            raise_flag(x, flag, value, x.team.own_boxes[node].forwarder);
    }
    __syncthreads();
    start_sending();
}

MOE_DEVICE bool announce(const Round &round)
{
    const team_view &team = round.x.team;
    bool arrived = true;
    for (int box = 1 + thread(); arrived && box < team.box_count; box += threads())
        arrived = await_flag(round.x, round.flag(POSTED, team.box_owners[box]), round.stamp(),
                             team.box_owners[box]);
    if (!__syncthreads_and(arrived))
        return false;
    for (int i = thread(); i < team.box_count * team.node_size; i += threads()) {
        int owner = team.box_owners[i / team.node_size];
        release_flag(round.x, round.flag(ANNOUNCED, owner), *round.flag(POSTED, owner),
                     team.node_peers[i % team.node_size]);
    }
    return true;
}

// For a warp.
MOE_DEVICE void serve_token(const Round &round, Scratch &scratch, int source, int token)
{
    const exchange &x = round.x;
    int forwarder = x.team.members[source].forwarder, box = x.team.members[source].box;
    const char *record = on_node_peer(x, round.record(box, token), forwarder);
    entry chosen = entry_of_record(x, record);
    unsigned mine = __ballot_sync(all_lanes, is_mine(x, chosen));
    if (!mine)
        return;
    int row = row_of(x, source, chosen);
    if (x.operation == DISPATCH) {
        deliver(x, record, source, chosen, row);
        return;
    }
    unsigned before_mine = (mine & -mine) - 1;
    int which = __popc(partial_lanes(x, member_of(x, chosen.slot)) & before_mine);
    make_partial(x, {is_mine(x, chosen) ? expert_row(x, row) : nullptr, chosen.weight},
                 on_node_peer(x, round.partial(box, token, which), forwarder),
                 scratch.lists[warp()]);
}

MOE_DEVICE bool serve(const Round &round, Scratch &scratch)
{
    const exchange &x = round.x;
    int members = x.layout.members, chunk = round.chunk();
    bool arrived = true;
    for (int source = thread(); arrived && source < members; source += threads())
        arrived = await_flag(x, round.flag(ANNOUNCED, source), round.stamp(),
                             x.team.members[source].forwarder);
    if (!__syncthreads_and(arrived))
        return false;
    for (int i = warp(); i < members * chunk; i += warps()) {
        // Node peers start at different boxes, so that they do not all read one at once.
        int source = (x.team.me + i / chunk) % members;
        if (has_token(round.flag(ANNOUNCED, source), i % chunk))
            serve_token(round, scratch, source, i % chunk);
    }
    __syncthreads();
    for (int i = thread(); i < x.team.node_size; i += threads())
        release_flag(x, round.flag(SERVED, x.team.me), round.stamp(), x.team.node_peers[i]);
    return true;
}

// For a warp: sums the node's partial sums into the first, and sends that to the box's owner.
MOE_DEVICE void reply(const Round &round, Scratch &scratch, int box, int token)
{
    const exchange &x = round.x;
    entry chosen = entry_of_record(x, round.record(box, token));
    int count = __popc(partial_lanes(x, member_of(x, chosen.slot)));
    char *first = round.partial(box, token, 0);
    if (count > 1)
        merge_partials(x, lane() < count ? round.partial(box, token, lane()) : nullptr, first,
                       scratch.lists[warp()]);
    put_off_node(x, round.reply(x.team.node, token), first, x.layout.partial_pitch,
                 x.team.box_owners[box]);
}

MOE_DEVICE bool answer(const Round &round, Scratch &scratch)
{
    const exchange &x = round.x;
    const team_view &team = x.team;
    bool arrived = true;
    for (int i = thread(); arrived && i < team.node_size; i += threads())
        arrived = await_flag(x, round.flag(SERVED, team.node_peers[i]), round.stamp(),
                             team.node_peers[i]);
    if (!__syncthreads_and(arrived))
        return false;
    if (team.box_count == 1)
        return true;
    int chunk = round.chunk();
    for (int i = chunk + warp(); x.operation == COMBINE && i < team.box_count * chunk; i += warps())
        if (has_token(round.flag(POSTED, team.box_owners[i / chunk]), i % chunk))
            reply(round, scratch, i / chunk, i % chunk);
    shmemg_fence_tg();
    for (int box = 1 + thread(); box < team.box_count; box += threads())
        raise_flag(x, round.flag(ANSWERED, team.node), round.stamp(), team.box_owners[box]);
    return true;
}

// The partial sum or reply that covers this lane's choice, unless a lower lane has the same one.
MOE_DEVICE Term final_term(const Round &round, int token)
{
    const exchange &x = round.x;
    int slot = entry_of_token(x, round.first_token() + token).slot;
    int member = member_of(x, slot), node = node_of(x, member);
    unsigned partials = partial_lanes(x, member);
    if (is_first_with(node) && node != x.team.node)
        return partial_term(x, round.reply(node, token));
    if (partials >> lane() & 1)
        return partial_term(x, round.partial(0, token, count_below(partials)));
    return {slot == LOST_CHOICE ? x.team.nan_row : nullptr, 1};
}

MOE_DEVICE bool finish(const Round &round, Scratch &scratch)
{
    const exchange &x = round.x;
    bool arrived = true;
    for (int node = thread(); arrived && node < x.team.nodes; node += threads())
        if (node != x.team.node)
            arrived = await_flag(x, round.flag(ANSWERED, node), round.stamp(),
                                 x.team.own_boxes[node].forwarder);
    if (!__syncthreads_and(arrived))
        return false;
    start_sending();
    if (x.operation != COMBINE)
        return true;
    for (int i = warp(); i < round.tokens() * slices(x); i += warps()) {
        int token = i / slices(x);
        sum(final_term(round, token), x.layout.partial_type,
            output_slice(x, round.first_token() + token, i % slices(x)), scratch.lists[warp()]);
    }
    __syncthreads();
    return true;
}

// The steps are pipelined, so that the network carries one chunk while the block works on another.
// Each waits only for steps that come earlier in this order, on any member.
MOE_DEVICE bool run_stripe(const exchange &x, int stripe, Scratch &scratch)
{
    const schedule &plan = x.channel.state->schedule;
    int rounds = divide_up(plan.chunks - stripe, plan.stripes);
    for (int i = 0; i < rounds + STRIPE_DEPTH - 1; i++) {
        if (i < rounds)
            post({x, stripe, i}, scratch);
        const Round middle = {x, stripe, i - 1};
        if (i >= 1 && i <= rounds &&
            !(announce(middle) && serve(middle, scratch) && answer(middle, scratch)))
            return false;
        if (i >= STRIPE_DEPTH - 1 && !finish({x, stripe, i - (STRIPE_DEPTH - 1)}, scratch))
            return false;
    }
    return true;
}

// For a block that has given up: no row has arrived, or every token is NaN. Whatever the other
// blocks write over that is right.
MOE_DEVICE void void_results(const exchange &x)
{
    if (x.operation == COMBINE)
        return fill_output_with_nan(x, {0, 1});
    for (int local = thread(); local <= x.team.local_experts; local += threads()) {
        if (x.dispatch.counts && local < x.team.local_experts)
            x.dispatch.counts[local] = 0;
        if (x.dispatch.offsets && !x.dispatch.stride)
            x.dispatch.offsets[local] = 0;
    }
}

// Blocks take stripes in order. So the lowest unfinished stripe has a block on every member,
// however few blocks are resident and whichever they are.
__global__ void __launch_bounds__(PREFILL_WARPS *most_lanes, 1) prefill(exchange x)
{
    __shared__ Scratch scratch;
    channel_state *state = x.channel.state;
    if (!__syncthreads_or(warp() == 0 && join_stripes(x)))
        return;
    for (;;) {
        if (thread() == 0)
            scratch.stripe = atomicAdd(&state->next_stripe, 1);
        __syncthreads();
        if (scratch.stripe >= state->schedule.stripes)
            return;
        if (!run_stripe(x, scratch.stripe, scratch))
            return void_results(x);
    }
}

} // namespace moe
