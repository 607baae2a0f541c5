// This PE's links to the PEs of other nodes, the memory that they reach, and how it waits. The
// other parts of --check call it, on the main thread.
#pragma once

#include "net/rdma/rdma.h"

// More than one packet of an ordinary network, so that a mismatch of MTUs shows.
#define SAMPLE_WORDS 1536
// Long enough for a write to cover every rail, and short enough for a low memlock limit.
#define BULK_BYTES (RDMA_MAX_RAILS * RDMA_STRIPE_BYTES)

// All that a PE registers.
struct exposed {
    char source[BULK_BYTES]; // the same on every PE, so a write that comes late spoils no test
    char inbox[BULK_BYTES];  // takes copies of a peer's source, and is cleared after each test
    uint64_t sample[SAMPLE_WORDS];
};

extern struct exposed exposed;

// Both are collective. The first returns the transport's name.
const char *links_open(void);
void links_close(void);

struct net_link *links_to(int peer);
const struct net_key *links_key(int peer);
// When to give up on a step that begins now, by awake_now.
uint64_t links_deadline(void);

// These two post as net.h's operations do.
//
// Asks the peer to compare so many bytes of its inbox with its source, and to clear them. It
// answers with its number if they agree. Asking about none is a greeting.
bool links_ask(struct net_link *link, uint64_t bytes, int64_t *answer);
// Posts what the link takes of a stream of `total` bytes from `posted` on, which copies the source
// to the peer's inbox again and again. Returns how much of the stream is then posted.
size_t links_write_bulk(struct net_link *link, size_t posted, size_t total);
// What the peer does when asked, here for any inbox that is mapped.
bool take_inbox(char *inbox, size_t bytes);

// For a loop that waits, and is being timed: polls the links once. It lets other threads run when
// nothing has happened for a moment, or at once if PEs outnumber cores.
void links_poll(void);
// The same for a loop that waits for a store to memory. It polls only once it has to sleep.
void links_pause(void);
// Says that something has happened, which those two cannot always see.
void links_note_activity(void);
// For a loop that nobody times: sleeps until something may have happened, and polls.
void links_sleep(void);

// boot_allgather, during which this PE keeps calling `serve`, as its peers may still need it.
void links_allgather(const void *mine, size_t size, void *all, void (*serve)(void));
