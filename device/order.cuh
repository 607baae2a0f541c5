// shmemg_fence and shmemg_quiet, and the flush that makes a NIC's writes visible to a running
// kernel (ferry_flush_need). One thread does each on behalf of its group.
#pragma once

#include <ferry/device/ring.cuh>

namespace ferry_device
{

// For one thread, which has just learnt that data arrived and is about to read it. Any ring would
// do; this takes the default context's first.
FERRY_DEVICE void flush_by_leader(const Call &call)
{
    ferry_command command = {};
    command.opcode = FERRY_OP_FLUSH;
    Ring ring(call, 0, 0);
    uint64_t end = ring.submit_one(command);
    ring.skip(&ferry_ring_counters::read_back, end - 1); // it writes nothing
    ring.await_replies(Thread(), end);
}

template <class Scope> FERRY_DEVICE void flush_if_needed(const Call &call)
{
    if (call.state().needs_flush)
        once<Scope>(0, [&] { flush_by_leader(call); });
}

// Runs `step(Ring)` for each ring of a context that has commands to complete.
template <class Step>
FERRY_DEVICE void for_busy_rings(const Call &call, uint32_t context, Step step)
{
    if (call.hoistable_state().all_direct)
        return;
    uint32_t busy = 0;
    FERRY_NO_UNROLL
    for (uint32_t i = 0; i < call.state().ring_count; i++, busy /= 2) {
        Ring ring(call, context, i);
        if (i % FERRY_COUNTERS_AT_ONCE == 0)
            busy = ring.busy_from_here();
        if (!busy)
            i |= FERRY_COUNTERS_AT_ONCE - 1;
        else if (busy % 2)
            step(ring);
    }
}

// For one thread, ahead of a quiet that others may learn of. In a job whose GPUs need the flush,
// that quiet then lasts until the GPUs have what the context has written (src/proxy/read_back.h).
FERRY_DEVICE void ask_for_read_back(const Call &call, uint32_t context)
{
    if (call.hoistable_state().all_direct || !call.state().commands_flushed)
        return;
    FERRY_NO_UNROLL
    for (uint32_t i = 0; i < call.state().ring_count; i++)
        Ring(call, context, i)
            .submit_unless_last(FERRY_OP_READ_BACK, &ferry_ring_counters::read_back);
}

// For one thread. It also completes the operations of threads that have synchronised with it.
FERRY_DEVICE void quiet_by_leader(const Call &call, uint32_t context)
{
    for_busy_rings(call, context, [](const Ring &ring) { ring.quiet(); });
    // Completes direct stores, and acquires what the proxy wrote for gets.
    arch::fence_sequential();
}

// Lets one thread do `work` for the group. Threads that call by themselves share it only to spare
// the rings, as a warp executes a fence once in any case.
template <class Scope, class Work>
FERRY_DEVICE void for_context(const Call &call, uint32_t context, Work work)
{
    if (Scope::is_thread && call.hoistable_state().all_direct)
        work();
    else
        once<Scope>(context, work);
}

template <class Scope> FERRY_DEVICE void quiet(const Call &call, const void *handle)
{
    if (!handle)
        return;
    uint32_t context = call.context_index(handle);
    for_context<Scope>(call, context, [&] {
        ask_for_read_back(call, context);
        quiet_by_leader(call, context);
    });
}

template <class Scope> FERRY_DEVICE void fence(const Call &call, const void *handle)
{
    if (!handle)
        return;
    uint32_t context = call.context_index(handle);
    for_context<Scope>(call, context, [&] {
        for_busy_rings(call, context, [](const Ring &ring) { ring.fence(); });
        // Orders direct stores, and the commands waited for above, before all that follows.
        arch::fence_system();
    });
}

} // namespace ferry_device
