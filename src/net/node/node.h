// Node links: links to the PEs of this node, whose active messages travel through shared memory.
// They serve what a plain store cannot: a node peer's static data, a relayed GPU heap, and atomics
// that the target's proxy has to perform.
//
// A node link is a struct net_link with `on_node` set, and keeps every promise of net/net.h under
// any transport. It has no keys, so the engine sends it puts and gets as active messages. A write,
// a read or an atomic is for the NIC: the first of those moves the link to the transport, for good.
//
// The engine calls this. An endpoint's node links belong to the thread that is using the endpoint.
#pragma once

#include "net/net.h"

// A long transfer is fastest in pieces of this size, as the two PEs then copy at the same time.
#define NODE_PIECE_BYTES ((size_t)16 << 10)

// For net_start, on a node of several PEs: returns a table that also takes node links.
const struct net_transport *node_stack_on(const struct net_transport *transport);

// Like net_open_endpoints and net_close_endpoints, with node links if this PE has node peers.
void node_open_endpoints(struct net_endpoint **endpoints, int count, net_am_handler *handler);
void node_close_endpoints(struct net_endpoint **endpoints, int count);

// Like net_link_to, but gives a node link where there can be one. Each is asked for only once.
struct net_link *node_link_to(struct net_endpoint *endpoint, int peer, int channel);

// Like net_poll, with the node links. It makes next to no system calls while there are no others.
void node_poll(struct net_endpoint *endpoint, bool woken);

// Says where the memory begins that node peers may copy to and from, before any is asked to.
void node_offer_memory(struct net_endpoint *endpoint, void *base);
// Takes that back, so that a peer that is late to hear of a failure leaves the next job alone.
void node_withdraw_memory(struct net_endpoint *endpoint);

// Any thread may call the rest.
//
// Says whether serving the endpoint's queues would take a core from the program.
void node_ask_for_copies(const struct net_endpoint *endpoint, bool wanted);
// If a node peer asks for that and the kernel allows it, copies to or from its offered memory
// without its help, and returns true. The caller has checked the range. A word may be torn.
bool node_copy(const struct net_endpoint *endpoint, int pe, bool is_write, size_t offset,
               void *local, size_t length);

// A sender whose messages lie unserved for some microseconds sends a reminder. This descriptor, or
// -1, is then readable until node_take_reminders. It is for a thread that has left the polling to
// another, and so has not prepared to sleep.
int node_reminders(const struct net_endpoint *endpoint);
void node_take_reminders(const struct net_endpoint *endpoint);

// Whether the endpoint has ever sent or served on a node link:
bool node_is_in_use(const struct net_endpoint *endpoint);
// Whether a poll might find work on one:
bool node_needs_poll(const struct net_endpoint *endpoint);
