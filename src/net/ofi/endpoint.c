// An endpoint: a port on each rail, which carry all of its links, and their completions.
#include <assert.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "base/failure.h"
#include "base/log.h"
#include "net/ofi/ofi.h"

#define POLL_BATCH 32
// A rail other than the first is idle after so many polls without work, and is then read only at
// every IDLE_PERIOD-th.
#define POLLS_UNTIL_IDLE 64
#define IDLE_PERIOD 16

static void post_receives(struct ofi_endpoint *endpoint)
{
    for (; endpoint->n_unposted > 0; endpoint->n_unposted--) {
        struct ofi_operation *receive = endpoint->unposted_receives[endpoint->n_unposted - 1];
        ssize_t error = fi_recv(
            endpoint->queues[0].port.endpoint, receive->buffer, endpoint->shared.batch_bytes,
            endpoint->buffers ? endpoint->buffers->descriptors[0] : NULL, FI_ADDR_UNSPEC, receive);
        if (error && error != -FI_EAGAIN)
            job_fail(STATUS_SYSTEM, NULL,
                     "%s cannot post a receive: %s; FI_LOG_LEVEL=warn shows the reason",
                     ofi.rails[0].device, libfabric.strerror((int)-error));
        if (error)
            return;
    }
}

static void free_operation(struct ofi_endpoint *endpoint, struct ofi_operation *operation)
{
    operation->next_free = endpoint->free_operations;
    endpoint->free_operations = operation;
    endpoint->n_free++;
}

static void finish_send(struct ofi_endpoint *endpoint, struct ofi_operation *operation)
{
    struct rdma_batch *batch = operation->batch;
    assert(batch->state.finished < batch->state.posted);
    free_operation(endpoint, operation);
    endpoint->queues[ofi_rail_of(batch->state.lane)].in_flight--;
    if (batch->link)
        ofi_link_of(batch->link)->in_flight--;
    if (++batch->state.finished == batch->state.count)
        rdma_batch_done(batch);
}

static void finish(struct ofi_endpoint *endpoint, const struct fi_cq_data_entry *entry)
{
    struct ofi_operation *operation = entry->op_context;
    if (entry->flags & FI_REMOTE_WRITE) {
        rdma_write_landed(&endpoint->shared, (uint32_t)entry->data);
    } else if (operation->receives) {
        rdma_receive(&endpoint->shared, operation->buffer, entry->len);
        endpoint->unposted_receives[endpoint->n_unposted++] = operation;
    } else {
        finish_send(endpoint, operation);
    }
}

static bool is_own(const struct ofi_endpoint *endpoint, const struct ofi_operation *operation)
{
    return (uintptr_t)operation - (uintptr_t)endpoint->operations <
           (endpoint->n_sends + endpoint->n_receives) * sizeof(*operation);
}

// An incoming operation that fails is reported by its sender.
static COLD void take_error(struct ofi_endpoint *endpoint, uint32_t rail)
{
    struct net_reason cause;
    struct ofi_operation *operation =
        ofi_read_error(endpoint->queues[rail].port.completions, &cause);
    if (!is_own(endpoint, operation))
        return;
    if (operation->receives)
        endpoint->unposted_receives[endpoint->n_unposted++] = operation;
    else if (operation->batch->link)
        ofi_report_failure(operation->batch->link, rail, cause.text);
}

static void reap_rail(struct ofi_endpoint *endpoint, uint32_t rail)
{
    struct ofi_queue *queue = &endpoint->queues[rail];
    struct fi_cq_data_entry entries[POLL_BATCH];
    ssize_t count = fi_cq_read(queue->port.completions, entries, POLL_BATCH);
    if (count == -FI_EAGAIN)
        return;
    queue->idle_polls = 0;
    if (unlikely(count == -FI_EAVAIL))
        take_error(endpoint, rail);
    else if (unlikely(count < 0))
        job_fail(STATUS_SYSTEM, NULL,
                 "%s cannot read completions: %s; FI_LOG_LEVEL=warn shows the reason",
                 ofi.rails[rail].device, libfabric.strerror((int)-count));
    for (ssize_t i = 0; i < count; i++)
        finish(endpoint, &entries[i]);
}

// Even an idle rail has to be read now and then: a peer's write may be reported there, or need the
// provider's help. Rails take their turns at different polls.
static bool is_due(struct ofi_queue *queue, uint32_t rail)
{
    uint32_t idle = queue->idle_polls++;
    return queue->in_flight > 0 || idle < POLLS_UNTIL_IDLE || idle % IDLE_PERIOD == rail;
}

void ofi_reap(struct rdma_endpoint *shared)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(&shared->base);
    reap_rail(endpoint, 0);
    for (uint32_t rail = 1; rail < ofi.n_rails; rail++)
        if (is_due(&endpoint->queues[rail], rail))
            reap_rail(endpoint, rail);
    post_receives(endpoint);
}

static enum rdma_arming arm_rail(struct ofi_port *port, uint32_t rail)
{
    if (port->wait_descriptor < 0)
        return RDMA_CANNOT_ARM;
    struct fid *queue = &port->completions->fid;
    int error = fi_trywait(ofi.rails[rail].fabric, &queue, 1);
    if (error == -FI_EAGAIN)
        return RDMA_HAS_WORK;
    return error ? RDMA_CANNOT_ARM : RDMA_ARMED;
}

