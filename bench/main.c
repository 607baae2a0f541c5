// ferry-bench: latency, message rate and bandwidth, from the host and from kernels, and MoE.
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <getopt.h>
#include <limits.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))

extern const char version[]; // CMake writes it

static const char usage[] =
    "Usage: ferryrun -n 2 ferry-bench [--seconds S] [--json] [--cpu] [TEXT...]\n"
    "PE 0 operates on the last PE, except in collectives and MoE. All that moves is checked.\n"
    "  TEXT         measure only the figures whose names contain one of these. MoE's are\n"
    "               measured only for a TEXT such as moe, 'moe decode' or 'moe prefill'\n"
    "  --seconds S  the least time for each figure (0.2)\n"
    "  --json       print one JSON object for each figure\n"
    "  --cpu        run kernels on the CPU executor even if there is a GPU\n"
    "  --help, --version\n"
    "To measure the network on one machine, set FERRY_DIRECT=0 or pass --nodes 1,1 to ferryrun.\n";

static struct {
    double seconds;
    bool json;
    bool cpu;
    char **filters;
    int n_filters;
} options = {.seconds = 0.2};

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

// Starts an origin at its first figure, so that the host's figures have no rings beside them.
static const struct origin *started(const struct origin *origin)
{
    static bool done[2];
    bool *flag = &done[origin == &from_kernel];
    if (!*flag)
        origin->start();
    *flag = true;
    return origin;
}

// `p99` is 0 for anything but a latency.
static void print(const struct origin *origin, double value, double p99, const char *unit,
                  const char *path)
{
    if (shmem_my_pe() != 0)
        return;
    bool on_cpu = origin == &from_kernel && kernels_run_on_cpu;
    if (options.json) {
        printf("{\"name\": \"%s\", \"value\": %.6g, \"unit\": \"%s\", ", name, value, unit);
        if (p99 > 0)
            printf("\"p99\": %.6g, ", p99);
        printf("\"path\": \"%s\", \"pes\": %d, \"cpu_executor\": %s}\n", path, shmem_n_pes(),
               on_cpu ? "true" : "false");
    } else {
        char tail[32] = "";
        if (p99 > 0)
            snprintf(tail, sizeof(tail), "p99 %.3f", p99);
        printf("%-56s %9.3f %-5s %-13s %-7s%s\n", name, value, unit, tail, path,
               on_cpu ? " CPU timing" : "");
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
        print(origin, latency.p50_ns / 1e3, latency.p99_ns / 1e3, "us",
              path_of(origin, latency.direct));
    }
}

static void throughput(const struct origin *origin, struct run run)
{
    struct rate rate = measure_rate(started(origin), run, options.seconds);
    if (run.operation == BULK_PUT)
        print(origin, rate.per_second * (double)run.bytes / 1e9, 0, "GB/s",
              path_of(origin, rate.direct));
    else
        print(origin, rate.per_second / 1e6, 0, "M/s", path_of(origin, rate.direct));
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
            print(&from_host, latency.p50_ns / 1e3, latency.p99_ns / 1e3, "us",
                  path_of(&from_host, latency.direct));
        }
}

static const struct {
    unsigned blocks;
    unsigned threads;
    const char *name;
} shapes[] = {{1, 1, "1 thread"}, {1, 32, "1 warp"}, {16, 256, "16 blocks of 256"}};

// Adds to one PE all take one ring. The best shape of producer is the one that keeps it fullest.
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
        print(&from_kernel, best.per_second / 1e6, 0, "M/s", "proxy");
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
            // The executor has cores where a GPU has multiprocessors, and threads only slow it.
            struct run run = kernels_run_on_cpu ? run_of(BULK_PUT, sizes[i], 1, 64)
                                                : run_of(BULK_PUT, sizes[i], 32, 512);
            run.scope = scope;
            if (WANTED("kernel put bandwidth, %zu bytes by each %s", sizes[i], scopes[scope]))
                throughput(&from_kernel, run);
        }
    if (WANTED("idle PE with rings, share of a core")) {
        started(&from_kernel);
        print(NULL, 100 * measure_idle(options.seconds), 0, "%", "none");
    }
}

