// Chooses the provider, its capabilities and the devices.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/library.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "net/ofi/ofi.h"
#include "net/rdma/locality.h"
#include "net/rdma/system.h"

struct ofi_library libfabric;

// What to ask a fabric for beyond messages and RMA, best first.
static const uint64_t extras[] = {FI_HMEM | FI_ATOMIC, FI_HMEM, FI_ATOMIC, 0};

static bool load(struct net_reason *why_not)
{
#define SYMBOL(function) {.name = "fi_" #function, .pointer = &libfabric.function},
    static const struct library_symbol symbols[] = {OFI_FUNCTIONS(SYMBOL)};
    static const struct library library = {.file = "libfabric.so.1",
                                           .package = "libfabric",
                                           .symbols = symbols,
                                           .count = COUNT_OF(symbols)};
    if (!library_load(&library, why_not->text, sizeof(why_not->text)))
        return false;
    return libfabric.version() >= OFI_OLDEST_API ||
           net_refuse(why_not, "libfabric is older than 1.9; install a newer one");
}

static struct fi_info *get_offers(uint32_t api, uint64_t extra)
{
    struct fi_info *hints = libfabric.dupinfo(NULL);
    if (!hints)
        return NULL;
    hints->caps = FI_MSG | FI_RMA | FI_LOCAL_COMM | extra;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
    hints->domain_attr->threading = FI_THREAD_SAFE;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY |
                                  FI_MR_ENDPOINT | FI_MR_HMEM;
    struct fi_info *offers = NULL;
    int error = libfabric.getinfo(api, NULL, NULL, 0, hints, &offers);
    libfabric.freeinfo(hints);
    return error ? NULL : offers;
}

static const char *nic_name(const struct fi_info *info)
{
    return info->nic && info->nic->device_attr && info->nic->device_attr->name
               ? info->nic->device_attr->name
               : "";
}

// The domains of a provider that runs on sockets are network interfaces.
static bool domain_is_allowed(const struct fi_info *info)
{
    const char *name = info->domain_attr->name;
    enum rdma_verdict verdict = rdma_judge_device((const char *[]){name, nic_name(info)}, 2);
    if (verdict != RDMA_ALLOWED)
        return verdict == RDMA_NAMED;
    if (ofi_is_fabric(info))
        return true;
    if (job.n_machines <= 1)
        return strcmp(name, "lo") == 0;
    return settings.tcp_interface ? strcmp(name, settings.tcp_interface) == 0
                                  : strcmp(name, "lo") != 0;
}

static bool is_usable(const struct fi_info *info)
{
    // EFA's direct fabric leaves it to the sender to know that a receive is posted.
    return domain_is_allowed(info) && strcmp(info->fabric_attr->name, "efa-direct") != 0 &&
           info->ep_attr->max_msg_size >= RDMA_BATCH_BYTES &&
           info->domain_attr->mr_key_size <= sizeof(uint64_t);
}

typedef bool offer_filter(const struct fi_info *info);

// Atomics in a provider's software are slower than the engine's, and on GPU memory call CUDA.
static bool has_native_atomics(const struct fi_info *info)
{
    return ofi_traits_of(info)->native_atomics;
}

// Since 1.18 tcp needs no ofi_rxm on top, which adds a round trip to each long packet.
static bool is_plain_tcp(const struct fi_info *info)
{
    return strcmp(info->fabric_attr->prov_name, "tcp") == 0;
}

static bool is_tcp_or_named(const struct fi_info *info)
{
    return ofi_provider_is(info, "tcp") || getenv("FI_PROVIDER");
}

static struct locality_nic location_of(const struct fi_info *info)
{
    struct locality_nic location = {0};
    snprintf(location.name, sizeof(location.name), "%s", info->domain_attr->name);
    if (info->nic && info->nic->bus_attr && info->nic->bus_attr->bus_type == FI_BUS_PCI) {
        const struct fi_pci_attr *pci = &info->nic->bus_attr->attr.pci;
        snprintf(location.pci, sizeof(location.pci), "%04x:%02x:%02x.%x", pci->domain_id,
                 pci->bus_id, pci->device_id, pci->function_id);
    } else {
        char folder[128];
        snprintf(folder, sizeof(folder), "/sys/class/infiniband/%s", location.name);
        locality_find_pci(&location, folder);
    }
    return location;
}

