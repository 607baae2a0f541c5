// When a bulk write may use relaxed ordering. post.c and endpoint.c call this, on the thread that
// is using the endpoint.
//
// Nothing strict can pass a relaxed write on the target's bus, so signals, atomics, packets and the
// reads that flush all stay behind their data. But a relaxed write can pass an earlier one that has
// been acknowledged and has yet to land. A fence relies on the bus to keep those two in order.
//
// After a fence a link has no write under way, so its next write begins a *burst*. A burst is
// strict until a read, its *proof*, has shown that the writes before it have landed. A short burst
// gets none, and costs nothing. Off rail 0 no proof is needed: there each write is read back.
//
// A quiet need not end a burst, which may be another thread's or another link's. But a quiet cannot
// rely on the bus anyway, since a node peer's store may follow it: it takes an acknowledged write
// to have landed, and reads back where that is false (proxy/read_back.h). See
// tests/models/rails.pml.
#pragma once

#include "net/verbs/verbs.h"

// A burst gets its proof at this length. From twice as much it waits for the answer, which has come
// by the time the NIC has sent the difference.
#define BURST_LONG_BYTES ((size_t)256 << 10)

static inline enum verbs_ordering burst_ordering(const struct verbs_burst *burst,
                                                 const struct rdma_batch *batch)
{
    return batch->state.peer_rail != 0 || burst->proof == BURST_PROVEN ? VERBS_RELAXED
                                                                       : VERBS_STRICT;
}

// Returns a write of the batch that a proof would let be relaxed, or NULL.
static inline const struct rdma_work *batch_relaxable_write(const struct rdma_batch *batch)
{
    if (batch->state.bytes < VERBS_BULK_BYTES || batch->state.peer_rail != 0)
        return NULL;
    for (const struct rdma_work *work = batch->work; work < batch->work + batch->state.count;
         work++)
        if (work->opcode == RDMA_WRITE && verbs_is_bulk(work) &&
            verbs_remote_key(work->remote_key, VERBS_RELAXED) !=
                verbs_remote_key(work->remote_key, VERBS_STRICT))
            return work;
    return NULL;
}

// Whether the proof should be posted ahead of this batch, whose data takes the byte that it reads.
static inline bool burst_wants_proof(const struct verbs_burst *burst,
                                     const struct rdma_batch *batch)
{
    return burst->bytes + batch->state.bytes >= BURST_LONG_BYTES &&
           burst->proof == BURST_UNPROVEN && batch_relaxable_write(batch) &&
           batch->state.used < RDMA_BATCH_BYTES;
}

static inline bool burst_holds(const struct verbs_burst *burst, const struct rdma_batch *batch)
{
    return burst->proof == BURST_PROVING && burst->bytes >= 2 * BURST_LONG_BYTES &&
           batch_relaxable_write(batch);
}

static inline void burst_add(struct verbs_burst *burst, const struct rdma_batch *batch)
{
    if (batch->state.writes == 0)
        return;
    burst->batches++;
    if (batch->state.peer_rail == 0)
        burst->bytes += batch->state.bytes;
}

// A proof completes before the batch behind it, so it never outlives its burst. Writes that wait to
// be posted are under way too.
static inline void burst_remove(struct verbs_burst *burst, const struct rdma_batch *batch)
{
    const struct rdma_batch *next = batch->link->unposted.head;
    if (batch->state.writes > 0 && --burst->batches == 0 && !(next && next->state.writes > 0))
        *burst = (struct verbs_burst){0};
}
