// Checks starts of the GPU heap that fail, and files of kernels that do not fit, where errors
// return.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "harness.h"
#include "support/descriptors.h"

static void expect_error(int status, const char *text)
{
    CHECK_EQUAL(shmemx_error(), status);
    CHECK(strstr(shmemx_error_message(), text));
}

CASE_WITH(CASE_STARTS_ITSELF | CASE_NOT_IN_ALL, no_gpu)
{
    shmemx_errors_return(1);
    start(false);
    for (int attempt = 0; attempt < 2; attempt++) {
        CHECK(!shmemg_malloc(8));
        expect_error(SHMEMX_ERROR_SYSTEM, "cannot start the GPU heap");
    }
    shmemx_quiet_on_stream(NULL);
    expect_error(SHMEMX_ERROR_INVALID, "has not started");
    shmem_barrier_all();
    shmem_finalize();
    CHECK_EQUAL(shmemx_error(), 0);
}

CASE_WITH(CASE_STARTS_ITSELF | CASE_NOT_IN_ALL, foreign_modules)
{
    static struct ferry_module modules[] = {{.layout = FERRY_DEVICE_LAYOUT - 1},
                                            {.layout = FERRY_DEVICE_LAYOUT, .driver = modules}};
    static const char *const causes[] = {"headers of another Ferry", "built for the CPU"};
    shmemx_errors_return(1);
    for (size_t i = 0; i < COUNT(modules); i++) {
        CHECK(start(true));
        ferry_module_register(&modules[i]);
        CHECK_EQUAL(shmemx_job_status(), SHMEMX_ERROR_INVALID);
        CHECK(strstr(shmemx_error_message(), causes[i]));
        shmem_finalize();
    }
    CHECK(start(true));
    shmem_finalize();
}

// This program has a file of kernels for CUDA. tests/python chooses the executor.
CASE_WITH(CASE_STARTS_ITSELF | CASE_NOT_IN_ALL, chosen_kind)
{
    shmemx_errors_return(1);
    start(false);
    CHECK_EQUAL(shmemx_gpu_start(0), SHMEMX_ERROR_INVALID);
    CHECK(shmemx_gpu_start(SHMEMX_GPU_EXECUTOR));
    expect_error(SHMEMX_ERROR_SYSTEM, "has kernels built for CUDA");
    CHECK_EQUAL(shmemx_gpu_start(SHMEMX_GPU_CUDA), 0);
    CHECK_EQUAL(shmemx_gpu_start(SHMEMX_GPU_CUDA), 0);
    CHECK(standin_live_objects() > 0);
    CHECK(shmemx_gpu_start(SHMEMX_GPU_EXECUTOR));
    expect_error(SHMEMX_ERROR_INVALID, "has already started on");
    CHECK(shmemg_malloc(8));
    shmem_finalize();
}

static atomic_long abort_at; // a count of the driver's calls

static void *abort_later(void *unused)
{
    while (standin_calls(NULL) < abort_at)
        sched_yield();
    shmemx_job_abort("enough");
    return unused;
}

// The last PE aborts somewhere after so many calls of the driver, or else once the heap has started
// and grown.
static void start_and_abort(long after)
{
    start(false);
    pthread_t thread;
    bool aborts = me == n_pes - 1;
    abort_at = standin_calls(NULL) + after;
    CHECK(!aborts || pthread_create(&thread, NULL, abort_later, NULL) == 0);
    void *block = shmemg_malloc(8 * MIB);
    abort_at = 0;
    CHECK(!aborts || pthread_join(thread, NULL) == 0);
    while (!shmemx_job_status())
        sched_yield();
    CHECK(block || shmemx_error() == (aborts ? SHMEMX_ERROR_ABORTED : SHMEMX_ERROR_PEER_LOST));
    shmem_finalize();
    CHECK_EQUAL(standin_live_objects(), 0);
}

CASE_WITH(CASE_STARTS_ITSELF | CASE_NOT_IN_ALL, aborted_starts)
{
    shmemx_errors_return(1);
    start_and_abort(1L << 40);
    int descriptors = count_descriptors();
    for (long after = 1; after < 400; after += case_number(0))
        start_and_abort(after);
    CHECK_EQUAL(count_descriptors(), descriptors);
    CHECK(start(true));
    CHECK(shmemg_malloc(8));
    shmem_finalize();
}
