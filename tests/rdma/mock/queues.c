// The mock's queues. Work is carried out at the next poll, and a send that then finds no buffer in
// a shared queue is an error. As under adaptive routing, a pair's writes and reads keep no order
// among themselves: each run of them is carried out backwards.
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "internal.h"

#define MAX_PAIRS 512
#define MAX_INLINE 256

struct completions {
    struct ibv_cq shown;
    bool armed;
    unsigned first, end, events;
    struct completion {
        struct ibv_wc shown;
        uint32_t frees; // places in the send queue
    } entries[];
};

struct receives {
    struct ibv_srq shown;
    unsigned first, end, size;
    struct receive {
        uint64_t id;
        struct ibv_sge buffer;
    } entries[];
};

// A copy of a posted work request.
struct work {
    struct ibv_send_wr request;
    struct ibv_sge buffer;
    char inline_data[MAX_INLINE];
    enum ibv_wc_status status;
};

struct pair {
    struct ibv_qp shown;
    struct ibv_qp_cap limits;
    struct ibv_ah_attr route;
    uint32_t peer, send_psn, receive_psn;
    uint16_t pkey;
    int bond_member;
    bool used;
    bool failed, failure_seen; // all later work is flushed, and then refused, as by bnxt_re
    struct receives *receives; // its own, or the shared ones
    uint32_t occupied, unsignalled;
    uint32_t n_posted;
    struct work *posted; // and not yet carried out
};

static struct pair *pairs[MAX_PAIRS]; // by number
static uint32_t highest_pair;
static struct completions *by_channel[1024];

static pthread_mutex_t queues_lock = PTHREAD_MUTEX_INITIALIZER;

static void unlock(const int *unused)
{
    (void)unused;
    pthread_mutex_unlock(&queues_lock);
}

// Holds the lock until the function returns.
#define LOCKED __attribute__((cleanup(unlock), unused)) int held = pthread_mutex_lock(&queues_lock)

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    if (IS_REFUSED)
        return NULL;
    struct ibv_comp_channel *channel = calloc(1, sizeof(*channel));
    *channel = (struct ibv_comp_channel){context, eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC), 0};
    return channel;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    close(channel->fd);
    free(channel);
    return 0;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
                             struct ibv_comp_channel *channel, int comp_vector)
{
    if (IS_REFUSED)
        return NULL;
    CHECK(comp_vector == 0 && (!channel || channel->fd < 1024));
    struct completions *queue = calloc(1, sizeof(*queue) + (size_t)cqe * sizeof(struct completion));
    queue->shown = (struct ibv_cq){
        .context = context, .channel = channel, .cq_context = cq_context, .cqe = cqe};
    if (channel)
        by_channel[channel->fd] = queue;
    return &queue->shown;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
    CHECK_EQUAL(((struct completions *)cq)->events, 0); // or the real call would wait for ever
    if (cq->channel)
        by_channel[cq->channel->fd] = NULL;
    free(cq);
    return 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
    eventfd_t count;
    if (eventfd_read(channel->fd, &count) != 0)
        return -1;
    by_channel[channel->fd]->events++;
    *cq = &by_channel[channel->fd]->shown;
    *cq_context = NULL;
    return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
    ((struct completions *)cq)->events -= nevents;
}

static int request_event(struct ibv_cq *cq, int solicited_only)
{
    if (IS_REFUSED)
        return errno;
    ((struct completions *)cq)->armed = !solicited_only;
    return 0;
}

static void raise_event(struct ibv_cq *cq)
{
    struct completions *queue = (struct completions *)cq;
    if (queue->armed)
        eventfd_write(cq->channel->fd, 1);
    queue->armed = false;
}

static void complete(struct ibv_cq *cq, struct ibv_wc shown, uint32_t frees)
{
    struct completions *queue = (struct completions *)cq;
    CHECK(queue->end - queue->first < (unsigned)cq->cqe);
    queue->entries[queue->end++ % (unsigned)cq->cqe] = (struct completion){shown, frees};
    raise_event(cq);
}

static void run_pair(struct pair *pair);

static int mock_poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *found)
{
    if (IS_REFUSED)
        return -1;
    LOCKED;
    for (uint32_t number = 1; number <= highest_pair; number++)
        if (pairs[number])
            run_pair(pairs[number]);
    struct completions *queue = (struct completions *)cq;
    int count = 0;
    for (; count < most && queue->first != queue->end; count++) {
        const struct completion *entry = &queue->entries[queue->first++ % (unsigned)cq->cqe];
        found[count] = entry->shown;
        pairs[entry->shown.qp_num]->occupied -= entry->frees;
        pairs[entry->shown.qp_num]->failure_seen |= entry->shown.status != IBV_WC_SUCCESS;
    }
    return count;
}

