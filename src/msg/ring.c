#include "msg/ring.h"

#include <assert.h>
#include <stdlib.h>

#include "base/failure.h"
#include "base/log.h"
#include "boot/boot.h"
#include "coll/coll.h"
#include "coll/control.h"
#include "msg/outbox.h"

#define LINE 64
#define ALL_RINGS_BYTES ((size_t)8 << 20)
#define SMALLEST_RING ((size_t)8 << 10)
#define LARGEST_RING ((size_t)256 << 10)
#define FENCED_AFTER_SLEEP 256
// From this length, a put of its own costs a payload less than a copy behind its header.
#define OWN_PUT_BYTES 2048
// The flags of an update that the peer may be waiting for. Only eager messages are left to batch.
#define URGENT (ACCESS_NOW | ACCESS_NO_BURST)
// The flags of one that leaves with the next operation.
#define FOLLOWED (ACCESS_MORE | ACCESS_NO_BURST)

_Static_assert(sizeof(struct record) <= LINE, "a record with no payload takes one line");

// The counts that peers add to in this PE's control segment. Each has a word for every peer.
enum count {
    COUNT_EAGER,   // bytes of this PE's eager records that the peer no longer holds
    COUNT_OFFERS,  // offers of this PE's that it no longer counts against the credit
    COUNT_DRAINED, // bytes of this PE's that it has taken out of its ring
    COUNT_WRITTEN, // bytes that it has put into this PE's ring for it, unless it maps that
    COUNT_ANSWERS, // pulls of this PE's that it has answered
    COUNTS
};

// Offsets in the control segment, which are the same on every PE.
struct layout {
    size_t counts;
    size_t staging;
    size_t own_staging;
    size_t rings;
    size_t ring_bytes; // a power of two, and also the credit for eager records
    unsigned ring_shift;
    size_t longest_short;
    size_t longest_eager;
    size_t ring_stride; // a record never wraps: it runs on past the ring's end
    size_t end;
};

// Room or credit that this PE gives back to a sender. Both are totals, and the sender is told in
// batches.
struct credit {
    uint64_t freed;
    uint64_t returned;
};

// This PE's state for one peer: first as the sender, and then as the receiver.
struct ring_state {
    char *mapped; // the peer's ring for this PE, or NULL
    uint64_t written;
    uint64_t eager_sent;
    uint64_t offers_sent;
    unsigned fenced_records; // how many more signal_record fences

    uint64_t offers_seen;
    uint64_t answers_seen;
    struct credit room;
    struct credit eager;
    struct credit offers;

    // What msg_ring_publish has to add to the peer's counts, and a bit for each that is not 0.
    uint64_t due[COUNTS];
    unsigned due_counts;
};

static struct layout layout;
static struct ring_state *states;
static _Atomic uint64_t *consumed; // by PE; apart from `states` because every poll reads all of it
static char *draft;                // for a record that cannot be built in the receiver's ring

static struct layout plan_layout(void)
{
    size_t n_pes = (size_t)job.n_pes;
    struct layout plan = {.counts = round_up(CONTROL_RESERVED_BYTES + coll_control_bytes(), LINE),
                          .ring_bytes = LARGEST_RING};
    while (plan.ring_bytes > SMALLEST_RING && plan.ring_bytes * n_pes > ALL_RINGS_BYTES)
        plan.ring_bytes /= 2;
    plan.ring_shift = (unsigned)__builtin_ctzll(plan.ring_bytes);
    plan.longest_short = min_size(plan.ring_bytes / 4, LONGEST_SHORT);
    plan.longest_eager = min_size(plan.ring_bytes / 4, LONGEST_EAGER);
    plan.ring_stride = plan.ring_bytes + plan.longest_eager;
    plan.staging = round_up(plan.counts + COUNTS * n_pes * sizeof(uint64_t), LINE);
    plan.own_staging = plan.staging + SHARED_STAGING_BYTES;
    plan.rings = plan.own_staging + n_pes * plan.longest_short;
    plan.end = plan.rings + n_pes * plan.ring_stride;
    return plan;
}

size_t msg_control_bytes(void)
{
    return plan_layout().end - CONTROL_RESERVED_BYTES - coll_control_bytes();
}

static size_t ring_offset(int sender, uint64_t position)
{
    return layout.rings + (size_t)sender * layout.ring_stride +
           (position & (layout.ring_bytes - 1));
}

