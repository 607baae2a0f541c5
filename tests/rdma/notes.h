// What the cases on the wire (wire.h) share: numbered active messages, whose handler checks their
// order and their bytes.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "net/rdma/internal.h"
#include "unit/unit.h"
#include "wire.h"

#define LONGEST NET_AM_PAYLOAD_MAX
#define PACKET_ROOM (RDMA_BATCH_BYTES - sizeof(struct packet))

// An active message's number seeds its payload and its reply.
struct note {
    uint64_t number;
    // Unless NULL, it must hold the number when the active message is served.
    const uint64_t *written_word;
};

extern uint64_t served[2][WIRE_MAX_LINKS]; // by side and channel
// The handler answers NET_LATER on this channel, or at random.
extern int channel_put_off;
extern bool puts_off_at_random;

void fill(uint8_t *bytes, size_t length, uint64_t number);
void assert_filled(const uint8_t *bytes, size_t length, uint64_t number);

void open_wire(int n_links, uint32_t rails, unsigned seed);
void assert_all_batches_are_back(void);

// These two return whether the link took the operation.
bool send_am(struct net_link *link, struct note note, size_t length, void *reply,
             size_t reply_length);
bool write_word(struct net_link *link, uint64_t *word, uint64_t value);
