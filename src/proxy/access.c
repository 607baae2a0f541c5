// Host threads' operations that go through the engine. Small puts and atomics first try to post
// directly. Everything else becomes a struct host_op, which is retried until the link takes it.
#include "proxy/access.h"

#include <assert.h>
#include <stdio.h>

#include "boot/boot.h"
#include "net/node/node.h"
#include "proxy/host_path.h"
#include "proxy/read_back.h"
#include "proxy/strided.h"
#include "proxy/wait.h"

// From these lengths a transport does better to use a registered buffer in place than to copy it.
// A blocking put then has to wait for completion, so it needs more to gain.
#define IN_PLACE_BYTES 1024
#define IN_PLACE_BLOCKING_PUT_BYTES 65536

// A host thread's operation, for as long as it is being posted or awaited.
struct host_op {
    struct operation operation;
    int channel;
    int pe;
    unsigned flags;
    struct ticket ticket;
};

static struct host_op host_op_for(const struct context *context, int pe, enum request_kind kind,
                                  struct symmetric remote, const void *local, size_t length,
                                  unsigned flags)
{
    struct operation operation = {.kind = kind,
                                  .order = flags & ACCESS_SET       ? ORDER_SET
                                           : flags & ACCESS_ORDERED ? ORDER_THIS
                                                                    : ORDER_ANY,
                                  .remote = remote,
                                  .length = length,
                                  .local = (char *)local};
    return (struct host_op){
        .operation = operation, .channel = context->channel, .pe = pe, .flags = flags};
}

// Posts as much of a struct host_op as the link takes now, and returns whether that was all.
static bool try_post(void *argument)
{
    struct host_op *post = argument;
    struct shard *shard = shard_of(post->pe);
    lock_acquire(&shard->lock);
    struct path *path = shard_path(shard, post->channel, post->pe);
    uint64_t epoch = epoch_of(post->channel);
    if (path->host_epoch != epoch) {
        path->host_epoch = epoch;
        post->operation.order = ORDER_FENCE;
    }
    uint64_t sent = path->link->sent;
    bool finished = path_post(path, &post->operation);
    post->ticket = (struct ticket){path->link, path->link->posted};
    finish_post(shard, path, sent, post->flags | (finished ? 0 : ACCESS_NOW));
    lock_release(&shard->lock);
    return finished;
}

static void describe_post(void *argument, char *text, size_t size)
{
    const struct host_op *post = argument;
    snprintf(text, size, "PE %d to answer", post->pe);
}

bool engine_is_done(struct ticket ticket)
{
    struct shard *shard = &shards[ticket.link->endpoint->index];
    lock_acquire(&shard->lock);
    bool done = ticket.link->completed >= ticket.sequence;
    lock_release(&shard->lock);
    return done;
}

static bool is_complete(void *post)
{
    return engine_is_done(((const struct host_op *)post)->ticket);
}

// Only the operation's own link counts, so that traffic to other PEs hides no stall.
static uint64_t completed_on_link(void *argument)
{
    const struct host_op *post = argument;
    struct shard *shard = shard_of(post->pe);
    lock_acquire(&shard->lock);
    uint64_t completed = post->ticket.link->completed;
    lock_release(&shard->lock);
    return completed;
}

static enum status post_and_wait(struct host_op *post)
{
    struct wait wait = {.reason = WAKE_FOR_LIBRARY,
                        .is_over = try_post,
                        .describe = describe_post,
                        .argument = post,
                        .progress = completed_on_link};
    enum status status = wait_until_over(&wait);
    if (status || !(post->flags & UNTIL_COMPLETE))
        return status;
    wait.is_over = is_complete;
    return wait_until_over(&wait);
}

