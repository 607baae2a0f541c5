// Calls on a stream. Every PE makes each, and a transfer or a message goes to the next PE.
#include <algorithm>
#include <vector>

#include <shmemg.h>
#include <shmemx.h>

#include "bench.h"

namespace
{

constexpr size_t calls_in_sample = 4;
// A reduction of this many PEs' values is still exact in bfloat16.
constexpr size_t most_adders = 80;

// Both arrays have `length` floats, which are a block for each PE.
struct Arrays {
    float *dest, *source;
    size_t *offsets, *sizes; // of the blocks, in bytes
    size_t block, length;
    size_t me, pes;
    cudaStream_t stream;

    int next() const
    {
        return (int)((me + 1) % pes);
    }

    size_t previous() const
    {
        return (me + pes - 1) % pes;
    }
};

// As a float it has the bits of a bfloat16 zero, and then of the same value in bfloat16.
float value_of(size_t pe, size_t i)
{
    return pe < most_adders ? (float)((pe + i % 7) % 4) : 0;
}

float sum_of(size_t pes, size_t i)
{
    float sum = 0;
    for (size_t pe = 0; pe < pes; pe++)
        sum += value_of(pe, i);
    return sum;
}

float nothing(const Arrays &, size_t)
{
    return 0;
}

float from_previous(const Arrays &at, size_t i)
{
    return value_of(at.previous(), i);
}

float summed(const Arrays &at, size_t i)
{
    return sum_of(at.pes, i);
}

float collected(const Arrays &at, size_t i)
{
    return value_of(i / at.block, i % at.block);
}

float exchanged(const Arrays &at, size_t i)
{
    return value_of(i / at.block, at.me * at.block + i % at.block);
}

void send_and_receive(const Arrays &at)
{
    size_t bytes = at.length * sizeof(float);
    shmemx_group_start();
    shmemx_msg_send_on_stream(at.source, bytes, 0, at.next(), at.stream);
    shmemx_msg_recv_on_stream(at.dest, bytes, 0, (int)at.previous(), nullptr, at.stream);
    shmemx_group_end();
}

struct Operation {
    const char *name;
    void (*queue)(const Arrays &at);
    float (*expected)(const Arrays &at, size_t i); // in dest
};

#define QUEUE(call, ...) [](const Arrays &at) { shmemx_##call##_on_stream(__VA_ARGS__, at.stream); }
#define COLLECTIVE(call, ...) QUEUE(call, SHMEM_TEAM_WORLD, at.dest, __VA_ARGS__)

const Operation operations[] = {
    {"barrier", QUEUE(team_barrier, SHMEM_TEAM_WORLD), nothing},
    {"put", QUEUE(float_put, at.dest, at.source, at.length, at.next()), from_previous},
    {"message", send_and_receive, from_previous},
    {"put of every other float",
     QUEUE(float_iput, at.dest, at.source, 2, 2, at.length / 2, at.next()),
     [](const Arrays &at, size_t i) { return i % 2 ? 0 : from_previous(at, i); }},
    {"get of every other float",
     QUEUE(float_iget, at.dest, at.source, 2, 2, at.length / 2, at.next()),
     [](const Arrays &at, size_t i) { return i % 2 ? 0 : value_of((size_t)at.next(), i); }},
    {"float sum", COLLECTIVE(float_sum_reduce, at.source, at.length), summed},
    {"bfloat16 sum", COLLECTIVE(bfloat16_sum_reduce, at.source, 2 * at.length), summed},
    {"float scan", COLLECTIVE(float_sum_inscan, at.source, at.length),
     [](const Arrays &at, size_t i) { return sum_of(at.me + 1, i); }},
    {"collect", COLLECTIVE(float_collect, at.source, at.block), collected},
    {"all-to-all", COLLECTIVE(float_alltoall, at.source, at.block), exchanged},
    {"uneven all-to-all",
     COLLECTIVE(alltoallmem_uneven, at.offsets, at.sizes, at.source, at.offsets, at.sizes),
     exchanged},
};

template <class T, class Element> T *upload(size_t count, Element element)
{
    std::vector<T> values(count);
    for (size_t i = 0; i < count; i++)
        values[i] = element(i);
    auto *array = static_cast<T *>(shmemg_malloc(count * sizeof(T)));
    if (!array)
        give_up("the GPU heap is too small");
    check(cudaMemcpy(array, values.data(), count * sizeof(T), cudaMemcpyHostToDevice));
    return array;
}

Arrays allocate(size_t bytes)
{
    Arrays at = {};
    at.me = (size_t)shmem_my_pe();
    at.pes = (size_t)shmem_n_pes();
    // Whole units of 16 bytes.
    at.block = std::max<size_t>(1, bytes / 16 / at.pes) * 16 / sizeof(float);
    at.length = at.block * at.pes;
    at.dest = upload<float>(at.length, [](size_t) { return 0.0F; });
    at.source = upload<float>(at.length, [&](size_t i) { return value_of(at.me, i); });
    at.offsets = upload<size_t>(at.pes, [&](size_t pe) { return pe * at.block * sizeof(float); });
    at.sizes = upload<size_t>(at.pes, [&](size_t) { return at.block * sizeof(float); });
    check(cudaStreamCreate(&at.stream));
    check(cudaDeviceSynchronize());
    shmem_barrier_all();
    return at;
}

// Nanoseconds for each call, with its share of a quiet.
uint64_t sample(const Operation &operation, const Arrays &at, cudaEvent_t start, cudaEvent_t end)
{
    shmemx_barrier_all_on_stream(at.stream);
    check(cudaEventRecord(start, at.stream));
    for (size_t call = 0; call < calls_in_sample; call++)
        operation.queue(at);
    shmemx_quiet_on_stream(at.stream);
    check(cudaEventRecord(end, at.stream));
    check(cudaEventSynchronize(end));
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start, end));
    return (uint64_t)(milliseconds * 1e6 / calls_in_sample);
}

void check_and_free(const Operation &operation, const Arrays &at)
{
    shmem_barrier_all();
    std::vector<float> found(at.length);
    check(cudaMemcpy(found.data(), at.dest, at.length * sizeof(float), cudaMemcpyDeviceToHost));
    for (size_t i = 0; i < at.length; i++)
        if (found[i] != operation.expected(at, i))
            give_up("a stream call's result is wrong");
    for (void *array : {(void *)at.dest, (void *)at.source, (void *)at.offsets, (void *)at.sizes})
        shmemg_free(array);
    check(cudaStreamDestroy(at.stream));
}

} // namespace

const char *stream_operation_name(size_t index)
{
    return index < std::size(operations) ? operations[index].name : nullptr;
}

latency measure_stream(size_t index, size_t bytes, double seconds)
{
    const Operation &operation = operations[index];
    const Arrays at = allocate(bytes);
    cudaEvent_t start, end;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&end));
    uint64_t first_ns = calls_in_sample * sample(operation, at, start, end);
    std::vector<uint64_t> samples(samples_within(seconds, first_ns, MOST_SAMPLES));
    for (uint64_t &ns : samples)
        ns = sample(operation, at, start, end);
    check(cudaEventDestroy(start));
    check(cudaEventDestroy(end));
    check_and_free(operation, at);
    latency result = slowest_latency(samples.data(), samples.size());
    result.direct = kernels_map_every_pe();
    return result;
}
