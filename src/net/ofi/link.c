// A link: the addresses of the peer's ports, and the credit that each side grants the other.
#include <rdma/fi_cm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/failure.h"
#include "base/log.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "net/ofi/ofi.h"

// A link gets at most 1 / GRANT_SHARE of the credit that is left, so that later links get some too.
#define GRANT_SHARE 32
// Enough for the writes that usually precede a signal.
#define MAX_GRANT 256

struct connection_info {
    struct rdma_name name;
    uint32_t rails;
    uint32_t landings; // granted to the receiver of this
    char addresses[RDMA_MAX_RAILS][OFI_ADDRESS_BYTES];
};

_Static_assert(sizeof(struct connection_info) <= NET_CONNECTION_INFO_BYTES, "it fits");

static void report(struct rdma_link *link, const char *device, const char *cause)
{
    rdma_link_failed(link, device,
                     "%s; check that the PE is alive and that its device can be reached from this "
                     "one, or choose others with FERRY_RDMA_DEVICES",
                     cause);
}

void ofi_report_failure(struct rdma_link *link, uint32_t rail, const char *cause)
{
    report(link, ofi.rails[rail].device, cause);
}

void ofi_report_timeout(struct rdma_link *link, const char *cause)
{
    char names[256];
    bool several = ofi_describe_link(&link->base, names, sizeof(names)) > 1;
    report(link, several ? names : ofi.rails[0].device, cause);
}

// Every link has a lane from each of this PE's rails.
int ofi_describe_link(const struct net_link *base, char *names, size_t size)
{
    (void)base;
    for (size_t i = 0, used = 0; i < ofi.n_rails && used < size; i++)
        used += (size_t)snprintf(names + used, size - used, "%s%s", i ? "," : "",
                                 ofi.rails[i].info->domain_attr->name);
    return (int)ofi.n_rails;
}

// Sets aside room for the peer's reports in every rail's queue, as they may all come to any one.
static uint32_t grant_landings(struct ofi_endpoint *endpoint)
{
    size_t peers = ((size_t)job.n_pes + (size_t)settings.proxies - 1) / (size_t)settings.proxies;
    size_t fair = max_size(endpoint->all_landings / (peers * OFI_BUSY_CHANNELS), 1);
    size_t spare = (endpoint->landings + GRANT_SHARE - 1) / GRANT_SHARE;
    uint32_t grant = (uint32_t)min_size(min_size(fair, spare), MAX_GRANT);
    endpoint->landings -= grant;
    return grant;
}

static void get_address(const struct ofi_endpoint *endpoint, uint32_t rail, char *address)
{
    size_t length = OFI_ADDRESS_BYTES;
    int error = fi_getname(&endpoint->queues[rail].port.endpoint->fid, address, &length);
    if (error)
        job_fail(STATUS_SYSTEM, NULL,
                 "%s does not tell its address: %s; choose another provider with FI_PROVIDER",
                 ofi.rails[rail].device, libfabric.strerror(-error));
}

struct net_link *ofi_open_link(const struct net_link *common, void *info)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(common->endpoint);
    struct ofi_link *link = must_allocate(1, sizeof(*link));
    rdma_open_link(&link->shared, common);
    struct connection_info own = {
        .name = link->shared.name, .rails = ofi.n_rails, .landings = grant_landings(endpoint)};
    for (uint32_t rail = 0; rail < ofi.n_rails; rail++)
        get_address(endpoint, rail, own.addresses[rail]);
    memcpy(info, &own, sizeof(own));
    if (!job_has_failed())
        return &link->shared.base;
    ofi_close_link(&link->shared.base);
    return NULL;
}

static void connect_lane(struct ofi_link *link, uint32_t lane, const char *address)
{
    uint32_t rail = ofi_rail_of(lane);
    struct fid_av *table = ofi_endpoint_of(link->shared.base.endpoint)->queues[rail].port.addresses;
    if (fi_av_insert(table, address, 1, &link->addresses[lane], 0, NULL) != 1)
        ofi_report_failure(&link->shared, rail, "its address is refused");
}

// There are as many lanes as the side with more rails has, and the other side's take turns. Both
// sides find the same pairs, so each port knows the address of every port that sends to it.
void ofi_connect_link(struct net_link *base, const void *peer_info)
{
    struct ofi_link *link = CONTAINER_OF(base, struct ofi_link, shared.base);
    struct connection_info peer;
    memcpy(&peer, peer_info, sizeof(peer));
    if (peer.rails < 1 || peer.rails > RDMA_MAX_RAILS) {
        ofi_report_failure(&link->shared, 0, "it names an invalid number of rails");
        peer.rails = 1;
    }
    struct rdma_route route = {.peer = peer.name,
                               .lanes = (uint32_t)max_size(ofi.n_rails, peer.rails),
                               .landings = peer.landings};
    for (uint32_t lane = 0; lane < route.lanes; lane++) {
        route.peer_rail[lane] = (uint8_t)(lane % peer.rails);
        connect_lane(link, lane, peer.addresses[route.peer_rail[lane]]);
    }
    rdma_connect_link(&link->shared, &route);
}

// Its credit is not granted again, as reports may still be in the queues.
void ofi_close_link(struct net_link *base)
{
    struct ofi_link *link = CONTAINER_OF(base, struct ofi_link, shared.base);
    rdma_close_link(&link->shared);
    free(link);
}
