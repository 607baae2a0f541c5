// Counts what the calls on streams cost: launches, blocks, loads in flight and calls of the driver.
// The stand-in's option `wide` gives the grids that an H100 gets.
#include <dlfcn.h>
#include <vector>

#include <ferry/proxy.h>
#include <shmemg.h>
#include <shmemx.h>

#include "counts.h"

namespace
{

constexpr size_t KIB = 1 << 10, MIB = 1 << 20;
constexpr int multiprocessors = 132, hardware_queues = 8;

// Word i of a PE's source is value(pe, i).
struct Job {
    int me = shmem_my_pe(), n = shmem_n_pes(), left = (me + n - 1) % n, right = (me + 1) % n;
    size_t words;
    uint64_t *source, *dest, *signal;
    cudaStream_t stream = nullptr;

    static uint64_t value(int pe, size_t i)
    {
        return 1 + i + ((uint64_t)pe << 32);
    }

    static uint64_t *zeros(size_t count)
    {
        return static_cast<uint64_t *>(shmemg_calloc(count, sizeof(uint64_t)));
    }

    explicit Job(size_t bytes)
        : words(bytes / sizeof(uint64_t)), source(zeros(words)), dest(zeros(words)),
          signal(zeros(1))
    {
        std::vector<uint64_t> values(words);
        for (size_t i = 0; i < words; i++)
            values[i] = value(me, i);
        CHECK_EQUAL(cudaMemcpy(source, values.data(), bytes, cudaMemcpyDefault), cudaSuccess);
        CHECK_EQUAL(cudaStreamCreate(&stream), cudaSuccess);
    }

    ~Job()
    {
        CHECK_EQUAL(cudaStreamDestroy(stream), cudaSuccess);
        for (uint64_t *block : {signal, dest, source})
            shmemg_free(block);
    }

    // Checks that word i of `dest` is wanted(i), and clears it.
    template <class Wanted> void expect(Wanted wanted) const
    {
        std::vector<uint64_t> found(words);
        size_t bytes = words * sizeof(uint64_t);
        CHECK_EQUAL(cudaMemcpy(found.data(), dest, bytes, cudaMemcpyDefault), cudaSuccess);
        for (size_t i = 0; i < words; i++)
            CHECK_EQUAL(found[i], wanted(i));
        CHECK_EQUAL(cudaMemset(dest, 0, bytes), cudaSuccess);
    }

    void expect_source_of(int pe) const
    {
        expect([&](size_t i) { return value(pe, i); });
    }

    void expect_sums() const
    {
        expect([&](size_t i) { return n * (1 + i) + ((uint64_t)(n * (n - 1) / 2) << 32); });
    }

    // Block `from` of `dest` came from that PE's source, where it began at word `first`.
    void expect_blocks(size_t first) const
    {
        expect([&](size_t i) { return value((int)(i / (words / n)), first + i % (words / n)); });
    }

    void sum() const
    {
        shmemx_uint64_sum_reduce_on_stream(SHMEM_TEAM_WORLD, dest, source, words, stream);
    }
};

// A grid that waits has several blocks. But one on each hardware queue of each PE that shares the
// GPU must not take more multiprocessors than there are.
void check_waiting_grid(const Counts &counts)
{
    const char *setting = getenv("CUDA_DEVICE_MAX_CONNECTIONS");
    int queues = setting ? (int)strtol(setting, nullptr, 10) : hardware_queues;
    EXACTLY(counts.launches, 1);
    EXACTLY(counts.commands, 0);
    int limit = multiprocessors / ferry_gpu_sharers() / queues;
    EXACTLY(counts.blocks, limit);
}

void check_wide(const Counts &counts, int launches)
{
    EXACTLY(counts.launches, launches);
    EXACTLY(counts.blocks, 2 * multiprocessors);
    AT_LEAST(counts.bytes_in_flight, MIB);
}

// By name, or of all functions. The runner has its own stand-in, beside the one that is preloaded.
long driver_calls(const char *name)
{
    static void *calls =
        dlsym(dlopen("libferry_ptx.so.1", RTLD_NOW | RTLD_NOLOAD), "standin_calls");
    return reinterpret_cast<long (*)(const char *)>(calls)(name);
}

template <class Call> void check_fixed_cost(const char *name, Call call)
{
    counting("%s", name);
    long calls = 0, waits = 0;
    count(call);
    Counts counts = count([&] {
        calls = -driver_calls(nullptr), waits = -driver_calls("cuStreamWaitEvent");
        call();
        calls += driver_calls(nullptr), waits += driver_calls("cuStreamWaitEvent");
    });
    EXACTLY(calls, 8);
    EXACTLY(waits, 0);
    EXACTLY(counts.launches, 1);
    AT_MOST(counts.parameter_bytes, 512);
}

} // namespace

CASE(collectives)
{
    Job job(MIB);
    size_t each = job.words / job.n;
    counting("a sum of 1 MiB");
    check_waiting_grid(count([&] { job.sum(); }));
    job.expect_sums();

    counting("an all-to-all of 1 MiB");
    check_waiting_grid(count([&] {
        shmemx_uint64_alltoall_on_stream(SHMEM_TEAM_WORLD, job.dest, job.source, each, job.stream);
    }));
    job.expect_blocks(job.me * each);

    counting("a collect of 1 MiB");
    check_waiting_grid(count([&] {
        shmemx_uint64_collect_on_stream(SHMEM_TEAM_WORLD, job.dest, job.source, each, job.stream);
    }));
    job.expect_blocks(0);

    counting("an uneven all-to-all of 1 MiB");
    size_t *offsets = nullptr;
    CHECK_EQUAL(cudaMallocManaged(&offsets, 2 * job.n * sizeof(size_t)), cudaSuccess);
    size_t *sizes = offsets + job.n;
    for (int pe = 0; pe < job.n; pe++)
        offsets[pe] = pe * (sizes[pe] = MIB / job.n);
    check_waiting_grid(count([&] {
        shmemx_alltoallmem_uneven_on_stream(SHMEM_TEAM_WORLD, job.dest, offsets, sizes, job.source,
                                            offsets, sizes, job.stream);
    }));
    job.expect_blocks(job.me * each);
    CHECK_EQUAL(cudaFree(offsets), cudaSuccess);
}

