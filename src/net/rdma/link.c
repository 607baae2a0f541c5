// A link: opening, closing, its queue of batches for the back end, and its `sent` and `completed`.
#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "net/rdma/internal.h"
#include "socket/key.h"

uint64_t rdma_random(void)
{
    uint64_t value;
    random_fill(&value, sizeof(value));
    return value;
}

static uint32_t take_slot(struct rdma_endpoint *endpoint, struct rdma_link *link)
{
    if (endpoint->n_links == endpoint->max_links) {
        endpoint->max_links = endpoint->max_links ? 2 * endpoint->max_links : 16;
        struct rdma_link **links = must_allocate(endpoint->max_links, sizeof(struct rdma_link *));
        for (uint32_t slot = 0; slot < endpoint->n_links; slot++)
            links[slot] = endpoint->links[slot];
        free(endpoint->links);
        endpoint->links = links;
    }
    endpoint->links[endpoint->n_links] = link;
    return endpoint->n_links++;
}

void rdma_open_link(struct rdma_link *link, const struct net_link *common)
{
    *link = (struct rdma_link){.base = *common, .socket.descriptor = -1};
    link->name = (struct rdma_name){take_slot(endpoint_of(link), link), (uint32_t)rdma_random()};
}

void rdma_connect_link(struct rdma_link *link, const struct rdma_route *route)
{
    assert(route->lanes >= 1 && route->lanes <= RDMA_MAX_LANES && route->peer_rail[0] == 0);
    link->route = *route;
    link->transfers.landings = route->landings;
}

static void leave_lists(struct rdma_link *link)
{
    struct rdma_endpoint *endpoint = endpoint_of(link);
    if (link->busy) {
        struct rdma_link **place = &endpoint->busy;
        while (*place != link)
            place = &(*place)->next_busy;
        *place = link->next_busy;
    }
    if (link->ack_deferred) {
        struct rdma_link **place = &endpoint->deferred_acks;
        while (*place != link)
            place = &(*place)->next_deferred;
        *place = link->next_deferred;
    }
}

void rdma_close_link(struct rdma_link *link)
{
    heartbeat_close_socket(link);
    leave_lists(link);
    batches_orphan(link);
    while (link->target.requests.stashed)
        reorder_pop(link, &link->target.requests);
    while (link->initiator.replies.stashed)
        reorder_pop(link, &link->initiator.replies);
    endpoint_of(link)->links[link->name.slot] = NULL;
}

void link_mark_busy(struct rdma_link *link)
{
    struct rdma_endpoint *endpoint = endpoint_of(link);
    if (link->busy)
        return;
    link->busy = true;
    link->next_busy = endpoint->busy;
    endpoint->busy = link;
    endpoint_wake_sleeper(endpoint);
}

// The lower of `operation` and the batch's first. The batch may be NULL.
static uint64_t before_batch(uint64_t operation, const struct rdma_batch *batch)
{
    return batch && batch->state.first < operation ? batch->state.first : operation;
}

void link_push(struct rdma_link *link)
{
    link->base.sent = before_batch(before_batch(link->base.posted, link->open[RDMA_TRANSFERS]),
                                   link->open[RDMA_REQUESTS]);
    if (!link->unposted.head || unlikely(link->failed))
        return;
    struct rdma_endpoint *endpoint = endpoint_of(link);
    link->unposted.head = endpoint->backend->post(link, link->unposted.head);
    if (link->unposted.head)
        link_mark_busy(link);
    else if (endpoint->backend->needs_polling)
        endpoint_wake_sleeper(endpoint);
}

void rdma_flush(struct net_link *base)
{
    requests_queue(link_of(base));
    link_push(link_of(base));
}

void link_update_completed(struct rdma_link *link)
{
    link->base.completed = before_batch(initiator_oldest(link), link->transfers.pending.head);
}

void link_protocol_error(struct rdma_link *link)
{
    if (!link->failed)
        net_link_failed(&link->base, "PE %d sent an invalid request", link->base.peer);
    link->failed = true;
}

void rdma_link_failed(struct rdma_link *link, const char *device, const char *format, ...)
{
    if (link->failed)
        return;
    link->failed = true;
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    net_link_failed(&link->base, "%s cannot reach PE %d: %s", device, link->base.peer, text);
}
