// A unique ID is text that tells the PEs of a job where PE 0 waits for them, and a secret:
//   SECRET                        a job on one machine
//   SECRET@HOST[,HOST...]:PORT    HOST is a name or an address; IPv6 may be in brackets
// join.c and rendezvous.c call this, on the program's thread.
#pragma once

#include "boot/listener.h"

#define UNIQUE_ID_BYTES 512
#define UNIQUE_ID_MAX_HOSTS 8

struct unique_id {
    struct key key;
    uint16_t port;
    int n_hosts; // 0 on one machine
    char hosts[UNIQUE_ID_MAX_HOSTS][256];
};

// Returns NULL, or what is wrong with the text.
const char *unique_id_parse(const char *text, struct unique_id *id);

// Makes a fresh ID, and returns the listener at which this process then waits as PE 0. Here and
// below, a listener is NULL if it cannot be opened, and the job has then failed.
struct listener *unique_id_create(const char *call, bool one_machine, char text[UNIQUE_ID_BYTES]);

// Where PE 0 listens: no more widely than the ID needs.
struct socket_address unique_id_listening_address(const struct unique_id *id);

// Opens PE 0's listener for an ID that was made elsewhere.
struct listener *unique_id_open(const char *call, const struct unique_id *id);

// Fills in the addresses at which to try PE 0, and returns how many: 0 if no host's name resolves.
int unique_id_addresses(const struct unique_id *id,
                        struct socket_address addresses[UNIQUE_ID_MAX_HOSTS]);
