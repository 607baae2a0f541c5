// A link's queue pairs: creates them, connects them to the peer's, and explains their failure.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/settings.h"
#include "net/verbs/verbs.h"

// With this much, an inline write fills two of mlx5's 64-byte queue entries.
#define INLINE_BYTES 92
#define PSN_MASK 0xffffff
// The highest retry_cnt. Soft-RoCE takes it to mean for ever, and then the heartbeat ends the job.
#define RETRIES 7
// 7 means for ever here: a peer that is stopped, or has no buffer free, is not lost.
#define RECEIVER_NOT_READY_RETRIES 7
#define RECEIVER_NOT_READY_PAUSE 8 // 0.16 ms

#define UNREACHABLE_REMEDY                                                                         \
    "check that the PE is alive and that the two ports can reach each other, or choose others "    \
    "with FERRY_RDMA_DEVICES or FERRY_VERBS_GID_INDEX"

struct connection_info {
    struct rdma_name name;
    uint32_t first_psn;
    uint32_t qp_numbers[VERBS_MAX_NICS];
    struct verbs_side side;
};

_Static_assert(sizeof(struct connection_info) <= NET_CONNECTION_INFO_BYTES, "it must fit");

static struct ibv_qp *create_qp(struct verbs_link *link, int nic)
{
    const struct verbs_endpoint *endpoint = verbs_endpoint_of(link->shared.base.endpoint);
    // No verb tells how much inline data a device takes.
    for (uint32_t bytes = link->inline_bytes;; bytes /= 2) {
        struct ibv_qp_init_attr attributes = {.send_cq = endpoint->completions[nic].cq,
                                              .recv_cq = endpoint->completions[nic].cq,
                                              .srq = nic == 0 ? endpoint->srq : NULL,
                                              .cap = {.max_send_wr = VERBS_SEND_DEPTH,
                                                      .max_send_sge = 1,
                                                      .max_recv_wr = nic != 0,
                                                      .max_recv_sge = nic != 0,
                                                      .max_inline_data = bytes},
                                              .qp_type = IBV_QPT_RC};
        struct ibv_qp *qp = ibv.create_qp(verbs.nics[nic].pd, &attributes);
        if (qp)
            link->inline_bytes =
                (uint32_t)min_size(link->inline_bytes, attributes.cap.max_inline_data);
        if (qp || bytes == 0)
            return qp;
    }
}

