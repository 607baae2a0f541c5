// Turns batches into chains of work requests: one ibv_post_send for a chain, and one signalled
// completion for a batch.
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "net/verbs/verbs.h"

#define CHAIN_MAX (2 * RDMA_BATCH_OPERATIONS)

struct chain {
    uint32_t length;
    struct ibv_send_wr requests[CHAIN_MAX];
    struct ibv_sge buffers[CHAIN_MAX];
};

// What is the same for every request of a chain.
struct sender {
    uint32_t nic;
    uint32_t batch_key;
    uint32_t inline_bytes;
};

static void describe_atomic(struct ibv_send_wr *request, const struct rdma_work *work,
                            uint32_t remote_key)
{
    const struct rdma_operands *operands = work->local;
    bool adds = work->opcode == RDMA_FETCH_ADD;
    request->opcode = adds ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP;
    request->wr.atomic.remote_addr = work->address;
    request->wr.atomic.rkey = remote_key;
    request->wr.atomic.compare_add = adds ? operands->operand : operands->comparand;
    request->wr.atomic.swap = operands->operand;
}

// Amends a request that describe_word has filled in, for work of any kind.
static void amend(struct ibv_send_wr *request, const struct rdma_work *work, struct sender sender)
{
    const struct verbs_region *region = (const struct verbs_region *)work->region;
    if (region)
        request->sg_list->lkey = region->local_keys[sender.nic];
    bool carries_data = work->opcode == RDMA_WRITE || work->opcode == RDMA_SEND;
    // The CPU copies inline data, so GPU memory cannot be sent inline.
    if (!carries_data || work->length > sender.inline_bytes ||
        (region && region->base.memory.device))
        request->send_flags = 0;
    if (work->opcode == RDMA_SEND)
        request->opcode = IBV_WR_SEND;
    else if (work->opcode == RDMA_READ)
        request->opcode = IBV_WR_RDMA_READ;
    else if (!carries_data)
        describe_atomic(request, work, request->wr.rdma.rkey);
}

// Describes the commonest work: an inline write from the batch.
ALWAYS_INLINE void describe_word(struct ibv_send_wr *request, struct ibv_sge *buffer,
                                 const struct rdma_work *work, struct sender sender)
{
    *buffer = (struct ibv_sge){(uintptr_t)work->local, work->length, sender.batch_key};
    request->next = request + 1;
    request->sg_list = buffer;
    request->num_sge = 1;
    request->opcode = IBV_WR_RDMA_WRITE;
    request->send_flags = IBV_SEND_INLINE;
    request->wr.rdma.remote_addr = work->address;
    request->wr.rdma.rkey = (uint32_t)work->remote_key;
}

static void add_batch(struct chain *chain, struct rdma_batch *batch, struct sender sender)
{
    struct ibv_send_wr *requests = chain->requests + chain->length;
    struct ibv_sge *buffers = chain->buffers + chain->length;
    uint32_t count = batch->state.count;
    assert(count > 0 && chain->length + count <= CHAIN_MAX);
    if (count == 0) // a batch is opened for its first operation
        __builtin_unreachable();
    for (uint32_t i = 0; i < count; i++) {
        // A request that fails completes even if it is not signalled, so each needs its batch.
        requests[i].wr_id = (uintptr_t)batch;
        describe_word(&requests[i], &buffers[i], &batch->work[i], sender);
    }
    if (batch->state.words < count || sender.inline_bytes < sizeof(uint64_t))
        for (uint32_t i = 0; i < count; i++)
            amend(&requests[i], &batch->work[i], sender);
    requests[count - 1].send_flags |= IBV_SEND_SIGNALED;
    batch->state.posted = count;
    chain->length += count;
}

// Posts the first batch, and those after it that take its rail and fit. Returns the first one left.
static struct rdma_batch *post_chain(struct verbs_link *link, struct rdma_batch *queue)
{
    uint8_t index = queue->state.lane;
    struct verbs_rail *rail = &link->rails[index];
    assert(queue->state.count <= rail->room);
    const struct verbs_endpoint *endpoint = verbs_endpoint_of(link->shared.base.endpoint);
    struct sender sender = {rail->nic, endpoint->buffers->local_keys[rail->nic],
                            link->inline_bytes};
    size_t room = min_size(rail->room, CHAIN_MAX);
    struct chain chain;
    chain.length = 0;
    do {
        add_batch(&chain, queue, sender);
        queue = queue->next_queued;
    } while (queue && queue->state.lane == index && chain.length + queue->state.count <= room);

    chain.requests[chain.length - 1].next = NULL;
    rail->room -= chain.length;
    struct ibv_send_wr *refused;
    int error = ibv_post_send(rail->qp, chain.requests, &refused);
    if (unlikely(error))
        rdma_link_failed(&link->shared, verbs.nics[rail->nic].port.location.name,
                         "it refuses work: %s; look in dmesg for the driver's reason",
                         strerror(abs(error)));
    return queue;
}

struct rdma_batch *verbs_post(struct rdma_link *shared, struct rdma_batch *queue)
{
    struct verbs_link *link = verbs_link_of(shared);
    while (queue && queue->state.count <= link->rails[queue->state.lane].room)
        queue = post_chain(link, queue);
    return queue;
}
