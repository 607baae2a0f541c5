// A wire in memory between two endpoints. It keeps no order at all, and tests steer it by hand.
#pragma once

#include "net/rdma/rdma.h"

#define WIRE_MAX_LINKS 400

struct wire_link {
    struct rdma_link shared;
    struct wire_link *other_end;
    bool stuck; // nothing that it has posted moves
};

struct wire {
    struct rdma_backend backend;
    struct rdma_endpoint endpoints[2];
    struct wire_link links[2][WIRE_MAX_LINKS];
    int n_links;
    unsigned seed;
    bool refuses;    // it sometimes takes no more
    int stuck_lanes; // a bit for each lane on which nothing moves
    size_t lane_bytes[RDMA_MAX_RAILS];
    size_t reports; // of writes, at their target
    int losses;
};

extern struct wire wire;

void wire_open(int n_links, uint32_t rails, net_am_handler *handler, unsigned seed);
// Connects the idle links anew, with other lanes or credit.
void wire_route(struct rdma_route route);
void wire_close(void);

// Polls and acknowledges on both ends.
void wire_step(void);
// Steps until nothing more can happen.
void wire_settle(void);

// A key to plain memory of this process.
struct net_key wire_key(void *base);

static inline struct net_link *wire_link(int side, int index)
{
    return &wire.links[side][index].shared.base;
}
