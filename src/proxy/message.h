// What engines ask of one another through the transport's calls, and the side that answers.
#pragma once

#include <stdint.h>

#include "net/net.h"

// A put's data follows the first MESSAGE_TRANSFER_BYTES. A get's length is that of its reply.
struct message {
    uint8_t kind; // enum request_kind
    uint8_t atomic;
    uint8_t width;
    uint8_t unused;
    uint32_t segment;
    uint64_t offset;
    uint64_t operand;
    uint64_t comparand; // sent only for a compare-swap
};

#define MESSAGE_TRANSFER_BYTES offsetof(struct message, operand)
#define MESSAGE_ATOMIC_BYTES offsetof(struct message, comparand)

net_server serve_message;
