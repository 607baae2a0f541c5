// The TCP transport's table: opening and closing endpoints and links, and polling.
#include "net/tcp/tcp.h"
#include "base/failure.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "boot/boot.h"
#include "net/tcp/link.h"
#include "socket/socket.h"

// An endpoint that never sleeps acknowledges RECORD_NOTIFY once in this many calls of
// tcp_acknowledge.
#define ROUNDS_PER_NOTIFY_ACK 256
// After so many arrivals in a row on one link, taking it off epoll pays for putting it back.
#define STREAK_FOR_POLLING 16
// After a read of this length, the other links have waited long enough.
#define LONG_READ_BYTES ((size_t)32 << 10)

static bool tcp_start(struct net_abilities *abilities, struct net_reason *why_not)
{
    (void)why_not;
    *abilities = (struct net_abilities){.copies_writes = true, .follows_pages = true};
    memset(abilities->keeps_order, (1 << NET_KINDS) - 1, sizeof(abilities->keeps_order));
    return true;
}

static void tcp_stop(void) {}

static struct net_endpoint *tcp_open_endpoint(const struct net_endpoint *common)
{
    struct tcp_endpoint *tcp = must_allocate(1, sizeof(*tcp));
    memcpy(&tcp->endpoint, common, sizeof(*common));
    return &tcp->endpoint;
}

static void tcp_close_endpoint(struct net_endpoint *endpoint)
{
    struct tcp_endpoint *tcp = tcp_endpoint_of(endpoint);
    if (tcp->off_machine)
        close(tcp->ticks.descriptor);
    free(tcp);
}

static struct net_link *tcp_open_link(const struct net_link *common, void *info)
{
    (void)info;
    struct tcp_link *tcp = tcp_map(sizeof(*tcp), common->peer);
    if (!tcp)
        return NULL;
    tcp->link = *common;
    tcp->watch.descriptor = -1;
    return &tcp->link;
}

static void tcp_connect_link(struct net_link *link, const void *peer_info)
{
    (void)link;
    (void)peer_info;
}

void tcp_update_watch(struct tcp_link *tcp)
{
    const struct tcp_endpoint *endpoint = tcp_endpoint_of(tcp->link.endpoint);
    bool is_polled =
        tcp->stalled || (tcp == endpoint->in_streak && endpoint->streak == STREAK_FOR_POLLING);
    uint32_t wanted = (is_polled ? 0 : EPOLLIN) | (tcp->blocked ? EPOLLOUT : 0);
    if (wanted == tcp->watched || tcp->closed)
        return;
    tcp->watched = wanted;
    if (wanted || tcp->stalled)
        net_watch(tcp->link.endpoint, &tcp->watch, wanted);
    else
        net_unwatch(tcp->link.endpoint, &tcp->watch);
}

void tcp_abandon(struct tcp_link *tcp)
{
    tcp->closed = true;
    net_unwatch(tcp->link.endpoint, &tcp->watch);
}

void tcp_fail(struct tcp_link *tcp, int error)
{
    if (error == EFAULT)
        job_fail(STATUS_INVALID, NULL,
                 "the local buffer of a transfer with PE %d is not mapped; that of a non-blocking "
                 "call has to stay until the next quiet",
                 tcp->link.peer);
    else
        net_link_lost(&tcp->link, tcp->watch.descriptor, error);
    tcp_abandon(tcp);
}

static void socket_ready(struct net_watch *watch, uint32_t events)
{
    struct tcp_link *tcp = CONTAINER_OF(watch, struct tcp_link, watch);
    if (events & EPOLLOUT) {
        tcp_flush(&tcp->link);
        tcp->link.endpoint->activity++;
    }
    if (events & ~(uint32_t)EPOLLOUT && !tcp->stalled)
        tcp_receive(tcp);
}

static void add_off_machine(struct tcp_link *tcp)
{
    struct tcp_endpoint *endpoint = tcp_endpoint_of(tcp->link.endpoint);
    if (!endpoint->off_machine) {
        endpoint->ticks.ready = tcp_check_timeouts;
        net_start_ticks(&endpoint->endpoint, &endpoint->ticks);
    }
    tcp->next_off_machine = endpoint->off_machine;
    endpoint->off_machine = tcp;
}

