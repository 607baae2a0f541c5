// Checks what the one-sided calls give and leave where errors return. misuse.c has each mistake.
#include <shmemx.h>
#include <stdint.h>
#include <string.h>

#include "host/harness.h"

static long words[4], lock;
static uint64_t signal_word;

#define CHECK_ERROR(code, call) ((void)(call), CHECK_EQUAL(shmemx_error(), code))
#define CHECK_GIVES(code, call, result)                                                            \
    (CHECK_EQUAL(call, result), CHECK_EQUAL(shmemx_error(), code))

CASE_WITH(CASE_NOT_IN_ALL, errors_change_nothing)
{
    shmemx_errors_return(1);
    long local = 7;
    words[0] = 1;
    shmem_barrier_all();
    CHECK_GIVES(SHMEMX_ERROR_INVALID, shmem_long_g(&local, right), 0);
    CHECK_GIVES(SHMEMX_ERROR_INVALID, shmem_long_atomic_swap(words, 2, n_pes), 0);
    CHECK_ERROR(SHMEMX_ERROR_INVALID, shmem_long_get(&local, words, 1, -1));
    CHECK_ERROR(SHMEMX_ERROR_INVALID, shmem_long_iput(words, &local, 0, 0, 2, right));
    // Neither half of a put with a signal happens without the other.
    CHECK_ERROR(SHMEMX_ERROR_INVALID, shmem_long_put_signal(words, &local, 1, &(uint64_t){0}, 1,
                                                            SHMEM_SIGNAL_SET, right));
    CHECK_ERROR(SHMEMX_ERROR_INVALID,
                shmem_long_put_signal(words, NULL, 1, &signal_word, 1, SHMEM_SIGNAL_SET, right));
    shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;
    CHECK_GIVES(SHMEMX_ERROR_INVALID, shmem_ctx_create(1L << 40, &ctx), SHMEMX_ERROR_INVALID);
    shmem_barrier_all();
    CHECK(local == 7 && words[0] == 1 && signal_word == 0 && ctx == SHMEM_CTX_INVALID);
}

// One PE's refused collectives do not count, so its next one meets the others' first.
CASE_WITH(CASE_NOT_IN_ALL, errors_of_one_member)
{
    shmemx_errors_return(1);
    static long sum;
    long local = 0;
    words[0] = 1;
    if (me == 0) {
        CHECK_GIVES(SHMEMX_ERROR_INVALID, shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &local, words, 1),
                    SHMEMX_ERROR_INVALID);
        CHECK_ERROR(SHMEMX_ERROR_INVALID, shmem_long_collect(SHMEM_TEAM_WORLD, &local, words, 1));
        CHECK_ERROR(SHMEMX_ERROR_INVALID,
                    shmem_long_broadcast(SHMEM_TEAM_WORLD, &sum, words, 1, -1));
        const size_t offsets[8] = {0}, sizes[8] = {0, 8};
        CHECK(n_pes <= (int)COUNT_OF(sizes));
        CHECK_ERROR(SHMEMX_ERROR_INVALID,
                    shmemx_alltoallmem_uneven(SHMEM_TEAM_WORLD, words, offsets, sizes, &local,
                                              offsets, sizes));
    }
    CHECK_GIVES(SHMEMX_SUCCESS, shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, words, 1), 0);
    CHECK_EQUAL(sum, n_pes);
}

CASE_WITH(CASE_NOT_IN_ALL, errors_of_waits_are_resumed)
{
    shmemx_errors_return(1);
    signal_word = 0;
    words[1] = words[2] = 0;
    shmemx_set_timeout(0.01);
    CHECK_GIVES(SHMEMX_ERROR_TIMEOUT, shmem_signal_wait_until(&signal_word, SHMEM_CMP_EQ, 5), 0);
    CHECK(strstr(shmemx_error_message(), "which is 0, to be == 5"));
    CHECK_GIVES(SHMEMX_ERROR_TIMEOUT,
                shmem_long_wait_until_any(words, 3, (int[]){1, 0, 0}, SHMEM_CMP_EQ, 5), 1);
    shmemx_set_timeout(0);
    shmem_barrier_all();
    shmem_signal_set(&signal_word, 5, right);
    CHECK_GIVES(SHMEMX_SUCCESS, shmem_signal_wait_until(&signal_word, SHMEM_CMP_EQ, 5), 5);
}

