// A path is the engine's state for one link, which leads to one PE on one channel. It turns a
// segment and an offset into the transport's key, splits transfers at the edges of registered
// chunks, and holds operations back where a fence or a signal needs order. Host threads (access.c,
// run.c) and the consumer of rings (ring.c, command.c) post to it, under the shard's lock.
#pragma once

#include "heap/atomic.h"
#include "heap/keys.h"
#include "heap/segment.h"
#include "proxy/am.h"

enum operation_order {
    ORDER_ANY,
    ORDER_SET,  // a signal's set: as ORDER_THIS, but it may pass the held sets of other words
    ORDER_THIS, // this operation takes effect after the path's earlier ones
    ORDER_FENCE // so do all that follow it
};

// A sequence number that link->completed never reaches.
#define NOT_POSTED UINT64_MAX

// How the blocks of a strided put or get travel.
enum strided_way {
    STRIDED_BY_TARGET, // packed in active messages, which the target's engine scatters or gathers
    STRIDED_AS_RANGE,  // as plain transfers of the remote range; a get's may cover gaps
    STRIDED_BY_BLOCK   // as a write or a read each, which the transport batches
};

// The most puts that go to the transport's write_words in one call.
#define PATH_MAX_WORDS 64

// What is left to do of a put, a get or an atomic.
struct operation {
    enum request_kind kind;
    enum operation_order order;
    struct symmetric remote;
    size_t length;
    char *local; // a put's source, a get's destination, or where an atomic's old value goes
    // The registered segment that holds `local`, if the transport is to use it in place.
    const struct segment *local_segment;
    bool lent; // a put's source stays as it is until the put is complete, segment or not
    // The first path_post decides whether a put is packed, because order is kept by kind.
    bool begun, packed;
    // Unless NULL, receives the value of link->completed at which the operation is complete. For a
    // held set that happens after path_post has returned.
    uint64_t *sequence;
    // The size of a strided operation's blocks, and otherwise 0. strided_describe sets the rest.
    uint32_t block;
    enum strided_way way;
    union {
        struct atomic_op atomic;
        struct {
            size_t remote_step;
            ptrdiff_t local_step;
            uint64_t round; // its latest in the path's staging buffer
        };
    };
};

// A path's part in read_back.h. Times are of shard->quiet_clock.
struct read_back {
    bool written; // to GPU memory, and the latest read does not cover that
    bool listed;  // among the shard's `unread`
    struct path *next;
    uint64_t sequence;  // the latest read is complete when link->completed reaches this
    uint64_t posted_at; // the time of that read
    uint64_t covered;   // the time of the latest that is complete
    uint64_t word;      // what it reads
};

struct path {
    struct net_link *link;
    // By kind of operation: link->posted after the latest one, and the value that link->completed
    // has to reach before the next may be posted.
    uint64_t latest[NET_KINDS];
    uint64_t held_until[NET_KINDS];
    // A fence only advances a counter of its channel, called an epoch: one for host threads, one
    // for rings. A path whose copy differs posts its next operation with ORDER_FENCE.
    uint64_t host_epoch;
    uint64_t ring_epoch;

    // Kernels' commands that the link could not take yet, in order.
    struct backlog_entry *backlog;
    struct backlog_entry **backlog_end;
    bool from_rings; // holds kernels' commands that have not been sent

    // A queue (held_sets.h), made when the first set needs it, and how many have joined and left.
    struct held_set *sets;
    uint64_t sets_held;
    uint64_t sets_posted;

    uint64_t run_op_word;    // of the run that is being filled at link->room, if any
    struct staging *staging; // for strided operations, made when the first needs it

    bool active; // on the shard's list of paths with work outstanding
    struct path *next_active;
    // For host threads' quiets, in times of shard->quiet_clock. What was posted before
    // `complete_before` is complete. So is what was posted before `checkpoint_time`, once
    // `sets_posted` reaches `checkpoint_sets` and link->completed reaches `checkpoint`.
    uint64_t complete_before;
    uint64_t checkpoint_time;
    uint64_t checkpoint;
    uint64_t checkpoint_sets;

    struct read_back read_back;
};

// Posts as much as can go now, and returns whether that was all. If not, call it again with the
// same operation after a poll.
bool path_post(struct path *path, struct operation *operation);

// Once no set is held, lets what had to follow them wait for their writes instead.
void path_follow_sets(struct path *path);

static inline bool path_holds_sets(const struct path *path)
{
    return path->sets_posted != path->sets_held;
}

// Whether all that the path has accepted has taken effect.
static inline bool path_is_complete(const struct path *path)
{
    return path->link->completed == path->link->posted && !path_holds_sets(path);
}

// Asks the target's engine for the next `length` bytes of a put or a get, whose local side is
// packed. Returns whether the link took the active message. For use within path_post.
bool path_send_transfer_am(struct path *path, const struct operation *operation, size_t length);

