// The serving side of active messages. A packet that cannot be served at once is stashed, so that
// its receive buffer, which all links share, can be posted again straight away.
#include <assert.h>
#include <string.h>

#include "net/rdma/internal.h"

// An acknowledgement is sent at once when it would return this much of the initiator's credit.
#define MAX_UNACKED_PACKETS (RDMA_WINDOW / 4)

static void queue_replies(struct rdma_link *link)
{
    const struct rdma_batch *batch = link->open[RDMA_REPLIES];
    if (batch && batch->state.used > 0)
        packet_queue(link, RDMA_REPLIES, PACKET_REPLIES);
    else if (batch)
        batch_release(batch_close(link, RDMA_REPLIES));
}

// Returns where the handler should put a reply, or NULL if no batch is free to send it.
static void *reserve_reply(struct rdma_link *link, size_t length)
{
    struct rdma_batch *batch = link->open[RDMA_REPLIES];
    if (!batch || length > packet_room(link) - batch->state.used) {
        queue_replies(link);
        if (!batches_available(link, RDMA_REPLIES, packets_for(link, length)))
            return NULL;
        batch = batch_open(link, RDMA_REPLIES);
    }
    if (length > packet_room(link))
        return endpoint_of(link)->scratch->reply;
    return packet_end(batch);
}

static void commit_reply(struct rdma_link *link, const void *reply, size_t length)
{
    assert(length == 0 || link->open[RDMA_REPLIES]);
    if (length > packet_room(link))
        packet_append(link, RDMA_REPLIES, reply, padded(length));
    else if (length > 0)
        link->open[RDMA_REPLIES]->state.used += (uint32_t)padded(length);
}

static bool serve_record(struct rdma_link *link, const struct record *record)
{
    void *reply = record->reply_length > 0 ? reserve_reply(link, record->reply_length) : NULL;
    enum net_status answer = NET_LATER;
    if (reply || record->reply_length == 0)
        answer = link->base.endpoint->handler(&link->base, record + 1, record->length, reply,
                                              record->reply_length);
    if (likely(answer == NET_SERVED)) {
        commit_reply(link, reply, record->reply_length);
        link->target.served++;
        link->base.endpoint->activity++;
    } else if (answer == NET_LATER) {
        link_mark_busy(link);
    } else {
        link_protocol_error(link);
    }
    return answer == NET_SERVED;
}

static size_t record_size(const struct record *record)
{
    return sizeof(*record) + padded(record->length);
}

static bool is_legal(const struct record *record)
{
    return record->length <= MESSAGE_MAX && record->reply_length <= NET_AM_PAYLOAD_MAX;
}

static bool spans_packets(const struct rdma_link *link, const struct packet *packet)
{
    return packet->length == packet_room(link) &&
           record_size((const struct record *)packet_body(packet)) > packet_room(link);
}

// The count of the writes that precede this packet and have landed.
static uint32_t *landings_for(struct rdma_link *link, const struct packet *packet)
{
    return &link->target.landed[packet->sequence % RDMA_WRITE_TAGS];
}

// Returns whether the whole packet is served.
static bool serve_packet(struct rdma_link *link, const struct packet *packet)
{
    if (*landings_for(link, packet) != packet->writes)
        return false;
    while (link->target.offset < packet->length) {
        const struct record *record =
            (const struct record *)(packet_body(packet) + link->target.offset);
        if (unlikely(!is_legal(record) ||
                     record_size(record) > packet->length - link->target.offset)) {
            link_protocol_error(link);
            return false;
        }
        if (!serve_record(link, record))
            return false;
        link->target.offset += (uint32_t)record_size(record);
    }
    link->target.offset = 0;
    *landings_for(link, packet) = 0;
    return true;
}

static bool has_all_parts(struct rdma_stashed *first, uint32_t parts)
{
    struct rdma_stashed *last = first;
    for (uint32_t part = 1; last && part < parts; part++)
        last = last->next;
    return last && stashed_packet(last)->sequence == stashed_packet(first)->sequence + parts - 1;
}

// Serves a record that has several stashed packets to itself, and frees them. Only the first of
// them can follow writes.
static bool serve_parts(struct rdma_link *link, struct rdma_stashed *first)
{
    const struct packet *packet = stashed_packet(first);
    const struct record *record = (const struct record *)packet_body(packet);
    if (unlikely(!is_legal(record))) {
        link_protocol_error(link);
        return false;
    }
    uint32_t parts = packets_for(link, record_size(record));
    if (*landings_for(link, packet) != packet->writes || !has_all_parts(first, parts))
        return false;

    char *whole = endpoint_of(link)->scratch->record;
    struct rdma_stashed *stashed = first;
    for (uint32_t part = 0; part < parts; part++, stashed = stashed->next)
        memcpy(whole + part * packet_room(link), packet_body(stashed_packet(stashed)),
               stashed_packet(stashed)->length);
    if (!serve_record(link, (const struct record *)whole))
        return false;
    *landings_for(link, packet) = 0;
    while (parts-- > 0)
        reorder_pop(link, &link->target.requests);
    return true;
}

static void serve_stashed(struct rdma_link *link)
{
    for (struct rdma_stashed *next; (next = reorder_next(&link->target.requests));) {
        if (spans_packets(link, stashed_packet(next))) {
            if (!serve_parts(link, next))
                return;
        } else {
            if (!serve_packet(link, stashed_packet(next)))
                return;
            reorder_pop(link, &link->target.requests);
        }
    }
}

static void queue_acknowledgement(struct rdma_link *link)
{
    if (batches_available(link, RDMA_REPLIES, 1)) {
        batch_open(link, RDMA_REPLIES);
        packet_queue(link, RDMA_REPLIES, PACKET_ACKNOWLEDGEMENT);
    } else {
        link->target.must_ack = true;
        link_mark_busy(link);
    }
}

static void defer_acknowledgement(struct rdma_link *link)
{
    struct rdma_endpoint *endpoint = endpoint_of(link);
    if (link->ack_deferred)
        return;
    link->ack_deferred = true;
    link->next_deferred = endpoint->deferred_acks;
    endpoint->deferred_acks = link;
}

static void send_answers(struct rdma_link *link)
{
    queue_replies(link);
    if (link->target.must_ack ||
        link->target.requests.expected - link->target.acked_at >= MAX_UNACKED_PACKETS)
        queue_acknowledgement(link);
    else if (link->target.acked != link->target.served)
        defer_acknowledgement(link);
    link_push(link);
}

void target_resume(struct rdma_link *link)
{
    // A message that got NET_LATER is offered once a poll, when the link leaves the busy list.
    if (!link->busy)
        serve_stashed(link);
    send_answers(link);
}

void target_take_requests(struct rdma_link *link, const struct packet *packet)
{
    struct rdma_reorder_queue *requests = &link->target.requests;
    if (packet->sequence == requests->expected && !spans_packets(link, packet) &&
        serve_packet(link, packet))
        requests->expected++;
    else
        reorder_stash(link, requests, packet);
    target_resume(link);
}

void target_acknowledge(struct rdma_link *link)
{
    if (link->target.acked == link->target.served)
        return;
    queue_acknowledgement(link);
    link_push(link);
}