static void check_loops_end(int cause)
{
    const int excluded[] = {1, 1, 0, 0};
    size_t indices[4];
    CHECK_GIVES(cause, shmem_long_test(words, SHMEM_CMP_EQ, 9), 1);
    CHECK_GIVES(cause, shmem_long_test_all(words, 4, NULL, SHMEM_CMP_EQ, 9), 1);
    CHECK_GIVES(cause, shmem_long_test_any(words, 4, excluded, SHMEM_CMP_EQ, 9), 2);
    CHECK_GIVES(cause, shmem_long_test_some(words, 4, indices, excluded, SHMEM_CMP_EQ, 9), 1);
    CHECK_EQUAL(indices[0], 2);
    CHECK_GIVES(cause, shmem_long_test_any(words, 2, excluded, SHMEM_CMP_EQ, 9), SIZE_MAX);
    CHECK_GIVES(cause, shmem_test_lock(&lock), 0);
}

static void check_all_refused(int cause, shmem_ctx_t ctx)
{
    words[0] = 1;
    CHECK_GIVES(cause, shmem_long_g(words, me), 0);
    CHECK_GIVES(cause, shmem_ctx_long_atomic_fetch_inc(ctx, words, me), 0);
    CHECK_GIVES(cause, shmem_signal_fetch(&signal_word), 0);
    CHECK_ERROR(cause, shmem_ctx_long_p(ctx, words, 2, me));
    CHECK_ERROR(cause, shmem_long_iput(words, words + 1, 2, 2, 2, me));
    CHECK_ERROR(cause, shmem_ctx_quiet(ctx));
    CHECK_ERROR(cause, shmem_fence());
    CHECK_ERROR(cause, shmem_clear_lock(&lock));
    CHECK_GIVES(cause, shmem_long_sum_reduce(SHMEM_TEAM_WORLD, words, words, 0), cause);
    CHECK_EQUAL(words[0], 1);
}

// PE 0 keeps the lock. PE 1 cannot leave its queue, and so fails the job, while the others poll.
CASE_WITH(CASE_NOT_IN_ALL, errors_in_failed_job)
{
    shmemx_errors_return(1);
    static long ready;
    shmem_ctx_t ctx;
    CHECK_EQUAL(shmem_ctx_create(0, &ctx), 0);
    if (me == 0)
        shmem_set_lock(&lock);
    shmem_barrier_all();
    shmem_long_atomic_inc(&ready, 1);
    int cause = me == 1 ? SHMEMX_ERROR_TIMEOUT : SHMEMX_ERROR_PEER_LOST;
    if (me == 1) {
        shmem_long_wait_until(&ready, SHMEM_CMP_EQ, n_pes);
        shmemx_set_timeout(0.01);
        shmem_set_lock(&lock);
    }
    while (me == 0 && !shmem_long_test(words, SHMEM_CMP_EQ, 9))
        continue;
    while (me > 1 && shmem_test_lock(&lock))
        continue;
    CHECK_EQUAL(shmemx_error(), cause);
    check_loops_end(cause);
    check_all_refused(cause, ctx);
    shmem_team_t team;
    CHECK_GIVES(SHMEMX_SUCCESS, shmem_ctx_get_team(ctx, &team), 0);
    CHECK_ERROR(SHMEMX_SUCCESS, shmem_ctx_destroy(ctx));
}

// A fetch cannot end the loop around it, so the library says once that its errors go unread.
CASE_WITH(CASE_NOT_IN_ALL, errors_unread)
{
    shmemx_errors_return(1);
    shmemx_job_abort("a test");
    for (int i = 0; i < 100000; i++)
        CHECK_EQUAL(shmem_signal_fetch(&signal_word), 0);
}
