// A transfer is a send or receive under way, and its handle is the user's request. This is their
// table, for the rest of src/msg. All but msg_describe_pattern needs the message lock (progress.h).
#pragma once

#include <sys/queue.h>

#include "msg/msg.h"
#include "msg/ring.h"

#define MAX_TRANSFERS (1 << 18)

enum transfer_state {
    TRANSFER_FREE,
    SEND_QUEUED,  // its receiver has no room or credit for it yet
    SEND_OFFERED, // its receiver has yet to release it
    SEND_TO_MANY, // a team send: the parent of one send to each member
    RECEIVE_POSTED,
    RECEIVE_MATCHED, // its payload has yet to come
    SEND_FINISHED,
    RECEIVE_FINISHED
};

struct transfer {
    TAILQ_ENTRY(transfer) link;
    uint64_t handle; // later transfers have higher ones
    enum transfer_state state;
    enum msg_progress progress;
    int pe;
    bool has_request; // or else it is part of a team send, or a receive that drops its message
    struct msg_buffer buffer;
    // What a send announces. A receive has only the tag and the context until it is matched, and
    // then a `length` whatever the kind.
    struct record message;

    struct transfer *parent; // the SEND_TO_MANY that a send is part of, or NULL
    size_t parts_left;       // the unfinished sends of a SEND_TO_MANY

    struct transfer_list *posted_in; // the list of a RECEIVE_POSTED

    size_t asked; // bytes that a matched receive has asked for
};

TAILQ_HEAD(transfer_list, transfer);

void transfers_start(void);
void transfers_stop(void);

// Makes sure that so many can be opened, which fails at MAX_TRANSFERS.
enum status transfers_reserve(const char *call, size_t count);
struct transfer *transfer_open(enum transfer_state state, const struct msg_buffer *buffer,
                               const struct msg_envelope *envelope, enum msg_progress progress);
// Gives a transfer that is on no list its final state. One that has no request is closed at once.
// Any other stays open until its request is waited for.
void transfer_finish(struct transfer *transfer, enum transfer_state state);
void transfer_close(struct transfer *transfer);

// The open transfer of a request, or else NULL and a status_message.
struct transfer *transfer_find(const char *call, uint64_t handle);

// The number by which a peer knows it, and back. NULL for a number that no transfer has had.
uint32_t transfer_number(const struct transfer *transfer);
struct transfer *transfer_numbered(uint32_t number);

// How many unfinished transfers have MSG_BACKGROUND.
size_t transfers_in_background(void);

// The bytes that a matched receive stores.
static inline size_t transfer_stored(const struct transfer *receive)
{
    return min_size(receive->message.length, receive->buffer.length);
}

// For hang reports: these say what an unfinished transfer, or a receive or probe, waits for. The
// first needs the lock only for a SEND_TO_MANY, and otherwise takes a copy too.
void transfer_describe(const struct transfer *transfer, char *text, size_t size);
void msg_describe_pattern(uint64_t context, int tag, int pe, char *text, size_t size);