// Returns the registered segment that holds the local buffer, if the transport should use that
// buffer in place. NULL has it copied. `worthwhile` is the least length for which that pays.
static const struct segment *segment_in_place(const struct host_op *post, size_t worthwhile)
{
    const struct operation *operation = &post->operation;
    if (!(post->flags & ACCESS_REGISTERED) &&
        (operation->length < worthwhile || net.abilities.copies_writes))
        return NULL;
    const struct segment *segment =
        segment_lookup_local((uintptr_t)operation->local, operation->length).segment;
    return segment && segment->keys && !operation->remote.segment->relayed ? segment : NULL;
}

static NOINLINE enum status put_slowly(struct context *context, int pe, struct symmetric to,
                                       const void *source, size_t length, unsigned flags)
{
    bool blocking = !(flags & ACCESS_NONBLOCKING);
    struct host_op post = host_op_for(context, pe, REQUEST_PUT, to, source, length, flags);
    post.operation.local_segment =
        segment_in_place(&post, blocking ? IN_PLACE_BLOCKING_PUT_BYTES : IN_PLACE_BYTES);
    post.operation.lent =
        !blocking || (net.abilities.borrows && length >= IN_PLACE_BLOCKING_PUT_BYTES);
    if (blocking && (post.operation.local_segment || post.operation.lent))
        post.flags |= UNTIL_COMPLETE;
    return post_and_wait(&post);
}

// Returns how many bytes of a plain put the link took at once, unless it may need its region.
ALWAYS_INLINE size_t put_quickly(struct context *context, int pe, struct symmetric to,
                                 const void *source, size_t length, unsigned flags, bool lent)
{
    if (unlikely((length >= IN_PLACE_BYTES && !net.abilities.copies_writes) ||
                 flags & (ACCESS_ORDERED | ACCESS_SET | ACCESS_REGISTERED)))
        return 0;
    size_t taken = 0;
    struct shard *shard = shard_of(pe);
    _Atomic uint32_t *locked = lock_enter(&shard->lock);
    struct path *path = shard_path(shard, context->channel, pe);
    uint64_t sent = path->link->sent;
    if (likely(path->host_epoch == epoch_of(context->channel)))
        taken = path_write(path, to, source, length, lent);
    finish_post(shard, path, sent, flags);
    lock_leave(&shard->lock, locked);
    return taken;
}

// Has the kernel copy to or from a node peer's static data, if that peer has no CPU time to spare.
// Like a store, this must not pass what the engine has in flight. Words have to arrive whole, and a
// short transfer that nobody waits for costs far less in the queue.
ALWAYS_INLINE bool copy_by_kernel(const struct context *context, int pe, enum request_kind kind,
                                  struct symmetric remote, const void *local, size_t length,
                                  unsigned flags)
{
    bool is_awaited = kind == REQUEST_GET && !(flags & ACCESS_NONBLOCKING);
    if (length <= (is_awaited ? sizeof(uint64_t) : NODE_PIECE_BYTES) ||
        remote.segment->id != SEGMENT_STATIC || flags & ACCESS_REGISTERED || !is_on_node(pe))
        return false;
    // Pairs with the release in count_active.
    return !atomic_load_explicit(&channel_states[context->channel].active_paths_on_node,
                                 memory_order_acquire) &&
           node_copy(shard_of(pe)->endpoint, pe, kind == REQUEST_PUT, remote.offset, (void *)local,
                     length);
}

enum status engine_put(struct context *context, int pe, struct symmetric to, const void *source,
                       size_t length, unsigned flags)
{
    if (copy_by_kernel(context, pe, REQUEST_PUT, to, source, length, flags))
        return STATUS_OK;
    size_t taken = put_quickly(context, pe, to, source, length, flags, flags & ACCESS_NONBLOCKING);
    if (likely(taken == length))
        return STATUS_OK;
    to.offset += taken;
    return put_slowly(context, pe, to, (const char *)source + taken, length - taken, flags);
}

