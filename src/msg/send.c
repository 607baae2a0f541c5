// The sender's side: announcing messages in order, and answering pulls.
#include "msg/peer.h"

static bool try_announce(struct transfer *send)
{
    const struct msg_buffer *buffer = &send->buffer;
    struct record *message = &send->message;
    bool is_eager = channel_takes_eager(send->pe, buffer->length);
    if (!is_eager && !channel_takes_offer(send->pe))
        return false;
    message->kind = is_eager ? RECORD_EAGER : RECORD_OFFER;
    message->length = buffer->length;
    message->send = transfer_number(send);
    message->segment = buffer->at.segment ? buffer->at.segment->id : NO_SEGMENT;
    message->offset = buffer->at.offset;
    char *payload = channel_begin(send->pe, message);
    if (!payload)
        return false;
    if (is_eager && buffer->length)
        buffer->access->read(buffer, 0, payload, buffer->length);
    channel_end(send->pe);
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
    struct transfer_list *queued = &peers[send->pe].queued;
    if (TAILQ_EMPTY(queued) && try_announce(send)) {
        channel_publish(send->pe, send->message.kind == RECORD_OFFER);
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

static void answer_pull(const struct transfer *send, const struct record *pull)
{
    const struct msg_buffer *buffer = &send->buffer;
    if (!pull->length || pull->start > buffer->length ||
        pull->length > buffer->length - pull->start)
        channel_reject(send->pe);
    buffer->access->put(buffer, pull->start, send->pe, record_place(send->pe, pull, pull->length),
                        pull->length);
    channel_answer_pull(send->pe, pull->landing);
}

void send_answer(int pe, const struct record *record)
{
    struct transfer *send = transfer_numbered(record->send);
    if (!send || send->state != SEND_OFFERED || send->pe != pe)
        channel_reject(pe);
    if (record->kind == RECORD_PULL)
        answer_pull(send, record);
    if (record->kind == RECORD_RELEASE || record->flags & RECORD_LAST_PULL)
        transfer_finish(send, SEND_FINISHED);
}
