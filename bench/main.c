// ferry-bench: latency, message rate and bandwidth, from the host, kernels and streams, and MoE.
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <ferry/proxy.h>
#include <limits.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))

static struct device device;
static char name[128];
static int figures;

// Names the next figure, and says whether the user asked for it.
#define WANTED(...) (snprintf(name, sizeof(name), __VA_ARGS__), is_wanted())

static bool is_wanted(void)
{
    // MoE takes gigabytes, so it has to be asked for.
    bool is_moe = strstr(name, "moe") != NULL;
    bool wanted = options.n_filters == 0 && !is_moe;
    for (int i = 0; i < options.n_filters; i++)
        wanted |=
            strstr(name, options.filters[i]) && (!is_moe || strstr(options.filters[i], "moe"));
    figures += wanted;
    return wanted;
}

// Starts an origin only at its first figure, so that no rings exist while the host's figures are
// timed.
static const struct origin *started(const struct origin *origin)
{
    static bool done[2];
    bool *flag = &done[origin == &from_kernel];
    if (!*flag)
        origin->start();
    *flag = true;
    return origin;
}

// Which PEs' kernels a figure times.
enum kernels {
    NO_KERNELS,
    FIRST_PE,
    EVERY_PE
};

static enum kernels kernels_of(const struct origin *origin, enum operation operation)
{
    return origin == &from_host ? NO_KERNELS : operation == BARRIER ? EVERY_PE : FIRST_PE;
}

// `p99` is 0 for anything but a latency.
static void print(enum kernels kernels, double value, double p99, const char *unit,
                  const char *path)
{
    if (shmem_my_pe() != 0)
        return;
    bool on_cpu = kernels != NO_KERNELS && device.on_cpu;
    bool in_turns = kernels == EVERY_PE && device.shared && ferry_gpu_sharers() == 1;
    if (options.json) {
        printf("{\"name\": \"%s\", \"value\": %.6g, \"unit\": \"%s\", ", name, value, unit);
        if (p99 > 0)
            printf("\"p99\": %.6g, ", p99);
        printf("\"path\": \"%s\", \"pes\": %d, \"cpu_executor\": %s, \"takes_turns\": %s}\n", path,
               shmem_n_pes(), on_cpu ? "true" : "false", in_turns ? "true" : "false");
    } else {
        char tail[32] = "";
        if (p99 > 0)
            snprintf(tail, sizeof(tail), "p99 %.3f", p99);
        printf("%-56s %9.3f %-5s %-13s %-7s%s\n", name, value, unit, tail, path,
               on_cpu     ? " CPU timing"
               : in_turns ? " PEs take turns"
                          : "");
    }
    fflush(stdout);
}

static const char *path_of(const struct origin *origin, bool direct)
{
    return direct ? "direct" : origin == &from_host ? "network" : "proxy";
}

static struct run run_of(enum operation operation, size_t bytes, unsigned blocks, unsigned threads)
{
    return (struct run){.operation = operation,
                        .bytes = bytes,
                        .blocks = blocks,
                        .threads = threads,
                        .target = shmem_n_pes() - 1};
}

