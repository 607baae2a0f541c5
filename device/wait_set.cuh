// Waits and tests on all, any or some of an array of this PE's words, for shmemg_int_wait_until_any
// and the like in api.cuh. They have thread scope only.
#pragma once

#include <ferry/device/wait.cuh>

namespace ferry_device
{

constexpr size_t no_index = ~(size_t)0;

// `Wanted` is T where the words share a value, and const T * where each has its own.
template <class T, class Wanted> class WaitSet
{
  public:
    FERRY_DEVICE WaitSet(const Call &of, const T *ivars, size_t nelems, const int *excluded,
                         int comparison, Wanted values)
        : call(of), words(ivars), count(nelems), status(excluded), cmp(comparison), wanted(values)
    {
        if (count)
            call.locate_words(words, sizeof(T), count);
        require_comparison(call, cmp);
    }

    FERRY_DEVICE int test_all() const
    {
        for (size_t i = 0; i < count; i++)
            if (included(i) && !satisfied(i))
                return finish_test(false);
        return finish_test(true);
    }

    FERRY_DEVICE size_t test_any() const
    {
        // Calls start at different places, so that one word cannot hide the others for ever.
        size_t start = count ? (arch::nanoseconds() * 0x9e3779b97f4a7c15u >> 32) % count : 0;
        for (size_t step = 0; step < count; step++) {
            size_t i = start + step < count ? start + step : start + step - count;
            if (included(i) && satisfied(i)) {
                finish_test(true);
                return i;
            }
        }
        finish_test(false);
        return no_index;
    }

    FERRY_DEVICE size_t test_some(size_t *indices) const
    {
        call.require(indices || !count, FERRY_DEVICE_NULL_BUFFER, count * sizeof(*indices));
        size_t found = 0;
        for (size_t i = 0; i < count; i++)
            if (included(i) && satisfied(i))
                indices[found++] = i;
        finish_test(found != 0);
        return found;
    }

    FERRY_DEVICE void wait_until_all() const
    {
        for (size_t i = 0; i < count; i++)
            if (included(i))
                poll(call, words + i, cmp, pick(wanted, i));
        finish_test(true);
    }

    FERRY_DEVICE size_t wait_until_any() const
    {
        return repeat(
            no_index, [&] { return test_any(); }, [](size_t first) { return first; });
    }

    FERRY_DEVICE size_t wait_until_some(size_t *indices) const
    {
        return repeat(
            0, [&] { return test_some(indices); },
            [&](size_t first) {
                indices[0] = first;
                return size_t{1};
            });
    }

  private:
    Call call;
    const T *words;
    size_t count;
    const int *status;
    int cmp;
    Wanted wanted;

    static FERRY_DEVICE T pick(T value, size_t)
    {
        return value;
    }

    static FERRY_DEVICE T pick(const T *values, size_t i)
    {
        return values[i];
    }

    FERRY_DEVICE bool included(size_t i) const
    {
        return !status || !status[i];
    }

    FERRY_DEVICE bool satisfied(size_t i) const
    {
        return satisfies(observe(words + i), cmp, pick(wanted, i));
    }

    FERRY_DEVICE bool finish_test(bool arrived) const
    {
        if (arrived)
            flush_if_needed<Thread>(call);
        else
            arch::yield();
        return arrived;
    }

    // Tests until the answer is not `none`, which is also the answer for an empty set. In a failed
    // job it answers as if the set's first word held, so that the program's loops end.
    template <class Test, class Pretend>
    FERRY_DEVICE size_t repeat(size_t none, Test attempt, Pretend pretend) const
    {
        size_t first = 0;
        while (first < count && !included(first))
            first++;
        if (first == count)
            return none;
        StallTimer timer;
        for (;;) {
            size_t answer = attempt();
            if (answer != none)
                return answer;
            if (!timer.pause(call, FERRY_DEVICE_STALLED_WAIT, (uintptr_t)(words + first),
                             (uint64_t)observe(words + first), (uint64_t)pick(wanted, first),
                             (uint64_t)cmp))
                return pretend(first);
        }
    }
};

} // namespace ferry_device
