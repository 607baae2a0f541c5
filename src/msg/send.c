// The sender's side: writes eager messages and offers to the ring in order, and answers pulls.
#include <assert.h>

#include "base/failure.h"
#include "msg/peer.h"
#include "proxy/access.h"
#include "proxy/wait.h"

static size_t n_queued;

// A receiver knows nothing of a queued send yet, and must not take this PE's exit to mean that no
// message will come.
static void count_queued(size_t count)
{
    if (!count != !n_queued)
        wait_count_background_work(count ? 1 : -1);
    n_queued = count;
}

// A longer message is worth two more copies only where a rendezvous would copy it too, or would
// take TCP's round trips.
static bool is_worth_copying(const struct msg_buffer *buffer, int pe)
{
    if (buffer->length <= LONGEST_SHORT)
        return true;
    if (msg_ring_is_mapped(pe))
        return buffer->is_host && !buffer->at.segment && buffer->length <= 2 * LONGEST_SHORT;
    return buffer->is_host && buffer->length <= LONGEST_EAGER &&
           (!buffer->at.segment || net.abilities.copies_writes);
}

static bool try_write(int pe, const struct record *message, const struct msg_buffer *buffer)
{
    bool fits = msg_ring_fits(pe, message);
    if (fits)
        msg_ring_write(pe, message, buffer);
    return fits;
}

bool send_at_once(const struct msg_buffer *buffer, const struct msg_envelope *envelope)
{
    int pe = envelope->pe;
    if (!TAILQ_EMPTY(&peers[pe].queued) || buffer->length > LONGEST_SHORT ||
        !msg_ring_takes_eager(pe, buffer->length) ||
        !try_write(pe,
                   &(struct record){.kind = RECORD_EAGER,
                                    .tag = envelope->tag,
                                    .eager_length = (uint32_t)buffer->length,
                                    .context = envelope->context,
                                    .member = envelope->member},
                   buffer))
        return false;
    msg_ring_publish(pe, false);
    return true;
}

static bool try_announce(struct transfer *send)
{
    struct msg_buffer *buffer = &send->buffer;
    struct record *message = &send->message;
    piece_prefer_staging(buffer, send->pe);
    bool is_copied = is_worth_copying(buffer, send->pe);
    bool is_eager = is_copied && msg_ring_takes_eager(send->pe, buffer->length);
    // A blocking send that lacks credit waits while the receiver is behind with its ring: credit is
    // then likely to come, and costs less than a rendezvous. An offer would be read no sooner.
    bool awaits_credit =
        is_copied && send->progress == MSG_FOREGROUND && msg_ring_is_lagging(send->pe);
    if (!is_eager && (awaits_credit || !msg_ring_takes_offer(send->pe)))
        return false;
    message->kind = is_eager ? RECORD_EAGER : RECORD_OFFER;
    message->eager_length = is_eager ? (uint32_t)buffer->length : 0;
    message->length = buffer->length;
    message->send = transfer_number(send);
    message->segment = buffer->at.segment ? buffer->at.segment->id : NO_SEGMENT;
    message->offset = buffer->at.offset;
    return try_write(send->pe, message, buffer);
}

static void mark_announced(struct transfer *send)
{
    if (send->message.kind == RECORD_EAGER)
        transfer_finish(send, SEND_FINISHED);
    else
        send->state = SEND_OFFERED;
}

// Offers of a burst of short messages gather on a busy link, as puts do.
static bool is_urgent(const struct transfer *send)
{
    return send->message.kind == RECORD_OFFER &&
           (send->progress == MSG_FOREGROUND || send->buffer.length > LONGEST_EAGER);
}

void send_start(struct transfer *send)
{
    assert(send->state == SEND_QUEUED);
    struct transfer_list *queued = &peers[send->pe].queued;
    if (TAILQ_EMPTY(queued) && try_announce(send)) {
        msg_ring_publish(send->pe, is_urgent(send));
        mark_announced(send);
        return;
    }
    TAILQ_INSERT_TAIL(queued, send, link);
    count_queued(n_queued + 1);
    peer_is_busy[send->pe] = true;
}

void send_dequeue(struct transfer *send)
{
    assert(send->state == SEND_QUEUED);
    TAILQ_REMOVE(&peers[send->pe].queued, send, link);
    count_queued(n_queued - 1);
}

void sends_stop(void)
{
    count_queued(0);
}

bool send_queued(int pe)
{
    struct transfer_list *queued = &peers[pe].queued;
    bool worked = false;
    for (struct transfer *send; (send = TAILQ_FIRST(queued)) && try_announce(send); worked = true) {
        send_dequeue(send);
        mark_announced(send);
    }
    return worked;
}

static struct transfer *require_offered(int pe, const struct record *record)
{
    struct transfer *send = transfer_numbered(record->send);
    if (!send || send->state != SEND_OFFERED || send->pe != pe)
        msg_ring_reject(pe);
    return send;
}

void send_take_release(int pe, const struct record *release)
{
    transfer_finish(require_offered(pe, release), SEND_FINISHED);
}

// A pull takes several pieces if this PE's buffer calls for shorter ones than the receiver's does.
void send_take_pull(int pe, const struct record *pull)
{
    struct transfer *send = require_offered(pe, pull);
    size_t length = send->buffer.length;
    if (peers[pe].unanswered++ == MOST_PIECES || !pull->length || pull->start > length ||
        pull->length > min_size(length - pull->start, LONGEST_GPU_PIECE))
        msg_ring_reject(pe);
    struct piece piece = {
        .transfer = send, .offset = pull->start, .target = record_location(pe, pull, pull->length)};
    for (size_t left = pull->length; left; left -= piece.length) {
        piece.length = piece_length(&send->buffer, pe, piece.target, left);
        piece.ends_pull = piece.length == left;
        piece.is_last = piece.ends_pull && pull->flags & RECORD_LAST_PULL;
        pieces_add(&peers[pe].owed, &piece);
        piece.offset += piece.length;
        piece.target.offset += piece.length;
    }
}

// In a failed job the puts may have been dropped.
static void answer(int pe, size_t pulls, bool more)
{
    peers[pe].unanswered -= pulls;
    if (pulls && !job_has_failed())
        msg_ring_answer(pe, pulls, more);
}

static bool end_puts(int pe)
{
    struct piece_queue *puts = &peers[pe].puts;
    bool worked = false;
    for (const struct piece *piece; (piece = pieces_first_ended(puts, REQUEST_PUT));
         worked = true) {
        if (msg_ring_is_mapped(pe))
            answer(pe, piece->ends_pull, false);
        if (piece->is_last)
            transfer_finish(piece->transfer, SEND_FINISHED);
        pieces_remove_first(puts);
    }
    return worked;
}

// Over a network, one answer follows all the puts of a step, and they travel together.
bool send_answers(int pe)
{
    struct peer *peer = &peers[pe];
    bool worked = end_puts(pe);
    size_t pulls = 0, bytes = 0;
    for (const struct piece *piece; (piece = peer->owed.first) && bytes < STEP_BYTES;
         worked = true) {
        bool answers = piece->ends_pull && !msg_ring_is_mapped(pe);
        if (!pieces_try_start(&peer->puts, REQUEST_PUT, piece, answers ? ACCESS_MORE : ACCESS_NOW))
            break;
        pulls += answers;
        bytes += piece->length;
        pieces_remove_first(&peer->owed);
        end_puts(pe);
    }
    answer(pe, pulls, peer->owed.first && bytes >= STEP_BYTES);
    return worked;
}