static void latencies(const struct origin *origin)
{
    static const struct {
        enum operation operation;
        const char *name;
    } rows[] = {{ISSUE, "put issue"}, {PUT, "put + quiet"},     {ADD, "add + quiet"},
                {GET, "get"},         {FETCH_ADD, "fetch-add"}, {QUIET, "empty quiet"},
                {BARRIER, "barrier"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (rows[i].operation == ISSUE && origin == &from_host)
            continue;
        if (!WANTED("%s %s latency", origin->name, rows[i].name))
            continue;
        struct latency latency = measure_latency(
            started(origin), run_of(rows[i].operation, sizeof(uint64_t), 1, 1), options.seconds);
        if (rows[i].operation == BARRIER && origin == &from_kernel)
            latency.direct = kernels_map_every_pe();
        print(kernels_of(origin, rows[i].operation), latency.p50_ns / 1e3, latency.p99_ns / 1e3,
              "us", path_of(origin, latency.direct));
    }
}

static void throughput(const struct origin *origin, struct run run)
{
    struct rate rate = measure_rate(started(origin), run, options.seconds);
    enum kernels kernels = kernels_of(origin, run.operation);
    if (run.operation == BULK_PUT)
        print(kernels, rate.per_second * (double)run.bytes / 1e9, 0, "GB/s",
              path_of(origin, rate.direct));
    else
        print(kernels, rate.per_second / 1e6, 0, "M/s", path_of(origin, rate.direct));
}

static const size_t sizes[] = {256, 7 << 10, 64 << 10, 1 << 20};

static void host_figures(void)
{
    latencies(&from_host);
    if (WANTED("8-byte host puts a second"))
        throughput(&from_host, run_of(PUT, sizeof(uint64_t), 0, 0));
    if (WANTED("host adds a second"))
        throughput(&from_host, run_of(ADD, sizeof(uint64_t), 0, 0));
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (WANTED("host put bandwidth, %zu bytes", sizes[i]))
            throughput(&from_host, run_of(BULK_PUT, sizes[i], 0, 0));
}

static void collective_figures(void)
{
    static const char *const names[] = {
        [ALL_TO_ALL] = "all-to-all", [ALL_REDUCE] = "all-reduce", [BROADCAST] = "broadcast"};
    static const size_t lengths[] = {8, 1 << 10, 32 << 10, 1 << 20};
    for (enum collective collective = ALL_TO_ALL; collective <= BROADCAST; collective++)
        for (size_t i = 0; i < COUNT_OF(lengths); i++) {
            if (!WANTED("host %s latency, %zu bytes", names[collective], lengths[i]))
                continue;
            struct latency latency = measure_collective(collective, lengths[i], options.seconds);
            print(NO_KERNELS, latency.p50_ns / 1e3, latency.p99_ns / 1e3, "us",
                  path_of(&from_host, latency.direct));
        }
}

static const struct {
    unsigned blocks;
    unsigned threads;
    const char *name;
} shapes[] = {{1, 1, "1 thread"}, {1, 32, "1 warp"}, {16, 256, "16 blocks of 256"}};

// All atomic adds to one PE take one ring. The best shape of producer is the one that keeps it
// fullest.
static void ring_figure(void)
{
    struct rate best = {0};
    for (size_t i = 0; i < COUNT_OF(shapes) && !best.direct; i++) {
        struct run run = run_of(ADD, sizeof(uint64_t), shapes[i].blocks, shapes[i].threads);
        struct rate rate = measure_rate(started(&from_kernel), run, options.seconds);
        if (rate.per_second > best.per_second)
            best = rate;
    }
    if (!best.direct)
        print(FIRST_PE, best.per_second / 1e6, 0, "M/s", "proxy");
    else if (shmem_my_pe() == 0 && !options.json)
        printf("%-56s takes no ring here: set FERRY_DIRECT=0\n", name);
}

static void kernel_figures(void)
{
    static const char *const scopes[] = {[THREAD] = "thread", [WARP] = "warp", [BLOCK] = "block"};
    latencies(&from_kernel);
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        unsigned blocks = shapes[i].blocks, threads = shapes[i].threads;
        if (WANTED("8-byte kernel puts a second, %s", shapes[i].name))
            throughput(&from_kernel, run_of(PUT, sizeof(uint64_t), blocks, threads));
        if (WANTED("kernel adds a second, %s", shapes[i].name))
            throughput(&from_kernel, run_of(ADD, sizeof(uint64_t), blocks, threads));
    }
    if (WANTED("commands a second through one ring into the engine"))
        ring_figure();
    for (enum scope scope = THREAD; scope <= BLOCK; scope++)
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            // A CPU has cores where a GPU has multiprocessors, and threads only slow it.
            struct run run = device.on_cpu ? run_of(BULK_PUT, sizes[i], 1, 64)
                                           : run_of(BULK_PUT, sizes[i], 32, 512);
            run.scope = scope;
            if (WANTED("kernel put bandwidth, %zu bytes by each %s", sizes[i], scopes[scope]))
                throughput(&from_kernel, run);
        }
}

static void stream_figure(size_t operation, size_t bytes)
{
    started(&from_kernel);
    struct latency latency = measure_stream(operation, bytes, options.seconds);
    print(EVERY_PE, latency.p50_ns / 1e3, latency.p99_ns / 1e3, "us",
          path_of(&from_kernel, latency.direct));
}

