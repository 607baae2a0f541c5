// An endpoint: opening, closing, polling, and getting ready to sleep.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/failure.h"
#include "base/log.h"
#include "net/rdma/internal.h"

static struct rdma_endpoint *endpoint_from(struct net_endpoint *base)
{
    return CONTAINER_OF(base, struct rdma_endpoint, base);
}

static void clear_wakeup(struct net_watch *watch, uint32_t events)
{
    (void)events;
    eventfd_t count;
    eventfd_read(watch->descriptor, &count);
}

// Only the back end's `arm` may read its descriptor. If a poll consumed the event, a thread asleep
// on the epoll set would miss it, and with the queue no longer armed would not be woken again.
void rdma_ignore_event(struct net_watch *watch, uint32_t events)
{
    (void)watch;
    (void)events;
}

void rdma_open_endpoint(struct rdma_endpoint *endpoint, const struct net_endpoint *common,
                        const struct rdma_backend *backend)
{
    *endpoint = (struct rdma_endpoint){.base = *common, .backend = backend};
    endpoint->base.has_own_queues = true;
    pools_create(endpoint);
    endpoint->scratch = must_allocate(1, sizeof(*endpoint->scratch));
    endpoint->wakeup = (struct net_watch){eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), clear_wakeup};
    if (endpoint->wakeup.descriptor < 0)
        job_fail(STATUS_SYSTEM, NULL, "cannot make an event descriptor: %s; raise `ulimit -n`",
                 strerror(errno));
    net_watch(&endpoint->base, &endpoint->wakeup, EPOLLIN);
    endpoint->ticks.ready = heartbeat_tick;
    net_start_ticks(&endpoint->base, &endpoint->ticks);
}

void rdma_close_endpoint(struct rdma_endpoint *endpoint)
{
    net_unwatch(&endpoint->base, &endpoint->wakeup);
    close(endpoint->wakeup.descriptor);
    close(endpoint->ticks.descriptor);
    while (endpoint->spare) {
        struct rdma_stashed *spare = endpoint->spare;
        endpoint->spare = spare->next;
        free(spare);
    }
    free(endpoint->scratch);
    free(endpoint->links);
    pools_destroy(endpoint);
}

static void resume_links(struct rdma_link *link)
{
    while (link) {
        struct rdma_link *next = link->next_busy;
        link->busy = false;
        target_resume(link);
        link = next;
    }
}

bool rdma_poll(struct net_endpoint *base)
{
    struct rdma_endpoint *endpoint = endpoint_from(base);
    // Links that become busy during this poll wait for the next.
    struct rdma_link *busy = endpoint->busy;
    endpoint->busy = NULL;
    endpoint->backend->reap(endpoint);
    resume_links(busy);
    return true;
}

void rdma_acknowledge(struct net_endpoint *base)
{
    struct rdma_endpoint *endpoint = endpoint_from(base);
    while (endpoint->deferred_acks) {
        struct rdma_link *link = endpoint->deferred_acks;
        endpoint->deferred_acks = link->next_deferred;
        link->ack_deferred = false;
        target_acknowledge(link);
    }
}

void endpoint_wake_sleeper(struct rdma_endpoint *endpoint)
{
    if (likely(!endpoint->sleeper))
        return;
    endpoint->sleeper = false;
    eventfd_write(endpoint->wakeup.descriptor, 1);
}

bool rdma_prepare_to_sleep(struct net_endpoint *base)
{
    struct rdma_endpoint *endpoint = endpoint_from(base);
    enum rdma_arming arming = endpoint->backend->arm(endpoint);
    endpoint->sleeper = true;
    if (arming == RDMA_HAS_WORK)
        endpoint_wake_sleeper(endpoint);
    return arming != RDMA_CANNOT_ARM && !endpoint->busy;
}
