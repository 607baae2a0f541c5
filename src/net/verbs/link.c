// A link's queue pairs: creates them, has them connected to the peer's, and makes them its lanes.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/failure.h"
#include "base/log.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "net/verbs/connector.h"

#define PSN_MASK 0xffffff
// The bits of a flow label that become the UDP source port unchanged.
#define SOURCE_PORT_MASK 0x3fff

struct connection_info {
    struct rdma_name name;
    uint32_t first_psn;
    uint32_t qp_numbers[VERBS_MAX_QPS];
    struct verbs_side side;
};

_Static_assert(sizeof(struct connection_info) <= NET_CONNECTION_INFO_BYTES, "it must fit");

static struct verbs_link *link_from(const struct net_link *base)
{
    return CONTAINER_OF(base, struct verbs_link, shared.base);
}

// Where a side keeps the nth queue pair of one of its ports.
static int qp_index(const struct verbs_side *side, int nic, int nth)
{
    return nic * side->qps_per_port + nth;
}

// A port's later queue pairs carry only stripes, each of which is one request.
static uint16_t send_depth(int nth)
{
    return nth == 0 ? VERBS_SEND_DEPTH : RDMA_BATCH_OPERATIONS;
}

static struct ibv_qp *create_qp(struct verbs_link *link, int nic, int nth)
{
    const struct verbs_endpoint *endpoint = verbs_endpoint_of(link->shared.base.endpoint);
    bool takes_packets = nic == 0 && nth == 0;
    struct ibv_srq *srq = takes_packets ? endpoint->receives.srq : NULL;
    uint32_t receives = takes_packets ? VERBS_LINK_RECEIVES : 1;
    link->inline_bytes = (uint32_t)min_size(link->inline_bytes, verbs.nics[nic].inline_bytes);
    // No verb tells how much inline data a device takes.
    for (uint32_t bytes = link->inline_bytes;; bytes /= 2) {
        struct ibv_qp_init_attr attributes = {.send_cq = endpoint->completions[nic].cq,
                                              .recv_cq = endpoint->completions[nic].cq,
                                              .srq = srq,
                                              .cap = {.max_send_wr = send_depth(nth),
                                                      .max_send_sge = 1,
                                                      .max_recv_wr = srq ? 0 : receives,
                                                      .max_recv_sge = !srq,
                                                      .max_inline_data = bytes},
                                              .qp_type = IBV_QPT_RC};
        errno = 0; // which bnxt_re does not always set
        struct ibv_qp *qp = ibv.create_qp(verbs.nics[nic].pd, &attributes);
        if (qp)
            link->inline_bytes =
                (uint32_t)min_size(link->inline_bytes, attributes.cap.max_inline_data);
        if (qp || bytes == 0)
            return qp;
    }
}

static bool open_qp(struct verbs_link *link, int nic, int nth)
{
    struct ibv_qp *qp = create_qp(link, nic, nth);
    link->qps[qp_index(&verbs.side, nic, nth)] = qp;
    int error = qp ? verbs_init_qp(qp, &verbs.nics[nic]) : errno;
    if (qp && !error)
        return true;
    job_fail(STATUS_SYSTEM, NULL,
             "%s cannot make a queue pair for PE %d: %s; raise `ulimit -l`, or lower "
             "FERRY_CONTEXT_CONNECTIONS",
             verbs.nics[nic].port.location.name, link->shared.base.peer,
             strerror(error ? error : EINVAL));
    return false;
}

// mlx5 gives a bond's members to new queue pairs in turn. Links start at different places, or the
// first queue pair of each, which has all the small operations, would get the same member.
static bool open_qps(struct verbs_link *link)
{
    int count = verbs.side.qps_per_port;
    int start = link->shared.base.peer + link->shared.base.channel;
    for (int nic = 0; nic < verbs.side.n_nics; nic++)
        for (int i = 0; i < count; i++)
            if (!open_qp(link, nic, (start + i) % count))
                return false;
    return true;
}

// Which ports will be needed depends on the peer's, so each gets its queue pairs now, and
// verbs_connect_link destroys the unused ones.
struct net_link *verbs_open_link(const struct net_link *common, void *info)
{
    struct verbs_link *link = must_allocate(1, sizeof(*link));
    rdma_open_link(&link->shared, common);
    link->first_psn = (uint32_t)rdma_random() & PSN_MASK;
    link->inline_bytes = UINT32_MAX;
    if (!open_qps(link) || (!verbs.nics[0].shared_receives &&
                            !verbs_open_link_receives(&link->receives, link->qps[0]))) {
        verbs_close_link(&link->shared.base);
        return NULL;
    }
    struct connection_info own;
    memset(&own, 0, sizeof(own));
    own.name = link->shared.name;
    own.first_psn = link->first_psn;
    own.side = verbs.side;
    for (int i = 0; i < VERBS_MAX_QPS && link->qps[i]; i++)
        own.qp_numbers[i] = link->qps[i]->qp_num;
    memcpy(info, &own, sizeof(own));
    return &link->shared.base;
}

// What the two ends of a link agree on, given their infos.
struct agreement {
    struct connection_info peer;
    struct verbs_plan plan;
    int qps_per_port;
};

static struct agreement agree(const struct net_link *base, const void *peer_info)
{
    struct agreement agreed;
    memcpy(&agreed.peer, peer_info, sizeof(agreed.peer));
    // The ends of a link to this PE itself have equal sides, which get one plan whichever leads.
    agreed.plan = plan_link(&verbs.side, &agreed.peer.side, job.pe < base->peer);
    agreed.qps_per_port = (int)min_size(verbs.side.qps_per_port, agreed.peer.side.qps_per_port);
    return agreed;
}

