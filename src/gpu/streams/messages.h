// The host's side of messages on streams. The progress thread starts the sends and receives that
// kernels post in their message slots (device/kernels/message_slot.h), and has those kernels copy
// the payloads. gpu/runtime.c and stream.c call the functions here, on the program's threads.
#pragma once

#include <stdbool.h>

#include "kernels/message_slot.h"

// The slots are allocated with the GPU heap, as a later allocation could break a stream capture or
// stall behind a kernel.
bool stream_messages_create(void);
void stream_messages_destroy(void);

// How many commands of the kind FERRY_MSG_LONG_COPY to expect for a message. It is a guess: a
// launch too many finds nothing to do, and one block copies what is left.
size_t stream_message_long_copies(const struct ferry_message *message);

// Comes before the launch of each send.
void stream_messages_note_send(bool is_captured);
// For the watchdog: whether a stream or a graph may yet start a send.
bool stream_messages_may_send(void);

// Returns the slots, for a launch that is about to be queued. The progress thread polls them from
// now on.
struct ferry_msg_slots stream_messages_slots(void);
