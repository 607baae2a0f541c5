// Two-sided messages: the interface of src/msg. src/api calls it on the program's threads, and
// gpu/streams/messages.c on the progress thread. The caller has checked every PE, tag and buffer.
// All of it is thread-safe, and none of it is for a proxy: reaching a buffer may call CUDA.
//
// A short message is eager: it travels whole through a message ring (ring.h). Any other goes by
// rendezvous: the sender writes an offer to the ring (send.c), and the receiver pulls the payload
// (pull.c) once a receive has matched it (match.c).
//
// Once the job has failed, nothing here moves a message or touches a buffer any more.
#pragma once

#include <string.h>

#include "base/status.h"
#include "ferry/shmemx_msg.h"
#include "heap/segment.h"

struct msg_buffer;

// How to reach a buffer, which may be GPU memory. `offset` is into the buffer, and lengths are not
// zero. Each is finished on return, and none waits for another PE.
struct msg_access {
    void (*read)(const struct msg_buffer *buffer, size_t offset, void *host, size_t length);
    void (*write)(const struct msg_buffer *buffer, size_t offset, const void *host, size_t length);
    // Where `gpu_copy` finds a PE's memory, or NULL if that is not the way to reach it.
    char *(*gpu_address)(const struct msg_buffer *buffer, int pe, struct symmetric at,
                         size_t length);
    void (*gpu_copy)(const struct msg_buffer *buffer, void *dest, const void *source,
                     size_t length);
};

struct msg_buffer {
    char *data;
    size_t length;
    struct symmetric at; // where peers may reach it; the segment is NULL if they may not
    const struct msg_access *access;
    void *owner;      // for `access`
    const char *call; // the API call that got the buffer, for error messages
    bool is_host;     // the CPU may touch it, so that it needs no `read` or `write`
};

// A buffer of the library's own, in host memory that is not symmetric.
struct msg_buffer msg_host_buffer(const char *call, void *data, size_t length);

// These use memmove, which compilers leave to the C library. A memcpy that is known to be short can
// become a slow string instruction.

static inline void msg_buffer_read(const struct msg_buffer *buffer, size_t offset, void *host,
                                   size_t length)
{
    if (buffer->is_host)
        memmove(host, buffer->data + offset, length);
    else
        buffer->access->read(buffer, offset, host, length);
}

static inline void msg_buffer_write(const struct msg_buffer *buffer, size_t offset,
                                    const void *host, size_t length)
{
    if (buffer->is_host)
        memmove(buffer->data + offset, host, length);
    else
        buffer->access->write(buffer, offset, host, length);
}

// Bytes that messages need in the control segment, after those of the collectives.
size_t msg_control_bytes(void);

// Local, after a barrier or a failure, and while the engine still runs. There is no msg_start: the
// next use starts messages again.
void msg_stop(const char *call);

// Who makes progress on a request until it has finished.
enum msg_progress {
    MSG_FOREGROUND, // the caller, which goes straight on to msg_wait
    MSG_BACKGROUND  // the progress thread, unless the program polls
};

// Where a message goes, or which ones a receive or probe matches. For those, `tag` and `pe` may be
// wildcards.
struct msg_envelope {
    uint64_t context; // see context.h
    int tag;
    int pe;     // in the job
    int member; // of a send: this PE's number in the context's team, for the receiver's status
};

// These start a request, and store its handle unless they fail. A foreground send that is over at
// once may store SHMEMX_MSG_REQUEST_NULL, which msg_wait takes.
enum status msg_send(const struct msg_buffer *buffer, const struct msg_envelope *envelope,
                     enum msg_progress progress, uint64_t *request);
// To each of `pes` but this PE, which is the envelope's.
enum status msg_send_to_others(const struct msg_buffer *buffer, const struct msg_envelope *envelope,
                               const int *pes, int count, enum msg_progress progress,
                               uint64_t *request);
enum status msg_receive(const struct msg_buffer *buffer, const struct msg_envelope *envelope,
                        enum msg_progress progress, uint64_t *request);

// These end a request that has finished, and set it to SHMEMX_MSG_REQUEST_NULL. In a failed job
// they end any, with the error. A receive's `status` may be NULL, and then truncation is an error
// too. After a timeout or an interrupt the request goes on.
enum status msg_wait(const char *call, uint64_t *request, shmemx_msg_status_t *status);
enum status msg_test(const char *call, uint64_t *request, shmemx_msg_status_t *status);
// Like msg_test, but makes no progress.
enum status msg_collect(const char *call, uint64_t *request, shmemx_msg_status_t *status);
// Ends a receive that no message has matched, or in a failed job any request. Others go on.
enum status msg_cancel(const char *call, uint64_t *request);

// msg_wait for a blocking call, which has to end the request. If it gives up on one that the peer
// knows of, the job fails.
enum status msg_finish(const char *call, uint64_t request, shmemx_msg_status_t *status);
// Makes the job fail with this error, and returns once no request touches its buffer any more.
enum status msg_fail_job(enum status cause);

// Says whether a message has arrived that such a receive would match, or with `wait` waits for one.
enum status msg_probe(const char *call, const struct msg_envelope *envelope, bool wait,
                      shmemx_msg_status_t *status, bool *found);

// For a team that is being destroyed: drops the messages that no receive has matched, those that
// have yet to arrive included.
void msg_close_context(uint64_t context);