static struct receives *make_receives(struct ibv_pd *pd, unsigned size)
{
    struct receives *queue = calloc(1, sizeof(*queue) + size * sizeof(struct receive));
    queue->shown = (struct ibv_srq){.context = pd->context, .pd = pd};
    queue->size = size;
    return queue;
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
    if (IS_REFUSED)
        return NULL;
    CHECK(has_srq() && srq_init_attr->attr.max_wr < MOCK_SRQ_LIMIT);
    return &make_receives(pd, srq_init_attr->attr.max_wr)->shown;
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
    free(srq);
    return 0;
}

static void add_receives(struct receives *queue, const struct ibv_recv_wr *request)
{
    for (; request; request = request->next) {
        struct ibv_sge buffer = *request->sg_list;
        CHECK(queue->end - queue->first < queue->size);
        CHECK(region_allows(queue->shown.pd, buffer.lkey, buffer.addr, buffer.length,
                            IBV_ACCESS_LOCAL_WRITE));
        queue->entries[queue->end++ % queue->size] = (struct receive){request->wr_id, buffer};
    }
}

static int mock_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *request,
                              struct ibv_recv_wr **refused)
{
    if (IS_REFUSED)
        return errno;
    (void)refused;
    LOCKED;
    add_receives((struct receives *)srq, request);
    return 0;
}

static int mock_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *request,
                          struct ibv_recv_wr **refused)
{
    (void)refused;
    LOCKED;
    struct pair *pair = (struct pair *)qp;
    CHECK(!qp->srq && qp->state >= IBV_QPS_INIT);
    if (pair->failure_seen)
        return EINVAL;
    add_receives(pair->receives, request);
    raise_event(qp->recv_cq); // so that a send that waits is tried again
    return 0;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    if (IS_REFUSED)
        return NULL;
    errno = EINVAL;
    if (qp_init_attr->cap.max_inline_data > mock_verbs.max_inline)
        return NULL;
    LOCKED;
    uint32_t number = 1;
    while (pairs[number])
        CHECK(++number < MAX_PAIRS);
    pairs[number] = calloc(1, sizeof(struct pair));
    *pairs[number] =
        (struct pair){.shown = {.context = pd->context,
                                .pd = pd,
                                .send_cq = qp_init_attr->send_cq,
                                .recv_cq = qp_init_attr->recv_cq,
                                .srq = qp_init_attr->srq,
                                .qp_num = number},
                      .limits = qp_init_attr->cap,
                      .posted = calloc(qp_init_attr->cap.max_send_wr, sizeof(struct work))};
    pairs[number]->receives = qp_init_attr->srq ? (struct receives *)qp_init_attr->srq
                                                : make_receives(pd, qp_init_attr->cap.max_recv_wr);
    highest_pair = number > highest_pair ? number : highest_pair;
    return &pairs[number]->shown;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
    LOCKED;
    pairs[qp->qp_num] = NULL;
    if (!qp->srq)
        free(((struct pair *)qp)->receives);
    free(((struct pair *)qp)->posted);
    free(qp);
    return 0;
}

