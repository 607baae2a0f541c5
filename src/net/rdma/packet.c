// Packets: builds them, checks and dispatches those that arrive, and stashes those out of order.
#include <assert.h>
#include <string.h>

#include "base/log.h"
#include "net/rdma/internal.h"

void packet_queue(struct rdma_link *link, enum rdma_use use, enum packet_kind kind)
{
    struct rdma_batch *batch = batch_close(link, use);
    struct packet *packet = (struct packet *)batch->data;
    *packet = (struct packet){.link = link->route.peer,
                              .served = link->target.served,
                              .length = (uint16_t)batch->state.used,
                              .kind = kind};
    if (kind == PACKET_REQUESTS) {
        packet->sequence = link->initiator.sequence++;
        packet->writes = link->initiator.writes;
        link->initiator.writes = 0;
    } else if (kind == PACKET_REPLIES) {
        packet->sequence = link->target.sequence++;
    }
    link->target.acked = link->target.served;
    link->target.acked_at = link->target.requests.expected;
    link->target.must_ack = false;

    batch->work[0] = (struct rdma_work){
        .opcode = RDMA_SEND, .local = packet, .length = sizeof(*packet) + batch->state.used};
    batch->state.count = 1;
    batch_queue(batch);
}

static void turn_to_new_packet(struct rdma_link *link, enum rdma_use use)
{
    if (use == RDMA_REQUESTS) {
        requests_queue(link);
        requests_open(link);
    } else {
        packet_queue(link, use, PACKET_REPLIES);
        batch_open(link, use);
    }
}

void packet_append(struct rdma_link *link, enum rdma_use use, const void *bytes, size_t length)
{
    assert(link->open[use]);
    for (size_t done = 0; done < length;) {
        if (link->open[use]->state.used == packet_room(link))
            turn_to_new_packet(link, use);
        struct rdma_batch *batch = link->open[use];
        size_t part = min_size(length - done, packet_room(link) - batch->state.used);
        memcpy(packet_end(batch), (const char *)bytes + done, part);
        batch->state.used += (uint32_t)part;
        done += part;
    }
}

void reorder_stash(struct rdma_link *link, struct rdma_reorder_queue *queue,
                   const struct packet *packet)
{
    // Copies are kept for reuse, so this allocates only at a new peak.
    struct rdma_endpoint *endpoint = endpoint_of(link);
    struct rdma_stashed *copy = endpoint->spare;
    if (copy)
        endpoint->spare = copy->next;
    else
        copy = must_allocate(1, sizeof(*copy) + endpoint->batch_bytes);
    memcpy(copy->bytes, packet, sizeof(*packet) + packet->length);

    struct rdma_stashed **place = &queue->stashed;
    while (*place && is_before(stashed_packet(*place)->sequence, packet->sequence))
        place = &(*place)->next;
    copy->next = *place;
    *place = copy;
}

struct rdma_stashed *reorder_next(const struct rdma_reorder_queue *queue)
{
    struct rdma_stashed *oldest = queue->stashed;
    return oldest && stashed_packet(oldest)->sequence == queue->expected ? oldest : NULL;
}

void reorder_pop(struct rdma_link *link, struct rdma_reorder_queue *queue)
{
    assert(queue->stashed);
    struct rdma_endpoint *endpoint = endpoint_of(link);
    struct rdma_stashed *oldest = queue->stashed;
    queue->stashed = oldest->next;
    queue->expected++;
    oldest->next = endpoint->spare;
    endpoint->spare = oldest;
}

static struct rdma_link *link_in_slot(const struct rdma_endpoint *endpoint, uint32_t slot)
{
    return slot < endpoint->n_links ? endpoint->links[slot] : NULL;
}

// Whether the packet is new, and among the next `window`. That bounds what a peer can have stashed.
static bool is_awaited(const struct rdma_reorder_queue *queue, uint32_t sequence, uint32_t window)
{
    for (struct rdma_stashed *stashed = queue->stashed; stashed; stashed = stashed->next)
        if (stashed_packet(stashed)->sequence == sequence)
            return false;
    return sequence - queue->expected < window;
}

static bool is_well_formed(const struct rdma_link *link, const struct packet *packet, size_t length)
{
    const struct rdma_batch *unsent = link->open[RDMA_REQUESTS];
    uint32_t ams_sent = link->initiator.accepted - (unsent ? unsent->state.n_ams : 0);
    if (length != sizeof(*packet) + packet->length || packet->length % 8 != 0 ||
        is_before(ams_sent, packet->served))
        return false;
    if (packet->kind == PACKET_REQUESTS)
        return is_awaited(&link->target.requests, packet->sequence, RDMA_WINDOW);
    if (packet->kind == PACKET_REPLIES)
        return is_awaited(&link->initiator.replies, packet->sequence,
                          (ams_sent - link->initiator.completed) *
                              packets_for(link, NET_AM_PAYLOAD_MAX));
    return packet->kind == PACKET_ACKNOWLEDGEMENT;
}

void rdma_receive(struct rdma_endpoint *endpoint, const void *bytes, size_t length)
{
    const struct packet *packet = bytes;
    struct rdma_link *link =
        length >= sizeof(*packet) ? link_in_slot(endpoint, packet->link.slot) : NULL;
    // A packet without the link's token is not from the peer, and must not end the job.
    if (unlikely(!link || link->name.token != packet->link.token || link->failed))
        return;
    if (unlikely(!is_well_formed(link, packet, length))) {
        link_protocol_error(link);
        return;
    }
    endpoint->base.activity++;
    if (is_before(link->initiator.acknowledged, packet->served))
        link->initiator.acknowledged = packet->served;
    if (packet->kind == PACKET_REPLIES)
        initiator_take_replies(link, packet);
    initiator_advance(link);
    if (packet->kind == PACKET_REQUESTS)
        target_take_requests(link, packet);
}

void rdma_write_landed(struct rdma_endpoint *endpoint, uint32_t write_tag)
{
    struct rdma_link *link = link_in_slot(endpoint, write_tag / RDMA_WRITE_TAGS);
    if (!link)
        return;
    endpoint->base.activity++;
    link->target.landed[write_tag % RDMA_WRITE_TAGS]++;
    if (link->target.requests.stashed)
        target_resume(link);
}
