// Counts the library's system calls that polling could make.
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "harness.h"

unsigned system_calls;

int real_epoll_wait(int, struct epoll_event *, int, int) __asm__("__real_epoll_wait");
int counted_epoll_wait(int, struct epoll_event *, int, int) __asm__("__wrap_epoll_wait");
ssize_t real_sendto(int, const void *, size_t, int, const void *,
                    socklen_t) __asm__("__real_sendto");
ssize_t counted_sendto(int, const void *, size_t, int, const void *,
                       socklen_t) __asm__("__wrap_sendto");

int counted_epoll_wait(int epoll, struct epoll_event *events, int count, int timeout)
{
    __atomic_fetch_add(&system_calls, 1, __ATOMIC_RELAXED);
    return real_epoll_wait(epoll, events, count, timeout);
}

ssize_t counted_sendto(int socket, const void *bytes, size_t length, int flags, const void *to,
                       socklen_t to_length)
{
    __atomic_fetch_add(&system_calls, 1, __ATOMIC_RELAXED);
    return real_sendto(socket, bytes, length, flags, to, to_length);
}

// A NIC's completions are in memory. The sockets only bring new links and heartbeats.
CASE(polling_a_nic_seldom_looks_at_sockets)
{
    if (strcmp(net.transport->name, "tcp") == 0)
        return;
    unsigned before = system_calls;
    uint64_t start = clock_now();
    for (int i = 0; i < 20000; i++)
        net_poll(harness.endpoints[0], false);
    CHECK(system_calls - before <= 1 + (clock_now() - start) / (200 * MICROSECOND));
}
