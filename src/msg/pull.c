// The receiver's side of a rendezvous: fetches the payloads of matched messages, many pieces at a
// time. A symmetric source is read with gets. For any other the sender is asked to put the pieces:
// into the destination if that is symmetric, and otherwise into a staging buffer. So only the
// receiver gives out space, and a sender can always answer.
#include <assert.h>
#include <inttypes.h>

#include "base/failure.h"
#include "coll/control.h"
#include "msg/checksum.h"
#include "msg/peer.h"
#include "msg/staging.h"
#include "proxy/access.h"

// No more pieces are asked of one sender while this much is on its way. At a round trip of 100 µs
// that allows 40 GB/s.
#define WINDOW_BYTES ((size_t)4 << 20)
// Sending a whole window keeps a TCP sender's thread from its short messages. So each that arrives
// from it narrows the window for the next few pieces of long ones.
#define NARROW_WINDOW_BYTES ((size_t)512 << 10)
#define NARROWED_PIECES 16
// A staged piece is copied out while the next arrives. Between nodes it fills just under three of
// Linux's largest TCP segments, since a short segment costs much the same as a full one.
#define LONGEST_STAGED ((size_t)184 << 10)
// Between mapped PEs a staged message goes in several pieces, so that both copy at once.
#define OVERLAPPING_PIECES 4
#define SHORTEST_OVERLAPPING ((size_t)16 << 10)
#define LONGEST_OVERLAPPING ((size_t)128 << 10)

static void finish(struct transfer *receive)
{
    const struct record *message = &receive->message;
    if (message->flags & RECORD_CHECKSUMMED && message->length <= receive->buffer.length &&
        checksum_of(&receive->buffer, message->length) != message->checksum)
        job_fail(STATUS_INVALID, receive->buffer.call,
                 "the message of %" PRIu64 " bytes from PE %d with tag %d fails its checksum; was "
                 "either buffer written while the message was under way?",
                 message->length, receive->pe, message->tag);
    transfer_finish(receive, RECEIVE_FINISHED);
}

// Up to one piece, up to eight times that, and so on.
static unsigned size_class_of(size_t length)
{
    unsigned size_class = 0;
    while (size_class + 1 < SIZE_CLASSES && length > LONGEST_HOST_PIECE << 3 * size_class)
        size_class++;
    return size_class;
}

void pull_begin(struct transfer *receive, int pe, const struct record *message)
{
    assert(receive->state == RECEIVE_POSTED);
    receive->pe = pe;
    receive->message = *message;
    receive->message.length = record_message_length(message);
    size_t stored = transfer_stored(receive);
    if (message->kind == RECORD_OFFER) {
        piece_prefer_staging(&receive->buffer, pe);
        receive->state = RECEIVE_MATCHED;
        TAILQ_INSERT_TAIL(&peers[pe].matched[size_class_of(stored)], receive, link);
        peers[pe].n_matched++;
        peer_is_busy[pe] = true;
        return;
    }
    peers[pe].narrowed = NARROWED_PIECES;
    if (stored)
        msg_buffer_write(&receive->buffer, 0, record_payload(message), stored);
    finish(receive);
}

// --- Asking for pieces. `piece` comes as all that is left of its transfer, and is shortened.

static void shorten(struct piece *piece, size_t length)
{
    piece->is_last = length == piece->length;
    piece->length = length;
}

static bool try_get(struct peer *peer, struct piece *piece)
{
    const struct transfer *receive = piece->transfer;
    piece->target = record_location(receive->pe, &receive->message, transfer_stored(receive));
    piece->target.offset += piece->offset;
    shorten(piece, piece_length(&receive->buffer, receive->pe, piece->target, piece->length));
    // Gets leave together. Should none follow after all, the engine's next turns send them.
    bool more = (!piece->is_last || peer->n_matched > 1) &&
                (piece->length < LONGEST_HOST_PIECE || !peer->gets.first);
    return pieces_try_start(&peer->gets, REQUEST_GET, piece, more ? ACCESS_MORE : ACCESS_NOW);
}

static size_t longest_staged(const struct transfer *receive)
{
    if (!receive->buffer.is_host)
        return LONGEST_HOST_PIECE;
    if (!msg_ring_is_mapped(receive->pe))
        return LONGEST_STAGED;
    size_t share = round_up(transfer_stored(receive) / OVERLAPPING_PIECES, SHORTEST_OVERLAPPING);
    return min_size(max_size(share, SHORTEST_OVERLAPPING), LONGEST_OVERLAPPING);
}

