// The producer's side of a ring, by which kernel threads pass commands to a proxy. ferry/ring.h has
// the format, and src/proxy/ring.c is the consumer. A producer calls Ring::reserve, Ring::store and
// Ring::publish, in that order; `submit` does all three.
//
// It cannot deadlock. Between reserving and publishing, a thread waits only for the proxy and for
// the lanes that reserved with it, and it never holds two reservations. So the oldest reservation
// of a ring always gets room in the end, and is then published, and later freed.
//
// When the job fails, the host raises `freed` and `complete` beyond every position. That ends all
// the waits here, so none of them looks at the failure itself.
//
// scripts/check-fences weakens each ordered access, and expects a test on the PTX runner to fail.
// Where a comment says that the runner "cannot show" an order, no test covers that one.
#pragma once

#include <ferry/device/call.cuh>

namespace ferry_device
{

// pe % rings. A GPU has no division, so the usual count is spared it.
FERRY_DEVICE uint32_t ring_of(uint32_t pe, uint32_t rings)
{
    return __builtin_expect((rings & (rings - 1)) == 0, 1) ? pe & (rings - 1) : pe % rings;
}

// One ring of one context. A `Group` is the Lanes, Warp or Thread that shares a reservation.
class Ring
{
  public:
    FERRY_DEVICE Ring(const Call &of, uint32_t context, uint32_t which)
        : call(of), ctx(context), number(which)
    {
        FERRY_ASSERT(which < of.state().ring_count);
    }

    // All commands for a PE take the same ring, which keeps them in order.
    FERRY_DEVICE explicit Ring(const Route &route)
        : Ring(route, route.ctx, ring_of(route.pe, route.state().ring_count))
    {
    }

    // Groups the converged lanes by the ring that they use, and runs `step(Lanes)` for each group.
    // One atomic then reserves for the whole group.
    template <class Step> FERRY_DEVICE void coalesce(Step step) const
    {
        FERRY_ASSERT(number < 1 << 8);
        coalesce_by_key(ctx << 8 | number, step);
    }

    // Takes `count` positions for the group, and returns the first once all have room.
    template <class Group> FERRY_DEVICE uint64_t reserve(Group group, unsigned count) const
    {
        FERRY_ASSERT(count >= 1 && count <= slots() / 2);
        uint64_t start = 0;
        if (group.is_leader()) {
            // Both go to the L2 cache together. The two counters are never 2^32 apart.
            ferry_ring_counters *shared = counters();
            uint32_t freed = arch::counter_load_low(&shared->freed);
            start = arch::counter_add(&shared->reserved, count);
            // The stores to the slots depend on this branch, so they cannot pass the load of
            // `freed`.
            if (__builtin_expect((uint32_t)start + count - freed > slots(), 0))
                await(&ferry_ring_counters::freed, &ferry_ring_status::freed,
                      start + count - slots());
        }
        return group.from_leader(start);
    }

    // The proxy may run the command as soon as it is stored, so any data has to be fenced before.
    FERRY_DEVICE void store(uint64_t position, const ferry_command &command) const
    {
        arch::host_store_slot(slot(position), ferry_slot_encode(&command, tag(position)));
    }

    // Ends a reservation, once all of the group have stored their commands. Each thread passes the
    // end of its own positions, so the last one's is the end of the reservation. The proxy takes a
    // command as soon as it is stored, so this is only a hint, for the host's engine_drain_rings.
    template <class Group> FERRY_DEVICE void publish(Group group, uint64_t end) const
    {
        group.sync();
        if (group.is_last())
            arch::store_relaxed(&status()->published, end);
    }

    // Submits a command without coalescing, and returns the position after it. For a thread that
    // acts for its warp or group.
    FERRY_DEVICE uint64_t submit_one(const ferry_command &command) const
    {
        uint64_t position = reserve(Thread(), 1);
        store(position, command);
        publish(Thread(), position + 1);
        return position + 1;
    }

    // Waits until every command below `end` has taken effect. To read what the commands wrote, the
    // caller needs a fence too.
    FERRY_DEVICE void await_complete(uint64_t end) const
    {
        await(&ferry_ring_counters::complete, &ferry_ring_status::complete, end);
    }