enum rdma_arming ofi_arm(struct rdma_endpoint *shared)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(&shared->base);
    enum rdma_arming arming = endpoint->n_unposted > 0 ? RDMA_CANNOT_ARM : RDMA_ARMED;
    for (uint32_t rail = 0; rail < ofi.n_rails; rail++) {
        struct ofi_queue *queue = &endpoint->queues[rail];
        // The poll after a sleep reads every rail.
        queue->idle_polls = (uint32_t)min_size(queue->idle_polls, POLLS_UNTIL_IDLE - 1);
        if (arming == RDMA_ARMED)
            arming = arm_rail(&queue->port, rail);
    }
    return arming;
}

static void create_operations(struct ofi_endpoint *endpoint)
{
    endpoint->n_sends = (uint32_t)min_size(ofi.info->tx_attr->size, OFI_MAX_SENDS);
    endpoint->n_receives = (uint32_t)min_size(min_size(ofi.info->rx_attr->size, OFI_MAX_RECEIVES),
                                              endpoint->shared.receives);
    endpoint->operations =
        must_allocate(endpoint->n_sends + endpoint->n_receives, sizeof(struct ofi_operation));
    endpoint->unposted_receives =
        must_allocate(endpoint->n_receives, sizeof(struct ofi_operation *));
    for (uint32_t i = 0; i < endpoint->n_sends; i++)
        free_operation(endpoint, &endpoint->operations[i]);
    for (uint32_t i = 0; i < endpoint->n_receives; i++) {
        struct ofi_operation *receive = &endpoint->operations[endpoint->n_sends + i];
        receive->receives = true;
        receive->buffer = rdma_receive_buffer(&endpoint->shared, i);
        endpoint->unposted_receives[endpoint->n_unposted++] = receive;
    }
}

static void open_queue(struct ofi_endpoint *endpoint, uint32_t rail)
{
    struct ofi_queue *queue = &endpoint->queues[rail];
    struct net_reason why;
    if (ofi_needs(FI_MR_ENDPOINT))
        queue->port = ofi.rails[rail].only_port;
    else if (!ofi_open_port(&ofi.rails[rail], &queue->port, &why))
        job_fail(STATUS_SYSTEM, NULL, "%s", why.text);
    if (rail == 0 || queue->port.landings < endpoint->all_landings)
        endpoint->landings = endpoint->all_landings = queue->port.landings;
    queue->wait_watch = (struct net_watch){queue->port.wait_descriptor, rdma_ignore_event};
    if (queue->port.wait_descriptor >= 0)
        net_watch(&endpoint->shared.base, &queue->wait_watch, EPOLLIN);
}

// A fabric that does not insist on this would look the buffer up for each operation.
static void register_buffers(struct ofi_endpoint *endpoint)
{
    if (!ofi_needs(FI_MR_LOCAL) && !ofi.traits->is_fabric)
        return;
    struct net_reason why;
    endpoint->buffers = ofi_register(&endpoint->shared.memory, false, &why);
    if (!endpoint->buffers)
        job_fail(STATUS_SYSTEM, NULL, "%s", why.text);
}

struct net_endpoint *ofi_open_endpoint(const struct net_endpoint *common)
{
    struct ofi_endpoint *endpoint = must_allocate(1, sizeof(*endpoint));
    rdma_open_endpoint(&endpoint->shared, common, &ofi.backend);
    for (uint32_t rail = 0; rail < ofi.n_rails; rail++)
        open_queue(endpoint, rail);
    if (!job_has_failed())
        register_buffers(endpoint);
    if (job_has_failed())
        return &endpoint->shared.base;
    create_operations(endpoint);
    post_receives(endpoint);
    return &endpoint->shared.base;
}

// Only closing an endpoint of libfabric ends its transfers, and the memory that is bound to it has
// to go first.
void ofi_halt(struct net_endpoint *base)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(base);
    if (ofi_needs(FI_MR_ENDPOINT))
        ofi_revoke_regions();
    for (uint32_t rail = 0; rail < ofi.n_rails; rail++) {
        struct ofi_port *port = &endpoint->queues[rail].port;
        if (ofi.rails[rail].only_port.endpoint == port->endpoint)
            ofi.rails[rail].only_port.endpoint = NULL;
        OFI_CLOSE(port->endpoint);
        port->endpoint = NULL;
    }
}

static void cancel_receives(struct ofi_endpoint *endpoint)
{
    for (uint32_t i = 0; i < endpoint->n_receives; i++)
        fi_cancel(&endpoint->queues[0].port.endpoint->fid,
                  &endpoint->operations[endpoint->n_sends + i]);
}

static void close_queue(struct ofi_endpoint *endpoint, struct ofi_queue *queue)
{
    if (queue->port.wait_descriptor >= 0)
        net_unwatch(&endpoint->shared.base, &queue->wait_watch);
    if (!ofi_needs(FI_MR_ENDPOINT))
        ofi_close_port(&queue->port);
}

void ofi_close_endpoint(struct net_endpoint *base)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(base);
    if (ofi_needs(FI_MR_ENDPOINT) && endpoint->queues[0].port.endpoint)
        cancel_receives(endpoint);
    for (uint32_t rail = 0; rail < ofi.n_rails; rail++)
        close_queue(endpoint, &endpoint->queues[rail]);
    if (endpoint->buffers)
        ofi_deregister(&endpoint->buffers->base);
    free(endpoint->operations);
    free(endpoint->unposted_receives);
    rdma_close_endpoint(&endpoint->shared);
    free(endpoint);
}