enum status engine_get(struct context *context, int pe, struct symmetric from, void *dest,
                       size_t length, unsigned flags)
{
    if (copy_by_kernel(context, pe, REQUEST_GET, from, dest, length, flags))
        return STATUS_OK;
    flags |= flags & ACCESS_NONBLOCKING ? 0 : UNTIL_COMPLETE;
    struct host_op post = host_op_for(context, pe, REQUEST_GET, from, dest, length, flags);
    post.operation.local_segment = segment_in_place(&post, IN_PLACE_BYTES);
    enum status status = post_and_wait(&post);
    if (unlikely(flags & ACCESS_REGISTERED) && !status && read_back_note_get(context->channel) &&
        flags & UNTIL_COMPLETE)
        return read_back(NULL, context->channel, job.pe);
    return status;
}

enum status engine_transfer_strided(struct context *context, int pe, enum request_kind kind,
                                    struct symmetric remote, void *local, struct strided shape,
                                    unsigned flags)
{
    assert(kind != REQUEST_ATOMIC && !(flags & ~ACCESS_MORE));
    bool is_put = kind == REQUEST_PUT;
    struct host_op post = host_op_for(context, pe, kind, remote, local, shape.block * shape.count,
                                      is_put ? flags : UNTIL_COMPLETE);
    strided_describe(&post.operation, shape.block, is_put ? shape.dest_step : shape.source_step,
                     is_put ? shape.source_step : shape.dest_step);
    return post_and_wait(&post);
}

static NOINLINE enum status atomic_slowly(struct context *context, int pe, struct symmetric at,
                                          const struct atomic_op *op, void *old, unsigned flags)
{
    // A signal in host memory could be seen before the GPU has its data.
    if (flags & ACCESS_ORDERED && !at.segment->device &&
        read_back_is_due_to(context->channel, pe)) {
        enum status status = access_quiet_pe(NULL, context, pe);
        if (status)
            return status;
    }
    flags |= old && !(flags & ACCESS_NONBLOCKING) ? UNTIL_COMPLETE : 0;
    struct host_op post = host_op_for(context, pe, REQUEST_ATOMIC, at, old, op->width, flags);
    post.operation.atomic = *op;
    return post_and_wait(&post);
}

enum status engine_atomic(struct context *context, int pe, struct symmetric at, struct atomic_op op,
                          void *old, unsigned flags)
{
    if (likely(!old && !(flags & ACCESS_ORDERED) && at.segment->domain != DOMAIN_NIC)) {
        struct shard *shard = shard_of(pe);
        _Atomic uint32_t *locked = lock_enter(&shard->lock);
        struct path *path = shard_path(shard, context->channel, pe);
        uint64_t sent = path->link->sent;
        bool taken = path->host_epoch == epoch_of(context->channel) &&
                     path_send_atomic_am(path, at, op, NULL);
        finish_post(shard, path, sent, flags);
        lock_leave(&shard->lock, locked);
        if (likely(taken))
            return STATUS_OK;
    }
    return atomic_slowly(context, pe, at, &op, old, flags);
}

static bool try_once(struct host_op *post, struct ticket *done)
{
    post->flags |= ACCESS_NOW;
    bool posted = try_post(post);
    if (done)
        *done = post->ticket;
    return posted;
}

bool engine_try_atomic(struct context *context, int pe, struct symmetric at, struct atomic_op op,
                       void *old, struct ticket *done)
{
    struct host_op post = host_op_for(context, pe, REQUEST_ATOMIC, at, old, op.width, 0);
    post.operation.atomic = op;
    return try_once(&post, done);
}

// The link is up. `write` may be NULL.
static bool notify(struct path *path, const struct net_transfer *write, struct symmetric at,
                   struct atomic_op op)
{
    assert(op.kind != FERRY_ATOMIC_COMPARE_SWAP);
    struct am_header header = atomic_header(at, op);
    struct net_am call = {.header = &header, .header_length = AM_ATOMIC_BYTES};
    bool taken = net.transport->notify(path->link, write, &call);
    path->latest[NET_AM] = path->link->posted;
    return taken;
}

