// The libfabric transport, for EFA, Slingshot and the like: its table, and what it may promise.
#include "net/ofi/ofi.h"

#include <glob.h>
#include <rdma/fi_atomic.h>
#include <stdio.h>
#include <string.h>

#include "base/settings.h"
#include "net/component.h"
#include "net/rdma/locality.h"
#include "net/rdma/system.h"

struct ofi ofi;

static void close_rails(void)
{
    for (struct ofi_rail *rail = ofi.rails; rail < ofi.rails + ofi.n_rails; rail++) {
        ofi_close_port(&rail->only_port);
        OFI_CLOSE(rail->domain);
        OFI_CLOSE(rail->fabric);
        libfabric.freeinfo(rail->info);
    }
    ofi = (struct ofi){0};
    locality_forget();
}

static void stop(void)
{
    close_rails();
    net_gpu_refusal.text[0] = '\0';
}

static bool has_atomics(void)
{
    struct fid_domain *domain = ofi.rails[0].domain;
    struct fi_atomic_attr limits;
    return (ofi.info->caps & FI_ATOMIC) &&
           fi_query_atomic(domain, FI_UINT64, FI_SUM, &limits, FI_FETCH_ATOMIC) == 0 &&
           fi_query_atomic(domain, FI_UINT64, FI_CSWAP, &limits, FI_COMPARE_ATOMIC) == 0;
}

// FI_ORDER_SAW orders messages, and says nothing of their data beyond the provider's maximum
// ordered size. Only a completion orders a write to GPU memory before a send to host memory.
static bool sends_follow_writes(void)
{
    return (ofi.info->tx_attr->msg_order & ofi.info->rx_attr->msg_order & FI_ORDER_SAW) &&
           ofi.info->ep_attr->max_order_waw_size >= ofi.backend.longest_transfer &&
           !(ofi.info->caps & FI_HMEM);
}

static bool writes_carry_data(void)
{
    return ofi.info->domain_attr->cq_data_size >= sizeof(uint32_t) && !ofi.traits->no_write_data;
}

// These free a read twice if its connection closes, at either end, while the data is arriving.
static bool has_unsafe_reads(void)
{
    return libfabric.version() < FI_VERSION(1, 18) &&
           (ofi_provider_is(ofi.info, "tcp") || ofi_provider_is(ofi.info, "net"));
}

// FI_ORDER_WAW and FI_ORDER_RAW are no use to a fence: they order the data of one address only, and
// the verbs provider claims them without asking the NIC.
static struct net_abilities abilities_of_provider(void)
{
    struct net_abilities abilities = {.atomics = has_atomics(),
                                      .device_memory = ofi.info->caps & FI_HMEM,
                                      .unsafe_reads = has_unsafe_reads()};
    if (sends_follow_writes() || ofi.backend.reports_landings)
        abilities.keeps_order[NET_WRITE] = 1 << NET_AM;
    abilities.keeps_order[NET_AM] = 1 << NET_AM;
    // A fabric's write needs no CPU at its target, so a few puts are quickest as writes.
    abilities.packed_bytes = ofi.backend.is_software ? NET_AM_PAYLOAD_MAX : 1024;
    abilities.packs_from = ofi.backend.is_software ? 0 : 16;
    abilities.borrows = ofi.backend.is_software;
    return abilities;
}

static bool open_domain(struct ofi_rail *rail, struct net_reason *why_not)
{
    snprintf(rail->device, sizeof(rail->device), "%s (%s)", rail->info->domain_attr->name,
             rail->info->fabric_attr->prov_name);
    if (ofi.traits->is_fabric && !rdma_check_memlock(rail->device, why_not))
        return false;
    int error = libfabric.fabric(rail->info->fabric_attr, &rail->fabric, NULL);
    if (!error)
        error = fi_domain(rail->fabric, rail->info, &rail->domain, NULL);
    if (error)
        return net_refuse(why_not, "cannot open %s: %s; FI_LOG_LEVEL=warn shows the reason",
                          rail->device, libfabric.strerror(-error));
    if (ofi.traits->tune_domain)
        ofi.traits->tune_domain(rail->domain);
    return true;
}

