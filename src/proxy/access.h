// Puts, gets, atomics, quiet and fence, as host threads make them. The access_* functions use plain
// loads and stores where the target PE is mapped, and otherwise the engine. The engine_* functions
// always go through the transport.
//
// Called by src/api, src/coll, src/msg and src/gpu, on any thread that holds no shard's lock. Any
// number of threads may share a context. PEs are the world's numbers, lengths are not zero, local
// buffers are host memory, and the caller has checked all of them.
//
// A function that may wait returns the wait's status (wait.h). An error means that the job has
// failed, and that the engine has let go of every local buffer. Where there is no `call`,
// status_in_call adds it to the message.
#pragma once

#include <assert.h>
#include <string.h>

#include "base/copy.h"
#include "base/status.h"
#include "heap/atomic.h"
#include "heap/segment.h"
#include "proxy/am.h"
#include "proxy/context.h"
#include "proxy/doorbell.h"

enum access_flags {
    // Return at once: the local buffer is in use, or not yet filled, until the next quiet.
    ACCESS_NONBLOCKING = 1,
    // Take effect after this context's earlier operations to the same PE.
    ACCESS_ORDERED = 2,
    // More follows at once for the same PE, so keep this back to travel with it.
    ACCESS_MORE = 4,
    // The local buffer lies in a segment that the transport has registered, and may be GPU memory.
    // Only for the engine's puts and gets, and not if the target's segment is `relayed`.
    ACCESS_REGISTERED = 8,
    // Send at once, even on a busy link.
    ACCESS_NOW = 16,
    // Only for engine_offer_transfer: fill in the ticket even if the local buffer is free at once.
    ACCESS_TICKET = 32,
    // The caller will not poll the engine afterwards, so filling a batch must not park the proxy.
    ACCESS_NO_BURST = 64,
    // Only for engine_put, of a signal word: as ACCESS_ORDERED, but nothing waits until it can
    // leave.
    ACCESS_SET = 128
};

// These wait until the link has taken the whole operation. Without ACCESS_NONBLOCKING they also
// wait until the local buffer may be reused, or has been filled.
enum status engine_put(struct context *context, int pe, struct symmetric to, const void *source,
                       size_t length, unsigned flags);
enum status engine_get(struct context *context, int pe, struct symmetric from, void *dest,
                       size_t length, unsigned flags);
enum status engine_atomic(struct context *context, int pe, struct symmetric at, struct atomic_op op,
                          void *old, unsigned flags);
// A blocking strided put or get, of blocks of up to AM_LONGEST_BLOCK bytes. `remote` and `local`
// are the first block's places. The only flag is ACCESS_MORE.
enum status engine_transfer_strided(struct context *context, int pe, enum request_kind kind,
                                    struct symmetric remote, void *local, struct strided shape,
                                    unsigned flags);
// A put of up to 8 bytes, or an atomic that neither compares nor fetches, with no flags. `op_word`
// is from am_op_word. On a busy link, consecutive ones with the same `op_word` share an active
// message.
enum status engine_post_word(struct context *context, int pe, struct symmetric at, uint64_t op_word,
                             uint64_t value);

// Names a posted operation, which is complete once link->completed reaches `sequence`.
struct ticket {
    const struct net_link *link;
    uint64_t sequence;
};
// The engine_try_* functions never wait, so tasks may call them. They return false, having done
// nothing, when the operation has to be tried again. Otherwise it is sent at once, and `done`,
// unless NULL, receives its ticket. After a failure they take nothing, and no ticket completes.
bool engine_try_atomic(struct context *context, int pe, struct symmetric at, struct atomic_op op,
                       void *old, struct ticket *done);
// An atomic that does not compare, for a word that the target waits on, such as a barrier's. The
// target may delay the acknowledgement, so a later quiet may take longer.
bool engine_try_signal(struct context *context, int pe, struct symmetric at, struct atomic_op op);
// The same behind a put, in one send and with no copy. The source may be reused on return. Only
// some transports and links ever take it, so on false make the two calls instead.
bool engine_try_put_signal(struct context *context, int pe, struct symmetric to, const void *source,
                           size_t length, struct symmetric at, struct atomic_op op);