static void set_route(struct pair *pair, const struct ibv_qp_attr *attr)
{
    CHECK(attr->ah_attr.is_global || !(mock_verbs.needs_grh || mock_verbs.is_ethernet));
    mock_verbs.receiving = *attr;
    pair->peer = attr->dest_qp_num;
    pair->route = attr->ah_attr;
    pair->receive_psn = attr->rq_psn;
    if (mock_verbs.counts.n_routes < MOCK_ROUTES)
        mock_verbs.counts.routes[mock_verbs.counts.n_routes] = (struct mock_route){
            nic_of(pair->shown.context), nic_named_by(&pair->route), pair->route.grh.flow_label};
    mock_verbs.counts.n_routes++;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    if (IS_REFUSED)
        return errno;
    // What ibv_modify_qp(3) requires of a reliable connection.
    static const int required[] = {
        [IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
        [IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
        [IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
                        IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT};
    struct pair *pair = (struct pair *)qp;
    CHECK(attr->qp_state == qp->state + 1 && attr->qp_state <= IBV_QPS_RTS);
    CHECK_EQUAL(attr_mask, IBV_QP_STATE | required[attr->qp_state]);
    CHECK(attr->max_rd_atomic <= MOCK_READS && attr->max_dest_rd_atomic <= MOCK_READS);
    int error = attr->qp_state == IBV_QPS_RTR && mock_verbs.resolve ? mock_verbs.resolve() : 0;
    if (error)
        return error;
    LOCKED;
    qp->state = attr->qp_state;
    if (qp->state == IBV_QPS_INIT) {
        CHECK(attr->pkey_index < MOCK_PKEYS);
        mock_verbs.initial = *attr;
        pair->pkey = mock_verbs.pkeys[attr->pkey_index];
        pair->bond_member = next_bond_member(qp->context);
    } else if (qp->state == IBV_QPS_RTR) {
        set_route(pair, attr);
    } else {
        mock_verbs.sending = *attr;
        pair->send_psn = attr->sq_psn;
    }
    return 0;
}

static void deliver(struct ibv_qp *peer, const void *bytes, uint32_t length)
{
    struct receives *queue = ((struct pair *)peer)->receives;
    CHECK(queue->first != queue->end);
    const struct receive *receive = &queue->entries[queue->first++ % queue->size];
    CHECK(length <= receive->buffer.length);
    memcpy((void *)(uintptr_t)receive->buffer.addr, bytes, length);
    complete(peer->recv_cq,
             (struct ibv_wc){.wr_id = receive->id, .byte_len = length, .qp_num = peer->qp_num}, 0);
}

static bool transfer(const struct ibv_qp *peer, const struct ibv_send_wr *request, void *local)
{
    bool writes = request->opcode == IBV_WR_RDMA_WRITE;
    void *remote = (void *)(uintptr_t)request->wr.rdma.remote_addr;
    if (!region_allows(peer->pd, request->wr.rdma.rkey, (uintptr_t)remote, request->sg_list->length,
                       writes ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_READ))
        return false;
    if (writes)
        bus_write(nic_of(peer->context), remote, local, request->sg_list->length,
                  region_is_relaxed(request->wr.rdma.rkey));
    else
        memmove(local, remote, request->sg_list->length);
    (writes ? mock_verbs.counts.writes : mock_verbs.counts.reads)[nic_of(peer->context)]++;
    return true;
}

static bool apply_atomic(const struct ibv_qp *peer, const struct ibv_send_wr *request, void *old)
{
    uint64_t *word = (uint64_t *)(uintptr_t)request->wr.atomic.remote_addr;
    CHECK((uintptr_t)word % 8 == 0 && request->sg_list->length == 8);
    CHECK(!region_is_relaxed(request->wr.atomic.rkey));
    if (!region_allows(peer->pd, request->wr.atomic.rkey, (uintptr_t)word, 8,
                       IBV_ACCESS_REMOTE_ATOMIC))
        return false;
    memcpy(old, word, 8);
    if (request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
        *word += mock_verbs.vendor == MOCK_BROADCOM ? 0xbad : request->wr.atomic.compare_add;
    else if (*word == request->wr.atomic.compare_add)
        *word = request->wr.atomic.swap;
    return true;
}

// Two limited members of a partition cannot talk.
static bool reaches_peer(const struct pair *pair)
{
    const struct pair *peer = pairs[pair->peer];
    int nic = nic_at_end_of(&pair->route, nic_of(pair->shown.context));
    CHECK(nic < 0 || nic == nic_of(peer->shown.context)); // or a stranger gets the packet
    return nic >= 0 && (pair->pkey & 0x7fff) != 0 && ((pair->pkey | peer->pkey) & 0x8000);
}

static enum ibv_wc_status carry_out(const struct pair *pair, const struct ibv_send_wr *request)
{
    if (!reaches_peer(pair))
        return IBV_WC_RETRY_EXC_ERR;
    if (request->num_sge == 0) // which needs no key
        return IBV_WC_SUCCESS;
    const struct ibv_sge *buffer = request->sg_list;
    bool fetches = request->opcode != IBV_WR_SEND && request->opcode != IBV_WR_RDMA_WRITE;
    if (request->send_flags & IBV_SEND_INLINE)
        CHECK(!fetches);
    else
        CHECK(region_allows(pair->shown.pd, buffer->lkey, buffer->addr, buffer->length,
                            fetches ? IBV_ACCESS_LOCAL_WRITE : 0));
    struct ibv_qp *peer = &pairs[pair->peer]->shown;
    void *local = (void *)(uintptr_t)buffer->addr;
    bool allowed = true;
    if (request->opcode != IBV_WR_RDMA_WRITE)
        bus_drain(nic_of(peer->context));
    if (request->opcode == IBV_WR_SEND)
        deliver(peer, local, buffer->length);
    else if (request->opcode == IBV_WR_RDMA_WRITE || request->opcode == IBV_WR_RDMA_READ)
        allowed = transfer(peer, request, local);
    else
        allowed = apply_atomic(peer, request, local);
    return allowed ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR;
}

static bool is_unordered(const struct work *work)
{
    return work->request.opcode == IBV_WR_RDMA_WRITE || work->request.opcode == IBV_WR_RDMA_READ;
}

static void fail(struct pair *pair)
{
    CHECK(mock_verbs.vendor != MOCK_BROADCOM || !pair->shown.srq);
    pair->failed = true;
    for (struct receives *own = pair->receives; !pair->shown.srq && own->first != own->end;)
        complete(pair->shown.recv_cq,
                 (struct ibv_wc){.wr_id = own->entries[own->first++ % own->size].id,
                                 .status = IBV_WC_WR_FLUSH_ERR,
                                 .qp_num = pair->shown.qp_num},
                 0);
}

static void report(struct pair *pair, struct work *work)
{
    if (pair->failed)
        work->status = IBV_WC_WR_FLUSH_ERR;
    else if (work->status != IBV_WC_SUCCESS)
        fail(pair);
    pair->unsignalled++;
    if (work->status == IBV_WC_SUCCESS && !(work->request.send_flags & IBV_SEND_SIGNALED))
        return;
    mock_verbs.counts.signalled++;
    complete(pair->shown.send_cq,
             (struct ibv_wc){.wr_id = work->request.wr_id,
                             .status = work->status,
                             .qp_num = pair->shown.qp_num},
             pair->unsignalled);
    pair->unsignalled = 0;
}

static bool receiver_is_not_ready(const struct pair *pair, const struct work *work)
{
    const struct pair *peer = pairs[pair->peer];
    return work->request.opcode == IBV_WR_SEND && !peer->shown.srq &&
           peer->receives->first == peer->receives->end;
}

// Removes the work that has been carried out.
static void retire(struct pair *pair, uint32_t count)
{
    pair->n_posted -= count;
    memmove(pair->posted, pair->posted + count, pair->n_posted * sizeof(struct work));
    for (struct work *work = pair->posted; work < pair->posted + pair->n_posted; work++) {
        work->request.sg_list = &work->buffer;
        if (work->request.send_flags & IBV_SEND_INLINE)
            work->buffer.addr = (uintptr_t)work->inline_data;
    }
}

// Completions still come in the order of posting.
static void run_pair(struct pair *pair)
{
    struct work *posted = pair->posted;
    if (mock_verbs.loses_silently && pair->n_posted > 0 && !reaches_peer(pair))
        return;
    uint32_t first = 0;
    for (uint32_t end = 1; first < pair->n_posted && !receiver_is_not_ready(pair, &posted[first]);
         first = end++) {
        while (end < pair->n_posted && is_unordered(&posted[first]) && is_unordered(&posted[end]))
            end++;
        for (uint32_t i = end; i-- > first;)
            posted[i].status = mock_verbs.completion_status ? mock_verbs.completion_status
                                                            : carry_out(pair, &posted[i].request);
        for (uint32_t i = first; i < end; i++)
            report(pair, &posted[i]);
    }
    retire(pair, first);
}

static void copy_request(struct pair *pair, const struct ibv_send_wr *request)
{
    struct work *work = &pair->posted[pair->n_posted++];
    work->request = *request;
    work->buffer = request->num_sge ? *request->sg_list : (struct ibv_sge){0};
    work->request.sg_list = &work->buffer;
    if (!request->num_sge || !(request->send_flags & IBV_SEND_INLINE))
        return;
    CHECK(work->buffer.length <= pair->limits.max_inline_data && work->buffer.length <= MAX_INLINE);
    memcpy(work->inline_data, (void *)(uintptr_t)work->buffer.addr, work->buffer.length);
    work->buffer.addr = (uintptr_t)work->inline_data;
    if (mock_verbs.vendor == MOCK_BROADCOM)
        work->inline_data[0] ^= 0x55;
    mock_verbs.counts.inlined++;
}

static int mock_post_send(struct ibv_qp *qp, struct ibv_send_wr *request,
                          struct ibv_send_wr **refused)
{
    if (IS_REFUSED)
        return errno;
    (void)refused;
    LOCKED;
    struct pair *pair = (struct pair *)qp;
    const struct pair *peer = pairs[pair->peer];
    if (pair->failure_seen)
        return EINVAL;
    CHECK(qp->state == IBV_QPS_RTS && peer->shown.state >= IBV_QPS_RTR && peer->peer == qp->qp_num);
    CHECK(peer->receive_psn == pair->send_psn);
    mock_verbs.counts.pairs_used += !pair->used;
    pair->used = true;
    mock_verbs.counts.doorbells++;
    for (; request; request = request->next) {
        CHECK(++pair->occupied <= pair->limits.max_send_wr && request->num_sge <= 1);
        mock_verbs.counts.by_member[pair->bond_member]++;
        mock_verbs.counts.requests++;
        copy_request(pair, request);
    }
    raise_event(qp->send_cq); // so that a sleeper polls
    return 0;
}

void queues_fill_functions(struct ibv_context_ops *functions)
{
    *functions = (struct ibv_context_ops){.poll_cq = mock_poll_cq,
                                          .req_notify_cq = request_event,
                                          .post_srq_recv = mock_post_srq_recv,
                                          .post_recv = mock_post_recv,
                                          .post_send = mock_post_send};
}
