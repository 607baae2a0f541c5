// What every transport's endpoints share: the epoll set, the control socket (connect/control.h) and
// the table of links. The engine opens and closes endpoints on the program's thread. The rest runs
// on whichever thread holds the endpoint's shard.
#include <assert.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/failure.h"
#include "base/log.h"
#include "base/settings.h"
#include "net/connect/control.h"
#include "socket/socket.h"

// While the transport finds its traffic without the epoll set, that is still checked this often.
#define POLLS_PER_EPOLL 4
// With `has_own_queues`, that is also at most once in this time, unless a link is coming up.
#define EPOLL_INTERVAL (250 * MICROSECOND)
#define EVENTS_PER_EPOLL 64
// About how many channels a job has besides those of its created contexts.
#define FIXED_CHANNELS 5

int net_require_descriptor(int descriptor)
{
    if (descriptor < 0)
        job_fail(STATUS_SYSTEM, NULL, "cannot open a descriptor: %s; raise `ulimit -n`",
                 strerror(errno));
    return descriptor;
}

void net_watch(struct net_endpoint *endpoint, struct net_watch *watch, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.ptr = watch};
    if (epoll_ctl(endpoint->epoll, EPOLL_CTL_MOD, watch->descriptor, &event) != 0 &&
        (errno != ENOENT ||
         epoll_ctl(endpoint->epoll, EPOLL_CTL_ADD, watch->descriptor, &event) != 0))
        job_fail(STATUS_SYSTEM, NULL,
                 "cannot watch a descriptor: %s; raise fs.epoll.max_user_watches", strerror(errno));
}

void net_unwatch(struct net_endpoint *endpoint, struct net_watch *watch)
{
    epoll_ctl(endpoint->epoll, EPOLL_CTL_DEL, watch->descriptor, NULL);
}

