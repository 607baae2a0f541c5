// Hands a link's batches to the provider, one operation at a time.
#include <assert.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include "net/ofi/ofi.h"

// A link may hold at most 1 / LINK_SHARE of the endpoint's operations, in case its peer has
// stopped.
#define LINK_SHARE 4

// One operation on its way to the provider.
struct posting {
    struct fid_ep *endpoint;
    const struct rdma_work *work;
    void *descriptor;
    fi_addr_t peer;
    struct ofi_operation *context;
    uint64_t flags;
};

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

static ssize_t post_work(struct posting *posting, const struct rdma_batch *batch)
{
    if (posting->work->opcode == RDMA_SEND)
        return post_send(posting);
    return posting->work->opcode <= RDMA_READ ? post_transfer(posting, batch)
                                              : post_atomic(posting);
}

// Whether the link may post so many more operations. As with batches, half of them are kept for
// links that have none in flight.
static bool has_room(const struct ofi_endpoint *endpoint, const struct ofi_link *link,
                     uint32_t count)
{
    uint32_t before_last = link->in_flight + count - 1;
    return endpoint->n_free >= count + (before_last ? endpoint->n_sends / 2 : 0) &&
           before_last <= endpoint->n_sends / LINK_SHARE;
}

// The provider may refuse the operation that FI_MORE promised without starting the earlier ones. So
// that one stays due, whatever the link's share.
static bool may_post(const struct ofi_endpoint *endpoint, const struct ofi_link *link)
{
    return link->promised_more ? endpoint->n_free > 0 : has_room(endpoint, link, 1);
}

// FI_MORE holds an operation until one without it reaches the same port's hardware. A send might
// not, as flow control can queue it, and replays it with its flags. So the flag stays within a
// batch of transfers, which has one lane. A packet is a batch of one.
static bool more_follows(const struct ofi_endpoint *endpoint, const struct ofi_link *link,
                         const struct rdma_batch *batch)
{
    return ofi.traits->honours_more && batch->state.posted + 1 < batch->state.count &&
           has_room(endpoint, link, 2);
}

// Returns whether the provider took the batch's next operation.
static bool post_next(struct ofi_endpoint *endpoint, struct ofi_link *link,
                      struct rdma_batch *batch)
{
    assert(endpoint->free_operations && batch->state.posted < batch->state.count);
    const struct rdma_work *work = &batch->work[batch->state.posted];
    const struct ofi_region *region =
        work->region ? (const struct ofi_region *)work->region : endpoint->buffers;
    uint32_t rail = ofi_rail_of(batch->state.lane);
    struct ofi_operation *operation = endpoint->free_operations;
    bool more = more_follows(endpoint, link, batch);
    struct posting posting = {.endpoint = endpoint->queues[rail].port.endpoint,
                              .work = work,
                              .descriptor = region ? region->descriptors[rail] : NULL,
                              .peer = link->addresses[batch->state.lane],
                              .context = operation,
                              .flags = FI_COMPLETION | (more ? FI_MORE : 0)};
    endpoint->queues[rail].idle_polls = 0; // after a refusal too, which only a poll mends
    ssize_t error = post_work(&posting, batch);
    if (unlikely(error)) {
        if (error != -FI_EAGAIN)
            ofi_report_failure(&link->shared, rail, libfabric.strerror((int)-error));
        return false;
    }
    endpoint->free_operations = operation->next_free;
    endpoint->n_free--;
    endpoint->queues[rail].in_flight++;
    link->in_flight++;
    link->promised_more = more;
    operation->batch = batch;
    batch->state.posted++;
    return true;
}

struct rdma_batch *ofi_post(struct rdma_link *shared, struct rdma_batch *queue)
{
    struct ofi_link *link = ofi_link_of(shared);
    struct ofi_endpoint *endpoint = ofi_endpoint_of(shared->base.endpoint);
    while (queue && may_post(endpoint, link) && post_next(endpoint, link, queue))
        if (queue->state.posted == queue->state.count)
            queue = queue->next_queued;
    return queue;
}
