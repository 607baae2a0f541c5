// What the cases share. Every PE runs each case at once, mostly against the next PE of a ring.
//
// The PEs are on one node, so each also maps the next one's target memory. That shows what has
// really happened there at any moment, without the transport's help.
#pragma once

#include <string.h>

#include "boot/boot.h"
#include "net/node/node.h"
#include "support/cases.h"
#include "support/check.h"

#define ARENA_BYTES ((size_t)2 << 20)
#define ENDPOINTS 2

struct harness {
    struct net_endpoint *endpoints[ENDPOINTS];
    bool node_links; // FERRY_TEST_NODE_LINKS has the cases run on those, above the transport
    int next;
    int previous;
    uint8_t *target;      // registered, and zero when a case begins
    uint8_t *next_target; // the next PE's
    struct net_key *keys; // of each PE's target
    uint8_t *registered;  // for the local side of transfers
    struct net_region *registered_region;
    uint8_t *plain; // likewise, but unknown to the transport
    net_am_handler *handler;
    unsigned idle_polls_allowed; // idle polls before a wait sleeps
};

extern struct harness harness;
extern unsigned system_calls; // epoll_wait and sendto so far

void harness_start(void);
void harness_stop(void);

// Polls once. When that has long been fruitless it sleeps first, as far as the transport allows.
void progress(void);
// Waits for the epoll sets: without limit if `trusted`, which fails the test if it takes a minute.
void sleep_on_endpoints(bool trusted);
// A barrier that polls, and does not itself use the transport.
void polling_barrier(void);
// Collective: active messages go to `serve` from now on.
void serve_with(net_am_handler *handler);

// The link of the kind that is under test. Any endpoint may link to this PE itself.
struct net_link *link_to(int endpoint, int peer, int channel);
struct net_link *link_up(int peer, int channel);
// Flushes, and polls until everything posted is complete.
void drain(struct net_link *link);

// These try until everything is accepted, and check how the link counts.
void post_transfer(struct net_link *link, enum net_kind kind, struct net_transfer transfer);
void post_words(struct net_link *link, uint32_t width, const struct net_word *words, size_t count);
void post_atomic(struct net_link *link, struct net_atomic atomic);
void post_am(struct net_link *link, struct net_am am);

struct net_region *must_register(void *base, size_t length);
// Collective: returns the next PE's key.
struct net_key pass_key(const struct net_region *region);

// A pattern that has no zero byte, and that a shift or another seed changes.
void fill(void *bytes, size_t length, unsigned seed);
bool is_filled(const void *bytes, size_t length, unsigned seed);
bool is_zero(const void *bytes, size_t length);
