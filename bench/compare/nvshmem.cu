// compare_nvshmem [PES [NAME...]]: calls of kernels and streams, in NVSHMEM's names, so that it
// builds with either library. It starts its PEs itself, by default one, and each aims at the next.
// For each figure, or each that is named, PE 0 prints microseconds: the median of a few runs.
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cuda_bf16.h>
#include <nvshmem.h>
#include <nvshmemx.h>

#ifdef __FERRY_CPU__ // which only shows that the program works
constexpr int runs = 1, calls_in_kernel = 20, calls_on_stream = 1;
#else
constexpr int runs = 5, calls_in_kernel = 2000, calls_on_stream = 50;
#endif
constexpr size_t MIB = 1 << 20, heap_bytes = 64 * MIB, words = heap_bytes / sizeof(long);
constexpr int most_pes = 64;

// Every word of `source` is 1, and `dest` is cleared before each figure.
struct Memory {
    long *dest, *source;
    int peer;
};

static Memory at;
static cudaStream_t stream;
static std::vector<std::string> chosen;

static void expect(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "%s went wrong\n", what);
    _Exit(EXIT_FAILURE);
}

static void check(cudaError_t error)
{
    expect(error == cudaSuccess, cudaGetErrorName(error));
}

// `queue` puts `calls` calls on the stream. In the end `dest[last]` has to be `wanted`.
template <class Queue>
static void measure(const char *name, int calls, size_t last, long wanted, Queue queue)
{
    if (!chosen.empty() && !std::count(chosen.begin(), chosen.end(), name))
        return;
    cudaEvent_t start, end;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&end));
    std::vector<float> times(runs);
    for (float &milliseconds : times) {
        check(cudaMemsetAsync(at.dest, 0, heap_bytes, stream));
        nvshmemx_barrier_all_on_stream(stream);
        check(cudaEventRecord(start, stream));
        queue();
        check(cudaEventRecord(end, stream));
        nvshmemx_barrier_all_on_stream(stream);
        check(cudaStreamSynchronize(stream));
        check(cudaEventElapsedTime(&milliseconds, start, end));
    }
    long found = 0;
    check(cudaMemcpy(&found, at.dest + last, sizeof(found), cudaMemcpyDeviceToHost));
    expect(found == wanted, name);
    std::sort(times.begin(), times.end());
    if (nvshmem_my_pe() == 0)
        printf("%s %.3f\n", name, times[runs / 2] * 1e3 / calls);
    fflush(stdout);
    check(cudaEventDestroy(start));
    check(cudaEventDestroy(end));
}

// What a call fetches decides the next one's address, so that they cannot overlap.
#define KERNEL(name, ...)                                                                          \
    __global__ void name(Memory at)                                                                \
    {                                                                                              \
        long sum = 0;                                                                              \
        _Pragma("unroll 1") for (int i = 0; i < calls_in_kernel; i++)                              \
        {                                                                                          \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        if (sum)                                                                                   \
            at.dest[words - 1] = sum;                                                              \
    }

KERNEL(put, nvshmem_long_p(at.dest + i, 1, at.peer))
KERNEL(put_quiet, nvshmem_long_p(at.dest + i, 1, at.peer), nvshmem_quiet())
KERNEL(get, sum += nvshmem_long_g(at.source + sum * 16, at.peer))
KERNEL(fetch_add, sum += 1 + nvshmem_long_atomic_fetch_add(at.dest + sum, 1, at.peer))
KERNEL(put_signal, nvshmem_putmem_signal(at.dest + 16, at.source, 64, (uint64_t *)at.dest, 1,
                                         NVSHMEM_SIGNAL_ADD, at.peer))
KERNEL(signal_set, nvshmemx_signal_op((uint64_t *)at.dest, i + 1, NVSHMEM_SIGNAL_SET, at.peer))
KERNEL(sync_all, nvshmem_sync_all(), sum++)
KERNEL(block_barrier, nvshmemx_barrier_all_block(), sum++)
KERNEL(odd_put, nvshmemx_putmem_nbi_block(at.dest + 1, at.source, 65536, at.peer))
KERNEL(barrier, nvshmem_barrier_all(), sum++)
KERNEL(warp_put, nvshmemx_putmem_nbi_warp(at.dest, at.source, 7168, at.peer))
KERNEL(block_put, nvshmemx_putmem_nbi_block(at.dest, at.source, 65536, at.peer))

static void in_kernel(const char *name, void (*kernel)(Memory), int threads, size_t last,
                      long wanted)
{
    measure(name, calls_in_kernel, last, wanted, [&] { kernel<<<1, threads, 0, stream>>>(at); });
}

template <class Call> static void on_stream(const char *name, size_t last, long wanted, Call call)
{
    measure(name, calls_on_stream, last, wanted, [&] {
        for (int i = 0; i < calls_on_stream; i++)
            call();
    });
}

static void stream_put(const char *name, size_t count)
{
    on_stream(name, count - 1, 1,
              [&] { nvshmemx_long_put_on_stream(at.dest, at.source, count, at.peer, stream); });
}

static void stream_sum(const char *name, size_t count)
{
    on_stream(name, count - 1, nvshmem_n_pes(), [&] {
        nvshmemx_long_sum_reduce_on_stream(NVSHMEM_TEAM_WORLD, at.dest, at.source, count, stream);
    });
}

// Taken as bfloat16, each word of the source is the least number above 0, and three zeros.
static void stream_bfloat16_sum(const char *name, size_t count)
{
    on_stream(name, count - 1, nvshmem_n_pes(), [&] {
        nvshmemx_bfloat16_sum_reduce_on_stream(NVSHMEM_TEAM_WORLD, (__nv_bfloat16 *)at.dest,
                                               (__nv_bfloat16 *)at.source, 4 * count, stream);
    });
}

// `call` moves a block from each PE, and all of them together are `bytes`.
template <class Call> static void stream_exchange(const char *name, size_t bytes, Call call)
{
    size_t pes = (size_t)nvshmem_n_pes(), block = bytes / sizeof(long) / pes;
    on_stream(name, block * pes - 1, 1,
              [&] { call(NVSHMEM_TEAM_WORLD, at.dest, at.source, block, stream); });
}

// PE 0 passes the job's ID to the others through the pipe.
static void start(int pe, int pes, const int ends[2])
{
    int gpus = 0;
    check(cudaGetDeviceCount(&gpus));
    check(cudaSetDevice(pe % gpus));
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    expect(pe ? read(ends[0], &id, sizeof(id)) == sizeof(id) : nvshmemx_get_uniqueid(&id) == 0,
           "getting the ID");
    for (int other = 1; pe == 0 && other < pes; other++)
        expect(write(ends[1], &id, sizeof(id)) == sizeof(id), "passing the ID");
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    nvshmemx_set_attr_uniqueid_args(pe, pes, &id, &attributes);
    expect(nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes) == 0, "the start");
    check(cudaStreamCreate(&stream));
    at = {(long *)nvshmem_malloc(heap_bytes), (long *)nvshmem_malloc(heap_bytes),
          (nvshmem_my_pe() + 1) % nvshmem_n_pes()};
    expect(at.dest && at.source, "nvshmem_malloc");
    check(cudaMemcpy(at.source, std::vector<long>(words, 1).data(), heap_bytes,
                     cudaMemcpyHostToDevice));
}

