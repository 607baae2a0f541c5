// Where this PE's sockets listen, and which of a peer's addresses to dial.
#pragma once

#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#define ADDRESS_MAX_CHOICES 8
#define ADDRESS_TEXT_BYTES 52

// Collective: learns every machine's addresses.
void address_start(void);
void address_stop(void);

// Returns a non-blocking listening socket and its port. It is bound to loopback when all PEs share
// a machine. Failure is fatal.
int address_listen(uint16_t *port);

// Fills in the addresses at which `pe` may listen on `port`, likeliest first, and returns how many.
// Having none is fatal.
int address_choices(int pe, uint16_t port, struct sockaddr_storage choices[ADDRESS_MAX_CHOICES]);

struct address {
    uint8_t family;
    uint8_t prefix;   // the subnet's bits
    uint8_t doubtful; // it probably leads to no other machine
    uint8_t bytes[16];
};

// One address of one of this machine's interfaces.
struct interface {
    char name[IF_NAMESIZE];
    struct address address;
    uint32_t megabits;  // a second, or 0 if unknown
    const char *unused; // why other machines are not told of it, or NULL
};

// Local: returns how many addresses this machine has, and a list to free, the best first.
int address_interfaces(struct interface **interfaces);

// Writes the address as "10.1.2.3/16", and returns `text`.
const char *address_text(const struct address *address, char text[ADDRESS_TEXT_BYTES]);
