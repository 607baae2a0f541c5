// Wakes a node peer's endpoint, with a datagram to a Unix socket that the kernel has named. An
// eventfd would have to be passed between all pairs of PEs, and kept open by each. Any thread may
// call this.
#include <arpa/inet.h>
#include <errno.h>
#include <linux/filter.h>
#include <string.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/failure.h"
#include "base/log.h"
#include "net/node/queue.h"
#include "socket/key.h"
#include "socket/socket.h"

// Such a name is a zero byte, and then this many digits.
#define NAME_DIGITS 5
#define DATAGRAMS_PER_DRAIN 16

static int open_socket(void)
{
    descriptors_reserve_standard();
    return net_require_descriptor(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

// Any user of the machine can send to the socket, and could keep the proxy on the program's core.
// So the kernel drops what does not hold the secret. One that has no socket filters lets all
// through, which still only causes polls, as no datagram's content is ever read.
static void admit_only(int socket, uint64_t secret)
{
    uint32_t halves[2];
    memcpy(halves, &secret, sizeof(halves));
    struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ntohl(halves[0]), 0, 3),
                                  BPF_STMT(BPF_LD | BPF_W | BPF_ABS, sizeof(halves[0])),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ntohl(halves[1]), 0, 1),
                                  BPF_STMT(BPF_RET | BPF_K, sizeof(secret)),
                                  BPF_STMT(BPF_RET | BPF_K, 0)};
    struct sock_fprog filter = {COUNT_OF(steps), steps};
    setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter));
}

int wakeup_socket_open(struct mailbox *own)
{
    int socket = open_socket();
    random_fill(&own->secret, sizeof(own->secret));
    admit_only(socket, own->secret);
    struct socket_address address = address_unnamed();
    if (bind(socket, &address.any, address.length) != 0)
        job_fail(STATUS_SYSTEM, NULL, "cannot listen for node peers: %s", strerror(errno));
    address = socket_own_address(socket);
    uint64_t name = 0;
    memcpy(&name, address.local.name + 1, NAME_DIGITS);
    own->socket_name = name;
    return socket;
}

void wakeup_socket_drain(int socket)
{
    for (int i = 0; i < DATAGRAMS_PER_DRAIN && recv(socket, NULL, 0, 0) == 0; i++)
        continue;
}

// Returns 0 or an errno.
static int send_datagram(int socket, uint64_t name, uint64_t secret)
{
    struct socket_address address = address_unnamed();
    memcpy(address.local.name + 1, &name, NAME_DIGITS);
    address.length += 1 + NAME_DIGITS;
    ssize_t sent =
        sendto(socket, &secret, sizeof(secret), MSG_NOSIGNAL, &address.any, address.length);
    return sent < 0 ? errno : 0;
}

void wakeup_send(const struct node_endpoint *from, const struct mailbox *to)
{
    uint64_t name = to->socket_name;
    if (!name)
        return; // it has yet to open, and then polls
    int error = send_datagram(from->wakeups.descriptor, name, to->secret);
    // Either the receiver's queue is full, which wakes it too, or this socket's buffer is full of
    // what stopped peers have not taken.
    if (error == EAGAIN) {
        int fresh = open_socket();
        error = send_datagram(fresh, name, to->secret);
        close(fresh);
    }
    // The failure monitor reports a peer that has gone.
    if (error && error != EAGAIN && error != ECONNREFUSED)
        job_fail(STATUS_SYSTEM, NULL, "cannot wake a node peer: %s", strerror(error));
}
