// Groups of kernel threads. Thread, Warp and Block are the three scopes at which a call can be
// made, and templates take one as `Scope`. Lanes are the threads of a warp that happen to make a
// thread-scope call together, and so can share its work.
//
// They have these in common, as far as each needs them:
//     size, rank     the number of threads, and the caller's number among them
//     is_leader      rank 0, which does what only one thread has to do
//     is_last        the thread that has the last ring positions of the group
//     sync           a barrier of the group
//     from_leader    broadcasts the leader's value
//     leader_says    the same for a flag, which is false if the leader has ended in a mistake
//     warps, warp    the number of warps in the group, and the caller's number among them
#pragma once

#include <ferry/device/module.cuh>

namespace ferry_device
{

constexpr unsigned warp_size = 32;

FERRY_DEVICE unsigned rank_in_block()
{
    return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * arch::opaque(threadIdx.z));
}

FERRY_DEVICE unsigned block_size()
{
    return blockDim.x * blockDim.y * blockDim.z;
}

// The sum of an amount over the lower-ranked threads of a group, and over all of them.
struct PrefixSum {
    unsigned before;
    unsigned total;
};

// Some lanes of one warp, the caller among them. All of them call each function that communicates.
struct Lanes {
    unsigned mask;

    static FERRY_DEVICE unsigned own_bit()
    {
        return 1u << arch::lane();
    }

    // A lone lane skips the warp's instructions, each of which would first check the mask.
    static FERRY_DEVICE bool is_one(unsigned lanes)
    {
        return (lanes & (lanes - 1)) == 0;
    }

    static FERRY_DEVICE unsigned below_own(unsigned lanes)
    {
        return __popc(lanes & (own_bit() - 1));
    }

    FERRY_DEVICE unsigned size() const
    {
        return __popc(mask);
    }

    FERRY_DEVICE unsigned rank() const
    {
        return below_own(mask);
    }

    FERRY_DEVICE bool is_leader() const
    {
        return (mask & (own_bit() - 1)) == 0;
    }

    FERRY_DEVICE bool is_last() const
    {
        return mask >> arch::lane() == 1;
    }

    FERRY_DEVICE void sync() const
    {
        __syncwarp(mask);
    }

    // Sums amounts with a ballot for each bit, as a scan by shuffles would need the lanes to be
    // adjacent. Unless there is only one lane, each amount is at most `Max`.
    template <unsigned Max> FERRY_DEVICE PrefixSum prefix_sum(unsigned amount) const
    {
        FERRY_ASSERT(mask & own_bit());
        if (Max == 0 || mask == own_bit())
            return {0, amount};
        FERRY_ASSERT(amount <= Max);
        PrefixSum sum = {0, 0};
        FERRY_NO_UNROLL
        for (unsigned bit = 1; bit <= Max; bit *= 2) {
            unsigned votes = __ballot_sync(mask, (int)(amount & bit));
            sum.before += below_own(votes) * bit;
            sum.total += __popc(votes) * bit;
        }
        return sum;
    }

    FERRY_DEVICE uint64_t from_leader(uint64_t value) const
    {
        return is_one(mask) ? value
                            : __shfl_sync(mask, (unsigned long long)value, __ffs((int)mask) - 1);
    }
};

// Partitions the converged lanes by `key`, and runs `step(Lanes)` for one partition at a time.
//
// Running them together could deadlock. Partitions in lockstep leave a wait together, so one that
// has reserved the oldest slot of a ring would not fill it until the other had found room in a
// second ring. Another warp may be holding up that ring in the same way. Every lane goes through
// every iteration of the loop, so that the compiler cannot merge the steps after the loop.
template <class Step> FERRY_DEVICE void coalesce_by_key(uint32_t key, Step step)
{
    unsigned all = arch::converged_lanes();
    unsigned left = all;
    FERRY_NO_UNROLL
    do {
        unsigned same = Lanes::is_one(all) ? all : __match_any_sync(all, arch::opaque(key));
        unsigned part = same == all ? all : __shfl_sync(all, same, __ffs((int)left) - 1);
        left &= ~part;
        if (part == same)
            step(Lanes{part});
    } while (left);
}

// Lets one lane do `work` for all the converged lanes that share `key`, as a barrier among them.
template <class Work> FERRY_DEVICE void once_by_key(uint32_t key, Work work)
{
    coalesce_by_key(key, [&](Lanes lanes) {
        lanes.sync();
        if (lanes.is_leader())
            work();
        lanes.sync();
    });
}

