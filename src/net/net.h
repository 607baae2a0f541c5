// The network layer: the table that each transport (verbs, libfabric, TCP) fills in, and the
// functions that all share. A transport moves bytes between registered regions and carries active
// messages. It knows nothing of OpenSHMEM.
//
// - An endpoint is one engine shard's queues and epoll set.
// - A link is an endpoint's connection to one peer on one channel. It numbers the operations that
//   it accepts, and reports completion as a prefix of those numbers.
// - A channel is a number that keeps traffic apart: links to one peer on different channels never
//   wait for each other. proxy/context.h gives them out.
// - An active message ("am") is a short request for the handler of the peer's endpoint, and may
//   bring back a reply.
//
// src/runtime starts the transport, src/alloc registers memory, and the engine (src/proxy) uses the
// endpoints. So does ferry-info's probe. An endpoint and its links are used by one thread at a
// time: the holder of the shard's lock, which is a proxy or an application thread. No operation
// blocks.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/compiler.h"

#define NET_MAX_CHANNELS 65
#define NET_AM_HEADER_MAX 32
#define NET_AM_PAYLOAD_MAX 32768 // also the longest reply
#define NET_CONNECTION_INFO_BYTES 512

// The kinds of operation.
enum net_kind {
    NET_WRITE,
    NET_READ,
    NET_ATOMIC,
    NET_AM,
    NET_KINDS
};

// What a peer needs to reach a region. Only the transport reads it.
struct net_key {
    uint64_t word[5];
};

// A range to register.
struct net_memory {
    void *base;
    size_t length;
    bool device; // GPU memory, which the CPU must not touch
    int dmabuf;  // its dma-buf descriptor, which stays the caller's, or -1
    uint64_t dmabuf_offset;
};

// A registered range, valid on every endpoint. A transport embeds this in its own.
struct net_region {
    struct net_memory memory;
    struct net_key key;
};

// The two sides of a write or a read.
struct net_transfer {
    const struct net_key *key;
    size_t offset; // into the remote region
    void *local;
    // The region that holds `local`. With NULL it is plain host memory, and a write has finished
    // with it on return.
    const struct net_region *region;
    size_t length;
    // A write's source stays as it is until the write is complete, even if it has no region.
    bool lent;
};

// A write of up to 8 bytes that carries its data: the first bytes of `value` in memory.
struct net_word {
    size_t offset;
    uint64_t value;
};

struct net_atomic {
    const struct net_key *key;
    size_t offset;
    bool compare_swap; // otherwise fetch-add
    uint64_t operand;
    uint64_t comparand;
    uint64_t *old; // plain host memory that has the old value at completion, or NULL
};

// An active message. The peer's handler gets the header followed by the payload; both have been
// copied when send_am returns. Those of one link are served (handled) in order. One is complete
// when it has been served and its reply is in place.
struct net_am {
    const void *header;
    size_t header_length; // a multiple of 8, at most NET_AM_HEADER_MAX
    const void *payload;
    size_t payload_length;
    void *reply; // plain host memory
    size_t reply_length;
};

// A connection to one peer on one channel, made on first use. A transport embeds this in its own.
struct net_link {
    struct net_endpoint *endpoint;
    int peer;
    int channel;
    bool up;             // operations may be posted
    bool on_node;        // a node link (node/node.h)
    uint64_t posted;     // operations accepted
    uint64_t sent;       // operations that will complete with polling alone, and no further flush
    uint64_t completed;  // every operation before this one has taken effect at the peer
    void *handler_state; // the handler's, for a message that it answered with NET_LATER
    // Set by extend_am. The sender appends to that message's payload by filling multiples of 16
    // bytes from `room` on, and advancing `room`, up to `room_end`. Any use of the transport may
    // reset both to NULL.
    char *room;
    char *room_end;
};

enum net_status {
    NET_SERVED,
    NET_LATER,  // offer this message again at a later poll, and none behind it until then
    NET_INVALID // the peer broke the protocol
};

// Serves an active message, inside net_poll. The message is 8-byte aligned. `reply` has room for
// `reply_length` bytes, which are sent only with NET_SERVED.
typedef enum net_status net_am_handler(struct net_link *link, const void *message, size_t length,
                                       void *reply, size_t reply_length);

