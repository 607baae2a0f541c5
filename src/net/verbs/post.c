// Turns batches into chains of work requests: one ibv_post_send for a chain, and one signalled
// completion for a batch.
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "net/verbs/burst.h"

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
static void amend(struct ibv_send_wr *request, const struct rdma_work *work, struct sender sender,
                  enum verbs_ordering of_bulk_writes)
{
    const struct verbs_region *region = (const struct verbs_region *)work->region;
    if (region)
        request->sg_list->lkey =
            region->local_keys[verbs_is_bulk(work) ? VERBS_RELAXED : VERBS_STRICT][sender.nic];
    if (work->opcode == RDMA_WRITE && verbs_is_bulk(work))
        request->wr.rdma.rkey = verbs_remote_key(work->remote_key, of_bulk_writes);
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
    request->wr.rdma.rkey = verbs_remote_key(work->remote_key, VERBS_STRICT);
}

static void add_batch(struct chain *chain, struct rdma_batch *batch, struct sender sender,
                      struct verbs_burst *burst)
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
            amend(&requests[i], &batch->work[i], sender, burst_ordering(burst, batch));
    requests[count - 1].send_flags |= IBV_SEND_SIGNALED;
    batch->state.posted = count;
    chain->length += count;
    burst_add(burst, batch);
}

static void add_proof(struct chain *chain, const struct rdma_batch *batch, struct sender sender)
{
    struct ibv_send_wr *request = &chain->requests[chain->length];
    struct rdma_work read = *batch_relaxable_write(batch);
    read.local = batch->data + batch->state.used;
    read.length = 1;
    describe_word(request, &chain->buffers[chain->length++], &read, sender);
    request->wr_id = (uintptr_t)batch + VERBS_PROOF_ID;
    request->opcode = IBV_WR_RDMA_READ;
    request->send_flags = IBV_SEND_SIGNALED;
}

// Adds the batch to the chain, unless it has to wait or would make that longer than `room`.
static bool try_batch(struct chain *chain, size_t room, struct rdma_batch *batch,
                      struct sender sender, struct verbs_burst *burst)
{
    if (chain->length + batch->state.count > room || unlikely(burst_holds(burst, batch)))
        return false;
    if (unlikely(burst_wants_proof(burst, batch)) && chain->length + batch->state.count < room) {
        add_proof(chain, batch, sender);
        burst->proof = BURST_PROVING;
    }
    add_batch(chain, batch, sender, burst);
    return true;
}

// Posts the batches at the head of the queue that take one lane, as far as they can go now. Returns
// the first one left.
static struct rdma_batch *post_chain(struct verbs_link *link, struct rdma_batch *queue)
{
    uint8_t index = queue->state.lane;
    struct verbs_lane *lane = &link->lanes[index];
    const struct verbs_endpoint *endpoint = verbs_endpoint_of(link->shared.base.endpoint);
    struct sender sender = {lane->nic, endpoint->buffers->local_keys[VERBS_STRICT][lane->nic],
                            link->inline_bytes};
    size_t room = min_size(lane->room, CHAIN_MAX);
    struct chain chain;
    chain.length = 0;
    while (queue && queue->state.lane == index &&
           try_batch(&chain, room, queue, sender, &link->burst))
        queue = queue->next_queued;
    if (chain.length == 0)
        return queue;

    chain.requests[chain.length - 1].next = NULL;
    lane->room -= chain.length;
    struct ibv_send_wr *refused;
    int error = ibv_post_send(lane->qp, chain.requests, &refused);
    if (unlikely(error))
        rdma_link_failed(&link->shared, verbs.nics[lane->nic].port.location.name,
                         "it refuses work: %s; look in dmesg for the driver's reason",
                         strerror(abs(error)));
    return queue;
}

struct rdma_batch *verbs_post(struct rdma_link *shared, struct rdma_batch *queue)
{
    for (const struct rdma_batch *tried = NULL; queue && queue != tried;) {
        tried = queue;
        queue = post_chain(verbs_link_of(shared), queue);
    }
    return queue;
}
