// Mistakes in calls of shmemx_collective and its background forms, and waits that are given up.
// Most cases have errors return.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "general.h"
#include "proxy/engine.h"
#include "support/cases.h"

#define MOST_PES 16
#define LONG_COUNT 100000

static int32_t source[MOST_PES * LONG_COUNT], dest[MOST_PES * LONG_COUNT];

#define INTS .type = SHMEMX_INT32, .dest = dest, .source = source

static void expect_error(int result, int error, const char *text)
{
    if (result != error || !strstr(shmemx_error_message(), text))
        fprintf(stderr, "expected %d and \"%s\", not %d and \"%s\"\n", error, text, result,
                shmemx_error_message());
    CHECK_EQUAL(result, error);
    CHECK_EQUAL(shmemx_error(), error);
    CHECK(strstr(shmemx_error_message(), text));
}

static void refused(const shmemx_collective_t *call, const char *text)
{
    shmemx_collective_request_t request = 7;
    expect_error(shmemx_collective(SHMEM_TEAM_WORLD, call), SHMEMX_ERROR_INVALID, text);
    expect_error(shmemx_collective_nb(SHMEM_TEAM_WORLD, call, &request), SHMEMX_ERROR_INVALID,
                 text);
    CHECK(request == 7);
}

static void expect_team_works(void)
{
    struct sample *sample = sample_make(SHMEM_TEAM_WORLD, 5, 4096, NULL);
    CHECK(!shmemx_collective(SHMEM_TEAM_WORLD, sample_call(sample)));
    sample_check(sample);
}

static void refuse_scalars(void)
{
    refused(NULL, "is NULL");
    refused(&(shmemx_collective_t){.kind = SHMEMX_BARRIER}, "`size` is 0");
    refused(&(shmemx_collective_t){.size = sizeof(shmemx_collective_t)}, "`kind` is 0");
    struct {
        shmemx_collective_t known;
        int64_t added;
    } newer = {{.size = sizeof(newer), .kind = SHMEMX_BARRIER}, 1};
    refused(&newer.known, "newer Ferry");
    refused(CALL(BROADCAST, .type = -1), "`type` is -1");
    refused(CALL(BROADCAST, .root = 2), "root 2 is out of range (0..1)");
    refused(CALL(ALLREDUCE, .op = 9), "`op` is 9");
    refused(CALL(REDUCE, .type = SHMEMX_BOOL, .op = SHMEMX_AVG), "no SHMEMX_AVG of SHMEMX_BOOL");
    refused(CALL(REDUCE, .type = SHMEMX_FLOAT32, .op = SHMEMX_XOR), "no SHMEMX_XOR of");
    refused(CALL(REDUCE, .op = SHMEMX_SCALED_SUM), "no SHMEMX_SCALED_SUM of");
    expect_error(shmemx_collective(SHMEM_TEAM_INVALID, CALL(BARRIER, .count = 0)),
                 SHMEMX_ERROR_INVALID, "SHMEM_TEAM_INVALID");
}

static void refuse_arrays(void)
{
    shmemx_block_t apart[] = {{dest, 2}, {dest + 4, 2}}, crossing[] = {{dest + 1, 2}, {dest, 2}};
    refused(CALL(ALLREDUCE, .source = source, .count = 1), "dest is NULL");
    refused(CALL(ALLGATHER, .dest = dest, .count = 1), "source is NULL");
    refused(CALL(ALLREDUCE, INTS, .count = SIZE_MAX / 2), "is the count negative");
    refused(CALL(ALLREDUCE, .dest_blocks = apart), "cannot be a list");
    refused(CALL(ALLGATHER, INTS, .dest_blocks = apart), "pass only one");
    refused(
        CALL(ALLGATHER, .source = source, .dest_blocks = (shmemx_block_t[]){{dest, 1}, {NULL, 1}}),
        "a block of dest is NULL");
    refused(CALL(ALLGATHER, .source = source, .count = 3, .dest_blocks = apart), "own block has 3");
    refused(CALL(ALLGATHER, .type = SHMEMX_INT32, .source = source, .count = 2,
                 .dest_blocks = crossing),
            "blocks 0 and 1 of dest overlap");
    refused(CALL(ALLREDUCE, .dest = dest + 1, .source = dest, .count = 5), "overlaps source");
    refused(CALL(ALLTOALL, .dest = dest, .source = dest, .count = 4), "overlaps source");
    refused(CALL(ALLGATHER, .dest = dest, .source = dest + 1, .count = 4), "overlaps source");
}