// Switches and bonds hash the UDP source port, which RoCE drivers make from the flow label. Ports
// in sequence spread evenly over a hash by XOR, and the random start spreads the links.
static uint32_t flow_label(const struct verbs_link *link, const struct agreement *agreed, int nth)
{
    if (agreed->qps_per_port == 1)
        return 0;
    return 1 + link->first_psn % (SOURCE_PORT_MASK - RDMA_MAX_LANES) + (uint32_t)nth;
}

static void add_task(struct verbs_link *link, const struct agreement *agreed, int nic, int nth)
{
    const struct connection_info *peer = &agreed->peer;
    int peer_nic = agreed->plan.partner[nic];
    struct verbs_connector_task *task = &link->connector->tasks[link->connector->count++];
    task->qp = link->qps[qp_index(&verbs.side, nic, nth)];
    task->nic = nic;
    task->peer = peer->side.addresses[peer_nic];
    task->path =
        (struct verbs_path){.peer = &task->peer,
                            .qp_number = peer->qp_numbers[qp_index(&peer->side, peer_nic, nth)],
                            .send_psn = link->first_psn,
                            .receive_psn = peer->first_psn,
                            .flow_label = flow_label(link, agreed, nth),
                            .timeout = settings.link_timeout};
}

static bool is_used(const struct agreement *agreed, int nic, int nth)
{
    return agreed->plan.partner[nic] >= 0 && nth < agreed->qps_per_port;
}

int verbs_prepare_link(struct net_link *base, const void *peer_info)
{
    struct verbs_link *link = link_from(base);
    struct agreement agreed = agree(base, peer_info);
    link->connector = must_allocate(1, sizeof(*link->connector));
    for (int nic = 0; nic < verbs.side.n_nics; nic++)
        for (int nth = 0; is_used(&agreed, nic, nth); nth++)
            add_task(link, &agreed, nic, nth);
    return connector_start(link->connector);
}

static void report_connector(struct verbs_link *link)
{
    const struct verbs_connector *connector = link->connector;
    const struct verbs_connector_task *task = &connector->tasks[connector->connected];
    char silence[96];
    snprintf(silence, sizeof(silence), "no neighbour has answered for %g s (FERRY_CONNECT_TIMEOUT)",
             settings.connect_timeout);
    verbs_report_unreachable(link, task->nic, &task->peer,
                             connector->error == ETIMEDOUT ? silence : strerror(connector->error));
}

static void destroy_qp(struct verbs_link *link, int index)
{
    if (link->qps[index])
        ibv.destroy_qp(link->qps[index]);
    link->qps[index] = NULL;
}

// Lanes that follow one another take different rails.
static void make_lanes(struct verbs_link *link, const struct agreement *agreed)
{
    const struct verbs_plan *plan = &agreed->plan;
    struct rdma_route route = {.peer = agreed->peer.name,
                               .lanes = (uint32_t)(plan->n_rails * agreed->qps_per_port)};
    for (int lane = 0; lane < (int)route.lanes; lane++) {
        int nic = plan->sender[lane % plan->n_rails];
        int nth = lane / plan->n_rails;
        route.peer_rail[lane] = (uint8_t)plan->partner[nic];
        link->lanes[lane] = (struct verbs_lane){link->qps[qp_index(&verbs.side, nic, nth)],
                                                (uint8_t)nic, send_depth(nth)};
    }
    memcpy(link->peer_rails, agreed->peer.side.addresses, sizeof(link->peer_rails));
    rdma_connect_link(&link->shared, &route);
}

void verbs_connect_link(struct net_link *base, const void *peer_info)
{
    struct verbs_link *link = link_from(base);
    connector_end(link->connector);
    if (link->connector->error)
        report_connector(link);
    free(link->connector);
    link->connector = NULL;

    struct agreement agreed = agree(base, peer_info);
    for (int nic = 0; nic < verbs.side.n_nics; nic++)
        for (int nth = 0; nth < verbs.side.qps_per_port; nth++)
            if (!is_used(&agreed, nic, nth))
                destroy_qp(link, qp_index(&verbs.side, nic, nth));
    make_lanes(link, &agreed);
}

static void destroy_qps(struct verbs_link *link)
{
    for (int index = 0; index < VERBS_MAX_QPS; index++)
        destroy_qp(link, index);
}

// A link that is still being connected carries nothing, and its thread is using the queue pairs.
void verbs_halt(struct net_endpoint *base)
{
    const struct rdma_endpoint *endpoint = &verbs_endpoint_of(base)->shared;
    for (uint32_t slot = 0; slot < endpoint->n_links; slot++)
        if (endpoint->links[slot] && !verbs_link_of(endpoint->links[slot])->connector)
            destroy_qps(verbs_link_of(endpoint->links[slot]));
}

void verbs_close_link(struct net_link *base)
{
    struct verbs_link *link = link_from(base);
    if (link->connector)
        connector_end(link->connector);
    free(link->connector);
    destroy_qps(link);
    verbs_close_receives(&link->receives);
    rdma_close_link(&link->shared);
    free(link);
}

int verbs_describe_link(const struct net_link *base, char *names, size_t size)
{
    const struct verbs_link *link = link_from(base);
    const struct rdma_route *route = &link->shared.route;
    int count = 0;
    size_t used = 0;
    // The lanes go round the rails, and come back to rail 0.
    do {
        if (used < size)
            used += (size_t)snprintf(names + used, size - used, "%s%s", count ? "," : "",
                                     verbs.nics[link->lanes[count].nic].port.location.name);
    } while (++count < (int)route->lanes && route->peer_rail[count] != 0);
    return count;
}