// The slow case of path_note_write, in read_back.c.
void path_mark_written(struct path *path);

// Goes with each write or atomic that the target's NIC may perform.
ALWAYS_INLINE void path_note_write(struct path *path, const struct segment *segment)
{
    if (unlikely(segment->device && !path->read_back.written))
        path_mark_written(path);
}

// The fast paths for small puts and atomics call the steps below directly, which keeps their fields
// in registers. They fall back on path_post only when a step fails.

// Whether the link is connected, and no fence or signal holds this kind of operation back.
ALWAYS_INLINE bool path_can_post(const struct path *path, enum net_kind kind)
{
    return path->link->up && path->link->completed >= path->held_until[kind];
}

// Whether puts and gets on the segment travel as active messages. A node link has no keys, and
// leaves to the NIC only what the target's engine cannot copy.
ALWAYS_INLINE bool path_relays(const struct path *path, const struct segment *segment)
{
    return segment->relayed || (path->link->on_node && !segment->device);
}

// Whether the link has so much under way that puts gain by sharing packets. Behind an active
// message they lose nothing, since a quiet then waits for the target's engine in any case.
ALWAYS_INLINE bool path_is_streaming(const struct path *path)
{
    const struct net_link *link = path->link;
    return link->posted - link->completed >= net.abilities.packs_from ||
           path->latest[NET_AM] > link->completed;
}

// Whether a put that could be a write should be packed: sent as an active message.
ALWAYS_INLINE bool path_packs(const struct path *path, const struct segment *segment, size_t length)
{
    return length <= net.abilities.packed_bytes && segment_takes_runs(segment) &&
           path_is_streaming(path);
}

// The next piece of a write or a read: it ends at the edge of the remote chunk.
ALWAYS_INLINE struct net_transfer path_piece(const struct path *path, struct symmetric remote,
                                             const void *local, size_t length)
{
    const struct key_chunk *chunk = key_table_find(remote.segment->keys, remote.offset);
    return (struct net_transfer){.key = &chunk->keys[path->link->peer],
                                 .offset = remote.offset - chunk->start,
                                 .local = (void *)local,
                                 .length = min_size(length, chunk->end - remote.offset)};
}

// Posts a write from unregistered host memory, and returns how many bytes the link took.
ALWAYS_INLINE size_t path_write_now(struct path *path, struct symmetric to, const void *source,
                                    size_t length, bool lent)
{
    path_note_write(path, to.segment);
    struct net_transfer piece = path_piece(path, to, source, length);
    piece.lent = lent;
    size_t taken = net.transport->write(path->link, &piece);
    path->latest[NET_WRITE] = path->link->posted;
    return taken;
}

// path_write for a put that the path relays or packs.
size_t path_relay_put(struct path *path, struct symmetric to, const void *source, size_t length);

// Like path_write_now, but takes nothing unless the path may post there now.
ALWAYS_INLINE size_t path_write(struct path *path, struct symmetric to, const void *source,
                                size_t length, bool lent)
{
    if (path_relays(path, to.segment) || path_packs(path, to.segment, length))
        return path_relay_put(path, to, source, length);
    if (unlikely(!path_can_post(path, NET_WRITE)))
        return 0;
    return path_write_now(path, to, source, length, lent);
}

ALWAYS_INLINE struct am_header atomic_header(struct symmetric at, struct atomic_op op)
{
    uint64_t op_word = am_op_word(REQUEST_ATOMIC, at.segment->id, op.kind, op.width);
    return (struct am_header){
        .op_word = op_word, .offset = at.offset, .operand = op.operand, .comparand = op.comparand};
}

// Asks the target's engine for an atomic, in an active message. Returns whether the link took it.
ALWAYS_INLINE bool path_send_atomic_am(struct path *path, struct symmetric at, struct atomic_op op,
                                       void *old)
{
    if (unlikely(!path_can_post(path, NET_AM)))
        return false;
    struct am_header header = atomic_header(at, op);
    bool compares = op.kind == FERRY_ATOMIC_COMPARE_SWAP;
    struct net_am am = {.header = &header,
                        .header_length = compares ? sizeof(header) : AM_ATOMIC_BYTES,
                        .reply = old,
                        .reply_length = old ? op.width : 0};
    bool taken = net.transport->send_am(path->link, &am);
    path->latest[NET_AM] = path->link->posted;
    return taken;
}

// Sends whatever the link has batched.
static inline void path_flush(struct path *path)
{
    path->from_rings = false;
    if (path->link->sent != path->link->posted)
        net.transport->flush(path->link);
}

// Sends at once on an idle link. On a busy one, operations are batched until it is idle again.
static inline void path_flush_if_idle(struct path *path)
{
    if (path->link->completed == path->link->sent)
        path_flush(path);
}
