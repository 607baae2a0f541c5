// How the library's kernels send to other members, wait for their flags, and report errors to the
// host.
#pragma once

#include "warp.cuh"

namespace moe
{

MOE_DEVICE bool is_node_peer(const exchange &x, int member)
{
    return x.team.members[member].node == x.team.node;
}

// A node peer's copy of something in the workspace.
template <class T> MOE_DEVICE T *on_node_peer(const exchange &x, T *mine, int peer)
{
    FERRY_ASSERT(is_node_peer(x, peer));
    return (T *)((uintptr_t)mine + x.team.members[peer].shift);
}

MOE_DEVICE int member_of(const exchange &x, int slot)
{
    return slot < 0 ? -1 : slot / x.layout.max_local;
}

// Counts what one thread has sent to another node.
MOE_DEVICE void count_traffic(const exchange &x, unsigned rows, size_t bytes)
{
    channel_state *state = x.channel.state;
    traffic *total = x.operation == COMBINE ? &state->combined : &state->dispatched;
    if (rows)
        atomicAdd(&total->rows, (unsigned long long)rows);
    atomicAdd(&total->bytes, (unsigned long long)bytes);
}

// For a warp: puts to a member on another node. All lanes take part, because
// where the proxy cannot read the GPU heap they have to copy the bytes out.
MOE_DEVICE void put_off_node(const exchange &x, char *to, const char *from, size_t bytes,
                             int member, unsigned rows = 1)
{
    FERRY_ASSERT(!is_node_peer(x, member));
    shmemg_putmem_nbi_htg(to, from, bytes, x.team.members[member].pe);
    if (lane() == 0)
        count_traffic(x, rows, bytes);
}

// For a block or a warp, after its puts and a barrier.
MOE_DEVICE void start_sending()
{
    if (lane() == 0)
        ferry_device::arch::start_commands();
}

// Each flag has one writer, so a store or a put will do. Any fence is for the caller to make.
MOE_DEVICE void raise_flag(const exchange &x, uint64_t *flag, uint64_t value, int member)
{
    if (is_node_peer(x, member)) {
        *(volatile uint64_t *)on_node_peer(x, flag, member) = value;
        return;
    }
    shmemg_uint64_p(flag, value, x.team.members[member].pe);
    count_traffic(x, 0, sizeof(value));
}

// Raises a node peer's flag. It follows the block's plain accesses up to its last barrier, but not
// its puts.
MOE_DEVICE void release_flag(const exchange &x, uint64_t *flag, uint64_t value, int peer)
{
    // Pairs with the acquire in poll_flag.
    __threadfence_system();
    *(volatile uint64_t *)on_node_peer(x, flag, peer) = value;
}

// Whether a wait on the channel has given up, as the job has failed. This PE then sends nothing
// more on it: the others may still be reading what that would overwrite.
MOE_DEVICE bool has_failed(const exchange &x)
{
    return ferry_device::arch::counter_load(&x.channel.state->has_failed);
}

// Waits until `is_raised` accepts a flag that `member` writes, and returns the flag. This is
// shmemg_signal_wait_until, except that a hang report names the exchange, and it does not flush.
// If the job fails, it returns 0, and has given up the channel.
template <class IsRaised>
MOE_DEVICE uint64_t poll_flag(const exchange &x, const uint64_t *flag, int member,
                              IsRaised is_raised)
{
    using namespace ferry_device;
    StallTimer timer;
    FERRY_NO_UNROLL
    for (;;) {
        uint64_t value = observe(flag);
        if (is_raised(value))
            return value;
        // Opaque, or else the name would take two registers throughout prefill.
        uint32_t operation = arch::opaque((uint32_t)x.operation);
        if (!timer.pause_within(
                [&] { return x.timeout_ms; }, Call(FERRY_FILE_STATE, CALL_NAME(operation)),
                FERRY_DEVICE_STALLED_EXCHANGE, x.team.members[member].pe, x.channel.number)) {
            arch::store_relaxed(&x.channel.state->has_failed, 1u);
            return 0;
        }
    }
}

// Waits for a flag that only grows. A barrier after this lets the whole block, and then node peers,
// read what `member` wrote before it. Returns false if it has given up.
MOE_DEVICE bool await_flag(const exchange &x, const uint64_t *flag, uint64_t value, int member)
{
    if (!poll_flag(x, flag, member, [&](uint64_t seen) { return seen >= value; }))
        return false;
    ferry_device::flush_if_needed<ferry_device::Thread>(FERRY_CALL);
    return true;
}

// Whether this GPU's own kernels need a flush to read what the network has written.
MOE_DEVICE bool own_reads_need_flush(const exchange &x)
{
    return x.team.nodes > 1 && FERRY_CALL.state().needs_flush == FERRY_FLUSH_FOR_ALL;
}

// For a block.
MOE_DEVICE void flush_for_own_reads(const exchange &x)
{
    if (own_reads_need_flush(x))
        ferry_device::flush_if_needed<ferry_device::Block>(FERRY_CALL);
}

// Whether a put from this memory leaves it to the network. Otherwise the caller copies it out.
MOE_DEVICE bool network_reads(const void *source)
{
    return FERRY_CALL.find(source, 1, FERRY_SEGMENT_PROXY_READS) != ferry_device::no_segment;
}

// For one thread of the channel at a time. If no report is empty, the host has an error to return
// already.
MOE_DEVICE void report_to_host(const exchange &x, fault found, bool is_repeat = false)
{
    volatile report *to = &x.channel.reports[x.channel.state->reports % MAX_REPORTS];
    if (to->fault.result != FERRY_MOE_SUCCESS)
        return;
    x.channel.state->reports++;
    // Pairs with the host's release when it emptied the report, and keeps the stores after its
    // reads. The PTX runner cannot show that, as it never makes a store early.
    __threadfence_system();
    to->operation = x.operation;
    to->is_repeat = is_repeat;
    to->fault.values[0] = found.values[0];
    to->fault.values[1] = found.values[1];
    to->fault.values[2] = found.values[2];
    // Pairs with the host's acquire of `result`.
    __threadfence_system();
    to->fault.result = found.result;
}

} // namespace moe
