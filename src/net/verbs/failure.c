// Explains why a link, a queue or a device has failed.
#include <stdio.h>
#include <string.h>

#include "base/failure.h"
#include "base/log.h"
#include "net/verbs/verbs.h"

void verbs_queue_failed(int nic, const char *action, int error)
{
    job_fail(STATUS_SYSTEM, NULL,
             "%s cannot %s: %s; look in dmesg for the driver's reason, and check `ulimit -l`",
             verbs.nics[nic].port.location.name, action, strerror(error));
}

// After these nothing completes, not even with an error. Other failures show on their links.
static bool stops_every_link(enum ibv_event_type type)
{
    return type == IBV_EVENT_DEVICE_FATAL || type == IBV_EVENT_CQ_ERR || type == IBV_EVENT_SRQ_ERR;
}

void verbs_take_events(struct net_watch *watch, uint32_t events)
{
    (void)events;
    const struct verbs_nic *nic = &verbs.nics[CONTAINER_OF(watch, struct verbs_events, watch)->nic];
    for (struct ibv_async_event event; ibv.get_async_event(nic->context, &event) == 0;) {
        const char *text = ibv.event_type_str(event.event_type);
        if (stops_every_link(event.event_type) && !net.closing)
            job_fail(STATUS_SYSTEM, NULL,
                     "%s has failed: %s; look in dmesg for the driver's reason",
                     nic->port.location.name, text);
        log_debug("%s reports: %s", nic->port.location.name, text);
        ibv.ack_async_event(&event);
    }
}

static void explain_path(const struct verbs_address *own, const struct verbs_address *peer,
                         char *text, size_t size)
{
    if (!addresses_share_partition(own, peer))
        snprintf(text, size,
                 ", whose partition keys 0x%04x and 0x%04x do not let them talk; choose a "
                 "partition that both are in, one as a full member, with FERRY_VERBS_PKEY",
                 own->pkey, peer->pkey);
    else
        snprintf(text, size,
                 "%s; check that the PE is alive and that the two ports can reach each other, or "
                 "choose others with FERRY_RDMA_DEVICES or FERRY_VERBS_GID_INDEX%s",
                 addresses_can_talk(own, peer) ? "" : ", which is another subnet",
                 own->position == peer->position
                     ? ""
                     : ", or keep to one rail with FERRY_VERBS_CROSS_NIC=0");
}

void verbs_report_unreachable(struct verbs_link *link, int nic, const struct verbs_address *peer,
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
    char rest[320];
    explain_path(&port->address, peer, rest, sizeof(rest));
    rdma_link_failed(&link->shared, port->location.name, "%s on the way from %s to %s%s", cause,
                     verbs_address_text(&port->address, from), verbs_address_text(peer, to), rest);
}

static void report_lane(struct verbs_link *link, int lane, const char *cause)
{
    verbs_report_unreachable(link, link->lanes[lane].nic,
                             &link->peer_rails[link->shared.route.peer_rail[lane]], cause);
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
    const struct rdma_batch *oldest = shared->transfers.pending.head;
    report_lane(verbs_link_of(shared), oldest ? oldest->state.lane : 0, cause);
}

void verbs_report_failure(struct rdma_batch *batch, enum ibv_wc_status status)
{
    if (!batch->link)
        return;
    struct verbs_link *link = verbs_link_of(batch->link);
    int lane = batch->state.lane;
    if (status == IBV_WC_RETRY_EXC_ERR)
        report_lane(link, lane, "every try has gone unanswered (FERRY_LINK_TIMEOUT)");
    else if (status == IBV_WC_WR_FLUSH_ERR) // with no error before it, as when there is no route
        report_lane(link, lane, "the connection has broken");
    else
        rdma_link_failed(&link->shared, verbs.nics[link->lanes[lane].nic].port.location.name,
                         "%s; %s", ibv.wc_status_str(status), remedy_for(status));
}
