// What the cases that run the verbs transport on the mock share. The settings and the mock are put
// back after each case.
#pragma once

#include "base/settings.h"
#include "mock/mock.h"
#include "net/conformance/harness.h"

extern char loss[1024]; // why a link has failed, or ""
// What the kernel says of the NICs' interface, on RoCE. A speed is in Mb/s, or -1 if unknown.
extern int bond_members, interface_mtu, subnet_bits;
extern bool has_ipv6;
extern long interface_speeds[MOCK_NICS];

// Makes the NICs RoCE ones, each with a subnet of its own and a gateway.
void use_roce(void);
// Starts the transport, clears the mock's counts, and returns a link to the next PE that is up.
struct net_link *start(void);

void write_from(struct net_link *link, const struct net_region *region, size_t length);
// Writes from registered memory, and checks that it arrives.
void write_and_check(struct net_link *link, size_t length);

void check_says(const char *message, const char *part);
// The transport has to refuse to start, and say this.
void check_refusal(const char *part);
void check_rails(const struct net_link *link, int count, const char *names);