// Whether the offer is a further device of the same provider as found[0].
static bool is_alternative(const struct fi_info *info, struct fi_info *const *found, int count)
{
    assert(count > 0);
    for (int i = 0; i < count; i++)
        if (strcmp(found[i]->domain_attr->name, info->domain_attr->name) == 0)
            return false;
    return (ofi_is_fabric(info) || settings.ofi_rails > 1) &&
           info->addr_format == found[0]->addr_format &&
           strcmp(info->fabric_attr->prov_name, found[0]->fabric_attr->prov_name) == 0;
}

// Unless every device is known to reach every other, only the user can ask for several.
static int rails_wanted(const struct fi_info *info)
{
    return settings.ofi_rails || ofi_traits_of(info)->one_network ? (int)settings.ofi_rails : 1;
}

// Returns how many rails it has filled in.
static uint32_t keep_picked(struct fi_info *const *found, const int *picked, int count,
                            struct ofi_rail *rails)
{
    uint32_t kept = 0;
    for (; kept < (uint32_t)count; kept++) {
        struct fi_info *info = rails[kept].info = libfabric.dupinfo(found[picked[kept]]);
        if (!info)
            break;
        if (ofi_traits_of(info)->avoid_local_comm)
            info->caps &= ~FI_LOCAL_COMM;
    }
    return kept;
}

static uint32_t choose_among(struct fi_info *offers, offer_filter *wanted, struct ofi_rail *rails)
{
    struct fi_info *found[LOCALITY_MAX_NICS];
    struct locality_nic locations[LOCALITY_MAX_NICS];
    int count = 0;
    for (struct fi_info *info = offers; info && count < LOCALITY_MAX_NICS; info = info->next) {
        if (!wanted(info) || !is_usable(info) || (count > 0 && !is_alternative(info, found, count)))
            continue;
        locations[count] = location_of(info);
        found[count++] = info;
    }
    if (count == 0)
        return 0;
    int picked[RDMA_MAX_RAILS];
    count = locality_choose(locations, count, rails_wanted(found[0]), picked);
    return keep_picked(found, picked, count, rails);
}

static void explain_no_provider(struct net_reason *why)
{
    const char *provider = getenv("FI_PROVIDER");
    net_refuse(why,
               "libfabric has no provider%s%s with reliable messages and RMA on %s; see what "
               "`fi_info -t FI_EP_RDM -c 'FI_MSG|FI_RMA'` lists, and check FI_PROVIDER and "
               "FERRY_RDMA_DEVICES",
               provider ? " " : "", provider ? provider : "",
               settings.rdma_devices ? settings.rdma_devices : "any device");
}

static bool offers_fabric(uint32_t api)
{
    struct fi_info *offers = get_offers(api, FI_REMOTE_COMM);
    bool found = false;
    for (const struct fi_info *info = offers; info && !found; info = info->next)
        found = ofi_is_fabric(info) && is_usable(info);
    libfabric.freeinfo(offers);
    return found;
}

// libfabric hides a provider that claims an older API than is asked for, and cxi lags behind its
// own library in 1.22 and 2.3. Returns 0 if there is no fabric.
static uint32_t api_of_fabric(void)
{
    uint32_t api = ofi_newest_api();
    while (api && !offers_fabric(api))
        api = ofi_older_api(api);
    return api;
}

static uint32_t choose_fabric(uint32_t api, bool for_gpu, struct ofi_rail *rails)
{
    uint32_t chosen = 0;
    for (const uint64_t *extra = extras; !chosen && extra < extras + COUNT_OF(extras); extra++) {
        if ((*extra & FI_HMEM) && (!for_gpu || access("/dev/nvidiactl", F_OK) != 0))
            continue;
        struct fi_info *offers = get_offers(api, FI_REMOTE_COMM | *extra);
        chosen =
            choose_among(offers, *extra & FI_ATOMIC ? has_native_atomics : ofi_is_fabric, rails);
        libfabric.freeinfo(offers);
    }
    return chosen;
}

static uint32_t choose_software(struct ofi_rail *rails)
{
    // With FI_REMOTE_COMM, plain tcp leaves out the loopback interface.
    struct fi_info *offers = get_offers(ofi_newest_api(), job.n_machines > 1 ? FI_REMOTE_COMM : 0);
    uint32_t chosen = choose_among(offers, is_plain_tcp, rails);
    if (!chosen)
        chosen = choose_among(offers, is_tcp_or_named, rails);
    libfabric.freeinfo(offers);
    return chosen;
}

uint32_t ofi_choose(bool for_gpu, struct ofi_rail *rails, struct net_reason *why_not)
{
    if (!load(why_not))
        return 0;
    uint32_t api = api_of_fabric();
    uint32_t chosen = api ? choose_fabric(api, for_gpu, rails) : choose_software(rails);
    if (!chosen)
        explain_no_provider(why_not);
    return chosen;
}
