#include "net/verbs/interface.h"

#include <glob.h>
#include <ifaddrs.h>
#include <limits.h>
#include <linux/rtnetlink.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/verbs/plan.h"

#define PCI_CLASS_INFINIBAND 0x020700
#define PCI_CONNECTX_7 0x1021 // a physical function

// Writes an IP address as a GID. The leading bytes of an IPv4 one are `fill`, then two of 0xff.
static void to_gid(const struct sockaddr *address, int fill, uint8_t gid[16])
{
    if (address->sa_family == AF_INET6) {
        memcpy(gid, &((const struct sockaddr_in6 *)address)->sin6_addr, 16);
        return;
    }
    memset(gid, fill, 10);
    memset(gid + 10, 0xff, 2);
    memcpy(gid + 12, &((const struct sockaddr_in *)address)->sin_addr, 4);
}

static int prefix_bits_if_same(const struct ifaddrs *entry, const uint8_t gid[16])
{
    if (!entry->ifa_addr || !entry->ifa_netmask ||
        (entry->ifa_addr->sa_family != AF_INET && entry->ifa_addr->sa_family != AF_INET6))
        return 0;
    uint8_t bytes[16];
    to_gid(entry->ifa_addr, 0, bytes);
    if (memcmp(bytes, gid, sizeof(bytes)) != 0)
        return 0;
    to_gid(entry->ifa_netmask, 0xff, bytes);
    int bits = 0;
    for (size_t i = 0; i < sizeof(bytes); i++)
        bits += __builtin_popcount(bytes[i]);
    return bits;
}

int interface_prefix_bits(const uint8_t gid[16])
{
    struct ifaddrs *entries;
    if (getifaddrs(&entries) != 0)
        return 0;
    int bits = 0;
    for (const struct ifaddrs *entry = entries; entry && bits == 0; entry = entry->ifa_next)
        bits = prefix_bits_if_same(entry, gid);
    freeifaddrs(entries);
    return bits;
}

static bool has_next_hop(const struct rtattr *attribute, unsigned interface_index)
{
    int left = (int)RTA_PAYLOAD(attribute);
    for (const struct rtnexthop *hop = RTA_DATA(attribute);
         left >= (int)sizeof(*hop) && RTNH_OK(hop, left);
         left -= RTNH_ALIGN(hop->rtnh_len), hop = RTNH_NEXT(hop))
        if ((unsigned)hop->rtnh_ifindex == interface_index)
            return true;
    return false;
}

static bool leads_to_gateway(const struct nlmsghdr *route, unsigned interface_index)
{
    bool gateway = false;
    bool through = false;
    int left = (int)RTM_PAYLOAD(route);
    for (const struct rtattr *attribute = RTM_RTA(NLMSG_DATA(route)); RTA_OK(attribute, left);
         attribute = RTA_NEXT(attribute, left)) {
        if (attribute->rta_type == RTA_MULTIPATH)
            return has_next_hop(attribute, interface_index);
        gateway |= attribute->rta_type == RTA_GATEWAY || attribute->rta_type == RTA_VIA;
        through |= attribute->rta_type == RTA_OIF &&
                   *(const unsigned *)RTA_DATA(attribute) == interface_index;
    }
    return gateway && through;
}

static bool read_routes(int kernel, unsigned interface_index)
{
    _Alignas(struct nlmsghdr) char buffer[16384];
    for (int left; (left = (int)recv(kernel, buffer, sizeof(buffer), 0)) > 0;) {
        for (const struct nlmsghdr *message = (const struct nlmsghdr *)buffer;
             NLMSG_OK(message, (unsigned)left); message = NLMSG_NEXT(message, left)) {
            if (message->nlmsg_type != RTM_NEWROUTE)
                return false;
            if (leads_to_gateway(message, interface_index))
                return true;
        }
    }
    return false;
}

bool interface_has_gateway(unsigned interface_index, bool ipv4)
{
    // Rails usually have tables of their own, which /proc/net/route leaves out.
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
    } request = {{.nlmsg_len = sizeof(request),
                  .nlmsg_type = RTM_GETROUTE,
                  .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
                 {.rtm_family = ipv4 ? AF_INET : AF_INET6}};
    int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (kernel < 0)
        return false;
    bool found = send(kernel, &request, sizeof(request), 0) == sizeof(request) &&
                 read_routes(kernel, interface_index);
    close(kernel);
    return found;
}

static void read_line(const char *path, char *line, int size)
{
    FILE *file = fopen(path, "re");
    if (!file || !fgets(line, size, file))
        *line = '\0';
    if (file)
        fclose(file);
}

long interface_number(const char *folder, const char *name)
{
    char path[PATH_MAX];
    char line[32];
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    read_line(path, line, sizeof(line));
    return *line ? strtol(line, NULL, 0) : -1;
}

static void read_bonding(const char *folder, const char *name, char *line, int size)
{
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof(pattern), "%s/{,lower_*/}bonding/%s", folder, name);
    glob_t found;
    read_line(glob(pattern, GLOB_BRACE, NULL, &found) == 0 ? *found.gl_pathv : "", line, size);
    globfree(&found);
}

int interface_bond_members(const char *folder)
{
    char line[256];
    read_bonding(folder, "mode", line, sizeof(line));
    if (!*line || strstr(line, "active-backup"))
        return 1;
    read_bonding(folder, "slaves", line, sizeof(line));
    int members = 0;
    for (char *rest = line; strtok_r(members ? NULL : line, " \n", &rest);)
        members++;
    return members > 0 ? members : 1;
}

// The interfaces of further partitions, such as ib0.8001, sort after their parent.
void interface_of_port(const char *folder, int port, char name[IF_NAMESIZE])
{
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof(pattern), "%s/device/net/*", folder);
    glob_t found;
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    while (count-- > 0)
        if (interface_number(found.gl_pathv[count], "dev_port") == port - 1)
            snprintf(name, IF_NAMESIZE, "%s", strrchr(found.gl_pathv[count], '/') + 1);
    globfree(&found);
}

// On a B200 or B300 that is a ConnectX-7 with four physical InfiniBand functions (NVIDIA's Fabric
// Manager guide), where a card has one for each of at most two ports. NVIDIA's own mark,
// SMDL=SW_MNG in the VPD, is readable only by root.
bool interface_is_nvswitch_bridge(const char *folder)
{
    char link[PATH_MAX];
    char function[PATH_MAX];
    snprintf(link, sizeof(link), "%s/device", folder);
    if (!realpath(link, function))
        return false;
    function[strlen(function) - 1] = '3';
    return interface_number(function, "device") == PCI_CONNECTX_7 &&
           interface_number(function, "class") == PCI_CLASS_INFINIBAND;
}
