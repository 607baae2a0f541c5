#include "socket/socket.h"

#include <assert.h>
#include <errno.h>
#include <math.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/failure.h"
#include "base/settings.h"

#define MAX_KEEPALIVE_PROBES 30
#define CONNECT_SLICE (20 * MILLISECOND)

// A listener of both families sees IPv4 peers under IPv4-mapped IPv6 addresses, to which a machine
// without IPv6 cannot connect.
static struct socket_address unmapped(struct socket_address address)
{
    if (address.any.sa_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&address.v6.sin6_addr))
        return address;
    struct socket_address plain = address_loopback(address_port(&address));
    memcpy(&plain.v4.sin_addr, &address.v6.sin6_addr.s6_addr[12], sizeof plain.v4.sin_addr);
    return plain;
}

struct socket_address socket_own_address(int fd)
{
    struct socket_address address = {.length = offsetof(struct socket_address, length)};
    getsockname(fd, &address.any, &address.length);
    return unmapped(address);
}

// getpeername forgets the peer of a socket that has failed. SO_PEERNAME does not, but it rejects a
// length above the address's own, which for IP is the length that getsockname gives.
struct socket_address socket_peer_address(int fd)
{
    struct socket_address address = {.length = offsetof(struct socket_address, length)};
    if (getpeername(fd, &address.any, &address.length) < 0 &&
        getsockname(fd, &address.any, &address.length) == 0)
        getsockopt(fd, SOL_SOCKET, SO_PEERNAME, &address.any, &address.length);
    return unmapped(address);
}

bool is_out_of_descriptors(int error)
{
    return error == EMFILE || error == ENFILE;
}

const char *socket_remedy(int error, const char *otherwise)
{
    return is_out_of_descriptors(error) ? "; raise `ulimit -n`" : otherwise;
}

int socket_drop(int fd)
{
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

void socket_set_option(int fd, int level, int option, int value)
{
    setsockopt(fd, level, option, &value, sizeof value);
}

// The peer's kernel answers keepalive probes even for a process that is stopped. The second half of
// FERRY_LINK_TIMEOUT gets as many as fit, so that a few lost packets do not end the job.
static void keep_alive(int fd)
{
    int seconds = (int)ceil(settings.link_timeout);
    int probes = (int)min_size((size_t)seconds / 2, MAX_KEEPALIVE_PROBES);
    int interval = seconds / 2 / probes;
    socket_set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, seconds - probes * interval);
    socket_set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, interval);
    socket_set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, probes);
    socket_set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void socket_set_user_timeout(int fd)
{
    socket_set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, (int)(settings.link_timeout * 1000));
}

// After a timeout, the kernel reports the last routing error if there was one.
bool socket_is_cut(int error)
{
    return error == ETIMEDOUT || error == EHOSTUNREACH || error == ENETUNREACH ||
           error == EHOSTDOWN || error == ENETDOWN;
}

const char *socket_explain_cut(int fd, int pe, char text[CUT_TEXT_BYTES])
{
    char where[ADDRESS_TEXT_BYTES];
    struct socket_address peer = socket_peer_address(fd);
    snprintf(text, CUT_TEXT_BYTES,
             "the link to PE %d (%s) is cut: nothing has come through for %g s; check that "
             "machine and the network, or raise FERRY_LINK_TIMEOUT",
             pe, address_text(&peer, where), settings.link_timeout);
    return text;
}

// Sets a connected socket's options. Returns 0, or EPERM for a Unix peer of another user.
static int prepare(int fd)
{
    if (socket_own_address(fd).any.sa_family != AF_UNIX) {
        socket_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
        keep_alive(fd);
        return 0;
    }
    struct ucred peer;
    socklen_t length = sizeof peer;
    bool is_known = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0;
    return is_known && peer.uid == geteuid() ? 0 : EPERM;
}

// Returns the socket if there is no error. Otherwise closes it and sets errno.
static int unless_failed(int fd, int error)
{
    if (!error)
        return fd;
    errno = error;
    return socket_drop(fd);
}

// With SO_REUSEADDR, a port that a closed socket leaves in TIME_WAIT does not keep a later job from
// listening there.
static int open_socket(const struct socket_address *address, int flags)
{
    descriptors_reserve_standard();
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    if (fd >= 0)
        socket_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    return fd;
}

