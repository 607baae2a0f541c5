// Calls on streams, from plain C. The host reaches GPU memory only by copies.
#pragma once

#include <stdbool.h>

#include <cuda_runtime_api.h>

#include <shmemg.h>
#include <shmemx.h>

#include "support/cases.h"
#include "support/check.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CUDA(call) CHECK_EQUAL(call, cudaSuccess)

// Several blocks share a transfer of this size, and their parts do not come out even.
#define LARGE ((size_t)200003)
// A message of this size between mapped PEs has a launch for its copy.
#define LONG_COPY ((size_t)300007)

// Stages for CASE_IN_STAGE. Once a graph holds a put, every free waits for the whole device, which
// would hide the faults that `threads` and `releases` look for. So graphs come last.
enum {
    FIRST_GRAPH = 1, // `releases` ends with one
    ORDER,
    OTHER_GRAPHS
};

extern int me, n_pes, left, right;
extern cudaStream_t stream;

cudaStream_t new_stream(void);
void finish(cudaStream_t which);

// Zeroed, and collective.
void *symmetric(size_t bytes);

// These are finished on return, and wait for no stream of the tests.
void copy(void *dest, const void *source, size_t bytes);
uint64_t read_word(const uint64_t *word);
void fill(void *address, size_t bytes, unsigned seed);
bool is_filled(const void *address, size_t bytes, unsigned seed);

// Captures that many graphs, each with a sync of the world, and drops them.
void capture_syncs(int captures, cudaStream_t on);
