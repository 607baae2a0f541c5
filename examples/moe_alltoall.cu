// One mixture-of-experts layer, with both all-to-alls issued from kernels.
//   ferrycc moe_alltoall.cu -o moe && ferryrun -n 4 ./moe --help
//
// Expert e lives on PE e % pes. Each PE routes its tokens and puts a copy of each into the inbox of
// every chosen expert's PE. The experts work in place, the rows go back with a signal, and each
// token sums them with the router's weights. The host then checks every element.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <cuda_bf16.h>
#include <shmemg.h>

#include "moe_program.h"

constexpr int threads = 256, warps = threads / 32, pack_size = 8;

// A row is a token's values, padded to whole packs so that a thread moves 16 bytes at once.
struct alignas(16) Pack {
    __nv_bfloat16 value[pack_size];
};

// Travels with each row. `copy` is token * topk + k on the PE that sent it.
struct alignas(8) Label {
    int copy, expert;
};

struct Layer {
    int tokens, hidden, experts, topk;
    int packs;    // in a row
    int capacity; // rows that one PE can send to another

    // Symmetric.
    Pack *input;        // [tokens]
    Pack *inbox;        // [sender][capacity]
    Label *labels;      // [sender][capacity]
    uint64_t *arrived;  // [sender]: finished blocks in the high half, rows in the low
    Pack *results;      // [tokens][topk]
    uint64_t *returned; // [tokens]

    // Local.
    float *scores;  // [tokens][experts]
    float *weights; // [tokens][topk]
    float *output;  // [tokens][hidden]
    int *sent;      // [receiver], and last how many of them went by plain stores
};

// Kernels

// One warp picks a token's best experts, in order. The lower number wins a tie.
__device__ void route(const Layer &layer, int token, int *chosen)
{
    const float *scores = layer.scores + (size_t)token * layer.experts;
    int lane = (int)threadIdx.x, previous = -1;
    float ceiling = INFINITY, sum = 0, mine = 0;
    for (int k = 0; k < layer.topk; k++) {
        float best = -INFINITY;
        int winner = layer.experts;
        for (int expert = lane; expert < layer.experts; expert += 32) {
            float score = scores[expert];
            if (score > best && (score < ceiling || (score == ceiling && expert > previous)))
                best = score, winner = expert;
        }
        for (int distance = 16; distance; distance /= 2) {
            float score = __shfl_xor_sync(~0u, best, distance);
            int expert = __shfl_xor_sync(~0u, winner, distance);
            if (score > best || (score == best && expert < winner))
                best = score, winner = expert;
        }
        ceiling = best, previous = winner, sum += best;
        if (lane == k)
            chosen[k] = winner, mine = best;
    }
    if (lane < layer.topk)
        layer.weights[token * layer.topk + lane] = mine / sum;
}

// One warp sends one copy of a token.
__device__ void send_row(const Layer &layer, int token, Label label)
{
    int pes = shmemg_n_pes(), pe = label.expert % pes;
    size_t row = 0;
    if (threadIdx.x % 32 == 0) {
        row = (size_t)shmemg_my_pe() * layer.capacity + atomicAdd(&layer.sent[pe], 1);
        shmemg_putmem(&layer.labels[row], &label, sizeof(label), pe);
        if (shmemg_ptr(layer.inbox, pe) && pe != shmemg_my_pe())
            atomicAdd(&layer.sent[pes], 1);
    }
    row = __shfl_sync(~0u, row, 0);
    shmemg_putmem_nbi_htg(layer.inbox + row * layer.packs,
                          layer.input + (size_t)token * layer.packs, layer.packs * sizeof(Pack),
                          pe);
}

