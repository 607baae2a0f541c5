// The acceptor's side of a handshake.
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/failure.h"
#include "net/connect/control.h"
#include "socket/socket.h"

// An unauthenticated peer gets this long for its hello, and at most this many that look alike are
// kept. A real PE that is dropped connects again.
#define HELLO_TIMEOUT (3 * SECOND)
#define MAX_UNAUTHENTICATED 64

// The last step: the initiator's one byte.
static void receive_ready(struct net_watch *watch, uint32_t events)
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

// Returns the connection for an authenticated request, or NULL if this side keeps its own.
static struct connection *connection_to_accept(struct net_control *control, int peer, int channel)
{
    // A link to this PE itself has two ends. This one only serves, so nobody looks it up.
    if (peer == job.pe)
        return control_open_connection(control, peer, channel);

    struct connection **slot = control_slot(control, peer, channel);
    if (!*slot)
        *slot = control_open_connection(control, peer, channel);
    else if ((*slot)->joined || job.pe < peer)
        return NULL;
    if ((*slot)->outgoing)
        handshake_end((*slot)->outgoing);
    return *slot;
}

static void send_answer(struct handshake *handshake)
{
    struct link_answer answer = {.refused = !handshake->connection};
    if (handshake->connection)
        memcpy(answer.info, handshake->connection->info, sizeof(answer.info));
    // If this cannot be sent, receive_ready finds the socket closed.
    challenge_answer(&handshake->challenge, handshake->watch.descriptor, &answer, sizeof(answer));
    handshake->watch.ready = receive_ready;
}

static void accept_request(struct handshake *handshake, const void *peer_info)
{
    struct parties parties = handshake->challenge.parties;
    handshake->connection =
        connection_to_accept(handshake->control, parties.initiator, (int)parties.purpose);
    if (job_has_failed()) {
        handshake_end(handshake);
    } else if (handshake->connection) {
        handshake_join(handshake, peer_info, send_answer);
    } else {
        send_answer(handshake);
        handshake_end(handshake);
    }
}

static bool look_alike(const struct challenge *a, const struct challenge *b)
{
    return a->step == b->step && memcmp(&a->parties, &b->parties, sizeof(a->parties)) == 0;
}

// Limits unauthenticated peers by group. Those that have sent no hello are one group, and so are
// those with a hello for the same link, which could all be replays. So any number of real PEs can
// be in their handshakes at once.
static void make_room_for(struct handshake *newcomer)
{
    struct handshake *oldest = NULL;
    int others = 0;
    for (struct handshake *each = newcomer->control->handshakes; each; each = each->next) {
        if (each != newcomer && !each->connection &&
            look_alike(&each->challenge, &newcomer->challenge)) {
            oldest = each;
            others++;
        }
    }
    if (others >= MAX_UNAUTHENTICATED)
        handshake_end(oldest);
}

static bool names_a_link(struct parties parties)
{
    return parties.initiator >= 0 && parties.initiator < job.n_pes &&
           parties.purpose < NET_MAX_CHANNELS;
}

static void receive_request(struct net_watch *watch, uint32_t events)
{
    (void)events;
    struct handshake *handshake = CONTAINER_OF(watch, struct handshake, watch);
    struct challenge *challenge = &handshake->challenge;
    enum challenge_step step = challenge->step;
    _Alignas(8) uint8_t info[NET_CONNECTION_INFO_BYTES];
    enum challenge_status status =
        challenge_receive_request(challenge, watch->descriptor, info, sizeof(info));
    if (status == CHALLENGE_FAILED || !names_a_link(challenge->parties)) {
        handshake_end(handshake);
    } else if (status == CHALLENGE_DONE) {
        accept_request(handshake, info);
    } else if (challenge->step != step) {
        // A PE that has sent its hello may be stopped or busy for any time.
        handshake_set_deadline(handshake, 0);
        make_room_for(handshake);
    }
}

// Accepts one connection at a time, so that a flood of them cannot keep the engine from its work.
void control_accept(struct net_watch *listener, uint32_t events)
{
    struct net_control *control = CONTAINER_OF(listener, struct net_control, listener);
    int socket = socket_accept(listener->descriptor, SOCK_NONBLOCK);
    if (socket < 0)
        return;
    socket_set_user_timeout(socket);
    struct handshake *handshake = handshake_begin(control);
    handshake->watch = (struct net_watch){socket, receive_request};
    handshake->expire = handshake_end;
    challenge_expect(&handshake->challenge, job.secret, job.pe);
    make_room_for(handshake);
    net_watch(control->endpoint, &handshake->watch, EPOLLIN);
    handshake_set_deadline(handshake, clock_now() + HELLO_TIMEOUT);
    receive_request(&handshake->watch, events);
}
