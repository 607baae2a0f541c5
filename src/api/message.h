// The checks that sends and receives share, whether a thread or a stream carries them out.
#pragma once

#include "api/entry.h"
#include "msg/msg.h"

void message_require_send(const char *call, const void *source, size_t nbytes, int tag, int pe);
void message_require_receive(const char *call, const void *dest, size_t capacity, int tag, int pe);
