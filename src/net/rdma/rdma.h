// The layer that the verbs and libfabric transports share: batching, completion as a prefix, and
// active messages over plain sends. Each of the two is a back end (struct rdma_backend), which only
// posts work and reports completions. It calls this header, and puts RDMA_SHARED_ENTRIES in its
// table. Everything runs on the thread that is using the endpoint (see net/net.h).
//
// - A batch is some operations and their registered bounce buffer. Back ends post whole batches.
// - A packet is a batch that goes as one send. It carries active messages (requests), their
//   replies, or only an acknowledgement. internal.h has the format.
// - A rail is one of the NICs through which peers reach a PE's memory.
// - A lane is one of a link's connections, such as a queue pair, and ends at one of the peer's
//   rails. A link stripes large transfers over its lanes. All else takes lane 0, to rail 0.
// - A write has landed once its data is in the target's memory.
//
// A back end may complete batches, and deliver packets, in any order.
#pragma once

#include "net/net.h"

// A batch's buffer, which is also the longest packet. The first fits one frame of EFA. The second,
// for a back end with `long_packets`, holds any active message.
#define RDMA_BATCH_BYTES 8192
#define RDMA_SOFTWARE_BATCH_BYTES (NET_AM_PAYLOAD_MAX + 1024)
#define RDMA_BATCH_OPERATIONS 32 // operations in a batch
#define RDMA_MAX_RAILS 4
#define RDMA_MAX_LANES 16
// How much of a transfer goes on one lane before the next lane is used.
#define RDMA_STRIPE_BYTES ((size_t)64 << 10)
// No operation is longer, so that a healthy link completes some between two heartbeats.
#define RDMA_LONGEST_TRANSFER ((size_t)1 << 20)
// The credit of a link: at most so many of its request packets are unserved, which bounds what its
// peer has to keep.
#define RDMA_WINDOW 16
// A write that is `reported` carries the sequence number of the request packet that follows it,
// modulo this: its tag. The target counts them, and serves that packet once all have landed.
#define RDMA_WRITE_TAGS (2 * RDMA_WINDOW)
#define RDMA_ENDPOINT_BATCHES 512

struct rdma_endpoint;

enum rdma_opcode {
    RDMA_WRITE,
    RDMA_READ,
    RDMA_FETCH_ADD,
    RDMA_COMPARE_SWAP,
    RDMA_SEND
};

// One operation, like a work request of verbs.
struct rdma_work {
    void *local;
    const struct net_region *region; // NULL in the batch, and with `is_software` anywhere
    uint64_t address;
    uint64_t remote_key; // on the rail where its lane ends
    uint32_t length;
    enum rdma_opcode opcode;
    void *result; // where a fetched value goes at completion, or NULL
};

// The `local` of an atomic.
struct rdma_operands {
    uint64_t old;
    uint64_t operand;
    uint64_t comparand;
};

struct rdma_batch {
    struct rdma_batch *next_queued;  // among those to post, or the free ones
    struct rdma_batch *next_pending; // in the link's `pending` queue
    struct rdma_pool *pool;
    struct rdma_link *link;      // NULL when free, or when the link has closed
    char *data;                  // the endpoint's `batch_bytes` of registered memory
    struct rdma_pending_am *ams; // of a request packet: those that begin in it

    struct rdma_batch_state {
        uint64_t first;     // the number of its first operation
        size_t bytes;       // that its operations move
        uint32_t used;      // of `data`
        uint32_t count;     // of `work`
        uint32_t writes;    // among `work`
        uint32_t words;     // of those writes: the ones of up to 8 bytes that lie in `data`
        uint32_t n_ams;     // of `ams`
        uint32_t ams_end;   // it is needed until so many of the link's messages are complete
        uint32_t write_tag; // if `reported`: the target's link slot, and the tag
        uint32_t limit;     // on `count`
        uint8_t lane, peer_rail;
        bool reported;             // the back end has each write reported at the target
        bool open;                 // still being filled
        bool fetches;              // some `work` has a `result`
        bool awaits_ack;           // its active messages are not all complete
        bool done;                 // the back end has finished with it
        uint32_t posted, finished; // the back end's counts of `work`
    } state;
    struct rdma_work work[RDMA_BATCH_OPERATIONS];
};

