// The PEs of a node take turns to send their parcel to all the others, which connect to fetch it.
// So a PE holds a few sockets at a time, and at most one parcel is on its way to it.
#include "boot/share.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "boot/listener.h"
#include "boot/monitor.h"

// One byte that counts the descriptors, then the parcel's bytes, and room for the descriptors.
struct parcel_message {
    unsigned char count;
    struct iovec data[2];
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(PARCEL_DESCRIPTORS * sizeof(int))];
};

static struct key node_key;
static struct listener *listener;
static struct socket_address *addresses; // by local rank

void share_start(const char *call, struct key key)
{
    node_key = key;
    struct socket_address own = address_unnamed();
    if (job.n_local > 1) {
        listener = listener_open(call, own, key, job.pe);
        own = listener_address(listener);
    }
    struct socket_address *all = boot_gather(&own, sizeof own);
    addresses = must_allocate((size_t)job.n_local, sizeof *addresses);
    for (int rank = 0; rank < job.n_local; rank++)
        addresses[rank] = all[job.local_pes[rank]];
    free(all);
}

void share_stop(void)
{
    listener_close(listener);
    free(addresses);
    listener = NULL;
    addresses = NULL;
}

static struct msghdr header_for(struct parcel_message *payload, const struct parcel *parcel)
{
    payload->data[0] = (struct iovec){&payload->count, 1};
    payload->data[1] = (struct iovec){parcel->bytes, parcel->size};
    return (struct msghdr){.msg_iov = payload->data,
                           .msg_iovlen = COUNT_OF(payload->data),
                           .msg_control = payload->control,
                           .msg_controllen =
                               payload->count ? CMSG_SPACE(payload->count * sizeof(int)) : 0};
}

static _Noreturn void fail(int pe)
{
    if (errno == EPERM)
        fatal(NULL,
              "PE %d runs as another user, so memory cannot be shared with it; run as one "
              "user, or set FERRY_DIRECT=0",
              pe);
    if (is_out_of_descriptors(errno) || errno == ETOOMANYREFS)
        fatal(NULL, "cannot share memory with PE %d: %s; raise `ulimit -n`", pe, strerror(errno));
    monitor_report_loss(pe);
}

static void send_parcel(const struct parcel *parcel)
{
    struct auth_request request;
    int socket = listener_accept(listener, &request, NO_DEADLINE);
    struct parcel_message payload = {.count = (unsigned char)parcel->count};
    struct msghdr message = header_for(&payload, parcel);
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header) {
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        header->cmsg_len = CMSG_LEN(payload.count * sizeof(int));
        memcpy(CMSG_DATA(header), parcel->descriptors, payload.count * sizeof(int));
    }
    // An empty Unix socket takes so short a message whole.
    if (TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) < 0)
        fail(request.pe);
    close(socket);
}

static void receive_parcel(int rank, struct parcel *parcel)
{
    struct auth_request request = {
        .pe = job.pe, .acceptor = job.local_pes[rank], .n_pes = job.n_pes};
    int socket = listener_connect(&addresses[rank], node_key, &request, NO_DEADLINE);
    if (socket < 0)
        fail(job.local_pes[rank]);
    struct parcel_message payload = {.count = PARCEL_DESCRIPTORS};
    struct msghdr message = header_for(&payload, parcel);
    ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    bool whole = got == (ssize_t)(1 + parcel->size);
    struct cmsghdr *header = whole ? CMSG_FIRSTHDR(&message) : NULL;
    parcel->count = header ? (int)((header->cmsg_len - CMSG_LEN(0)) / sizeof(int)) : 0;
    if (!whole || parcel->count != payload.count) {
        // The kernel drops descriptors that the receiver has no room for.
        if (got >= 0)
            errno = whole ? EMFILE : ECONNRESET;
        fail(job.local_pes[rank]);
    }
    close(socket);
    if (header)
        memcpy(parcel->descriptors, CMSG_DATA(header), payload.count * sizeof(int));
}

void parcel_close(struct parcel *parcel)
{
    while (parcel->count > 0)
        close(parcel->descriptors[--parcel->count]);
}

void share_parcel(const struct parcel *mine, parcel_taker *take, void *argument)
{
    assert(addresses && mine->count <= PARCEL_DESCRIPTORS);
    struct parcel theirs = {.bytes = mine->size ? must_allocate(1, mine->size) : NULL,
                            .size = mine->size};
    for (int turn = 0; turn < job.n_local; turn++) {
        if (turn == job.local_rank) {
            for (int others = 1; others < job.n_local; others++)
                send_parcel(mine);
            continue;
        }
        receive_parcel(turn, &theirs);
        take(job.local_pes[turn], &theirs, argument);
        parcel_close(&theirs);
    }
    free(theirs.bytes);
}
