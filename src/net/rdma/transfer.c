// Writes, reads and atomics: gathers them in batches, and spreads large ones over the lanes.
#include <assert.h>
#include <string.h>

#include "base/copy.h"
#include "net/rdma/internal.h"

// A batch that moves this much is posted at once, so that a long series of transfers completes
// piece by piece.
#define BATCH_ENOUGH_BYTES (64 << 10)

_Static_assert(sizeof(struct net_key) == (1 + RDMA_MAX_RAILS) * sizeof(uint64_t),
               "a key is an address and a remote key for each rail");

struct net_key rdma_make_key(uint64_t address, const uint64_t by_rail[RDMA_MAX_RAILS])
{
    struct net_key key = {{address}};
    memcpy(&key.word[1], by_rail, RDMA_MAX_RAILS * sizeof(*by_rail));
    return key;
}

// Whether an active message could overtake writes of the batch.
static bool is_unordered(const struct rdma_batch *batch)
{
    return batch->state.writes > 0 && !batch->state.reported &&
           (batch->state.lane != 0 || endpoint_of(batch->link)->backend->reports_landings);
}

bool transfers_hold_back(struct rdma_link *link)
{
    const struct rdma_batch *open = link->open[RDMA_TRANSFERS];
    // Without a pause, another thread's writes could hold the caller back for ever.
    link->transfers.draining = link->transfers.unordered > 0 || (open && is_unordered(open));
    return link->transfers.draining;
}

void transfers_queue(struct rdma_link *link)
{
    if (!link->open[RDMA_TRANSFERS])
        return;
    struct rdma_batch *batch = batch_close(link, RDMA_TRANSFERS);
    if (batch->state.reported) {
        batch->state.write_tag =
            link->route.peer.slot * RDMA_WRITE_TAGS + link->initiator.sequence % RDMA_WRITE_TAGS;
        link->initiator.writes += batch->state.writes;
        link->transfers.landings -= batch->state.writes;
    }
    link->transfers.unordered += is_unordered(batch);
    batch_queue(batch);
}

static NOINLINE void send_open_batch(struct rdma_link *link)
{
    transfers_queue(link);
    link_push(link);
}

// Each report takes a place in the target's completion queue, which it may not be polling.
static void plan_reports(struct rdma_link *link, struct rdma_batch *batch)
{
    batch->state.reported = link->transfers.landings > 0;
    if (batch->state.reported)
        batch->state.limit = (uint32_t)min_size(batch->state.limit, link->transfers.landings);
}

static NOINLINE struct rdma_batch *open_next_batch(struct rdma_link *link)
{
    if (link->open[RDMA_TRANSFERS])
        send_open_batch(link);
    if (link->transfers.draining || !batches_available(link, RDMA_TRANSFERS, 1))
        return NULL;
    struct rdma_batch *batch = batch_open(link, RDMA_TRANSFERS);
    batch_add_pending(&link->transfers.pending, batch);
    batch->state.limit = RDMA_BATCH_OPERATIONS;
    if (endpoint_of(link)->backend->reports_landings)
        plan_reports(link, batch);
    return batch;
}

ALWAYS_INLINE size_t room_in(const struct rdma_batch *batch)
{
    return endpoint_of(batch->link)->batch_bytes - batch->state.used;
}

// Returns an open batch with so many bytes of its data free, or NULL.
ALWAYS_INLINE struct rdma_batch *batch_with_room(struct rdma_link *link, size_t bytes)
{
    struct rdma_batch *batch = link->open[RDMA_TRANSFERS];
    if (likely(batch && bytes <= room_in(batch)))
        return batch;
    return open_next_batch(link);
}

ALWAYS_INLINE struct rdma_work *add_work(struct rdma_batch *batch, enum rdma_opcode opcode,
                                         const struct net_key *key, size_t offset, size_t length)
{
    assert(batch->state.count < batch->state.limit);
    struct rdma_work *work = &batch->work[batch->state.count++];
    work->opcode = opcode;
    work->address = key->word[0] + offset;
    work->remote_key = key->word[1 + batch->state.peer_rail];
    work->length = (uint32_t)length;
    work->result = NULL;
    batch->state.writes += opcode == RDMA_WRITE;
    batch->state.bytes += length;
    return work;
}