CASE(width)
{
    Job job(8 * MIB);
    counting("a put of 8 MiB");
    check_wide(count([&] {
                   shmemx_uint64_put_on_stream(job.dest, job.source, job.words, job.right,
                                               job.stream);
               }),
               1);
    job.expect_source_of(job.left);

    counting("a get of 8 MiB");
    check_wide(count([&] {
                   shmemx_uint64_get_on_stream(job.dest, job.source, job.words, job.right,
                                               job.stream);
               }),
               1);
    job.expect_source_of(job.right);

    counting("a put of 8 MiB with a signal");
    check_wide(count([&] {
                   shmemx_uint64_put_signal_on_stream(job.dest, job.source, job.words, job.signal,
                                                      1, SHMEM_SIGNAL_ADD, job.right, job.stream);
               }),
               1);
    job.expect_source_of(job.left);
    CHECK_EQUAL(shmem_uint64_g(job.signal, job.me), 1);

    counting("a broadcast of 8 MiB");
    Counts counts = count([&] {
        shmemx_uint64_broadcast_on_stream(SHMEM_TEAM_WORLD, job.dest, job.source, job.words, 0,
                                          job.stream);
    });
    if (job.me == 0)
        check_wide(counts, 2);
    job.expect_source_of(0);
}

// Each of the kernel's trips to the host ends with a system fence, as do the claim and the release
// of its slot.
CASE(messages)
{
    Job job(8 * MIB);
    uint64_t *ordinary = nullptr;
    CHECK_EQUAL(cudaMalloc(&ordinary, 8 * MIB), cudaSuccess);
    CHECK_EQUAL(cudaMemcpy(ordinary, job.source, 8 * MIB, cudaMemcpyDefault), cudaSuccess);
    for (uint64_t *source : {job.source, ordinary}) {
        counting("a message of 8 MiB from %s memory", source == ordinary ? "other" : "symmetric");
        Counts counts = count([&] {
            shmemx_group_start();
            shmemx_msg_send_on_stream(source, 8 * MIB, 0, job.right, job.stream);
            shmemx_msg_recv_on_stream(job.dest, 8 * MIB, 0, job.left, nullptr, job.stream);
            shmemx_group_end();
        });
        // A send from other memory has launches of its own, and the receive's find nothing to do.
        check_wide(counts, source == ordinary ? 5 : 3);
        AT_MOST(counts.system_fences - 3, 1);
        job.expect_source_of(job.left);
    }
    CHECK_EQUAL(cudaFree(ordinary), cudaSuccess);
}

// Each message in turn is the longest, whose copy alone can have that much in flight.
CASE(message_group)
{
    constexpr int messages = 3;
    Job job(8 * MIB);
    for (int longest = 0; longest < messages; longest++) {
        counting("a group of messages of 1 MiB, in which number %d has 6 MiB", longest);
        Counts counts = count([&] {
            size_t at = 0;
            shmemx_group_start();
            for (int tag = 0; tag < messages; tag++) {
                size_t bytes = tag == longest ? 6 * MIB : MIB;
                shmemx_msg_send_on_stream(job.source + at, bytes, tag, job.right, job.stream);
                shmemx_msg_recv_on_stream(job.dest + at, bytes, tag, job.left, nullptr, job.stream);
                at += bytes / sizeof(uint64_t);
            }
            shmemx_group_end();
        });
        check_wide(counts, 1 + 2 * messages);
        AT_LEAST(counts.bytes_in_flight, 4 * MIB);
        job.expect_source_of(job.left);
    }
}

CASE(team_of_one)
{
    Job job(8 * MIB);
    counting("a sum of 8 MiB");
    Counts counts = count([&] { job.sum(); });
    check_wide(counts, 1);
    AT_MOST(counts.system_fences, 1);
    AT_MOST(counts.gpu_fences, 0);
    job.expect_sums();
}

// The NIC cannot reach the heap, so the payload is copied out of it in pieces.
CASE(messages_between_nodes)
{
    Job job(8 * MIB);
    Counts counts = count([&] {
        if (job.me == 0)
            shmemx_msg_recv_on_stream(job.dest, 8 * MIB, 0, 1, nullptr, job.stream);
        else
            shmemx_msg_send_on_stream(job.source, 8 * MIB, 0, 0, job.stream);
    });
    AT_MOST(counts.system_fences - 3, job.me == 0 ? 4 : 0);
    if (job.me == 0)
        job.expect_source_of(1);
}

CASE(fixed_cost)
{
    Job job(4 * KIB);
    check_fixed_cost("a barrier", [&] { shmemx_barrier_all_on_stream(job.stream); });
    check_fixed_cost("a sum of 4 KiB", [&] { job.sum(); });
    job.expect_sums();
    auto put = [&] { shmemx_uint64_put_on_stream(job.dest, job.source, 1, job.right, job.stream); };
    check_fixed_cost("a put of 8 bytes", put);
    AT_MOST(count(put).load_rounds, 1);
    job.expect([&](size_t i) { return i ? 0 : Job::value(job.left, 0); });
}
