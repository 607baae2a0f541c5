// How a reduction or a scan (reduce.cuh) reaches the members that are not mapped. A group of
// threads borrows a piece of the PE's staging pool, which the proxy reads and writes in place, and
// moves a long run for all those members at once. src/gpu/kernels/staging.c makes the pool.
//
// Teams share the pool and cannot deadlock. Pieces are lent in turn, a group holds at most one, and
// while it does it waits only for the proxy.
#pragma once

#include <ferry/device/collective_call.cuh>

namespace ferry_device
{

class StagingPiece
{
  public:
    // Waits until the group that had the next piece has given it back, or the job has failed.
    template <class Scope> FERRY_DEVICE void borrow(const Call &call)
    {
        const ferry_staging_pool &pool = call.state().staging;
        FERRY_ASSERT(pool.pieces > 0);
        turn = 0;
        if (Scope::is_leader()) {
            turn = arch::counter_add(&pool.turns->taken, 1);
            FERRY_NO_UNROLL
            for (unsigned round = 0;
                 arch::counter_load(&pool.turns->returned[index(pool)]) + pool.pieces <= turn;
                 round++)
                if (!call.pause(round))
                    break;
            arch::resume();
        }
        turn = Scope::from_leader(turn);
    }

    // No command may still be using the piece.
    template <class Scope> FERRY_DEVICE void give_back(const Call &call) const
    {
        const ferry_staging_pool &pool = call.state().staging;
        Scope::sync();
        // Pairs with the next borrower's fence in start_transfers, and keeps the group's loads
        // before that one's gets. The PTX runner cannot show that, as it never makes a load late.
        if (Scope::is_leader())
            arch::counter_max_release(&pool.turns->returned[index(pool)], turn + 1);
    }

    // The start of the piece's `piece_bytes`, with the alignment of `like`.
    FERRY_DEVICE char *start(const Call &call, const void *like) const
    {
        const ferry_staging_pool &pool = call.state().staging;
        return pool.base + (size_t)index(pool) * (pool.piece_bytes + FERRY_STAGING_SLACK) +
               (uintptr_t)like % sizeof(Bytes16);
    }

  private:
    uint64_t turn;

    FERRY_DEVICE unsigned index(const ferry_staging_pool &pool) const
    {
        return (unsigned)turn & (pool.pieces - 1);
    }
};

// A put or get of the same symmetric range for each member that is not mapped.
struct Transfers {
    ferry_opcode opcode;
    unsigned stride; // between the local sides of two members
    Target remote;   // in the fold's own segment: another that overlaps it may map other members
    const char *local;
    size_t bytes;
    bool with_self;
};

// Both arguments are on the stack. They are read as late as can be, which saves registers.
FERRY_DEVICE void start_transfer(const CollectiveCall &coll, const Transfers &transfers, int member)
{
    const Route route = coll.to(member);
    if (!route.direct(transfers.remote))
        submit<Thread>(route, [&] {
            const Transfers &each = arch::opaque_local(transfers);
            const char *local = each.local + (size_t)((unsigned)member * each.stride);
            return route.command(each.opcode, each.remote, (uintptr_t)local, each.bytes);
        });
}

// The group's first warp submits them all, after one fence.
template <class Scope>
FERRY_DEVICE_NOINLINE void start_transfers(const CollectiveCall &coll, const Transfers &transfers)
{
    using Worker = typename WorkerOf<Scope>::type;
    Scope::sync();
    if (Scope::warp() != 0)
        return;
    // Pairs with the proxy's acquire of the slots, for the group's accesses to the local sides.
    arch::fence_system();
    FERRY_NO_UNROLL
    for (int distance = (int)Worker::rank() + !transfers.with_self;;
         distance += (int)Worker::size()) {
        const CollectiveCall &same = arch::opaque_local(coll);
        if (distance >= same.team.size)
            return;
        start_transfer(same, arch::opaque_local(transfers), same.member_after(distance));
    }
}

// Waits once for them all. Only this GPU reads what gets bring.
template <class Scope>
FERRY_DEVICE_NOINLINE void await_transfers(const Call &call, ferry_opcode opcode)
{
    Scope::sync();
    if (Scope::is_leader()) {
        quiet_by_leader(call, 0);
        if (opcode == FERRY_OP_GET && call.state().needs_flush == FERRY_FLUSH_FOR_ALL)
            flush_by_leader(call);
    }
    Scope::sync();
}

template <class Scope>
FERRY_DEVICE void complete_transfers(const CollectiveCall &coll, const Transfers &transfers)
{
    start_transfers<Scope>(coll, transfers);
    await_transfers<Scope>(coll, transfers.opcode);
}

} // namespace ferry_device
