#include "socket/interfaces.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/failure.h"
#include "base/log.h"
#include "base/settings.h"
#include "socket/socket.h"

// Such interfaces mostly lead to this machine's own containers and guests.
static bool serves_containers(const char *name)
{
    static const char *const prefixes[] = {"docker", "br-",     "virbr", "lxcbr",  "lxdbr", "cni",
                                           "podman", "flannel", "cali",  "cilium", "kube-"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static uint32_t link_speed(const char *name)
{
    char text[64];
    snprintf(text, sizeof text, "/sys/class/net/%s/speed", name);
    FILE *file = fopen(text, "re");
    if (!file)
        return 0;
    long speed = fgets(text, sizeof text, file) ? strtol(text, NULL, 10) : 0;
    fclose(file);
    return speed > 0 ? (uint32_t)speed : 0;
}

// False also if `text` is not a subnet such as "10.1.0.0/16".
static bool is_in_subnet(const struct socket_address *address, const char *text)
{
    const char *slash = strchr(text, '/');
    char host[INET6_ADDRSTRLEN];
    if (!slash || (size_t)(slash - text) >= sizeof host)
        return false;
    snprintf(host, sizeof host, "%.*s", (int)(slash - text), text);
    char *end;
    unsigned long bits = strtoul(slash + 1, &end, 10);
    struct socket_address subnet = *address;
    return inet_pton(subnet.any.sa_family, host, (void *)address_ip(&subnet)) == 1 &&
           end != slash + 1 && !*end && bits <= address_ip_bits(&subnet) &&
           address_shares_prefix(address, &subnet, (unsigned)bits);
}

static const char *why_unused(const struct interface *interface, unsigned flags)
{
    const struct socket_address *address = &interface->address;
    const char *wanted = settings.tcp_interface;
    if (flags & IFF_LOOPBACK)
        return "loopback";
    if (!(flags & IFF_UP) || !(flags & IFF_RUNNING))
        return "down";
    if (address->any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr))
        return "link-local";
    if (wanted && !is_in_subnet(address, wanted) && strcmp(wanted, interface->name) != 0)
        return "not what FERRY_TCP_INTERFACE names";
    return NULL;
}

static bool has_ip_address(const struct ifaddrs *entry)
{
    return entry->ifa_addr && entry->ifa_netmask &&
           (entry->ifa_addr->sa_family == AF_INET || entry->ifa_addr->sa_family == AF_INET6);
}

static void describe(const struct ifaddrs *entry, struct interface *interface)
{
    snprintf(interface->name, sizeof interface->name, "%s", entry->ifa_name);
    interface->address = address_from(entry->ifa_addr, 0);
    interface->address.v6.sin6_scope_id = 0; // it means nothing on another machine
    struct socket_address mask = address_from(entry->ifa_netmask, 0);
    for (size_t i = 0; i < address_ip_bits(&mask) / 8; i++)
        interface->prefix += (unsigned)__builtin_popcount(address_ip(&mask)[i]);
    // A server's management controller sits on 169.254/16.
    const uint8_t *ip = address_ip(&interface->address);
    bool self_assigned = entry->ifa_addr->sa_family == AF_INET && ip[0] == 169 && ip[1] == 254;
    interface->last_resort = self_assigned || serves_containers(interface->name);
    interface->unused = why_unused(interface, entry->ifa_flags);
    if (!interface->unused)
        interface->megabits = link_speed(interface->name);
}

static int compare_interfaces(const void *left, const void *right)
{
    const struct interface *a = left;
    const struct interface *b = right;
    if (!a->unused != !b->unused)
        return a->unused ? 1 : -1;
    if (a->last_resort != b->last_resort)
        return a->last_resort ? 1 : -1;
    if (a->megabits != b->megabits)
        return a->megabits < b->megabits ? 1 : -1;
    if (a->address.any.sa_family != b->address.any.sa_family)
        return a->address.any.sa_family == AF_INET ? -1 : 1;
    return memcmp(address_ip(&a->address), address_ip(&b->address),
                  address_ip_bits(&a->address) / 8);
}

int interfaces_list(struct interface **interfaces)
{
    struct ifaddrs *list;
    if (getifaddrs(&list) != 0) {
        job_fail(STATUS_SYSTEM, NULL, "cannot list the network interfaces: %s%s", strerror(errno),
                 socket_remedy(errno, ""));
        *interfaces = NULL;
        return -1;
    }
    size_t count = 0;
    for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next)
        count += has_ip_address(entry);
    struct interface *next = *interfaces = must_allocate(count + 1, sizeof *next);
    for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next)
        if (has_ip_address(entry))
            describe(entry, next++);
    freeifaddrs(list);
    qsort(*interfaces, count, sizeof **interfaces, compare_interfaces);
    return (int)count;
}

void interfaces_refuse(const char *call)
{
    if (settings.tcp_interface)
        job_fail(STATUS_INVALID, call,
                 "FERRY_TCP_INTERFACE=%s matches no interface that is up and can reach another "
                 "machine; give a name or a subnet that ferry-info lists",
                 settings.tcp_interface);
    else
        job_fail(STATUS_SYSTEM, call,
                 "the job spans several machines, but no interface here is up with an address that "
                 "another could reach; ferry-info lists them");
}
