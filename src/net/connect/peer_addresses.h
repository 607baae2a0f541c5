// Which of a peer's IP addresses to connect to, and in what order. net/endpoint.c starts and stops
// this on the program's thread. In between it does not change, and initiator.c asks on any thread.
#pragma once

#include "socket/address.h"

#define MAX_PEER_ADDRESSES 8

// Collective: learns every machine's addresses.
void peer_addresses_start(void);
void peer_addresses_stop(void);

// Fills in the addresses at which `pe` may listen on `port`, likeliest first, and returns how many.
// With none, the job fails.
int peer_addresses_of(int pe, uint16_t port, struct socket_address choices[MAX_PEER_ADDRESSES]);
