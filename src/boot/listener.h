// Wire-up's authenticated connections: a listener that accepts only clients who pass the challenge
// of socket/challenge.h, and the matching connect. The rendezvous and share.c use it, on the
// program's thread. Both ends block, in waits of boot/wait.h.
#pragma once

#include "socket/key.h"
#include "socket/socket.h"

// What a client sends once the listener has proved the key.
struct auth_request {
    uint32_t purpose; // for the user of the listener to define
    int32_t pe;
    int32_t acceptor; // the PE that it means to connect to
    int32_t n_pes;
    struct socket_address address; // of the client's own listener, for PE 0 to pass on
};

struct listener;

// Listens for connections to `pe`, which is this PE. Otherwise the job fails, and this gives NULL.
struct listener *listener_open(const char *call, struct socket_address address, struct key key,
                               int pe);
void listener_close(struct listener *listener);
struct socket_address listener_address(const struct listener *listener);

// Returns the socket of the next client that proves the key, or -1 with ETIMEDOUT or ECANCELED.
// Others are dropped, and delay nobody.
int listener_accept(struct listener *listener, struct auth_request *request, uint64_t deadline);

// Returns a socket once the listener at `address` has accepted this client, or -1 with errno set.
// That is EKEYREJECTED if the other end does not know the key, or is another PE.
int listener_connect(const struct socket_address *address, struct key key,
                     const struct auth_request *request, uint64_t deadline);

// The purpose of a client that has given up, of whose request only `pe` is known too.
#define PURPOSE_WITHDRAW UINT32_MAX

// Leaves such a request with PE 0's listener, and does not wait for it to be accepted. It is only
// the challenge's hello, which proves the key but could be replayed, to no further harm. Returns
// whether it has been sent.
bool listener_withdraw(const struct socket_address *address, struct key key, int pe);
