// Finds the ports that could carry traffic, and what is wrong with the others.
#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/settings.h"
#include "net/rdma/system.h"
#include "net/verbs/interface.h"
#include "net/verbs/verbs.h"

// An address vector has 8 bits for the index.
#define MAX_GIDS 256
#define INFINIBAND_PREFIX_BITS 64
// IPv6, UDP, the transport headers and the checksum.
#define ROCE_HEADER_BYTES 96

enum port_status {
    USABLE,
    UNUSABLE,
    RULED_OUT
};

struct port_scan {
    struct verbs_port *ports;
    int count;
    struct net_reason *why_none; // about the first that is unusable
    bool has_reason;
};

const char *verbs_address_text(const struct verbs_address *address, char text[VERBS_ADDRESS_TEXT])
{
    if (address->lid != 0)
        snprintf(text, VERBS_ADDRESS_TEXT, "LID %u", address->lid);
    else if (gid_is_ipv4(address->gid))
        inet_ntop(AF_INET, address->gid + 12, text, VERBS_ADDRESS_TEXT);
    else
        inet_ntop(AF_INET6, address->gid, text, VERBS_ADDRESS_TEXT);
    return text;
}

// The table can have gaps, and in a container entries that cannot be read.
static int read_gids(struct ibv_context *context, const struct verbs_port *port, int length,
                     struct verbs_gid *gids)
{
    int count = 0;
    for (int index = 0; index < length && index < MAX_GIDS; index++) {
        struct ibv_gid_entry entry;
        if (ibv.query_gid_ex(context, port->number, (uint32_t)index, &entry, 0, sizeof(entry)) != 0)
            continue;
        struct verbs_gid *gid = &gids[count++];
        *gid = (struct verbs_gid){.index = index,
                                  .version2 = entry.gid_type == IBV_GID_TYPE_ROCE_V2,
                                  .interface_index = entry.ndev_ifindex};
        memcpy(gid->raw, entry.gid.raw, sizeof(gid->raw));
        if (!port->ethernet)
            interface_of_port(port->device->ibdev_path, port->number, gid->interface);
        else if (if_indextoname(entry.ndev_ifindex, gid->interface))
            gid->prefix_bits = interface_prefix_bits(gid->raw);
    }
    return count;
}

static enum rdma_verdict judge(const struct verbs_port *port, const char *interface)
{
    const char *names[] = {port->device->name, port->location.name, interface};
    return rdma_judge_device(names, COUNT_OF(names));
}

static int keep_allowed_gids(const struct verbs_port *port, struct verbs_gid *gids, int count)
{
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (judge(port, gids[i].interface) != RDMA_RULED_OUT)
            gids[kept++] = gids[i];
    return kept;
}

static const struct verbs_gid *choose_gid(const struct verbs_port *port,
                                          const struct verbs_gid *gids, int count,
                                          struct net_reason *why)
{
    if (settings.verbs_gid_index < 0 && port->ethernet) {
        const struct verbs_gid *best = plan_gid(gids, count);
        if (!best)
            net_refuse(why,
                       "%s has no usable GID, as %s has no IP address here beyond a link-local "
                       "one; give it one, or name an entry with FERRY_VERBS_GID_INDEX",
                       port->location.name,
                       count > 0 && gids[0].interface[0] ? gids[0].interface : "its interface");
        return best;
    }
    long index = settings.verbs_gid_index < 0 ? 0 : settings.verbs_gid_index;
    for (int i = 0; i < count; i++)
        if (gids[i].index == index)
            return &gids[i];
    net_refuse(why,
               "%s has no usable GID at index %ld; unset FERRY_VERBS_GID_INDEX, or choose one "
               "that `ibv_devinfo -v` lists",
               port->location.name, index);
    return NULL;
}

