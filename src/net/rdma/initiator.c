// The sending side of active messages: packs them into packets, and completes them as replies and
// acknowledgements come. Both are taken on arrival, so the target needs no credit to send them.
#include <assert.h>
#include <string.h>

#include "base/copy.h"
#include "net/rdma/internal.h"

struct rdma_batch *requests_open(struct rdma_link *link)
{
    struct rdma_batch *batch = batch_open(link, RDMA_REQUESTS);
    batch->state.awaits_ack = true;
    batch->state.ams_end = link->initiator.accepted + 1;
    batch_add_pending(&link->initiator.pending, batch);
    return batch;
}

void rdma_extend_am(struct net_link *base, size_t length)
{
    struct rdma_link *link = link_of(base);
    struct rdma_batch *batch = link->open[RDMA_REQUESTS];
    if (!batch)
        return;
    base->room = packet_end(batch);
    base->room_end =
        base->room + min_size(packet_room(link) - batch->state.used, NET_AM_PAYLOAD_MAX) / 16 * 16;
    link->initiator.extended = (struct record *)(base->room - length) - 1;
    assert(link->initiator.extended->length == length);
}

// Ends what rdma_extend_am began. It must come before any other use of the open packet.
ALWAYS_INLINE void take_room_back(struct rdma_link *link)
{
    if (likely(!link->base.room))
        return;
    struct rdma_batch *batch = link->open[RDMA_REQUESTS];
    uint32_t added = (uint32_t)(link->base.room - packet_end(batch));
    link->initiator.extended->length += added;
    batch->state.used += added;
    link->base.room = link->base.room_end = NULL;
}

void requests_queue(struct rdma_link *link)
{
    take_room_back(link);
    // An active message must follow the writes that were posted before it.
    transfers_queue(link);
    if (link->open[RDMA_REQUESTS])
        packet_queue(link, RDMA_REQUESTS, PACKET_REQUESTS);
}

// Returns the open packet in which a record of this size can begin, or NULL.
static struct rdma_batch *packet_with_room(struct rdma_link *link, size_t size)
{
    take_room_back(link);
    struct rdma_batch *batch = link->open[RDMA_REQUESTS];
    if (likely(batch && size <= packet_room(link) - batch->state.used &&
               batch->state.n_ams < PACKET_MAX_AMS))
        return batch;
    if (batch)
        rdma_flush(&link->base);
    return batches_available(link, RDMA_REQUESTS, packets_for(link, size)) ? requests_open(link)
                                                                           : NULL;
}

static void pack_whole(struct rdma_batch *batch, struct record record, const struct net_am *am)
{
    char *place = packet_end(batch);
    *(struct record *)place = record;
    place += sizeof(record);
    if (am->header_length > 0)
        memcpy(place, am->header, am->header_length);
    if (am->payload_length > 0)
        memcpy(place + am->header_length, am->payload, am->payload_length);
    batch->state.used += (uint32_t)(sizeof(record) + padded(record.length));
}

static void pack_in_parts(struct rdma_link *link, struct record record, const struct net_am *am)
{
    packet_append(link, RDMA_REQUESTS, &record, sizeof(record));
    packet_append(link, RDMA_REQUESTS, am->header, am->header_length);
    packet_append(link, RDMA_REQUESTS, am->payload, am->payload_length);
    struct rdma_batch *last = link->open[RDMA_REQUESTS];
    last->state.used = (uint32_t)padded(last->state.used);
}

bool rdma_send_am(struct net_link *base, const struct net_am *am)
{
    assert(am->header_length <= NET_AM_HEADER_MAX && am->header_length % 8 == 0);
    assert(am->payload_length <= NET_AM_PAYLOAD_MAX && am->reply_length <= NET_AM_PAYLOAD_MAX);
    struct rdma_link *link = link_of(base);
    if (unlikely(transfers_hold_back(link)))
        return false;
    struct record record = {(uint32_t)(am->header_length + am->payload_length),
                            (uint32_t)am->reply_length};
    size_t size = sizeof(record) + padded(record.length);
    struct rdma_batch *batch = packet_with_room(link, size);
    if (unlikely(!batch))
        return false;

    batch->ams[batch->state.n_ams++] =
        (struct rdma_pending_am){base->posted++, am->reply, record.reply_length};
    batch->state.ams_end = link->initiator.accepted + 1;
    if (likely(size <= packet_room(link)))
        pack_whole(batch, record, am);
    else
        pack_in_parts(link, record, am);
    link->initiator.accepted++;
    if (size > packet_room(link))
        rdma_flush(base);
    return true;
}

static struct rdma_pending_am *oldest_am(const struct rdma_link *link)
{
    if (link->initiator.completed == link->initiator.accepted)
        return NULL;
    return &link->initiator.pending.head->ams[link->initiator.index];
}

uint64_t initiator_oldest(const struct rdma_link *link)
{
    const struct rdma_pending_am *am = oldest_am(link);
    return am ? am->operation : link->base.posted;
}

static void complete_oldest_am(struct rdma_link *link)
{
    assert(link->initiator.completed != link->initiator.accepted);
    struct rdma_queue *pending = &link->initiator.pending;
    link->initiator.completed++;
    link->initiator.index++;
    link->initiator.reply_offset = 0;
    while (pending->head && pending->head->state.ams_end == link->initiator.completed) {
        struct rdma_batch *batch = pending->head;
        pending->head = batch->next_pending;
        link->initiator.index = 0;
        // The target has taken the reports of the writes before this packet.
        link->transfers.landings += ((const struct packet *)batch->data)->writes;
        batch->state.awaits_ack = false;
        if (batch->state.done)
            batch_release(batch);
    }
}

void initiator_advance(struct rdma_link *link)
{
    while (is_before(link->initiator.completed, link->initiator.acknowledged) &&
           oldest_am(link)->reply_length == 0)
        complete_oldest_am(link);
    link_update_completed(link);
}

// Messages are served in order, so a reply also completes those before its own.
static void place_replies(struct rdma_link *link, const struct packet *packet)
{
    for (size_t offset = 0; offset < packet->length;) {
        const struct rdma_pending_am *am = oldest_am(link);
        if (unlikely(!am || link->initiator.pending.head->state.open)) {
            link_protocol_error(link);
            return;
        }
        size_t missing = am->reply_length - link->initiator.reply_offset;
        size_t part = min_size(missing, packet->length - offset);
        if (part > 0)
            copy_untorn(am->reply + link->initiator.reply_offset, packet_body(packet) + offset,
                        part);
        offset += padded(part);
        link->initiator.reply_offset += (uint32_t)part;
        if (part == missing)
            complete_oldest_am(link);
    }
}

void initiator_take_replies(struct rdma_link *link, const struct packet *packet)
{
    struct rdma_reorder_queue *replies = &link->initiator.replies;
    if (packet->sequence != replies->expected) {
        reorder_stash(link, replies, packet);
        return;
    }
    place_replies(link, packet);
    replies->expected++;
    for (struct rdma_stashed *next; (next = reorder_next(replies)); reorder_pop(link, replies))
        place_replies(link, stashed_packet(next));
}
