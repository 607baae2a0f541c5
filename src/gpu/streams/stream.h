// Turns the calls on streams, as steps (device/kernels/step.h), into launches of the library's
// kernel. src/api calls this on any of the program's threads.
//
// A step starts only when those before it on its stream have finished. So have those on other
// streams that have the same team, or for a message the same context, peer and tag.
//
// A call whose launch fails before anything has reached the stream is refused, and changes nothing.
// Any other failed launch loses steps that peers may wait for, and so fails the job. Within a group
// every failure but a message's refusal is of that kind, and stream_group_end returns it too. So a
// call that queues several steps checks its arguments, opens a group, and tests only its end.
#pragma once

#include "base/status.h"
#include "driver/step_kernel.h"
#include "heap/segment.h"

// Checks that the job runs, and that the GPU heap has started.
enum status stream_check(const char *call);

// These check that kernels can use the range, whose length is not zero: as the remote side, or as
// the local one. `at` may be NULL.
enum status stream_check_symmetric(const char *call, const void *address, size_t length,
                                   struct symmetric *at);
enum status stream_check_local(const char *call, const char *name, const void *address);

// Queues a step that one block runs.
enum status stream_queue(const char *call, struct CUstream_st *stream,
                         const struct ferry_step *step);

// What a step asks of the blocks that share it.
struct stream_work {
    size_t bytes;       // about what their threads move
    bool waits;         // they may wait for the proxy or other PEs, so they have to be few
    bool nonblocking;   // later shared steps may run beside it
    size_t long_copies; // for messages: the wide launches that move `bytes`
};

// Queues a step of a kind whose work several blocks can divide.
enum status stream_queue_shared(const char *call, struct CUstream_st *stream,
                                const struct ferry_step *step, struct stream_work work);

// Queues a send or receive, which runs together with those next to it in a group.
enum status stream_queue_message(const char *call, struct CUstream_st *stream,
                                 const struct ferry_message *message);

// Between these, the calling thread's steps share launches where they can. They nest.
void stream_group_start(void);
enum status stream_group_end(const char *call);
// For finalize. If the calling thread has a group open, this drops it and fails the job.
void stream_drop_group(const char *call);

// These first launch what the caller's open group holds. They then block until queued work has run:
// all of the library's, or that of a team which is about to be destroyed. They do so
// in a failed job too, whose kernels soon end, and then return its failure.
enum status stream_drain(const char *call);
enum status stream_finish_team(const char *call, const void *handle, uint64_t context);
