#include "net/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/settings.h"
#include "boot/boot.h"

// What a machine tells the others. Unused places have family 0.
struct offer {
    struct address addresses[ADDRESS_MAX_CHOICES];
};

static struct {
    struct offer *offers; // by machine, or NULL when there is only one
    struct interface *own;
    int n_own;
} book;

static size_t address_bytes(const struct address *address)
{
    return address->family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

static bool same_prefix(const struct address *a, const struct address *b, unsigned bits)
{
    if (a->family != b->family || memcmp(a->bytes, b->bytes, bits / 8) != 0)
        return false;
    return bits % 8 == 0 || (a->bytes[bits / 8] ^ b->bytes[bits / 8]) >> (8 - bits % 8) == 0;
}

static const void *bytes_of(const struct sockaddr *socket_address, int family)
{
    if (family == AF_INET)
        return &((const struct sockaddr_in *)socket_address)->sin_addr;
    return &((const struct sockaddr_in6 *)socket_address)->sin6_addr;
}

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

static bool parse_subnet(const char *text, struct address *subnet)
{
    const char *slash = strchr(text, '/');
    char host[INET6_ADDRSTRLEN];
    if (!slash || (size_t)(slash - text) >= sizeof host)
        return false;
    snprintf(host, sizeof host, "%.*s", (int)(slash - text), text);
    subnet->family = strchr(host, ':') ? AF_INET6 : AF_INET;
    char *end;
    unsigned long bits = strtoul(slash + 1, &end, 10);
    subnet->prefix = (uint8_t)bits;
    return inet_pton(subnet->family, host, subnet->bytes) == 1 && end != slash + 1 && !*end &&
           bits <= 8 * address_bytes(subnet);
}

static bool is_wanted(const struct interface *interface)
{
    const char *wanted = settings.tcp_interface;
    struct address subnet = {0};
    if (!wanted)
        return true;
    if (parse_subnet(wanted, &subnet))
        return same_prefix(&interface->address, &subnet, subnet.prefix);
    return strcmp(wanted, interface->name) == 0;
}

static const char *why_unused(const struct interface *interface, unsigned flags)
{
    const struct address *address = &interface->address;
    if (flags & IFF_LOOPBACK)
        return "loopback";
    if (!(flags & IFF_UP) || !(flags & IFF_RUNNING))
        return "down";
    if (address->family == AF_INET6 && address->bytes[0] == 0xfe && address->bytes[1] >> 6 == 2)
        return "link-local";
    return is_wanted(interface) ? NULL : "not what FERRY_TCP_INTERFACE names";
}

static bool has_ip_address(const struct ifaddrs *entry)
{
    return entry->ifa_addr && entry->ifa_netmask &&
           (entry->ifa_addr->sa_family == AF_INET || entry->ifa_addr->sa_family == AF_INET6);
}

static void describe(const struct ifaddrs *entry, struct interface *interface)
{
    struct address *address = &interface->address;
    snprintf(interface->name, sizeof interface->name, "%s", entry->ifa_name);
    address->family = (uint8_t)entry->ifa_addr->sa_family;
    memcpy(address->bytes, bytes_of(entry->ifa_addr, address->family), address_bytes(address));
    const uint8_t *mask = bytes_of(entry->ifa_netmask, address->family);
    for (size_t i = 0; i < address_bytes(address); i++)
        address->prefix += (uint8_t)__builtin_popcount(mask[i]);
    // A server's management controller sits on 169.254/16.
    bool self_assigned =
        address->family == AF_INET && address->bytes[0] == 169 && address->bytes[1] == 254;
    address->doubtful = self_assigned || serves_containers(interface->name);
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
    if (a->address.doubtful != b->address.doubtful)
        return a->address.doubtful ? 1 : -1;
    if (a->megabits != b->megabits)
        return a->megabits < b->megabits ? 1 : -1;
    if (a->address.family != b->address.family)
        return a->address.family == AF_INET ? -1 : 1;
    return memcmp(a->address.bytes, b->address.bytes, sizeof a->address.bytes);
}

int address_interfaces(struct interface **interfaces)
{
    struct ifaddrs *list;
    if (getifaddrs(&list) != 0)
        fatal(NULL, "cannot list the network interfaces: %s", strerror(errno));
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

const char *address_text(const struct address *address, char text[ADDRESS_TEXT_BYTES])
{
    char host[INET6_ADDRSTRLEN] = "";
    inet_ntop(address->family, address->bytes, host, sizeof host);
    snprintf(text, ADDRESS_TEXT_BYTES, "%s/%u", host, address->prefix);
    return text;
}

static struct offer own_offer(void)
{
    struct offer offer = {0};
    char text[ADDRESS_TEXT_BYTES];
    for (int i = 0; i < book.n_own && i < ADDRESS_MAX_CHOICES && !book.own[i].unused; i++) {
        offer.addresses[i] = book.own[i].address;
        log_debug("sockets: offering %s on %s", address_text(&offer.addresses[i], text),
                  book.own[i].name);
    }
    if (offer.addresses[0].family)
        return offer;
    if (settings.tcp_interface)
        fatal(NULL,
              "FERRY_TCP_INTERFACE=%s matches no interface that is up and can reach another "
              "machine; give a name or a subnet that ferry-info lists",
              settings.tcp_interface);
    fatal(NULL,
          "the job spans %d machines, but no interface here is up with an address that another "
          "machine could dial; ferry-info lists them",
          job.n_machines);
}

void address_start(void)
{
    if (job.n_machines == 1)
        return;
    book.n_own = address_interfaces(&book.own);
    struct offer mine = own_offer();
    struct offer *by_pe = must_allocate((size_t)job.n_pes, sizeof mine);
    boot_allgather(&mine, sizeof mine, by_pe);
    // Sockets listen on every address, so one PE can speak for its machine.
    book.offers = must_allocate((size_t)job.n_machines, sizeof mine);
    for (int pe = job.n_pes - 1; pe >= 0; pe--)
        book.offers[job.machine_of[pe]] = by_pe[pe];
    free(by_pe);
}

void address_stop(void)
{
    free(book.offers);
    free(book.own);
    memset(&book, 0, sizeof book);
}

static struct sockaddr_storage socket_address(const struct address *address, uint16_t port)
{
    struct sockaddr_storage storage = {0};
    if (address->family == AF_INET) {
        struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&four.sin_addr, address->bytes, sizeof four.sin_addr);
        memcpy(&storage, &four, sizeof four);
    } else {
        struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
        memcpy(&six.sin6_addr, address->bytes, sizeof six.sin6_addr);
        memcpy(&storage, &six, sizeof six);
    }
    return storage;
}

static const struct address loopback = {.family = AF_INET, .bytes = {127, 0, 0, 1}};

// Returns -1 and sets errno on failure.
static int listen_on(const struct address *address)
{
    int listener = socket(address->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return -1;
    const int no = 0;
    struct sockaddr_storage any_port = socket_address(address, 0);
    if ((address->family == AF_INET ||
         setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no) == 0) &&
        bind(listener, (struct sockaddr *)&any_port, sizeof any_port) == 0 &&
        listen(listener, INT32_MAX) == 0) // the kernel cuts the backlog to net.core.somaxconn
        return listener;
    int cause = errno;
    close(listener);
    errno = cause;
    return -1;
}

static int listen_everywhere(void)
{
    int listener = listen_on(&(struct address){.family = AF_INET6});
    return listener >= 0 ? listener : listen_on(&(struct address){.family = AF_INET});
}

int address_listen(uint16_t *port)
{
    int listener = job.n_machines == 1 ? listen_on(&loopback) : listen_everywhere();
    struct sockaddr_in6 bound = {0}; // both families keep the port in the same place
    socklen_t length = sizeof bound;
    if (listener < 0 || getsockname(listener, (struct sockaddr *)&bound, &length) != 0) {
        int cause = errno;
        fatal(NULL, "cannot open a listening socket: %s%s", strerror(cause),
              cause == EMFILE          ? "; raise `ulimit -n`"
              : cause == EADDRNOTAVAIL ? "; bring the loopback interface up"
                                       : "");
    }
    *port = ntohs(bound.sin6_port);
    return listener;
}

// How likely another machine's address is to lead there, best first.
enum prospect {
    SHARED_SUBNET,
    ROUTED,
    DOUBTFUL_SHARED_SUBNET,
    DOUBTFUL,
    HOPELESS
};

static enum prospect prospect_of(const struct address *address)
{
    bool has_family = false;
    bool shared = false;
    for (int i = 0; i < book.n_own; i++) {
        const struct address *own = &book.own[i].address;
        if (same_prefix(own, address, 8 * (unsigned)address_bytes(own)))
            return HOPELESS; // it would lead back to this machine
        if (book.own[i].unused || own->family != address->family)
            continue;
        has_family = true;
        shared |= own->doubtful == address->doubtful && same_prefix(own, address, own->prefix);
    }
    if (!has_family)
        return HOPELESS;
    if (address->doubtful)
        return shared ? DOUBTFUL_SHARED_SUBNET : DOUBTFUL;
    return shared ? SHARED_SUBNET : ROUTED;
}

int address_choices(int pe, uint16_t port, struct sockaddr_storage choices[ADDRESS_MAX_CHOICES])
{
    if (job.machine_of[pe] == job.machine_of[job.pe]) {
        choices[0] = socket_address(&loopback, port);
        return 1;
    }
    const struct address *offered = book.offers[job.machine_of[pe]].addresses;
    int count = 0;
    for (enum prospect prospect = SHARED_SUBNET; prospect < HOPELESS; prospect++)
        for (int i = 0; i < ADDRESS_MAX_CHOICES && offered[i].family; i++)
            if (prospect_of(&offered[i]) == prospect)
                choices[count++] = socket_address(&offered[i], port);
    char text[ADDRESS_TEXT_BYTES];
    if (count == 0)
        fatal(NULL,
              "cannot reach PE %d: each address of its machine, such as %s, is also this "
              "machine's own or of a family that this machine lacks; set FERRY_TCP_INTERFACE to "
              "a network that joins them",
              pe, address_text(&offered[0], text));
    return count;
}
