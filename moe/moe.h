// The objects behind ferry_moe_t and ferry_moe_handle_t, which the library's C files share. The
// program's threads use them. libferry's threads only read kernels' reports (status.c).
#pragma once

#include <pthread.h>

#include "driver/stream_order.h"
#include "error.h"
#include "gpu/kernels/readers.h"
#include "shape.h"

// The host's side of a channel.
struct host_channel {
    struct channel channel;
    bool awaits_receive;           // a send half has been queued without its receive
    struct exchange sent;          // the latest exchange
    _Atomic unsigned reports_read; // changes under the lock of the ferry_moe
};

static inline struct order_key order_of(const struct host_channel *channel)
{
    return (struct order_key){ORDER_CHANNEL, (uintptr_t)channel, 0};
}

struct ferry_moe {
    shmem_team_t team;
    struct shape shape;
    struct team_view view; // its tables are in device memory
    char *workspace;
    bool owns_workspace;
    int multiprocessors; // this PE's share of them
    struct member *members;
    struct host_channel *channels;
    uint64_t *words;        // one for each member, for use while setting up
    void *tables;           // the device memory behind `view`
    struct report *reports; // [channels][MAX_REPORTS], as the host sees them
    struct report_reader reader;

    pthread_mutex_t lock; // for the rest, and for emptying reports
    int status;
    char status_message[MESSAGE_BYTES];
    struct ferry_moe_handle *handles;
};

struct ferry_moe_handle {
    struct ferry_moe *moe;
    struct ferry_moe_handle *next;
    int channel;
    struct routing routing;
    // What has been queued so far.
    bool routed;
    bool dispatched;
    bool awaits_receive;
    int count;
    int capacity;
};

// members.c

// Collective: shmem_team_sync, in the name of this thread's call.
void members_sync(const struct ferry_moe *moe);

// Collective: returns the result of this PE, or else of the lowest member that failed.
int members_agree(struct ferry_moe *moe, int result);

// Collective: checks that the shapes match, and fills in `members`.
int members_discover(struct ferry_moe *moe);

// Makes the tables of `view`.
int members_upload(struct ferry_moe *moe);

// status.c

// Until it is stopped, libferry's threads print what kernels report, and keep it for status_take.
void status_start(struct ferry_moe *moe);
void status_stop(struct ferry_moe *moe);

// As ferry_moe_status.
int status_take(struct ferry_moe *moe);
