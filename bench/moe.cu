// Dispatch and combine, with fp8 out and bf16 back. Every expert returns its token, so each token
// has to come back as it left, times the sum of its weights.
#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include <cuda_bf16.h>
#include <cuda_fp8.h>
#include <ferry_moe.h>
#include <shmemg.h>

#include "../examples/moe_routing.h"
#include "bench.h"

constexpr size_t most_rounds = 1000;
constexpr float weight = 0.125f;

// Survives quantisation exactly, and up to 32 times its weighted value is exact in bf16.
__device__ static float element(int pe, size_t token, int i)
{
    unsigned mixed = ((unsigned)token * 7919u + (unsigned)i + (unsigned)pe * 40503u) * 2654435761u;
    return i % FERRY_MOE_GROUP == 0 ? 448 : (float)(mixed >> 29);
}

__host__ __device__ static size_t groups_of(int hidden)
{
    return (hidden + FERRY_MOE_GROUP - 1) / FERRY_MOE_GROUP;
}

// These three have a block for each token or row.

__global__ void make_tokens(__nv_bfloat16 *tokens, int hidden, int pe)
{
    size_t token = blockIdx.x;
    for (int i = (int)threadIdx.x; i < hidden; i += (int)blockDim.x)
        tokens[token * hidden + i] = __float2bfloat16(element(pe, token, i));
}

__global__ void widen_rows(__nv_bfloat16 *results, int hidden, const __nv_fp8_e4m3 *rows,
                           const float *scales)
{
    size_t first = (size_t)blockIdx.x * hidden;
    scales += blockIdx.x * groups_of(hidden);
    for (size_t i = threadIdx.x; i < (size_t)hidden; i += blockDim.x)
        results[first + i] = __float2bfloat16((float)rows[first + i] * scales[i / FERRY_MOE_GROUP]);
}

__global__ void count_wrong(const __nv_bfloat16 *output, moe_shape shape, const int32_t *ids,
                            int pe, int *wrong)
{
    size_t token = blockIdx.x;
    float weights = 0;
    for (int k = 0; k < shape.topk; k++)
        weights += ids[token * shape.topk + k] < 0 ? 0 : weight;
    for (int i = (int)threadIdx.x; i < shape.hidden; i += (int)blockDim.x)
        if (__bfloat162float(output[token * shape.hidden + i]) != weights * element(pe, token, i))
            atomicAdd(wrong, 1);
}

namespace
{

// The executor's threads take turns, so more of them would only walk a row in longer strides.
const int threads = built_for_executor ? 1 : 256;

Routing recorded;

void require(int result)
{
    if (result != FERRY_MOE_SUCCESS)
        give_up(ferry_moe_last_error());
}

struct Layer {
    ferry_moe_t moe = nullptr;
    ferry_moe_handle_t handle = nullptr;
    ferry_moe_dispatch_args_t dispatch = {};
    ferry_moe_combine_args_t combine = {};
    void *lent = nullptr; // decode's results, which the network can read
    size_t choices = 0;   // that this PE's tokens make
    std::vector<void *> arrays;

