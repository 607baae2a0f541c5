// Runs a job of three PEs that fails while kernels wait. Each case forks its own PEs, as a launcher
// would end the job. PEs 0 and 1 survive: they finalize, and run a second job of their own. PE 2
// is the absent one, for which they wait in vain.
//
//     gpu_failed mapped|proxied CASE...     with `proxied`, PE 2 is on another node
#pragma once

#include <cuda_runtime.h>
#include <functional>
#include <shmemg.h>
#include <shmemx.h>

#include "../../support/cases.h"
#include "../../support/check.h"

constexpr int pes = 3, absent = 2;

enum Fate {
    KILLED,  // PE 2 stops, so that it serves nothing, and is then killed
    ABORTS,  // it calls shmemx_job_abort
    CRASHES, // it dies in the kernels of `last_act`
    STOPPED, // it stops until the others have failed by themselves
    IDLE     // it does nothing until then
};

// Returns in each PE's process, once the job and its GPU heap run.
void start_job(Fate fate);
void start_job_without_heap(Fate fate);
// A barrier that is not the library's, after which the job may fail.
void meet_pes();
// The same, but returns only on the survivors, once PE 2 is absent.
void lose_pe(const std::function<void()> &last_act = nullptr);
// Says that the caller's kernels are queued, and waits until they have ended with this failure. A
// survivor that hears of it from the other one may have SHMEMX_ERROR_PEER_LOST instead.
void expect_failure(int status, const char *text);
// For a case in which PE 0 makes the job fail, after which PE 1 could queue nothing.
void let_pe_1_queue_first();
// expect_failure for the failure that the Fate brings.
void expect_loss();

bool is_proxied();

// Zeroed memory that both kernels and the host can use, until the case ends.
void *allocate_pinned(size_t bytes);

template <class T> T *pinned(size_t count = 1)
{
    return static_cast<T *>(allocate_pinned(count * sizeof(T)));
}

// Device memory, also until the case ends.
void *allocate_on_device(size_t bytes);

template <class T> T *on_device(size_t count)
{
    return static_cast<T *>(allocate_on_device(count * sizeof(T)));
}

template <class T> T *symmetric(size_t count = 1)
{
    T *block = static_cast<T *>(shmemg_calloc(count, sizeof(T)));
    CHECK(block);
    return block;
}

#define CUDA(call) CHECK_EQUAL(call, cudaSuccess)