// A descriptor in an endpoint's epoll set.
struct net_watch {
    int descriptor;
    void (*ready)(struct net_watch *watch, uint32_t events);
};

// One shard's links and queues. A transport embeds this in its own.
struct net_endpoint {
    int index;
    int epoll; // readable when a sleeping proxy should wake and poll
    net_am_handler *handler;
    struct net_control *control; // connection set-up, in net/connect
    struct node_endpoint *node;  // its node links, in net/node, or NULL
    _Atomic int links;           // how many others have been opened; any thread may read it
    uint64_t activity;           // grows whenever something arrives or completes
    // Set by a transport whose traffic needs no epoll_wait, which then only serves set-up and
    // timers.
    bool has_own_queues;
    uint64_t epoll_due; // with `has_own_queues`: when to call it next
};

// Why a transport cannot do something: the device, the cause and the remedy.
struct net_reason {
    char text[512];
};

// Fills in a reason, and returns false for the caller to pass on.
bool net_refuse(struct net_reason *reason, const char *format, ...) PRINTF_LIKE(2);

// What a started transport can do. `net.abilities` keeps only what all PEs have.
struct net_abilities {
    bool atomics;       // has `atomic`
    bool device_memory; // may be able to register GPU memory
    bool copies_writes; // a write has finished with its source on return, unless that is `lent`
    bool borrows;       // a long write with no region is much quicker if it is `lent`
    bool follows_pages; // pins nothing, so the pages of registered memory may be replaced
    bool unsafe_reads;  // a read may crash this PE if the job fails, so gets are active messages
    // Bit k of keeps_order[j]: an operation of kind k takes effect after the link's earlier
    // operations of kind j.
    uint8_t keeps_order[NET_KINDS];
    // Where each write costs much and active messages share packets: puts of up to `packed_bytes`
    // had better be active messages, once `packs_from` operations of the link are under way.
    uint16_t packed_bytes, packs_from;
};

struct net_transport {
    const char *name;

    // Opens this PE's devices. Local: not collective.
    bool (*start)(struct net_abilities *abilities, struct net_reason *why_not);
    void (*stop)(void);

    // Called from any thread, while endpoints are in use. Returns NULL on failure. Until it has
    // accepted some GPU memory, it may try such memory out, and so overwrite it.
    struct net_region *(*register_memory)(const struct net_memory *memory, struct net_reason *why);
    void (*deregister_memory)(struct net_region *region);

    // Returns a new endpoint that begins as a copy of `common`.
    struct net_endpoint *(*open_endpoint)(const struct net_endpoint *common);
    void (*close_endpoint)(struct net_endpoint *endpoint);
    // For a transport that moves data between polls, once the job has failed. On return it no
    // longer reads or writes any memory, for this endpoint or for its peers. Only closing follows.
    void (*halt)(struct net_endpoint *endpoint);

    // Returns a new link that begins as a copy of `common`. Writes its connection info, which
    // set-up sends to the peer: at most NET_CONNECTION_INFO_BYTES, such as queue pair numbers. Or
    // it makes the job fail, and returns NULL.
    struct net_link *(*open_link)(const struct net_link *common, void *info);
    // Optional: begins, on another thread, the part of connecting that may block. Returns a
    // descriptor of the link's own, which is readable once connect_link may be called.
    int (*prepare_link)(struct net_link *link, const void *peer_info);
    // Connects the link with the peer's connection info, and makes it ready to receive.
    void (*connect_link)(struct net_link *link, const void *peer_info);
    // Both sides have connected, and the link is up on return. The transport takes over the socket
    // that carried the set-up, which is authenticated and non-blocking. That socket fails once the
    // peer has taken nothing from it for FERRY_LINK_TIMEOUT, or has left its keepalive unanswered
    // for as long.
    void (*adopt_socket)(struct net_link *link, int socket);
    void (*close_link)(struct net_link *link);
    // For ferry-info: returns how many of this PE's NICs a link that is up sends through, and
    // writes their names, separated by commas.
    int (*describe_link)(const struct net_link *link, char *names, size_t size);

