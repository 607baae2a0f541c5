// What measure.c times, through the network (network.c) or a node's shared memory (node.c). It
// calls these on the main thread. Each returns once it is complete, or has called fail_peer.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct medium {
    // Sends a word to the peer and back.
    void (*round_trip)(int peer);
    // Copies the source to the peer's inbox again and again, until so many bytes have gone.
    void (*write)(int peer, size_t bytes);
    // Returns whether so many bytes of the peer's inbox are as written, and clears them.
    bool (*verify)(int peer, size_t bytes);
    // The peer calls one of these in a loop meanwhile.
    void (*serve_round_trips)(void);
    void (*serve_writes)(void);
};

extern const struct medium network_medium;
extern const struct medium node_medium;

// The first is collective.
void node_medium_open(void);
void node_medium_close(void);