    // Waits until the whole group may read its replies. `end` is as for publish.
    template <class Group> FERRY_DEVICE void await_replies(Group group, uint64_t end) const
    {
        // Pairs with the release in the proxy's advance_complete, which follows the replies.
        if (group.is_last())
            for (unsigned round = 0, since = 0; arch::load_acquire(&status()->complete) < end;
                 round++)
                pause(round, since);
        arch::resume();
        group.sync();
    }

    // Lets the proxy free the positions of a command whose reply has been read.
    FERRY_DEVICE void release(uint64_t position) const
    {
        // Keeps the reads of the reply before the acquire in the proxy's advance_freed. The PTX
        // runner cannot show that, as it never makes a load late.
        arch::fence_release();
        arch::store_relaxed(&slot(position)->word[0], tag(position) | FERRY_OP_RELEASE << 2);
    }

    FERRY_DEVICE char *bounce(uint64_t position) const
    {
        return reinterpret_cast<char *>(status()) + ferry_ring_bounce_offset(slots()) +
               index(position) * FERRY_BOUNCE_BYTES;
    }

    // Follows each command that its caller does not wait for. A later direct store could overtake
    // one for a mapped PE, so `fence` has to wait for that. With `all_direct` neither fence nor
    // quiet looks at the rings, so this waits itself.
    FERRY_DEVICE void record_if_mapped(uint32_t pe, uint64_t end) const
    {
        if (call.state().all_direct)
            await_replies(Thread(), end);
        else if (call.maps_heap_of(arch::opaque(pe)))
            arch::counter_max(&counters()->to_mapped, end);
    }

    // Orders the ring's commands so far before later commands and direct stores to the same PE.
    FERRY_DEVICE void fence() const
    {
        submit_unless_last(FERRY_OP_FENCE, &ferry_ring_counters::fenced);
        await_complete(arch::counter_load(&counters()->to_mapped));
    }

    // Submits a command that acts on all earlier ones, unless there is none since the latest such.
    // `end` is the counter that holds the position after that.
    FERRY_DEVICE void submit_unless_last(ferry_opcode opcode,
                                         uint64_t ferry_ring_counters::*end) const
    {
        if (arch::counter_load(&counters()->reserved) == arch::counter_load(&(counters()->*end)))
            return;
        ferry_command command = {};
        command.opcode = opcode;
        uint64_t position = submit_one(command);
        arch::counter_max(&(counters()->*end), position);
    }

    // Lets a counter that stands just before the command at `position` pass it.
    FERRY_DEVICE void skip(uint64_t ferry_ring_counters::*counter, uint64_t position) const
    {
        if (arch::counter_load(&(counters()->*counter)) == position)
            arch::counter_max(&(counters()->*counter), position + 1);
    }

    // A bit for this ring and each of the next few, set if its counters show an incomplete command.
    // Each load goes to the L2 cache, so all are issued together. `reserved` and `complete` are
    // never 2^32 apart, so their low halves are enough, which saves registers.
    FERRY_DEVICE uint32_t busy_from_here() const
    {
        const ferry_ring_counters *ring = counters();
        uint32_t busy = 0;
        for (uint32_t i = 0; i < FERRY_COUNTERS_AT_ONCE; i++)
            if (arch::counter_load_low(&ring[i].reserved) !=
                arch::counter_load_low(&ring[i].complete))
                busy |= 1u << i;
        return busy;
    }

    // Waits for all commands that have been reserved so far, by any thread.
    FERRY_DEVICE void quiet() const
    {
        await_complete(arch::counter_load(&counters()->reserved));
    }

  private:
    Call call;
    uint32_t ctx;    // the context's index
    uint32_t number; // among the context's rings

    FERRY_DEVICE ferry_ring_counters *counters() const
    {
        return call.context(ctx).counters + arch::opaque(number);
    }

    FERRY_DEVICE ferry_ring_status *status() const
    {
        size_t offset = (size_t)arch::opaque(number) * call.state().ring_bytes;
        return reinterpret_cast<ferry_ring_status *>(call.context(ctx).rings + offset);
    }

    FERRY_DEVICE uint32_t slots() const
    {
        return call.state().ring_slots;
    }

    FERRY_DEVICE size_t index(uint64_t position) const
    {
        return (uint32_t)position & (slots() - 1);
    }

    FERRY_DEVICE uint64_t tag(uint64_t position) const
    {
        FERRY_ASSERT(call.state().log2_slots <= 16);
        // The low half is enough, as a tag has two bits and a ring at most 2^16 slots.
        return ferry_lap_tag((uint32_t)position, call.state().log2_slots);
    }