ALWAYS_INLINE void place_in_batch(struct rdma_batch *batch, struct rdma_work *work, size_t bytes)
{
    assert(bytes <= room_in(batch));
    work->region = NULL;
    work->local = batch->data + batch->state.used;
    batch->state.used += (uint32_t)padded(bytes);
}

ALWAYS_INLINE void accept_work(struct rdma_link *link, const struct rdma_batch *batch, size_t count)
{
    link->base.posted += count;
    if (unlikely(batch->state.count == batch->state.limit ||
                 batch->state.bytes >= BATCH_ENOUGH_BYTES))
        send_open_batch(link);
}

static struct rdma_batch *open_stripe(struct rdma_link *link)
{
    struct rdma_batch *batch = open_next_batch(link);
    if (!batch)
        return NULL;
    batch->state.lane = (uint8_t)(link->transfers.next_lane++ % link->route.lanes);
    batch->state.peer_rail = link->route.peer_rail[batch->state.lane];
    return batch;
}

ALWAYS_INLINE size_t move_in_place(struct rdma_link *link, enum rdma_opcode opcode,
                                   const struct net_transfer *transfer)
{
    // NOLINTNEXTLINE(misc-redundant-expression): the two happen to be equal
    _Static_assert(RDMA_STRIPE_BYTES >= BATCH_ENOUGH_BYTES, "a stripe has its batch to itself");
    bool striped = transfer->length >= RDMA_STRIPE_BYTES && link->route.lanes > 1;
    struct rdma_batch *batch = striped ? open_stripe(link) : batch_with_room(link, 0);
    if (unlikely(!batch))
        return 0;
    size_t length =
        min_size(transfer->length,
                 striped ? RDMA_STRIPE_BYTES : endpoint_of(link)->backend->longest_transfer);
    struct rdma_work *work = add_work(batch, opcode, transfer->key, transfer->offset, length);
    work->local = transfer->local;
    work->region = transfer->region;
    accept_work(link, batch, 1);
    return length;
}

// For local memory that is not registered: the batch's data is the bounce buffer.
ALWAYS_INLINE size_t move_through_batch(struct rdma_link *link, enum rdma_opcode opcode,
                                        const struct net_transfer *transfer)
{
    size_t length = min_size(transfer->length, endpoint_of(link)->batch_bytes);
    struct rdma_batch *batch = batch_with_room(link, length);
    if (unlikely(!batch))
        return 0;
    struct rdma_work *work = add_work(batch, opcode, transfer->key, transfer->offset, length);
    place_in_batch(batch, work, length);
    if (opcode == RDMA_WRITE) {
        copy_untorn(work->local, transfer->local, length);
        batch->state.words += length <= sizeof(uint64_t);
    } else {
        work->result = transfer->local;
        batch->state.fetches = true;
    }
    accept_work(link, batch, 1);
    return length;
}

// `stays` says that the local side is the transport's until completion, even without a region.
ALWAYS_INLINE size_t move(struct rdma_link *link, enum rdma_opcode opcode,
                          const struct net_transfer *transfer, bool stays)
{
    if (transfer->region ||
        (transfer->length > RDMA_BATCH_BYTES && stays && endpoint_of(link)->backend->is_software))
        return move_in_place(link, opcode, transfer);
    return move_through_batch(link, opcode, transfer);
}

size_t rdma_write(struct net_link *base, const struct net_transfer *transfer)
{
    return move(link_of(base), RDMA_WRITE, transfer, transfer->lent);
}

size_t rdma_read(struct net_link *base, const struct net_transfer *transfer)
{
    return move(link_of(base), RDMA_READ, transfer, true);
}

