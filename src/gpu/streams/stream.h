// Turns the calls on streams, as steps (device/kernels/step.h), into launches of the library's
// kernel. src/api calls this on any of the program's threads.
//
// A step starts only when those before it on its stream have finished. So have those on other
// streams that have the same team, or for a message the same peer and tag. A launch that fails ends
// the job.
#pragma once

#include "driver/step_kernel.h"
#include "heap/segment.h"

// Ends the job unless the GPU heap has started.
void stream_require(const char *call);

// These end the job unless kernels can use the range, whose length is not zero: as the remote
// side, or as the local one.
struct symmetric stream_require_symmetric(const char *call, const void *address, size_t length);
void stream_require_local(const char *call, const char *name, const void *address);

// Queues a step that one block runs.
void stream_queue(const char *call, struct CUstream_st *stream, const struct ferry_step *step);

// What a step asks of the blocks that share it.
struct stream_work {
    size_t bytes;       // about what their threads move
    bool waits;         // they may wait for the proxy or other PEs, so they have to be few
    bool nonblocking;   // later shared steps may run beside it
    size_t long_copies; // for messages: the wide launches that move `bytes`
};

// Queues a step of a kind whose work several blocks can divide.
void stream_queue_shared(const char *call, struct CUstream_st *stream,
                         const struct ferry_step *step, struct stream_work work);

// Queues a send or receive, which runs together with those next to it in a group.
void stream_queue_message(const char *call, struct CUstream_st *stream,
                          const struct ferry_message *message);

// Between these, the calling thread's steps share launches where they can. They nest.
void stream_group_start(void);
void stream_group_end(const char *call);
void stream_require_no_group(const char *call);

// These first launch what the caller's open group holds. They then block until queued work has run:
// all of the library's, or that of a team which is about to be destroyed.
void stream_drain(const char *call);
void stream_finish_team(const char *call, const void *handle);