void msg_rings_start(void)
{
    layout = plan_layout();
    states = must_allocate((size_t)job.n_pes, sizeof(*states));
    consumed = must_allocate((size_t)job.n_pes, sizeof(*consumed));
    draft = must_allocate(1, RECORD_HEADER_BYTES + layout.longest_eager);
    for (int pe = 0; pe < job.n_pes; pe++)
        states[pe].mapped = control_mapped(ring_offset(job.pe, 0), pe);
}

void msg_rings_stop(void)
{
    free(draft);
    free(consumed);
    free(states);
}

static size_t count_offset(enum count count, int pe)
{
    return layout.counts + (count * (size_t)job.n_pes + (size_t)pe) * sizeof(uint64_t);
}

static uint64_t count_from(enum count count, int pe)
{
    return control_read(count_offset(count, pe));
}

// Mapping is mutual.
bool msg_ring_is_mapped(int pe)
{
    return segments[SEGMENT_CONTROL].mapped[pe] != NULL;
}

// Never 0, as a fresh ring is.
static uint16_t stamp_at(uint64_t position)
{
    return (uint16_t)(position >> layout.ring_shift | 0x8000);
}

static uint64_t consumed_of(int pe)
{
    return atomic_load_explicit(&consumed[pe], memory_order_relaxed);
}

static bool is_stamped(int pe, uint64_t position)
{
    const struct record *record = control_own(ring_offset(pe, position));
    // Pairs with the release in store_record.
    return __atomic_load_n(&record->stamp, __ATOMIC_ACQUIRE) == stamp_at(position);
}

uint64_t msg_event_count(void)
{
    uint64_t sum = outbox_event_count();
    for (size_t offset = layout.counts, end = count_offset(COUNTS, 0); offset < end;
         offset += sizeof(sum))
        sum += control_read(offset);
    for (int pe = 0; pe < job.n_pes; pe++) {
        uint64_t position = consumed_of(pe);
        if (msg_ring_is_mapped(pe))
            sum += position + is_stamped(pe, position);
    }
    return sum;
}

static void add_at(enum lane lane, int pe, enum count count, uint64_t amount, unsigned flags)
{
    struct symmetric at = control_at(count_offset(count, job.pe));
    void *word = symmetric_mapped(at, pe);
    if (word) {
        // Pairs with the acquire in control_read.
        atomic_apply(word, (struct atomic_op){FERRY_ATOMIC_ADD, sizeof(amount), amount, 0}, NULL);
        doorbell_signal(pe, WAKE_FOR_MESSAGES);
    } else {
        outbox_add(lane, pe, at, amount, flags);
    }
}

static void make_due(struct ring_state *ring, enum count count, uint64_t amount)
{
    ring->due[count] += amount;
    ring->due_counts |= 1U << count;
}

static void return_from(int pe, enum count count, struct credit *credit, uint64_t least)
{
    if (credit->freed < credit->returned + least)
        return;
    make_due(&states[pe], count, credit->freed - credit->returned);
    credit->returned = credit->freed;
}

// Less than a quarter of the whole is ever kept back, so that never holds a sender up.
static void give_back(int pe, enum count count, struct credit *credit, uint64_t amount,
                      uint64_t whole)
{
    credit->freed += amount;
    return_from(pe, count, credit, whole / 4);
}

static size_t eager_bytes(size_t length)
{
    return round_up(RECORD_HEADER_BYTES + length, LINE);
}

static size_t record_bytes(const struct record *record)
{
    return record->kind == RECORD_EAGER ? eager_bytes(record->eager_length) : LINE;
}

bool msg_ring_takes_eager(int pe, size_t length)
{
    uint64_t held = states[pe].eager_sent - count_from(COUNT_EAGER, pe);
    size_t credit = length <= layout.longest_short ? layout.ring_bytes : layout.ring_bytes / 2;
    return length <= layout.longest_eager && held + eager_bytes(length) <= credit;
}

static size_t room_in(int pe)
{
    return layout.ring_bytes - (states[pe].written - count_from(COUNT_DRAINED, pe));
}

bool msg_ring_takes_offer(int pe)
{
    return states[pe].offers_sent < count_from(COUNT_OFFERS, pe) + OFFER_CREDIT;
}

