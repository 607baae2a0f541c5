// What shmemx_collective_on_stream refuses.
#include <string.h>

#include "trial.h"

static shmemx_collective_t sum_of(void *dest, const void *source, size_t count)
{
    return (shmemx_collective_t){sizeof(shmemx_collective_t),
                                 SHMEMX_ALLREDUCE,
                                 SHMEMX_INT32,
                                 .dest = dest,
                                 .source = source,
                                 .count = count};
}

static void check_refused(int result, const char *text)
{
    CHECK_EQUAL(result, SHMEMX_ERROR_INVALID);
    CHECK_EQUAL(shmemx_error(), SHMEMX_ERROR_INVALID);
    if (!strstr(shmemx_error_message(), text))
        fprintf(stderr, "%s\n", shmemx_error_message());
    CHECK(strstr(shmemx_error_message(), text));
}

static void refuse(shmemx_collective_t what, const char *text)
{
    check_refused(shmemx_collective_on_stream(SHMEM_TEAM_WORLD, &what, stream), text);
}

static void make_mistakes(int *device)
{
    int pageable[4];
    refuse(sum_of(device, pageable, 4), "source");
    refuse(sum_of(pageable, device, 4), "not memory that a kernel can use");
    refuse(sum_of(device, device, (size_t)1 << 42), "is the count too large");
    refuse(sum_of(device, device + 1, 4), "overlaps");
    shmemx_collective_t what = sum_of(device, device, 4);
    check_refused(shmemx_collective_on_stream(SHMEM_TEAM_INVALID, &what, stream), "team");
    what.symmetric = 1;
    refuse(what, "symmetric");

    shmemx_block_t blocks[MOST_MEMBERS] = {{0}};
    what = sum_of(NULL, NULL, 0);
    what.kind = SHMEMX_ALLGATHER;
    what.dest_blocks = blocks;
    blocks[right] = (shmemx_block_t){pageable, 4};
    if (n_pes > 1)
        refuse(what, "not memory that a kernel can use");
    blocks[right].count = 0;
    what.symmetric = 1;
    refuse(what, "never symmetric");
    check_refused(shmemx_collective_reserve(1 << 20), "the GPU heap has started");
}

// Only one PE errs, so a call that had queued anything would put it out of step.
CASE(refusals)
{
    int *device;
    CUDA(cudaMalloc((void **)&device, 64));
    shmemx_errors_return(1);
    if (me == 0)
        make_mistakes(device);
    shmemx_errors_return(0);
    run_trial(SHMEM_TEAM_WORLD, random_plan(3, 4096));
    CUDA(cudaFree(device));
}

static void *start_with_memory(void)
{
    void *device;
    shmemg_free(symmetric(1));
    CUDA(cudaMalloc(&device, 1024));
    return device;
}

static void disagree(shmemx_collective_t what)
{
    shmemx_collective_on_stream(SHMEM_TEAM_WORLD, &what, stream);
    finish(stream);
}

DEFINE_CASE(mistake_count, "mistake_count", CASE_NOT_IN_ALL, 0, NULL)
{
    void *device = start_with_memory();
    disagree(sum_of(device, device, 4 + (size_t)me));
}

DEFINE_CASE(mistake_operator, "mistake_operator", CASE_NOT_IN_ALL, 0, NULL)
{
    void *device = start_with_memory();
    shmemx_collective_t what = sum_of(device, device, 4);
    what.op = me ? SHMEMX_MAX : SHMEMX_SUM;
    disagree(what);
}

// Only PE 0 can tell: it has 3 bytes for PE 1, which expects 2.
DEFINE_CASE(mistake_block, "mistake_block", CASE_NOT_IN_ALL, 0, NULL)
{
    char *device = start_with_memory();
    shmemx_block_t dest[] = {{device, 2}, {device + 8, 2}};
    shmemx_block_t source[] = {{device + 16, 2}, {device + 24, me ? 2 : 3}};
    disagree((shmemx_collective_t){sizeof(shmemx_collective_t), SHMEMX_ALLTOALL,
                                   .dest_blocks = dest, .source_blocks = source});
}

// PE 1 makes no second offer, and its first would fit PE 0's second call.
DEFINE_CASE(mistake_barrier, "mistake_barrier", CASE_NOT_IN_ALL, 0, NULL)
{
    void *device = start_with_memory();
    shmemx_collective_t what = sum_of(device, device, 4);
    disagree(what);
    what.kind = me ? SHMEMX_BARRIER : what.kind;
    for (int i = 0; i <= me; i++)
        disagree(what);
}

// One PE's wish holds for all, whose heaps would otherwise differ.
DEFINE_CASE(reserve, "reserve", CASE_NOT_IN_ALL, 0, NULL)
{
    if (me == 0)
        CHECK_EQUAL(shmemx_collective_reserve((size_t)32 << 20), 0);
    struct plan plan = {1, SHMEMX_ALLREDUCE, SHMEMX_INT64, SHMEMX_SUM, .bytes = (size_t)5 << 20};
    shmemg_free(symmetric(1));
    run_trial(SHMEM_TEAM_WORLD, plan);
    plan.symmetric = true;
    plan.bytes = 1000;
    run_trial(SHMEM_TEAM_WORLD, plan);
}

// The last PE passes another count, or with `stays_away` makes no call. Each call that was queued
// has several blocks, and another behind it.
static void fail_in_a_call(bool stays_away, int cause)
{
    const size_t count = LARGE;
    bool is_last = me == n_pes - 1;
    int *device;
    shmemx_errors_return(1);
    shmemg_free(symmetric(1));
    CUDA(cudaMalloc((void **)&device, 2 * count * sizeof(int)));
    fill(device + count, count * sizeof(int), 7);
    shmem_barrier_all();
    shmemx_set_timeout(stays_away && me == 0 ? 0.2 : 0);
    shmemx_collective_t what = sum_of(device + count, device, count - is_last);
    for (int i = 0; i < 2 && !(stays_away && is_last); i++)
        shmemx_collective_on_stream(SHMEM_TEAM_WORLD, &what, stream);
    finish(stream);
    if (stays_away && is_last)
        shmem_barrier_all();
    int status = shmemx_job_status();
    CHECK(status == cause || (status == SHMEMX_ERROR_PEER_LOST && (me || !stays_away)));
    CHECK(is_filled(device + count, count * sizeof(int), 7));
    CHECK_EQUAL(shmemx_collective_on_stream(SHMEM_TEAM_WORLD, &what, stream), status);
    CUDA(cudaFree(device));
}

DEFINE_CASE(disagreement_returns, "disagreement_returns", CASE_NOT_IN_ALL, 0, NULL)
{
    fail_in_a_call(false, SHMEMX_ERROR_INVALID);
}

DEFINE_CASE(timeout_returns, "timeout_returns", CASE_NOT_IN_ALL, 0, NULL)
{
    fail_in_a_call(true, SHMEMX_ERROR_TIMEOUT);
}