    FERRY_DEVICE ferry_slot *slot(uint64_t position) const
    {
        return reinterpret_cast<ferry_slot *>(status() + 1) + index(position);
    }

    // Tells the host of a wait that has outlasted its call's timeout. Only the host knows whether
    // data is still moving. `since` is 0 at first, and counts in steps of just over a millisecond.
    FERRY_DEVICE void pause(unsigned round, unsigned &since) const
    {
        arch::pause(round);
        if ((round + 1) % arch::rounds_per_look || !FERRY_TIMEOUT_OF(call))
            return;
        auto now = (unsigned)(arch::nanoseconds() >> 20);
        since = since ? since : now;
        if (now - since > FERRY_TIMEOUT_OF(call))
            arch::store_relaxed(&call.state().mailbox->ring_expired_ms, FERRY_TIMEOUT_OF(call));
    }

    // Waits until `freed` or `complete` is at least `wanted`. The cached copy in device memory
    // usually shows that already, which saves reading the original across the bus.
    FERRY_DEVICE void await(uint64_t ferry_ring_counters::*copy,
                            uint64_t ferry_ring_status::*original, uint64_t wanted) const
    {
        FERRY_NO_UNROLL
        for (unsigned round = 0, since = 0; arch::counter_load(&(counters()->*copy)) < wanted;
             round++) {
            // Pairs with the release in advance_freed or advance_complete, and keeps the proxy's
            // reads of a slot or a source before the caller's stores there. The PTX runner cannot
            // show that: it never makes a store early.
            uint64_t seen = arch::load_acquire(&(status()->*original));
            if (seen >= wanted) {
                // Extends that order to threads that read only the copy, which the PTX runner
                // cannot show either.
                arch::counter_max_release(&(counters()->*copy), seen);
                // Whatever is freed is complete. This keeps the copy of `complete` within a lap,
                // for busy_from_here, even with no quiet. The release is as above, which the PTX
                // runner cannot show.
                if (copy == &ferry_ring_counters::freed)
                    arch::counter_max_release(&counters()->complete, seen);
                break;
            }
            pause(round, since);
        }
        arch::resume();
    }
};

// A `Trailer` is an optional command that follows a put in the same reservation. It is this, for
// none, or the Signal of put.cuh. `span` is the positions that it takes, and `store` fills them.
struct NoSignal {
    static constexpr unsigned max_span = 0;

    FERRY_DEVICE unsigned span(const Route &) const
    {
        return 0;
    }

    FERRY_DEVICE void store(const Route &, const Ring &, uint64_t) const {}
};

// Submits `command()` and its trailer, and returns the position after them. At thread scope each
// caller has its own command, and lanes that use one ring share a reservation. At the other scopes
// only the leader calls. The command is built after the wait for room, to save registers.
template <class Scope, class Make, class Trailer = NoSignal>
FERRY_DEVICE uint64_t submit(const Route &route, Make command, Trailer trailer = Trailer())
{
    FERRY_ASSERT(Scope::is_leader());
    Ring ring(route);
    uint64_t end = 0;
    auto step = [&](auto group) {
        PrefixSum extra = group.template prefix_sum<Trailer::max_span>(trailer.span(route));
        uint64_t position =
            ring.reserve(group, group.size() + extra.total) + group.rank() + extra.before;
        ring.store(position, command());
        // The span is computed again and not kept, as this is where the most registers are live.
        position = arch::opaque(position) + 1;
        trailer.store(route, ring, position);
        end = position + trailer.span(route);
        ring.publish(group, end);
    };
    if constexpr (Scope::is_thread)
        ring.coalesce(step);
    else
        step(Thread());
    ring.record_if_mapped(route.pe, end);
    return end;
}

// Submits each caller's command, waits for its reply of at most 8 bytes, and returns that.
template <class Bits, class Make>
FERRY_DEVICE Bits submit_and_fetch(const Route &route, Make command)
{
    Ring ring(route);
    Bits reply = 0;
    ring.coalesce([&](Lanes lanes) {
        uint64_t position = ring.reserve(lanes, lanes.size()) + lanes.rank();
        ring.store(position, command());
        ring.publish(lanes, position + 1);
        ring.await_replies(lanes, position + 1);
        reply = *reinterpret_cast<const volatile Bits *>(ring.bounce(position));
        ring.release(position);
    });
    return reply;
}

} // namespace ferry_device