bool msg_ring_is_lagging(int pe)
{
    return room_in(pe) <= layout.ring_bytes / 4 * 3;
}

bool msg_ring_fits(int pe, const struct record *record)
{
    return record_bytes(record) <= room_in(pe);
}

bool msg_ring_has_room(int pe)
{
    return LINE <= room_in(pe);
}

static struct record *mapped_record(const struct ring_state *ring, uint64_t position)
{
    return (struct record *)(ring->mapped + (position & (layout.ring_bytes - 1)));
}

// The fence makes a record wait for its cache line, so it is only for a PE that has slept of late.
// Without it the signal can miss a thread that is just falling asleep. Such a thread looks again
// within a millisecond: see await_events, and sleep_time in proxy/wait.c.
static void signal_record(int pe)
{
    unsigned *fenced = &states[pe].fenced_records;
    if (*fenced) {
        --*fenced;
        // Pairs with the fence in doorbell_announce.
        atomic_thread_fence(memory_order_seq_cst);
    }
    if (doorbell_signal(pe, WAKE_FOR_MESSAGES))
        *fenced = FENCED_AFTER_SLEEP;
}

// The receiver polls the record's first cache line, so that is written last and in one go.
static void store_record(int pe, const struct record *record, const struct msg_buffer *payload,
                         size_t length)
{
    const size_t head = LINE - RECORD_HEADER_BYTES;
    const struct ring_state *ring = &states[pe];
    struct record *place = mapped_record(ring, ring->written);
    // What an earlier lap has left where the next record goes must not pass for its stamp.
    uint64_t end = ring->written + record_bytes(record);
    uint16_t *next_stamp = &mapped_record(ring, end)->stamp;
    if (unlikely(*next_stamp == stamp_at(end)))
        __atomic_store_n(next_stamp, 0, __ATOMIC_RELAXED);

    if (length > head && payload->is_host) {
        memcpy(record_payload(place) + head, payload->data + head, length - head);
        memcpy(record_payload(place), payload->data, head);
    } else if (length) {
        msg_buffer_read(payload, 0, record_payload(place), length);
    }
    place->kind = record->kind;
    place->flags = record->flags;
    place->tag = record->tag;
    place->eager_length = record->eager_length;
    place->member = record->member;
    place->context = record->context;
    place->checksum = record->checksum;
    if (record->kind != RECORD_EAGER) {
        place->send = record->send;
        place->segment = record->segment;
        place->length = record->length;
        place->offset = record->offset;
        place->start = record->start;
    }
    // The copy from the GPU may have failed, or its kernel may have given up.
    if (length && !payload->is_host && job_has_failed())
        return;
    // Pairs with the acquire in is_stamped.
    __atomic_store_n(&place->stamp, stamp_at(ring->written), __ATOMIC_RELEASE);
    signal_record(pe);
}

static void put_record(int pe, const struct record *record, const struct msg_buffer *payload,
                       size_t length)
{
    struct symmetric to = control_at(ring_offset(job.pe, states[pe].written));
    make_due(&states[pe], COUNT_WRITTEN, record_bytes(record));
    if (record->kind != RECORD_EAGER) {
        outbox_write(pe, to, record, sizeof(*record), ACCESS_MORE | ACCESS_NO_BURST);
    } else if (length >= OWN_PUT_BYTES && payload->is_host) {
        outbox_write(pe, to, record, RECORD_HEADER_BYTES, ACCESS_MORE);
        to.offset += RECORD_HEADER_BYTES;
        outbox_write(pe, to, payload->data, length, ACCESS_MORE);
    } else {
        memcpy(draft, record, RECORD_HEADER_BYTES);
        if (length)
            msg_buffer_read(payload, 0, draft + RECORD_HEADER_BYTES, length);
        outbox_write(pe, to, draft, RECORD_HEADER_BYTES + length, ACCESS_MORE);
    }
}

void msg_ring_write(int pe, const struct record *record, const struct msg_buffer *payload)
{
    size_t length = record->kind == RECORD_EAGER ? record->eager_length : 0;
    assert(length <= layout.longest_eager && msg_ring_fits(pe, record));
    struct ring_state *ring = &states[pe];
    if (ring->mapped)
        store_record(pe, record, payload, length);
    else
        put_record(pe, record, payload, length);
    ring->written += record_bytes(record);
    ring->eager_sent += record->kind == RECORD_EAGER ? record_bytes(record) : 0;
    ring->offers_sent += record->kind == RECORD_OFFER;
}

