// Checks that a host call whose CUDA copy fails makes the job fail, and that no peer takes what it
// leaves for the data. PE 0's copy is the one.
#include <string.h>

#include "harness.h"

#define WORDS 16

static uint64_t signal_word;

static long *begin(void)
{
    long *array = shmemg_calloc(WORDS, sizeof(long));
    shmemx_errors_return(1);
    if (me == 0)
        standin_fail("cuMemcpyAsync", 1);
    return array;
}

static void check_failed(void)
{
    CHECK_EQUAL(shmemx_error(), me == 0 ? SHMEMX_ERROR_SYSTEM : SHMEMX_ERROR_PEER_LOST);
    CHECK(strstr(shmemx_error_message(), "cannot copy"));
    CHECK(shmemx_job_status());
}

// The barrier in the allocation has to be over everywhere before the job fails.
static void await_others(void)
{
    static long ready;
    shmem_long_atomic_inc(&ready, 0);
    if (me == 0) {
        shmem_long_wait_until(&ready, SHMEM_CMP_EQ, n_pes);
        ready = 0;
    }
}

CASE_WITH(CASE_NOT_IN_ALL, broken_put_signal)
{
    long *array = begin();
    await_others();
    if (me == 0)
        shmem_long_put_signal(array, array, WORDS, &signal_word, 1, SHMEM_SIGNAL_SET, 1);
    else
        shmem_signal_wait_until(&signal_word, SHMEM_CMP_EQ, 1);
    check_failed();
    CHECK_EQUAL(signal_word, 0);
}

CASE_WITH(CASE_NOT_IN_ALL, broken_reduction)
{
    long *array = begin();
    CHECK(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, array, array, WORDS));
    check_failed();
}

// The word seems to be 0, which is what the wait is for.
CASE_WITH(CASE_NOT_IN_ALL, broken_wait)
{
    long *array = begin();
    await_others();
    if (me == 0)
        shmem_long_wait_until(array, SHMEM_CMP_EQ, 0);
    else
        shmem_signal_wait_until(&signal_word, SHMEM_CMP_EQ, 1);
    check_failed();
}
