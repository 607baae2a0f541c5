// The verbs transport, for InfiniBand and RoCE: its table, and the opening of its ports.
#include "net/verbs/verbs.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/settings.h"
#include "net/component.h"
#include "net/rdma/system.h"

struct verbs verbs;

// With this much, an inline write fills two of mlx5's 64-byte queue entries.
#define INLINE_BYTES 92

// libibverbs does not tell its version, and Broadcom's provider has faults in many releases. From
// 47 to 56 it garbles inline data. Before 64 it crashes if a queue pair with a shared receive queue
// fails. Before 47 its fetch-add adds the wrong operand.
static void set_limits(struct verbs_nic *nic, const struct ibv_device_attr *limits)
{
    bool broadcom = limits->vendor_id == VENDOR_BROADCOM;
    // IBV_ATOMIC_GLOB, as on Broadcom, means atomics of PCIe, which a GPU need not complete.
    nic->atomics = limits->atomic_cap == IBV_ATOMIC_HCA;
    nic->inline_bytes = broadcom ? 0 : INLINE_BYTES;
    nic->shared_receives = broadcom || limits->max_srq == 0 ? 0 : (uint32_t)limits->max_srq_wr;
    nic->completions = (uint32_t)limits->max_cqe;
}

bool verbs_open_nic(struct verbs_nic *nic, const struct verbs_port *port)
{
    *nic = (struct verbs_nic){.port = *port, .context = ibv.open_device(port->device)};
    if (nic->context)
        nic->pd = ibv.alloc_pd(nic->context);
    if (!nic->pd)
        return false;
    struct ibv_device_attr limits;
    errno = ibv.query_device(nic->context, &limits);
    if (errno)
        return false;
    set_limits(nic, &limits);
    return true;
}

void verbs_close_nic(struct verbs_nic *nic)
{
    if (nic->pd)
        ibv.dealloc_pd(nic->pd);
    if (nic->context)
        ibv.close_device(nic->context);
}

static void stop(void)
{
    for (int i = 0; i < verbs.side.n_nics; i++)
        verbs_close_nic(&verbs.nics[i]);
    verbs = (struct verbs){0};
    locality_forget();
}

static bool add_nic(const struct verbs_port *port, struct net_reason *why_not)
{
    verbs.side.addresses[verbs.side.n_nics] = port->address;
    return verbs_open_nic(&verbs.nics[verbs.side.n_nics++], port) ||
           net_refuse(why_not, "cannot open %s: %s; look in dmesg for the driver's reason",
                      port->location.name, strerror(errno));
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(((const struct verbs_port *)a)->location.name,
                      ((const struct verbs_port *)b)->location.name);
}

static void pick_rails(const struct verbs_port *ports, int count, int picked[VERBS_MAX_NICS])
{
    struct locality_nic locations[LOCALITY_MAX_NICS];
    for (int i = 0; i < count; i++)
        locations[i] = ports[i].location;
    verbs.side.n_rails =
        (uint8_t)locality_choose(locations, count, (int)settings.verbs_rails, picked);
}

static bool open_nics(struct ibv_device **devices, struct net_reason *why_not)
{
    struct verbs_port ports[LOCALITY_MAX_NICS];
    int count = verbs_find_ports(devices, ports, why_not);
    if (count == 0)
        return false;
    qsort(ports, (size_t)count, sizeof(*ports), compare_names);
    count = plan_keep_best_ports(ports, count);

    int picked[VERBS_MAX_NICS];
    pick_rails(ports, count, picked);
    if (!rdma_check_memlock(ports[picked[0]].location.name, why_not))
        return false;
    verbs_find_reach(ports, count, picked[0]);
    int n_picked;
    while ((n_picked = plan_add_spare_ports(ports, count, picked, verbs.side.n_rails)) < 0) {
        count = plan_thin_out_ports(ports, count);
        pick_rails(ports, count, picked);
    }
    for (int i = 0; i < n_picked; i++)
        if (!add_nic(&ports[picked[i]], why_not))
            return false;
    int qps = settings.verbs_qps ? (int)settings.verbs_qps : ports[picked[0]].bond_members;
    verbs.side.qps_per_port = (uint8_t)plan_qps_per_port(&verbs.side, qps);
    return true;
}

