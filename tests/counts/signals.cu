// Counts the operations that signals' sets and fetches have in flight, on two nodes of one PE and a
// transport whose writes overtake one another. PE 0 decides when each is acknowledged.
#include <dlfcn.h>
#include <sched.h>

#include <chrono>

#include "../device/suite.cuh"
#include "../net/wrapper/control.h"
#include "counts.h"

#define FROM_TRANSPORT(name) reinterpret_cast<decltype(&name)>(dlsym(RTLD_DEFAULT, #name))

constexpr int most_puts = 600;

// Put i carries two words of i + 1, and sets the flag i % `flag_count` to that.
struct Puts {
    uint64_t *data, *flags;
    const uint64_t *source;
    int count, flag_count;
};

struct Arrays {
    Buffer<uint64_t> data{2 * most_puts}, flags{most_puts}, source{2 * most_puts};

    Arrays()
    {
        std::vector<uint64_t> values(2 * most_puts);
        for (size_t i = 0; i < values.size(); i++)
            values[i] = i / 2 + 1;
        source.write(values);
    }

    Puts puts(int count, int flag_count) const
    {
        return {data.get(), flags.get(), source.get(), count, flag_count};
    }
};

__global__ void put_all(Puts puts)
{
    for (int i = 0; i < puts.count; i++)
        shmemg_uint64_put_signal_nbi(puts.data + 2 * i, puts.source + 2 * i, 2,
                                     puts.flags + i % puts.flag_count, i + 1, SHMEM_SIGNAL_SET, 1);
}

static void put_by_kernel(Puts puts)
{
    put_all<<<1, 1>>>(puts);
    CHECK_EQUAL(cudaDeviceSynchronize(), cudaSuccess);
}

static void put_by_host(Puts puts)
{
    for (uint64_t i = 0; i < (uint64_t)puts.count; i++) {
        const uint64_t words[] = {i + 1, i + 1};
        shmem_uint64_put_signal(puts.data + 2 * i, words, 2, puts.flags + i % puts.flag_count,
                                i + 1, SHMEM_SIGNAL_SET, 1);
    }
}

static test_net_posted posted(bool reset = false)
{
    return FROM_TRANSPORT(ferry_private_test_posted)(reset);
}

// Collective: PE 0 runs `work`, with no acknowledgements.
template <class Work> static void start(Work work)
{
    shmem_barrier_all();
    posted(true);
    if (shmem_my_pe() != 0)
        return;
    FROM_TRANSPORT(ferry_private_test_acknowledge)(0);
    work();
}

// Collective: after so many more acknowledgements, PE 0's writes reach `writes`, and stop there.
static void expect_writes(uint64_t acknowledgements, uint64_t writes)
{
    if (shmem_my_pe() == 0) {
        FROM_TRANSPORT(ferry_private_test_acknowledge)(acknowledgements);
        auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
        while (posted().writes < writes && std::chrono::steady_clock::now() < deadline)
            sched_yield();
    }
    shmem_sync_all();
    if (shmem_my_pe() == 0)
        EXACTLY(posted().writes, writes);
}

static void expect_flags(const Arrays &arrays, Puts puts)
{
    shmem_barrier_all();
    std::vector<uint64_t> flags = arrays.flags.read();
    for (int i = puts.count - puts.flag_count; shmem_my_pe() == 1 && i < puts.count; i++)
        CHECK_EQUAL(flags[i % puts.flag_count], i + 1);
    EXACTLY(posted().active_messages + posted().atomics, 0);
}

// All the data leaves before any is acknowledged, and all the sets before any of them is. Those of
// one word take two writes: the first set, and then the last.
CASE(in_flight)
{
    constexpr int count = 24;
    for (auto put : {put_by_kernel, put_by_host})
        for (int flag_count : {count, 1}) {
            Arrays arrays;
            Puts puts = arrays.puts(count, flag_count);
            counting("%s, %d flags", put == put_by_host ? "the host" : "a kernel", flag_count);
            start([&] { put(puts); });
            expect_writes(0, count);
            expect_writes(1, count + 1);
            expect_writes(count - 1, count + flag_count);
            expect_writes(EVERY_ACKNOWLEDGEMENT, count + flag_count + (flag_count == 1));
            expect_flags(arrays, puts);
        }
}

__global__ void fence_and_put(uint64_t *word)
{
    shmemg_fence();
    shmemg_uint64_p(word, 1, 1);
}

// A put behind a fence waits for the data, and then for the set.
CASE(fenced)
{
    Arrays arrays;
    Puts puts = arrays.puts(1, 1);
    counting("a put with a signal, a fence and a put");
    start([&] {
        put_by_kernel(puts);
        fence_and_put<<<1, 1>>>(puts.flags + 1);
        CHECK_EQUAL(cudaDeviceSynchronize(), cudaSuccess);
    });
    expect_writes(0, 1);
    expect_writes(1, 2);
    expect_writes(EVERY_ACKNOWLEDGEMENT, 3);
    expect_flags(arrays, puts);
}

// No flag goes back, and none is ahead of its data.
__global__ void watch(Puts puts)
{
    uint64_t *flag = puts.flags + threadIdx.x;
    for (uint64_t last = 0; last + puts.flag_count <= (uint64_t)puts.count;) {
        uint64_t seen = shmemg_signal_fetch(flag);
        EXPECT(seen >= last, true);
        if (seen)
            EXPECT(puts.data[2 * seen - 1], seen);
        last = seen;
    }
}

// More sets than a path can hold.
CASE(long_series)
{
    for (auto put : {put_by_kernel, put_by_host}) {
        Arrays arrays;
        Puts puts = arrays.puts(most_puts, 3);
        counting("a long series");
        shmem_barrier_all();
        posted(true);
        if (shmem_my_pe() == 0)
            put(puts);
        else
            watch<<<1, puts.flag_count>>>(puts);
        CHECK_EQUAL(cudaDeviceSynchronize(), cudaSuccess);
        expect_flags(arrays, puts);
    }
}

// A sync completes nothing, so only the quiet can have brought the flags.
CASE(quiet)
{
    Arrays arrays;
    for (int count = 1; count <= 20; count++) {
        shmem_barrier_all();
        posted(true);
        if (shmem_my_pe() == 0) {
            put_by_host(arrays.puts(count, count));
            shmem_quiet();
            CHECK_EQUAL(posted().writes, 2 * count);
        }
        shmem_sync_all();
        if (shmem_my_pe() == 1)
            CHECK_EQUAL(arrays.flags.read()[count - 1], count);
    }
}

__global__ void fetch(const uint64_t *word, uint64_t expected)
{
    EXPECT(shmemg_uint64_atomic_fetch(word, 1 - shmemg_my_pe()), expected);
}

// A NIC's atomic would write the word back, and could undo a set.
CASE(fetches_only_read)
{
    Arrays arrays;
    counting("two fetches");
    shmem_barrier_all();
    posted(true);
    fetch<<<1, 1>>>(arrays.source.get() + 2, 2);
    CHECK_EQUAL(cudaDeviceSynchronize(), cudaSuccess);
    CHECK_EQUAL(shmem_uint64_atomic_fetch(arrays.source.get() + 4, 1 - shmem_my_pe()), 3);
    test_net_posted all = posted();
    EXACTLY(all.writes + all.atomics + all.active_messages, 0);
    AT_LEAST(all.reads, 2);
}