static void measure_all()
{
    in_kernel("put_8B", put, 1, calls_in_kernel - 1, 1);
    in_kernel("put_quiet", put_quiet, 1, calls_in_kernel - 1, 1);
    in_kernel("get", get, 1, words - 1, calls_in_kernel);
    in_kernel("fetch_add", fetch_add, 1, calls_in_kernel - 1, 1);
    in_kernel("put_signal_64B", put_signal, 1, 0, calls_in_kernel);
    in_kernel("signal_set", signal_set, 1, 0, calls_in_kernel);
    in_kernel("sync", sync_all, 1, words - 1, calls_in_kernel);
    in_kernel("block_barrier", block_barrier, 256, words - 1, calls_in_kernel);
    in_kernel("barrier", barrier, 1, words - 1, calls_in_kernel);
    in_kernel("warp_put_7KiB", warp_put, 32, 7168 / sizeof(long) - 1, 1);
    in_kernel("block_put_64KiB", block_put, 256, 65536 / sizeof(long) - 1, 1);
    in_kernel("block_put_align_8", odd_put, 256, 65536 / sizeof(long), 1);
    on_stream("stream_barrier", 0, 0, [] { nvshmemx_barrier_all_on_stream(stream); });
    stream_put("stream_put_8B", 1);
    stream_put("stream_put_1MiB", MIB / sizeof(long));
    stream_put("stream_put_64MiB", words);
    stream_exchange("stream_fcollect_1MiB", MIB, nvshmemx_long_fcollect_on_stream);
    stream_exchange("stream_alltoall_1MiB", MIB, nvshmemx_long_alltoall_on_stream);
    stream_bfloat16_sum("stream_bf16_sum_16MiB", 16 * MIB / sizeof(long));
    stream_sum("stream_sum_4KiB", 4096 / sizeof(long));
    stream_sum("stream_sum_1MiB", MIB / sizeof(long));
    stream_sum("stream_sum_16MiB", 16 * MIB / sizeof(long));
}

int main(int argc, char **argv)
{
    long pes = argc > 1 ? strtol(argv[1], nullptr, 10) : 1;
    int ends[2];
    if (pes < 1 || pes > most_pes || pipe(ends) != 0) {
        fprintf(stderr, "usage: %s [PES [NAME...]], with 1 to %d PEs\n", argv[0], most_pes);
        return 2;
    }
    chosen.assign(argv + std::min(argc, 2), argv + argc);
    for (int pe = 0; pe < pes; pe++) {
        pid_t child = fork();
        if (child < 0)
            return EXIT_FAILURE;
        if (child > 0)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL); // the first PE to fail ends the rest
        start(pe, (int)pes, ends);
        measure_all();
        nvshmem_free(at.source);
        nvshmem_free(at.dest);
        nvshmem_finalize();
        return 0;
    }
    int status = 0;
    while (status == 0 && wait(&status) > 0)
        continue;
    return status ? EXIT_FAILURE : 0;
}