    template <class T> T *allocate(size_t count, const T *contents = nullptr)
    {
        void *array = nullptr;
        check(cudaMalloc(&array, std::max<size_t>(count, 1) * sizeof(T)));
        check(contents ? cudaMemcpy(array, contents, count * sizeof(T), cudaMemcpyDefault)
                       : cudaMemset(array, 0, count * sizeof(T)));
        arrays.push_back(array);
        return static_cast<T *>(array);
    }
};

int read_int(const int *on_device)
{
    int value = 0;
    check(cudaMemcpy(&value, on_device, sizeof(value), cudaMemcpyDefault));
    return value;
}

std::vector<int32_t> random_choices(int tokens)
{
    std::mt19937 random(shmem_my_pe());
    std::vector<int32_t> all(options.moe.experts), chosen;
    std::iota(all.begin(), all.end(), 0);
    for (int token = 0; token < tokens; token++) {
        std::shuffle(all.begin(), all.end(), random);
        chosen.insert(chosen.end(), all.begin(), all.begin() + options.moe.topk);
    }
    return chosen;
}

// Collective: room for the results of the PE that has the most.
void *symmetric_rows(int rows)
{
    static int mine, most;
    mine = std::max(rows, 1);
    shmem_sync_all();
    shmem_int_max_reduce(SHMEM_TEAM_WORLD, &most, &mine, 1);
    void *memory = shmemg_calloc((size_t)most * options.moe.hidden, sizeof(__nv_bfloat16));
    if (!memory)
        give_up("the GPU heap has no room for the experts' results");
    return memory;
}

Layer create(bool prefill)
{
    Layer layer;
    const size_t hidden = options.moe.hidden, topk = options.moe.topk;
    ferry_moe_shape_t shape = {};
    shape.size = sizeof(shape);
    shape.mode = prefill ? FERRY_MOE_PREFILL : FERRY_MOE_DECODE;
    shape.max_tokens = options.moe.tokens ? options.moe.tokens : prefill ? 4096 : 128;
    shape.hidden = options.moe.hidden;
    shape.experts = options.moe.experts, shape.topk = options.moe.topk;
    shape.channels = 1;
    require(ferry_moe_create(SHMEM_TEAM_WORLD, &shape, nullptr, 0, &layer.moe));
    require(ferry_moe_handle_create(layer.moe, 0, &layer.handle));

    size_t tokens = shape.max_tokens;
    int local = ferry_moe_local_experts(layer.moe, nullptr);
    ferry_moe_dispatch_args_t &out = layer.dispatch;
    out.size = sizeof(out);
    out.count = shape.max_tokens;
    std::vector<int32_t> ids =
        recorded.path ? recorded.batch(0, tokens) : random_choices(out.count);
    layer.choices = ids.size() - std::count(ids.begin(), ids.end(), -1);
    out.ids = layer.allocate(ids.size(), ids.data());
    out.offsets = layer.allocate<int32_t>(local + 1);
    require(ferry_moe_count(layer.handle, &out, nullptr));
    out.capacity = read_int(out.offsets + local);
    out.format = FERRY_MOE_E4M3_FP32;
    out.tokens = layer.allocate<__nv_bfloat16>(tokens * hidden);
    out.rows = layer.allocate<__nv_fp8_e4m3>((size_t)out.capacity * hidden);
    out.row_scales = layer.allocate<float>((size_t)out.capacity * groups_of(shape.hidden));
    make_tokens<<<out.count, threads>>>((__nv_bfloat16 *)out.tokens, shape.hidden, shmem_my_pe());

    ferry_moe_combine_args_t &back = layer.combine;
    back.size = sizeof(back);
    back.rows = prefill ? layer.allocate<__nv_bfloat16>((size_t)out.capacity * hidden)
                        : layer.lent = symmetric_rows(out.capacity);
    back.weights = layer.allocate(tokens * topk, std::vector(tokens * topk, weight).data());
    back.output = layer.allocate<__nv_bfloat16>(tokens * hidden);
    return layer;
}

struct Samples {
    std::vector<uint64_t> dispatch, combine, both;
};

// Rounds follow one another with no barrier, as a model's layers do.
Samples time_rounds(const Layer &layer, size_t rounds)
{
    std::vector<cudaEvent_t> marks(2 * rounds + 1);
    for (cudaEvent_t &mark : marks)
        check(cudaEventCreate(&mark));
    check(cudaDeviceSynchronize());
    shmem_barrier_all();
    check(cudaEventRecord(marks[0]));
    for (size_t i = 0; i < rounds; i++) {
        require(ferry_moe_dispatch(layer.handle, &layer.dispatch, nullptr));
        check(cudaEventRecord(marks[2 * i + 1]));
        require(ferry_moe_combine(layer.handle, &layer.combine, nullptr));
        check(cudaEventRecord(marks[2 * i + 2]));
    }
    check(cudaDeviceSynchronize());
    auto between = [&](size_t first, size_t last) {
        float milliseconds = 0;
        check(cudaEventElapsedTime(&milliseconds, marks[first], marks[last]));
        return (uint64_t)(milliseconds * 1e6);
    };
    Samples samples;
    for (size_t i = 0; i < 2 * rounds; i += 2) {
        samples.dispatch.push_back(between(i, i + 1));
        samples.combine.push_back(between(i + 1, i + 2));
        samples.both.push_back(between(i, i + 2));
    }
    for (cudaEvent_t mark : marks)
        check(cudaEventDestroy(mark));
    return samples;
}

// Runs one more round, with the experts, and checks the sum.
void verify(Layer &layer)
{
    const ferry_moe_dispatch_args_t &out = layer.dispatch;
    int *wrong = layer.allocate<int>(1);
    check(cudaMemset(out.rows, 0, (size_t)out.capacity * options.moe.hidden));
    check(cudaMemset(layer.combine.output, 0,
                     (size_t)out.count * options.moe.hidden * sizeof(__nv_bfloat16)));
    require(ferry_moe_dispatch(layer.handle, &out, nullptr));
    if (out.capacity)
        widen_rows<<<out.capacity, threads>>>((__nv_bfloat16 *)layer.combine.rows,
                                              options.moe.hidden, (const __nv_fp8_e4m3 *)out.rows,
                                              (const float *)out.row_scales);
    require(ferry_moe_combine(layer.handle, &layer.combine, nullptr));
    count_wrong<<<out.count, threads>>>((const __nv_bfloat16 *)layer.combine.output, options.moe,
                                        (const int32_t *)out.ids, shmem_my_pe(), wrong);
    check(cudaGetLastError());
    if (read_int(wrong))
        give_up("a token came back changed");
}

ferry_moe_counters_t counters_of(const Layer &layer)
{
    ferry_moe_counters_t counters = {};
    counters.size = sizeof(counters);
    require(ferry_moe_get_counters(layer.moe, &counters));
    return counters;
}

} // namespace

