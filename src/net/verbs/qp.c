// Takes a queue pair through its states, for links and for probes, on any thread.
#include <string.h>

#include "base/settings.h"
#include "net/verbs/verbs.h"

// The highest retry_cnt. Soft-RoCE takes it to mean for ever, and then the heartbeat ends the job.
#define RETRIES 7
// 7 means for ever here: a peer that is stopped, or has no buffer free, is not lost.
#define RECEIVER_NOT_READY_RETRIES 7
#define RECEIVER_NOT_READY_PAUSE 8 // 0.16 ms

int verbs_init_qp(struct ibv_qp *qp, const struct verbs_nic *nic)
{
    struct ibv_qp_attr attributes = {.qp_state = IBV_QPS_INIT,
                                     .pkey_index = nic->port.pkey_index,
                                     .port_num = nic->port.number,
                                     .qp_access_flags =
                                         IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                                         (nic->atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0)};
    return ibv.modify_qp(qp, &attributes,
                         IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

static struct ibv_ah_attr route_to(const struct verbs_port *port, const struct verbs_path *path)
{
    const struct verbs_address *peer = path->peer;
    struct ibv_ah_attr route = {
        .dlid = peer->lid, .sl = (uint8_t)settings.verbs_service_level, .port_num = port->number};
    if ((port->address.flags | peer->flags) & ADDRESS_NEEDS_GRH ||
        !addresses_share_subnet(&port->address, peer)) {
        route.is_global = 1;
        route.grh =
            (struct ibv_global_route){.flow_label = path->flow_label,
                                      .sgid_index = (uint8_t)port->gid_index,
                                      .hop_limit = 255,
                                      .traffic_class = (uint8_t)settings.verbs_traffic_class};
        memcpy(route.grh.dgid.raw, peer->gid, sizeof(peer->gid));
    }
    return route;
}

// One try lasts 4.096 us times two to this power, and all of them fit in the timeout.
static uint8_t timeout_exponent(double timeout)
{
    uint8_t exponent = 14;
    while (exponent < 31 && 4.096e-6 * (double)(UINT64_C(2) << exponent) * (RETRIES + 1) <= timeout)
        exponent++;
    return exponent;
}

// On RoCE the move to RTR has the kernel find the next hop's MAC address, for which it waits a
// second.
int verbs_connect_qp(struct ibv_qp *qp, const struct verbs_port *port,
                     const struct verbs_path *path)
{
    uint8_t reads = (uint8_t)min_size(port->address.reads, path->peer->reads);
    struct ibv_qp_attr to_receive = {.qp_state = IBV_QPS_RTR,
                                     .path_mtu = min_size(port->address.mtu, path->peer->mtu),
                                     .dest_qp_num = path->qp_number,
                                     .rq_psn = path->receive_psn,
                                     .max_dest_rd_atomic = reads,
                                     .min_rnr_timer = RECEIVER_NOT_READY_PAUSE,
                                     .ah_attr = route_to(port, path)};
    int error =
        qp->state == IBV_QPS_RTR
            ? 0
            : ibv.modify_qp(qp, &to_receive,
                            IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    if (error)
        return error;
    struct ibv_qp_attr to_send = {.qp_state = IBV_QPS_RTS,
                                  .sq_psn = path->send_psn,
                                  .timeout = timeout_exponent(path->timeout),
                                  .retry_cnt = RETRIES,
                                  .rnr_retry = RECEIVER_NOT_READY_RETRIES,
                                  .max_rd_atomic = reads};
    return ibv.modify_qp(qp, &to_send,
                         IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                             IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}