static void tcp_adopt_socket(struct net_link *link, int socket)
{
    struct tcp_link *tcp = tcp_link_of(link);
    // Within a machine nothing is congested, and an algorithm that paces would only add timers.
    if (job.machine_of[link->peer] == job.machine_of[job.pe])
        setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
    else
        add_off_machine(tcp);
    // A stopped PE leaves its socket full, which this timeout would mistake for a failed network.
    // timeout.c does the job instead.
    socket_set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, 0);
    tcp->watch = (struct net_watch){socket, socket_ready};
    tcp_update_watch(tcp);
}

static void tcp_close_link(struct net_link *link)
{
    struct tcp_link *tcp = tcp_link_of(link);
    if (tcp->watch.descriptor >= 0)
        close(tcp->watch.descriptor);
    tcp_free_copies(tcp);
    munmap(tcp, sizeof(*tcp));
}

static void end_streak(struct tcp_endpoint *tcp)
{
    struct tcp_link *link = tcp->in_streak;
    bool was_polled = tcp->streak == STREAK_FOR_POLLING;
    tcp->streak = 0;
    if (was_polled)
        tcp_update_watch(link);
}

// Telling epoll of a packet adds a thirtieth to a round trip, so a link that has all the traffic is
// left to polls alone, until another is used or the endpoint sleeps.
static size_t poll_last_used(struct tcp_endpoint *tcp)
{
    size_t bytes = tcp_receive(tcp->in_streak);
    if (bytes && tcp->streak < STREAK_FOR_POLLING && ++tcp->streak == STREAK_FOR_POLLING)
        tcp_update_watch(tcp->in_streak);
    return bytes;
}

static bool tcp_poll(struct net_endpoint *endpoint)
{
    struct tcp_endpoint *tcp = tcp_endpoint_of(endpoint);
    struct tcp_link *stalled = tcp->stalled;
    tcp->stalled = NULL;
    while (stalled) {
        struct tcp_link *next = stalled->next_stalled;
        tcp_receive(stalled);
        stalled = next;
    }
    if (tcp->in_streak != tcp->last_used) {
        end_streak(tcp);
        tcp->in_streak = tcp->last_used;
    }
    if (!tcp->last_used || tcp->last_used->stalled)
        return false;
    return poll_last_used(tcp) < LONG_READ_BYTES;
}

// Unless `of_notifies`, skips the links that have only RECORD_NOTIFY to acknowledge.
static void send_acknowledgements(struct tcp_endpoint *tcp, bool of_notifies)
{
    struct tcp_link **place = &tcp->ack_due;
    while (*place) {
        struct tcp_link *link = *place;
        uint64_t unacked = link->applied - link->acknowledged;
        if (unacked && unacked == link->unacked_notifies && !of_notifies) {
            place = &link->next_ack_due;
            continue;
        }
        *place = link->next_ack_due;
        link->ack_due = false;
        // A full socket sends its acknowledgement when it drains.
        if (unacked && !link->blocked)
            tcp_flush(&link->link);
    }
}

static void tcp_acknowledge(struct net_endpoint *endpoint)
{
    struct tcp_endpoint *tcp = tcp_endpoint_of(endpoint);
    send_acknowledgements(tcp, ++tcp->rounds % ROUNDS_PER_NOTIFY_ACK == 0);
}

static bool tcp_prepare_to_sleep(struct net_endpoint *endpoint)
{
    struct tcp_endpoint *tcp = tcp_endpoint_of(endpoint);
    send_acknowledgements(tcp, true);
    end_streak(tcp);
    return !tcp->stalled;
}

const struct net_transport tcp_transport = {
    .name = "tcp",
    .start = tcp_start,
    .stop = tcp_stop,
    .register_memory = tcp_register,
    .deregister_memory = tcp_deregister,
    .open_endpoint = tcp_open_endpoint,
    .close_endpoint = tcp_close_endpoint,
    .open_link = tcp_open_link,
    .connect_link = tcp_connect_link,
    .adopt_socket = tcp_adopt_socket,
    .close_link = tcp_close_link,
    .describe_link = tcp_describe_link,
    .write = tcp_write,
    .write_words = tcp_write_words,
    .read = tcp_read,
    .send_am = tcp_send_am,
    .extend_am = tcp_extend_am,
    .notify = tcp_notify,
    .flush = tcp_flush,
    .poll = tcp_poll,
    .acknowledge = tcp_acknowledge,
    .prepare_to_sleep = tcp_prepare_to_sleep,
};
