// The checksum that FERRY_MESSAGE_CHECKSUM adds to a message. msg.c takes it of a send's buffer,
// and pull.c of the receive's, on the thread that holds the message lock (progress.h).
#pragma once

#include "msg/msg.h"

// Of the buffer's first `length` bytes.
uint64_t checksum_of(const struct msg_buffer *buffer, size_t length);
