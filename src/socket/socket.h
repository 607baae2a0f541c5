// Stream sockets, Unix or TCP: listen, accept, connect and their options. Wire-up (src/boot) uses
// blocking sockets, on the program's thread and the failure monitor's. The set-up of links
// (src/net/connect) uses non-blocking ones, on whichever thread runs the engine.
//
// Every connected socket is close-on-exec. A TCP one has TCP_NODELAY, and keepalive that makes it
// fail once it is idle and the peer's machine has been silent for FERRY_LINK_TIMEOUT. A Unix one
// fails with EPERM unless its peer runs as this user. Failures return false or -1, with errno set.
#pragma once

#include <stddef.h>

#include "socket/address.h"
#include "socket/deadline.h"

#define CUT_TEXT_BYTES 256

// Returns a non-blocking listening socket. Without one the job fails, and if the address is taken
// the message ends with `in_use_remedy`.
int socket_listen(const char *call, const struct socket_address *address,
                  const char *in_use_remedy);
// `flags` is SOCK_NONBLOCK or 0, for the new socket. Running out of descriptors fails the job.
int socket_accept(int listener, int flags);

// Returns a blocking socket. A passed deadline fails with ETIMEDOUT.
int socket_connect(const struct socket_address *address, uint64_t deadline);
// The same, but it asks `goes_on` many times a second, and fails with its errno if that says no.
int socket_connect_while(const struct socket_address *address, uint64_t deadline,
                         bool (*goes_on)(void));
// The same in two steps that do not block, for TCP. The first returns a non-blocking socket. Once
// that is writable, the second returns 0 or the errno of the attempt, and leaves the socket open.
int socket_begin_connect(const struct socket_address *address);
int socket_end_connect(int fd);

struct socket_address socket_own_address(int fd);
// Also for a socket that has failed.
struct socket_address socket_peer_address(int fd);

// Sends everything, and raises no SIGPIPE.
bool socket_send(int fd, const void *bytes, size_t length);
// Waits until there is something to read, or the peer has closed.
bool socket_await(int fd, uint64_t deadline);
// For a blocking socket. Fails with ECONNRESET if the peer closes, and ETIMEDOUT at the deadline.
bool socket_receive(int fd, void *bytes, size_t length, uint64_t deadline);

void socket_set_option(int fd, int level, int option, int value);
// Makes a TCP socket also fail once the peer has taken none of its data for FERRY_LINK_TIMEOUT.
void socket_set_user_timeout(int fd);
// Whether a socket's errno means that the network has failed, rather than that the peer has gone.
bool socket_is_cut(int error);
// The message for such a failure of the socket to `pe`.
const char *socket_explain_cut(int fd, int pe, char text[CUT_TEXT_BYTES]);

// Whether an errno means that no more descriptors can be opened.
bool is_out_of_descriptors(int error);
// How a message about that errno ends: with `otherwise`, unless descriptors have run out.
const char *socket_remedy(int error, const char *otherwise);

// Closes without changing errno, and returns -1.
int socket_drop(int fd);
