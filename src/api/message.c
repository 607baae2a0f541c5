// The entry points for two-sided messages, shmemx_msg_*. They check the arguments on the program's
// thread, and pass src/msg the functions by which to reach a buffer, as it may be GPU memory.
#include <shmemx.h>

#include "api/team.h"
#include "driver/gpu.h"
#include "gpu/host/access.h"
#include "gpu/streams/stream.h"
#include "msg/msg.h"

static void read_buffer(const struct msg_buffer *buffer, size_t offset, void *host, size_t length)
{
    gpu_copy_local(buffer->call, host, buffer->data + offset, length);
}

static void write_buffer(const struct msg_buffer *buffer, size_t offset, const void *host,
                         size_t length)
{
    gpu_copy_local(buffer->call, buffer->data + offset, host, length);
}

static char *address_for_copy(const struct msg_buffer *buffer, int pe, struct symmetric at,
                              size_t length)
{
    return gpu_copy_address(at, pe, buffer->data, length);
}

static void copy(const struct msg_buffer *buffer, void *dest, const void *source, size_t length)
{
    gpu_must_copy(buffer->call, dest, source, length);
}

static struct msg_buffer buffer_of(const char *call, const void *data, size_t length,
                                   struct symmetric at)
{
    static const struct msg_access access = {read_buffer, write_buffer, address_for_copy, copy};
    bool is_host = !gpu_memory_exists || !length || !gpu_is_device_memory(data);
    return (struct msg_buffer){(char *)data, length, at, &access, NULL, call, is_host};
}

// This and its callers return the buffer's segment and offset, if it is symmetric.
static struct symmetric require_buffer(const char *call, const char *name, const void *data,
                                       size_t length)
{
    if (!length)
        return (struct symmetric){0};
    require_pointer(call, name, data);
    if (unlikely(length > PTRDIFF_MAX))
        fatal(call, "%s cannot have %zu bytes; is the size negative?", name, length);
    struct symmetric at;
    if (symmetric_find_quickly(data, length, &at))
        return at;
    at = symmetric_lookup(data, 1);
    if (at.segment && !segment_holds(at.segment, at.offset, length))
        at = symmetric_require(call, data, length); // which says how far it runs past the segment
    require_ok(segment_check_local(call, data, length));
    return at;
}

static void require_tag(const char *call, int tag)
{
    if (unlikely(tag == SHMEMX_MSG_ANY_TAG))
        fatal(call, "SHMEMX_MSG_ANY_TAG is only for receives and probes");
    if (unlikely(tag < 0))
        fatal(call, "the tag is %d, and must not be negative", tag);
}

static void require_pattern(const char *call, int tag, int pe)
{
    runtime_require(call);
    if (pe != SHMEMX_MSG_ANY_PE)
        runtime_require_pe(call, pe);
    if (tag != SHMEMX_MSG_ANY_TAG)
        require_tag(call, tag);
}

static struct symmetric require_send(const char *call, const void *source, size_t nbytes, int tag,
                                     int pe)
{
    if (unlikely(pe == SHMEMX_MSG_ANY_PE))
        fatal(call, "SHMEMX_MSG_ANY_PE is only for receives and probes");
    runtime_require_pe(call, pe);
    require_tag(call, tag);
    return require_buffer(call, "source", source, nbytes);
}

static struct symmetric require_receive(const char *call, const void *dest, size_t capacity,
                                        int tag, int pe)
{
    require_pattern(call, tag, pe);
    return require_buffer(call, "dest", dest, capacity);
}

static uint64_t start_send(const char *call, const void *source, size_t nbytes, int tag, int pe,
                           enum msg_progress progress)
{
    struct symmetric at = require_send(call, source, nbytes, tag, pe);
    struct msg_buffer buffer = buffer_of(call, source, nbytes, at);
    return msg_send(&buffer, tag, pe, progress);
}

static uint64_t start_team_send(const char *call, shmem_team_t handle, const void *source,
                                size_t nbytes, int tag, enum msg_progress progress)
{
    const struct team *team = team_require(call, handle);
    struct symmetric at = require_send(call, source, nbytes, tag, job.pe);
    struct msg_buffer buffer = buffer_of(call, source, nbytes, at);
    return msg_send_to_others(&buffer, tag, team->pes, team->size, progress);
}

