// The sum that FERRY_MESSAGE_CHECKSUM carries from a send's buffer to the receive's.
#pragma once

#include "msg/msg.h"

// Of the buffer's first `length` bytes. Runs under the lock of messages.
uint64_t checksum_of(const struct msg_buffer *buffer, size_t length);
