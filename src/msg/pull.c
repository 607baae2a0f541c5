// Brings in the payload of a matched message. A symmetric source is read with gets. For any other
// the sender is asked to put it, piece by piece: into the destination if that is symmetric, and
// otherwise into a landing. So only the receiver gives out space, and a sender can always answer.
#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "msg/checksum.h"
#include "msg/peer.h"

// Long enough to hide a round trip, and short enough to let other messages by.
#define DIRECT_PIECE_BYTES ((size_t)2 << 20)
// A sender that is slow to answer leaves landings for the others.
#define LANDINGS_PER_PEER (LANDINGS / 2)

// A piece that has been asked for. One that goes straight to its destination uses only the count.
struct landing {
    struct transfer *receive; // NULL while it is free
    size_t start;
    size_t length;
    uint64_t pulls;
};

static struct landing landings[LANDINGS];

void pull_start(void)
{
    memset(landings, 0, sizeof(landings));
}

static void finish(struct transfer *receive)
{
    const struct record *message = &receive->message;
    if (message->flags & RECORD_CHECKSUMMED && message->length <= receive->buffer.length &&
        checksum_of(&receive->buffer, message->length) != message->checksum)
        fatal(receive->buffer.call,
              "the message of %" PRIu64 " bytes from PE %d with tag %d fails its checksum; was "
              "either buffer written while the message was under way?",
              message->length, receive->pe, message->tag);
    transfer_finish(receive, RECEIVE_FINISHED);
}

void pull_begin(struct transfer *receive, int pe, const struct record *message)
{
    const struct msg_buffer *buffer = &receive->buffer;
    receive->pe = pe;
    receive->message = *message;
    if (message->kind == RECORD_OFFER) {
        receive->state = RECEIVE_MATCHED;
        TAILQ_INSERT_TAIL(&peers[pe].matched, receive, link);
        peer_is_busy[pe] = true;
        return;
    }
    if (transfer_stored(receive))
        buffer->access->write(buffer, 0, record_payload(message), transfer_stored(receive));
    finish(receive);
}

static bool try_write(int pe, const struct record *record)
{
    if (!channel_begin(pe, record))
        return false;
    channel_end(pe);
    return true;
}

static bool try_release(struct transfer *receive)
{
    if (!try_write(receive->pe,
                   &(struct record){.kind = RECORD_RELEASE, .send = receive->message.send}))
        return false;
    TAILQ_REMOVE(&peers[receive->pe].matched, receive, link);
    finish(receive);
    return true;
}

static void get_piece(struct transfer *receive)
{
    size_t length = min_size(transfer_stored(receive) - receive->asked, DIRECT_PIECE_BYTES);
    struct symmetric from = record_place(receive->pe, &receive->message, transfer_stored(receive));
    from.offset += receive->asked;
    receive->buffer.access->get(&receive->buffer, receive->asked, receive->pe, from, length);
    receive->asked += length;
}

static bool try_pull(struct transfer *receive)
{
    struct peer *peer = &peers[receive->pe];
    unsigned index = 0;
    while (index < LANDINGS && landings[index].receive)
        index++;
    if (index == LANDINGS || peer->landings == LANDINGS_PER_PEER)
        return false;

    struct symmetric dest = receive->buffer.at;
    size_t left = transfer_stored(receive) - receive->asked;
    size_t length = min_size(left, dest.segment ? DIRECT_PIECE_BYTES : LANDING_BYTES);
    struct symmetric to = dest.segment
                              ? (struct symmetric){dest.segment, dest.offset + receive->asked}
                              : landing_place(index);
    struct record pull = {.kind = RECORD_PULL,
                          .flags = length == left ? RECORD_LAST_PULL : 0,
                          .landing = (uint16_t)index,
                          .length = length,
                          .send = receive->message.send,
                          .segment = to.segment->id,
                          .offset = to.offset,
                          .start = receive->asked};
    if (!try_write(receive->pe, &pull))
        return false;
    landings[index] = (struct landing){receive, receive->asked, length, landings[index].pulls + 1};
    peer->landings++;
    receive->asked += length;
    if (length == left)
        TAILQ_REMOVE(&peer->matched, receive, link);
    return true;
}

bool pull_from(int pe)
{
    bool worked = false;
    bool has_got = false;
    for (struct transfer *receive; (receive = TAILQ_FIRST(&peers[pe].matched)); worked = true) {
        if (receive->asked == transfer_stored(receive)) {
            if (!try_release(receive))
                break;
        } else if (receive->message.segment == NO_SEGMENT) {
            if (!try_pull(receive))
                break;
        } else if (has_got) {
            break;
        } else {
            get_piece(receive);
            has_got = true;
        }
    }
    return worked;
}

static void take_in(unsigned index)
{
    struct landing *landing = &landings[index];
    struct transfer *receive = landing->receive;
    struct symmetric place = landing_place(index);
    if (!receive->buffer.at.segment)
        receive->buffer.access->write(&receive->buffer, landing->start,
                                      place.segment->base + place.offset, landing->length);
    landing->receive = NULL;
    peers[receive->pe].landings--;
    receive->arrived += landing->length;
    if (receive->arrived == transfer_stored(receive))
        finish(receive);
}

bool pull_collect(void)
{
    bool worked = false;
    for (unsigned index = 0; index < LANDINGS; index++) {
        if (landings[index].receive && landing_answers(index) == landings[index].pulls) {
            take_in(index);
            worked = true;
        }
    }
    return worked;
}