static uint64_t start_receive(const char *call, void *dest, size_t capacity, int tag, int pe,
                              enum msg_progress progress)
{
    struct symmetric at = require_receive(call, dest, capacity, tag, pe);
    struct msg_buffer buffer = buffer_of(call, dest, capacity, at);
    return msg_receive(&buffer, tag, pe, progress);
}

EXPORT void shmemx_msg_send(const void *source, size_t nbytes, int tag, int pe)
{
    msg_wait(__func__, start_send(__func__, source, nbytes, tag, pe, MSG_FOREGROUND), NULL);
}

EXPORT void shmemx_msg_team_send(shmem_team_t team, const void *source, size_t nbytes, int tag)
{
    msg_wait(__func__, start_team_send(__func__, team, source, nbytes, tag, MSG_FOREGROUND), NULL);
}

EXPORT void shmemx_msg_recv(void *dest, size_t capacity, int tag, int pe,
                            shmemx_msg_status_t *status)
{
    msg_wait(__func__, start_receive(__func__, dest, capacity, tag, pe, MSG_FOREGROUND), status);
}

EXPORT shmemx_msg_request_t shmemx_msg_send_nb(const void *source, size_t nbytes, int tag, int pe)
{
    return start_send(__func__, source, nbytes, tag, pe, MSG_BACKGROUND);
}

EXPORT shmemx_msg_request_t shmemx_msg_team_send_nb(shmem_team_t team, const void *source,
                                                    size_t nbytes, int tag)
{
    return start_team_send(__func__, team, source, nbytes, tag, MSG_BACKGROUND);
}

EXPORT shmemx_msg_request_t shmemx_msg_recv_nb(void *dest, size_t capacity, int tag, int pe)
{
    return start_receive(__func__, dest, capacity, tag, pe, MSG_BACKGROUND);
}

// Returns whether the request is still under way.
static bool require_request(const char *call, const shmemx_msg_request_t *request)
{
    runtime_require(call);
    require_pointer(call, "request", request);
    return *request != SHMEMX_MSG_REQUEST_NULL;
}

EXPORT void shmemx_msg_wait(shmemx_msg_request_t *request, shmemx_msg_status_t *status)
{
    if (require_request(__func__, request))
        msg_wait(__func__, *request, status);
    *request = SHMEMX_MSG_REQUEST_NULL;
}

EXPORT int shmemx_msg_test(shmemx_msg_request_t *request, shmemx_msg_status_t *status)
{
    if (require_request(__func__, request) && !msg_test(__func__, *request, status))
        return 0;
    *request = SHMEMX_MSG_REQUEST_NULL;
    return 1;
}

EXPORT int shmemx_msg_cancel(shmemx_msg_request_t *request)
{
    if (!require_request(__func__, request) || !msg_cancel(__func__, *request))
        return 0;
    *request = SHMEMX_MSG_REQUEST_NULL;
    return 1;
}

EXPORT void shmemx_msg_probe(int tag, int pe, shmemx_msg_status_t *status)
{
    require_pattern(__func__, tag, pe);
    msg_probe(__func__, tag, pe, true, status);
}

EXPORT int shmemx_msg_try_probe(int tag, int pe, shmemx_msg_status_t *status)
{
    require_pattern(__func__, tag, pe);
    return msg_probe(__func__, tag, pe, false, status);
}

static void queue(const char *call, struct ferry_message message, shmemx_stream_t stream)
{
    entry_result(stream_check(call));
    if (message.bytes)
        entry_result(stream_check_local(call, message.is_send ? "source" : "dest", message.buffer));
    if (message.status)
        entry_result(stream_check_local(call, "status", message.status));
    if ((uintptr_t)message.status % _Alignof(shmemx_msg_status_t))
        fatal(call, "status (%p) is not aligned", (void *)message.status);
    entry_result(stream_queue_message(call, stream, &message));
}

EXPORT void shmemx_msg_send_on_stream(const void *source, size_t nbytes, int tag, int pe,
                                      shmemx_stream_t stream)
{
    require_send(__func__, source, nbytes, tag, pe);
    queue(__func__, (struct ferry_message){(void *)source, nbytes, NULL, tag, pe, true}, stream);
}

EXPORT void shmemx_msg_recv_on_stream(void *dest, size_t capacity, int tag, int pe,
                                      shmemx_msg_status_t *status, shmemx_stream_t stream)
{
    require_receive(__func__, dest, capacity, tag, pe);
    queue(__func__, (struct ferry_message){dest, capacity, status, tag, pe, false}, stream);
}