int socket_listen(const char *call, const struct socket_address *address, const char *in_use_remedy)
{
    int fd = open_socket(address, SOCK_NONBLOCK);
    if (fd >= 0 && address->any.sa_family == AF_INET6)
        socket_set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    // The kernel cuts the backlog to net.core.somaxconn.
    if (fd >= 0 && bind(fd, &address->any, address->length) == 0 && listen(fd, INT32_MAX) == 0)
        return fd;
    int error = errno;
    char text[ADDRESS_TEXT_BYTES];
    const char *remedy = error == EADDRNOTAVAIL ? "; bring the loopback interface up" : "";
    job_fail(STATUS_SYSTEM, call, "cannot listen on %s: %s%s", address_text(address, text),
             strerror(error), error == EADDRINUSE ? in_use_remedy : socket_remedy(error, remedy));
    return fd < 0 ? -1 : socket_drop(fd);
}

int socket_accept(int listener, int flags)
{
    descriptors_reserve_standard();
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | flags);
    if (fd < 0 && is_out_of_descriptors(errno))
        job_fail(STATUS_SYSTEM, NULL, "cannot accept a connection: %s; raise `ulimit -n`",
                 strerror(errno));
    return fd < 0 ? -1 : unless_failed(fd, prepare(fd));
}

// The last step of either kind of connect. Returns 0 or an errno. A TCP socket that connects to an
// unused port of its own machine may be given that very port, and so connect to itself.
static int check_connected(int fd)
{
    struct socket_address own = socket_own_address(fd);
    struct socket_address peer = socket_peer_address(fd);
    bool is_itself = address_same_host(&own, &peer) && address_port(&own) == address_port(&peer);
    return is_itself ? ECONNREFUSED : prepare(fd);
}

int socket_begin_connect(const struct socket_address *address)
{
    assert(address->any.sa_family != AF_UNIX);
    int fd = open_socket(address, SOCK_NONBLOCK);
    if (fd >= 0 && connect(fd, &address->any, address->length) < 0 && errno != EINPROGRESS)
        return socket_drop(fd);
    return fd;
}

int socket_end_connect(int fd)
{
    int error = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return error ? error : check_connected(fd);
}

// SO_SNDTIMEO limits a blocking connect too.
static void limit_sends(int fd, uint64_t deadline)
{
    int wait = deadline == NO_DEADLINE ? 0 : milliseconds_until(deadline) | 1; // 0 is no limit
    struct timeval limit = {wait / 1000, wait % 1000 * 1000L};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

// A blocking connect that is called again goes on waiting for the same attempt.
static bool is_still_connecting(int error)
{
    return error == EINPROGRESS || error == EALREADY || error == EAGAIN || error == EINTR;
}

// This blocks in connect, as poll cannot wait for room in a Unix listener's backlog.
int socket_connect_while(const struct socket_address *address, uint64_t deadline,
                         bool (*goes_on)(void))
{
    int fd = open_socket(address, 0);
    if (fd < 0)
        return -1;
    int error = 0;
    do {
        if (goes_on && !goes_on())
            return socket_drop(fd);
        limit_sends(fd, earlier(deadline, awake_now() + CONNECT_SLICE));
        error = connect(fd, &address->any, address->length) < 0 ? errno : 0;
    } while (is_still_connecting(error) && awake_now() < deadline);
    if (error && error != EISCONN)
        return unless_failed(fd, is_still_connecting(error) ? ETIMEDOUT : error);
    limit_sends(fd, NO_DEADLINE);
    return unless_failed(fd, check_connected(fd));
}

int socket_connect(const struct socket_address *address, uint64_t deadline)
{
    return socket_connect_while(address, deadline, NULL);
}

bool socket_send(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t sent = send(fd, (const char *)bytes + done, length - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

bool socket_await(int fd, uint64_t deadline)
{
    struct pollfd input = {.fd = fd, .events = POLLIN};
    while (poll(&input, 1, milliseconds_until(deadline)) <= 0) {
        if (awake_now() >= deadline) {
            errno = ETIMEDOUT;
            return false;
        }
    }
    return true;
}

bool socket_receive(int fd, void *bytes, size_t length, uint64_t deadline)
{
    for (size_t done = 0; done < length;) {
        if (deadline != NO_DEADLINE && !socket_await(fd, deadline))
            return false;
        ssize_t got = recv(fd, (char *)bytes + done, length - done, 0);
        if (got == 0)
            errno = ECONNRESET;
        if (got <= 0 && errno != EINTR)
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}
