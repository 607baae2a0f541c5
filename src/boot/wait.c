#include "boot/wait.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/failure.h"
#include "base/wait_limits.h"
#include "boot/monitor.h"

#define CHECK_INTERVAL (50 * MILLISECOND)

static _Thread_local struct {
    uint64_t progressed_at;
    uint64_t check_at;
    enum status ending; // the limit that has been reached
} current;

void boot_wait_begin(void)
{
    boot_wait_note_progress();
    current.check_at = current.progressed_at + CHECK_INTERVAL;
    current.ending = STATUS_OK;
}

void boot_wait_note_progress(void)
{
    current.progressed_at = awake_now();
}

static void check_limits(uint64_t now)
{
    const struct wait_limits *limits = wait_limits();
    current.check_at = now + CHECK_INTERVAL;
    if (limits->is_interrupted && limits->is_interrupted(limits->argument))
        current.ending = STATUS_INTERRUPTED;
    else if (limits->timeout > 0 && now - current.progressed_at >= clock_span(limits->timeout))
        current.ending = STATUS_TIMEOUT;
}

bool boot_wait_goes_on(void)
{
    uint64_t now = awake_now();
    if (!current.ending && !job_has_failed() && now >= current.check_at)
        check_limits(now);
    if (!current.ending && !job_has_failed())
        return true;
    errno = ECANCELED;
    return false;
}

uint64_t boot_wait_next_check(uint64_t deadline)
{
    return earlier(current.check_at, deadline);
}

void boot_give_up(const char *call, const char *awaited)
{
    if (current.ending == STATUS_INTERRUPTED)
        job_fail(STATUS_INTERRUPTED, call, "interrupted while waiting for %s", awaited);
    else if (current.ending == STATUS_TIMEOUT)
        job_fail(STATUS_TIMEOUT, call,
                 "waited %g s for %s; check that every PE runs, or raise the timeout",
                 wait_limits()->timeout, awaited);
}

static bool await_events(int socket, short events, uint64_t deadline)
{
    struct pollfd wanted = {.fd = socket, .events = events};
    while (poll(&wanted, 1, milliseconds_until(boot_wait_next_check(deadline))) <= 0) {
        if (!boot_wait_goes_on())
            return false;
        if (awake_now() >= deadline) {
            errno = ETIMEDOUT;
            return false;
        }
    }
    boot_wait_note_progress();
    return true;
}

bool boot_await(int socket, uint64_t deadline)
{
    return await_events(socket, POLLIN, deadline);
}

// Whether to try again after a transfer that moved nothing.
static bool becomes_ready(int socket, short events)
{
    return errno == EINTR || (errno == EAGAIN && await_events(socket, events, NO_DEADLINE));
}

bool boot_send(int socket, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t sent =
            send(socket, (const char *)bytes + done, length - done, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent < 0 && !becomes_ready(socket, POLLOUT))
            return false;
        done += sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

bool boot_receive(int socket, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = recv(socket, (char *)bytes + done, length - done, MSG_DONTWAIT);
        if (got == 0)
            errno = ECONNRESET;
        if (got <= 0 && !becomes_ready(socket, POLLIN))
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

void boot_report_failure(const char *call, int pe)
{
    if (errno == ECANCELED)
        boot_give_up(call, "the other PEs to make the same call");
    else
        monitor_fail_for_loss(pe);
}
