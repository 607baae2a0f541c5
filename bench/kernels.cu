// Operations that kernels issue, on the GPU heap.
#include <cstddef>
#include <numeric>
#include <vector>

#include <shmemg.h>

#include "bench.h"

#ifdef __FERRY_CPU__
const bool built_for_executor = true;
#else
const bool built_for_executor = false;
#endif

struct Memory {
    uint64_t *window, *source;
    outcome *result;
};

static Memory memory;

// Does operation i, and completes any but an ISSUE. Returns whether what it fetched is right.
__device__ static bool complete_one(const run &work, uint64_t *window, size_t i)
{
    size_t j = i % WINDOW_WORDS;
    switch (work.operation) {
    case GET:
        return shmemg_uint64_g(&window[j], work.target) == j + 1;
    case FETCH_ADD:
        return shmemg_uint64_atomic_fetch_add(&window[j], 1, work.target) == i / WINDOW_WORDS;
    case BARRIER:
        shmemg_barrier_all();
        return true;
    case ISSUE:
        shmemg_uint64_p(&window[j], j + 1, work.target);
        return true;
    case PUT:
        shmemg_uint64_p(&window[j], j + 1, work.target);
        break;
    case ADD:
        shmemg_uint64_atomic_add(&window[j], 1, work.target);
        break;
    default:
        break;
    }
    shmemg_quiet();
    return true;
}

__global__ void one_by_one(run work, Memory at)
{
    uint64_t before = ferry_device::arch::nanoseconds(), wrong = 0;
    for (size_t i = 0, sample = 0, due = work.batch; i < work.count;) {
        wrong += !complete_one(work, at.window, i);
        if (++i < due)
            continue;
        uint64_t after = ferry_device::arch::nanoseconds();
        at.result->batch_ns[sample++] = after - before;
        before = after;
        if (work.operation == ISSUE) {
            // So that no batch waits for room in the ring.
            shmemg_quiet();
            before = ferry_device::arch::nanoseconds();
        }
        due += work.batch;
    }
    at.result->wrong = wrong;
}

template <operation Operation> __global__ void stream_words(run work, Memory at)
{
    size_t threads = (size_t)gridDim.x * blockDim.x;
    for (size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x; i < work.count; i += threads) {
        size_t j = i % WINDOW_WORDS;
        if (Operation == PUT)
            shmemg_uint64_p(&at.window[j], j + 1, work.target);
        else
            shmemg_uint64_atomic_add(&at.window[j], 1, work.target);
    }
    shmemg_quiet_tg();
}

template <scope Scope> __global__ void stream_pieces(run work, Memory at)
{
    size_t width = Scope == THREAD ? 1 : Scope == WARP ? 32 : blockDim.x;
    size_t groups = (size_t)gridDim.x * blockDim.x / width, piece = work.bytes / sizeof(uint64_t);
    size_t first = ((size_t)blockIdx.x * blockDim.x + threadIdx.x) / width;
    for (size_t i = first; i < work.count; i += groups) {
        size_t j = i % (WINDOW_WORDS / piece) * piece;
        if (Scope == THREAD)
            shmemg_putmem_nbi(&at.window[j], &at.source[j], work.bytes, work.target);
        else if (Scope == WARP)
            shmemg_putmem_nbi_htg(&at.window[j], &at.source[j], work.bytes, work.target);
        else
            shmemg_putmem_nbi_tg(&at.window[j], &at.source[j], work.bytes, work.target);
    }
    shmemg_quiet_tg();
}

// Atomics can take the proxy where puts do not, which only the library's own state tells.
__global__ void find_path(run work, Memory at)
{
    const ferry_device::Route route(FERRY_CALL, SHMEM_DEVICE_CTX_DEFAULT, work.target);
    ferry_device::Target target = route.locate(at.window, 1);
    bool atomic = work.operation == ADD || work.operation == FETCH_ADD;
    at.result->direct =
        (atomic ? route.direct_atomic<char>(target) : route.direct(target)) != nullptr;
}

bool kernels_map_every_pe()
{
    run work = {};
    uint64_t direct = 1;
    for (; direct && work.target < shmem_n_pes(); work.target++) {
        find_path<<<1, 1>>>(work, memory);
        check(cudaMemcpy(&direct, &memory.result->direct, sizeof(direct), cudaMemcpyDeviceToHost));
    }
    return largest(!direct) == 0;
}

static void start()
{
    int gpus = 0;
    if (cudaGetDeviceCount(&gpus) == cudaSuccess && gpus > 0)
        check(cudaSetDevice(shmem_my_pe() % gpus));
    memory.window = static_cast<uint64_t *>(shmemg_malloc(WINDOW_BYTES));
    memory.source = static_cast<uint64_t *>(shmemg_malloc(WINDOW_BYTES));
    if (!memory.window || !memory.source)
        give_up("the GPU heap is too small");
    check(cudaMalloc((void **)&memory.result, sizeof(outcome)));
    check(cudaMemset(memory.result, 0, sizeof(outcome)));
    std::vector<uint64_t> words(WINDOW_WORDS);
    number_words(words.data());
    check(cudaMemcpy(memory.source, words.data(), WINDOW_BYTES, cudaMemcpyHostToDevice));
}