static void set_address(struct verbs_port *port, const struct ibv_port_attr *attributes,
                        const struct verbs_gid *gid)
{
    struct verbs_address *address = &port->address;
    port->gid_index = gid->index;
    memcpy(address->gid, gid->raw, sizeof(address->gid));
    address->mtu = (uint8_t)attributes->active_mtu;
    if (settings.verbs_mtu != 0 && settings.verbs_mtu < address->mtu)
        address->mtu = (uint8_t)settings.verbs_mtu; // its values are numbered like enum ibv_mtu
    if (!port->ethernet) {
        address->lid = attributes->lid;
        address->manager_lid = attributes->sm_lid;
        address->prefix_bits = INFINIBAND_PREFIX_BITS;
        address->flags = attributes->flags & IBV_QPF_GRH_REQUIRED ? ADDRESS_NEEDS_GRH : 0;
        return;
    }
    // With no prefix known, every peer counts as being on this subnet.
    address->prefix_bits = (uint8_t)gid->prefix_bits;
    address->flags = ADDRESS_NEEDS_GRH;
    if (gid->version2 && interface_has_gateway(gid->interface_index, gid_is_ipv4(gid->raw)))
        address->flags |= ADDRESS_ROUTED;
}

static int read_gigabits(const struct verbs_port *port)
{
    char folder[IBV_SYSFS_PATH_MAX + 32];
    snprintf(folder, sizeof(folder), "%s/ports/%u", port->device->ibdev_path, port->number);
    long rate = interface_number(folder, "rate");
    return rate > 0 ? (int)rate : 0;
}

// The interface knows better than the port: the kernel rounds an Ethernet speed to one of
// InfiniBand's, or to 2.5 Gb/s if it has no match, and irdma's MTU leaves no room for headers.
static void consult_interface(struct verbs_port *port, const char *interface)
{
    char folder[32 + IF_NAMESIZE];
    snprintf(folder, sizeof(folder), "/sys/class/net/%s", interface);
    port->bond_members = interface_bond_members(folder);
    long megabits = interface_number(folder, "speed");
    if (megabits > 0)
        port->gigabits = (int)(megabits / 1000 / port->bond_members);
    long mtu = interface_number(folder, "mtu");
    while (mtu > 0 && port->address.mtu > IBV_MTU_256 &&
           (128 << port->address.mtu) + ROCE_HEADER_BYTES > mtu)
        port->address.mtu--;
}

static bool is_up(const struct verbs_port *port, const struct ibv_port_attr *attributes,
                  struct net_reason *why)
{
    if (attributes->state == IBV_PORT_ACTIVE)
        return true;
    if (attributes->state == IBV_PORT_DOWN)
        return net_refuse(why,
                          "port %s is down; check its cable%s, or name another in "
                          "FERRY_RDMA_DEVICES",
                          port->location.name,
                          port->ethernet ? " and bring its interface up" : " and its switch");
    return net_refuse(why, "port %s has a link but is not active; start a subnet manager",
                      port->location.name);
}

// Some NICs without shared receive queues, such as a cloud's front-end one, lack more than that.
static bool is_trusted(const struct verbs_port *port, const struct ibv_device_attr *limits,
                       struct net_reason *why)
{
    if (limits->max_srq == 0 && limits->vendor_id != VENDOR_INTEL)
        return net_refuse(why,
                          "%s is of an unknown kind that has no shared receive queues; name it in "
                          "FERRY_RDMA_DEVICES to try it, or use FERRY_TRANSPORT=ofi",
                          port->device->name);
    return port->ethernet || !interface_is_nvswitch_bridge(port->device->ibdev_path) ||
           net_refuse(why,
                      "%s seems to lead only to this machine's NVSwitches; name it in "
                      "FERRY_RDMA_DEVICES if it is on the network",
                      port->location.name);
}

static void note_link_local(struct verbs_port *port, const struct verbs_gid *entry)
{
    port->has_link_local = entry != NULL;
    if (entry)
        port->link_local = *entry;
}