// The segment is only a record, since the library must not touch its memory.
static void refuse_gpu_memory(void)
{
    char *memory = malloc(64);
    struct segment *segment = segment_create(SEGMENT_GPU, memory);
    segment->device = true;
    segment_set_extent(segment, 64);
    refused(CALL(ALLREDUCE, .dest = dest, .source = memory, .count = 4), "is GPU memory");
    refused(CALL(ALLGATHER, .source = source, .count = 1,
                 .dest_blocks = (shmemx_block_t[]){{dest, 1}, {memory, 1}}),
            "is GPU memory");
    engine_destroy_segment(segment);
    free(memory);
}

// Only PE 0 makes them, so a refused call has to leave the team as it was.
CASE(general_refusals)
{
    shmemx_errors_return(1);
    if (shmem_my_pe() == 0) {
        refuse_scalars();
        refuse_arrays();
        refuse_gpu_memory();
    }
    expect_team_works();

    shmemx_collective_request_t request, copy;
    expect_error(shmemx_collective_nb(SHMEM_TEAM_WORLD, CALL(BARRIER, .count = 0), NULL),
                 SHMEMX_ERROR_INVALID, "request is NULL");
    expect_error(shmemx_collective_wait(NULL), SHMEMX_ERROR_INVALID, "request is NULL");
    CHECK(!shmemx_collective_nb(SHMEM_TEAM_WORLD, CALL(BARRIER, .count = 0), &request));
    copy = request;
    CHECK(!shmemx_collective_wait(&request));
    CHECK(!shmemx_collective_nb(SHMEM_TEAM_WORLD, CALL(BARRIER, .count = 0), &request));
    expect_error(shmemx_collective_test(&copy), SHMEMX_ERROR_INVALID, "has been ended already");
    CHECK(!shmemx_collective_wait(&request));
}

static int always(void *unused)
{
    return !unused;
}

static void release_others(int *word)
{
    for (int pe = 1; pe < shmem_n_pes(); pe++)
        shmem_int_atomic_inc(word, pe);
}

// The others stay away until PE 0 has given up twice, whether it or a thread had begun the work.
CASE(general_wait_is_resumed)
{
    static int released;
    shmemx_errors_return(1);
    for (int lap = 1; lap <= 4; lap++) {
        struct sample *sample = sample_make(SHMEM_TEAM_WORLD, (uint64_t)lap, 1 << 18, NULL);
        // Then PE 0 has no link to wait for, and no put.
        CHECK(!shmemx_collective(SHMEM_TEAM_WORLD, CALL(BARRIER, .count = 0)));
        shmemx_collective_request_t request;
        if (shmem_my_pe())
            shmem_int_wait_until(&released, SHMEM_CMP_GE, lap);
        CHECK(!shmemx_collective_nb(SHMEM_TEAM_WORLD, sample_call(sample), &request));
        for (int attempt = lap; attempt < lap + 2 && !shmem_my_pe(); attempt++) {
            shmemx_set_timeout(attempt % 2 ? 0.01 : 0);
            shmemx_set_interrupt(attempt % 2 ? NULL : always, NULL);
            CHECK_EQUAL(shmemx_collective_wait(&request),
                        attempt % 2 ? SHMEMX_ERROR_TIMEOUT : SHMEMX_ERROR_INTERRUPTED);
            CHECK(request != SHMEMX_COLLECTIVE_REQUEST_NULL && !shmemx_job_status());
        }
        shmemx_set_timeout(0);
        shmemx_set_interrupt(NULL, NULL);
        if (!shmem_my_pe())
            release_others(&released);
        CHECK(!shmemx_collective_wait(&request));
        sample_check(sample);
    }
}