// The updates leave together. Where records leave anyway, a little credit is worth sending along.
void msg_ring_publish(int pe, bool urgent)
{
    struct ring_state *ring = &states[pe];
    unsigned last = urgent || ring->due_counts != 1U << COUNT_WRITTEN ? URGENT : 0;
    if (ring->due_counts >> COUNT_WRITTEN & 1) {
        // As in store_record, a payload may be missing, and the engine may have yet to halt.
        if (job_has_failed())
            return;
        return_from(pe, COUNT_EAGER, &ring->eager, layout.ring_bytes / 16);
        return_from(pe, COUNT_DRAINED, &ring->room, layout.ring_bytes / 16);
    }
    while (ring->due_counts) {
        enum count count = (enum count)__builtin_ctz(ring->due_counts);
        ring->due_counts &= ring->due_counts - 1;
        add_at(LANE_RECORDS, pe, count, ring->due[count],
               (count == COUNT_WRITTEN ? ACCESS_ORDERED : 0) |
                   (ring->due_counts ? FOLLOWED : last));
        ring->due[count] = 0;
    }
}

void msg_ring_answer(int pe, size_t pulls, bool more)
{
    add_at(LANE_PAYLOADS, pe, COUNT_ANSWERS, pulls, ACCESS_ORDERED | (more ? FOLLOWED : URGENT));
}

bool msg_ring_take_answer(int pe)
{
    bool is_answered = count_from(COUNT_ANSWERS, pe) != states[pe].answers_seen;
    states[pe].answers_seen += is_answered;
    return is_answered;
}

bool msg_ring_has_record(int pe)
{
    return msg_ring_is_mapped(pe) ? is_stamped(pe, consumed_of(pe))
                                  : count_from(COUNT_WRITTEN, pe) != consumed_of(pe);
}

void msg_ring_reject(int pe)
{
    fatal(NULL, "a message from PE %d is malformed; has the library's memory been overwritten?",
          pe);
}

const struct record *msg_ring_peek(int pe)
{
    assert(msg_ring_has_record(pe));
    const struct record *record = control_own(ring_offset(pe, consumed_of(pe)));
    if (record->kind > RECORD_RELEASE ||
        (record->kind == RECORD_EAGER && record->eager_length > layout.longest_eager))
        msg_ring_reject(pe);
    return record;
}

void msg_ring_consume(int pe, const struct record *record)
{
    size_t bytes = record_bytes(record);
    states[pe].offers_seen += record->kind == RECORD_OFFER;
    atomic_store_explicit(&consumed[pe], consumed_of(pe) + bytes, memory_order_relaxed);
    give_back(pe, COUNT_DRAINED, &states[pe].room, bytes, layout.ring_bytes);
}

void msg_ring_return_credit(int pe, const struct record *message)
{
    assert(message->kind == RECORD_EAGER || message->kind == RECORD_OFFER);
    if (message->kind == RECORD_EAGER)
        give_back(pe, COUNT_EAGER, &states[pe].eager, record_bytes(message), layout.ring_bytes);
    else
        give_back(pe, COUNT_OFFERS, &states[pe].offers, 1, OFFER_CREDIT);
}

bool msg_ring_is_stalled(int pe)
{
    return states[pe].offers_seen == states[pe].offers.returned + OFFER_CREDIT;
}

void msg_ring_grant_credit(int pe)
{
    assert(msg_ring_is_stalled(pe));
    states[pe].offers.returned += OFFER_CREDIT;
    make_due(&states[pe], COUNT_OFFERS, OFFER_CREDIT);
    msg_ring_publish(pe, true);
}

struct symmetric msg_shared_staging(void)
{
    return control_at(layout.staging);
}

struct symmetric msg_own_staging(int pe)
{
    return control_at(layout.own_staging + (size_t)pe * layout.longest_short);
}

size_t msg_own_staging_bytes(void)
{
    return layout.longest_short;
}

struct symmetric record_location(int pe, const struct record *record, size_t length)
{
    if (record->segment >= FERRY_MAX_SEGMENTS || segments[record->segment].local_only ||
        !segment_holds(&segments[record->segment], record->offset, length))
        msg_ring_reject(pe);
    return (struct symmetric){&segments[record->segment], record->offset};
}