bool prepare_moe()
{
    recorded.path = options.moe.routing;
    if (!recorded.path)
        return true;
    if (!recorded.load("ferry-bench", options.moe.experts, options.moe.topk))
        return false;
    if (shmem_my_pe() == 0 && !options.json)
        recorded.print();
    return true;
}

moe_figures measure_moe(bool prefill, double seconds)
{
    const int hidden = options.moe.hidden;
    Layer layer = create(prefill);
    // The first two rounds connect, and touch both halves of the buffers.
    size_t rounds = samples_within(seconds, time_rounds(layer, 2).both[1], most_rounds);
    ferry_moe_counters_t before = counters_of(layer);
    Samples samples = time_rounds(layer, rounds);
    ferry_moe_counters_t after = counters_of(layer);
    verify(layer);

    double choices = job_total(layer.choices) / shmem_n_pes();
    moe_phase out = {slowest_latency(samples.dispatch.data(), rounds),
                     choices * (double)(hidden + groups_of(hidden) * sizeof(float)),
                     job_total(after.dispatch_bytes - before.dispatch_bytes) / (double)rounds};
    moe_phase back = {slowest_latency(samples.combine.data(), rounds),
                      choices * hidden * sizeof(__nv_bfloat16),
                      job_total(after.combine_bytes - before.combine_bytes) / (double)rounds};
    moe_phase both = {slowest_latency(samples.both.data(), rounds), out.row_bytes + back.row_bytes,
                      out.wire_bytes + back.wire_bytes};
    moe_phase lent = back;
    if (!prefill) {
        layer.combine.zero_copy = 1;
        lent.latency = slowest_latency(time_rounds(layer, rounds).combine.data(), rounds);
        verify(layer);
    }
    require(ferry_moe_destroy(layer.moe));
    shmemg_free(layer.lent);
    for (void *array : layer.arrays)
        check(cudaFree(array));
    return {out, back, both, lent};
}
