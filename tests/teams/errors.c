// Checks the errors that teams and messages return. The cases named failure_ make the job fail, and
// need two PEs.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "teams/lists.h"

#define INVALID SHMEMX_ERROR_INVALID
#define SHORT_TIMEOUT 0.02
// Too long to be eager.
#define LONG_BYTES 100000

static char out[LONG_BYTES], in[LONG_BYTES];

#define CHECK_REFUSED(call, text) (CHECK_EQUAL(call, INVALID), CHECK_ERROR(INVALID, text))

CASE(errors_in_lists)
{
    shmemx_errors_return(1);
    int me = shmem_my_pe(), n = shmem_n_pes();
    shmem_team_t team = SHMEM_TEAM_WORLD;
    CHECK_REFUSED(shmemx_team_create((int[]){me, me}, 2, 0, &team), "is in the list twice");
    CHECK(team == SHMEM_TEAM_INVALID);
    CHECK_REFUSED(shmemx_team_create((int[]){me, n}, 2, 0, &team), "out of range");
    CHECK_REFUSED(shmemx_team_create((int[]){-1, me}, 2, 0, &team), "pes[0] is -1");
    if (n > 1)
        CHECK_REFUSED(shmemx_team_create((int[]){(me + 1) % n}, 1, 0, &team), "is not in the list");
    CHECK_REFUSED(shmemx_team_create(&me, 0, 0, &team), "n_pes is 0");
    CHECK_REFUSED(shmemx_team_create(NULL, 1, 0, &team), "pes is NULL");
    CHECK_REFUSED(shmemx_team_create(&me, 1, 0, NULL), "handle is NULL");
    CHECK_REFUSED(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, n + 1, NULL, 0, &team),
                  "no set of distinct PEs");
    CHECK_REFUSED(shmem_team_split_2d(SHMEM_TEAM_WORLD, 1, NULL, 0, &team, NULL, 0, NULL),
                  "handle is NULL");
    shmem_team_destroy(SHMEM_TEAM_WORLD);
    CHECK_ERROR(INVALID, "is predefined");

    struct list list = reversed();
    shmem_team_destroy(team = create(&list, 0));
    CHECK_EQUAL(shmem_team_n_pes(team), -1);
    CHECK_ERROR(INVALID, "it has been destroyed");
    CHECK_REFUSED(shmemx_team_send(team, NULL, 0, 0, 0), "it has been destroyed");
}

CASE(errors_in_messages)
{
    shmemx_errors_return(1);
    struct list alone = {1, 0, {shmem_my_pe()}};
    shmem_team_t team = create(&alone, 0);
    shmemx_msg_request_t request = 1;
    CHECK_REFUSED(shmemx_team_send_nb(team, out, 1, 0, 1, &request),
                  "member 1 is out of range (0..0)");
    CHECK(request == SHMEMX_MSG_REQUEST_NULL);
    CHECK_REFUSED(shmemx_team_recv(team, in, 1, 0, -1, NULL), "member -1 is out of range");
    CHECK_REFUSED(shmemx_team_send(team, out, 1, 0, SHMEMX_MSG_ANY_PE), "only for receives");
    CHECK_REFUSED(shmemx_team_send(team, out, 1, SHMEMX_MSG_ANY_TAG, 0), "only for receives");
    CHECK_REFUSED(shmemx_team_recv(team, in, 1, -1, 0, NULL), "the tag is -1");
    CHECK_REFUSED(shmemx_team_send(team, NULL, 1, 0, 0), "source is NULL");
    CHECK_REFUSED(shmemx_team_recv_nb(team, in, 1, 0, 0, NULL), "request is NULL");
    CHECK_REFUSED(shmemx_team_send_on_stream(team, out, 1, 0, 0, NULL),
                  "the GPU heap has not started");

    CHECK(!shmemx_team_send(team, "abc", 3, 0, 0));
    memset(in, 0, 3);
    CHECK_REFUSED(shmemx_team_recv(team, in, 2, 0, 0, NULL), "has 3 bytes, but the buffer only 2");
    CHECK(!strcmp(in, "ab"));

    CHECK(!shmemx_team_recv_nb(team, in, 1, 0, 0, &request));
    shmemx_msg_request_t stale = request;
    CHECK(shmemx_msg_cancel(&request));
    shmemx_msg_wait(&stale, NULL);
    CHECK_ERROR(INVALID, "is not a request");
    shmem_team_destroy(team);
    CHECK_EQUAL(shmemx_job_status(), SHMEMX_SUCCESS);
}

static int interrupt(void *unused)
{
    (void)unused;
    return 1;
}

