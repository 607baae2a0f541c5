// Counts what puts, gets, atomics and signals cost, to a mapped PE and through a proxy.
#include <shmemx.h>

#include "../device/suite.cuh"
#include "counts.h"

#ifndef STATE_LOADS
#define STATE_LOADS 0 // dependent loads from global memory that a call needs to find its target
#endif

constexpr int calls = 64;
constexpr size_t words = 8192;

struct Memory {
    uint64_t *dest, *source;
    int peer;
};

// The blocks lie in a part of the heap that did not exist when this file got its state. Word i of
// `source` is i + 1.
struct Arrays {
    Buffer<char> earlier{size_t{8} << 20};
    Buffer<uint64_t> dest{words}, source{words};

    Arrays()
    {
        std::vector<uint64_t> values(words);
        for (size_t i = 0; i < words; i++)
            values[i] = i + 1;
        source.write(values);
    }

    Memory towards(int peer) const
    {
        return {dest.get(), source.get(), peer};
    }
};

// Each makes `calls` calls, after which word i of `dest` is i + 1.
#define KERNEL(name, ...)                                                                          \
    __global__ void name(Memory at)                                                                \
    {                                                                                              \
        _Pragma("unroll 1") for (unsigned i = 0; i < calls; i++)                                   \
        {                                                                                          \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    }

KERNEL(by_p, shmemg_uint64_p(at.dest + i, i + 1, at.peer))
KERNEL(by_p_and_quiet, shmemg_uint64_p(at.dest + i, i + 1, at.peer), shmemg_quiet())
KERNEL(by_g, at.dest[i] = shmemg_uint64_g(at.source + i, at.peer))
KERNEL(by_add, shmemg_uint64_atomic_add(at.dest + i, i + 1, at.peer))
KERNEL(by_fetch_add, at.dest[i] = shmemg_uint64_atomic_fetch_add(at.source + i, 0, at.peer))
KERNEL(by_set, shmemg_signal_set(at.dest + i, i + 1, at.peer))
KERNEL(by_put, shmemg_uint64_put(at.dest + i / 8 * 8, at.source + i / 8 * 8, 8, at.peer))
KERNEL(by_put_nbi, shmemg_uint64_put_nbi(at.dest + i / 8 * 8, at.source + i / 8 * 8, 8, at.peer))
KERNEL(by_get, shmemg_uint64_get(at.dest + i / 8 * 8, at.source + i / 8 * 8, 8, at.peer))
KERNEL(by_put_signal, shmemg_uint64_put_signal_nbi(at.dest + calls, at.source, 8, at.dest + i,
                                                   i + 1, SHMEM_SIGNAL_SET, at.peer))

static void expect_counting_up(const Buffer<uint64_t> &dest, size_t count)
{
    std::vector<uint64_t> found = dest.read();
    for (size_t i = 0; i < count; i++)
        CHECK_EQUAL(found[i], i + 1);
}

// Rounded down, which leaves out the kernel's start.
static uint64_t per_call(uint64_t total)
{
    return total / calls;
}

// Two PEs aim at each other.
static Counts count_calls(const char *name, void (*kernel)(Memory))
{
    Arrays arrays;
    counting("%s", name);
    Counts counts = count([&] { kernel<<<1, 1>>>(arrays.towards(1 - shmem_my_pe())); });
    expect_counting_up(arrays.dest, calls);
    return counts;
}

CASE(mapped)
{
    const struct {
        const char *name;
        void (*kernel)(Memory);
        int data_loads, system_fences, instructions;
    } rows[] = {{"p", by_p, 0, 0, 26},
                {"p and quiet", by_p_and_quiet, 0, 1, 35},
                {"g", by_g, 1, 0, 28},
                {"add", by_add, 0, 0, 30},
                {"fetch-add", by_fetch_add, 1, 0, 34},
                {"signal set", by_set, 0, 0, 26},
                {"64-byte put", by_put, 1, 0, 110},
                {"64-byte get", by_get, 1, 0, 110},
                {"64-byte put with signal", by_put_signal, 1, 1, 150}};
    for (const auto &row : rows) {
        Counts counts = count_calls(row.name, row.kernel);
        // A quiet looks at the state once more, and a put's signal before and after the data.
        int looks = row.kernel == by_put_signal ? 3 : row.kernel == by_p_and_quiet ? 2 : 1;
        AT_MOST(per_call(counts.load_rounds), row.data_loads + looks * STATE_LOADS);
        AT_MOST(per_call(counts.instructions), row.instructions);
        EXACTLY(counts.system_fences, row.system_fences * calls);
        EXACTLY(counts.commands, 0);
    }
}

// A kernel that was running as the heap grew may still see the earlier extent in its file's copy.
CASE(stale_extent)
{
    for (auto kernel : {by_p, by_g, by_add, by_fetch_add, by_put, by_get, by_put_signal}) {
        Arrays arrays;
        uint64_t earlier = 0;
        CHECK_EQUAL(cudaMemcpyToSymbol(*FERRY_FILE_STATE, &earlier, sizeof(earlier),
                                       offsetof(ferry_device_state, heap.extent)),
                    cudaSuccess);
        Counts counts = count([&] { kernel<<<1, 1>>>(arrays.towards(1 - shmem_my_pe())); });
        expect_counting_up(arrays.dest, calls);
        AT_LEAST(counts.load_rounds, calls);
        EXACTLY(counts.commands, 0);
    }
}

// Word i of each PE comes from PE i.
__global__ void to_every_pe(Memory at)
{
    int me = shmemg_my_pe();
    for (int pe = 0; pe < shmemg_n_pes(); pe++) {
        shmemg_uint64_put(at.dest + me, at.source + me, 1, pe);
        shmemg_quiet();
        EXPECT(shmemg_uint64_g(at.dest + me, pe), me + 1);
    }
}

// With more mapped PEs than the state lists, the others are still reached by stores.
CASE(unlisted_peers)
{
    CHECK(shmem_n_pes() > FERRY_DEVICE_PEERS);
    Arrays arrays;
    Counts counts = count([&] { to_every_pe<<<1, 1>>>(arrays.towards(0)); });
    expect_counting_up(arrays.dest, shmem_n_pes());
    EXACTLY(counts.commands, 0);
}

CASE(proxied)
{
    Counts counts = count_calls("p", by_p);
    AT_MOST(per_call(counts.load_rounds), 1);
    AT_MOST(per_call(counts.instructions), 105);
    EXACTLY(counts.host_reads + counts.system_fences + counts.gpu_fences, 0);
    EXACTLY(per_call(counts.host_bytes), 40);
    counts = count_calls("64-byte put", by_put_nbi);
    AT_MOST(per_call(counts.load_rounds), 1);
    AT_MOST(per_call(counts.instructions), 240);
    EXACTLY(counts.system_fences, calls);
}

template <Scope S> __global__ void put_words(Memory at, size_t count)
{
    AT(S, shmemg_uint64_put, at.dest, at.source, count, at.peer);
}

// Each side is aligned to 16 bytes, or only to 8.
template <Scope S> static void count_copies(const char *scope, int threads, size_t count_words)
{
    for (int form = 0; form < 4; form++) {
        Arrays arrays;
        int to = form % 2, from = form / 2, unit = to == from ? 16 : 8;
        Memory at = {arrays.dest.get() + to, arrays.source.get() + from, 1 - shmem_my_pe()};
        counting("%s, words %d to %d", scope, from, to);
        Counts counts = count([&] { put_words<S><<<1, threads>>>(at, count_words); });
        std::vector<uint64_t> found = arrays.dest.read();
        for (size_t i = 0; i < words; i++)
            CHECK_EQUAL(found[i], i - to < count_words ? i - to + from + 1 : 0);
        // Four units for each thread at a time, and a word at either end.
        size_t round = (size_t)4 * threads * unit;
        size_t rounds = (count_words * 8 + round - 1) / round + 2;
        AT_MOST(counts.load_rounds, rounds);
        AT_LEAST(counts.bytes_in_flight, round);
    }
}

CASE(copies)
{
    count_copies<THREAD>("a thread's 256 bytes", 1, 32);
    count_copies<WARP>("a warp's 7 KiB", 32, 896);
    count_copies<BLOCK>("a block's 60 KiB", 256, 7680);
}

// On nodes of 2 and 1 PEs. PE 0 sets `calls` signals on `target`, each behind so many puts.
template <class Work> static void count_sets(const char *name, int target, int puts, Work work)
{
    Arrays arrays;
    int me = shmem_my_pe();
    counting("%s to PE %d", name, target);
    Counts counts = count([&] { me == 0 ? work(arrays.towards(target)) : void(); });
    if (me == target)
        expect_counting_up(arrays.dest, calls);
    bool is_stored = target == 1 && counts.launches;
    EXACTLY(counts.network_operations, me == 0 && !is_stored ? (1 + puts) * calls : 0);
    EXACTLY(counts.commands, counts.launches && !is_stored ? (1 + puts) * calls : 0);
    EXACTLY(counts.active_messages, 0);
}

CASE(signals)
{
    for (int target = 1; target <= 2; target++) {
        count_sets("a kernel's set", target, 0, [](Memory at) { by_set<<<1, 1>>>(at); });
        count_sets("a kernel's put", target, 1, [](Memory at) { by_put_signal<<<1, 1>>>(at); });
        count_sets("a stream's set", target, 0, [](Memory at) {
            for (int i = 0; i < calls; i++)
                shmemx_signal_set_on_stream(at.dest + i, i + 1, at.peer, nullptr);
        });
        count_sets("the host's set", target, 0, [](Memory at) {
            for (int i = 0; i < calls; i++)
                shmem_signal_set(at.dest + i, i + 1, at.peer);
        });
        count_sets("the host's put", target, 1, [](Memory at) {
            uint64_t data[8] = {};
            for (int i = 0; i < calls; i++)
                shmem_uint64_put_signal(at.dest + calls, data, 8, at.dest + i, i + 1,
                                        SHMEM_SIGNAL_SET, at.peer);
        });
    }
}
