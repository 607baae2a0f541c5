// The step of a handshake in which the transport connects its end. Where that may block, the
// transport prepares it on a thread, and the handshake leaves its socket alone until that is over.
#include <string.h>
#include <sys/epoll.h>

#include "net/connect/control.h"

// The most threads at a time for an endpoint. None waits for a peer, so later links get their turn.
#define MAX_PREPARING 32

static void connect_and_go_on(struct handshake *handshake)
{
    void (*joined)(struct handshake *) = handshake->joined;
    handshake->joined = NULL;
    net.transport->connect_link(handshake->connection->link, handshake->peer_info);
    joined(handshake);
}

static struct handshake *oldest_waiting(const struct net_control *control)
{
    struct handshake *oldest = NULL;
    for (struct handshake *each = control->handshakes; each; each = each->next)
        if (each->joined && !each->prepared.ready)
            oldest = each;
    return oldest;
}

static void prepare_next(struct net_control *control);

static void end_preparing(struct net_watch *watch, uint32_t events)
{
    (void)events;
    struct handshake *handshake = CONTAINER_OF(watch, struct handshake, prepared);
    struct net_control *control = handshake->control;
    net_unwatch(control->endpoint, watch);
    net_watch(control->endpoint, &handshake->watch, EPOLLIN);
    control->preparing--;
    connect_and_go_on(handshake);
    prepare_next(control);
}

static void prepare_next(struct net_control *control)
{
    struct handshake *next = control->preparing < MAX_PREPARING ? oldest_waiting(control) : NULL;
    if (!next)
        return;
    control->preparing++;
    next->prepared = (struct net_watch){
        net.transport->prepare_link(next->connection->link, next->peer_info), end_preparing};
    net_watch(control->endpoint, &next->prepared, EPOLLIN);
}

void handshake_join(struct handshake *handshake, const void *peer_info,
                    void (*joined)(struct handshake *handshake))
{
    handshake->connection->joined = true;
    handshake->joined = joined;
    memcpy(handshake->peer_info, peer_info, sizeof(handshake->peer_info));
    if (!net.transport->prepare_link) {
        connect_and_go_on(handshake);
        return;
    }
    net_unwatch(handshake->control->endpoint, &handshake->watch);
    prepare_next(handshake->control);
}