CASE(general_forked_child)
{
    static int released;
    shmemx_errors_return(1);
    shmemx_collective_request_t request;
    if (shmem_my_pe())
        shmem_int_wait_until(&released, SHMEM_CMP_EQ, 1);
    CHECK(!shmemx_collective_nb(SHMEM_TEAM_WORLD, CALL(BARRIER, .count = 0), &request));
    pid_t child = fork();
    if (!child)
        _exit(shmemx_collective_wait(&request) != SHMEMX_ERROR_INVALID ||
              shmemx_collective(SHMEM_TEAM_WORLD, CALL(BARRIER, .count = 0)) !=
                  SHMEMX_ERROR_INVALID);
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    if (!shmem_my_pe())
        release_others(&released);
    CHECK(!shmemx_collective_wait(&request));
}

// Returns true to PE 0, and to the others only once it has made the job fail.
static bool is_left_alone(void)
{
    static int never_set, waiting;
    shmemx_errors_return(1);
    shmem_int_atomic_inc(&waiting, 0);
    if (shmem_my_pe()) {
        shmem_int_wait_until(&never_set, SHMEM_CMP_EQ, 1);
        CHECK_EQUAL(shmemx_error(), SHMEMX_ERROR_PEER_LOST);
        return false;
    }
    shmem_int_wait_until(&waiting, SHMEM_CMP_EQ, shmem_n_pes());
    return true;
}

static shmemx_collective_request_t start_barrier(void)
{
    shmemx_collective_request_t request;
    CHECK(!shmemx_collective_nb(SHMEM_TEAM_WORLD, CALL(BARRIER, .count = 0), &request));
    return request;
}

// The call finds the collective not yet begun, and so runs it itself.
CASE_WITH(CASE_NOT_IN_ALL, general_later_call_keeps_its_timeout)
{
    if (!is_left_alone())
        return;
    shmemx_collective_request_t request = start_barrier();
    shmemx_set_timeout(0.05);
    CHECK_EQUAL(shmem_team_sync(SHMEM_TEAM_WORLD), SHMEMX_ERROR_TIMEOUT);
    CHECK_EQUAL(shmemx_collective_wait(&request), SHMEMX_ERROR_TIMEOUT);
}

// Under FERRY_CHECK, a waiter that can be interrupted leaves the work to a thread.
CASE_WITH(CASE_NOT_IN_ALL, general_same_timeout_ends_the_request)
{
    if (!is_left_alone())
        return;
    shmemx_set_timeout(0.05);
    shmemx_set_interrupt(never, NULL);
    shmemx_collective_request_t request = start_barrier();
    CHECK_EQUAL(shmemx_collective_wait(&request), SHMEMX_ERROR_TIMEOUT);
    CHECK(request == SHMEMX_COLLECTIVE_REQUEST_NULL && shmemx_job_status());
}

static int asked_to_exit;

static int ask_to_exit(void *unused)
{
    if (!asked_to_exit++)
        shmem_int_atomic_set(&asked_to_exit, 1, 1);
    return never(unused);
}

static void wait_in_vain(void)
{
    shmemx_set_interrupt(ask_to_exit, NULL);
    shmemx_collective_wait(&(shmemx_collective_request_t){start_barrier()});
    CHECK(!"the rest of the handler is skipped");
}

static void say_goodbye(void)
{
    puts("the next handler runs");
}

// Under FERRY_CHECK too. The global exit stops the thread, while an exit handler waits for it.
CASE_WITH(CASE_NOT_IN_ALL, general_global_exit_ends_a_wait)
{
    if (shmem_my_pe()) {
        shmem_int_wait_until(&asked_to_exit, SHMEM_CMP_EQ, 1);
        shmem_global_exit(0);
    }
    atexit(say_goodbye);
    atexit(wait_in_vain);
    exit(0);
}