    // These need a link that is up. They return the bytes accepted as one operation, or whether it
    // was accepted. Nothing accepted means "try again after a flush and a poll". An accepted
    // operation may stay in a batch until a flush.
    size_t (*write)(struct net_link *link, const struct net_transfer *transfer);
    size_t (*read)(struct net_link *link, const struct net_transfer *transfer);
    bool (*atomic)(struct net_link *link, const struct net_atomic *atomic);
    bool (*send_am)(struct net_link *link, const struct net_am *am);
    // Optional: a cheaper way to write `count` words of one width to one region, each as an
    // operation. Returns how many of the first it accepted.
    size_t (*write_words)(struct net_link *link, const struct net_key *key, uint32_t width,
                          const struct net_word *words, size_t count);
    // Optional: lets the sender append to the active message just accepted, if that has yet to
    // leave, by setting the link's `room`. The message has a header of `length` bytes and no
    // payload.
    void (*extend_am)(struct net_link *link, size_t length);
    // Optional, for a transport that keeps every order: sends an active message with no reply, and
    // flushes. Nobody waits for it or for the link's earlier operations to complete, so the peer
    // may defer their acknowledgement until `prepare_to_sleep`. Unless it is NULL, `write` goes
    // first, from plain host memory that is the caller's again on return. It takes both or neither.
    bool (*notify)(struct net_link *link, const struct net_transfer *write,
                   const struct net_am *am);
    // Makes `sent` equal `posted`.
    void (*flush)(struct net_link *link);

    // Takes completions, serves active messages and sends their replies. Bare acknowledgements may
    // be deferred until `acknowledge`, so that they can travel with other traffic. Returns true if
    // net_poll may skip epoll_wait this time, which it still calls now and then.
    bool (*poll)(struct net_endpoint *endpoint);
    void (*acknowledge)(struct net_endpoint *endpoint);
    // Returns true if the epoll set will signal everything that needs a poll from now on, including
    // for operations posted later. With false, the caller has to sleep with a timeout. A poll that
    // finds work undoes this.
    bool (*prepare_to_sleep)(struct net_endpoint *endpoint);
};

struct net {
    const struct net_transport *transport; // NULL until net_start
    struct net_abilities abilities;
    bool extends_only_on_node; // `extend_am` does nothing on any link but a node link
    _Atomic bool closing;      // set once no PE will post again: a peer that hangs up is no failure
    // For a tool that tests links. Unless NULL, it is called for each failure, and the job goes on.
    void (*on_loss)(const struct net_link *link, const char *message);
};

extern HIDDEN struct net net;

// Collective: starts the best transport that every PE has, or the one that FERRY_TRANSPORT names.
// `call` is the API call to name in messages.
void net_start(const char *call);
void net_stop(void);

// Collective: opens `count` endpoints. Endpoint (peer % count) holds the links to a peer, but any
// may link to this PE itself.
void net_open_endpoints(struct net_endpoint **endpoints, int count, net_am_handler *handler);
void net_close_endpoints(struct net_endpoint **endpoints, int count);

// Returns the link, and starts connecting it if need be. It is `up` after some later poll.
struct net_link *net_link_to(struct net_endpoint *endpoint, int peer, int channel);

// Returns a link of no transport, for a job that has failed. It is never up, has nothing to flush,
// and never completes, so that no wait takes a dropped operation for done.
struct net_link *net_dead_link(struct net_endpoint *endpoint, int peer, int channel);

// Polls the transport and the endpoint's descriptors. `woken` says that the epoll set is readable.
void net_poll(struct net_endpoint *endpoint, bool woken);

// For transports: returns the descriptor that a call has just opened, or ends the job with errno.
int net_require_descriptor(int descriptor);

// For transports: adds a descriptor to the epoll set or changes its events, and removes one.
void net_watch(struct net_endpoint *endpoint, struct net_watch *watch, uint32_t events);
void net_unwatch(struct net_endpoint *endpoint, struct net_watch *watch);

// For transports: opens a descriptor that is ready once a second, and adds it to the epoll set.
// Its handler calls net_take_tick first.
void net_start_ticks(struct net_endpoint *endpoint, struct net_watch *ticks);
void net_take_tick(struct net_watch *ticks);

// For transports: makes the job fail because the link has, unless the job is closing.
void net_link_failed(const struct net_link *link, const char *format, ...) PRINTF_LIKE(2);
// The same, when its socket has failed with this errno, or with 0 has been closed by the peer.
void net_link_lost(const struct net_link *link, int socket, int error);
