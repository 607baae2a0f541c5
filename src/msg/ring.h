// Message rings, which carry records from one PE to another. Each PE has a ring in its control
// segment for every sender. A sender that maps the ring stamps each record last, so the receiver
// polls the record itself. Any other puts its records, and then adds their length to a count. The
// receiver adds to counts at the sender to give back room and credit. Counts are only ever added
// to, so a network may reorder the updates.
//
// For the rest of src/msg. Everything here but msg_event_count needs the message lock (progress.h).
#pragma once

#include "msg/msg.h"

#define SHARED_STAGING_BYTES ((size_t)2 << 20)
// A short message is eager whenever there is credit. Longer eager ones leave half of that to them.
// In a large job both limits are lower.
#define LONGEST_SHORT ((size_t)8 << 10)
#define LONGEST_EAGER ((size_t)64 << 10)
// How many unmatched offers of one sender a receiver holds, unless it looks for a later message.
#define OFFER_CREDIT 256

// In a rendezvous, an offer is the request to send, and a pull is the clear to send for one piece.
enum record_kind {
    RECORD_EAGER,  // a message, whose payload follows the header
    RECORD_OFFER,  // a message whose payload stays with its sender, at `segment` and `offset`
    RECORD_PULL,   // asks for `length` bytes of an offer from `start`, to be put at `offset`
    RECORD_RELEASE // the receiver is finished with an offer
};

enum record_flag {
    RECORD_CHECKSUMMED = 1,
    RECORD_LAST_PULL = 2 // also counts as a release
};

#define NO_SEGMENT UINT32_MAX

struct record {
    uint16_t stamp; // in a mapped ring, names the lap in which the record was written
    uint8_t kind;
    uint8_t flags;
    int32_t tag;
    uint32_t eager_length;
    int32_t member; // the sender's number in the context's team
    uint64_t context;
    uint64_t checksum;
    // An eager record has its payload in place of the rest.
    uint32_t send; // the sender's number for an offer
    uint32_t segment;
    uint64_t length;
    uint64_t offset;
    uint64_t start;
};

#define RECORD_HEADER_BYTES offsetof(struct record, send)

static inline char *record_payload(const struct record *record)
{
    return (char *)record + RECORD_HEADER_BYTES;
}

// Of the message that an eager record or an offer stands for.
static inline uint64_t record_message_length(const struct record *record)
{
    return record->kind == RECORD_EAGER ? record->eager_length : record->length;
}

void msg_rings_start(void);
void msg_rings_stop(void);

// A number that grows whenever a record or credit arrives, or a piece of a payload has moved. A
// waiter sleeps until it changes.
uint64_t msg_event_count(void);

// --- Sending

// Whether a message of this length is short enough, and the receiver has credit left to hold it.
bool msg_ring_takes_eager(int pe, size_t length);
bool msg_ring_takes_offer(int pe);
// Whether the PE has so much left to read that it will give back room once it has.
bool msg_ring_is_lagging(int pe);

bool msg_ring_fits(int pe, const struct record *record);
// Whether a record with no payload fits.
bool msg_ring_has_room(int pe);
// The record fits. `payload` is only for an eager one.
void msg_ring_write(int pe, const struct record *record, const struct msg_buffer *payload);
// Tells the PE of the records written so far, and of the credit that is due to it. Unless `urgent`,
// records may wait for a busy link. Call it before the lock is released.
void msg_ring_publish(int pe, bool urgent);

// Tells the PE that the pieces of its oldest pulls are in place. With `more`, another put follows.
void msg_ring_answer(int pe, size_t pulls, bool more);

// Whether records reach the PE by the CPU's own stores.
bool msg_ring_is_mapped(int pe);

// --- Receiving

bool msg_ring_has_record(int pe);
// The next record, checked. It stays until msg_ring_consume.
const struct record *msg_ring_peek(int pe);
void msg_ring_consume(int pe, const struct record *record);
// Whether the PE has answered another pull.
bool msg_ring_take_answer(int pe);

// Gives back the credit of a message that a receive has matched.
void msg_ring_return_credit(int pe, const struct record *message);
// Whether the PE has used all its credit for offers.
bool msg_ring_is_stalled(int pe);
// Gives a stalled PE another OFFER_CREDIT, although none of its offers has been matched.
void msg_ring_grant_credit(int pe);

// Where this PE's staging buffers are (staging.h).
struct symmetric msg_shared_staging(void);
struct symmetric msg_own_staging(int pe);
size_t msg_own_staging_bytes(void);

// The address that a record from `pe` names. Ends the job unless `length` symmetric bytes lie
// there.
struct symmetric record_location(int pe, const struct record *record, size_t length);
// Ends the job because of a malformed record.
_Noreturn void msg_ring_reject(int pe) COLD;
