// A transport for tests, stacked on whichever one the job chose. FERRY_TEST_NET lists its modes:
//   chaos    delays, reorders, shortens and refuses operations, as FERRY_TEST_SEED decides
//   atomics  has 64-bit atomics that, like a NIC's, are not atomic with the processor's
//   device   registers the stand-in driver's GPU memory
//   packs    has the engine mix writes with packed puts and runs, as on EFA but in shorter streams
#pragma once

#include "net/net.h"

struct wrapper {
    const struct net_transport *inner;
    struct net_abilities inner_abilities;
    bool chaos;
    bool atomics;
    bool device;
    bool packs;
    uint64_t seed;
};

extern struct wrapper wrapper;

// memory.c: the regions, and the target's side of an atomic.

struct net_region *wrapper_register(const struct net_memory *memory, struct net_reason *why);
void wrapper_deregister(struct net_region *outer);

// Points the local side of a transfer at the inner transport's region.
void wrapper_translate(struct net_transfer *transfer);

// Posts an atomic on the inner link, as an active message if the inner transport has none. `old` is
// needed.
bool wrapper_post_atomic(struct net_link *inner, const struct net_atomic *atomic);
// Returns false if the message is not such an active message.
bool wrapper_serve_atomic(const void *message, size_t length, void *reply);

// links.c: the rest of the table.

void wrapper_fill_link_functions(struct net_transport *table);