CASE(errors_that_can_be_resumed)
{
    shmemx_errors_return(1);
    struct list alone = {1, 0, {shmem_my_pe()}};
    shmem_team_t team = create(&alone, 0);
    int withdrawn = 0, got = 0;
    shmemx_msg_request_t request;
    shmemx_set_timeout(SHORT_TIMEOUT);
    CHECK_EQUAL(shmemx_team_recv(team, &withdrawn, sizeof(int), 5, 0, NULL), SHMEMX_ERROR_TIMEOUT);
    CHECK_ERROR(SHMEMX_ERROR_TIMEOUT, "a team's message from PE");
    shmemx_msg_probe(5, SHMEMX_MSG_ANY_PE, NULL);
    CHECK_ERROR(SHMEMX_ERROR_TIMEOUT, "a message from any PE with tag 5");
    CHECK(!shmemx_team_recv_nb(team, &got, sizeof(got), 5, 0, &request));
    shmemx_msg_wait(&request, NULL);
    CHECK_ERROR(SHMEMX_ERROR_TIMEOUT, "with tag 5");
    shmemx_set_timeout(0);
    shmemx_set_interrupt(interrupt, NULL);
    shmemx_msg_wait(&request, NULL);
    CHECK_ERROR(SHMEMX_ERROR_INTERRUPTED, "with tag 5");
    shmemx_set_interrupt(NULL, NULL);

    CHECK(!shmemx_team_send(team, &(int){9}, sizeof(int), 5, 0));
    shmemx_msg_wait(&request, NULL);
    CHECK(got == 9 && withdrawn == 0 && request == SHMEMX_MSG_REQUEST_NULL);
    shmem_team_destroy(team);
    CHECK_EQUAL(shmemx_job_status(), SHMEMX_SUCCESS);
}

static void *send_to_self(void *is_over)
{
    while (!atomic_load((atomic_bool *)is_over)) {
        shmemx_msg_send(NULL, 0, 1, shmem_my_pe());
        shmemx_msg_recv(NULL, 0, 1, shmem_my_pe(), NULL);
    }
    return NULL;
}

CASE(errors_timeout_amid_other_messages)
{
    shmemx_errors_return(1);
    atomic_bool is_over = false;
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, send_to_self, &is_over));
    shmemx_set_timeout(10 * SHORT_TIMEOUT);
    shmemx_msg_recv(NULL, 0, 2, shmem_my_pe(), NULL);
    CHECK_ERROR(SHMEMX_ERROR_TIMEOUT, "with tag 2");
    shmemx_set_timeout(0);
    is_over = true;
    CHECK(!pthread_join(thread, NULL));
}

// A send that has no credit left has yet to tell its receiver anything.
CASE(errors_send_that_is_withdrawn)
{
    enum {
        CREDIT = 256
    };
    shmemx_errors_return(1);
    int me = shmem_my_pe();
    shmemx_msg_request_t sends[CREDIT];
    for (int i = 0; i < CREDIT; i++)
        sends[i] = shmemx_msg_send_nb(out, sizeof(out), 0, me);
    shmemx_set_timeout(SHORT_TIMEOUT);
    shmemx_msg_send(out, sizeof(out), 1, me);
    CHECK_ERROR(SHMEMX_ERROR_TIMEOUT, "to receive a message of 100000 bytes with tag 1");
    shmemx_set_timeout(0);
    for (int i = 0; i < CREDIT; i++) {
        shmemx_msg_recv(in, sizeof(in), 0, me, NULL);
        shmemx_msg_wait(&sends[i], NULL);
    }
    shmemx_msg_status_t status;
    shmemx_msg_send(NULL, 0, 2, me);
    shmemx_msg_recv(NULL, 0, SHMEMX_MSG_ANY_TAG, me, &status);
    CHECK(status.tag == 2 && shmemx_job_status() == SHMEMX_SUCCESS);
}

static void *create_pair(void *result)
{
    shmem_team_t team;
    *(atomic_int *)result = shmemx_team_create((int[]){0, 1}, 2, 42, &team);
    if (*(atomic_int *)result == INVALID) {
        CHECK_ERROR(INVALID, "another thread is making a team with this list and key (42)");
        shmemx_msg_send(NULL, 0, 9, 1);
    }
    shmem_team_destroy(team);
    return NULL;
}

// PE 1 joins only once one of PE 0's two threads has been refused.
CASE(errors_same_key_on_two_threads)
{
    shmemx_errors_return(1);
    atomic_int results[2];
    if (shmem_my_pe() == 0) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, create_pair, &results[1]));
        create_pair(&results[0]);
        CHECK(!pthread_join(thread, NULL));
        CHECK_EQUAL(results[0] + results[1], INVALID);
    } else if (shmem_my_pe() == 1) {
        shmemx_msg_recv(NULL, 0, 9, 0, NULL);
        create_pair(&results[0]);
        CHECK_EQUAL(results[0], SHMEMX_SUCCESS);
    }
}

