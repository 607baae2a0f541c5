// Receive queues and their buffers: see struct verbs_receives.
#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/failure.h"
#include "base/log.h"
#include "net/verbs/verbs.h"

#define LINK_BUFFER_BYTES ((size_t)VERBS_LINK_RECEIVES * RDMA_BATCH_BYTES)

// The slots are of one queue.
static void post_receives(struct verbs_receive *const *slots, int count)
{
    assert(count > 0 && count <= VERBS_POLL_BATCH);
    const struct verbs_receives *queue = slots[0]->queue;
    struct ibv_recv_wr requests[VERBS_POLL_BATCH];
    struct ibv_sge buffers[VERBS_POLL_BATCH];
    for (int i = 0; i < count; i++) {
        buffers[i] = (struct ibv_sge){(uintptr_t)slots[i]->buffer, RDMA_BATCH_BYTES,
                                      queue->region->local_keys[VERBS_STRICT][0]};
        requests[i] = (struct ibv_recv_wr){.wr_id = (uintptr_t)slots[i] + VERBS_RECEIVE_ID,
                                           .next = i + 1 < count ? &requests[i + 1] : NULL,
                                           .sg_list = &buffers[i],
                                           .num_sge = 1};
    }
    struct ibv_recv_wr *refused;
    int error = abs(queue->srq ? ibv_post_srq_recv(queue->srq, requests, &refused)
                               : ibv_post_recv(queue->qp, requests, &refused));
    // bnxt_re answers EINVAL for a queue pair that has failed, which its link reports.
    if (unlikely(error) && (queue->srq || error != EINVAL))
        verbs_queue_failed(0, "post a receive", error);
}

// A receive that fails is reported by its sender. A link's own queue is then broken, and would only
// flush the buffer again.
void verbs_take_receives(struct verbs_endpoint *endpoint, const struct ibv_wc *completions,
                         int count)
{
    struct verbs_receive *emptied[VERBS_POLL_BATCH];
    int n_emptied = 0;
    for (const struct ibv_wc *each = completions; each < completions + count; each++) {
        struct verbs_receive *slot = (void *)(uintptr_t)(each->wr_id - VERBS_RECEIVE_ID);
        if (likely(each->status == IBV_WC_SUCCESS))
            rdma_receive(&endpoint->shared, slot->buffer, each->byte_len);
        else if (!slot->queue->srq)
            continue;
        if (n_emptied > 0 && emptied[0]->queue != slot->queue) {
            post_receives(emptied, n_emptied);
            n_emptied = 0;
        }
        emptied[n_emptied++] = slot;
    }
    if (n_emptied > 0)
        post_receives(emptied, n_emptied);
}

static void fill_queue(struct verbs_receives *queue, char *buffers, size_t count)
{
    queue->slots = must_allocate(count, sizeof(*queue->slots));
    for (size_t i = 0; i < count; i++) {
        struct verbs_receive *slot = &queue->slots[i];
        *slot = (struct verbs_receive){queue, buffers + i * RDMA_BATCH_BYTES};
        post_receives(&slot, 1);
    }
}

void verbs_open_shared_receives(struct verbs_endpoint *endpoint)
{
    struct verbs_receives *queue = &endpoint->receives;
    uint32_t count = (uint32_t)min_size(endpoint->shared.receives, verbs.nics[0].shared_receives);
    struct ibv_srq_init_attr attributes = {.attr = {.max_wr = count, .max_sge = 1}};
    *queue = (struct verbs_receives){.srq = ibv.create_srq(verbs.nics[0].pd, &attributes),
                                     .region = endpoint->buffers};
    if (!queue->srq)
        verbs_queue_failed(0, "make a shared receive queue", errno);
    else
        fill_queue(queue, rdma_receive_buffer(&endpoint->shared, 0), count);
}

bool verbs_open_link_receives(struct verbs_receives *queue, struct ibv_qp *qp)
{
    struct net_memory memory = rdma_map_buffers(LINK_BUFFER_BYTES);
    if (!memory.base)
        return false;
    struct net_reason why;
    struct verbs_region *region = verbs_register(&memory, VERBS_RECEIVING, &why);
    if (!region) {
        munmap(memory.base, LINK_BUFFER_BYTES);
        job_fail(STATUS_SYSTEM, NULL, "%s", why.text);
        return false;
    }
    *queue = (struct verbs_receives){.qp = qp, .region = region};
    fill_queue(queue, memory.base, VERBS_LINK_RECEIVES);
    return true;
}

void verbs_close_receives(struct verbs_receives *queue)
{
    if (queue->srq)
        ibv.destroy_srq(queue->srq);
    if (queue->qp) {
        verbs_deregister(&queue->region->base);
        munmap(queue->slots[0].buffer, LINK_BUFFER_BYTES);
    }
    free(queue->slots);
}
