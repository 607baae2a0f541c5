// Host threads' operations that take the engine.
#include "proxy/access.h"

#include <stdio.h>

#include "proxy/proxy.h"
#include "proxy/shard.h"
#include "proxy/wait.h"

// From these lengths a transport does better to use a registered buffer in place than to copy it.
// A blocking put then has to wait for completion, so it needs more to gain.
#define IN_PLACE_BYTES 1024
#define IN_PLACE_BLOCKING_PUT_BYTES 65536

// An operation on its way from a host thread.
struct issue {
    struct operation operation;
    int lane;
    int pe;
    bool flush; // even on a busy link
    bool keep;  // even on an idle one
    struct ticket ticket;
};

ALWAYS_INLINE struct issue issue_for(const struct context *context, int pe, enum request_kind kind,
                                     struct symmetric remote, const void *local, size_t length,
                                     unsigned flags)
{
    bool keep = flags & ACCESS_MORE;
    return (struct issue){
        .operation = {.kind = kind,
                      .order = flags & ACCESS_ORDERED ? ORDER_THIS : ORDER_ANY,
                      .remote = remote,
                      .length = length,
                      .local = (char *)local},
        .lane = context->lane,
        .pe = pe,
        // A peer is waiting for each message of a collective, although its sender may not be.
        .flush = !keep && context->lane == LANE_COLLECTIVES,
        .keep = keep};
}

ALWAYS_INLINE bool try_issue(struct issue *issue)
{
    struct shard *shard = shard_of(issue->pe);
    lock_acquire(&shard->lock);
    struct path *path = shard_path(shard, issue->lane, issue->pe);
    struct net_link *link = path->link;
    uint64_t epoch = atomic_load_explicit(&lanes[issue->lane].epoch, memory_order_relaxed);
    if (unlikely(path->host_epoch != epoch)) {
        path->host_epoch = epoch;
        issue->operation.order = ORDER_FENCE;
    }

    uint64_t sent = link->sent;
    bool finished = path_post(path, &issue->operation);
    bool filled_a_batch = link->sent != sent;
    issue->ticket = (struct ticket){link, link->posted};
    if (unlikely(issue->flush || !finished))
        path_flush(path);
    else if (!issue->keep)
        path_flush_if_idle(path);
    if (unlikely(filled_a_batch))
        proxy_stand_in_for_burst(shard);
    lock_release(&shard->lock);
    return finished;
}

static bool is_issued(void *issue)
{
    return try_issue(issue);
}

static void describe_issue(void *argument, char *text, size_t size)
{
    const struct issue *issue = argument;
    snprintf(text, size, "PE %d to answer", issue->pe);
}

static COLD void wait_to_issue(struct issue *issue)
{
    wait_until_over(&(struct wait){NULL, WAKE_FOR_LIBRARY, is_issued, describe_issue, issue});
}

bool engine_is_done(struct ticket ticket)
{
    struct shard *shard = &shards[ticket.link->endpoint->index];
    lock_acquire(&shard->lock);
    bool done = ticket.link->completed >= ticket.sequence;
    lock_release(&shard->lock);
    return done;
}

static bool is_complete(void *issue)
{
    return engine_is_done(((const struct issue *)issue)->ticket);
}

ALWAYS_INLINE void run_issue(struct issue *issue, bool until_complete)
{
    issue->flush |= until_complete;
    if (unlikely(!try_issue(issue)))
        wait_to_issue(issue);
    if (until_complete)
        wait_until_over(&(struct wait){NULL, WAKE_FOR_LIBRARY, is_complete, describe_issue, issue});
}

// Returns the segment in which the transport should use the local buffer in place, or NULL.
ALWAYS_INLINE const struct segment *segment_in_place(const struct operation *operation,
                                                     size_t worthwhile, unsigned flags)
{
    if (likely(!(flags & ACCESS_REGISTERED) &&
               (operation->length < worthwhile || net.abilities.copies_writes)))
        return NULL;
    const struct segment *segment =
        segment_lookup_local((uintptr_t)operation->local, operation->length).segment;
    return segment && segment->keys && !operation->remote.segment->relayed ? segment : NULL;
}

void engine_put(struct context *context, int pe, struct symmetric to, const void *source,
                size_t length, unsigned flags)
{
    bool blocking = !(flags & ACCESS_NONBLOCKING);
    struct issue issue = issue_for(context, pe, REQUEST_PUT, to, source, length, flags);
    issue.operation.local_segment = segment_in_place(
        &issue.operation, blocking ? IN_PLACE_BLOCKING_PUT_BYTES : IN_PLACE_BYTES, flags);
    run_issue(&issue, blocking && issue.operation.local_segment);
}

void engine_get(struct context *context, int pe, struct symmetric from, void *dest, size_t length,
                unsigned flags)
{
    struct issue issue = issue_for(context, pe, REQUEST_GET, from, dest, length, flags);
    issue.operation.local_segment = segment_in_place(&issue.operation, IN_PLACE_BYTES, flags);
    run_issue(&issue, !(flags & ACCESS_NONBLOCKING));
}

void engine_atomic(struct context *context, int pe, struct symmetric at, struct atomic_op op,
                   void *old, unsigned flags)
{
    struct issue issue = issue_for(context, pe, REQUEST_ATOMIC, at, old, op.width, flags);
    issue.operation.atomic = op;
    run_issue(&issue, old && !(flags & ACCESS_NONBLOCKING));
}

static bool try_once(struct issue *issue, struct ticket *done)
{
    issue->flush = true;
    bool issued = is_issued(issue);
    if (done)
        *done = issue->ticket;
    return issued;
}

bool engine_try_atomic(struct context *context, int pe, struct symmetric at, struct atomic_op op,
                       void *old, struct ticket *done)
{
    struct issue issue = issue_for(context, pe, REQUEST_ATOMIC, at, old, op.width, 0);
    issue.operation.atomic = op;
    return try_once(&issue, done);
}

bool engine_try_put(struct context *context, int pe, struct symmetric to, const void *source,
                    size_t length, struct ticket *done)
{
    struct issue issue = issue_for(context, pe, REQUEST_PUT, to, source, length, 0);
    return try_once(&issue, done);
}

bool engine_try_get(struct context *context, int pe, struct symmetric from, void *dest,
                    size_t length, struct ticket *done)
{
    struct issue issue = issue_for(context, pe, REQUEST_GET, from, dest, length, 0);
    return try_once(&issue, done);
}

void access_put_signal(const char *call, struct context *context, int pe, struct symmetric to,
                       const void *source, size_t length, struct symmetric signal,
                       struct atomic_op op, unsigned flags)
{
    bool signal_is_mapped = symmetric_mapped(signal, pe) != NULL;
    if (length) {
        access_put(context, pe, to, source, length, flags | ACCESS_MORE);
        if (signal_is_mapped && !symmetric_mapped(to, pe))
            access_quiet_pe(call, context, pe);
    }
    // Stores to a mapped PE come before a signal that takes the engine. Pairs with a wait's
    // acquire.
    atomic_thread_fence(memory_order_release);
    access_atomic(context, pe, signal, op, NULL, flags | ACCESS_ORDERED);
}
