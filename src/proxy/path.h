// A path is the engine's side of a link: it turns offsets into keys, and keeps operations in the
// order that fences ask for. Everything here runs under the shard's lock.
#pragma once

#include "heap/atomic.h"
#include "heap/keys.h"
#include "heap/segment.h"
#include "proxy/message.h"

enum operation_order {
    ORDER_ANY,
    ORDER_THIS, // this operation takes effect after the path's earlier ones
    ORDER_FENCE // so do all that follow it
};

// What is left to do of a put, a get or an atomic.
struct operation {
    enum request_kind kind;
    enum operation_order order;
    struct symmetric remote;
    size_t length;
    char *local; // a put's source, a get's destination, or where an atomic's old value goes
    // The registered segment that holds `local`, if the transport is to use it in place.
    const struct segment *local_segment;
    struct atomic_op atomic;
};

struct path {
    struct net_link *link;
    uint64_t latest[NET_KINDS]; // link->posted after the latest operation of each kind
    uint64_t held[NET_KINDS];   // operations of each kind wait until link->completed reaches this
    // The last fence that the path has taken into account, of host threads and of rings.
    uint64_t host_epoch;
    uint64_t ring_epoch;

    // Kernels' commands that the link has refused, in order.
    struct deferred *backlog;
    struct deferred **backlog_end;
    bool from_rings; // holds kernels' commands that have not been sent

    bool active; // on the shard's list of paths with work outstanding
    struct path *next_active;
    // In the shard's quiet clock: what was posted before `complete_before` is complete, and so is
    // what was posted before `checkpoint_time` once link->completed reaches `checkpoint`.
    uint64_t complete_before;
    uint64_t checkpoint_time;
    uint64_t checkpoint;
};

// Makes operations of `kind`, or with NET_KINDS all, wait for those posted that they could
// overtake.
void path_hold(struct path *path, enum net_kind kind);

// Post as much as the link takes, and return whether that was all.
bool path_post_rest(struct path *path, struct operation *operation, enum net_kind kind);
bool path_post_nic_atomic(struct path *path, const struct operation *operation);

ALWAYS_INLINE enum net_kind operation_net_kind(const struct operation *operation)
{
    const struct segment *segment = operation->remote.segment;
    if (operation->kind != REQUEST_ATOMIC) {
        if (unlikely(segment->relayed))
            return NET_CALL;
        return operation->kind == REQUEST_PUT ? NET_WRITE : NET_READ;
    }
    enum ferry_atomic kind = operation->atomic.kind;
    bool nic_has_it = operation->atomic.width == sizeof(uint64_t) &&
                      (kind == FERRY_ATOMIC_LOAD || kind == FERRY_ATOMIC_ADD ||
                       kind == FERRY_ATOMIC_COMPARE_SWAP);
    return unlikely(segment->domain == DOMAIN_NIC) && nic_has_it ? NET_ATOMIC : NET_CALL;
}

ALWAYS_INLINE bool path_post_atomic_call(struct path *path, const struct operation *operation)
{
    const struct atomic_op *op = &operation->atomic;
    struct message message = {.kind = REQUEST_ATOMIC,
                              .atomic = (uint8_t)op->kind,
                              .width = (uint8_t)op->width,
                              .segment = operation->remote.segment->id,
                              .offset = operation->remote.offset,
                              .operand = op->operand,
                              .comparand = op->comparand};
    bool compares = op->kind == FERRY_ATOMIC_COMPARE_SWAP;
    struct net_call call = {.header = &message,
                            .header_length = compares ? sizeof(message) : MESSAGE_ATOMIC_BYTES,
                            .reply = operation->local,
                            .reply_length = operation->local ? op->width : 0};
    return net.transport->call(path->link, &call);
}

ALWAYS_INLINE bool operation_advance(struct operation *operation, size_t bytes)
{
    operation->remote.offset += bytes;
    operation->local += bytes;
    operation->length -= bytes;
    return operation->length == 0;
}

// The remote side of the next piece of a write or a read: it ends at the edge of a chunk.
ALWAYS_INLINE struct net_transfer path_next_piece(const struct path *path,
                                                  const struct operation *operation)
{
    size_t offset = operation->remote.offset;
    const struct key_chunk *chunk = key_table_find(operation->remote.segment->keys, offset);
    return (struct net_transfer){.key = &chunk->keys[path->link->peer],
                                 .offset = offset - chunk->start,
                                 .local = operation->local,
                                 .length = min_size(operation->length, chunk->end - offset)};
}

// Most puts go in one piece from plain memory.
ALWAYS_INLINE bool path_post_plain_write(struct path *path, struct operation *operation)
{
    struct net_transfer piece = path_next_piece(path, operation);
    size_t taken = net.transport->write(path->link, &piece);
    return likely(operation_advance(operation, taken)) ||
           (taken && path_post_rest(path, operation, NET_WRITE));
}

// Posts as much as can go now, and returns whether that was all. If not, call it again with the
// same operation after a poll.
ALWAYS_INLINE bool path_post(struct path *path, struct operation *operation)
{
    struct net_link *link = path->link;
    enum net_kind kind = operation_net_kind(operation);
    if (unlikely(operation->order != ORDER_ANY)) {
        path_hold(path, operation->order == ORDER_FENCE ? NET_KINDS : kind);
        operation->order = ORDER_ANY;
    }
    if (unlikely(!link->up || link->completed < path->held[kind]))
        return false;

    bool finished;
    if (operation->kind == REQUEST_ATOMIC)
        finished = kind == NET_CALL ? path_post_atomic_call(path, operation)
                                    : path_post_nic_atomic(path, operation);
    else if (kind == NET_WRITE && !operation->local_segment)
        finished = path_post_plain_write(path, operation);
    else
        finished = path_post_rest(path, operation, kind);
    path->latest[kind] = link->posted;
    return finished;
}

static inline void path_flush(struct path *path)
{
    path->from_rings = false;
    if (path->link->sent != path->link->posted)
        net.transport->flush(path->link);
}

// Sends at once on an idle link. On a busy one, operations gather until it is idle again.
static inline void path_flush_if_idle(struct path *path)
{
    if (path->link->completed == path->link->sent)
        path_flush(path);
}