struct rdma_pool {
    struct rdma_batch *batches, *free;
    uint32_t size, available;
    uint32_t open;  // taken and still filling
    uint32_t share; // the most that one link may hold
};

// Each use has a pool of its own, so that none can starve another.
enum rdma_use {
    RDMA_TRANSFERS,
    RDMA_REQUESTS,
    RDMA_REPLIES,
    RDMA_USES
};

struct rdma_queue {
    struct rdma_batch *head, *tail;
};

// Puts a link's incoming requests, or its replies, back in order. A packet that cannot be handled
// yet is "stashed": copied out of its receive buffer.
struct rdma_reorder_queue {
    uint32_t expected;            // the next sequence number
    struct rdma_stashed *stashed; // by ascending sequence number
};

// How a packet names its link. A back end puts it in the connection info.
struct rdma_name {
    uint32_t slot;  // in the endpoint's `links`
    uint32_t token; // random, so that only the peer can name the link
};

// What a back end has settled with the peer as a link connects.
struct rdma_route {
    struct rdma_name peer;
    uint32_t lanes;
    uint8_t peer_rail[RDMA_MAX_LANES]; // by lane
    // With `reports_landings`: how many reports the peer's queues keep room for. Beyond that, a
    // write goes unreported, and active messages wait here until it is complete.
    uint32_t landings;
};

struct rdma_link {
    struct net_link base;
    struct rdma_name name;
    struct rdma_route route;
    struct net_watch socket;            // carries heartbeats: see heartbeat.c
    uint8_t held[RDMA_USES];            // batches taken from each pool
    struct rdma_batch *open[RDMA_USES]; // the batches being filled, or NULL
    struct rdma_queue unposted;         // batches that the back end has yet to take
    bool failed, busy, ack_deferred;
    struct rdma_link *next_busy, *next_deferred;

    struct {
        uint32_t batches;       // queued for the back end, and not yet done
        uint32_t stalled_ticks; // for which none was done although the peer ran
        bool progressed;        // since the last tick
        bool ever_progressed;
        bool pinged; // and not yet answered
    } heartbeat;

    struct {
        struct rdma_queue pending; // batches of writes, reads and atomics, oldest first
        uint32_t next_lane;
        uint32_t unordered; // how many of them are queued, not done, and could be overtaken
        uint32_t landings;  // the credit that is left of `route.landings`
        bool draining;      // something waits for the `unordered` ones, so no batch may open
    } transfers;

    // The active messages that this side sends.
    struct {
        struct rdma_queue pending;                  // request packets, oldest first
        uint32_t sequence;                          // of the next request packet
        uint32_t writes;                            // reported since the last request packet
        uint32_t accepted, acknowledged, completed; // counts of messages
        uint32_t index;          // in pending.head, of the oldest message that is not complete
        uint32_t reply_offset;   // how much of its reply is here
        struct record *extended; // the message that grows at `base.room`, if that is set
        struct rdma_reorder_queue replies;
    } initiator;

    // The active messages that this side serves.
    struct {
        struct rdma_reorder_queue requests;
        uint32_t offset;                  // of the next message in the oldest stashed packet
        uint32_t sequence;                // of the next packet of replies
        uint32_t served, acked;           // counts of messages
        uint32_t acked_at;                // requests.expected at the last acknowledgement
        bool must_ack;                    // an acknowledgement found no free batch
        uint32_t landed[RDMA_WRITE_TAGS]; // writes, by their tag
    } target;
};

enum rdma_arming {
    RDMA_ARMED,
    RDMA_HAS_WORK, // a poll is needed at once
    RDMA_CANNOT_ARM
};

struct rdma_backend {
    // Posts what it can from the head of a link's queue, and returns the first batch left.
    struct rdma_batch *(*post)(struct rdma_link *link, struct rdma_batch *queue);
    // Reports what has happened to rdma_batch_done, rdma_receive and rdma_write_landed.
    void (*reap)(struct rdma_endpoint *endpoint);
    // Asks that the epoll set signal the next thing to reap.
    enum rdma_arming (*arm)(struct rdma_endpoint *endpoint);
    // Calls rdma_link_failed, because nothing has completed for too long.
    void (*report_timeout)(struct rdma_link *link, const char *cause);
    size_t longest_transfer;
    // It runs on sockets: each operation is a system call, and local memory needs no region.
    bool is_software;
    bool long_packets;     // they may have RDMA_SOFTWARE_BATCH_BYTES
    bool needs_polling;    // posted work advances only during `reap`
    bool reports_landings; // a send can overtake writes, but a write can be reported at its target
};