// A put or a get of up to 8 aligned bytes.
bool engine_try_transfer(struct context *context, int pe, enum request_kind kind,
                         struct symmetric remote, void *local, size_t length, struct ticket *done);
// Whether the operation is complete. It does not poll the network.
bool engine_is_done(struct ticket ticket);

// The engine_offer_* functions never wait either, and take flags. The link may take only the first
// part of a put or get, and the result is how many bytes it took. engine_offer_put has finished
// with those bytes on return.
size_t engine_offer_put(struct context *context, int pe, struct symmetric to, const void *source,
                        size_t length, unsigned flags);
// A put or a get. If the transport still uses `local` after the return, `*done` receives a ticket.
size_t engine_offer_transfer(struct context *context, int pe, enum request_kind kind,
                             struct symmetric remote, void *local, size_t length, unsigned flags,
                             struct ticket *done);
bool engine_offer_atomic(struct context *context, int pe, struct symmetric at, struct atomic_op op,
                         unsigned flags);

// Waits until the context's earlier operations are complete: all of them, or those to one PE.
enum status access_quiet(const char *call, struct context *context);
enum status access_quiet_pe(const char *call, struct context *context, int pe);
// Orders the context's later operations after its earlier ones, for each PE.
enum status access_fence(const char *call, struct context *context);

ALWAYS_INLINE enum status access_put(struct context *context, int pe, struct symmetric to,
                                     const void *source, size_t length, unsigned flags)
{
    void *mapped = symmetric_mapped(to, pe);
    if (likely(mapped)) {
        copy_untorn(mapped, source, length);
        return STATUS_OK;
    }
    if (length <= sizeof(uint64_t) && !(flags & ~ACCESS_NONBLOCKING)) {
        uint64_t value = 0;
        memcpy(&value, source, length);
        return engine_post_word(
            context, pe, to, am_op_word(REQUEST_PUT, to.segment->id, 0, (unsigned)length), value);
    }
    return engine_put(context, pe, to, source, length, flags);
}

ALWAYS_INLINE enum status access_get(struct context *context, int pe, struct symmetric from,
                                     void *dest, size_t length, unsigned flags)
{
    const void *mapped = symmetric_mapped(from, pe);
    if (unlikely(!mapped))
        return engine_get(context, pe, from, dest, length, flags);
    copy_untorn(dest, mapped, length);
    return STATUS_OK;
}

static inline enum status access_transfer_strided(struct context *context, int pe,
                                                  enum request_kind kind, struct symmetric remote,
                                                  void *local, struct strided shape)
{
    void *mapped = symmetric_mapped(remote, pe);
    if (!mapped)
        return engine_transfer_strided(context, pe, kind, remote, local, shape, 0);
    if (kind == REQUEST_PUT)
        strided_copy(mapped, local, shape);
    else
        strided_copy(local, mapped, shape);
    return STATUS_OK;
}

// `old` is NULL, or receives op.width bytes. The segment's domain is not DOMAIN_GPU.
ALWAYS_INLINE enum status access_atomic(struct context *context, int pe, struct symmetric at,
                                        struct atomic_op op, void *old, unsigned flags)
{
    assert(at.segment->domain != DOMAIN_GPU);
    void *mapped = symmetric_mapped(at, pe);
    if (likely(mapped)) {
        atomic_apply(mapped, op, old);
        if (op.kind != FERRY_ATOMIC_LOAD)
            doorbell_signal(pe, WAKE_FOR_DATA);
        return STATUS_OK;
    }
    if (!old && !flags && op.kind != FERRY_ATOMIC_COMPARE_SWAP)
        return engine_post_word(context, pe, at,
                                am_op_word(REQUEST_ATOMIC, at.segment->id, op.kind, op.width),
                                op.operand);
    return engine_atomic(context, pe, at, op, old, flags);
}

// Puts the data (whose length may be zero here), and then applies `op` to the signal word.
enum status access_put_signal(const char *call, struct context *context, int pe,
                              struct symmetric to, const void *source, size_t length,
                              struct symmetric signal, struct atomic_op op, unsigned flags);