// A block for each token.
__global__ void dispatch(Layer layer)
{
    __shared__ int chosen[most_topk];
    int token = (int)blockIdx.x, pes = shmemg_n_pes();
    int copies = token < layer.tokens ? layer.topk : 0;
    if (copies && threadIdx.x < 32)
        route(layer, token, chosen);
    __syncthreads();
    for (int k = (int)threadIdx.x / 32; k < copies; k += warps)
        send_row(layer, token, {token * layer.topk + k, chosen[k]});

    // The fence keeps the counts behind the rows that they count.
    shmemg_fence_tg();
    for (int pe = (int)threadIdx.x; pe < pes; pe += threads) {
        uint64_t rows = 0;
        for (int k = 0; k < copies; k++)
            rows += chosen[k] % pes == pe;
        shmemg_uint64_atomic_add(&layer.arrived[shmemg_my_pe()], (1ull << 32) + rows, pe);
    }
}

__global__ void await_rows(Layer layer, uint64_t blocks)
{
    for (int sender = (int)threadIdx.x; sender < shmemg_n_pes(); sender += threads)
        shmemg_uint64_wait_until(&layer.arrived[sender], SHMEM_CMP_GE, blocks << 32);
}

// Deals the inbox's rows to the grid's warps, for `work(sender, label, row)`.
template <class Work> __device__ void each_row(const Layer &layer, Work work)
{
    int next = (int)(blockIdx.x * warps + threadIdx.x / 32);
    for (int sender = 0; sender < shmemg_n_pes(); sender++) {
        int rows = (int)(uint32_t)layer.arrived[sender];
        for (; next < rows; next += (int)gridDim.x * warps) {
            size_t row = (size_t)sender * layer.capacity + next;
            work(sender, layer.labels[row], layer.inbox + row * layer.packs);
        }
        next -= rows;
    }
}

// Stands in for the experts' networks: each has a shift and a scale of its own.
__global__ void run_experts(Layer layer)
{
    each_row(layer, [&](int, Label label, Pack *row) {
        float shift = (float)(label.expert % 17 - 8) / 8,
              scale = 1 + (float)(label.expert % 61) / 64;
        for (int i = (int)threadIdx.x % 32; i < layer.packs; i += 32) {
            Pack pack = row[i];
            for (__nv_bfloat16 &value : pack.value)
                value = __float2bfloat16((__bfloat162float(value) + shift) * scale);
            row[i] = pack;
        }
    });
}

__global__ void return_rows(Layer layer)
{
    each_row(layer, [&](int sender, Label label, Pack *row) {
        shmemg_putmem_signal_nbi_htg(
            layer.results + (size_t)label.copy * layer.packs, row, layer.packs * sizeof(Pack),
            &layer.returned[label.copy / layer.topk], 1, SHMEM_SIGNAL_ADD, sender);
    });
}

// A block for each token.
__global__ void combine(Layer layer)
{
    int token = (int)blockIdx.x;
    if (token >= layer.tokens)
        return;
    shmemg_uint64_wait_until_tg(&layer.returned[token], SHMEM_CMP_EQ, layer.topk);
    for (int i = (int)threadIdx.x; i < layer.packs; i += threads) {
        float sum[pack_size] = {};
        for (int copy = token * layer.topk; copy < (token + 1) * layer.topk; copy++) {
            Pack pack = layer.results[(size_t)copy * layer.packs + i];
            for (int j = 0; j < pack_size; j++)
                sum[j] += layer.weights[copy] * __bfloat162float(pack.value[j]);
        }
        for (int j = 0; j < pack_size; j++)
            if (i * pack_size + j < layer.hidden)
                layer.output[(size_t)token * layer.hidden + i * pack_size + j] = sum[j];
    }
}

// The host program

template <class T> static void symmetric(T *&pointer, size_t count)
{
    pointer = (T *)shmemg_malloc(std::max<size_t>(count, 1) * sizeof(T));
    if (!pointer)
        leave(1, "the GPU heap cannot hold this shape");
}

static Layer allocate(const Options &options)
{
    Layer layer = {};
    layer.tokens = options.tokens, layer.hidden = options.hidden;
    layer.experts = options.experts, layer.topk = options.topk;
    size_t tokens = layer.tokens, pes = shmem_n_pes();
    layer.packs = (layer.hidden + pack_size - 1) / pack_size;
    layer.capacity = layer.tokens * std::min(layer.topk, (layer.experts - 1) / (int)pes + 1);
    symmetric(layer.input, tokens * layer.packs);
    symmetric(layer.inbox, pes * layer.capacity * layer.packs);
    symmetric(layer.labels, pes * layer.capacity);
    symmetric(layer.arrived, pes);
    symmetric(layer.results, tokens * layer.topk * layer.packs);
    symmetric(layer.returned, tokens);
    local(layer.scores, tokens * layer.experts);
    local(layer.weights, tokens * layer.topk);
    local(layer.output, tokens * layer.hidden);
    local(layer.sent, pes + 1);
    return layer;
}

