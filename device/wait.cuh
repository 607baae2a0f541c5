// Waits and tests on one of this PE's words, for shmemg_int_wait_until and the like in api.cuh. The
// group's leader polls. The StallTimer also serves barriers, stream calls and MoE.
#pragma once

#include <ferry/constants.h>
#include <ferry/device/copy.cuh>
#include <ferry/device/order.cuh>

namespace ferry_device
{

// Backs off between the polls of a wait for another PE, and reports a long wait to the host for its
// hang report. The mailbox has room for one such report, so only one wait at a time makes it.
class StallTimer
{
  public:
    FERRY_DEVICE ~StallTimer()
    {
        arch::resume();
        if (!reporting)
            return;
        arch::store_relaxed(&reporting->mailbox->stalled_ns, uint64_t{0});
        // Keeps that store before those of the next wait to claim the report. The PTX runner cannot
        // show it in a result: that wait would seem to have ended only until its next check.
        arch::fence_system();
        arch::store_relaxed(&reporting->claims->stall, 0u);
    }

    // Follows each failed poll. The four values go in the report, and only `second` may change.
    // Returns false once the job has failed. The wait then has to end, and the kernel runs on.
    FERRY_DEVICE bool pause(const Call &call, ferry_device_cause cause, uint64_t first,
                            uint64_t second, uint64_t third = 0, uint64_t fourth = 0)
    {
        return pause_within([&] { return FERRY_TIMEOUT_OF(call); }, call, cause, first, second,
                            third, fourth);
    }

    // The same for a wait that fails the job if it outlasts `timeout_ms()`, unless that is 0.
    template <class Timeout>
    FERRY_DEVICE bool pause_within(Timeout timeout_ms, const Call &call, ferry_device_cause cause,
                                   uint64_t first, uint64_t second, uint64_t third = 0,
                                   uint64_t fourth = 0)
    {
        if (!call.pause(round++))
            return false;
        if (round % rounds_per_check)
            return true;
        uint64_t now = arch::nanoseconds();
        since = since ? since : now;
        auto waited = (int64_t)(now - since);
        uint32_t limit = timeout_ms();
        bool has_expired = limit && waited > limit * millisecond;
        if (has_expired || waited >= (int64_t)call.state().stall_threshold_ns)
            report(call, cause, (uint64_t)waited, first, second, third, fourth);
        // A wait that has just taken the report from this one gets time to fill it in.
        if (has_expired && (reporting || waited > (limit + int64_t{100}) * millisecond))
            arch::store_relaxed(&call.state().mailbox->expired_ms, limit);
        return true;
    }

  private:
    static constexpr unsigned rounds_per_check = 64;
    static constexpr int64_t millisecond = 1000000;
    unsigned round = 0;
    uint64_t since = 0;
    const ferry_device_state *reporting = nullptr; // set while this wait holds the report

    FERRY_DEVICE void report(const Call &call, ferry_device_cause cause, uint64_t waited,
                             uint64_t first, uint64_t second, uint64_t third, uint64_t fourth)
    {
        if (!reporting && !arch::counter_claim(&call.state().claims->stall))
            return;
        ferry_device_report *stall = &call.state().mailbox->stall;
        arch::store_relaxed(&stall->values[1], second);
        if (!reporting) {
            reporting = call.state().original;
            // Pairs with the destructor's fence, and keeps these stores after the claim. The PTX
            // runner cannot show that, as it never makes a store early.
            arch::fence_system();
            stall->values[0] = first;
            stall->values[2] = third;
            stall->values[3] = fourth;
            publish_report(stall, call.name, cause);
        }
        arch::store_relaxed(&reporting->mailbox->stalled_ns, waited);
    }
};

FERRY_DEVICE void require_comparison(const Call &call, int cmp)
{
    call.require(cmp >= SHMEM_CMP_LT && cmp <= SHMEM_CMP_GE, FERRY_DEVICE_BAD_COMPARISON,
                 (uint64_t)(int64_t)cmp);
}

// A SHMEM_CMP_ value is a mask of the outcomes that satisfy it.
template <class T> FERRY_DEVICE bool satisfies(T value, int cmp, T wanted)
{
    return cmp & (value < wanted ? SHMEM_CMP_LT : value == wanted ? SHMEM_CMP_EQ : SHMEM_CMP_GT);
}

// Loads a word that another PE or the host writes, and acquires the data that it stands for.
template <class T> FERRY_DEVICE T observe(const T *word)
{
    // Pairs with the fence in Signal::send_separately, or with the proxy's atomic.
    return from_bits<T>(arch::load_acquire(reinterpret_cast<const BitsOf<T> *>(word)));
}

template <class T> FERRY_DEVICE T poll(const Call &call, const T *word, int cmp, T wanted)
{
    StallTimer timer;
    FERRY_NO_UNROLL
    for (;;) {
        T value = observe(word);
        if (satisfies(value, cmp, wanted) ||
            !timer.pause(call, FERRY_DEVICE_STALLED_WAIT, (uintptr_t)word, (uint64_t)value,
                         (uint64_t)wanted, (uint64_t)cmp))
            return value;
    }
}

// Returns the value that ended the wait, to the group's leader.
template <class Scope, class T>
FERRY_DEVICE T wait_until(const Call &call, const T *word, int cmp, T wanted)
{
    call.locate_words(word, sizeof(T));
    require_comparison(call, cmp);
    T value = T();
    Scope::sync();
    if (Scope::is_leader()) {
        value = poll(call, word, cmp, wanted);
        flush_if_needed<Thread>(call);
    }
    Scope::sync();
    return value;
}

template <class Scope, class T>
FERRY_DEVICE int test(const Call &call, const T *word, int cmp, T wanted)
{
    call.locate_words(word, sizeof(T));
    require_comparison(call, cmp);
    bool satisfied = false;
    Scope::sync();
    if (Scope::is_leader()) {
        satisfied = satisfies(observe(word), cmp, wanted);
        if (satisfied)
            flush_if_needed<Thread>(call);
        else
            arch::yield();
    }
    Scope::sync();
    return (int)Scope::from_leader(satisfied);
}

FERRY_DEVICE uint64_t signal_fetch(const Call &call, const uint64_t *word)
{
    call.locate_words(word, sizeof(*word));
    arch::yield();
    uint64_t value = observe(word);
    flush_if_needed<Thread>(call);
    return value;
}

FERRY_DEVICE int job_status(const Call &call)
{
    arch::yield();
    return (int)read_failure(call.state());
}

} // namespace ferry_device
