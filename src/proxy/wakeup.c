#include "proxy/wakeup.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "base/failure.h"
#include "base/log.h"
#include "boot/boot.h"
#include "proxy/engine.h"
#include "proxy/shard.h"

static _Atomic int *peer_wakeup_fds; // by PE, or -1
static bool shared;

static int check_open(int wakeup_fd)
{
    if (wakeup_fd < 0)
        job_fail(STATUS_SYSTEM, NULL, "cannot open a descriptor: %s; raise `ulimit -n`",
                 strerror(errno));
    return wakeup_fd;
}

void wakeups_open(void)
{
    for (struct shard *shard = shards; shard < shards + shard_count; shard++) {
        shard->wakeup_fd = check_open(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
        shard->tick_fd = check_open(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    }
    peer_wakeup_fds = must_allocate((size_t)job.n_pes, sizeof(*peer_wakeup_fds));
    for (int pe = 0; pe < job.n_pes; pe++)
        atomic_init(&peer_wakeup_fds[pe], -1);
    shared = false;
}

static void keep_peer_fd(int pe, int descriptor, void *unused)
{
    (void)unused;
    peer_wakeup_fds[pe] = check_open(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
}

void engine_let_peers_wake_tasks(void)
{
    if (!shared)
        boot_share_descriptor(shards->wakeup_fd, keep_peer_fd, NULL);
    shared = true;
}

void wakeups_close(void)
{
    for (struct shard *shard = shards; shard < shards + shard_count; shard++) {
        close(shard->wakeup_fd);
        close(shard->tick_fd);
    }
    for (int pe = 0; pe < job.n_pes; pe++)
        if (peer_wakeup_fds[pe] >= 0)
            close(peer_wakeup_fds[pe]);
    free((void *)peer_wakeup_fds);
}

void wakeup_first_proxy(int pe)
{
    int wakeup_fd = pe == job.pe ? shards->wakeup_fd : peer_wakeup_fds[pe];
    if (wakeup_fd >= 0)
        eventfd_write(wakeup_fd, 1);
}
