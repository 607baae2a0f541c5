// What the files of src/net/rdma call in one another, and the format of their packets. rdma.h
// explains the layer and its words. Everything runs on the thread that is using the endpoint.
#pragma once

#include "net/component.h"
#include "net/rdma/rdma.h"

enum packet_kind {
    PACKET_REQUESTS,
    PACKET_REPLIES,
    PACKET_ACKNOWLEDGEMENT
};

// A packet's header. In the body, each request is a struct record and its active message. Replies
// have no header, and come in the order of their requests. Each is padded to 8 bytes, and one that
// is too long for a packet has several packets to itself.
struct packet {
    struct rdma_name link;
    uint32_t sequence; // among the link's packets of this kind
    uint32_t served;   // the acknowledgement: how many messages the sender has served
    uint32_t writes;   // since the last request packet: these must land before this is served
    uint16_t length;   // of the body, which follows
    uint16_t kind;
};

struct record {
    uint32_t length;
    uint32_t reply_length;
};

#define PACKET_MAX_AMS 128
#define MESSAGE_MAX (NET_AM_HEADER_MAX + NET_AM_PAYLOAD_MAX)

// What the initiator remembers of an active message until it is complete.
struct rdma_pending_am {
    uint64_t operation; // its number on the link
    char *reply;
    uint32_t reply_length;
};

struct rdma_stashed {
    struct rdma_stashed *next;
    _Alignas(8) char bytes[]; // the endpoint's `batch_bytes`
};

// Room for a message and a reply that span packets, which are then of RDMA_BATCH_BYTES.
struct rdma_scratch {
    _Alignas(8) char record[sizeof(struct record) + MESSAGE_MAX + RDMA_BATCH_BYTES];
    _Alignas(8) char reply[NET_AM_PAYLOAD_MAX];
};

static inline struct rdma_link *link_of(struct net_link *base)
{
    return CONTAINER_OF(base, struct rdma_link, base);
}

static inline struct rdma_endpoint *endpoint_of(const struct rdma_link *link)
{
    return CONTAINER_OF(link->base.endpoint, struct rdma_endpoint, base);
}

// The longest body of a packet.
static inline size_t packet_room(const struct rdma_link *link)
{
    return endpoint_of(link)->batch_bytes - sizeof(struct packet);
}

static inline uint32_t packets_for(const struct rdma_link *link, size_t bytes)
{
    return (uint32_t)((bytes + packet_room(link) - 1) / packet_room(link));
}

// Compares counters that wrap.
static inline bool is_before(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

static inline const char *packet_body(const struct packet *packet)
{
    return (const char *)(packet + 1);
}

// Where the next bytes of an open packet go.
static inline char *packet_end(const struct rdma_batch *batch)
{
    return batch->data + sizeof(struct packet) + batch->state.used;
}

static inline struct packet *stashed_packet(struct rdma_stashed *stashed)
{
    return (struct packet *)stashed->bytes;
}

// batch.c
void pools_create(struct rdma_endpoint *endpoint);
void pools_destroy(struct rdma_endpoint *endpoint);
// Whether the link may open so many batches now.
bool batches_available(struct rdma_link *link, enum rdma_use use, uint32_t count);
struct rdma_batch *batch_open(struct rdma_link *link, enum rdma_use use);
// Takes the open batch off the link, for it to be queued or released.
struct rdma_batch *batch_close(struct rdma_link *link, enum rdma_use use);
// Queues a closed batch for the next link_push.
void batch_queue(struct rdma_batch *batch);
void batch_add_pending(struct rdma_queue *pending, struct rdma_batch *batch);
void batch_release(struct rdma_batch *batch);
// Detaches a closing link from its batches.
void batches_orphan(struct rdma_link *link);

// Hands queued batches to the back end, and brings `sent` up to date.
void link_push(struct rdma_link *link);
void link_update_completed(struct rdma_link *link);
// Has the next poll call target_resume for the link.
void link_mark_busy(struct rdma_link *link);
void link_protocol_error(struct rdma_link *link);

// heartbeat.c
void heartbeat_tick(struct net_watch *ticks, uint32_t events);
void heartbeat_close_socket(struct rdma_link *link);

// endpoint.c
void endpoint_wake_sleeper(struct rdma_endpoint *endpoint);

// packet.c
// Closes the open batch and queues it as a packet.
void packet_queue(struct rdma_link *link, enum rdma_use use, enum packet_kind kind);
// Adds bytes to the open packet, and to new ones as each fills. The batches must be available.
void packet_append(struct rdma_link *link, enum rdma_use use, const void *bytes, size_t length);
void reorder_stash(struct rdma_link *link, struct rdma_reorder_queue *queue,
                   const struct packet *packet);
// Returns the packet that is next in sequence, if it is stashed.
struct rdma_stashed *reorder_next(const struct rdma_reorder_queue *queue);
// Frees the oldest stashed packet and moves on to the next.
void reorder_pop(struct rdma_link *link, struct rdma_reorder_queue *queue);

// transfer.c
// Whether what must follow the link's writes has to wait here until they are complete. If so, the
// link opens no batch of transfers until then.
bool transfers_hold_back(struct rdma_link *link);
// Closes and queues the open batch of transfers, if there is one.
void transfers_queue(struct rdma_link *link);
void transfers_done(struct rdma_batch *batch);

// initiator.c
struct rdma_batch *requests_open(struct rdma_link *link);
// Queues the open batch of transfers, and then the open request packet.
void requests_queue(struct rdma_link *link);
void initiator_take_replies(struct rdma_link *link, const struct packet *packet);
// Completes the messages that are acknowledged and expect no reply.
void initiator_advance(struct rdma_link *link);
// The number of the oldest active message that is not complete, or `posted`.
uint64_t initiator_oldest(const struct rdma_link *link);

// target.c
void target_take_requests(struct rdma_link *link, const struct packet *packet);
// Serves stashed requests, and sends the replies and acknowledgements that are due.
void target_resume(struct rdma_link *link);
void target_acknowledge(struct rdma_link *link);