static void stream_figures(void)
{
    // A CPU would take minutes over the last.
    static const size_t lengths[] = {4 << 10, 1 << 20, 32 << 20};
    if (WANTED("stream %s latency", stream_operation_name(0)))
        stream_figure(0, 0);
    for (size_t operation = 1; stream_operation_name(operation); operation++)
        for (size_t i = 0; i < COUNT_OF(lengths) - (device.on_cpu ? 1 : 0); i++)
            if (WANTED("stream %s latency, %zu bytes", stream_operation_name(operation),
                       lengths[i]))
                stream_figure(operation, lengths[i]);
}

// Measures at the first figure that is wanted. `seen` starts out as zeros.
static void moe_figure(struct moe_figures *seen, bool prefill, const char *phase_name,
                       const struct moe_phase *phase)
{
    static const char *const kinds[] = {"time", "bandwidth of each PE", "wire rate of the job"};
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        if (!WANTED("moe %s %s %s", prefill ? "prefill" : "decode", phase_name, kinds[kind]))
            continue;
        if (phase->latency.p50_ns == 0) {
            started(&from_kernel);
            *seen = measure_moe(prefill, options.seconds);
        }
        const char *path = path_of(&from_kernel, phase->wire_bytes == 0);
        double ns = phase->latency.p50_ns;
        if (kind == 0)
            print(EVERY_PE, ns / 1e3, phase->latency.p99_ns / 1e3, "us", path);
        else
            print(EVERY_PE, (kind == 1 ? phase->row_bytes : phase->wire_bytes) / ns, 0, "GB/s",
                  path);
    }
}

static void moe_figures(bool prefill)
{
    struct moe_figures seen = {0};
    moe_figure(&seen, prefill, "dispatch", &seen.dispatch);
    moe_figure(&seen, prefill, "combine", &seen.combine);
    moe_figure(&seen, prefill, "round trip", &seen.both);
    if (!prefill)
        moe_figure(&seen, prefill, "zero-copy combine", &seen.zero_copy_combine);
    // These puts are those of the default shape.
    if (!prefill && !options.moe.is_custom &&
        WANTED("moe decode puts alone, wire rate of the job")) {
        started(&from_kernel);
        struct moe_phase puts = measure_decode_puts(options.seconds);
        print(EVERY_PE, puts.wire_bytes / puts.latency.p50_ns, 0, "GB/s",
              path_of(&from_kernel, puts.wire_bytes == 0));
    }
}

static bool has_gpu(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*init)(unsigned) = driver ? (int (*)(unsigned))dlsym(driver, "cuInit") : NULL;
    return init && init(0) == 0;
}

// Where nvcc was found, its build of this program lies beside it. Runs that if there is a GPU.
static void exec_cuda_build(char **argv)
{
    static const char suffix[] = "-cuda";
    char path[PATH_MAX + sizeof(suffix)];
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX);
    if (length <= 0)
        return;
    memcpy(path + length, suffix, sizeof(suffix));
    if (access(path, X_OK) == 0 && has_gpu())
        execv(path, argv);
}

static void print_heading(void)
{
    printf("PE 0 to PE %d of %d. Kernels run on the %s. Latencies are medians.\n",
           shmem_n_pes() - 1, shmem_n_pes(),
           *device.name ? device.name : "GPU, but CUDA finds none");
    if (device.shared)
        printf("PEs share a GPU: a direct put stays inside it, and without MPS they take turns.\n");
}

int main(int argc, char **argv)
{
    int status = parse_options(argc, argv);
    if (status >= 0)
        return status;
    if (built_for_executor && !options.cpu)
        exec_cuda_build(argv);
    shmem_init();
    bool first = shmem_my_pe() == 0;
    device = find_device();
    if (first && !options.json)
        print_heading();
    if (!prepare_moe()) {
        shmem_finalize();
        return 2;
    }
    host_figures();
    collective_figures();
    kernel_figures();
    stream_figures();
    moe_figures(false);
    moe_figures(true);
    if (first && !figures && options.n_filters)
        fprintf(stderr, "ferry-bench: no figure's name contains \"%s\"\n", options.filters[0]);
    shmem_finalize();
    return figures ? 0 : 2;
}
