// The receiver's side of a rendezvous: fetches the payload of a matched message. A symmetric source
// is read with gets. For any other the sender is asked to put it, piece by piece: into the
// destination if that is symmetric, and otherwise into a staging buffer. So only the receiver gives
// out space, and a sender can always answer.
#include <assert.h>
#include <inttypes.h>

#include "base/log.h"
#include "msg/checksum.h"
#include "msg/peer.h"

static unsigned free_staging; // a bit for each shared one

void pull_start(void)
{
    free_staging = (1U << SHARED_STAGING) - 1;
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
    assert(receive->state == RECEIVE_POSTED);
    const struct msg_buffer *buffer = &receive->buffer;
    receive->pe = pe;
    receive->message = *message;
    if (message->kind == RECORD_OFFER) {
        piece_prefer_staging(&receive->buffer, pe);
        receive->state = RECEIVE_MATCHED;
        TAILQ_INSERT_TAIL(&peers[pe].matched, receive, link);
        peer_is_busy[pe] = true;
        return;
    }
    if (transfer_stored(receive))
        buffer->access->write(buffer, 0, record_payload(message), transfer_stored(receive));
    finish(receive);
}

static bool try_release(struct transfer *receive)
{
    if (!msg_ring_try_write(
            receive->pe, &(struct record){.kind = RECORD_RELEASE, .send = receive->message.send}))
        return false;
    TAILQ_REMOVE(&peers[receive->pe].matched, receive, link);
    finish(receive);
    return true;
}

static void start_get(struct peer *peer, struct transfer *receive)
{
    assert(!peer->is_getting);
    struct symmetric from =
        record_location(receive->pe, &receive->message, transfer_stored(receive));
    from.offset += receive->asked;
    size_t length = piece_length(&receive->buffer, receive->pe, from,
                                 transfer_stored(receive) - receive->asked);
    peer->get =
        (struct piece){REQUEST_GET, receive->pe, &receive->buffer, receive->asked, length, NULL};
    peer->is_getting = true;
    piece_start(&peer->get, from);
    receive->asked += length;
}

static bool try_pull(struct peer *peer, struct transfer *receive)
{
    struct symmetric dest = receive->buffer.at;
    size_t unanswered = peer->asked.end - peer->asked.first;
    // With no pull unanswered, the sender's own staging buffer is free.
    if (unanswered == MOST_PULLS || (!dest.segment && !free_staging && unanswered))
        return false;
    unsigned staging =
        dest.segment || !free_staging ? OWN_STAGING : (unsigned)__builtin_ctz(free_staging);

    size_t left = transfer_stored(receive) - receive->asked;
    struct symmetric to = dest.segment
                              ? (struct symmetric){dest.segment, dest.offset + receive->asked}
                              : staging_location(receive->pe, staging);
    // If this PE's GPU maps the sender's memory, the reverse is likely too.
    size_t length = dest.segment ? piece_length(&receive->buffer, receive->pe, to, left)
                                 : min_size(left, staging_bytes(staging));
    struct record pull = {.kind = RECORD_PULL,
                          .flags = length == left ? RECORD_LAST_PULL : 0,
                          .length = length,
                          .send = receive->message.send,
                          .segment = to.segment->id,
                          .offset = to.offset,
                          .start = receive->asked};
    if (!msg_ring_try_write(receive->pe, &pull))
        return false;
    peer->pulls[peer->asked.end++ % MOST_PULLS] =
        (struct pull){receive, receive->asked, length, staging};
    free_staging &= ~(1U << staging);
    receive->asked += length;
    if (length == left)
        TAILQ_REMOVE(&peer->matched, receive, link);
    return true;
}

bool pull_from(int pe)
{
    struct peer *peer = &peers[pe];
    bool worked = false;
    bool has_got = false;
    for (struct transfer *receive; (receive = TAILQ_FIRST(&peer->matched)); worked = true) {
        if (peer->is_getting) {
            peer->is_getting = !piece_finish(&peer->get);
            if (peer->is_getting)
                break;
        } else if (receive->asked == transfer_stored(receive)) {
            if (!try_release(receive))
                break;
        } else if (receive->message.segment == NO_SEGMENT) {
            if (!try_pull(peer, receive))
                break;
        } else if (has_got) {
            break;
        } else {
            start_get(peer, receive);
            has_got = true;
        }
    }
    return worked;
}

void pull_take_answer(int pe)
{
    struct peer *peer = &peers[pe];
    if (peer->asked.first == peer->asked.end)
        msg_ring_reject(pe);
    const struct pull *pull = &peer->pulls[peer->asked.first++ % MOST_PULLS];
    struct transfer *receive = pull->receive;
    if (!receive->buffer.at.segment) {
        struct symmetric location = staging_location(pe, pull->staging);
        receive->buffer.access->write(&receive->buffer, pull->start,
                                      location.segment->base + location.offset, pull->length);
    }
    if (pull->staging != OWN_STAGING)
        free_staging |= 1U << pull->staging;
    receive->arrived += pull->length;
    if (receive->arrived == transfer_stored(receive))
        finish(receive);
}
