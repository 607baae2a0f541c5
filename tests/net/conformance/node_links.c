// Checks what only node links have: their wake-ups, their move to the transport, what they cost
// when idle, and their checks of shared memory. Without FERRY_TEST_NODE_LINKS these do nothing.
#include <poll.h>
#include <sys/socket.h>

#include "harness.h"
#include "net/node/queue.h"
#include "socket/socket.h"

// Nothing else writes or reads on these channels, so their links have not moved.
#define QUEUE_CHANNEL 20
#define MOVING_CHANNEL 21
#define FIRST_IDLE_CHANNEL 22

static uint64_t served;

// Stores the message's word in the target, and replies with what was there.
static enum net_status swap_first_word(struct net_link *link, const void *message, size_t length,
                                       void *reply, size_t reply_length)
{
    CHECK(link->peer == harness.previous && length == 8 && reply_length == 8);
    memcpy(reply, harness.target, 8);
    memcpy(harness.target, message, 8);
    served++;
    return NET_SERVED;
}

static void post_swap(struct net_link *link, uint64_t value, uint64_t *old)
{
    post_am(link, (struct net_am){&value, sizeof value, NULL, 0, old, sizeof *old});
}

static void poll_endpoints(unsigned times)
{
    for (unsigned i = 0; i < times * ENDPOINTS; i++)
        node_poll(harness.endpoints[i % ENDPOINTS], false);
}

static size_t attended_queues(void)
{
    size_t count = 0;
    for (int i = 0; i < ENDPOINTS; i++)
        count += harness.endpoints[i]->node->n_attended;
    return count;
}

// A message goes round the ring, and finds its target polling, giving the queue up, or asleep.
CASE(node_messages_wake_their_target)
{
    if (!harness.node_links)
        return;
    served = 0;
    serve_with(swap_first_word);
    harness.idle_polls_allowed = 0;
    struct net_link *link = link_up(harness.next, QUEUE_CHANNEL);
    for (uint64_t lap = 0, old; lap < 300; lap++) {
        poll_endpoints(lap * 7 % 1500);
        while (served < lap + (job.pe != 0))
            progress();
        post_swap(link, lap + 1, &old);
        drain(link);
        CHECK_EQUAL(old, lap);
    }
    CHECK(!node_link_of(link)->network);
}

CASE(node_idle_queues_are_not_polled)
{
    if (!harness.node_links)
        return;
    serve_with(swap_first_word);
    for (int round = 0; round < 2; round++) {
        uint64_t old;
        for (int channel = FIRST_IDLE_CHANNEL; channel < FIRST_IDLE_CHANNEL + 30; channel++) {
            post_swap(link_up(harness.next, channel), 1, &old);
            drain(link_up(harness.next, channel));
        }
        polling_barrier();
        poll_endpoints(2000);
        CHECK_EQUAL(attended_queues(), 0);
        CHECK(!node_needs_poll(harness.endpoints[0]) && !node_needs_poll(harness.endpoints[1]));
        boot_barrier();
    }
}

static bool is_reminded(void)
{
    struct pollfd set = {node_reminders(harness.endpoints[0]), POLLIN, 0};
    return poll(&set, 1, 0) == 1;
}

// PE 0 waits for PE 1, which neither polls nor has said that it sleeps.
CASE(node_senders_remind_once)
{
    if (!harness.node_links)
        return;
    uint64_t old;
    serve_with(swap_first_word);
    struct net_link *link = link_up(harness.next, QUEUE_CHANNEL);
    for (int i = 0; i < ENDPOINTS; i++)
        harness.endpoints[i]->node->mailbox->asleep = false;
    boot_barrier();
    node_take_reminders(harness.endpoints[0]);
    for (int round = 0; round < 2; round++) {
        boot_barrier();
        if (job.pe == 0 && round == 0) {
            post_swap(link, 1, &old);
            net.transport->flush(link);
        }
        poll_endpoints(job.pe == 0 ? 5000 : 0);
        boot_barrier();
        CHECK_EQUAL(is_reminded(), job.pe == 1 && round == 0);
        node_take_reminders(harness.endpoints[0]);
    }
    drain(link);
}

