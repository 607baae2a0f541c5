// A link: an address in the endpoint's table, and the posting of its batches.
#include <assert.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "net/ofi/ofi.h"

// A link may hold at most 1 / LINK_SHARE of the endpoint's operations, in case its peer has
// stopped.
#define LINK_SHARE 4

struct connection_info {
    struct rdma_name name;
    char address[NET_CONNECTION_INFO_BYTES - sizeof(struct rdma_name)];
};

// One operation on its way to the provider.
struct posting {
    struct fid_ep *endpoint;
    const struct rdma_work *work;
    void *descriptor;
    fi_addr_t peer;
    struct ofi_operation *context;
    uint64_t flags;
};

void ofi_report_failure(struct rdma_link *link, const char *cause)
{
    rdma_link_failed(link, ofi.device,
                     "%s; check that the PE is alive and that its device can be reached from this "
                     "one, or choose others with FERRY_RDMA_DEVICES",
                     cause);
}

struct net_link *ofi_open_link(const struct net_link *common, void *info)
{
    struct ofi_link *link = must_allocate(1, sizeof(*link));
    rdma_open_link(&link->shared, common);
    struct connection_info own = {.name = link->shared.name};
    size_t length = sizeof(own.address);
    int error =
        fi_getname(&ofi_endpoint_of(common->endpoint)->port.endpoint->fid, own.address, &length);
    if (error)
        fatal(NULL, "%s does not tell its address: %s; choose another provider with FI_PROVIDER",
              ofi.device, libfabric.strerror(-error));
    memcpy(info, &own, sizeof(own));
    return &link->shared.base;
}

void ofi_connect_link(struct net_link *base, const void *peer_info)
{
    struct ofi_link *link = CONTAINER_OF(base, struct ofi_link, shared.base);
    struct connection_info peer;
    memcpy(&peer, peer_info, sizeof(peer));
    struct fid_av *addresses = ofi_endpoint_of(base->endpoint)->port.addresses;
    if (fi_av_insert(addresses, peer.address, 1, &link->address, 0, NULL) != 1)
        ofi_report_failure(&link->shared, "its address is refused");
    rdma_connect_link(&link->shared,
                      &(struct rdma_route){.peer = peer.name, .lanes = 1, .landings = 64});
}

void ofi_close_link(struct net_link *base)
{
    struct ofi_link *link = CONTAINER_OF(base, struct ofi_link, shared.base);
    rdma_close_link(&link->shared);
    free(link);
}

static ssize_t post_send(struct posting *posting)
{
    struct iovec local = {posting->work->local, posting->work->length};
    struct fi_msg message = {&local, &posting->descriptor, 1, posting->peer, posting->context, 0};
    // The peer's acknowledgement is what completes an active message. This only frees the buffer.
    return fi_sendmsg(posting->endpoint, &message, posting->flags | FI_INJECT_COMPLETE);
}

static ssize_t post_transfer(struct posting *posting, const struct rdma_batch *batch)
{
    const struct rdma_work *work = posting->work;
    struct iovec local = {work->local, work->length};
    struct fi_rma_iov remote = {work->address, work->length, work->remote_key};
    struct fi_msg_rma message = {.msg_iov = &local,
                                 .desc = &posting->descriptor,
                                 .iov_count = 1,
                                 .addr = posting->peer,
                                 .rma_iov = &remote,
                                 .rma_iov_count = 1,
                                 .context = posting->context,
                                 .data = batch->state.write_tag};
    if (work->opcode == RDMA_READ)
        return fi_readmsg(posting->endpoint, &message, posting->flags);
    return fi_writemsg(posting->endpoint, &message,
                       posting->flags | FI_DELIVERY_COMPLETE |
                           (batch->state.reported ? FI_REMOTE_CQ_DATA : 0));
}

static ssize_t post_atomic(struct posting *posting)
{
    const struct rdma_work *work = posting->work;
    struct rdma_operands *operands = work->local;
    struct fi_ioc operand = {&operands->operand, 1};
    struct fi_ioc comparand = {&operands->comparand, 1};
    struct fi_ioc old = {&operands->old, 1};
    struct fi_rma_ioc remote = {work->address, 1, work->remote_key};
    struct fi_msg_atomic message = {.msg_iov = &operand,
                                    .desc = &posting->descriptor,
                                    .iov_count = 1,
                                    .addr = posting->peer,
                                    .rma_iov = &remote,
                                    .rma_iov_count = 1,
                                    .datatype = FI_UINT64,
                                    .op = work->opcode == RDMA_FETCH_ADD ? FI_SUM : FI_CSWAP,
                                    .context = posting->context};
    uint64_t flags = posting->flags | FI_DELIVERY_COMPLETE;
    if (work->opcode == RDMA_FETCH_ADD)
        return fi_fetch_atomicmsg(posting->endpoint, &message, &old, &posting->descriptor, 1,
                                  flags);
    return fi_compare_atomicmsg(posting->endpoint, &message, &comparand, &posting->descriptor, 1,
                                &old, &posting->descriptor, 1, flags);
}

// As with batches, half of the operations are kept for links that have none in flight.
static bool has_room(const struct ofi_endpoint *endpoint, const struct ofi_link *link)
{
    return endpoint->n_free > (link->in_flight ? endpoint->n_sends / 2 : 0) &&
           link->in_flight <= endpoint->n_sends / LINK_SHARE;
}

// Returns whether the provider took the batch's next operation.
static bool post_next(struct ofi_endpoint *endpoint, struct ofi_link *link,
                      struct rdma_batch *batch)
{
    assert(endpoint->free_operations && batch->state.posted < batch->state.count);
    const struct rdma_work *work = &batch->work[batch->state.posted];
    const struct ofi_region *region =
        work->region ? (const struct ofi_region *)work->region : endpoint->buffers;
    struct ofi_operation *operation = endpoint->free_operations;
    endpoint->free_operations = operation->next_free;
    endpoint->n_free--;
    link->in_flight++;
    bool more = (batch->state.posted + 1 < batch->state.count || batch->next_queued) &&
                has_room(endpoint, link);
    struct posting posting = {.endpoint = endpoint->port.endpoint,
                              .work = work,
                              .descriptor = region ? region->descriptor : NULL,
                              .peer = link->address,
                              .context = operation,
                              .flags = FI_COMPLETION | (more ? FI_MORE : 0)};
    ssize_t error = work->opcode == RDMA_SEND   ? post_send(&posting)
                    : work->opcode <= RDMA_READ ? post_transfer(&posting, batch)
                                                : post_atomic(&posting);
    if (unlikely(error)) {
        endpoint->free_operations = operation;
        endpoint->n_free++;
        link->in_flight--;
        if (error != -FI_EAGAIN)
            ofi_report_failure(&link->shared, libfabric.strerror((int)-error));
        return false;
    }
    operation->batch = batch;
    batch->state.posted++;
    return true;
}

struct rdma_batch *ofi_post(struct rdma_link *shared, struct rdma_batch *queue)
{
    struct ofi_link *link = ofi_link_of(shared);
    struct ofi_endpoint *endpoint = ofi_endpoint_of(shared->base.endpoint);
    while (queue && has_room(endpoint, link) && post_next(endpoint, link, queue))
        if (queue->state.posted == queue->state.count)
            queue = queue->next_queued;
    return queue;
}