static struct net_abilities abilities_of_nics(void)
{
    struct net_abilities abilities = {.atomics = true, .device_memory = true};
    for (int i = 0; i < verbs.side.n_nics; i++)
        abilities.atomics &= verbs.nics[i].atomics;
    // With adaptive routing, a write or a read may overtake a write on the same queue pair, and no
    // verb rules that out: ibv_query_qp_data_in_order speaks only of the bytes of one request.
    // Atomics and sends follow writes on any queue pair that has not asked otherwise, and they wait
    // for the writes on other rails. Anything may overtake a read or an atomic.
    abilities.keeps_order[NET_WRITE] = 1 << NET_ATOMIC | 1 << NET_AM;
    abilities.keeps_order[NET_AM] = 1 << NET_AM;
    return abilities;
}

static bool start(struct net_abilities *abilities, struct net_reason *why_not)
{
    if (!verbs_load(why_not))
        return false;
    int count = 0;
    struct ibv_device **devices = ibv.get_device_list(&count);
    bool started = devices && count > 0
                       ? open_nics(devices, why_not)
                       : net_refuse(why_not, "libibverbs finds no device; if there is a NIC, load "
                                             "its driver and install ibverbs-providers, and give "
                                             "a container /dev/infiniband");
    if (devices)
        ibv.free_device_list(devices);
    if (started)
        *abilities = abilities_of_nics();
    else
        stop();
    return started;
}

static struct net_region *register_memory(const struct net_memory *memory, struct net_reason *why)
{
    struct verbs_region *region = verbs_register(memory, VERBS_FOR_PEERS, why);
    return region ? &region->base : NULL;
}

static const struct net_transport transport = {
    .name = "verbs",
    .start = start,
    .stop = stop,
    .register_memory = register_memory,
    .deregister_memory = verbs_deregister,
    .open_endpoint = verbs_open_endpoint,
    .close_endpoint = verbs_close_endpoint,
    .halt = verbs_halt,
    .open_link = verbs_open_link,
    .prepare_link = verbs_prepare_link,
    .connect_link = verbs_connect_link,
    .close_link = verbs_close_link,
    .describe_link = verbs_describe_link,
    RDMA_SHARED_ENTRIES,
};

static bool is_channel_adapter(const char *node_type_file)
{
    FILE *file = fopen(node_type_file, "re");
    if (!file)
        return false;
    bool is = fgetc(file) == '0' + IBV_NODE_CA;
    fclose(file);
    return is;
}

// EFA and iWARP NICs are listed too, as other kinds of node.
static bool has_hardware(void)
{
    glob_t files;
    bool found = false;
    if (glob("/sys/class/infiniband/*/node_type", 0, NULL, &files) == 0)
        for (size_t i = 0; i < files.gl_pathc; i++)
            found |= is_channel_adapter(files.gl_pathv[i]);
    globfree(&files);
    return found;
}

static const char *fabric_of(const struct verbs_port *port)
{
    if (!port->ethernet)
        return "InfiniBand";
    return gid_is_ipv4(port->address.gid) ? "RoCE over IPv4" : "RoCE over IPv6";
}

// What the port has that most do not, each part after a comma.
static const char *port_notes(int nic, char *text, size_t size)
{
    const struct verbs_port *port = &verbs.nics[nic].port;
    char partition[24] = "";
    char qps[24] = "";
    if (!port->ethernet && port->address.pkey != UINT16_MAX)
        snprintf(partition, sizeof(partition), ", pkey 0x%04x", port->address.pkey);
    if (verbs.side.qps_per_port > 1)
        snprintf(qps, sizeof(qps), ", %d queue pairs", verbs.side.qps_per_port);
    snprintf(text, size, "%s%s%s%s", partition, qps, port->address.cut_off ? ", own rail" : "",
             nic < verbs.side.n_rails ? "" : ", spare");
    return text;
}

static void describe(struct net_hardware *hardware)
{
    snprintf(hardware->fabric, sizeof(hardware->fabric), "%s", fabric_of(&verbs.nics[0].port));
    size_t used = 0;
    for (int i = 0; i < verbs.side.n_nics && used < sizeof(hardware->devices); i++) {
        const struct verbs_port *port = &verbs.nics[i].port;
        char address[VERBS_ADDRESS_TEXT];
        char notes[72];
        used += (size_t)snprintf(hardware->devices + used, sizeof(hardware->devices) - used,
                                 "%s%s (%s%s, GID %d, MTU %d%s)", i ? ", " : "",
                                 port->location.name, verbs_address_text(&port->address, address),
                                 port->address.flags & ADDRESS_ROUTED ? ", routed" : "",
                                 port->gid_index, 128 << port->address.mtu,
                                 port_notes(i, notes, sizeof(notes)));
    }
}

const struct net_component verbs_component = {
    .name = "verbs", .transport = &transport, .has_hardware = has_hardware, .describe = describe};