// Only an endpoint can be asked whether it will do without CUDA, so a rail for GPU memory tries
// one.
static bool open_rail(struct ofi_rail *rail, struct net_reason *why_not)
{
    if (!open_domain(rail, why_not))
        return false;
    bool keeps_port = ofi_needs(FI_MR_ENDPOINT);
    if (keeps_port && settings.proxies > 1)
        return net_refuse(why_not, "%s ties memory to one endpoint; use FERRY_PROXIES=1",
                          rail->device);
    if (!keeps_port && !(ofi.info->caps & FI_HMEM))
        return true;
    bool opened = ofi_open_port(rail, &rail->only_port, why_not);
    if (rail->only_port.needs_cuda)
        net_gpu_refusal = *why_not;
    if (!keeps_port)
        ofi_close_port(&rail->only_port);
    return opened;
}

static void set_up_backend(void)
{
    ofi.backend = (struct rdma_backend){
        .post = ofi_post,
        .reap = ofi_reap,
        .arm = ofi_arm,
        .report_timeout = ofi_report_timeout,
        .longest_transfer = min_size(ofi.info->ep_attr->max_msg_size, RDMA_LONGEST_TRANSFER),
        .is_software = !ofi_is_fabric(ofi.info) && !ofi_needs(FI_MR_LOCAL),
        .needs_polling = true};
    // ofi_rxm sends a long packet by rendezvous, and crashes if the connection closes during one.
    ofi.backend.long_packets =
        ofi.backend.is_software && !strstr(ofi.info->fabric_attr->prov_name, "ofi_rxm");
    ofi.backend.reports_landings = !sends_follow_writes() && writes_carry_data();
}

static bool open_rails(bool for_gpu, struct net_reason *why_not)
{
    ofi.n_rails = ofi_choose(for_gpu, ofi.rails, why_not);
    if (ofi.n_rails == 0)
        return false;
    ofi.info = ofi.rails[0].info;
    ofi.traits = ofi_traits_of(ofi.info);
    set_up_backend();
    for (uint32_t i = 0; i < ofi.n_rails; i++) {
        if (!open_rail(&ofi.rails[i], why_not)) {
            close_rails();
            return false;
        }
    }
    return true;
}

// After a refusal it starts afresh, as a domain with FI_HMEM may ask CUDA about host memory too.
static bool start(struct net_abilities *abilities, struct net_reason *why_not)
{
    if (!open_rails(true, why_not) && !(net_gpu_refusal.text[0] && open_rails(false, why_not))) {
        stop();
        return false;
    }
    *abilities = abilities_of_provider();
    return true;
}

// The first GPU memory is the start of the heap, which nothing uses yet.
static bool prove_gpu(const struct net_memory *memory, struct net_reason *why_not)
{
    for (uint32_t i = 0; !ofi.gpu_proven && i < ofi.n_rails; i++)
        if (!ofi_probe(&ofi.rails[i], memory, why_not))
            return false;
    ofi.gpu_proven = true;
    return true;
}

static struct net_region *register_memory(const struct net_memory *memory, struct net_reason *why)
{
    struct ofi_region *region = ofi_register(memory, true, why);
    if (!region)
        return NULL;
    if (!memory->device || prove_gpu(memory, why))
        return &region->base;
    ofi_deregister(&region->base);
    return NULL;
}

static const struct net_transport transport = {
    .name = "ofi",
    .start = start,
    .stop = stop,
    .register_memory = register_memory,
    .deregister_memory = ofi_deregister,
    .open_endpoint = ofi_open_endpoint,
    .close_endpoint = ofi_close_endpoint,
    .halt = ofi_halt,
    .open_link = ofi_open_link,
    .connect_link = ofi_connect_link,
    .close_link = ofi_close_link,
    .describe_link = ofi_describe_link,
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

static const char *describe_order(void)
{
    if (ofi.backend.reports_landings)
        return "wait for writes at the target";
    return sends_follow_writes() ? "follow writes" : "wait for writes at the source";
}

static void describe(struct net_hardware *hardware)
{
    char names[160];
    ofi_describe_link(NULL, names, sizeof(names));
    snprintf(hardware->fabric, sizeof(hardware->fabric), "%s", ofi.info->fabric_attr->prov_name);
    snprintf(hardware->devices, sizeof(hardware->devices),
             "%s (%.40s, libfabric API %u.%u, active messages %s)%s%.170s", names,
             ofi.info->fabric_attr->name, FI_MAJOR(ofi_api()), FI_MINOR(ofi_api()),
             describe_order(), net_gpu_refusal.text[0] ? "; " : "", net_gpu_refusal.text);
}

static bool is_emulated(void)
{
    return !ofi_is_fabric(ofi.info);
}

const struct net_component ofi_component = {"ofi", &transport, has_hardware, describe, is_emulated};
