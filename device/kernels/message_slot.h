// A message slot is pinned memory through which a kernel hands the sends and receives of a stream
// to the host's progress thread. The host matches the messages, and sends the kernel copy commands
// to move their bytes, because a CUDA copy of its own could wait behind that kernel. The two sides
// are messages.cuh and src/gpu/streams/messages.c.
#pragma once

#include "ferry/shmemx_msg.h"

#define FERRY_MSG_SLOTS 128
#define FERRY_MSG_SLOT_MESSAGES 32

struct ferry_message {
    void *buffer;
    size_t bytes;
    shmemx_msg_status_t *status; // of a receive, or NULL
    uint64_t context;            // this and the next three are its msg_envelope
    int32_t tag;
    int32_t pe;
    int32_t member;
    int32_t is_send;
};

// The two sides write a slot in turn, so neither needs a read-modify-write. Each hands it over by
// storing one of these in `state` with a release, which pairs with the other side's acquire.
enum ferry_msg_state {
    FERRY_MSG_FINISHED,  // by the host: all messages have finished, and `statuses` is set
    FERRY_MSG_COPY,      // by the host: `command` is set
    FERRY_MSG_LONG_COPY, // the same, and it is worth a launch of its own
    FERRY_MSG_POSTED,    // by the kernel: `messages` and `count` are set
    FERRY_MSG_COPIED     // by the kernel: it has carried out `command`
};

// Either address may lie in a mapped PE's memory.
struct ferry_copy_command {
    void *dest;
    const void *source;
    size_t bytes;
};

// In zeroed pinned memory.
struct __attribute__((aligned(64))) ferry_msg_slot {
    uint32_t state;
    uint32_t count;
    uint32_t awaited; // the first message that is unfinished, for the report of a long wait
    struct ferry_copy_command command;
    struct ferry_message messages[FERRY_MSG_SLOT_MESSAGES];
    shmemx_msg_status_t statuses[FERRY_MSG_SLOT_MESSAGES];
};

// What messages keep in zeroed device memory between their launches. The blocks of a wide launch
// must not wait, so messages are queued as launches of one block, with a wide one between each two.
struct ferry_msg_pause {
    uint64_t is_held;               // 1 from the first launch to the last
    uint32_t slot;                  // its index, or FERRY_MSG_SLOTS once the messages have finished
    struct ferry_copy_command copy; // for the wide launch; empty once they have finished
};

struct ferry_msg_slots {
    struct ferry_msg_slot *slots;
    uint32_t *claims; // by slot, in zeroed device memory: 1 while a kernel holds it
};
