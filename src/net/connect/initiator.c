// The initiator's side of a handshake: it tries the peer's addresses in turn until one is the peer.
#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/failure.h"
#include "base/settings.h"
#include "net/connect/control.h"
#include "socket/socket.h"

// Long enough for a lost SYN to be sent again.
#define ATTEMPT_TIMEOUT (1500 * MILLISECOND)
#define PAUSE_BETWEEN_ROUNDS (50 * MILLISECOND)

static int choices_for(const struct handshake *handshake, struct socket_address *choices)
{
    int peer = handshake->connection->link->peer;
    return peer_addresses_of(peer, handshake->control->peer_ports[peer], choices);
}

static void give_up(struct handshake *handshake, const char *cause)
{
    struct socket_address choices[MAX_PEER_ADDRESSES];
    int count = choices_for(handshake, choices);
    char tried[MAX_PEER_ADDRESSES * (ADDRESS_TEXT_BYTES + 2)] = "";
    char host[ADDRESS_TEXT_BYTES];
    for (int i = 0, used = 0; i < count; i++)
        used += snprintf(tried + used, sizeof(tried) - (size_t)used, "%s%s", i ? ", " : "",
                         address_host_text(&choices[i], host));
    int peer = handshake->connection->link->peer;
    net_link_failed(
        handshake->connection->link,
        "cannot reach PE %d at %s, port %d: %s; check that it is alive and that no firewall "
        "is in the way, or name the interface with FERRY_TCP_INTERFACE",
        peer, tried, handshake->control->peer_ports[peer], cause);
    handshake_end(handshake);
}

static void try_address(struct handshake *handshake);

// The next attempt starts from the timer, so an epoll event for this socket cannot be taken for
// one of the next.
static void attempt_failed(struct handshake *handshake, const char *cause, bool is_transient)
{
    struct socket_address choices[MAX_PEER_ADDRESSES];
    uint64_t resume_at = clock_now();
    handshake_close_socket(handshake);
    handshake->worth_repeating |= is_transient;
    // Any time beyond the attempt's deadline is time in which one of the PEs did not run, so it
    // does not count.
    handshake->spent += min_size(resume_at - handshake->attempt_began, ATTEMPT_TIMEOUT);
    if (++handshake->attempt >= choices_for(handshake, choices)) {
        if (!handshake->worth_repeating ||
            (double)handshake->spent >= settings.connect_timeout * (double)SECOND) {
            give_up(handshake, cause);
            return;
        }
        handshake->attempt = 0;
        handshake->worth_repeating = false;
        handshake->spent += PAUSE_BETWEEN_ROUNDS;
        resume_at += PAUSE_BETWEEN_ROUNDS;
    }
    handshake->expire = try_address;
    handshake_set_deadline(handshake, resume_at);
}

static void send_ready(struct handshake *handshake)
{
    // If this cannot be sent, the transport finds the socket closed.
    send(handshake->watch.descriptor, "", 1, MSG_NOSIGNAL);
    handshake_finish(handshake);
}

static void receive_answer(struct net_watch *watch, uint32_t events)
{
    (void)events;
    struct handshake *handshake = CONTAINER_OF(watch, struct handshake, watch);
    struct link_answer answer;
    enum challenge_status status = challenge_receive_answer(
        &handshake->challenge, watch->descriptor, handshake->connection->info,
        NET_CONNECTION_INFO_BYTES, &answer, sizeof(answer));
    if (status == CHALLENGE_PENDING)
        return;
    // The wait for this answer does not count towards FERRY_CONNECT_TIMEOUT: the peer was in reach,
    // and it or this PE may have been suspended.
    handshake->attempt_began = clock_now();
    if (status == CHALLENGE_DONE && answer.refused)
        handshake_end(handshake); // the peer's own connection brings the link up
    else if (status == CHALLENGE_DONE)
        handshake_join(handshake, answer.info, send_ready);
    else if (errno == EKEYREJECTED)
        attempt_failed(handshake, "another program answered", false);
    else if (socket_is_cut(errno))
        attempt_failed(handshake, "it fell silent", false);
    else
        attempt_failed(handshake, "it hung up", true);
}

static bool send_hello(struct handshake *handshake)
{
    const struct net_link *link = handshake->connection->link;
    socket_set_user_timeout(handshake->watch.descriptor);
    return challenge_initiate(&handshake->challenge, handshake->watch.descriptor, job.secret,
                              (struct parties){job.pe, link->peer, (uint32_t)link->channel});
}

static void connect_ended(struct net_watch *watch, uint32_t events)
{
    (void)events;
    struct handshake *handshake = CONTAINER_OF(watch, struct handshake, watch);
    int error = socket_end_connect(watch->descriptor);
    if (!error && !send_hello(handshake))
        error = EPIPE;
    if (error) {
        attempt_failed(handshake, strerror(error), error != ECONNREFUSED);
        return;
    }
    // The peer may be stopped or busy for any time, so its answer has no deadline.
    handshake_set_deadline(handshake, 0);
    watch->ready = receive_answer;
    net_watch(handshake->control->endpoint, watch, EPOLLIN);
}

static void connect_expired(struct handshake *handshake)
{
    struct pollfd socket = {handshake->watch.descriptor, POLLOUT, 0};
    if (poll(&socket, 1, 0) == 1)
        connect_ended(&handshake->watch, EPOLLOUT); // connect ended in time, but this PE is late
    else
        attempt_failed(handshake, "no answer", true);
}

static void try_address(struct handshake *handshake)
{
    struct socket_address choices[MAX_PEER_ADDRESSES];
    if (choices_for(handshake, choices) == 0) {
        handshake_end(handshake);
        return;
    }
    handshake->attempt_began = clock_now();
    int socket = socket_begin_connect(&choices[handshake->attempt]);
    if (socket < 0 && is_out_of_descriptors(errno))
        job_fail(STATUS_SYSTEM, NULL, "cannot open a socket: %s; raise `ulimit -n`",
                 strerror(errno));
    if (socket < 0) {
        attempt_failed(handshake, strerror(errno), false);
        return;
    }
    handshake->watch = (struct net_watch){socket, connect_ended};
    net_watch(handshake->control->endpoint, &handshake->watch, EPOLLOUT);
    handshake->expire = connect_expired;
    handshake_set_deadline(handshake, clock_now() + ATTEMPT_TIMEOUT);
}

void control_connect(struct net_control *control, struct connection *connection)
{
    assert(!connection->outgoing && !connection->joined);
    struct handshake *handshake = handshake_begin(control);
    handshake->connection = connection;
    connection->outgoing = handshake;
    try_address(handshake);
}
