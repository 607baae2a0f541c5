// The acceptor's side of a handshake.
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/log.h"
#include "boot/stream.h"
#include "net/control.h"

// A caller that has proved nothing gets this much time and room. A real PE that is dropped dials
// again.
#define STRANGER_PATIENCE (3 * SECOND)
#define MAX_STRANGERS 64

static void hear_ready(struct net_watch *watch, uint32_t events)
{
    (void)events;
    struct handshake *handshake = CONTAINER_OF(watch, struct handshake, watch);
    char ready;
    ssize_t got = recv(watch->descriptor, &ready, 1, 0);
    if (got == 1) {
        handshake_finish(handshake);
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        net_link_lost(handshake->connection->link, watch->descriptor, got == 0 ? 0 : errno);
        handshake_end(handshake);
    }
}

// Returns the connection that the call is to become, or NULL if this side's own call stands.
static struct connection *connection_for_call(struct net_control *control, int peer, int lane)
{
    // A link to this PE itself has two ends. This one only serves, so nobody looks it up.
    if (peer == job.pe)
        return control_open_connection(control, peer, lane);

    struct connection **slot = control_slot(control, peer, lane);
    if (!*slot)
        *slot = control_open_connection(control, peer, lane);
    else if ((*slot)->joined || job.pe < peer)
        return NULL;
    if ((*slot)->dial)
        handshake_end((*slot)->dial);
    return *slot;
}

static void answer(struct handshake *handshake)
{
    const struct introduction *hello = &handshake->heard;
    struct connection *connection =
        connection_for_call(handshake->control, (int)hello->pe, hello->lane);
    if (connection) {
        net.transport->connect_link(connection->link, hello->greeting);
        connection->joined = true;
    }
    // If this cannot be sent, hear_ready finds the socket closed.
    handshake_speak(handshake, ROLE_ACCEPTOR, connection);
    if (!connection) {
        handshake_end(handshake);
        return;
    }
    handshake->connection = connection;
    handshake->watch.ready = hear_ready;
    handshake_set_deadline(handshake, 0);
}

static void hear_hello(struct net_watch *watch, uint32_t events)
{
    (void)events;
    struct handshake *handshake = CONTAINER_OF(watch, struct handshake, watch);
    enum hearing hearing = handshake_listen(handshake, ROLE_DIALLER);
    if (hearing == HEARD_PART)
        return;
    const struct introduction *hello = &handshake->heard;
    if (hearing == HEARD_ALL && hello->pe < (uint32_t)job.n_pes && hello->lane < NET_MAX_LANES)
        answer(handshake);
    else
        handshake_end(handshake);
}

static void make_room_for_stranger(struct net_control *control)
{
    struct handshake *oldest = NULL;
    int strangers = 0;
    for (struct handshake *each = control->handshakes; each; each = each->next) {
        if (!each->connection) {
            oldest = each;
            strangers++;
        }
    }
    if (strangers >= MAX_STRANGERS)
        handshake_end(oldest);
}

// Takes one caller at a time, so that a flood of them cannot keep the engine from its work.
void control_accept(struct net_watch *listener, uint32_t events)
{
    struct net_control *control = CONTAINER_OF(listener, struct net_control, listener);
    int socket = accept4(listener->descriptor, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0) {
        if (is_out_of_descriptors(errno))
            fatal(NULL, "cannot accept a peer's connection: %s; raise `ulimit -n`",
                  strerror(errno));
        return;
    }
    make_room_for_stranger(control);
    struct handshake *handshake = handshake_begin(control);
    handshake->watch = (struct net_watch){socket, hear_hello};
    handshake->expire = handshake_end;
    net_watch(control->endpoint, &handshake->watch, EPOLLIN);
    handshake_set_deadline(handshake, clock_now() + STRANGER_PATIENCE);
    hear_hello(&handshake->watch, events);
}
