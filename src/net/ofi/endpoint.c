// An endpoint: one reliable, connectionless libfabric endpoint that carries all of its links.
#include <assert.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "base/log.h"
#include "boot/boot.h"
#include "net/ofi/ofi.h"

#define POLL_BATCH 32
#define MAX_SENDS 4096
#define MAX_RECEIVES 1024

static int open_completions(struct ofi_port *port)
{
    struct fi_cq_attr attributes = {
        .size = 2 * (min_size(ofi.info->tx_attr->size, MAX_SENDS) + MAX_RECEIVES),
        .format = FI_CQ_FORMAT_DATA,
        .wait_obj = FI_WAIT_FD};
    if (fi_cq_open(ofi.domain, &attributes, &port->completions, NULL) == 0) {
        if (fi_control(&port->completions->fid, FI_GETWAIT, &port->wait_descriptor) != 0)
            port->wait_descriptor = -1;
        return 0;
    }
    attributes.wait_obj = FI_WAIT_NONE;
    port->completions = NULL;
    return fi_cq_open(ofi.domain, &attributes, &port->completions, NULL);
}

static int open_and_bind(struct ofi_port *port)
{
    struct fi_av_attr addresses = {.type = FI_AV_TABLE, .count = (size_t)job.n_pes + 16};
    int error = open_completions(port);
    if (!error)
        error = fi_av_open(ofi.domain, &addresses, &port->addresses, NULL);
    if (!error)
        error = fi_endpoint(ofi.domain, ofi.info, &port->endpoint, NULL);
    if (!error)
        error = fi_ep_bind(port->endpoint, &port->completions->fid, FI_TRANSMIT | FI_RECV);
    if (!error)
        error = fi_ep_bind(port->endpoint, &port->addresses->fid, 0);
    if (!error && (ofi.info->caps & FI_HMEM))
        ofi_forbid_cuda_calls(port->endpoint);
    return error ? error : fi_enable(port->endpoint);
}

bool ofi_open_port(struct ofi_port *port, struct net_reason *why_not)
{
    *port = (struct ofi_port){.wait_descriptor = -1};
    int error = open_and_bind(port);
    return !error || net_refuse(why_not,
                                "cannot open an endpoint on %s: %s; FI_LOG_LEVEL=warn shows the "
                                "reason",
                                ofi.device, libfabric.strerror(-error));
}

void ofi_close_port(struct ofi_port *port)
{
    OFI_CLOSE(port->endpoint);
    OFI_CLOSE(port->addresses);
    OFI_CLOSE(port->completions);
}

static void post_receives(struct ofi_endpoint *endpoint)
{
    for (; endpoint->n_unposted > 0; endpoint->n_unposted--) {
        struct ofi_operation *receive = endpoint->unposted_receives[endpoint->n_unposted - 1];
        ssize_t error = fi_recv(
            endpoint->port.endpoint, receive->buffer, endpoint->shared.batch_bytes,
            endpoint->buffers ? endpoint->buffers->descriptor : NULL, FI_ADDR_UNSPEC, receive);
        if (error == -FI_EAGAIN)
            return;
        if (error)
            fatal(NULL, "%s cannot post a receive: %s; FI_LOG_LEVEL=warn shows the reason",
                  ofi.device, libfabric.strerror((int)-error));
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
static COLD void take_error(struct ofi_endpoint *endpoint)
{
    struct fi_cq_err_entry entry = {0};
    if (fi_cq_readerr(endpoint->port.completions, &entry, 0) != 1 ||
        !is_own(endpoint, entry.op_context))
        return;
    struct ofi_operation *operation = entry.op_context;
    if (operation->receives)
        endpoint->unposted_receives[endpoint->n_unposted++] = operation;
    else if (operation->batch->link)
        ofi_report_failure(operation->batch->link, libfabric.strerror(entry.err));
}

void ofi_reap(struct rdma_endpoint *shared)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(&shared->base);
    struct fi_cq_data_entry entries[POLL_BATCH];
    ssize_t count = fi_cq_read(endpoint->port.completions, entries, POLL_BATCH);
    if (unlikely(count == -FI_EAVAIL))
        take_error(endpoint);
    else if (unlikely(count < 0 && count != -FI_EAGAIN))
        fatal(NULL, "%s cannot read completions: %s; FI_LOG_LEVEL=warn shows the reason",
              ofi.device, libfabric.strerror((int)-count));
    for (ssize_t i = 0; i < count; i++)
        finish(endpoint, &entries[i]);
    post_receives(endpoint);
}

enum rdma_arming ofi_arm(struct rdma_endpoint *shared)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(&shared->base);
    if (endpoint->port.wait_descriptor < 0 || endpoint->n_unposted > 0)
        return RDMA_CANNOT_ARM;
    struct fid *queue = &endpoint->port.completions->fid;
    int error = fi_trywait(ofi.fabric, &queue, 1);
    if (error == -FI_EAGAIN)
        return RDMA_HAS_WORK;
    return error ? RDMA_CANNOT_ARM : RDMA_ARMED;
}

static void create_operations(struct ofi_endpoint *endpoint)
{
    endpoint->n_sends = (uint32_t)min_size(ofi.info->tx_attr->size, MAX_SENDS);
    endpoint->n_receives = (uint32_t)min_size(ofi.info->rx_attr->size, endpoint->shared.receives);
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

static bool open_port_and_buffers(struct ofi_endpoint *endpoint, struct net_reason *why_not)
{
    if (ofi_needs(FI_MR_ENDPOINT))
        endpoint->port = ofi.only_port;
    else if (!ofi_open_port(&endpoint->port, why_not))
        return false;
    if (!ofi_needs(FI_MR_LOCAL))
        return true;
    endpoint->buffers = ofi_register(&endpoint->shared.memory, false, why_not);
    return endpoint->buffers != NULL;
}

struct net_endpoint *ofi_open_endpoint(const struct net_endpoint *common)
{
    struct ofi_endpoint *endpoint = must_allocate(1, sizeof(*endpoint));
    rdma_open_endpoint(&endpoint->shared, common, &ofi.backend);
    struct net_reason why;
    if (!open_port_and_buffers(endpoint, &why))
        fatal(NULL, "%s", why.text);
    create_operations(endpoint);
    post_receives(endpoint);
    endpoint->wait_watch = (struct net_watch){endpoint->port.wait_descriptor, rdma_ignore_event};
    if (endpoint->port.wait_descriptor >= 0)
        net_watch(&endpoint->shared.base, &endpoint->wait_watch, EPOLLIN);
    return &endpoint->shared.base;
}

static void cancel_receives(struct ofi_endpoint *endpoint)
{
    for (uint32_t i = 0; i < endpoint->n_receives; i++)
        fi_cancel(&endpoint->port.endpoint->fid, &endpoint->operations[endpoint->n_sends + i]);
}

void ofi_close_endpoint(struct net_endpoint *base)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(base);
    if (endpoint->port.wait_descriptor >= 0)
        net_unwatch(base, &endpoint->wait_watch);
    if (ofi_needs(FI_MR_ENDPOINT))
        cancel_receives(endpoint);
    else
        ofi_close_port(&endpoint->port);
    if (endpoint->buffers)
        ofi_deregister(&endpoint->buffers->base);
    free(endpoint->operations);
    free(endpoint->unposted_receives);
    rdma_close_endpoint(&endpoint->shared);
    free(endpoint);
}
