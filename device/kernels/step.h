// The parameter of the kernel that runs the calls on streams: a batch of steps, each of which is
// one call or one phase of a collective. It is passed by value, so that a graph can replay it. The
// host fills it in src/gpu/streams, and steps.cu reads it. No installed header has this
// layout.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ferry/device_collective.h"
#include "ferry/device_state.h"
#include "ferry/ring.h"
#include "message_slot.h"
#include "staged.h"

#define FERRY_STEPS_KERNEL "ferry_run_steps"
#define FERRY_BATCH_STEPS FERRY_MSG_SLOT_MESSAGES
// A launch takes longer the more parameters it has. So a second entry takes a short batch, which
// holds any one call.
#define FERRY_SHORT_STEPS_KERNEL "ferry_run_few_steps"
#define FERRY_SHORT_BATCH_STEPS 3
// A third takes a short batch that is one copy, of either kind. It has no stack, and few enough
// registers to leave most of each multiprocessor to the program.
#define FERRY_COPY_KERNEL "ferry_run_copy"
// A fourth takes the steps of staged collectives, and only those. They would cost the others
// registers. Its batch holds a call with two lists of 8 blocks.
#define FERRY_STAGED_KERNEL "ferry_run_staged"
#define FERRY_STAGED_BATCH_STEPS 6
// A block takes at most half of a multiprocessor's registers, so it fits beside a program's.
#define FERRY_STEPS_THREADS 256
// Up to this size one block is done before several could take turns.
#define FERRY_ONE_BLOCK_BYTES ((size_t)64 << 10)

// Several blocks can divide the work of the kinds marked "shared" among themselves.
enum ferry_step_kind {
    FERRY_STEP_COPY,        // shared: a put or get whose mapped address the host has looked up
    FERRY_STEP_LONG_COPY,   // shared: the copy for which messages have paused
    FERRY_STEP_PUT,         // shared
    FERRY_STEP_GET,         // shared
    FERRY_STEP_PUT_STRIDED, // shared
    FERRY_STEP_GET_STRIDED, // shared
    FERRY_STEP_PUT_VALUE,
    FERRY_STEP_PUT_SIGNAL,
    FERRY_STEP_WAIT,
    FERRY_STEP_FENCE,
    FERRY_STEP_QUIET,
    FERRY_STEP_SYNC,    // of `collective.team`
    FERRY_STEP_BARRIER, // of `collective.team`
    FERRY_STEP_ENTER,   // a collective is these three in turn
    FERRY_STEP_MOVE,    // shared
    FERRY_STEP_LEAVE,
    FERRY_STEP_LIST, // a collective on any memory is its lists, if any, and the next two
    FERRY_STEP_OPEN_STAGED,
    FERRY_STEP_STAGED, // shared
    FERRY_STEP_MESSAGE // adjacent messages run together
};

struct ferry_transfer {
    void *dest;
    const void *source;
    size_t count; // of elements
    uint32_t width;
    int32_t pe;
    bool blocking;
    ptrdiff_t dest_stride;
    ptrdiff_t source_stride;
    uint64_t *signal;
    uint64_t value; // of the signal, or the bits of a lone element
    int32_t signal_op;
    const void *team; // of one member, for a FERRY_STEP_COPY that is its whole collective; or NULL
};

struct ferry_wait {
    const void *words;
    size_t count;
    uint32_t width;
    bool is_signed;
    const int *status;
    int32_t cmp;
    uint64_t value;     // its bits, zero-extended
    const void *values; // one for each word, or NULL
};

struct ferry_step {
    enum ferry_step_kind kind;
    union {
        struct ferry_transfer transfer;
        struct ferry_wait wait;
        struct ferry_collective collective;
        struct ferry_staged_list list;
        struct ferry_staged staged;
        struct ferry_message message;
    };
};

struct ferry_launch {
    uint32_t count; // of steps
    // All blocks run the steps in this range. One block runs those before it, which open the
    // launch, and one block those after it, which close it. If they are messages, the launch has
    // only one block. No message is among the closing steps.
    uint32_t shared_from, shared_to;
    // For messages in that range that take several launches. One that resumes them leaves out the
    // opening steps, and one that pauses them has no closing steps.
    bool resumes, pauses;
    uint32_t timeout_ms; // of the thread that queued the steps, or 0
    struct ferry_msg_pause *pause;
    // The zeroed word of device memory through which the blocks take turns (grid.cuh), or NULL if
    // they are independent. Launches that may run at once each have their own.
    uint64_t *phase;
    struct ferry_msg_slots slots; // if there is a message
    char call[sizeof(((struct ferry_device_report *)0)->call)];
};

// It has to fit a kernel's 4 KiB of parameters.
struct ferry_batch {
    struct ferry_launch launch;
    struct ferry_step steps[FERRY_BATCH_STEPS];
};

// These two are the front of a ferry_batch.
struct ferry_short_batch {
    struct ferry_launch launch;
    struct ferry_step steps[FERRY_SHORT_BATCH_STEPS];
};

struct ferry_staged_batch {
    struct ferry_launch launch;
    struct ferry_step steps[FERRY_STAGED_BATCH_STEPS];
};

FERRY_HOST_DEVICE bool ferry_step_is_staged(const struct ferry_step *step)
{
    return step->kind >= FERRY_STEP_LIST && step->kind <= FERRY_STEP_STAGED;
}

// The executor's build of the kernel is a library that exports a function of this type, under the
// name below. That returns NULL, or why it could not launch.
struct CUstream_st;
typedef const char *ferry_steps_launcher(const struct ferry_batch *batch, unsigned blocks,
                                         unsigned threads, struct CUstream_st *stream);
#define FERRY_STEPS_LAUNCHER "ferry_launch_steps"
#define FERRY_STEPS_LIBRARY "ferry/cpu-kernels.so" // from the executor's folder
