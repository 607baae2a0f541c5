// The TCP transport's format and state, for the files of this folder. A link is one socket. Apart
// from registration, everything runs on the thread that is using the endpoint (see net/net.h).
//
// Each direction of a link is a sequence of records, applied in order. Requests (writes, reads and
// active messages) are counted, and an acknowledgement says how many have been applied. A sender
// never asks for more reply bytes than the two windows below hold, so the receiver always has room
// to answer and never has to stop reading.
#pragma once

#include <sys/uio.h>

#include "net/component.h"

// A batch is sent once it has copied or been lent this, which is just under four of Linux's largest
// TCP segments. Each batch that fills with loans doubles their limit, which spares a stream system
// calls, and yet holds back little more than a burst has already sent.
#define TCP_BATCH_BYTES ((size_t)250 << 10)
#define TCP_MAX_DOUBLINGS 2
#define TCP_BATCH_LENT_BYTES (TCP_BATCH_BYTES << TCP_MAX_DOUBLINGS)
#define TCP_CHUNK_BYTES ((size_t)1 << 20) // the longest write or read
// From this length, the kernel gathers a payload in less time than a copy takes.
#define TCP_LENT_BYTES ((size_t)2048)
// From this length, a system call of its own costs less than a copy.
#define TCP_UNCOPIED_BYTES ((size_t)128 << 10)

// The windows: for the replies of short reads and active messages, with their records, and for
// those of long reads, which are lent. The second is Linux's default limit on a socket's buffer,
// and fills 100 Gb/s up to a round trip of 330 us.
#define TCP_REPLY_WINDOW ((size_t)520 << 10)
#define TCP_READ_WINDOW ((size_t)4 << 20)
#define TCP_MAX_AWAITED 1024

// Each of these has room for a batch that is all but full, one more request, and every reply.
#define TCP_MAX_LOANS (TCP_BATCH_LENT_BYTES / TCP_LENT_BYTES + 1 + TCP_MAX_AWAITED)
#define TCP_MAX_LENT_BYTES (TCP_BATCH_LENT_BYTES + TCP_CHUNK_BYTES + TCP_READ_WINDOW)
#define TCP_OUTPUT_BYTES                                                                           \
    (TCP_BATCH_BYTES + TCP_UNCOPIED_BYTES + TCP_REPLY_WINDOW +                                     \
     2 * sizeof(struct record) * TCP_MAX_AWAITED)
#define TCP_INPUT_BYTES ((size_t)256 << 10)

enum record_type {
    RECORD_WRITE = 1,  // `length` bytes follow, for offset `value` of the region
    RECORD_READ,       // asks for `length` bytes from offset `value` of the region
    RECORD_AM,         // an active message of `length` bytes follows; its reply has `value` bytes
    RECORD_NOTIFY,     // the same with no reply; its acknowledgement may be deferred
    RECORD_REPLY,      // `length` bytes follow, for the oldest request that awaits some
    RECORD_ACKNOWLEDGE // `value` requests have been applied
};

// What follows a record is padded to a multiple of 8 bytes.
struct record {
    uint16_t type;
    uint16_t region;
    uint32_t length;
    uint64_t value;
};

struct awaited_reply {
    void *dest;
    uint32_t length;
    bool is_long_read;
};

// A payload that is sent from where it lies. See loans.c.
struct loan {
    const char *source; // of what has yet to be sent
    uint32_t length;
    uint32_t at; // it comes before this byte of `output`
    bool is_fleeting;
};

struct loans {
    size_t bytes;          // that have yet to be sent
    size_t fleeting_bytes; // among those
    size_t first;          // these three count along `loan_queue`, which is a ring
    size_t first_uncopied; // none before it is fleeting
    size_t end;
    char *copies; // of fleeting loans, mapped on first need
    size_t copies_end;
    size_t copies_reach; // the furthest that has been
};

// A long payload that is being received straight into its destination, not through `input`.
struct direct_receive {
    struct record record;
    char *next;
    size_t left;
    size_t padding_left;
};

struct tcp_link {
    struct net_link link;
    struct net_watch watch;
    uint32_t watched; // the events asked of epoll

    size_t output_start;
    size_t output_end;
    struct loans loans;
    unsigned doublings;        // of the limit on a batch's loans
    bool was_full;             // the latest batch reached that limit
    size_t extended_am;        // where in `output` the message that owns the link's `room` begins
    bool blocked;              // the socket is full
    uint64_t applied;          // the peer's requests that have taken effect here
    uint64_t replies;          // how many of those have been given a reply
    uint64_t acknowledged;     // how many of those the peer has been told of
    uint64_t unacked_notifies; // how many of the rest are, or precede, a RECORD_NOTIFY

    size_t input_end;
    struct direct_receive direct;
    bool reads_little;    // a long payload is likely to come next
    size_t unacked_bytes; // received since an acknowledgement was last scheduled
    bool stalled;         // the message at the head of `input` got NET_LATER
    bool closed;

