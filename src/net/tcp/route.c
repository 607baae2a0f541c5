// Finds the interface that a TCP link sends through. The socket's own address does not tell, as
// Linux sends from any of its addresses through whichever interface the route names. So this asks
// for the route, as `ip route get` does.
#include <assert.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "net/tcp/link.h"
#include "socket/socket.h"

struct route_message {
    struct nlmsghdr header;
    struct rtmsg route;
    char attributes[1024];
};

static void add_attribute(struct route_message *message, uint16_t type, const void *value,
                          size_t length)
{
    struct rtattr attribute = {(uint16_t)RTA_LENGTH(length), type};
    char *end = (char *)message + message->header.nlmsg_len;
    assert(message->header.nlmsg_len + RTA_SPACE(length) <= sizeof(*message));
    memcpy(end, &attribute, sizeof(attribute));
    memcpy(end + RTA_LENGTH(0), value, length);
    message->header.nlmsg_len += (uint32_t)RTA_SPACE(length);
}

// The protocol and the ports count where a route has several paths.
static void write_request(struct route_message *message, const struct socket_address *from,
                          const struct socket_address *to)
{
    uint8_t bits = (uint8_t)address_ip_bits(to);
    uint8_t protocol = IPPROTO_TCP;
    uint16_t ports[] = {htons(address_port(from)), htons(address_port(to))};
    *message = (struct route_message){.header = {.nlmsg_len = NLMSG_LENGTH(sizeof(struct rtmsg)),
                                                 .nlmsg_type = RTM_GETROUTE,
                                                 .nlmsg_flags = NLM_F_REQUEST},
                                      .route = {.rtm_family = (uint8_t)to->any.sa_family,
                                                .rtm_dst_len = bits,
                                                .rtm_src_len = bits}};
    add_attribute(message, RTA_SRC, address_ip(from), bits / 8);
    add_attribute(message, RTA_DST, address_ip(to), bits / 8);
    add_attribute(message, RTA_IP_PROTO, &protocol, sizeof(protocol));
    add_attribute(message, RTA_SPORT, &ports[0], sizeof(ports[0]));
    add_attribute(message, RTA_DPORT, &ports[1], sizeof(ports[1]));
}

// Replaces the request with the route. The kernel has answered by the time that send returns.
static bool ask_kernel(struct route_message *message)
{
    int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);
    if (kernel < 0)
        return false;
    bool answered = send(kernel, message, message->header.nlmsg_len, 0) > 0 &&
                    recv(kernel, message, sizeof(*message), 0) > 0;
    close(kernel);
    return answered && message->header.nlmsg_type == RTM_NEWROUTE &&
           message->header.nlmsg_len <= sizeof(*message);
}

// Returns the interface's index, or 0.
static uint32_t outgoing_interface(const struct route_message *message)
{
    const char *end = (const char *)message + message->header.nlmsg_len;
    struct rtattr attribute;
    uint32_t index = 0;
    for (const char *at = message->attributes; !index && at + RTA_LENGTH(sizeof(index)) <= end;
         at += RTA_ALIGN(attribute.rta_len)) {
        memcpy(&attribute, at, sizeof(attribute));
        if (attribute.rta_type == RTA_OIF)
            memcpy(&index, at + RTA_LENGTH(0), sizeof(index));
    }
    return index;
}

// In a sandbox that withholds routes, the socket's own address stands for the interface.
int tcp_describe_link(const struct net_link *link, char *names, size_t size)
{
    assert(link->up);
    int socket = CONTAINER_OF(link, const struct tcp_link, link)->watch.descriptor;
    struct socket_address from = socket_own_address(socket);
    struct socket_address to = socket_peer_address(socket);
    struct route_message message;
    char text[ADDRESS_TEXT_BYTES];
    write_request(&message, &from, &to);
    bool named = ask_kernel(&message) && if_indextoname(outgoing_interface(&message), text);
    snprintf(names, size, "%s", named ? text : address_host_text(&from, text));
    return 1;
}