struct WithinOneWarp {
    static FERRY_DEVICE unsigned warps()
    {
        return 1;
    }

    static FERRY_DEVICE unsigned warp()
    {
        return 0;
    }
};

// The scope of calls with no suffix.
struct Thread : WithinOneWarp {
    static constexpr bool is_thread = true;

    static FERRY_DEVICE unsigned size()
    {
        return 1;
    }

    static FERRY_DEVICE unsigned rank()
    {
        return 0;
    }

    static FERRY_DEVICE bool is_leader()
    {
        return true;
    }

    static FERRY_DEVICE bool is_last()
    {
        return true;
    }

    // Keeps the compiler from moving the program's accesses across a copy of another type.
    static FERRY_DEVICE void sync()
    {
        asm volatile("" ::: "memory");
    }

    template <unsigned Max> static FERRY_DEVICE PrefixSum prefix_sum(unsigned amount)
    {
        return {0, amount};
    }

    static FERRY_DEVICE uint64_t from_leader(uint64_t value)
    {
        return value;
    }

    static FERRY_DEVICE bool leader_says(bool flag)
    {
        return flag;
    }
};

// The scope of _htg calls. The last warp of a block may be short.
struct Warp : WithinOneWarp {
    static constexpr bool is_thread = false;

    static FERRY_DEVICE unsigned size()
    {
        if (__builtin_expect(block_size() % warp_size == 0, 1))
            return warp_size;
        unsigned rest = block_size() - rank_in_block() / warp_size * warp_size;
        return rest < warp_size ? rest : warp_size;
    }

    static FERRY_DEVICE unsigned rank()
    {
        return arch::lane();
    }

    static FERRY_DEVICE bool is_leader()
    {
        return rank() == 0;
    }

    // Only a warp's leader stores commands.
    static FERRY_DEVICE bool is_last()
    {
        return is_leader();
    }

    static FERRY_DEVICE Lanes lanes()
    {
        return {~0u >> (warp_size - size())};
    }

    static FERRY_DEVICE void sync()
    {
        lanes().sync();
    }

    static FERRY_DEVICE uint64_t from_leader(uint64_t value)
    {
        return __shfl_sync(lanes().mask, (unsigned long long)value, 0);
    }

    static FERRY_DEVICE bool leader_says(bool flag)
    {
        return __ballot_sync(lanes().mask, flag) & 1;
    }
};

// The scope of _tg calls.
struct Block {
    static constexpr bool is_thread = false;

    static FERRY_DEVICE unsigned size()
    {
        return block_size();
    }

    static FERRY_DEVICE unsigned rank()
    {
        return rank_in_block();
    }

    static FERRY_DEVICE bool is_leader()
    {
        return rank() == 0;
    }

    static FERRY_DEVICE void sync()
    {
        __syncthreads();
    }

    static FERRY_DEVICE uint64_t from_leader(uint64_t value)
    {
        __shared__ uint64_t ferry_from_leader;
        if (is_leader())
            ferry_from_leader = value;
        sync();
        value = ferry_from_leader;
        sync();
        return value;
    }

    static FERRY_DEVICE bool leader_says(bool flag)
    {
        return __syncthreads_or(flag && is_leader());
    }

    static FERRY_DEVICE unsigned warps()
    {
        return (size() + warp_size - 1) / warp_size;
    }

    static FERRY_DEVICE unsigned warp()
    {
        return rank() / warp_size;
    }
};

// Lets one thread do `work` for the group, as a barrier of the group. At thread scope, converged
// callers with the same `key` count as a group.
template <class Scope, class Work> FERRY_DEVICE void once(uint32_t key, Work work)
{
    if constexpr (Scope::is_thread) {
        once_by_key(key, work);
    } else {
        Scope::sync();
        if (Scope::is_leader())
            work();
        Scope::sync();
    }
}

// Whether one thread should do all of a group's loop. Threads that take turns on a core would each
// walk the whole memory for a few bytes of every cache line. Shuffled ones share loops as on a GPU,
// so that a missing barrier shows.
FERRY_DEVICE bool leader_loops()
{
    return arch::threads_take_turns && !arch::is_shuffled();
}

// Lets the leader alone run `loop`, where that is best. If it returns false, nothing has run, and
// the threads have to share the work. It is no barrier.
template <class Group, class Loop> FERRY_DEVICE bool by_leader(Group group, Loop loop)
{
    if constexpr (arch::threads_take_turns) {
        if (leader_loops() && group.is_leader())
            loop();
    }
    return leader_loops();
}

} // namespace ferry_device