static void open_qp(struct verbs_link *link, int nic)
{
    struct ibv_qp_attr attributes = {.qp_state = IBV_QPS_INIT,
                                     .port_num = verbs.nics[nic].port.number,
                                     .qp_access_flags =
                                         IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                                         (verbs.nics[nic].atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0)};
    link->qps[nic] = create_qp(link, nic);
    int error =
        !link->qps[nic]
            ? errno
            : ibv.modify_qp(link->qps[nic], &attributes,
                            IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    if (error)
        fatal(NULL,
              "%s cannot make a queue pair for PE %d: %s; raise `ulimit -l`, or lower "
              "FERRY_CONTEXT_CONNECTIONS",
              verbs.nics[nic].port.location.name, link->shared.base.peer, strerror(error));
}

// Which ports will be needed depends on the peer's, so each gets a queue pair now, and
// verbs_connect_link destroys the unused ones.
struct net_link *verbs_open_link(const struct net_link *common, void *info)
{
    struct verbs_link *link = must_allocate(1, sizeof(*link));
    rdma_open_link(&link->shared, common);
    link->first_psn = (uint32_t)rdma_random() & PSN_MASK;
    link->inline_bytes = INLINE_BYTES;
    struct connection_info own;
    memset(&own, 0, sizeof(own));
    own.name = link->shared.name;
    own.first_psn = link->first_psn;
    own.side = verbs.side;
    for (int nic = 0; nic < verbs.side.n_nics; nic++) {
        open_qp(link, nic);
        own.qp_numbers[nic] = link->qps[nic]->qp_num;
    }
    memcpy(info, &own, sizeof(own));
    return &link->shared.base;
}

static struct ibv_ah_attr route_to(const struct verbs_port *port, const struct verbs_address *peer)
{
    struct ibv_ah_attr route = {
        .dlid = peer->lid, .sl = (uint8_t)settings.verbs_service_level, .port_num = port->number};
    if ((port->address.flags | peer->flags) & ADDRESS_NEEDS_GRH ||
        !addresses_share_subnet(&port->address, peer)) {
        route.is_global = 1;
        route.grh =
            (struct ibv_global_route){.sgid_index = (uint8_t)port->gid_index,
                                      .hop_limit = 255,
                                      .traffic_class = (uint8_t)settings.verbs_traffic_class};
        memcpy(route.grh.dgid.raw, peer->gid, sizeof(peer->gid));
    }
    return route;
}

// One try lasts 4.096 us times two to this power, and all of them fit in FERRY_LINK_TIMEOUT.
static uint8_t timeout_exponent(void)
{
    uint8_t exponent = 14;
    while (exponent < 31 &&
           4.096e-6 * (double)(UINT64_C(2) << exponent) * (RETRIES + 1) <= settings.link_timeout)
        exponent++;
    return exponent;
}

// Returns 0 or an errno.
static int connect_qp(const struct verbs_link *link, int nic, const struct connection_info *peer,
                      int peer_nic)
{
    const struct verbs_port *port = &verbs.nics[nic].port;
    const struct verbs_address *address = &peer->side.addresses[peer_nic];
    uint8_t reads = (uint8_t)min_size(port->address.reads, address->reads);
    struct ibv_qp_attr to_receive = {.qp_state = IBV_QPS_RTR,
                                     .path_mtu = min_size(port->address.mtu, address->mtu),
                                     .dest_qp_num = peer->qp_numbers[peer_nic],
                                     .rq_psn = peer->first_psn,
                                     .max_dest_rd_atomic = reads,
                                     .min_rnr_timer = RECEIVER_NOT_READY_PAUSE,
                                     .ah_attr = route_to(port, address)};
    int error = ibv.modify_qp(link->qps[nic], &to_receive,
                              IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                  IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    if (error)
        return error;
    struct ibv_qp_attr to_send = {.qp_state = IBV_QPS_RTS,
                                  .sq_psn = link->first_psn,
                                  .timeout = timeout_exponent(),
                                  .retry_cnt = RETRIES,
                                  .rnr_retry = RECEIVER_NOT_READY_RETRIES,
                                  .max_rd_atomic = reads};
    return ibv.modify_qp(link->qps[nic], &to_send,
                         IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                             IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

static void report_unreachable(struct verbs_link *link, int nic, const struct verbs_address *peer,
                               const char *cause)
{
    const struct verbs_port *port = &verbs.nics[nic].port;
    struct ibv_port_attr now;
    if (verbs_query_port(verbs.nics[nic].context, port->number, &now) == 0 &&
        now.state != IBV_PORT_ACTIVE) {
        rdma_link_failed(&link->shared, port->location.name,
                         "the port has gone down; check its cable and its interface");
        return;
    }
    char from[VERBS_ADDRESS_TEXT];
    char to[VERBS_ADDRESS_TEXT];
    rdma_link_failed(&link->shared, port->location.name, "%s on the way from %s to %s%s; %s", cause,
                     verbs_address_text(&port->address, from), verbs_address_text(peer, to),
                     addresses_can_talk(&port->address, peer) ? "" : ", which is another subnet",
                     UNREACHABLE_REMEDY);
}

static void destroy_qp(struct verbs_link *link, int nic)
{
    if (link->qps[nic])
        ibv.destroy_qp(link->qps[nic]);
    link->qps[nic] = NULL;
}

void verbs_connect_link(struct net_link *base, const void *peer_info)
{
    struct verbs_link *link = CONTAINER_OF(base, struct verbs_link, shared.base);
    struct connection_info peer;
    memcpy(&peer, peer_info, sizeof(peer));
    // Equal sides get the same plan whichever leads.
    bool leads = memcmp(&verbs.side, &peer.side, sizeof(peer.side)) < 0;
    struct verbs_plan plan = plan_link(&verbs.side, &peer.side, leads);

    for (int nic = 0; nic < verbs.side.n_nics; nic++) {
        int peer_nic = plan.partner[nic];
        int error = peer_nic < 0 ? 0 : connect_qp(link, nic, &peer, peer_nic);
        if (error)
            report_unreachable(link, nic, &peer.side.addresses[peer_nic], strerror(error));
        if (peer_nic < 0)
            destroy_qp(link, nic);
    }
    struct rdma_route route = {.peer = peer.name, .lanes = (uint32_t)plan.n_rails};
    for (int rail = 0; rail < plan.n_rails; rail++) {
        int nic = plan.sender[rail];
        route.peer_rail[rail] = (uint8_t)plan.partner[nic];
        link->rails[rail] = (struct verbs_rail){.qp = link->qps[nic],
                                                .nic = (uint8_t)nic,
                                                .peer_nic = (uint8_t)plan.partner[nic],
                                                .room = VERBS_SEND_DEPTH,
                                                .peer = peer.side.addresses[plan.partner[nic]]};
    }
    rdma_connect_link(&link->shared, &route);
}

void verbs_close_link(struct net_link *base)
{
    struct verbs_link *link = CONTAINER_OF(base, struct verbs_link, shared.base);
    for (int nic = 0; nic < verbs.side.n_nics; nic++)
        destroy_qp(link, nic);
    rdma_close_link(&link->shared);
    free(link);
}

static const char *remedy_for(enum ibv_wc_status status)
{
    if (status == IBV_WC_LOC_PROT_ERR || status == IBV_WC_REM_ACCESS_ERR)
        return "memory was freed or deregistered while in use, or the IOMMU or PCIe ACS keeps the "
               "NIC from the GPU";
    return "look for an earlier message from that PE, and in dmesg on both machines";
}

void verbs_report_timeout(struct rdma_link *shared, const char *cause)
{
    struct verbs_link *link = verbs_link_of(shared);
    const struct rdma_batch *oldest = shared->transfers.pending.head;
    const struct verbs_rail *rail = &link->rails[oldest ? oldest->state.lane : 0];
    report_unreachable(link, rail->nic, &rail->peer, cause);
}

void verbs_report_failure(struct rdma_batch *batch, enum ibv_wc_status status)
{
    if (!batch->link)
        return;
    struct verbs_link *link = verbs_link_of(batch->link);
    const struct verbs_rail *rail = &link->rails[batch->state.lane];
    if (status == IBV_WC_RETRY_EXC_ERR)
        report_unreachable(link, rail->nic, &rail->peer,
                           "every try has gone unanswered (FERRY_LINK_TIMEOUT)");
    else if (status == IBV_WC_WR_FLUSH_ERR) // with no error before it, as when there is no route
        report_unreachable(link, rail->nic, &rail->peer, "the connection has broken");
    else
        rdma_link_failed(&link->shared, verbs.nics[rail->nic].port.location.name, "%s; %s",
                         ibv.wc_status_str(status), remedy_for(status));
}