static bool try_find_target(struct piece *piece)
{
    const struct transfer *receive = piece->transfer;
    size_t left = piece->length;
    piece->target = receive->buffer.at;
    piece->target.offset += piece->offset;
    // If this PE's GPU maps the sender's memory, the reverse is likely too.
    piece->length = piece->target.segment
                        ? piece_length(&receive->buffer, receive->pe, piece->target, left)
                        : min_size(left, longest_staged(receive));
    if (!piece->target.segment && !staging_take(receive->pe, piece))
        return false;
    piece->is_last = piece->length == left;
    return true;
}

static bool try_pull(struct peer *peer, struct piece *piece)
{
    const struct transfer *receive = piece->transfer;
    if (!msg_ring_has_room(receive->pe) || !try_find_target(piece))
        return false;
    msg_ring_write(receive->pe,
                   &(struct record){.kind = RECORD_PULL,
                                    .flags = piece->is_last ? RECORD_LAST_PULL : 0,
                                    .length = piece->length,
                                    .send = receive->message.send,
                                    .segment = piece->target.segment->id,
                                    .offset = piece->target.offset,
                                    .start = piece->offset},
                   NULL);
    pieces_add(&peer->pulls, piece);
    return true;
}

static bool try_ask(struct peer *peer, struct piece *piece)
{
    if (!piece->length) // truncated to nothing, so that only the release is left
        return pieces_add(&peer->gets, piece);
    return piece->transfer->message.segment == NO_SEGMENT ? try_pull(peer, piece)
                                                          : try_get(peer, piece);
}

static bool window_is_open(const struct peer *peer)
{
    bool is_narrow = peer->narrowed && peer->size_class > 0;
    return peer->gets.count + peer->pulls.count < MOST_PIECES &&
           peer->gets.bytes + peer->pulls.bytes < (is_narrow ? NARROW_WINDOW_BYTES : WINDOW_BYTES);
}

static bool ask(struct peer *peer)
{
    bool worked = false;
    for (size_t got = 0; peer->n_matched && got < STEP_BYTES;
         peer->size_class = (peer->size_class + 1) % SIZE_CLASSES) {
        struct transfer_list *matched = &peer->matched[peer->size_class];
        struct transfer *receive = TAILQ_FIRST(matched);
        if (!receive)
            continue;
        struct piece piece = {.transfer = receive,
                              .offset = receive->asked,
                              .length = transfer_stored(receive) - receive->asked,
                              .is_last = true};
        if (!window_is_open(peer) || !try_ask(peer, &piece))
            break;
        worked = true;
        peer->narrowed -= peer->narrowed > 0;
        got += receive->message.segment == NO_SEGMENT ? 0 : piece.length;
        receive->asked += piece.length;
        if (piece.is_last) {
            TAILQ_REMOVE(matched, receive, link);
            peer->n_matched--;
        }
    }
    return worked;
}

// --- Pieces that have arrived

static bool end_gets(int pe)
{
    struct piece_queue *gets = &peers[pe].gets;
    bool worked = false;
    for (const struct piece *piece; (piece = pieces_first_ended(gets, REQUEST_GET));
         worked = true) {
        if (piece->is_last) {
            if (control_has_given_up(pe))
                job_fail(STATUS_PEER_LOST, piece->transfer->buffer.call,
                         "PE %d has given up on its send", pe);
            if (!msg_ring_has_room(pe) || job_has_failed())
                break;
            msg_ring_write(
                pe, &(struct record){.kind = RECORD_RELEASE, .send = piece->transfer->message.send},
                NULL);
            finish(piece->transfer);
        }
        pieces_remove_first(gets);
    }
    return worked;
}

static bool end_pulls(int pe)
{
    struct piece_queue *pulls = &peers[pe].pulls;
    size_t copied = 0;
    bool worked = false;
    for (; copied < STEP_BYTES && msg_ring_take_answer(pe); worked = true) {
        const struct piece *piece = pulls->first;
        if (!piece)
            msg_ring_reject(pe);
        const struct msg_buffer *buffer = &piece->transfer->buffer;
        if (!buffer->at.segment) {
            msg_buffer_write(buffer, piece->offset,
                             piece->target.segment->base + piece->target.offset, piece->length);
            staging_give_back(pe, piece);
            copied += piece->length;
        }
        if (piece->is_last)
            finish(piece->transfer);
        pieces_remove_first(pulls);
    }
    return worked;
}

bool pull_from(int pe)
{
    bool worked = end_pulls(pe);
    worked |= ask(&peers[pe]);
    return end_gets(pe) || worked;
}
