// The two kernels of a decode dispatch. Each member gets one message, with a record of each token
// that chose it. A node peer's is packed straight into its inbox, and the others' into the outbox,
// from where they leave in runs (grid.cuh).
#pragma once

#include "await_peers.cuh"
#include "crew.cuh"
#include "grid.cuh"
#include "record.cuh"
#include "tally.cuh"

namespace moe
{

// One copy of a token's record.
struct Copy {
    char *message;
    int member;
    int place; // among the message's records
};

// A block's shared memory, for its current token.
struct Copies {
    Copy list[most_lanes];
    int count;
};

// A record's offset in its message.
MOE_DEVICE size_t record_at(const exchange &x, int place)
{
    return x.layout.arrival_bytes + (size_t)place * x.record.bytes;
}

MOE_DEVICE char *message_for(const exchange &x, uint64_t epoch, Tally tally, int member)
{
    return outgoing(x, epoch, member,
                    (size_t)member * x.layout.arrival_bytes +
                        (size_t)tally.tokens_below(member) * x.record.bytes);
}

// For a warp. It also keeps the counts, for a later exchange that reuses the routing.
MOE_DEVICE void write_arrival(const exchange &x, Tally tally, char *message, int member)
{
    int first = member * x.layout.max_local, end = first + x.layout.max_local;
    for (int slot = first + lane(); slot < end; slot += lanes()) {
        slots_of((arrival *)message)[slot - first] = {tally.choices_of(slot), tally.starts[slot]};
        x.routing.sent[slot] = tally.choices_of(slot);
    }
    if (lane() == 0)
        *(arrival *)message = {tally.tokens_for(member), tally.starts[end] - tally.starts[first],
                               0};
}

// For a warp. The arrival travels with the first run.
MOE_DEVICE void put_records(const exchange &x, uint64_t epoch, char *message, int member, Run run)
{
    size_t begin = run.first ? record_at(x, run.first) : 0;
    put_off_node(x, (char *)arrival_from(x, epoch, x.team.me) + begin, message + begin,
                 record_at(x, run.first + run.count) - begin, member, run.count);
}

// For a warp: records the token's routing, lists the copies to make, and returns this lane's
// choice.
MOE_DEVICE entry route_token(const exchange &x, uint64_t epoch, Batch batch, Tally tally, int token,
                             Copies &copies)
{
    bool real = lane() < x.layout.topk;
    int choice = token * x.layout.topk + lane();
    int slot = real ? chosen_slot(x, batch, choice) : int{SKIPPED_CHOICE};
    entry chosen = {slot, count_below(__match_any_sync(all_lanes, slot)), choice, 1};
    if (slot >= 0) {
        chosen.rank += tally.seen[slot];
        x.routing.places[choice] = tally.starts[slot] + chosen.rank;
    }
    if (real && !x.dispatch.reuse)
        x.routing.entries[choice] = chosen;
    int member = member_of(x, slot);
    unsigned firsts = __ballot_sync(all_lanes, is_first_with(member));
    if (firsts >> lane() & 1)
        copies.list[count_below(firsts)] = {message_for(x, epoch, tally, member), member,
                                            tally.seen[tally.slots + member]};
    if (lane() == 0)
        copies.count = __popc(firsts);
    return chosen;
}

// For a warp, once the block has packed the copy.
MOE_DEVICE void send_copy(const exchange &x, uint64_t epoch, Tally tally, Copy made)
{
    if (made.place == 0)
        write_arrival(x, tally, made.message, made.member);
    if (is_node_peer(x, made.member))
        return;
    Run run = run_of(x, made.place, tally.tokens_for(made.member));
    if (completes(x, run, made.member))
        put_records(x, epoch, made.message, made.member, run);
}

// For a block.
MOE_DEVICE void send_token(const exchange &x, uint64_t epoch, Batch batch, Tally tally, int token)
{
    __shared__ Copies copies;
    entry chosen = warp() == 0 ? route_token(x, epoch, batch, tally, token, copies) : entry{};
    __syncthreads();
    pack(x, this_block(), token, chosen, [&](auto fill) {
#pragma unroll 1
        for (int i = 0; i < copies.count; i++)
            fill(copies.list[i].message + record_at(x, copies.list[i].place));
    });
    __syncthreads();
    for (int i = warp(); i < copies.count; i += warps())
        send_copy(x, epoch, tally, copies.list[i]);
}

// For every warp of a grid: a member that no token chose still needs its arrival.
MOE_DEVICE void send_empty_messages(const exchange &x, uint64_t epoch, Tally tally)
{
    Crew crew = whole_grid();
    for (int member = warp_in(crew); member < x.layout.members; member += warps_in(crew)) {
        if (tally.tokens_for(member))
            continue;
        char *message = message_for(x, epoch, tally, member);
        write_arrival(x, tally, message, member);
        if (!is_node_peer(x, member))
            put_records(x, epoch, message, member, {0, 0, 0});
    }
}

// Blocks take tokens in turn, so that a message's first runs are complete first.
__global__ void __launch_bounds__(SEND_TOKENS_WARPS *most_lanes, 2) send_tokens(exchange x)
{
    __shared__ int first_bad;
    uint64_t epoch = next_epoch(x);
    Batch batch = x.dispatch.reuse ? Batch{0, x.routing.state->tokens, false} : read_batch(x);
    if (has_failed(x))
        return;
    int first = (int)blockIdx.x, step = (int)gridDim.x;
    Tally tally = tally_batch(x, batch, first, &first_bad);
    if (first == 0 && thread() == 0 && !x.dispatch.reuse)
        record_batch(x, batch, first_bad);
    for (int token = first; token < batch.tokens; token += step) {
        if (token != first)
            count_tokens(x, batch, token - step, token, &first_bad,
                         [&](int, int index) { count_one(&tally.seen[index]); });
        send_token(x, epoch, batch, tally, token);
    }
    send_empty_messages(x, epoch, tally);
    arrive_after_grid(x, epoch);
}

// For a block: fills in `below`. One sum has the records in its high half, and the rows in its low.
MOE_DEVICE void sum_received(const exchange &x, uint64_t epoch, bool agreed)
{
    int members = x.layout.members;
    long long total = 0;
    auto halves = [](long long sum) { return received{(int32_t)(sum >> 32), (int32_t)sum}; };
    for (int step = 0; step < members; step += threads()) {
        int member = step + thread();
        arrival theirs = agreed && member < members ? *arrival_from(x, epoch, member) : arrival{};
        Sums sums = sum_over_block((long long)theirs.tokens << 32 | theirs.choices, members - step);
        if (member < members)
            x.routing.below[member] = halves(total + sums.below);
        total += sums.total;
    }
    if (thread() == 0) {
        x.routing.below[members] = halves(total);
        x.routing.state->pending = halves(total).rows;
    }
}

// For a warp: the member that sent one of all the records received.
MOE_DEVICE int source_of(const exchange &x, int record)
{
    for (int first = 0;; first += lanes()) {
        int next = least(first + lane() + 1, x.layout.members);
        if (unsigned later = __ballot_sync(all_lanes, x.routing.below[next].records > record))
            return first + __ffs((int)later) - 1;
    }
}

// Leaves what a combine needs to send a choice's row back. A source's places for this PE start at
// its first slot's and have no gaps, so each choice finds its own index in the list.
MOE_DEVICE void note_pending(const exchange &x, arrival *message, int source, entry chosen, int row)
{
    int local = chosen.slot - x.team.me * x.layout.max_local;
    slot_choices all = slots_of(message)[local];
    int place = all.first_place + chosen.rank, end = x.routing.start[local] + x.routing.kept[local];
    int number = x.routing.below[source].rows + place - slots_of(message)[0].first_place;
    x.routing.pending[number] = {row, source, place,
                                 row >= 0 && chosen.rank == 0 ? least(all.count, end - row) : 0};
}

// For a warp: delivers every `parts`th of the record's rows here.
MOE_DEVICE void unpack(const exchange &x, uint64_t epoch, int number, int part, int parts)
{
    int source = source_of(x, number);
    arrival *message = arrival_from(x, epoch, source);
    const char *record = (char *)message + record_at(x, number - x.routing.below[source].records);
    entry chosen = entry_of_record(x, record);
    // The ballot only spreads the rows more evenly.
    int nth = ferry_device::leader_loops()
                  ? lane()
                  : count_below(__ballot_sync(all_lanes, is_mine(x, chosen)));
    int row = -1;
    if (is_mine(x, chosen) && nth % parts == part) {
        row = row_of(x, source, chosen);
        note_pending(x, message, source, chosen, row);
    }
    deliver(x, record, source, chosen, row);
}

// A warp for each record, or several if there are warps to spare.
__global__ void __launch_bounds__(RECEIVE_WARPS *most_lanes, 1) receive_tokens(exchange x)
{
    uint64_t epoch = x.channel.state->epoch;
    Crew crew = join_receivers(x, epoch);
    if (crew.rank >= crew.size)
        return;
    once_for_crew(x, epoch, crew, [&] { sum_received(x, epoch, receive_routing(x, epoch)); });
    int records = x.routing.below[x.layout.members].records;
    int parts = greatest(least(warps_in(crew) / greatest(records, 1), x.layout.topk), 1);
    for (int i = warp_in(crew); i < records * parts; i += warps_in(crew))
        unpack(x, epoch, i % records, i / records, parts);
}

} // namespace moe
