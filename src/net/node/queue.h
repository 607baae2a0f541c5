// The format of node links in shared memory, and their state, for the files of this folder.
//
// A link is a queue of cells, one for each active message. The sender fills a cell and stamps it as
// posted. The target serves it where it lies, writes the reply beside it, and stamps it as served.
// So a short request and its reply share a cache line, and a target never waits for room.
//
// A target polls only the queues that it attends to: those that have been in use lately. A sender
// announces any other in the target's mailbox. If the mailbox says that its owner sleeps, whoever
// has stamped a cell for it also wakes it. tests/models/node_queue.pml has this
// protocol.
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "net/component.h"
#include "net/node/node.h"

#define QUEUE_CELLS 128
#define QUEUE_RING_BYTES ((size_t)256 << 10)
#define CELL_BYTES 64

// A message and its reply lie in `body` if they fit, and otherwise in the ring. Their places are
// offsets into the struct queue.
struct cell {
    _Alignas(CELL_BYTES) _Atomic uint32_t stamp;
    uint32_t message_at;
    uint32_t reply_at;
    uint16_t length;
    uint16_t reply_length;
    char body[CELL_BYTES - 16];
};

_Static_assert(NET_AM_HEADER_MAX + NET_AM_PAYLOAD_MAX <= UINT16_MAX, "a length fits a cell");

// The stamps of message `number`. Neither is what its cell held before.
static inline uint32_t stamp_posted(uint64_t number)
{
    return (uint32_t)(2 * number + 1);
}

static inline uint32_t stamp_served(uint64_t number)
{
    return (uint32_t)(2 * number + 2);
}

// Only the pages that come into use cost memory.
struct queue {
    char ring[QUEUE_RING_BYTES];
    struct cell cells[QUEUE_CELLS];
    // The target polls this queue, or will find it in its mailbox.
    _Alignas(CACHE_LINE) _Atomic uint32_t attended;
    uint32_t next_announced;
    // The sender, which sets these before its first announcement.
    uint32_t rank;
    uint32_t endpoint;
    uint32_t channel;
};

// What copy.c needs to reach a PE's private memory. The addresses are that PE's.
struct offer {
    pid_t process;
    char *base;
    uint64_t *proof; // holds the mailbox's `secret`
};

// One for each endpoint on the node.
struct mailbox {
    _Alignas(CACHE_LINE) _Atomic uint32_t announced; // a stack of queues' numbers, ended by 0
    _Atomic uint32_t asleep;
    _Atomic uint64_t socket_name; // for wake-ups, or 0
    uint64_t secret;              // random, and set before the name
    _Atomic bool wants_copies;
    struct offer offer;
};

// What the sender keeps of a cell, since it does not trust shared memory with addresses.
struct request_record {
    void *reply;
    uint32_t reply_at;
    uint32_t reply_length;
    uint64_t ring_end; // the ring's `head` after this message
};

// The sender's end of a queue.
struct node_link {
    struct net_link link;
    struct queue *queue;
    uint32_t number;
    struct mailbox *target;
    uint64_t head, tail;  // bytes of the ring that have been taken and given back
    size_t batched_bytes; // of the ring, since the last flush
    char *extended;       // the message that owns the link's `room`
    unsigned unanswered_polls;
    bool withheld; // the last message is not stamped yet, as it may still grow
    bool busy;     // on the endpoint's list
    struct node_link *next_busy;
    struct node_link *next;

    // Once the link has moved: the transport's link, and what its numbers fall short of this one's.
    struct net_link *network;
    uint64_t network_base;

    struct request_record records[QUEUE_CELLS];
};

// The target's end.
struct inbox {
    struct net_link link; // for the handler
    net_am_handler *handler;
    struct queue *queue;
    struct mailbox *sender;
    uint64_t served;
    size_t idle_looks;
    bool attended; // on the endpoint's list
    bool stalled;  // the next message got NET_LATER
    struct inbox *next_attended;
};

struct node_endpoint {
    struct net_endpoint *endpoint;
    net_am_handler *handler; // a wrapper of the transport may have replaced the endpoint's
    struct mailbox *mailbox;
    struct net_watch wakeups;
    struct node_link *links;
    struct node_link *busy; // those with operations outstanding
    struct inbox **inboxes; // by queue number, or NULL
    size_t inboxes_room;
    struct inbox *attended;
    size_t n_attended;
    unsigned skipped_polls; // of the transport, or NETWORK_IS_DUE
    // For threads that are not using the endpoint.
    uint64_t proof;
    _Atomic uint64_t *proved_at; // by rank, for copy.c
    _Atomic bool in_use;
    _Atomic bool needs_poll; // `busy` or `attended` is not empty
};

static inline struct node_link *node_link_of(struct net_link *link)
{
    return CONTAINER_OF(link, struct node_link, link);
}

static inline struct cell *cell_of(struct queue *queue, uint64_t number)
{
    return &queue->cells[number % QUEUE_CELLS];
}

// memory.c: the node's one file of mailboxes and queues.
//
// Collective over the node, for `count` endpoints on each PE.
void node_memory_open(int count);
void node_memory_close(void);
// Returns NULL if there is no such endpoint.
struct mailbox *mailbox_at(uint32_t rank, uint32_t endpoint);
// That of the node peer's endpoint that holds its links to this PE.
struct mailbox *mailbox_serving(uint32_t rank);
// A node peer's index in job.local_pes.
uint32_t node_rank_of(int pe);
// Adds a queue to the file, and returns its number. With 0, the job has failed.
uint32_t queue_create(void);
// Returns NULL if no PE has created it, or if mapping it has made the job fail.
struct queue *queue_map(uint32_t number);
void queue_unmap(struct queue *queue);

// wakeup.c. The socket is readable from a wake-up until it is drained.
int wakeup_socket_open(struct mailbox *own);
void wakeup_socket_drain(int socket);
void wakeup_send(const struct node_endpoint *from, const struct mailbox *to);

// The caller has made a sequentially consistent fence or atomic since writing what the peer is to
// find.
static inline void wake_if_asleep(const struct node_endpoint *from, struct mailbox *to)
{
    // Pairs with the fence in node_prepare_to_sleep.
    if (unlikely(atomic_load(&to->asleep)) && atomic_exchange(&to->asleep, false))
        wakeup_send(from, to);
}

// send.c. The first three are those of struct net_transport.
bool queue_send_am(struct node_link *link, const struct net_am *am);
void queue_extend_am(struct node_link *link, size_t length);
void queue_flush(struct node_link *link);
// Whether the oldest outstanding message has been served.
bool queue_has_answer(const struct node_link *link);
// Completes those that have, or after many polls without one reminds the target.
void queue_take_answers(struct node_link *link);
// Puts the link on its endpoint's list of busy ones.
void node_link_set_busy(struct node_link *link);

// receive.c
void inboxes_poll(struct node_endpoint *node);
// Whether an announcement waits, or a message that the handler has not put off.
bool inboxes_have_work(const struct node_endpoint *node);
bool inboxes_are_stalled(const struct node_endpoint *node);
void inboxes_close(struct node_endpoint *node);

// table.c: brings a link that is moving or has moved up to date with the transport's.
void node_link_follow_network(struct node_link *link);
// Whether that would change anything.
bool node_link_lags_network(const struct node_link *link);

// endpoint.c: the node links' part of prepare_to_sleep.
bool node_prepare_to_sleep(struct node_endpoint *node);