    // The replies that this side awaits: a queue in `awaited`, and how full each window is.
    uint64_t awaited_first;
    uint64_t awaited_end;
    size_t awaited_bytes;
    size_t awaited_read_bytes;

    struct tcp_link *next_ack_due;
    bool ack_due; // is on the endpoint's list of links to acknowledge
    struct tcp_link *next_stalled;
    struct tcp_link *next_off_machine;

    // Only the pages that come into use cost memory.
    _Alignas(8) char input[TCP_INPUT_BYTES];
    struct awaited_reply awaited[TCP_MAX_AWAITED];
    struct loan loan_queue[TCP_MAX_LOANS];
    _Alignas(8) char output[TCP_OUTPUT_BYTES];
};

struct tcp_endpoint {
    struct net_endpoint endpoint;
    struct tcp_link *last_used; // which a poll reads without asking epoll
    struct tcp_link *in_streak; // `last_used` at the latest poll
    unsigned streak;            // how many polls have found input there: see poll_last_used
    struct tcp_link *ack_due;
    unsigned rounds; // calls of tcp_acknowledge
    struct tcp_link *stalled;
    struct tcp_link *off_machine; // the links to other machines
    struct net_watch ticks;       // runs once there is such a link
};

static inline struct tcp_link *tcp_link_of(struct net_link *link)
{
    return CONTAINER_OF(link, struct tcp_link, link);
}

static inline struct tcp_endpoint *tcp_endpoint_of(struct net_endpoint *endpoint)
{
    return CONTAINER_OF(endpoint, struct tcp_endpoint, endpoint);
}

// Returns zeroed memory for a link to this peer, of which only the pages in use cost anything. Or
// it makes the job fail, and returns NULL.
void *tcp_map(size_t bytes, int peer);

struct net_region *tcp_register(const struct net_memory *memory, struct net_reason *why);
void tcp_deregister(struct net_region *region);
// Returns the range's address, or NULL unless it lies inside a registered region.
char *tcp_resolve(uint16_t region, uint64_t offset, size_t length);

size_t tcp_write(struct net_link *link, const struct net_transfer *transfer);
size_t tcp_write_words(struct net_link *link, const struct net_key *key, uint32_t width,
                       const struct net_word *words, size_t count);
size_t tcp_read(struct net_link *link, const struct net_transfer *transfer);
bool tcp_send_am(struct net_link *link, const struct net_am *am);
void tcp_extend_am(struct net_link *link, size_t length);
bool tcp_notify(struct net_link *link, const struct net_transfer *write, const struct net_am *am);
void tcp_flush(struct net_link *link);
// Returns room for a reply's bytes, or NULL if the peer has overrun its window. Nothing is queued
// until tcp_queue_reply.
void *tcp_reply_room(struct tcp_link *tcp, size_t length);
void tcp_queue_reply(struct tcp_link *tcp, size_t length);
// Queues the reply to a read. Returns false if the peer has overrun its window.
bool tcp_reply_to_read(struct tcp_link *tcp, const char *source, size_t length);
// Sends or copies what is fleeting, so that the memory may change.
void tcp_end_fleeting_loans(struct tcp_link *tcp);
// The reply to the oldest request that awaits one is in place.
void tcp_reply_landed(struct tcp_link *tcp);

bool tcp_may_lend(const struct tcp_link *tcp, size_t length);
// Adds a loan behind the others, before byte `at` of the output buffer.
void tcp_lend(struct tcp_link *tcp, size_t at, const char *source, size_t length, bool is_fleeting);
// The output has moved down by this many bytes.
void tcp_move_loans(struct tcp_link *tcp, size_t distance);
// Describes what is to be sent next in an even number of parts at most, and returns how many.
size_t tcp_gather(struct tcp_link *tcp, struct iovec *parts, size_t most);
// Drops `sent` bytes, as far as the last loan that they reach. Returns how many are left, which
// are the output buffer's.
size_t tcp_pass_loans(struct tcp_link *tcp, size_t sent);
void tcp_copy_fleeting(struct tcp_link *tcp);
void tcp_free_copies(struct tcp_link *tcp);

// Reads and applies what has arrived. On a stalled link it offers the waiting message again.
// Returns how many bytes it read.
size_t tcp_receive(struct tcp_link *tcp);

// Asks epoll for the events that the link's state calls for.
void tcp_update_watch(struct tcp_link *tcp);
// From here on the link neither sends nor receives.
void tcp_abandon(struct tcp_link *tcp);
// Reports a failure of the socket, and abandons the link. Takes an errno, or 0 if the peer has hung
// up.
void tcp_fail(struct tcp_link *tcp, int error);

// Handles an endpoint's tick: fails the links whose data has gone unacknowledged for too long.
void tcp_check_timeouts(struct net_watch *ticks, uint32_t events);

int tcp_describe_link(const struct net_link *link, char *names, size_t size);
