// How links come up, for every transport. Each endpoint listens on a TCP socket, its control
// socket. The first use of a link connects to the peer's (initiator.c), which accepts (acceptor.c).
// Only this folder and net/endpoint.c use this header, on whichever thread uses the endpoint.
// Nothing blocks.
//
// A handshake is the challenge of socket/challenge.h under the job's secret, with the channel as
// its purpose. The request is the initiator's connection info (for verbs, its queue pairs'
// addresses), and the answer is the acceptor's. The initiator then sends one byte to say that it is
// ready, and the socket goes to the transport. Each side speaks only once its own end is connected,
// however long that takes, so nothing is sent to an end that cannot receive. When two PEs connect
// to each other at once, the lower PE's connection is kept.
#pragma once

#include "boot/boot.h"
#include "net/connect/peer_addresses.h"
#include "net/net.h"
#include "socket/challenge.h"

struct link_answer {
    uint64_t refused; // the acceptor keeps its own connection instead
    uint8_t info[NET_CONNECTION_INFO_BYTES];
};

_Static_assert(sizeof(struct link_answer) <= CHALLENGE_BODY_MAX, "an answer is one message");

// A link and how far it has come.
struct connection {
    struct net_link *link;
    struct connection *next;
    struct handshake *outgoing; // this side's own attempt, while it is under way
    bool is_dead;               // the link is a net_dead_link
    bool joined;                // the transport has the peer's info, or is about to
    _Alignas(8) uint8_t info[NET_CONNECTION_INFO_BYTES];
};

// A socket that is not yet a link's.
struct handshake {
    struct net_watch watch;
    struct net_control *control;
    struct handshake *next;
    struct connection *connection;               // NULL until an initiator has proved the secret
    uint64_t deadline;                           // 0 for none
    void (*expire)(struct handshake *handshake); // runs at the deadline
    struct challenge challenge;

    // While the transport connects this end: see join.c.
    void (*joined)(struct handshake *handshake); // the next step, or NULL at other times
    struct net_watch prepared;                   // `ready` is NULL until it is this one's turn
    _Alignas(8) uint8_t peer_info[NET_CONNECTION_INFO_BYTES];

    // An initiator's way through the peer's addresses.
    int attempt; // the index of the address
    uint64_t attempt_began;
    uint64_t spent;       // on attempts that have failed
    bool worth_repeating; // something in this round of addresses may yet answer
};

// An endpoint's control socket, its handshakes and its links.
struct net_control {
    struct net_endpoint *endpoint;
    struct net_watch listener;
    struct net_watch timer;
    uint16_t port;
    uint16_t *peer_ports;                             // by PE
    struct connection **by_channel[NET_MAX_CHANNELS]; // each by PE, made on first use
    struct connection *connections;
    struct handshake *handshakes; // newest first
    int preparing;                // how many of them have their turn in join.c
    struct handshake *ended;      // to be freed once no epoll event can name them
    unsigned polls;
};

// The table's entry for a link, which holds NULL until that has been opened.
struct connection **control_slot(struct net_control *control, int peer, int channel);
// The connection `is_dead` if the job has failed.
struct connection *control_open_connection(struct net_control *control, int peer, int channel);
// Runs when the control socket is readable.
void control_accept(struct net_watch *listener, uint32_t events);
// Begins the handshake of a connection that has just been opened.
void control_connect(struct net_control *control, struct connection *connection);

struct handshake *handshake_begin(struct net_control *control);
// Connects this end of the link, and then calls `joined`, at once or in a later poll.
void handshake_join(struct handshake *handshake, const void *peer_info,
                    void (*joined)(struct handshake *handshake));
void handshake_close_socket(struct handshake *handshake);
// Closes the socket. The handshake stays allocated until handshake_free_ended.
void handshake_end(struct handshake *handshake);
// Gives the socket to the link, which is then up.
void handshake_finish(struct handshake *handshake);
void handshake_set_deadline(struct handshake *handshake, uint64_t deadline);
void handshake_timer_fired(struct net_watch *timer, uint32_t events);
void handshake_free_ended(struct net_control *control);
