// Timeouts, interrupts and the watchdog's verdicts. PE 0 gives up, unless a case says otherwise.
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "proxy/wait.h"
#include "survivor.h"

static long word;

CASE(timeout)
{
    start();
    gather_at(0);
    if (shmem_my_pe() == 0) {
        shmemx_set_timeout(0.05);
        shmem_barrier_all();
        expect_error(SHMEMX_ERROR_TIMEOUT, "shmem_barrier_all: timed out after waiting 0.05 s for");
        expect_failure(SHMEMX_ERROR_TIMEOUT, "timed out");
    } else {
        await_failure(SHMEMX_ERROR_PEER_LOST, "PE 0 reports: shmem_barrier_all: timed out");
    }
    finish();
}

// PE 1 stays stopped until PE 0 has exited.
CASE(timeout_of_get)
{
    start();
    gather_at(0);
    if (shmem_my_pe() == 1) {
        raise(SIGSTOP);
        await_failure(SHMEMX_ERROR_PEER_LOST, "timed out");
    } else {
        shmemx_set_timeout(0.05);
        while (!shmemx_job_status())
            shmem_long_g(&word, 1);
        expect_error(SHMEMX_ERROR_TIMEOUT, "0.05 s for PE 1 to answer");
    }
    if (case_number(0))
        finish();
}

static int after_three_calls(void *calls)
{
    return ++*(int *)calls == 3;
}

CASE(interrupt)
{
    start();
    gather_at(0);
    int calls = 0;
    if (shmem_my_pe() == 0) {
        shmemx_set_interrupt(after_three_calls, &calls);
        shmem_barrier_all();
        expect_error(SHMEMX_ERROR_INTERRUPTED, "shmem_barrier_all: interrupted while waiting for");
        CHECK_EQUAL(calls, 3);
    } else {
        await_failure(SHMEMX_ERROR_PEER_LOST, "PE 0 reports: shmem_barrier_all: interrupted");
    }
    finish();
}

// No one of PE 0's waits is long.
CASE(interrupt_of_many_waits)
{
    start();
    gather_at(0);
    int calls = 0;
    bool gives_up = shmem_my_pe() == 0;
    if (gives_up)
        shmemx_set_interrupt(after_three_calls, &calls);
    while (!shmemx_job_status()) {
        sleep_for(!gives_up);
        shmem_barrier_all();
    }
    expect_failure(gives_up ? SHMEMX_ERROR_INTERRUPTED : SHMEMX_ERROR_PEER_LOST, "interrupted");
    finish();
}

static bool has_come(void *time)
{
    return clock_now() >= *(uint64_t *)time;
}

static void describe_time(void *time, char *text, size_t size)
{
    (void)time;
    snprintf(text, size, "the time to come");
}

static uint64_t always_more(void *time)
{
    (void)time;
    return clock_now();
}

CASE(waits_that_resume_or_progress)
{
    start();
    uint64_t time = UINT64_MAX;
    struct wait wait = {"call", WAKE_FOR_LIBRARY,  has_come, describe_time,
                        &time,  .can_resume = true};
    shmemx_set_timeout(0.01);
    CHECK_EQUAL(wait_until_over(&wait), STATUS_TIMEOUT);
    CHECK(strstr(status_message(), "call: timed out after waiting 0.01 s for the time to come"));

    wait.progress = always_more;
    int calls = 0;
    shmemx_set_interrupt(after_three_calls, &calls);
    CHECK_EQUAL(wait_until_over(&wait), STATUS_INTERRUPTED);
    time = clock_now() + 50 * MILLISECOND;
    CHECK_EQUAL(wait_until_over(&wait), STATUS_OK);

    CHECK_EQUAL(shmemx_job_status(), SHMEMX_SUCCESS);
    shmemx_set_timeout(0);
    shmem_finalize();
    CHECK_EQUAL(shmemx_error(), SHMEMX_SUCCESS);
}

// PE 1 keeps PE 0 stopped for longer than its timeout.
CASE(stopped_time_does_not_count)
{
    start();
    if (shmem_my_pe() == 0) {
        shmem_long_atomic_set(&word, getpid(), 1);
        shmemx_set_timeout(4);
    } else {
        shmem_long_wait_until(&word, SHMEM_CMP_NE, 0);
        sleep_for(100);
        kill((pid_t)word, SIGSTOP);
        sleep_for(4500);
        kill((pid_t)word, SIGCONT);
        sleep_for(100);
    }
    shmem_barrier_all();
    CHECK_EQUAL(shmemx_error(), SHMEMX_SUCCESS);
    shmem_finalize();
}

// With FERRY_TIMEOUT on PE 0.
CASE(watchdog_timeout)
{
    start();
    gather_at(0);
    await_failure(shmem_my_pe() == 0 ? SHMEMX_ERROR_TIMEOUT : SHMEMX_ERROR_PEER_LOST,
                  "FERRY_TIMEOUT");
    finish();
}

CASE(abandoned_by_exit)
{
    start();
    if (shmem_my_pe() == 1)
        return;
    shmem_barrier_all();
    expect_error(SHMEMX_ERROR_PEER_LOST, "PE 1 has exited while PE");
    finish();
}

// abandoned_by_finalize IN-A-TEAM
CASE(abandoned_by_finalize)
{
    start();
    shmem_team_t team;
    CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 2, NULL, 0, &team), 0);
    const char *cause = case_number(0)
                            ? "PE 1 is finalizing while PE 0 waits for it in shmem_team_sync"
                            : "began to finalize while all other PEs wait";
    bool waits = shmem_my_pe() == 0;
    if (waits && case_number(0))
        shmem_team_sync(team);
    if (waits)
        await_failure(SHMEMX_ERROR_PEER_LOST, cause);
    finish();
    if (!waits)
        expect_error(SHMEMX_ERROR_PEER_LOST, cause);
}

// The others' finalize has time for several queries.
CASE(late_to_finalize)
{
    start();
    sleep_for(shmem_my_pe() == shmem_n_pes() - 1 ? 3000 : 0);
    shmem_finalize();
    CHECK_EQUAL(shmemx_error(), SHMEMX_SUCCESS);
}

// team_destroyed_early REUSES-ITS-SLOT: PE 1 hands the data to its node's leader, PE 0, and goes on
// to finalize. PE 0 then waits for the late PE 2, on another node.
CASE(team_destroyed_early)
{
    start();
    size_t bytes = 4 << 20;
    char *data = shmem_calloc(2, bytes);
    shmem_team_t team, alone, reuser;
    CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 3, NULL, 0, &team), 0);
    CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 1, 1, NULL, 0, &alone), 0);
    sleep_for(shmem_my_pe() == 2 ? 3000 : 0);
    CHECK_EQUAL(shmem_broadcastmem(team, data + bytes, data, bytes, 1), 0);
    shmem_team_destroy(team);
    if (shmem_my_pe() == 1 && case_number(0))
        CHECK_EQUAL(shmem_team_split_strided(alone, 0, 1, 1, NULL, 0, &reuser), 0);
    shmem_finalize();
    CHECK_EQUAL(shmemx_error(), SHMEMX_SUCCESS);
}

// The wait ends by itself, so the job is not stuck.
CASE(own_timeout_beside_finalize)
{
    start();
    if (shmem_my_pe() == 1) {
        shmemx_set_timeout(4);
        shmem_long_wait_until(&word, SHMEM_CMP_NE, 0);
        expect_error(SHMEMX_ERROR_TIMEOUT, "timed out");
        shmemx_set_timeout(0);
    }
    shmem_finalize();
    CHECK_EQUAL(shmemx_error(), SHMEMX_SUCCESS);
}