struct rdma_endpoint {
    struct net_endpoint base;
    const struct rdma_backend *backend;
    struct rdma_pool pools[RDMA_USES];
    // Every batch's data, and then the receive buffers. The back end registers it.
    struct net_memory memory;
    uint32_t batch_bytes; // of each of those
    uint32_t receives;    // how many receive buffers

    struct rdma_link **links; // by slot
    uint32_t n_links, max_links;
    struct rdma_link *busy;          // with batches to post or messages to serve at the next poll
    struct rdma_link *deferred_acks; // with an acknowledgement to send in rdma_acknowledge
    struct rdma_stashed *spare;      // a free list
    struct rdma_scratch *scratch;

    struct net_watch ticks;  // for heartbeats
    struct net_watch wakeup; // an eventfd that makes the epoll set readable
    bool sleeper;            // a thread may be asleep on the epoll set
};

// For back ends: the life of endpoints and links.
void rdma_open_endpoint(struct rdma_endpoint *endpoint, const struct net_endpoint *common,
                        const struct rdma_backend *backend);
void rdma_close_endpoint(struct rdma_endpoint *endpoint);
void *rdma_receive_buffer(const struct rdma_endpoint *endpoint, uint32_t index);
// Maps host memory for a NIC's use, which munmap frees. A failure ends the job.
struct net_memory rdma_map_buffers(size_t length);
// The size of an endpoint's `memory` on a NIC.
size_t rdma_endpoint_bytes(void);
void rdma_open_link(struct rdma_link *link, const struct net_link *common);
void rdma_connect_link(struct rdma_link *link, const struct rdma_route *route);
void rdma_close_link(struct rdma_link *link);
// Reports that `device` cannot reach the peer. If the job goes on, the link posts nothing more.
void rdma_link_failed(struct rdma_link *link, const char *device, const char *format, ...)
    PRINTF_LIKE(3);
struct net_key rdma_make_key(uint64_t address, const uint64_t by_rail[RDMA_MAX_RAILS]);
uint64_t rdma_random(void);
// The handler for a back end's completion descriptor, which only has to wake epoll_wait.
void rdma_ignore_event(struct net_watch *watch, uint32_t events);

// For back ends: what `reap` found. A packet's buffer is free again on return.
void rdma_batch_done(struct rdma_batch *batch);
void rdma_receive(struct rdma_endpoint *endpoint, const void *bytes, size_t length);
void rdma_write_landed(struct rdma_endpoint *endpoint, uint32_t write_tag);

// For back ends: entries of the transport's table.
void rdma_adopt_socket(struct net_link *base, int socket);
size_t rdma_write(struct net_link *base, const struct net_transfer *transfer);
size_t rdma_write_words(struct net_link *base, const struct net_key *key, uint32_t width,
                        const struct net_word *words, size_t count);
size_t rdma_read(struct net_link *base, const struct net_transfer *transfer);
bool rdma_atomic(struct net_link *base, const struct net_atomic *atomic);
bool rdma_send_am(struct net_link *base, const struct net_am *am);
// Not among the shared entries: with it, the engine packs a stream of short puts into messages.
void rdma_extend_am(struct net_link *base, size_t length);
void rdma_flush(struct net_link *base);
bool rdma_poll(struct net_endpoint *base);
void rdma_acknowledge(struct net_endpoint *base);
bool rdma_prepare_to_sleep(struct net_endpoint *base);

#define RDMA_SHARED_ENTRIES                                                                        \
    .adopt_socket = rdma_adopt_socket, .write = rdma_write, .write_words = rdma_write_words,       \
    .read = rdma_read, .atomic = rdma_atomic, .send_am = rdma_send_am, .flush = rdma_flush,        \
    .poll = rdma_poll, .acknowledge = rdma_acknowledge, .prepare_to_sleep = rdma_prepare_to_sleep