// Runs the layer once, and gives the milliseconds of dispatch and of combine.
static void run(const Layer &layer, const Batch &batch, float *output, float *times)
{
    size_t pes = shmem_n_pes(), tokens = layer.tokens;
    check(cudaMemcpy(layer.input, batch.input.data(), batch.input.size() * 2, cudaMemcpyDefault));
    check(cudaMemcpy(layer.scores, batch.scores.data(), batch.scores.size() * sizeof(float),
                     cudaMemcpyDefault));
    check(cudaMemset(layer.arrived, 0, pes * sizeof(uint64_t)));
    check(cudaMemset(layer.returned, 0, tokens * sizeof(uint64_t)));
    check(cudaMemset(layer.sent, 0, (pes + 1) * sizeof(int)));
    cudaEvent_t marks[4];
    for (cudaEvent_t &mark : marks)
        check(cudaEventCreate(&mark));
    check(cudaDeviceSynchronize());
    shmem_barrier_all();

    int blocks = std::max(layer.tokens, 1);
    check(cudaEventRecord(marks[0]));
    dispatch<<<blocks, threads>>>(layer);
    await_rows<<<1, threads>>>(layer, blocks);
    check(cudaEventRecord(marks[1]));
    run_experts<<<blocks, threads>>>(layer);
    check(cudaEventRecord(marks[2]));
    return_rows<<<blocks, threads>>>(layer);
    combine<<<blocks, threads>>>(layer);
    check(cudaEventRecord(marks[3]));
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    // Completes this PE's puts before it overwrites their source.
    shmem_barrier_all();

    check(
        cudaMemcpy(output, layer.output, tokens * layer.hidden * sizeof(float), cudaMemcpyDefault));
    check(cudaEventElapsedTime(&times[0], marks[0], marks[1]));
    check(cudaEventElapsedTime(&times[1], marks[2], marks[3]));
    for (cudaEvent_t mark : marks)
        check(cudaEventDestroy(mark));
}

// Sums the last iteration's rows over the job: those that stayed, were stored, and took a proxy.
static const long *count_paths(const Layer &layer)
{
    static long mine[3], total[3];
    std::vector<int> sent(shmem_n_pes() + 1);
    check(cudaMemcpy(sent.data(), layer.sent, sent.size() * sizeof(int), cudaMemcpyDefault));
    mine[0] = sent[shmem_my_pe()];
    mine[1] = sent.back();
    mine[2] = (long)layer.tokens * layer.topk - mine[0] - mine[1];
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, total, mine, 3);
    return total;
}

static void report(const Layer &layer, const Options &options, Times &times)
{
    const long *rows = count_paths(layer);
    if (shmem_my_pe() != 0)
        return;
    print_setting(options);
    printf("path:     %ld rows direct, %ld through the proxy, %ld to their own PE\n", rows[1],
           rows[2], rows[0]);
    print_outcome(options, times);
}

int main(int argc, char **argv)
{
    Options options = start(argc, argv, "moe_alltoall");
    Layer layer = allocate(options);

    std::vector<float> output((size_t)layer.tokens * layer.hidden);
    Times times;
    for (int iteration = 0; iteration < options.iters; iteration++) {
        float mine[2];
        Batch batch = make_batch(options, iteration);
        run(layer, batch, output.data(), mine);
        verify(options, batch, output.data(), iteration);
        times.add(mine);
    }
    report(layer, options, times);

    for (void *buffer : std::vector<void *>{layer.scores, layer.weights, layer.output, layer.sent})
        check(cudaFree(buffer));
    shmem_finalize();
    return 0;
}
