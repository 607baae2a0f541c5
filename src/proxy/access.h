// Operations of host threads on symmetric memory: plain accesses where the target is mapped, and
// otherwise the engine. Any number of threads may share a context. PEs are the world's numbers,
// lengths are not zero, local buffers are host memory, and the caller has checked all of them.
#pragma once

#include <string.h>

#include "base/copy.h"
#include "heap/atomic.h"
#include "heap/segment.h"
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
    // Only for engine_put and engine_get, to a segment that is not relayed.
    ACCESS_REGISTERED = 8,
    // Send at once, even on a busy link.
    ACCESS_NOW = 16
};

void engine_put(struct context *context, int pe, struct symmetric to, const void *source,
                size_t length, unsigned flags);
void engine_get(struct context *context, int pe, struct symmetric from, void *dest, size_t length,
                unsigned flags);
void engine_atomic(struct context *context, int pe, struct symmetric at, struct atomic_op op,
                   void *old, unsigned flags);

// For tasks, which must not wait: these never do. They return false, having done nothing, when the
// operation has to be tried again. Otherwise it is sent at once. They always take the transport.
// `done`, unless NULL, can then be given to engine_is_done.
struct ticket {
    const struct net_link *link;
    uint64_t sequence;
};
bool engine_try_atomic(struct context *context, int pe, struct symmetric at, struct atomic_op op,
                       void *old, struct ticket *done);
// Up to 8 aligned bytes.
bool engine_try_put(struct context *context, int pe, struct symmetric to, const void *source,
                    size_t length, struct ticket *done);
bool engine_try_get(struct context *context, int pe, struct symmetric from, void *dest,
                    size_t length, struct ticket *done);
bool engine_is_done(struct ticket ticket);

// Waits until the context's earlier operations are complete: all of them, or those to one PE.
void access_quiet(const char *call, struct context *context);
void access_quiet_pe(const char *call, struct context *context, int pe);
// Orders the context's later operations after its earlier ones, for each PE.
void access_fence(const char *call, struct context *context);

ALWAYS_INLINE void access_put(struct context *context, int pe, struct symmetric to,
                              const void *source, size_t length, unsigned flags)
{
    void *mapped = symmetric_mapped(to, pe);
    if (likely(mapped))
        copy_untorn(mapped, source, length);
    else
        engine_put(context, pe, to, source, length, flags);
}

ALWAYS_INLINE void access_get(struct context *context, int pe, struct symmetric from, void *dest,
                              size_t length, unsigned flags)
{
    const void *mapped = symmetric_mapped(from, pe);
    if (likely(mapped))
        copy_untorn(dest, mapped, length);
    else
        engine_get(context, pe, from, dest, length, flags);
}

// `old` is NULL, or receives op.width bytes. The segment's domain is not DOMAIN_GPU.
ALWAYS_INLINE void access_atomic(struct context *context, int pe, struct symmetric at,
                                 struct atomic_op op, void *old, unsigned flags)
{
    void *mapped = symmetric_mapped(at, pe);
    if (unlikely(!mapped)) {
        engine_atomic(context, pe, at, op, old, flags);
        return;
    }
    atomic_apply(mapped, op, old);
    if (op.kind != FERRY_ATOMIC_LOAD)
        doorbell_ring(pe, WAKE_FOR_DATA);
}

// Puts the data (whose length may be zero here), and then applies `op` to the signal word.
void access_put_signal(const char *call, struct context *context, int pe, struct symmetric to,
                       const void *source, size_t length, struct symmetric signal,
                       struct atomic_op op, unsigned flags);