// Returns how many fitted in the batch.
static size_t add_words(struct rdma_batch *batch, const struct net_key *key, uint32_t width,
                        const struct net_word *words, size_t count)
{
    size_t room = room_in(batch) / sizeof(uint64_t);
    count = min_size(count, min_size(room, batch->state.limit - batch->state.count));
    uint64_t base = key->word[0];
    uint64_t remote_key = key->word[1];
    struct rdma_work *work = &batch->work[batch->state.count];
    char *data = batch->data + batch->state.used;
    for (size_t i = 0; i < count; i++, data += sizeof(uint64_t)) {
        memcpy(data, &words[i].value, sizeof(uint64_t));
        work[i] = (struct rdma_work){data,       NULL, base + words[i].offset, remote_key, width,
                                     RDMA_WRITE, NULL};
    }
    batch->state.count += (uint32_t)count;
    batch->state.writes += (uint32_t)count;
    batch->state.words += (uint32_t)count;
    batch->state.used += (uint32_t)(count * sizeof(uint64_t));
    batch->state.bytes += count * width;
    return count;
}

size_t rdma_write_words(struct net_link *base, const struct net_key *key, uint32_t width,
                        const struct net_word *words, size_t count)
{
    assert(width <= sizeof(uint64_t));
    struct rdma_link *link = link_of(base);
    size_t taken = 0;
    for (struct rdma_batch *batch;
         taken < count && (batch = batch_with_room(link, sizeof(uint64_t)));) {
        size_t added = add_words(batch, key, width, words + taken, count - taken);
        accept_work(link, batch, added);
        taken += added;
    }
    return taken;
}

bool rdma_atomic(struct net_link *base, const struct net_atomic *atomic)
{
    struct rdma_link *link = link_of(base);
    // Where a send can overtake writes, so can an atomic, and the engine keeps that order.
    if (!endpoint_of(link)->backend->reports_landings && unlikely(transfers_hold_back(link)))
        return false;
    struct rdma_batch *batch = batch_with_room(link, sizeof(struct rdma_operands));
    if (unlikely(!batch))
        return false;
    struct rdma_work *work =
        add_work(batch, atomic->compare_swap ? RDMA_COMPARE_SWAP : RDMA_FETCH_ADD, atomic->key,
                 atomic->offset, sizeof(uint64_t));
    place_in_batch(batch, work, sizeof(struct rdma_operands));
    *(struct rdma_operands *)work->local =
        (struct rdma_operands){.operand = atomic->operand, .comparand = atomic->comparand};
    work->result = atomic->old;
    batch->state.fetches |= atomic->old != NULL;
    accept_work(link, batch, 1);
    return true;
}

static void deliver_results(const struct rdma_batch *batch)
{
    for (const struct rdma_work *work = batch->work; work < batch->work + batch->state.count;
         work++)
        if (work->result)
            copy_untorn(work->result, work->local, work->length);
}

// The target's NIC acknowledges a write whose data may still be on its PCIe bus. A signal through
// the same NIC cannot pass it there, but one through another NIC could. So a write off rail 0 is
// followed by a 1-byte read, whose reply proves that it has landed. The read is posted only after
// the acknowledgement: any sooner, and it could overtake the write on the network.
static void read_stripe_back(struct rdma_link *link, struct rdma_batch *batch)
{
    struct rdma_work *work = batch->work;
    work->opcode = RDMA_READ;
    work->length = 1;
    place_in_batch(batch, work, work->length);
    batch->state.done = false;
    batch->state.posted = batch->state.finished = 0;
    batch_queue(batch);
    link_push(link);
}

void transfers_done(struct rdma_batch *batch)
{
    struct rdma_link *link = batch->link;
    assert(link && batch->state.done);
    if (batch->state.peer_rail != 0 && batch->work->opcode == RDMA_WRITE) {
        read_stripe_back(link, batch);
        return;
    }
    if (batch->state.fetches)
        deliver_results(batch);
    if (is_unordered(batch) && --link->transfers.unordered == 0)
        link->transfers.draining = false;

    struct rdma_queue *pending = &link->transfers.pending;
    while (pending->head && pending->head->state.done) {
        struct rdma_batch *oldest = pending->head;
        pending->head = oldest->next_pending;
        batch_release(oldest);
    }
    link_update_completed(link);
}
