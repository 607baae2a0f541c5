// An endpoint's queues: a completion queue on each port, and what comes out of them.
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "base/failure.h"
#include "base/log.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "net/verbs/burst.h"

// No job has more channels than this besides those of its created contexts.
#define FIXED_CHANNELS 8

static struct rdma_batch *batch_of(const struct ibv_wc *completion)
{
    return (struct rdma_batch *)(uintptr_t)(completion->wr_id & ~(uint64_t)VERBS_PROOF_ID);
}

static void finish_send(const struct ibv_wc *completion)
{
    struct rdma_batch *batch = batch_of(completion);
    struct verbs_link *link = batch->link ? verbs_link_of(batch->link) : NULL;
    bool is_proof = completion->wr_id & VERBS_PROOF_ID;
    if (link)
        link->lanes[batch->state.lane].room += is_proof ? 1 : batch->state.count;
    if (link && is_proof)
        link->burst.proof = BURST_PROVEN;
    else if (link)
        burst_remove(&link->burst, batch);
    if (!is_proof)
        rdma_batch_done(batch);
}

// Failures come first. The rest may post, and a queue pair that then refuses would hide the cause.
static void finish(struct verbs_endpoint *endpoint, struct ibv_wc *completions, int count)
{
    for (const struct ibv_wc *each = completions; each < completions + count; each++)
        if (unlikely(each->status != IBV_WC_SUCCESS) && !(each->wr_id & VERBS_RECEIVE_ID))
            verbs_report_failure(batch_of(each), each->status);
    int n_receives = 0;
    for (const struct ibv_wc *each = completions; each < completions + count; each++) {
        if (each->wr_id & VERBS_RECEIVE_ID)
            completions[n_receives++] = *each;
        else if (likely(each->status == IBV_WC_SUCCESS))
            finish_send(each);
    }
    if (n_receives > 0)
        verbs_take_receives(endpoint, completions, n_receives);
}

static int take_completions(struct verbs_endpoint *endpoint, int nic, struct ibv_wc *found,
                            int most)
{
    int count = ibv_poll_cq(endpoint->completions[nic].cq, most, found);
    if (likely(count >= 0))
        return count;
    verbs_queue_failed(nic, "poll its completion queue", EIO);
    return 0;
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

// A batch makes one completion, but a queue pair that fails flushes every request that it holds,
// and a port that goes down fails them all. A batch of transfers may also have a proof.
static int completion_entries(const struct verbs_endpoint *endpoint, int nic)
{
    size_t sends = RDMA_ENDPOINT_BATCHES +
                   (size_t)endpoint->shared.pools[RDMA_TRANSFERS].size * RDMA_BATCH_OPERATIONS;
    size_t links =
        ((size_t)job.n_pes + 1) * (size_t)(FIXED_CHANNELS + settings.context_connections);
    size_t receives =
        verbs.nics[0].shared_receives ? endpoint->shared.receives : links * VERBS_LINK_RECEIVES;
    return (int)min_size(sends + (nic == 0 ? receives : 0), verbs.nics[nic].completions);
}

static void open_completions(struct verbs_endpoint *endpoint, int nic)
{
    struct verbs_completions *completions = &endpoint->completions[nic];
    struct ibv_context *context = verbs.nics[nic].context;
    completions->channel = ibv.create_comp_channel(context);
    if (!completions->channel || fcntl(completions->channel->fd, F_SETFL, O_NONBLOCK) != 0) {
        verbs_queue_failed(nic, "make a completion channel", errno);
        return;
    }
    completions->cq =
        ibv.create_cq(context, completion_entries(endpoint, nic), NULL, completions->channel, 0);
    if (!completions->cq)
        verbs_queue_failed(nic, "make a completion queue", errno);
    completions->channel_watch = (struct net_watch){completions->channel->fd, rdma_ignore_event};
    net_watch(&endpoint->shared.base, &completions->channel_watch, EPOLLIN);
}

// One endpoint reads each device's asynchronous events.
static void watch_events(struct verbs_endpoint *endpoint, int nic)
{
    struct verbs_events *events = &endpoint->events[nic];
    *events = (struct verbs_events){{verbs.nics[nic].context->async_fd, verbs_take_events}, nic};
    if (fcntl(events->watch.descriptor, F_SETFL, O_NONBLOCK) != 0)
        verbs_queue_failed(nic, "watch its events", errno);
    net_watch(&endpoint->shared.base, &events->watch, EPOLLIN);
}

struct net_endpoint *verbs_open_endpoint(const struct net_endpoint *common)
{
    struct verbs_endpoint *endpoint = must_allocate(1, sizeof(*endpoint));
    rdma_open_endpoint(&endpoint->shared, common, &backend);
    struct net_reason why;
    if (!job_has_failed() &&
        !(endpoint->buffers = verbs_register(&endpoint->shared.memory, VERBS_LOCAL, &why)))
        job_fail(STATUS_SYSTEM, NULL, "%s", why.text);
    for (int nic = 0; nic < verbs.side.n_nics; nic++)
        open_completions(endpoint, nic);
    for (int nic = 0; common->index == 0 && nic < verbs.side.n_nics; nic++)
        watch_events(endpoint, nic);
    if (verbs.nics[0].shared_receives && !job_has_failed())
        verbs_open_shared_receives(endpoint);
    return &endpoint->shared.base;
}

void verbs_close_endpoint(struct net_endpoint *base)
{
    struct verbs_endpoint *endpoint = verbs_endpoint_of(base);
    verbs_close_receives(&endpoint->receives);
    for (int nic = 0; nic < verbs.side.n_nics; nic++) {
        struct verbs_completions *completions = &endpoint->completions[nic];
        if (completions->channel_watch.ready)
            net_unwatch(base, &completions->channel_watch);
        if (endpoint->events[nic].watch.ready)
            net_unwatch(base, &endpoint->events[nic].watch);
        if (completions->cq)
            ibv.destroy_cq(completions->cq);
        if (completions->channel)
            ibv.destroy_comp_channel(completions->channel);
    }
    if (endpoint->buffers)
        verbs_deregister(&endpoint->buffers->base);
    rdma_close_endpoint(&endpoint->shared);
    free(endpoint);
}
