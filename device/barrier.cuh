// A kernel's barrier: shmemg_barrier_all, shmemg_team_sync and the like in api_team.cuh, and the
// barriers inside collectives. The group's first warp takes part, and the rest wait in Scope::sync.
//
// A team is made of cliques, whose members map one another (src/gpu/kernels/barriers.c). Within
// one, a member signals a peer by storing the barrier's number in a flag in that peer's heap. A
// flag has one writer, so no atomic is needed. What a member does depends on its
// ferry_barrier_role:
//
//     equal, alone   The team is one clique. It signals every other member, and waits for each.
//     follows        It signals its clique's leader, and waits for that.
//     leads          It waits for its followers, has the proxies run a barrier among the leaders
//                    (src/coll/device.c), and signals its followers.
//
// When the job fails, a barrier that waits gives up. The member then takes no part in the team's
// later barriers either, as its signal would tell its peers that all is in place.
//
// tests/models/kernel_barrier.pml models this.
#pragma once

#include <ferry/device/wait.cuh>

namespace ferry_device
{

// Where a barrier stands. One inside a collective answers only for writes to the team's members.
enum class Place {
    by_itself,
    opens_collective,
    closes_collective
};

// One barrier of a team, for a `Crew` that is a Thread or a Warp. Its threads share the peers.
template <class Crew> class Barrier
{
  public:
    FERRY_DEVICE Barrier(const Call &of, uint32_t index) : call(of)
    {
        FERRY_ASSERT(index < call.state().team_count);
        // Kept in a register, as each poll's acquire evicts the team's entry from the L1 cache.
        plan = index < FERRY_LASTING_TEAMS ? tables().lasting_plans[index]
                                           : arch::opaque_global(call.state().teams)[index].barrier;
        // The count lives in device memory, so a replayed graph goes on from where it was.
        if (Crew::is_leader()) {
            uint64_t before = arch::counter_add(&tables().begun[index], 1);
            number = (uint32_t)before + 1;
            plan = before & FERRY_BARRIER_FAILED ? no_part : plan;
        }
    }

    // `closed_later` says that another barrier follows before the call returns. The flush covers
    // only the members' nodes, so `reads_back` says that there may be writes to others.
    template <bool Quiet> FERRY_DEVICE void run(bool closed_later, bool reads_back)
    {
        if (Quiet && Crew::is_leader()) {
            if (reads_back && leaves_out_a_gpu())
                ask_for_read_back(call, 0);
            for_busy_rings(call, 0, [](const Ring &ring) { ring.quiet(); });
        }
        number = (uint32_t)Crew::from_leader(number);
        if (is(FERRY_BARRIER_LEADS))
            await_peers();
        Crew::sync();
        if (Crew::is_leader() && (is(FERRY_BARRIER_LEADS) || owes_flush()))
            sync_by_proxy();
        Crew::sync();
        // Only the leader knows whether the team has failed, and a mistake may have ended it.
        plan = Crew::leader_says(plan != no_part) ? plan : no_part;
        if (needs_fence(Quiet && !closed_later)) {
            // Ends the quiet, and pairs with the acquire in the peers' await_peers.
            arch::fence_sequential();
        } else if (Quiet && is(FERRY_BARRIER_ALONE)) {
            // Acquires what the proxy wrote for gets, where another thread has seen them complete.
            // Otherwise the quiet has acquired it, and the PTX runner cannot show a difference.
            arch::invalidate_l1(call.state().original);
        }
        signal_peers();
        if (!is(FERRY_BARRIER_LEADS))
            await_peers();
    }

  private:
    static constexpr uint32_t no_part = FERRY_BARRIER_FOLLOWS; // a plan with no peers

    Call call;
    uint32_t plan;       // as in ferry_device_team
    uint32_t number = 0; // of this barrier among the team's, from 1 and modulo 2^32

    FERRY_DEVICE const ferry_barrier_tables &tables() const
    {
        return call.state().barriers;
    }

    FERRY_DEVICE uint32_t team() const
    {
        return arch::opaque(plan) % (1u << FERRY_BARRIER_PEERS_SHIFT) >> FERRY_BARRIER_TEAM_SHIFT;
    }

    // Where the team's entry for peer `i` lies in the tables' `peers` and `flags`.
    FERRY_DEVICE uint32_t entry(uint32_t i) const
    {
        return team() * tables().row_length + i;
    }

    // Whether the job's GPUs need the flush, and some PE is no member.
    FERRY_DEVICE bool leaves_out_a_gpu() const
    {
        return call.state().commands_flushed && !(arch::opaque(plan) & FERRY_BARRIER_WHOLE_JOB);
    }

    FERRY_DEVICE bool is(ferry_barrier_role role) const
    {
        return (arch::opaque(plan) & FERRY_BARRIER_ROLE_MASK) == (uint32_t)role;
    }

    FERRY_DEVICE uint32_t peer_count() const
    {
        return arch::opaque(plan) >> FERRY_BARRIER_PEERS_SHIFT;
    }

    // A leader has fenced in sync_by_proxy, and a PE that is alone has nobody to show its stores
    // to.
    FERRY_DEVICE bool needs_fence(bool completes_stores) const
    {
        if (is(FERRY_BARRIER_LEADS))
            return peer_count() != 0;
        return completes_stores || !is(FERRY_BARRIER_ALONE);
    }

    FERRY_DEVICE void give_up() const
    {
        arch::counter_max(&tables().begun[team()], FERRY_BARRIER_FAILED);
    }

    FERRY_DEVICE void signal_peers() const
    {
        FERRY_NO_UNROLL
        for (uint32_t i = Crew::rank(); i < peer_count(); i += Crew::size())
            arch::store_relaxed(arch::as_global(tables().peers)[entry(i)].flag, number);
    }

    // A flag may be a barrier behind or ahead. One loop takes fewer registers than two.
    FERRY_DEVICE void await_peers() const
    {
        StallTimer timer;
        FERRY_NO_UNROLL
        for (uint32_t i = Crew::rank(); i < peer_count();) {
            const uint32_t *flag = tables().flags + entry(i);
            // Pairs with the peer's fence in `run`.
            if (arch::load_acquire(flag) != arch::opaque(number) - 1)
                i += Crew::size();
            else if (!timer.pause(call, FERRY_DEVICE_STALLED_BARRIER, number,
                                  (uint32_t)tables().peers[entry(i)].pe))
                return give_up();
        }
    }

    // The sum of one counter over the rings of every context.
    FERRY_DEVICE uint64_t of_all_rings(uint64_t ferry_ring_counters::*counter) const
    {
        uint64_t sum = 0;
        uint32_t first = 0;
        FERRY_NO_UNROLL
        do {
            for (uint32_t i = 0; i < FERRY_COUNTERS_AT_ONCE; i++)
                sum += arch::counter_load(&(call.context(0).counters[first + i].*counter));
            first += FERRY_COUNTERS_AT_ONCE;
        } while (first < call.original().counters_in_use);
        return sum;
    }

    // Whether this PE may know of a NIC's write that the node's GPUs have not flushed. Quiets read
    // back, so that leaves a command of its own: one that writes, or the flush that ends a wait.
    FERRY_DEVICE bool owes_flush() const
    {
        const uint64_t *flushed = call.state().commands_flushed;
        return flushed && !is(FERRY_BARRIER_FOLLOWS) &&
               arch::counter_load(flushed) != of_all_rings(&ferry_ring_counters::reserved);
    }

    // For one thread. The proxy meets the team's other leaders, if it has any, and then flushes
    // every GPU of the node that needs it. That of a failed job never does, so a member that has
    // given up on its followers gives up here too, and does not signal them.
    FERRY_DEVICE void sync_by_proxy()
    {
        // A command that is still in flight may land after the flush. The one more is
        // submit_sync's.
        uint64_t flushed =
            call.state().commands_flushed ? of_all_rings(&ferry_ring_counters::complete) + 1 : 0;
        uint32_t before = (uint32_t)arch::counter_add(&call.state().syncs_begun[team()], 1);
        // Pairs with the proxy's acquire of the slot, for the clique's stores.
        arch::fence_system();
        submit_sync();
        StallTimer timer;
        // Pairs with the release in src/coll/device.c, which follows the arrivals and the flush.
        while ((uint32_t)arch::load_acquire(&call.state().syncs_finished[team()]) == before)
            if (!timer.pause(call, FERRY_DEVICE_STALLED_BARRIER, number, ~team())) {
                give_up();
                plan = no_part;
                return;
            }
        if (flushed)
            arch::counter_max(call.state().commands_flushed, flushed);
    }

    // Any ring would do; this takes the default context's first.
    FERRY_DEVICE void submit_sync() const
    {
        ferry_command command = {};
        command.opcode = FERRY_OP_SYNC;
        command.a = team();
        Ring ring(call, 0, 0);
        ring.coalesce([&](Lanes lanes) {
            uint64_t position = ring.reserve(lanes, lanes.size()) + lanes.rank();
            ring.store(position, command);
            ring.publish(lanes, position + 1);
            // It is complete at once and writes nothing, so the next quiet can ignore it.
            ring.skip(&ferry_ring_counters::complete, position);
            ring.skip(&ferry_ring_counters::read_back, position);
        });
    }
};

// One group of each member PE calls this. With `Quiet` it is a barrier, which first completes the
// default context's operations. Without, it is a sync.
template <class Scope, bool Quiet>
FERRY_DEVICE void barrier(const Call &call, const void *handle, Place place = Place::by_itself)
{
    uint32_t team = call.team_index(handle);
    bool closed_later = place == Place::opens_collective;
    bool reads_back = place == Place::by_itself && handle != SHMEM_DEVICE_TEAM_WORLD;
    Scope::sync();
    if constexpr (Scope::is_thread)
        Barrier<Thread>(call, team).run<Quiet>(closed_later, reads_back);
    else if (Scope::warp() == 0)
        Barrier<Warp>(call, team).run<Quiet>(closed_later, reads_back);
    Scope::sync();
}

} // namespace ferry_device
