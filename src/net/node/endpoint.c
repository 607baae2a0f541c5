// An endpoint's node links as a whole: opening them, polling them beside the transport, and sleep.
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/failure.h"
#include "boot/boot.h"
#include "net/node/queue.h"

// The transport's poll may be a system call, which takes longer than a node link's round trip. So
// it gets one in this many polls while node links are at work,
#define POLLS_BESIDE_NETWORK 8
// and one in this many while it has no link, and can only be asked for one.
#define POLLS_WITHOUT_NETWORK 1024
#define NETWORK_IS_DUE POLLS_WITHOUT_NETWORK

static void take_wakeups(struct net_watch *watch, uint32_t events)
{
    (void)events;
    wakeup_socket_drain(watch->descriptor);
}

static void open_endpoint(struct net_endpoint *endpoint, net_am_handler *handler)
{
    struct node_endpoint *node = must_allocate(1, sizeof(*node));
    endpoint->node = node;
    node->endpoint = endpoint;
    node->handler = handler;
    node->proved_at = must_allocate((size_t)job.n_local, sizeof(*node->proved_at));
    node->mailbox = mailbox_at((uint32_t)job.local_rank, (uint32_t)endpoint->index);
    node->wakeups = (struct net_watch){wakeup_socket_open(node->mailbox), take_wakeups};
    net_watch(endpoint, &node->wakeups, EPOLLIN);
}

void node_open_endpoints(struct net_endpoint **endpoints, int count, net_am_handler *handler)
{
    if (job.n_local > 1)
        node_memory_open(count);
    net_open_endpoints(endpoints, count, handler); // also the exchange that has to follow that
    for (int i = 0; job.n_local > 1 && i < count && !job_has_failed(); i++)
        open_endpoint(endpoints[i], handler);
}

static void close_endpoint(struct node_endpoint *node)
{
    while (node->links) {
        struct node_link *link = node->links;
        node->links = link->next;
        queue_unmap(link->queue);
        free(link);
    }
    inboxes_close(node);
    net_unwatch(node->endpoint, &node->wakeups);
    close(node->wakeups.descriptor);
    node->endpoint->node = NULL;
    free((void *)node->proved_at);
    free(node);
}

void node_close_endpoints(struct net_endpoint **endpoints, int count)
{
    for (int i = 0; i < count && endpoints[i]->node; i++)
        close_endpoint(endpoints[i]->node);
    if (job.n_local > 1)
        node_memory_close();
    net_close_endpoints(endpoints, count);
}

struct net_link *node_link_to(struct net_endpoint *endpoint, int peer, int channel)
{
    struct node_endpoint *node = endpoint->node;
    if (!node || job.node_of[peer] != job.node_of[job.pe])
        return net_link_to(endpoint, peer, channel);
    uint32_t number = queue_create();
    struct queue *queue = number ? queue_map(number) : NULL;
    if (!queue)
        return net_dead_link(endpoint, peer, channel);
    struct node_link *link = must_allocate(1, sizeof(*link));
    link->link = (struct net_link){
        .endpoint = endpoint, .peer = peer, .channel = channel, .up = true, .on_node = true};
    link->target = mailbox_serving(node_rank_of(peer));
    link->number = number;
    link->queue = queue;
    link->queue->rank = (uint32_t)job.local_rank;
    link->queue->endpoint = (uint32_t)endpoint->index;
    link->queue->channel = (uint32_t)channel;
    link->next = node->links;
    node->links = link;
    atomic_store_explicit(&node->in_use, true, memory_order_relaxed);
    return &link->link;
}

static void poll_busy_links(struct node_endpoint *node)
{
    for (struct node_link **cursor = &node->busy; *cursor;) {
        struct node_link *link = *cursor;
        if (unlikely(link->network)) {
            node_link_follow_network(link);
            node->skipped_polls = NETWORK_IS_DUE;
        } else {
            queue_take_answers(link);
        }
        link->busy = link->link.completed < link->link.posted || !link->link.up;
        if (link->busy)
            cursor = &link->next_busy;
        else
            *cursor = link->next_busy;
    }
}

static bool network_is_due(struct node_endpoint *node)
{
    unsigned period = POLLS_WITHOUT_NETWORK;
    if (atomic_load_explicit(&node->endpoint->links, memory_order_relaxed))
        period = node->attended || node->busy ? POLLS_BESIDE_NETWORK : 1;
    node->skipped_polls = node->skipped_polls + 1 < period ? node->skipped_polls + 1 : 0;
    return node->skipped_polls == 0;
}

void node_poll(struct net_endpoint *endpoint, bool woken)
{
    struct node_endpoint *node = endpoint->node;
    if (node)
        inboxes_poll(node);
    if (!node || woken || network_is_due(node))
        net_poll(endpoint, woken);
    if (!node)
        return;
    poll_busy_links(node);
    bool needs_poll = node->attended || node->busy;
    if (atomic_load_explicit(&node->needs_poll, memory_order_relaxed) != needs_poll)
        atomic_store_explicit(&node->needs_poll, needs_poll, memory_order_relaxed);
}

int node_reminders(const struct net_endpoint *endpoint)
{
    return endpoint->node ? endpoint->node->wakeups.descriptor : -1;
}

void node_take_reminders(const struct net_endpoint *endpoint)
{
    wakeup_socket_drain(node_reminders(endpoint));
}

bool node_is_in_use(const struct net_endpoint *endpoint)
{
    return endpoint->node && atomic_load_explicit(&endpoint->node->in_use, memory_order_relaxed);
}

bool node_needs_poll(const struct net_endpoint *endpoint)
{
    const struct node_endpoint *node = endpoint->node;
    return node && (atomic_load_explicit(&node->needs_poll, memory_order_relaxed) ||
                    atomic_load_explicit(&node->mailbox->announced, memory_order_relaxed));
}

static bool has_work(const struct node_endpoint *node)
{
    for (const struct node_link *link = node->busy; link; link = link->next_busy)
        if (link->network ? node_link_lags_network(link) : queue_has_answer(link))
            return true;
    return inboxes_have_work(node);
}

bool node_prepare_to_sleep(struct node_endpoint *node)
{
    _Atomic uint32_t *asleep = &node->mailbox->asleep;
    if (!atomic_load_explicit(asleep, memory_order_relaxed))
        atomic_store_explicit(asleep, true, memory_order_relaxed);
    // Pairs with the fences in queue_flush and serve_queue.
    atomic_thread_fence(memory_order_seq_cst);
    if (has_work(node))
        wake_if_asleep(node, node->mailbox);
    node->skipped_polls = NETWORK_IS_DUE; // a sleep that ends by the clock is followed by one poll
    return !inboxes_are_stalled(node);
}
