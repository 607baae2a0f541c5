// An endpoint's queues: a completion queue on each port, and one shared receive queue for all
// links.
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/log.h"
#include "net/verbs/burst.h"

#define RECEIVE_ID(index) ((uint64_t)(index) << 1 | 1)
#define IS_RECEIVE(id) ((id)&1)
#define RECEIVE_INDEX(id) ((uint32_t)((id) >> 1))

static _Noreturn void queue_failed(int nic, const char *action, int error)
{
    fatal(NULL, "%s cannot %s: %s; look in dmesg for the driver's reason, and check `ulimit -l`",
          verbs.nics[nic].port.location.name, action, strerror(error));
}

static void post_receives(struct verbs_endpoint *endpoint, const uint32_t *indexes, int count)
{
    assert(count > 0 && count <= VERBS_POLL_BATCH);
    struct ibv_recv_wr requests[VERBS_POLL_BATCH];
    struct ibv_sge buffers[VERBS_POLL_BATCH];
    for (int i = 0; i < count; i++) {
        buffers[i] =
            (struct ibv_sge){(uintptr_t)rdma_receive_buffer(&endpoint->shared, indexes[i]),
                             RDMA_BATCH_BYTES, endpoint->buffers->local_keys[VERBS_STRICT][0]};
        requests[i] = (struct ibv_recv_wr){.wr_id = RECEIVE_ID(indexes[i]),
                                           .next = i + 1 < count ? &requests[i + 1] : NULL,
                                           .sg_list = &buffers[i],
                                           .num_sge = 1};
    }
    struct ibv_recv_wr *refused;
    int error = ibv_post_srq_recv(endpoint->srq, requests, &refused);
    if (unlikely(error))
        queue_failed(0, "post a receive", abs(error));
}

static void finish_send(const struct ibv_wc *completion)
{
    uint64_t proof = completion->wr_id & VERBS_PROOF_ID;
    struct rdma_batch *batch = (struct rdma_batch *)(uintptr_t)(completion->wr_id - proof);
    struct verbs_link *link = batch->link ? verbs_link_of(batch->link) : NULL;
    if (unlikely(completion->status != IBV_WC_SUCCESS)) {
        verbs_report_failure(batch, completion->status);
    } else if (likely(!proof)) {
        if (link) {
            link->lanes[batch->state.lane].room += batch->state.count;
            burst_remove(&link->burst, batch);
        }
        rdma_batch_done(batch);
    } else if (link) {
        link->lanes[batch->state.lane].room++;
        link->burst.proof = BURST_PROVEN;
    }
}

static void finish(struct verbs_endpoint *endpoint, const struct ibv_wc *completions, int count)
{
    uint32_t emptied[VERBS_POLL_BATCH];
    int n_emptied = 0;
    for (const struct ibv_wc *each = completions; each < completions + count; each++) {
        if (!IS_RECEIVE(each->wr_id)) {
            finish_send(each);
            continue;
        }
        uint32_t index = RECEIVE_INDEX(each->wr_id);
        // A receive that fails is reported by its sender.
        if (likely(each->status == IBV_WC_SUCCESS))
            rdma_receive(&endpoint->shared, rdma_receive_buffer(&endpoint->shared, index),
                         each->byte_len);
        emptied[n_emptied++] = index;
    }
    if (n_emptied > 0)
        post_receives(endpoint, emptied, n_emptied);
}

static int take_completions(struct verbs_endpoint *endpoint, int nic, struct ibv_wc *found,
                            int most)
{
    int count = ibv_poll_cq(endpoint->completions[nic].cq, most, found);
    if (unlikely(count < 0))
        queue_failed(nic, "poll its completion queue", EIO);
    return count;
}

static void reap(struct rdma_endpoint *shared)
{
    struct verbs_endpoint *endpoint = verbs_endpoint_of(&shared->base);
    for (int nic = 0; nic < verbs.side.n_nics; nic++) {
        struct verbs_completions *completions = &endpoint->completions[nic];
        struct ibv_wc found[VERBS_POLL_BATCH];
        int count = 0;
        if (unlikely(completions->has_early)) {
            found[count++] = completions->early;
            completions->has_early = false;
        }
        count += take_completions(endpoint, nic, found + count, VERBS_POLL_BATCH - count);
        if (count > 0)
            finish(endpoint, found, count);
    }
}