// Measures at the first figure that is wanted. `seen` starts out as zeros.
static void moe_figure(struct moe_figures *seen, bool prefill, const char *phase_name,
                       const struct moe_phase *phase)
{
    static const char *const kinds[] = {"time", "bandwidth of each PE", "wire rate of the job"};
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        if (!WANTED("moe %s %s %s", prefill ? "prefill" : "decode", phase_name, kinds[kind]))
            continue;
        if (phase->row_bytes == 0) {
            started(&from_kernel);
            *seen = measure_moe(prefill, options.seconds);
        }
        const char *path = path_of(&from_kernel, phase->wire_bytes == 0);
        double ns = phase->latency.p50_ns;
        if (kind == 0)
            print(&from_kernel, ns / 1e3, phase->latency.p99_ns / 1e3, "us", path);
        else
            print(&from_kernel, (kind == 1 ? phase->row_bytes : phase->wire_bytes) / ns, 0, "GB/s",
                  path);
    }
}

static void moe_figures(bool prefill)
{
    struct moe_figures seen = {0};
    moe_figure(&seen, prefill, "dispatch", &seen.dispatch);
    moe_figure(&seen, prefill, "combine", &seen.combine);
    moe_figure(&seen, prefill, "round trip", &seen.both);
    if (!prefill && WANTED("moe decode puts alone, wire rate of the job")) {
        started(&from_kernel);
        struct moe_phase puts = measure_decode_puts(options.seconds);
        print(&from_kernel, puts.wire_bytes / puts.latency.p50_ns, 0, "GB/s",
              path_of(&from_kernel, puts.wire_bytes == 0));
    }
}

// Returns the status to leave with, or -1 to go on.
static int parse(int argc, char **argv)
{
    static const struct option flags[] = {
        {"seconds", required_argument, NULL, 's'}, {"json", no_argument, NULL, 'j'},
        {"cpu", no_argument, NULL, 'c'},           {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},       {NULL, 0, NULL, 0}};
    for (int flag; (flag = getopt_long(argc, argv, "hV", flags, NULL)) != -1;) {
        if (flag == 'V')
            return printf("ferry-bench (Ferry) %s\n", version) < 0;
        char *end = "";
        if (flag == 's')
            options.seconds = strtod(optarg, &end);
        options.json |= flag == 'j';
        options.cpu |= flag == 'c';
        if (*end || !(options.seconds > 0 && options.seconds <= 3600)) {
            fprintf(stderr, "ferry-bench: --seconds takes a number above 0, up to 3600\n");
            return 2;
        }
        if (flag == 'h' || flag == '?') {
            fputs(usage, flag == 'h' ? stdout : stderr);
            return flag == 'h' ? 0 : 2;
        }
    }
    options.filters = argv + optind;
    options.n_filters = argc - optind;
    return -1;
}

static bool has_gpu(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*init)(unsigned) = driver ? (int (*)(unsigned))dlsym(driver, "cuInit") : NULL;
    return init && init(0) == 0;
}

// Where nvcc was found, a twin that it built lies beside this program.
static void become_cuda_twin(char **argv)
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

int main(int argc, char **argv)
{
    int status = parse(argc, argv);
    if (status >= 0)
        return status;
    if (kernels_run_on_cpu && !options.cpu)
        become_cuda_twin(argv);
    shmem_init();
    bool first = shmem_my_pe() == 0;
    if (first && !options.json)
        printf("PE 0 to PE %d of %d. Kernels run on %s. Latencies are medians.\n",
               shmem_n_pes() - 1, shmem_n_pes(),
               kernels_run_on_cpu ? "the CPU executor" : "the GPU");
    host_figures();
    collective_figures();
    kernel_figures();
    moe_figures(false);
    moe_figures(true);
    if (first && !figures && options.n_filters)
        fprintf(stderr, "ferry-bench: no figure's name contains \"%s\"\n", options.filters[0]);
    shmem_finalize();
    return figures ? 0 : 2;
}
