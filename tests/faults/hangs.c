// Checks what hang reports say of the rarer waits.
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "coll/arrivals.h"
#include "diag/hang_query.h"
#include "faults/harness.h"
#include "faults/refusals.h"
#include "gpu/kernels/reports.h"
#include "msg/progress.h"
#include "msg/transfer.h"

static long word;
static size_t size;

JOB_CASE(lock_without_next, 1, SHORT_TIMEOUT, 1,
         "shmem_clear_lock: waited * for the next PE to queue for the lock")
{
    shmem_init();
    shmem_set_lock(&word);
    word += 1L << 32; // as a PE does that then fails to tell this one
    shmem_clear_lock(&word);
}

JOB_CASE(unsigned_wait, 1, SHORT_TIMEOUT, 1,
         "which is 0, to be == 18446744073709551615; FERRY_TIMEOUT")
{
    shmem_init();
    shmem_size_wait_until(&size, SHMEM_CMP_EQ, SIZE_MAX);
}

JOB_CASE(probe_in_vain, 1, SHORT_TIMEOUT, 1,
         "shmemx_msg_probe: waited * for a message from PE 0 with any tag")
{
    shmem_init();
    shmemx_msg_probe(SHMEMX_MSG_ANY_TAG, 0, NULL);
}

JOB_CASE(unmatched_active_set, 2, SHORT_TIMEOUT, 1,
         "shmem_sync: wait* PE 1, or one that it waits for, to reach")
{
    static long sync[SHMEM_SYNC_SIZE];
    shmem_init();
    if (forked_pe == 1)
        pause();
    (shmem_sync)(0, 0, 2, sync);
}

JOB_CASE(stalled_send_of_a_kernel, 1, SHORT_TIMEOUT, 1,
         "send: waited * for PE 3 to receive a message with tag 7, in block (0,0,0)")
{
    static struct ferry_device_mailbox mailbox = {
        .stall = {.cause = FERRY_DEVICE_STALLED_MESSAGE, .values = {1, 3, 7}, .call = "send"},
        .stalled_ns = SECOND};
    shmem_init();
    gpu_reports_watch(&mailbox, NULL);
    pause();
}

bool __real_progress_try_lock(void);

bool __wrap_progress_try_lock(void)
{
    return !is_refused("progress_try_lock") && __real_progress_try_lock();
}

JOB_CASE(messages_are_locked, 1, SHORT_TIMEOUT, 1,
         "shmemx_msg_recv: waited * for a message from PE 0 with tag 0")
{
    shmem_init();
    refuse_next("progress_try_lock", EBUSY);
    shmemx_msg_recv(&word, sizeof(word), 0, 0, NULL);
}

JOB_CASE(no_memory_for_arrivals, 1, "", 1, "waits for the other PEs to do their part.")
{
    char text[200];
    shmem_init();
    refuse_next("fmemopen", ENOMEM);
    arrivals_query((struct collective_id){0}, NULL, text, sizeof(text));
    fatal(NULL, "waits for %s.", text);
}

bool __real_hang_query_ask(enum query_purpose purpose, const struct pe_list *exited);

bool __wrap_hang_query_ask(enum query_purpose purpose, const struct pe_list *exited)
{
    return !is_refused("hang_query_ask") && __real_hang_query_ask(purpose, exited);
}

// Another PE's hang query supersedes it. Afterwards the signal is the program's again.
JOB_CASE(signal_during_a_hang_query, 1, "FERRY_REPORT_SIGNAL=USR1", 0, "")
{
    signal(SIGUSR1, SIG_IGN);
    shmem_init();
    refuse_next("hang_query_ask", EBUSY);
    raise(SIGUSR1);
    while (refusal_is_pending())
        sched_yield();
    shmem_finalize();
    CHECK(signal(SIGUSR1, SIG_DFL) == SIG_IGN);
    CHECK_EQUAL(lseek(STDERR_FILENO, 0, SEEK_END), 0);
}

// The rest need other PEs to get somewhere first, which no timeout could wait for.

static void report_on(shmemx_msg_request_t request)
{
    char text[200];
    progress_lock();
    transfer_describe(transfer_find("test", request), text, sizeof(text));
    fatal(NULL, "waits for %s.", text);
}

// Not symmetric, so that only its sender can hand it over.
static void *long_message(void)
{
    return must_allocate(1, 1 << 20);
}

JOB_CASE(team_send_in_vain, 3, "", 1,
         "waits for PE 1 and 1 more to receive a message of 1048576 bytes with tag 7.")
{
    shmem_init();
    if (forked_pe == 0)
        report_on(shmemx_msg_team_send_nb(SHMEM_TEAM_WORLD, long_message(), 1 << 20, 7));
    pause();
}

JOB_CASE(team_send_is_locked, 2, "", 1,
         "for the team to receive, while another thread is moving a message")
{
    shmem_init();
    if (forked_pe == 1)
        pause();
    refuse_next("progress_try_lock", EBUSY);
    shmemx_set_timeout(0.01);
    shmemx_msg_team_send(SHMEM_TEAM_WORLD, long_message(), 1 << 20, 7);
}

JOB_CASE(sender_is_stuck, 2, "", 1,
         "waits for PE 1 to hand over its message of 1048576 bytes with tag 7.")
{
    shmem_init();
    if (forked_pe == 1) {
        shmemx_msg_send_nb(long_message(), 1 << 20, 7, 0);
        progress_lock();
        shmem_sync_all();
        pause();
    }
    shmem_sync_all();
    shmemx_msg_probe(7, 1, NULL);
    report_on(shmemx_msg_recv_nb(long_message(), 1 << 20, 7, 1));
}
