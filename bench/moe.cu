// Dispatch and combine at DeepSeek-V3's shape, with fp8 out and bf16 back. Every expert returns its
// token, so each token has to come back as it left.
#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include <cuda_bf16.h>
#include <cuda_fp8.h>
#include <ferry_moe.h>

#include "bench.h"

constexpr int hidden = 7168, experts = 256, topk = 8, groups = hidden / FERRY_MOE_GROUP;
constexpr size_t most_rounds = 1000;

// Survives quantisation exactly, and so do its sums in eighths.
__device__ static float element(int pe, int token, int i)
{
    unsigned mixed = ((unsigned)(token * hidden + i) + (unsigned)pe * 40503u) * 2654435761u;
    return i % FERRY_MOE_GROUP == 0 ? 448 : (float)(mixed >> 28);
}

// These three have a block for each token or row.

__global__ void make_tokens(__nv_bfloat16 *tokens, int pe)
{
    for (int token = (int)blockIdx.x, i = (int)threadIdx.x; i < hidden; i += (int)blockDim.x)
        tokens[(size_t)token * hidden + i] = __float2bfloat16(element(pe, token, i));
}

__global__ void widen_rows(__nv_bfloat16 *results, const __nv_fp8_e4m3 *rows, const float *scales)
{
    size_t first = (size_t)blockIdx.x * hidden;
    for (size_t i = first + threadIdx.x; i < first + hidden; i += blockDim.x)
        results[i] = __float2bfloat16((float)rows[i] * scales[i / FERRY_MOE_GROUP]);
}

__global__ void count_wrong(const __nv_bfloat16 *output, int pe, int *wrong)
{
    for (int token = (int)blockIdx.x, i = (int)threadIdx.x; i < hidden; i += (int)blockDim.x)
        if (__bfloat162float(output[(size_t)token * hidden + i]) != element(pe, token, i))
            atomicAdd(wrong, 1);
}

namespace
{

// The executor's threads take turns, so more of them would only walk a row in longer strides.
const int threads = kernels_run_on_cpu ? 1 : 256;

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
    std::vector<int32_t> all(experts), chosen;
    std::iota(all.begin(), all.end(), 0);
    for (int token = 0; token < tokens; token++) {
        std::shuffle(all.begin(), all.end(), random);
        chosen.insert(chosen.end(), all.begin(), all.begin() + topk);
    }
    return chosen;
}

Layer create(bool prefill)
{
    Layer layer;
    ferry_moe_shape_t shape = {};
    shape.size = sizeof(shape);
    shape.mode = prefill ? FERRY_MOE_PREFILL : FERRY_MOE_DECODE;
    shape.max_tokens = prefill ? 4096 : 128;
    shape.hidden = hidden, shape.experts = experts, shape.topk = topk;
    shape.channels = 1;
    require(ferry_moe_create(SHMEM_TEAM_WORLD, &shape, nullptr, 0, &layer.moe));
    require(ferry_moe_handle_create(layer.moe, 0, &layer.handle));

    size_t tokens = shape.max_tokens;
    int local = ferry_moe_local_experts(layer.moe, nullptr);
    ferry_moe_dispatch_args_t &out = layer.dispatch;
    out.size = sizeof(out);
    out.count = shape.max_tokens;
    out.ids = layer.allocate(tokens * topk, random_choices(out.count).data());
    out.offsets = layer.allocate<int32_t>(local + 1);
    require(ferry_moe_count(layer.handle, &out, nullptr));
    out.capacity = read_int(out.offsets + local);
    out.format = FERRY_MOE_E4M3_FP32;
    out.tokens = layer.allocate<__nv_bfloat16>(tokens * hidden);
    out.rows = layer.allocate<__nv_fp8_e4m3>((size_t)out.capacity * hidden);
    out.row_scales = layer.allocate<float>((size_t)out.capacity * groups);
    make_tokens<<<out.count, threads>>>((__nv_bfloat16 *)out.tokens, shmem_my_pe());

    ferry_moe_combine_args_t &back = layer.combine;
    back.size = sizeof(back);
    back.rows = layer.allocate<__nv_bfloat16>((size_t)out.capacity * hidden);
    back.weights = layer.allocate(tokens * topk, std::vector(tokens * topk, 1.0f / topk).data());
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

// Runs the experts on what the last dispatch delivered, and checks the sum.
void verify(Layer &layer)
{
    const ferry_moe_dispatch_args_t &out = layer.dispatch;
    int *wrong = layer.allocate<int>(1);
    if (out.capacity)
        widen_rows<<<out.capacity, threads>>>((__nv_bfloat16 *)layer.combine.rows,
                                              (const __nv_fp8_e4m3 *)out.rows,
                                              (const float *)out.row_scales);
    require(ferry_moe_combine(layer.handle, &layer.combine, nullptr));
    count_wrong<<<out.count, threads>>>((const __nv_bfloat16 *)layer.combine.output, shmem_my_pe(),
                                        wrong);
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

moe_figures measure_moe(bool prefill, double seconds)
{
    Layer layer = create(prefill);
    // The first two rounds connect, and touch both halves of the buffers.
    size_t rounds = samples_within(seconds, time_rounds(layer, 2).both[1], most_rounds);
    ferry_moe_counters_t before = counters_of(layer);
    check(cudaMemset(layer.dispatch.rows, 0, (size_t)layer.dispatch.capacity * hidden));
    Samples samples = time_rounds(layer, rounds);
    ferry_moe_counters_t after = counters_of(layer);
    verify(layer);

    double choices = (double)layer.dispatch.count * topk;
    moe_phase out = {slowest_latency(samples.dispatch.data(), rounds),
                     choices * (hidden + groups * sizeof(float)),
                     job_total(after.dispatch_bytes - before.dispatch_bytes) / (double)rounds};
    moe_phase back = {slowest_latency(samples.combine.data(), rounds),
                      choices * hidden * sizeof(__nv_bfloat16),
                      job_total(after.combine_bytes - before.combine_bytes) / (double)rounds};
    moe_phase both = {slowest_latency(samples.both.data(), rounds), out.row_bytes + back.row_bytes,
                      out.wire_bytes + back.wire_bytes};
    require(ferry_moe_destroy(layer.moe));
    for (void *array : layer.arrays)
        check(cudaFree(array));
    return {out, back, both};
}
