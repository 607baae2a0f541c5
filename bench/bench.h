// What the files of ferry-bench share. main.c chooses the figures and measure.c times them, on the
// main thread. Operations are issued from one of two origins: the host (host.c) or a kernel
// (kernels.cu).
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#include <cuda_runtime.h>

extern "C" {
#endif

// Operations walk through a window of this many words, whose pages have been touched.
#define WINDOW_WORDS ((size_t)1 << 17)
#define WINDOW_BYTES (WINDOW_WORDS * sizeof(uint64_t))
#define MOST_SAMPLES 20000

struct moe_shape {
    int tokens; // on each PE; 0 leaves it to the mode
    int hidden, experts, topk;
    const char *routing; // a file, or NULL for an even routing
    bool is_custom;      // a flag has set one of these
};

extern struct options {
    double seconds;
    bool json;
    bool cpu;
    struct moe_shape moe;
    char **filters;
    int n_filters;
} options;

// Returns the status to exit with, or -1 to go on.
int parse_options(int argc, char **argv);

// Where kernels run; see BackEnd in examples/back_end.h.
struct device {
    const char *name;
    bool on_cpu;
    bool shared;
};
// Collective.
struct device find_device(void);

// Operation i of a run goes to the window's word, or piece, i modulo their number.
enum operation {
    PUT,       // writes j + 1 to word j
    ISSUE,     // the same from a kernel, whose timed batches leave out the completion
    BULK_PUT,  // the same, `bytes` at a time, from a window that holds those values
    ADD,       // adds 1
    GET,       // finds j + 1 in word j
    FETCH_ADD, // adds 1, and finds the number of laps so far
    QUIET,
    BARRIER
};

enum scope {
    THREAD,
    WARP,
    BLOCK
};

struct run {
    enum operation operation;
    size_t bytes;
    size_t count;
    // Not 0: each operation is completed before the next, and batches of this many are timed.
    size_t batch;
    // From a kernel.
    enum scope scope;
    unsigned blocks;
    unsigned threads;
    int target;
};

struct outcome {
    uint64_t wrong;  // fetched values that were not as expected
    uint64_t direct; // 1 unless the operations took the engine and the transport
    uint64_t batch_ns[MOST_SAMPLES];
};

struct origin {
    const char *name;
    void (*start)(void); // collective
    void (*write_window)(const uint64_t *words);
    void (*read_window)(uint64_t *words);
    // Returns once the operations are complete.
    void (*issue)(const struct run *run, struct outcome *outcome);
};

extern const struct origin from_host, from_kernel;
// The PTX runner's kernels run on the CPU too, so labels go by find_device.
extern const bool built_for_executor;

uint64_t now_ns(void);
// Fills a window with j + 1 in word j.
void number_words(uint64_t *window);
__attribute__((noreturn)) void give_up(const char *cause);

// Both are collective, check what they moved, and give every PE the same answer.
struct latency {
    double p50_ns;
    double p99_ns;
    bool direct;
};
struct rate {
    double per_second;
    bool direct;
};
struct latency measure_latency(const struct origin *origin, struct run run, double seconds);
struct rate measure_rate(const struct origin *origin, struct run run, double seconds);

// For figures in which every PE works. All are collective.
double largest(double mine);
double job_total(uint64_t mine);
// The highest of the PEs' percentiles.
struct latency slowest_latency(uint64_t *samples_ns, size_t count);
// How many samples to take, if one took `each_ns` on this PE.
size_t samples_within(double seconds, uint64_t each_ns, size_t most);

enum collective {
    ALL_TO_ALL,
    ALL_REDUCE,
    BROADCAST
};
// `bytes` is what each PE receives; in an all-to-all, from each other one.
struct latency measure_collective(enum collective collective, size_t bytes, double seconds);

// The calls on streams, by number. The first is a barrier, and the name after the last is NULL.
const char *stream_operation_name(size_t index);
// `bytes` is the length of each PE's arrays.
struct latency measure_stream(size_t index, size_t bytes, double seconds);
// Collective, once from_kernel has started.
bool kernels_map_every_pe(void);

struct moe_phase {
    struct latency latency;
    double row_bytes;  // of the mean PE's tokens, counted once for each choice
    double wire_bytes; // that all PEs together send to other nodes
};
struct moe_figures {
    struct moe_phase dispatch, combine, both;
    struct moe_phase zero_copy_combine; // decode only
};
// Collective, and comes first. Returns false if the routing's file does not suit, and has said why.
bool prepare_moe(void);
struct moe_figures measure_moe(bool prefill, double seconds);
// The same puts as a decode round trip's between two PEs, with no packing and no sums. That is the
// part that is left to CPUs where there is a GPU.
struct moe_phase measure_decode_puts(double seconds);

#ifdef __cplusplus
}

inline void check(cudaError_t error)
{
    if (error != cudaSuccess)
        give_up(cudaGetErrorString(error));
}
#endif