static int open_timer(void)
{
    return net_require_descriptor(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
}

void net_start_ticks(struct net_endpoint *endpoint, struct net_watch *ticks)
{
    ticks->descriptor = open_timer();
    net_take_tick(ticks);
    net_watch(endpoint, ticks, EPOLLIN);
}

// A tick that is taken late delays the next, so that two are never less than a second apart.
void net_take_tick(struct net_watch *ticks)
{
    timerfd_settime(ticks->descriptor, 0, &(struct itimerspec){.it_value.tv_sec = 1}, NULL);
}

static void open_control(struct net_endpoint *endpoint)
{
    struct net_control *control = must_allocate(1, sizeof(*control));
    endpoint->control = control;
    control->endpoint = endpoint;
    // A job on one machine cannot be reached from the network.
    struct socket_address address = job.n_machines == 1 ? address_loopback(0) : address_any(0);
    control->listener = (struct net_watch){socket_listen(NULL, &address, ""), control_accept};
    address = socket_own_address(control->listener.descriptor);
    control->port = address_port(&address);
    // Linux holds a connection back until its first bytes have come, so that many slow PEs do
    // not reach the limit on unauthenticated peers.
    socket_set_option(control->listener.descriptor, IPPROTO_TCP, TCP_DEFER_ACCEPT, 1);
    control->timer = (struct net_watch){open_timer(), handshake_timer_fired};
    net_watch(endpoint, &control->listener, EPOLLIN);
    net_watch(endpoint, &control->timer, EPOLLIN);
}

// All of this PE's endpoints connect to the same endpoint of a peer: number job.pe % count, which
// holds the peer's links to this PE.
static void exchange_ports(struct net_endpoint **endpoints, int count)
{
    size_t n_pes = (size_t)job.n_pes;
    uint16_t *all = must_allocate((n_pes + 1) * (size_t)count, sizeof(*all));
    uint16_t *mine = all + n_pes * (size_t)count;
    for (int i = 0; i < count; i++)
        mine[i] = endpoints[i]->control->port;
    boot_allgather(mine, (size_t)count * sizeof(*mine), all);

    for (int i = 0; i < count; i++) {
        uint16_t *ports = must_allocate(n_pes, sizeof(*ports));
        for (size_t pe = 0; pe < n_pes; pe++)
            ports[pe] = all[pe * (size_t)count + (size_t)(job.pe % count)];
        endpoints[i]->control->peer_ports = ports;
    }
    free(all);
}

// Each link holds a socket. The usual soft limit of 1024 is there for programs that use select, so
// it stays unless this job could outgrow it.
static void make_room_for_links(void)
{
    struct rlimit limit;
    rlim_t needed = (rlim_t)job.n_pes * (rlim_t)(FIXED_CHANNELS + settings.context_connections);
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || needed <= limit.rlim_cur / 2)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

void net_open_endpoints(struct net_endpoint **endpoints, int count, net_am_handler *handler)
{
    assert(count > 0);
    net.closing = false;
    make_room_for_links();
    peer_addresses_start();
    for (int i = 0; i < count; i++) {
        struct net_endpoint common = {.index = i,
                                      .epoll = net_require_descriptor(epoll_create1(EPOLL_CLOEXEC)),
                                      .handler = handler};
        endpoints[i] = net.transport->open_endpoint(&common);
        open_control(endpoints[i]);
    }
    exchange_ports(endpoints, count);
}

static void close_control(struct net_control *control)
{
    while (control->handshakes)
        handshake_end(control->handshakes);
    handshake_free_ended(control);
    while (control->connections) {
        struct connection *connection = control->connections;
        control->connections = connection->next;
        if (connection->is_dead)
            free(connection->link);
        else
            net.transport->close_link(connection->link);
        free(connection);
    }
    for (int channel = 0; channel < NET_MAX_CHANNELS; channel++)
        free(control->by_channel[channel]);
    close(control->listener.descriptor);
    close(control->timer.descriptor);
    free(control->peer_ports);
    free(control);
}

void net_close_endpoints(struct net_endpoint **endpoints, int count)
{
    for (int i = 0; i < count; i++) {
        int epoll = endpoints[i]->epoll;
        close_control(endpoints[i]->control);
        net.transport->close_endpoint(endpoints[i]);
        close(epoll);
    }
    peer_addresses_stop();
}

struct connection **control_slot(struct net_control *control, int peer, int channel)
{
    assert(peer >= 0 && peer < job.n_pes && channel >= 0 && channel < NET_MAX_CHANNELS);
    if (!control->by_channel[channel])
        control->by_channel[channel] =
            must_allocate((size_t)job.n_pes, sizeof(struct connection *));
    return &control->by_channel[channel][peer];
}

struct connection *control_open_connection(struct net_control *control, int peer, int channel)
{
    struct connection *connection = must_allocate(1, sizeof(*connection));
    struct net_link common = {.endpoint = control->endpoint, .peer = peer, .channel = channel};
    connection->link =
        job_has_failed() ? NULL : net.transport->open_link(&common, connection->info);
    connection->is_dead = !connection->link;
    if (connection->is_dead) {
        common.posted = common.sent = 1;
        connection->link = memcpy(must_allocate(1, sizeof(common)), &common, sizeof(common));
    }
    connection->next = control->connections;
    control->connections = connection;
    control->endpoint->links++;
    return connection;
}

struct net_link *net_dead_link(struct net_endpoint *endpoint, int peer, int channel)
{
    assert(job_has_failed());
    return control_open_connection(endpoint->control, peer, channel)->link;
}

struct net_link *net_link_to(struct net_endpoint *endpoint, int peer, int channel)
{
    struct connection **slot = control_slot(endpoint->control, peer, channel);
    if (!*slot) {
        *slot = control_open_connection(endpoint->control, peer, channel);
        if (!(*slot)->is_dead)
            control_connect(endpoint->control, *slot);
    }
    return (*slot)->link;
}

static void dispatch_events(struct net_endpoint *endpoint)
{
    struct epoll_event events[EVENTS_PER_EPOLL];
    int count = epoll_wait(endpoint->epoll, events, EVENTS_PER_EPOLL, 0);
    for (int i = 0; i < count; i++) {
        struct net_watch *watch = events[i].data.ptr;
        if (watch->ready) // an earlier event may have ended its handshake
            watch->ready(watch, events[i].events);
    }
    handshake_free_ended(endpoint->control);
}

static bool epoll_is_due(struct net_endpoint *endpoint)
{
    if (!endpoint->has_own_queues || endpoint->control->handshakes)
        return true;
    uint64_t now = clock_now();
    if (now < endpoint->epoll_due)
        return false;
    endpoint->epoll_due = now + EPOLL_INTERVAL;
    return true;
}

void net_poll(struct net_endpoint *endpoint, bool woken)
{
    if (woken) {
        dispatch_events(endpoint);
        net.transport->poll(endpoint);
        return;
    }
    uint64_t activity = endpoint->activity;
    bool may_skip = net.transport->poll(endpoint);
    // What has just arrived is answered first, unless something arrives at every poll.
    unsigned period = endpoint->activity == activity ? POLLS_PER_EPOLL : POLLS_PER_EPOLL + 1;
    if (!may_skip || ++endpoint->control->polls >= period) {
        endpoint->control->polls = 0;
        if (epoll_is_due(endpoint))
            dispatch_events(endpoint);
    }
}

void net_link_failed(const struct net_link *link, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    if (net.closing)
        return;
    if (net.on_loss) {
        net.on_loss(link, message);
        return;
    }
    boot_await_first_cause();
    job_fail(STATUS_PEER_LOST, NULL, "%s", message);
}

void net_link_lost(const struct net_link *link, int socket, int error)
{
    char text[CUT_TEXT_BYTES];
    if (socket_is_cut(error))
        net_link_failed(link, "%s", socket_explain_cut(socket, link->peer, text));
    else
        net_link_failed(link,
                        "lost the connection to PE %d: %s; look for an earlier message from it",
                        link->peer, error ? strerror(error) : "it hung up");
}