static void write_window(const uint64_t *words)
{
    check(cudaMemcpy(memory.window, words, WINDOW_BYTES, cudaMemcpyHostToDevice));
    check(cudaDeviceSynchronize());
}

static void read_window(uint64_t *words)
{
    check(cudaMemcpy(words, memory.window, WINDOW_BYTES, cudaMemcpyDeviceToHost));
}

static void issue(const run *work, outcome *result)
{
    void (*const by_scope[])(run, Memory) = {stream_pieces<THREAD>, stream_pieces<WARP>,
                                             stream_pieces<BLOCK>};
    void (*kernel)(run, Memory) = by_scope[work->scope];
    if (work->batch)
        kernel = one_by_one;
    else if (work->operation == PUT)
        kernel = stream_words<PUT>;
    else if (work->operation == ADD)
        kernel = stream_words<ADD>;
    find_path<<<1, 1>>>(*work, memory);
    kernel<<<work->blocks, work->threads>>>(*work, memory);
    check(cudaGetLastError());
    size_t bytes = work->batch ? sizeof(outcome) : offsetof(outcome, batch_ns);
    check(cudaMemcpy(result, memory.result, bytes, cudaMemcpyDeviceToHost));
}

const origin from_kernel = {"kernel", start, write_window, read_window, issue};

// What MoE's decode sends between two PEs, in words: nearly every token with its scales and
// routing, and then half of the rows.
constexpr size_t tokens = 128, token_words = 940, rows = 512, row_words = 1792;
constexpr size_t round_words = tokens * token_words + rows * row_words;

struct Legs {
    uint64_t *inbox, *outbox, *flag;
};

// The puts, a fence and a flag go to the next PE, and the last one's are awaited.
__device__ static void run_leg(Legs at, size_t first, size_t count, size_t words, uint64_t stamp)
{
    int next = (shmemg_my_pe() + 1) % shmemg_n_pes();
    for (size_t i = threadIdx.x; i < count; i += blockDim.x)
        shmemg_uint64_put_nbi(at.inbox + first + i * words, at.outbox + first + i * words, words,
                              next);
    shmemg_fence_tg();
    if (threadIdx.x == 0)
        shmemg_uint64_p(at.flag, stamp, next);
    shmemg_uint64_wait_until_tg(at.flag, SHMEM_CMP_GE, stamp);
}

__global__ void decode_puts(Legs at, size_t rounds, outcome *result)
{
    for (size_t i = 0; i < rounds; i++) {
        uint64_t start = ferry_device::arch::nanoseconds();
        run_leg(at, 0, tokens, token_words, 2 * i + 1);
        run_leg(at, tokens * token_words, rows, row_words, 2 * i + 2);
        if (threadIdx.x == 0)
            result->batch_ns[i] = ferry_device::arch::nanoseconds() - start;
    }
    shmemg_quiet_tg();
    if (threadIdx.x == 0)
        result->direct = shmemg_ptr(at.inbox, (shmemg_my_pe() + 1) % shmemg_n_pes()) != nullptr;
}

static void run_decode_puts(Legs at, size_t rounds, outcome *result)
{
    check(cudaMemset(at.inbox, 0, round_words * sizeof(uint64_t)));
    check(cudaMemset(at.flag, 0, sizeof(uint64_t)));
    check(cudaDeviceSynchronize());
    shmem_barrier_all();
    decode_puts<<<1, 32>>>(at, rounds, memory.result);
    check(cudaGetLastError());
    check(cudaMemcpy(result, memory.result, sizeof(outcome), cudaMemcpyDeviceToHost));
    shmem_barrier_all();
}

moe_phase measure_decode_puts(double seconds)
{
    static outcome result;
    constexpr size_t bytes = round_words * sizeof(uint64_t);
    auto *block = static_cast<uint64_t *>(shmemg_malloc(2 * bytes + sizeof(uint64_t)));
    if (!block)
        give_up("the GPU heap is too small");
    Legs at = {block, block + round_words, block + 2 * round_words};
    std::vector<uint64_t> sent(round_words), arrived(round_words);
    std::iota(sent.begin(), sent.end(), 1);
    check(cudaMemcpy(at.outbox, sent.data(), bytes, cudaMemcpyHostToDevice));

    run_decode_puts(at, 2, &result);
    size_t rounds = samples_within(seconds, result.batch_ns[1], MOST_SAMPLES);
    run_decode_puts(at, rounds, &result);
    check(cudaMemcpy(arrived.data(), at.inbox, bytes, cudaMemcpyDeviceToHost));
    if (arrived != sent)
        give_up("the target holds wrong data");
    shmemg_free(block);
    return {slowest_latency(result.batch_ns, rounds), bytes, job_total(result.direct ? 0 : bytes)};
}