// PE 0 gives up after a short time, and the other then loses it. The first barrier has made sure
// that both return their errors.
static int prepare_timeout(void)
{
    shmemx_errors_return(1);
    shmem_barrier_all();
    if (shmem_my_pe() > 0)
        return SHMEMX_ERROR_PEER_LOST;
    shmemx_msg_recv(NULL, 0, 9, 1, NULL);
    shmemx_set_timeout(SHORT_TIMEOUT);
    return SHMEMX_ERROR_TIMEOUT;
}

static void let_pe_0_go_on(void)
{
    if (shmem_my_pe() == 1)
        shmemx_msg_send(NULL, 0, 9, 0);
}

CASE(failure_lists_differ)
{
    int expected = prepare_timeout(), me = shmem_my_pe();
    let_pe_0_go_on();
    shmem_team_t team;
    CHECK_EQUAL(shmemx_team_create((int[]){me, 1 - me}, 2, 0, &team), expected);
    CHECK_ERROR(expected,
                "for PE 1, or one that it waits for, to make this call with the same list");
    CHECK(team == SHMEM_TEAM_INVALID);
    CHECK_EQUAL(shmemx_job_status(), expected);
}

CASE(failure_splits_differ)
{
    shmemx_errors_return(1);
    shmem_team_t team;
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, shmem_my_pe(), 1, 1, NULL, 0, &team) != 0);
    CHECK(strstr(shmemx_error_message(), "start, stride and size differ"));
    CHECK(team == SHMEM_TEAM_INVALID && shmemx_job_status() != SHMEMX_SUCCESS);
}

// The job fails because a blocking send gives up on its offer. Afterwards every request ends with
// the error, and the team can be asked about and destroyed.
CASE(failure_ends_requests)
{
    struct list list = reversed();
    shmem_team_t team = create(&list, 0);
    int other = neighbour(&list, 1);
    shmemx_msg_request_t requests[4];
    for (int i = 0; i < 3; i++)
        CHECK(!shmemx_team_recv_nb(team, in, sizeof(in), 1, other, &requests[i]));
    CHECK(!shmemx_team_send_nb(team, out, sizeof(out), 2, other, &requests[3]));
    int expected = prepare_timeout();
    let_pe_0_go_on();
    if (shmem_my_pe() == 0)
        CHECK_EQUAL(shmemx_team_send(team, out, sizeof(out), 3, other), expected);
    shmemx_set_timeout(0);

    shmemx_msg_wait(&requests[0], NULL);
    CHECK_ERROR(expected, "for PE 1 to receive a message of 100000 bytes with tag 3");
    CHECK(shmemx_msg_test(&requests[1], NULL) && shmemx_error() == expected);
    CHECK(shmemx_msg_cancel(&requests[2]) && shmemx_error() == expected);
    shmemx_msg_wait(&requests[3], NULL);
    CHECK_EQUAL(shmemx_error(), expected);
    for (int i = 0; i < 4; i++)
        CHECK(requests[i] == SHMEMX_MSG_REQUEST_NULL);
    CHECK_EQUAL(shmem_team_sync(team), expected);
    CHECK_EQUAL(shmemx_team_send(team, NULL, 0, 0, other), expected);
    shmem_team_t refused;
    CHECK_EQUAL(shmemx_team_create(list.pes, list.size, 0, &refused), expected);
    CHECK_EQUAL(shmemx_error(), expected);

    CHECK_EQUAL(shmem_team_my_pe(team), list.rank);
    shmem_team_destroy(team);
    CHECK_EQUAL(shmemx_error(), SHMEMX_SUCCESS);
    CHECK_EQUAL(shmem_team_my_pe(team), -1);
}

// A timeout names a member even where none is mapped.
CASE(failure_member_is_absent)
{
    struct list list = reversed();
    shmem_team_t team = create(&list, 0);
    int expected = prepare_timeout();
    let_pe_0_go_on();
    if (shmem_my_pe() == 0)
        CHECK_EQUAL(shmem_team_sync(team), expected);
    else
        shmemx_msg_recv(NULL, 0, 0, 0, NULL);
    CHECK(strstr(shmemx_error_message(), "for PE 1"));
    CHECK_ERROR(expected, "to reach this call");
}

static void *stay_busy(void *is_over)
{
    while (!atomic_load((atomic_bool *)is_over))
        sched_yield();
    return NULL;
}

// With no timeout, and a thread at work, as in an interpreter.
CASE(failure_sender_has_finalized)
{
    shmemx_errors_return(1);
    shmem_barrier_all();
    if (shmem_my_pe() > 0)
        return;
    atomic_bool is_over = false;
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, stay_busy, &is_over));
    CHECK(shmemx_team_recv(SHMEM_TEAM_WORLD, NULL, 0, 0, 1, NULL) != 0);
    CHECK_ERROR(SHMEMX_ERROR_PEER_LOST, "PE 1 is finalizing while PE 0 waits for it");
    is_over = true;
    CHECK(!pthread_join(thread, NULL));
}