bool engine_try_signal(struct context *context, int pe, struct symmetric at, struct atomic_op op)
{
    if (!net.transport->notify)
        return engine_try_atomic(context, pe, at, op, NULL, NULL);
    struct shard *shard = shard_of(pe);
    lock_acquire(&shard->lock);
    struct path *path = shard_path(shard, context->channel, pe);
    bool taken = path->link->up && notify(path, NULL, at, op);
    lock_release(&shard->lock);
    return taken;
}

bool engine_try_put_signal(struct context *context, int pe, struct symmetric to, const void *source,
                           size_t length, struct symmetric at, struct atomic_op op)
{
    assert(!to.segment->device);
    if (!net.transport->notify)
        return false;
    struct shard *shard = shard_of(pe);
    lock_acquire(&shard->lock);
    struct path *path = shard_path(shard, context->channel, pe);
    bool taken = false;
    if (path->link->up && !path_relays(path, to.segment)) {
        struct net_transfer write = path_piece(path, to, source, length);
        taken = write.length == length && notify(path, &write, at, op);
    }
    lock_release(&shard->lock);
    return taken;
}

bool engine_try_transfer(struct context *context, int pe, enum request_kind kind,
                         struct symmetric remote, void *local, size_t length, struct ticket *done)
{
    assert(kind != REQUEST_ATOMIC && length <= sizeof(uint64_t));
    struct host_op post = host_op_for(context, pe, kind, remote, local, length, 0);
    return try_once(&post, done);
}

size_t engine_offer_put(struct context *context, int pe, struct symmetric to, const void *source,
                        size_t length, unsigned flags)
{
    size_t taken = put_quickly(context, pe, to, source, length, flags, false);
    if (likely(taken))
        return taken;
    struct host_op post = host_op_for(context, pe, REQUEST_PUT, to, source, length, flags);
    try_post(&post);
    return length - post.operation.length;
}

size_t engine_offer_transfer(struct context *context, int pe, enum request_kind kind,
                             struct symmetric remote, void *local, size_t length, unsigned flags,
                             struct ticket *done)
{
    struct host_op post = host_op_for(context, pe, kind, remote, local, length, flags);
    bool is_get = kind == REQUEST_GET;
    post.operation.local_segment =
        segment_in_place(&post, is_get ? IN_PLACE_BYTES : IN_PLACE_BLOCKING_PUT_BYTES);
    bool is_awaited = is_get || post.operation.local_segment || flags & ACCESS_TICKET;
    post.flags |= is_awaited && !(flags & ACCESS_MORE) ? ACCESS_NOW : 0;
    try_post(&post);
    if (is_awaited)
        *done = post.ticket;
    return length - post.operation.length;
}

bool engine_offer_atomic(struct context *context, int pe, struct symmetric at, struct atomic_op op,
                         unsigned flags)
{
    struct host_op post = host_op_for(context, pe, REQUEST_ATOMIC, at, NULL, op.width, flags);
    post.operation.atomic = op;
    return try_post(&post);
}

enum status access_put_signal(const char *call, struct context *context, int pe,
                              struct symmetric to, const void *source, size_t length,
                              struct symmetric signal, struct atomic_op op, unsigned flags)
{
    bool signal_is_mapped = symmetric_mapped(signal, pe) != NULL;
    if (length) {
        enum status status = access_put(context, pe, to, source, length, flags | ACCESS_MORE);
        if (!status && signal_is_mapped && !symmetric_mapped(to, pe))
            status = access_quiet_pe(call, context, pe);
        if (unlikely(status))
            return status;
    }
    // Orders the stores to a mapped PE before a signal that goes through the engine. Pairs with the
    // acquire load with which the target waits for the signal.
    atomic_thread_fence(memory_order_release);
    return access_atomic(context, pe, signal, op, NULL, flags | ACCESS_ORDERED);
}
