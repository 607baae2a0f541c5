// Counts what a piece of work costs on the PTX runner, for tests that hold each cost to a limit.
// The job needs FERRY_STATS=1. docs/ptx-runner.md says what the kernels' counts mean.
#pragma once

#include <cuda_runtime_api.h>
#include <shmem.h>

#include "../../executor/ptx/counts.h"
#include "../support/cases.h"
#include "../support/check.h"
#include "traffic.h"

// All are this PE's own.
struct Counts : ferry_ptx::Counts, traffic {
    uint64_t gpu_fences, system_fences;
};

// Collective: runs `work` on every PE, and waits until its kernels and their operations are done.
template <class Work> Counts count(Work work)
{
    Counts counts{};
    CHECK_EQUAL(cudaDeviceSynchronize(), cudaSuccess);
    shmem_barrier_all();
    ferry_ptx_take_counts(&counts);
    traffic_take(&counts);
    shmem_sync_all();
    work();
    CHECK_EQUAL(cudaDeviceSynchronize(), cudaSuccess);
    shmem_barrier_all();
    ferry_ptx_take_counts(&counts);
    traffic_take(&counts);
    shmem_sync_all();
    counts.gpu_fences = counts.fences[1];
    counts.system_fences = counts.fences[2];
    return counts;
}

// Names the work for the lines that the checks below print, as printf would.
void counting(const char *format, ...) __attribute__((format(printf, 1, 2)));

// PE 0 prints each count. So does a PE whose count is beyond its limit, and that one fails once
// its case is over, so that a run shows all of the case's counts.
void check_limit(const char *what, double value, const char *relation, double limit, bool holds);
#define CHECK_LIMIT(what, value, relation, limit)                                                  \
    check_limit(what, (double)(value), #relation, (double)(limit),                                 \
                (double)(value)relation(double)(limit))
#define AT_MOST(value, limit) CHECK_LIMIT(#value, value, <=, limit)
#define AT_LEAST(value, limit) CHECK_LIMIT(#value, value, >=, limit)
#define EXACTLY(value, limit) CHECK_LIMIT(#value, value, ==, limit)