static enum port_status examine_port(struct ibv_context *context,
                                     const struct ibv_device_attr *limits, struct verbs_port *port,
                                     struct net_reason *why)
{
    struct ibv_port_attr attributes;
    int error = verbs_query_port(context, port->number, &attributes);
    port->ethernet = attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
    struct verbs_gid gids[MAX_GIDS];
    int found = read_gids(context, port, attributes.gid_tbl_len, gids);
    int count = keep_allowed_gids(port, gids, found);
    if (found > 0 ? count == 0 : judge(port, "") == RDMA_RULED_OUT)
        return RULED_OUT;
    if (error) {
        net_refuse(why, "cannot query port %s: %s; look in dmesg for the driver's reason",
                   port->location.name, strerror(error));
        return UNUSABLE;
    }
    const struct verbs_gid *gid =
        is_up(port, &attributes, why) ? choose_gid(port, gids, count, why) : NULL;
    if (!gid || !(judge(port, gid->interface) == RDMA_NAMED || is_trusted(port, limits, why)) ||
        !(port->ethernet || verbs_choose_partition(context, port, attributes.pkey_tbl_len, why)))
        return UNUSABLE;
    set_address(port, &attributes, gid);
    port->gigabits = read_gigabits(port);
    port->bond_members = 1;
    if (port->ethernet && gid->interface[0]) {
        consult_interface(port, gid->interface);
        note_link_local(port, plan_link_local_gid(gids, count, gid->interface_index));
    }
    locality_find_pci(&port->location, port->device->ibdev_path);
    return USABLE;
}

static void note_unusable(struct port_scan *scan, const struct net_reason *why)
{
    log_debug("verbs: %s", why->text);
    if (!scan->has_reason)
        *scan->why_none = *why;
    scan->has_reason = true;
}

static void scan_ports(struct port_scan *scan, struct ibv_device *device,
                       struct ibv_context *context, const struct ibv_device_attr *limits)
{
    int reads = limits->max_qp_rd_atom < limits->max_qp_init_rd_atom ? limits->max_qp_rd_atom
                                                                     : limits->max_qp_init_rd_atom;
    for (int number = 1; number <= limits->phys_port_cnt && scan->count < LOCALITY_MAX_NICS;
         number++) {
        struct verbs_port *port = &scan->ports[scan->count];
        *port = (struct verbs_port){.device = device, .number = (uint8_t)number};
        port->address.reads = (uint8_t)min_size((size_t)reads, 16);
        snprintf(port->location.name, sizeof(port->location.name), "%s:%u", device->name,
                 port->number);
        struct net_reason why;
        enum port_status status = examine_port(context, limits, port, &why);
        if (status == USABLE)
            scan->count++;
        else if (status == UNUSABLE)
            note_unusable(scan, &why);
    }
}

static bool scan_device(struct port_scan *scan, struct ibv_device *device, struct net_reason *why)
{
    if (device->transport_type != IBV_TRANSPORT_IB)
        return net_refuse(why, "%s is neither InfiniBand nor RoCE; use FERRY_TRANSPORT=ofi",
                          device->name);
    struct ibv_context *context = ibv.open_device(device);
    if (!context)
        return net_refuse(why, "cannot open %s: %s; give this user or container /dev/infiniband",
                          device->name, strerror(errno));
    struct ibv_device_attr limits;
    int error = ibv.query_device(context, &limits);
    if (!error)
        scan_ports(scan, device, context, &limits);
    ibv.close_device(context);
    return !error || net_refuse(why, "cannot query %s: %s; look in dmesg for the driver's reason",
                                device->name, strerror(error));
}

static void explain_no_match(struct ibv_device **devices, struct net_reason *why)
{
    const char *list = settings.rdma_devices ? settings.rdma_devices : "";
    char names[256] = "";
    size_t used = 0;
    for (; *devices && used < sizeof(names); devices++)
        used += (size_t)snprintf(names + used, sizeof(names) - used, "%s%s", used ? ", " : "",
                                 (*devices)->name);
    net_refuse(why, "FERRY_RDMA_DEVICES=%s %s no port of this machine; it has %s", list,
               strchr(list, '^') ? "leaves" : "names", names);
}

int verbs_find_ports(struct ibv_device **devices, struct verbs_port ports[LOCALITY_MAX_NICS],
                     struct net_reason *why_none)
{
    struct port_scan scan = {.ports = ports, .why_none = why_none};
    for (struct ibv_device **device = devices; *device; device++) {
        struct net_reason why;
        if (scan_device(&scan, *device, &why))
            continue;
        if (rdma_judge_device((const char *[]){(*device)->name}, 1) != RDMA_RULED_OUT)
            note_unusable(&scan, &why);
    }
    if (scan.count == 0 && !scan.has_reason)
        explain_no_match(devices, why_none);
    return scan.count;
}
