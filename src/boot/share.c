// The PEs of a node take turns to send their message to all the others, which connect to fetch it.
// So a PE holds a few sockets at a time, and at most one message is on its way to it.
#include "boot/share.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/failure.h"
#include "base/log.h"
#include "boot/listener.h"
#include "boot/wait.h"

// One byte that counts the descriptors, then the message's bytes, and room for the descriptors.
struct socket_buffers {
    unsigned char count;
    struct iovec data[2];
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(NODE_MESSAGE_DESCRIPTORS * sizeof(int))];
};

static struct key node_key;
static struct listener *listener;
static struct socket_address *addresses; // by local rank

void share_start(const char *call, struct key key)
{
    node_key = key;
    struct socket_address own = address_unnamed();
    if (job.n_local > 1)
        listener = listener_open(call, own, key, job.pe);
    if (listener)
        own = listener_address(listener);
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

static struct msghdr header_for(struct socket_buffers *buffers, const struct node_message *message)
{
    buffers->data[0] = (struct iovec){&buffers->count, 1};
    buffers->data[1] = (struct iovec){message->bytes, message->size};
    return (struct msghdr){.msg_iov = buffers->data,
                           .msg_iovlen = COUNT_OF(buffers->data),
                           .msg_control = buffers->control,
                           .msg_controllen =
                               buffers->count ? CMSG_SPACE(buffers->count * sizeof(int)) : 0};
}

static void fail(int pe)
{
    if (errno == EPERM)
        job_fail(STATUS_SYSTEM, NULL,
                 "PE %d runs as another user, so memory cannot be shared with it; run as one "
                 "user, or set FERRY_DIRECT=0",
                 pe);
    else if (is_out_of_descriptors(errno) || errno == ETOOMANYREFS)
        job_fail(STATUS_SYSTEM, NULL, "cannot share memory with PE %d: %s; raise `ulimit -n`", pe,
                 strerror(errno));
    else
        boot_report_failure(NULL, pe);
}

static void send_message(const struct node_message *message)
{
    struct auth_request request;
    int socket = listener_accept(listener, &request, NO_DEADLINE);
    if (socket < 0) {
        fail(job.pe);
        return;
    }
    struct socket_buffers buffers = {.count = (unsigned char)message->count};
    struct msghdr header = header_for(&buffers, message);
    struct cmsghdr *control = CMSG_FIRSTHDR(&header);
    if (control) {
        control->cmsg_level = SOL_SOCKET;
        control->cmsg_type = SCM_RIGHTS;
        control->cmsg_len = CMSG_LEN(buffers.count * sizeof(int));
        memcpy(CMSG_DATA(control), message->descriptors, buffers.count * sizeof(int));
    }
    // An empty Unix socket takes so short a message whole.
    if (TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL)) < 0)
        fail(request.pe);
    close(socket);
}

// Returns false, with errno set and no descriptor in `message`, unless all of it comes.
static bool read_message(int socket, struct node_message *message)
{
    struct socket_buffers buffers = {.count = NODE_MESSAGE_DESCRIPTORS};
    struct msghdr header = header_for(&buffers, message);
    ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC));
    if (got < 0)
        return false;
    struct cmsghdr *control = CMSG_FIRSTHDR(&header);
    message->count = control ? (int)((control->cmsg_len - CMSG_LEN(0)) / sizeof(int)) : 0;
    if (control)
        memcpy(message->descriptors, CMSG_DATA(control), (size_t)message->count * sizeof(int));
    bool whole = got == (ssize_t)(1 + message->size);
    if (whole && message->count == buffers.count)
        return true;
    node_message_close(message);
    // The kernel drops descriptors that the receiver has no room for.
    errno = whole ? EMFILE : ECONNRESET;
    return false;
}

static void receive_message(int rank, struct node_message *message)
{
    struct auth_request request = {
        .pe = job.pe, .acceptor = job.local_pes[rank], .n_pes = job.n_pes};
    int socket = listener_connect(&addresses[rank], node_key, &request, NO_DEADLINE);
    if (socket < 0 || !boot_await(socket, NO_DEADLINE) || !read_message(socket, message))
        fail(job.local_pes[rank]);
    if (socket >= 0)
        close(socket);
}

void node_message_close(struct node_message *message)
{
    while (message->count > 0)
        close(message->descriptors[--message->count]);
}

void share_from(int rank, const struct node_message *mine, struct node_message *theirs)
{
    int transfers = rank == job.local_rank ? job.n_local - 1 : 1;
    for (; transfers > 0 && !job_has_failed(); transfers--) {
        boot_wait_begin();
        if (rank == job.local_rank)
            send_message(mine);
        else
            receive_message(rank, theirs);
    }
}

void share_message(const struct node_message *mine, node_message_taker *take, void *argument)
{
    assert(addresses && mine->count <= NODE_MESSAGE_DESCRIPTORS);
    struct node_message theirs = {.bytes = mine->size ? must_allocate(1, mine->size) : NULL,
                                  .size = mine->size};
    for (int turn = 0; turn < job.n_local; turn++) {
        share_from(turn, mine, &theirs);
        if (turn != job.local_rank && !job_has_failed())
            take(job.local_pes[turn], &theirs, argument);
        node_message_close(&theirs);
    }
    free(theirs.bytes);
}
