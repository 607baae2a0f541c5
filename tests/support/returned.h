// Mistakes, each of which is tested in two modes. By default it ends the job. With an outcome as
// the case's argument its error returns, and the line "returned: MESSAGE" is for the test's regular
// expression.
#pragma once

#include <shmemx.h>
#include <stdbool.h>
#include <string.h>

#include "support/cases.h"
#include "support/check.h"

static inline void check_job_works(void)
{
    static long word, sum;
    long me = shmem_my_pe(), n_pes = shmem_n_pes();
    shmem_long_p(&word, me + 1, (int)((me + 1) % n_pes));
    shmem_barrier_all();
    CHECK_EQUAL(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &word, 1), 0);
    CHECK_EQUAL(sum, n_pes * (n_pes + 1) / 2);
    CHECK_EQUAL(shmemx_error(), SHMEMX_SUCCESS);
}

// Follows the case. `outcome` is one of:
//   refused     the call is invalid, and the job goes on
//   disagreed   the job has failed, for a mistake that this PE or another has found
//   hung        the job has failed, because this PE or another has reached FERRY_TIMEOUT
static inline void check_returned(const char *outcome)
{
    int error = shmemx_error();
    printf("returned: %s\n", shmemx_error_message());
    fflush(stdout);
    bool is_timeout = !strcmp(outcome, "hung");
    bool has_failed = !strcmp(outcome, "disagreed") || is_timeout;
    if (!has_failed || error != SHMEMX_ERROR_PEER_LOST)
        CHECK_EQUAL(error, is_timeout ? SHMEMX_ERROR_TIMEOUT : SHMEMX_ERROR_INVALID);
    CHECK_EQUAL(shmemx_error(), SHMEMX_SUCCESS);
    CHECK_EQUAL(shmemx_job_status(), has_failed ? error : SHMEMX_SUCCESS);
    if (has_failed) {
        CHECK_EQUAL(shmem_team_sync(SHMEM_TEAM_WORLD), error);
        return;
    }
    // The mistake may have been a call before the library's start or after its end.
    shmem_init();
    check_job_works();
    shmem_finalize();
}

// Defines a case whose statements follow its name.
#define MISTAKE(flags, name, ...)                                                                  \
    CASE_WITH(flags, name)                                                                         \
    {                                                                                              \
        shmemx_errors_return(case_argument(0) != NULL);                                            \
        __VA_ARGS__;                                                                               \
        if (case_argument(0))                                                                      \
            check_returned(case_argument(0));                                                      \
    }
