// Checks links whose move to RTR is slow or fails, as it does on RoCE while a neighbour is silent.
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "on_mock.h"

static atomic_int tries, timeouts_left, waiting;
static sem_t answers;
static pthread_t poller;

static void start_with(int (*resolve)(void))
{
    harness_start();
    poller = pthread_self();
    tries = waiting = 0;
    sem_init(&answers, 0, 0);
    mock_verbs.resolve = resolve;
}

static int time_out(void)
{
    tries++;
    return timeouts_left-- > 0 ? ETIMEDOUT : 0;
}

static int wait_for_answer(void)
{
    CHECK(!pthread_equal(pthread_self(), poller));
    waiting++;
    sem_wait(&answers);
    return 0;
}

static int find_no_route(void)
{
    tries++;
    return ENETUNREACH;
}

// Nothing wakes a sleeper when a count changes.
static void poll_until(const atomic_int *count, int least)
{
    while (*count < least)
        sleep_on_endpoints(false);
}

CASE(a_move_that_times_out_is_tried_again)
{
    timeouts_left = 3;
    start_with(time_out);
    struct net_link *link = link_up(0, 0);
    CHECK(!loss[0]);
    CHECK_EQUAL(tries, 3 + 2);
    write_and_check(link, 8);
}

// A link to the PE itself has two ends, which connect one after the other.
CASE(other_links_work_while_one_connects)
{
    start_with(NULL);
    struct net_link *working = link_up(0, 0);
    mock_verbs.resolve = wait_for_answer;
    struct net_link *slow = link_to(0, 0, 1);
    for (int end = 1; end <= 2; end++) {
        poll_until(&waiting, end);
        mock_verbs.resolve = NULL;
        write_and_check(working, 8);
        write_and_check(link_up(0, 1 + end), 8);
        CHECK(!slow->up);
        mock_verbs.resolve = wait_for_answer;
        sem_post(&answers);
    }
    write_and_check(link_up(0, 1), 8);
}

CASE(more_links_connect_than_there_are_threads_for)
{
    start_with(wait_for_answer);
    for (int channel = 0; channel < NET_MAX_CHANNELS; channel++)
        link_to(0, 0, channel);
    poll_until(&waiting, 32);
    for (int poll = 0; poll < 200; poll++)
        sleep_on_endpoints(false);
    CHECK_EQUAL(waiting, 32);
    for (int end = 0; end < 2 * NET_MAX_CHANNELS; end++)
        sem_post(&answers);
    for (int channel = 0; channel < NET_MAX_CHANNELS; channel++)
        write_and_check(link_up(0, channel), 8);
}

CASE(tries_end_with_the_connect_timeout)
{
    timeouts_left = 1 << 30;
    start_with(time_out);
    settings.connect_timeout = 0.3;
    link_up(0, 0);
    check_says(loss, "mock0:1 cannot reach PE 0: no neighbour has answered for 0.3 s "
                     "(FERRY_CONNECT_TIMEOUT) on the way from LID 1 to LID 1; check that");
}

CASE(other_errors_are_final)
{
    start_with(find_no_route);
    link_up(0, 0);
    check_says(loss, "cannot reach PE 0: Network is unreachable on the way from");
    CHECK_EQUAL(tries, 2);
}

CASE(closing_ends_the_tries)
{
    timeouts_left = 1 << 30;
    start_with(time_out);
    settings.connect_timeout = 1e6;
    link_to(0, 0, 0);
    poll_until(&tries, 1);
    harness_stop();
    CHECK(!loss[0]);
}