// PE 0 sets no limit on its waits, but the last collective has one.
CASE_WITH(CASE_NOT_IN_ALL, general_timeout_ends_every_request)
{
    shmem_team_t teams[2] = {SHMEM_TEAM_WORLD};
    CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), NULL, 0, &teams[1]));
    if (!is_left_alone())
        return;
    shmemx_collective_request_t requests[5];
    for (int i = 0; i < 5; i++) {
        shmemx_set_timeout(i == 4 ? 0.05 : 0);
        CHECK(!shmemx_collective_nb(teams[i == 4], CALL(ALLTOALL, INTS, .count = LONG_COUNT),
                                    &requests[i]));
    }
    shmemx_set_timeout(0);
    for (int i = 0; i < 5; i++) {
        expect_error(shmemx_collective_wait(&requests[(i + 2) % 5]), SHMEMX_ERROR_TIMEOUT,
                     "timed out");
        CHECK(requests[(i + 2) % 5] == SHMEMX_COLLECTIVE_REQUEST_NULL);
    }
    shmem_team_destroy(teams[1]);
}

// SEED: the last PE aborts the job with collectives under way. Each either fails or is right.
CASE_WITH(CASE_NOT_IN_ALL, general_abort)
{
    shmemx_errors_return(1);
    shmem_barrier_all();
    struct sample *samples[32];
    shmemx_collective_request_t requests[32] = {0};
    int errors[32];
    for (int i = 0; i < 32; i++)
        samples[i] =
            sample_make(SHMEM_TEAM_WORLD, (uint64_t)(case_number(0) * 32 + i), 1 << 20, NULL);
    bool aborts = shmem_my_pe() == shmem_n_pes() - 1;
    for (int i = 0; i < 32; i++)
        errors[i] = aborts && i == 31 ? SHMEMX_ERROR_ABORTED
                                      : shmemx_collective_nb(SHMEM_TEAM_WORLD,
                                                             sample_call(samples[i]), &requests[i]);
    for (int i = 0; i < 32; i++) {
        if (aborts && i == 8)
            shmemx_job_abort("enough");
        errors[i] |= shmemx_collective_wait(&requests[i]);
        CHECK(requests[i] == SHMEMX_COLLECTIVE_REQUEST_NULL);
        CHECK(!errors[i] || errors[i] == (aborts ? SHMEMX_ERROR_ABORTED : SHMEMX_ERROR_PEER_LOST));
        (errors[i] ? sample_free : sample_check)(samples[i]);
    }
    CHECK(errors[31]);
}

// The last PE differs in the way that `what` names.
static int disagree(const char *what)
{
    bool is_odd = shmem_my_pe() == shmem_n_pes() - 1;
    shmemx_collective_t call = *CALL(REDUCE, INTS, .count = 2);
    shmemx_block_t blocks[MOST_PES];
    for (int pe = 0; pe < MOST_PES; pe++)
        blocks[pe] = (shmemx_block_t){dest + 2 * pe, is_odd && pe == 0 ? 1 : 2};
    if (!strcmp(what, "block"))
        call = *CALL(ALLTOALL, .type = SHMEMX_INT32, .source = source, .count = 2,
                     .dest_blocks = blocks);
    call.kind = is_odd && !strcmp(what, "kind") ? SHMEMX_BARRIER : call.kind;
    call.type += is_odd && !strcmp(what, "type") ? SHMEMX_FLOAT32 - SHMEMX_INT32 : 0;
    call.op += is_odd && !strcmp(what, "op");
    call.root += is_odd && !strcmp(what, "root");
    call.count += is_odd && !strcmp(what, "count") ? LONG_COUNT : 0;
    return shmemx_collective(SHMEM_TEAM_WORLD, &call);
}

// WHAT: no member succeeds, and none has its dest written. One may hear of it from another first.
CASE_WITH(CASE_NOT_IN_ALL, general_disagreement)
{
    shmemx_errors_return(1);
    source[0] = source[1] = 1;
    int error = disagree(case_argument(0));
    CHECK(error == SHMEMX_ERROR_INVALID || error == SHMEMX_ERROR_PEER_LOST);
    expect_error(error, shmemx_job_status(), "the members disagree");
    CHECK(dest[0] == 0 && dest[1] == 0);
}

CASE_WITH(CASE_NOT_IN_ALL, general_disagreement_ends_the_job)
{
    disagree(case_argument(0));
}
