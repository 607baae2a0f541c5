// This machine's IP addresses, and which of them to offer to other machines. Unique IDs, the set-up
// of links and ferry-info ask for them, on the program's thread.
#pragma once

#include <net/if.h>

#include "socket/address.h"

// One address of one of this machine's interfaces.
struct interface {
    char name[IF_NAMESIZE];
    struct socket_address address;
    unsigned prefix;    // the length of its subnet's, in bits
    bool last_resort;   // it probably leads to no other machine
    uint32_t megabits;  // per second, or 0 if unknown
    const char *unused; // why other machines are not told of it, or NULL
};

// Returns how many there are, and a list to free: the best first, and the unused last. Those that
// FERRY_TCP_INTERFACE does not name are unused. If there is no list, the job fails and this gives
// -1.
int interfaces_list(struct interface **interfaces);

// Fails a job that spans machines, because every interface is unused.
void interfaces_refuse(const char *call);