static void drain_channel(struct verbs_completions *completions)
{
    struct ibv_cq *queue;
    void *context;
    while (ibv.get_cq_event(completions->channel, &queue, &context) == 0)
        ibv.ack_cq_events(queue, 1);
}

static enum rdma_arming arm(struct rdma_endpoint *shared)
{
    struct verbs_endpoint *endpoint = verbs_endpoint_of(&shared->base);
    enum rdma_arming arming = RDMA_ARMED;
    for (int nic = 0; nic < verbs.side.n_nics; nic++) {
        struct verbs_completions *completions = &endpoint->completions[nic];
        drain_channel(completions);
        if (ibv_req_notify_cq(completions->cq, 0) != 0)
            return RDMA_CANNOT_ARM;
        // A completion that arrived before ibv_req_notify_cq raises no event.
        if (!completions->has_early)
            completions->has_early = take_completions(endpoint, nic, &completions->early, 1) == 1;
        if (completions->has_early)
            arming = RDMA_HAS_WORK;
    }
    return arming;
}

static const struct rdma_backend backend = {.post = verbs_post,
                                            .reap = reap,
                                            .arm = arm,
                                            .report_timeout = verbs_report_timeout,
                                            .longest_transfer = RDMA_LONGEST_TRANSFER};

static void open_completions(struct verbs_endpoint *endpoint, int nic)
{
    struct verbs_completions *completions = &endpoint->completions[nic];
    struct ibv_context *context = verbs.nics[nic].context;
    completions->channel = ibv.create_comp_channel(context);
    if (!completions->channel || fcntl(completions->channel->fd, F_SETFL, O_NONBLOCK) != 0)
        queue_failed(nic, "make a completion channel", errno);
    // A batch makes one completion, or two with a proof, on whichever lane. But a queue pair that
    // fails flushes every request that it holds.
    int entries = 2 * RDMA_ENDPOINT_BATCHES + (int)endpoint->shared.receives + 4 * VERBS_SEND_DEPTH;
    completions->cq = ibv.create_cq(context, entries, NULL, completions->channel, 0);
    if (!completions->cq)
        queue_failed(nic, "make a completion queue", errno);
    completions->channel_watch = (struct net_watch){completions->channel->fd, rdma_ignore_event};
    net_watch(&endpoint->shared.base, &completions->channel_watch, EPOLLIN);
}

static void open_receives(struct verbs_endpoint *endpoint)
{
    uint32_t count =
        (uint32_t)min_size(endpoint->shared.receives, (size_t)verbs.nics[0].max_receives);
    struct ibv_srq_init_attr attributes = {.attr = {.max_wr = count, .max_sge = 1}};
    endpoint->srq = ibv.create_srq(verbs.nics[0].pd, &attributes);
    if (!endpoint->srq)
        queue_failed(0, "make a shared receive queue", errno);
    for (uint32_t index = 0; index < count; index++)
        post_receives(endpoint, &index, 1);
}

struct net_endpoint *verbs_open_endpoint(const struct net_endpoint *common)
{
    struct verbs_endpoint *endpoint = must_allocate(1, sizeof(*endpoint));
    rdma_open_endpoint(&endpoint->shared, common, &backend);
    struct net_reason why;
    endpoint->buffers = verbs_register(&endpoint->shared.memory, false, &why);
    if (!endpoint->buffers)
        fatal(NULL, "%s", why.text);
    for (int nic = 0; nic < verbs.side.n_nics; nic++)
        open_completions(endpoint, nic);
    open_receives(endpoint);
    return &endpoint->shared.base;
}

void verbs_close_endpoint(struct net_endpoint *base)
{
    struct verbs_endpoint *endpoint = verbs_endpoint_of(base);
    ibv.destroy_srq(endpoint->srq);
    for (int nic = 0; nic < verbs.side.n_nics; nic++) {
        struct verbs_completions *completions = &endpoint->completions[nic];
        net_unwatch(base, &completions->channel_watch);
        ibv.destroy_cq(completions->cq);
        ibv.destroy_comp_channel(completions->channel);
    }
    verbs_deregister(&endpoint->buffers->base);
    rdma_close_endpoint(&endpoint->shared);
    free(endpoint);
}