// Datagrams that nobody takes fill their sender's buffer.
CASE(node_wakeups_pass_a_stopped_peer)
{
    if (!harness.node_links)
        return;
    const struct node_endpoint *first = harness.endpoints[0]->node;
    const struct node_endpoint *second = harness.endpoints[1]->node;
    boot_barrier();
    node_take_reminders(harness.endpoints[0]);
    socket_set_option(second->wakeups.descriptor, SOL_SOCKET, SO_SNDBUF, 1);
    for (int i = 0; i < 1000; i++)
        wakeup_send(second, second->mailbox);
    CHECK(!is_reminded());
    wakeup_send(second, first->mailbox);
    CHECK(is_reminded());
    boot_barrier();
}

// Anybody on the machine can find the socket's name.
CASE(node_wakeups_need_the_secret)
{
    if (!harness.node_links)
        return;
    const struct node_endpoint *node = harness.endpoints[0]->node;
    boot_barrier();
    node_take_reminders(harness.endpoints[0]);
    for (int bit = 0; bit < 64; bit++) {
        struct mailbox guess = {.socket_name = node->mailbox->socket_name,
                                .secret = node->mailbox->secret ^ UINT64_C(1) << bit};
        wakeup_send(node, &guess);
    }
    struct socket_address own = socket_own_address(node->wakeups.descriptor);
    CHECK_EQUAL(sendto(node->wakeups.descriptor, "", 0, 0, &own.any, own.length), 0);
    CHECK(!is_reminded());
    wakeup_send(node, node->mailbox);
    CHECK(is_reminded());
    boot_barrier();
}

// The write has to wait for the messages in the queue, and is counted after them.
CASE(node_link_moves_in_order)
{
    if (!harness.node_links)
        return;
    uint64_t old[QUEUE_CELLS / 2], word = 1000, last;
    serve_with(swap_first_word);
    struct net_link *link = link_up(harness.next, MOVING_CHANNEL);
    for (size_t i = 0; i < COUNT_OF(old); i++)
        post_swap(link, i + 1, &old[i]);
    post_transfer(link, NET_WRITE,
                  (struct net_transfer){
                      .key = &harness.keys[harness.next], .local = &word, .length = sizeof word});
    CHECK(link->completed >= COUNT_OF(old) && link->posted == COUNT_OF(old) + 1);
    for (size_t i = 0; i < COUNT_OF(old); i++)
        CHECK_EQUAL(old[i], i);
    drain(link);
    post_swap(link, 0, &last);
    drain(link);
    CHECK(last == 1000 && node_link_of(link)->network->completed == 2);
}

static enum net_status echo(struct net_link *link, const void *message, size_t length, void *reply,
                            size_t reply_length)
{
    (void)link, (void)length;
    memcpy(reply, message, reply_length);
    return NET_SERVED;
}

// It needs a job of its own, in which the transport has no link. Each PE serves itself, so that the
// count does not depend on another's pace.
CASE_WITH(CASE_NOT_IN_ALL, node_polling_needs_no_system_calls)
{
    const uint64_t trips = 10000;
    serve_with(echo);
    struct net_link *link = link_up(job.pe, QUEUE_CHANNEL);
    unsigned before = system_calls;
    for (uint64_t i = 0, reply; i < trips; i++) {
        post_swap(link, i, &reply);
        net.transport->flush(link);
        while (link->completed < link->posted)
            poll_endpoints(1);
        CHECK_EQUAL(reply, i);
    }
    CHECK(system_calls - before < trips / 100);
}

// PE 0 damages its first message to itself, or that message's queue, before the target looks.
CASE_WITH(CASE_NOT_IN_ALL, node_queue_damaged)
{
    uint64_t reply;
    serve_with(echo);
    if (job.pe != 0)
        return;
    struct node_link *link = node_link_of(link_up(job.pe, QUEUE_CHANNEL));
    post_swap(&link->link, 1, &reply);
    struct cell *cell = link->queue->cells;
    const char *field = case_argument(0);
    if (strcmp(field, "message") == 0)
        cell->message_at = offsetof(struct queue, attended);
    else if (strcmp(field, "reply") == 0)
        cell->reply_at = UINT32_MAX - 7;
    else if (strcmp(field, "sender") == 0)
        link->queue->rank = (uint32_t)job.n_local;
    else
        link->number += 1000;
    drain(&link->link);
}
