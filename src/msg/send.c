// The sender's side: writes eager messages and offers to the ring in order, and answers pulls.
#include <assert.h>

#include "msg/peer.h"

static bool try_announce(struct transfer *send)
{
    struct msg_buffer *buffer = &send->buffer;
    struct record *message = &send->message;
    bool is_eager = msg_ring_takes_eager(send->pe, buffer->length);
    if (!is_eager && !msg_ring_takes_offer(send->pe))
        return false;
    if (!is_eager)
        piece_prefer_staging(buffer, send->pe);
    message->kind = is_eager ? RECORD_EAGER : RECORD_OFFER;
    message->length = buffer->length;
    message->send = transfer_number(send);
    message->segment = buffer->at.segment ? buffer->at.segment->id : NO_SEGMENT;
    message->offset = buffer->at.offset;
    char *payload = msg_ring_begin(send->pe, message);
    if (!payload)
        return false;
    if (is_eager && buffer->length)
        buffer->access->read(buffer, 0, payload, buffer->length);
    msg_ring_end(send->pe);
    return true;
}

static void mark_announced(struct transfer *send)
{
    if (send->message.kind == RECORD_EAGER)
        transfer_finish(send, SEND_FINISHED);
    else
        send->state = SEND_OFFERED;
}

void send_start(struct transfer *send)
{
    assert(send->state == SEND_QUEUED);
    struct transfer_list *queued = &peers[send->pe].queued;
    if (TAILQ_EMPTY(queued) && try_announce(send)) {
        msg_ring_publish(send->pe, send->message.kind == RECORD_OFFER);
        mark_announced(send);
        return;
    }
    TAILQ_INSERT_TAIL(queued, send, link);
    peer_is_busy[send->pe] = true;
}

bool send_queued(int pe)
{
    struct transfer_list *queued = &peers[pe].queued;
    bool worked = false;
    for (struct transfer *send; (send = TAILQ_FIRST(queued)) && try_announce(send); worked = true) {
        TAILQ_REMOVE(queued, send, link);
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

// A pull is copied out of the ring at once, because the record that would let it be answered may be
// behind it.
void send_take_pull(int pe, const struct record *pull)
{
    struct peer *peer = &peers[pe];
    if (peer->owed.end - peer->owed.first == MOST_PULLS)
        msg_ring_reject(pe);
    peer->its_pulls[peer->owed.end++ % MOST_PULLS] = *pull;
}

// Starts the piece that follows `put`. A pull takes several only if this PE's GPU cannot copy it.
static void continue_answer(struct answer *answer)
{
    struct piece *put = &answer->put;
    put->offset += put->length;
    put->length = piece_length(put->buffer, put->pe, answer->to, answer->left);
    piece_start(put, answer->to);
    answer->to.offset += put->length;
    answer->left -= put->length;
}

static void start_answer(int pe, const struct record *pull)
{
    struct answer *answer = &peers[pe].answer;
    struct transfer *send = require_offered(pe, pull);
    const struct msg_buffer *buffer = &send->buffer;
    if (!pull->length || pull->start > buffer->length ||
        pull->length > min_size(buffer->length - pull->start, LONGEST_GPU_PIECE))
        msg_ring_reject(pe);
    *answer = (struct answer){.send = send,
                              .is_last = pull->flags & RECORD_LAST_PULL,
                              .put = {REQUEST_PUT, pe, buffer, pull->start, 0, NULL},
                              .left = pull->length,
                              .to = record_location(pe, pull, pull->length)};
    continue_answer(answer);
}

static bool advance_answer(int pe)
{
    struct answer *answer = &peers[pe].answer;
    bool is_over = piece_finish(&answer->put);
    if (answer->left) {
        if (is_over)
            continue_answer(answer);
        return is_over;
    }
    if (!answer->is_written) {
        answer->is_written = (is_over || !msg_ring_is_mapped(pe)) &&
                             msg_ring_try_write(pe, &(struct record){.kind = RECORD_ANSWER});
        if (answer->is_written)
            msg_ring_publish(pe, true);
        return answer->is_written;
    }
    if (!is_over)
        return false;
    if (answer->is_last)
        transfer_finish(answer->send, SEND_FINISHED);
    answer->send = NULL;
    return true;
}

bool send_answers(int pe)
{
    struct peer *peer = &peers[pe];
    for (bool worked = false;; worked = true) {
        if (!peer->answer.send && peer->owed.first != peer->owed.end)
            start_answer(pe, &peer->its_pulls[peer->owed.first++ % MOST_PULLS]);
        else if (!peer->answer.send || !advance_answer(pe))
            return worked;
    }
}
