// The libfabric transport, for EFA, Slingshot and the like: its table, and what it may promise.
#include "net/ofi/ofi.h"

#include <glob.h>
#include <rdma/fi_atomic.h>
#include <stdio.h>

#include "base/settings.h"
#include "net/component.h"
#include "net/rdma/locality.h"
#include "net/rdma/system.h"

struct ofi ofi;

static void stop(void)
{
    ofi_close_port(&ofi.only_port);
    OFI_CLOSE(ofi.domain);
    OFI_CLOSE(ofi.fabric);
    libfabric.freeinfo(ofi.info);
    ofi = (struct ofi){0};
    locality_forget();
}

static bool has_atomics(void)
{
    struct fi_atomic_attr limits;
    return (ofi.info->caps & FI_ATOMIC) &&
           fi_query_atomic(ofi.domain, FI_UINT64, FI_SUM, &limits, FI_FETCH_ATOMIC) == 0 &&
           fi_query_atomic(ofi.domain, FI_UINT64, FI_CSWAP, &limits, FI_COMPARE_ATOMIC) == 0;
}

// FI_ORDER_SAW orders messages, and says nothing of their data beyond the provider's maximum
// ordered size. Only a completion orders a write to GPU memory before a send to host memory.
static bool sends_follow_writes(void)
{
    return (ofi.info->tx_attr->msg_order & ofi.info->rx_attr->msg_order & FI_ORDER_SAW) &&
           ofi.info->ep_attr->max_order_waw_size >= ofi.backend.longest_transfer &&
           !(ofi.info->caps & FI_HMEM);
}

// Slingshot's completion data is for messages alone.
static bool writes_carry_data(void)
{
    return ofi.info->domain_attr->cq_data_size >= sizeof(uint32_t) &&
           !ofi_provider_is(ofi.info, "cxi");
}

// FI_ORDER_WAW and FI_ORDER_RAW are no use to a fence: they order the data of one address only, and
// the verbs provider claims them without asking the NIC.
static struct net_abilities abilities_of_provider(void)
{
    struct net_abilities abilities = {.atomics = has_atomics(),
                                      .device_memory = ofi.info->caps & FI_HMEM};
    if (sends_follow_writes() || ofi.backend.reports_landings)
        abilities.keeps_order[NET_WRITE] = 1 << NET_AM;
    abilities.keeps_order[NET_AM] = 1 << NET_AM;
    // A fabric's write needs no CPU at its target, so a few puts are quickest as writes.
    abilities.packed_bytes = ofi.backend.is_software ? NET_AM_PAYLOAD_MAX : 1024;
    abilities.packs_from = ofi.backend.is_software ? 0 : 16;
    abilities.borrows = ofi.backend.is_software;
    return abilities;
}

static bool open_domain(struct net_reason *why_not)
{
    if (ofi_is_fabric(ofi.info) && !rdma_check_memlock(ofi.device, why_not))
        return false;
    int error = libfabric.fabric(ofi.info->fabric_attr, &ofi.fabric, NULL);
    if (!error)
        error = fi_domain(ofi.fabric, ofi.info, &ofi.domain, NULL);
    if (error)
        return net_refuse(why_not, "cannot open %s: %s; FI_LOG_LEVEL=warn shows the reason",
                          ofi.device, libfabric.strerror(-error));
    if (!ofi_needs(FI_MR_ENDPOINT))
        return true;
    if (settings.proxies > 1)
        return net_refuse(why_not, "%s ties memory to one endpoint; use FERRY_PROXIES=1",
                          ofi.device);
    return ofi_open_port(&ofi.only_port, why_not);
}

static bool start(struct net_abilities *abilities, struct net_reason *why_not)
{
    ofi.info = ofi_choose(why_not);
    if (!ofi.info)
        return false;
    snprintf(ofi.device, sizeof(ofi.device), "%s (%s)", ofi.info->domain_attr->name,
             ofi.info->fabric_attr->prov_name);
    if (!open_domain(why_not)) {
        stop();
        return false;
    }
    ofi.backend = (struct rdma_backend){
        .post = ofi_post,
        .reap = ofi_reap,
        .arm = ofi_arm,
        .report_timeout = ofi_report_failure,
        .longest_transfer = min_size(ofi.info->ep_attr->max_msg_size, RDMA_LONGEST_TRANSFER),
        .is_software = !ofi_is_fabric(ofi.info) && !ofi_needs(FI_MR_LOCAL),
        .needs_polling = true};
    ofi.backend.reports_landings = !sends_follow_writes() && writes_carry_data();
    *abilities = abilities_of_provider();
    return true;
}

static struct net_region *register_memory(const struct net_memory *memory, struct net_reason *why)
{
    struct ofi_region *region = ofi_register(memory, true, why);
    return region ? &region->base : NULL;
}

static const struct net_transport transport = {
    .name = "ofi",
    .start = start,
    .stop = stop,
    .register_memory = register_memory,
    .deregister_memory = ofi_deregister,
    .open_endpoint = ofi_open_endpoint,
    .close_endpoint = ofi_close_endpoint,
    .open_link = ofi_open_link,
    .connect_link = ofi_connect_link,
    .close_link = ofi_close_link,
    .extend_am = rdma_extend_am,
    RDMA_SHARED_ENTRIES,
};

static bool has_hardware(void)
{
    glob_t devices;
    bool found = glob("/sys/class/{infiniband,cxi,gni}/*", GLOB_BRACE, NULL, &devices) == 0;
    globfree(&devices);
    return found;
}

static void describe(struct net_hardware *hardware)
{
    snprintf(hardware->fabric, sizeof(hardware->fabric), "%s", ofi.info->fabric_attr->prov_name);
    snprintf(hardware->devices, sizeof(hardware->devices), "%s (%s, active messages %s)",
             ofi.info->domain_attr->name, ofi.info->fabric_attr->name,
             ofi.backend.reports_landings ? "wait for writes at the target"
             : sends_follow_writes()      ? "follow writes"
                                          : "wait for writes at the source");
}

static bool is_emulated(void)
{
    return !ofi_is_fabric(ofi.info);
}

const struct net_component ofi_component = {"ofi", &transport, has_hardware, describe, is_emulated};
