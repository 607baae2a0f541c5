// The entry points for two-sided messages, in the job and in teams. They check the arguments on the
// program's thread, and pass src/msg the functions by which to reach a buffer, as it may be GPU
// memory.
#include <shmemx.h>

#include "api/team.h"
#include "driver/gpu.h"
#include "gpu/host/access.h"
#include "gpu/streams/stream.h"
#include "msg/context.h"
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

// Finds the buffer's segment and offset, if it is symmetric.
ALWAYS_INLINE enum status locate(const char *call, const char *name, const void *data,
                                 size_t length, struct symmetric *at)
{
    *at = (struct symmetric){0};
    if (!length)
        return STATUS_OK;
    if (unlikely(!data))
        return check_pointer(call, name, data);
    if (unlikely(length > PTRDIFF_MAX))
        return status_fail(STATUS_INVALID, call, "%s cannot have %zu bytes; is the size negative?",
                           name, length);
    if (symmetric_find_quickly(data, length, at))
        return STATUS_OK;
    *at = symmetric_lookup(data, 1);
    if (at->segment && !segment_holds(at->segment, at->offset, length))
        return symmetric_check(call, data, length,
                               at); // which says how far it runs past the segment
    return segment_check_local(call, data, length);
}

ALWAYS_INLINE struct msg_buffer buffer_of(const char *call, const void *data, size_t length,
                                          struct symmetric at)
{
    static const struct msg_access access = {read_buffer, write_buffer, address_for_copy, copy};
    bool is_host = !gpu_memory_exists || !length || !gpu_is_device_memory(data);
    return (struct msg_buffer){(char *)data, length, at, &access, NULL, call, is_host};
}

// These two fill in an envelope. `pe` or `member` may be the wildcard.

ALWAYS_INLINE enum status in_job(const char *call, int tag, int pe, struct msg_envelope *envelope)
{
    *envelope = (struct msg_envelope){MSG_JOB_CONTEXT, tag, pe, job.pe};
    if (likely((unsigned)pe < runtime_pes) || (pe == SHMEMX_MSG_ANY_PE && runtime_pes))
        return STATUS_OK;
    return runtime_refusal(call, pe, (int)runtime_pes);
}

static enum status in_team(const char *call, shmem_team_t handle, int tag, int member,
                           struct msg_envelope *envelope)
{
    struct team *team;
    enum status status = team_find(call, handle, &team);
    if (unlikely(status))
        return status;
    bool is_any = member == SHMEMX_MSG_ANY_PE;
    if (unlikely(!is_any && (member < 0 || member >= team->size)))
        return status_fail(STATUS_INVALID, call,
                           "member %d is out of range (0..%d); pass a number in the team", member,
                           team->size - 1);
    *envelope = (struct msg_envelope){msg_context_of(team->slot), tag,
                                      is_any ? member : team_world_pe(team, member), team->rank};
    return STATUS_OK;
}

ALWAYS_INLINE enum status check_pattern(const char *call, const struct msg_envelope *from)
{
    if (unlikely(from->tag < 0 && from->tag != SHMEMX_MSG_ANY_TAG))
        return status_fail(STATUS_INVALID, call, "the tag is %d, and must not be negative",
                           from->tag);
    return STATUS_OK;
}

ALWAYS_INLINE enum status check_send(const char *call, const void *source, size_t nbytes,
                                     const struct msg_envelope *to, struct symmetric *at)
{
    if (unlikely(to->pe == SHMEMX_MSG_ANY_PE))
        return status_fail(STATUS_INVALID, call,
                           "SHMEMX_MSG_ANY_PE is only for receives and probes");
    if (unlikely(to->tag < 0))
        return check_pattern(call, to)
                   ?: status_fail(STATUS_INVALID, call,
                                  "SHMEMX_MSG_ANY_TAG is only for receives and probes");
    return locate(call, "source", source, nbytes, at);
}

ALWAYS_INLINE enum status check_receive(const char *call, void *dest, size_t capacity,
                                        const struct msg_envelope *from, struct symmetric *at)
{
    return check_pattern(call, from) ?: locate(call, "dest", dest, capacity, at);
}

// These three start a request, and store it. With NULL for that, they wait for it instead.

static enum msg_progress progress_for(const uint64_t *request)
{
    return request ? MSG_BACKGROUND : MSG_FOREGROUND;
}

ALWAYS_INLINE enum status send_message(const char *call, const void *source, size_t nbytes,
                                       const struct msg_envelope *to, uint64_t *request)
{
    struct symmetric at;
    enum status status = check_send(call, source, nbytes, to, &at);
    if (unlikely(status))
        return status;
    struct msg_buffer buffer = buffer_of(call, source, nbytes, at);
    uint64_t own = SHMEMX_MSG_REQUEST_NULL;
    status = msg_send(&buffer, to, progress_for(request), request ?: &own);
    return own ? msg_finish(call, own, NULL) : status;
}

static enum status send_to_team(const char *call, shmem_team_t handle, const void *source,
                                size_t nbytes, int tag, uint64_t *request)
{
    struct team *team;
    struct symmetric at;
    const struct msg_envelope to = {MSG_JOB_CONTEXT, tag, job.pe, job.pe};
    enum status status =
        team_find(call, handle, &team) ?: check_send(call, source, nbytes, &to, &at);
    if (status)
        return status;
    struct msg_buffer buffer = buffer_of(call, source, nbytes, at);
    uint64_t own = SHMEMX_MSG_REQUEST_NULL;
    status = msg_send_to_others(&buffer, &to, team->pes, team->size, progress_for(request),
                                request ?: &own);
    return own ? msg_finish(call, own, NULL) : status;
}

ALWAYS_INLINE enum status receive_message(const char *call, void *dest, size_t capacity,
                                          const struct msg_envelope *from,
                                          shmemx_msg_status_t *received, uint64_t *request)
{
    struct symmetric at;
    enum status status = check_receive(call, dest, capacity, from, &at);
    if (unlikely(status))
        return status;
    struct msg_buffer buffer = buffer_of(call, dest, capacity, at);
    uint64_t own = SHMEMX_MSG_REQUEST_NULL;
    status = msg_receive(&buffer, from, progress_for(request), request ?: &own);
    return own ? msg_finish(call, own, received) : status;
}

EXPORT void shmemx_msg_send(const void *source, size_t nbytes, int tag, int pe)
{
    struct msg_envelope to;
    entry_result(in_job(__func__, tag, pe, &to)
                     ?: send_message(__func__, source, nbytes, &to, NULL));
}

EXPORT void shmemx_msg_team_send(shmem_team_t team, const void *source, size_t nbytes, int tag)
{
    entry_result(send_to_team(__func__, team, source, nbytes, tag, NULL));
}

EXPORT void shmemx_msg_recv(void *dest, size_t capacity, int tag, int pe,
                            shmemx_msg_status_t *status)
{
    struct msg_envelope from;
    entry_result(in_job(__func__, tag, pe, &from)
                     ?: receive_message(__func__, dest, capacity, &from, status, NULL));
}

EXPORT shmemx_msg_request_t shmemx_msg_send_nb(const void *source, size_t nbytes, int tag, int pe)
{
    struct msg_envelope to;
    uint64_t request = SHMEMX_MSG_REQUEST_NULL;
    entry_result(in_job(__func__, tag, pe, &to)
                     ?: send_message(__func__, source, nbytes, &to, &request));
    return request;
}

EXPORT shmemx_msg_request_t shmemx_msg_team_send_nb(shmem_team_t team, const void *source,
                                                    size_t nbytes, int tag)
{
    uint64_t request = SHMEMX_MSG_REQUEST_NULL;
    entry_result(send_to_team(__func__, team, source, nbytes, tag, &request));
    return request;
}

EXPORT shmemx_msg_request_t shmemx_msg_recv_nb(void *dest, size_t capacity, int tag, int pe)
{
    struct msg_envelope from;
    uint64_t request = SHMEMX_MSG_REQUEST_NULL;
    entry_result(in_job(__func__, tag, pe, &from)
                     ?: receive_message(__func__, dest, capacity, &from, NULL, &request));
    return request;
}

EXPORT int shmemx_team_send(shmem_team_t team, const void *source, size_t nbytes, int tag,
                            int member)
{
    struct msg_envelope to;
    return entry_result(in_team(__func__, team, tag, member, &to)
                            ?: send_message(__func__, source, nbytes, &to, NULL));
}

EXPORT int shmemx_team_recv(shmem_team_t team, void *dest, size_t capacity, int tag, int member,
                            shmemx_msg_status_t *status)
{
    struct msg_envelope from;
    return entry_result(in_team(__func__, team, tag, member, &from)
                            ?: receive_message(__func__, dest, capacity, &from, status, NULL));
}

// A call that fails leaves no request.
static enum status clear_request(const char *call, shmemx_msg_request_t *request)
{
    if (request)
        *request = SHMEMX_MSG_REQUEST_NULL;
    return check_pointer(call, "request", request);
}

EXPORT int shmemx_team_send_nb(shmem_team_t team, const void *source, size_t nbytes, int tag,
                               int member, shmemx_msg_request_t *request)
{
    struct msg_envelope to;
    return entry_result(clear_request(__func__, request) ?: in_team(__func__, team, tag, member, &to) ?: send_message(__func__, source, nbytes, &to, request));
}

EXPORT int shmemx_team_recv_nb(shmem_team_t team, void *dest, size_t capacity, int tag, int member,
                               shmemx_msg_request_t *request)
{
    struct msg_envelope from;
    return entry_result(clear_request(__func__, request) ?: in_team(__func__, team, tag, member, &from) ?: receive_message(__func__, dest, capacity, &from, NULL, request));
}

// A failed job's requests can still be ended.
static enum status check_request(const char *call, const shmemx_msg_request_t *request)
{
    return runtime_check_open(call) ?: check_pointer(call, "request", request);
}

EXPORT void shmemx_msg_wait(shmemx_msg_request_t *request, shmemx_msg_status_t *status)
{
    entry_result(check_request(__func__, request) ?: msg_wait(__func__, request, status));
}

// An error ends a loop of tests too.
EXPORT int shmemx_msg_test(shmemx_msg_request_t *request, shmemx_msg_status_t *status)
{
    return entry_result(check_request(__func__, request) ?: msg_test(__func__, request, status)) ||
           *request == SHMEMX_MSG_REQUEST_NULL;
}

EXPORT int shmemx_msg_cancel(shmemx_msg_request_t *request)
{
    if (entry_result(check_request(__func__, request)) || *request == SHMEMX_MSG_REQUEST_NULL)
        return 0;
    entry_result(msg_cancel(__func__, request));
    return *request == SHMEMX_MSG_REQUEST_NULL;
}

static bool probe(const char *call, int tag, int pe, bool wait, shmemx_msg_status_t *status)
{
    struct msg_envelope from;
    bool found = false;
    entry_result(in_job(call, tag, pe, &from) ?: check_pattern(call, &from) ?: msg_probe(call, &from, wait, status, &found));
    return found;
}

EXPORT void shmemx_msg_probe(int tag, int pe, shmemx_msg_status_t *status)
{
    probe(__func__, tag, pe, true, status);
}

EXPORT int shmemx_msg_try_probe(int tag, int pe, shmemx_msg_status_t *status)
{
    return probe(__func__, tag, pe, false, status);
}

static enum status check_stream_status(const char *call, const shmemx_msg_status_t *status)
{
    if ((uintptr_t)status % _Alignof(shmemx_msg_status_t))
        return status_fail(STATUS_INVALID, call, "status (%p) is not aligned", (void *)status);
    return status ? stream_check_local(call, "status", status) : STATUS_OK;
}

static enum status queue(const char *call, void *buffer, size_t bytes,
                         const struct msg_envelope *envelope, bool is_send,
                         shmemx_msg_status_t *received, shmemx_stream_t stream)
{
    const struct ferry_message message = {.buffer = buffer,
                                          .bytes = bytes,
                                          .status = received,
                                          .context = envelope->context,
                                          .tag = envelope->tag,
                                          .pe = envelope->pe,
                                          .member = envelope->member,
                                          .is_send = is_send};
    enum status status = stream_check(call);
    if (!status && message.bytes)
        status = stream_check_local(call, is_send ? "source" : "dest", message.buffer);
    return status ?: check_stream_status(call, received) ?: stream_queue_message(call, stream, &message);
}

static enum status queue_send(const char *call, const void *source, size_t nbytes,
                              const struct msg_envelope *to, shmemx_stream_t stream)
{
    struct symmetric at;
    return check_send(call, source, nbytes, to, &at)
               ?: queue(call, (void *)source, nbytes, to, true, NULL, stream);
}

static enum status queue_receive(const char *call, void *dest, size_t capacity,
                                 const struct msg_envelope *from, shmemx_msg_status_t *received,
                                 shmemx_stream_t stream)
{
    struct symmetric at;
    return check_receive(call, dest, capacity, from, &at)
               ?: queue(call, dest, capacity, from, false, received, stream);
}

EXPORT void shmemx_msg_send_on_stream(const void *source, size_t nbytes, int tag, int pe,
                                      shmemx_stream_t stream)
{
    struct msg_envelope to;
    entry_result(in_job(__func__, tag, pe, &to)
                     ?: queue_send(__func__, source, nbytes, &to, stream));
}

EXPORT void shmemx_msg_recv_on_stream(void *dest, size_t capacity, int tag, int pe,
                                      shmemx_msg_status_t *status, shmemx_stream_t stream)
{
    struct msg_envelope from;
    entry_result(in_job(__func__, tag, pe, &from)
                     ?: queue_receive(__func__, dest, capacity, &from, status, stream));
}

EXPORT int shmemx_team_send_on_stream(shmem_team_t team, const void *source, size_t nbytes, int tag,
                                      int member, shmemx_stream_t stream)
{
    struct msg_envelope to;
    return entry_result(in_team(__func__, team, tag, member, &to)
                            ?: queue_send(__func__, source, nbytes, &to, stream));
}

EXPORT int shmemx_team_recv_on_stream(shmem_team_t team, void *dest, size_t capacity, int tag,
                                      int member, shmemx_msg_status_t *status,
                                      shmemx_stream_t stream)
{
    struct msg_envelope from;
    return entry_result(in_team(__func__, team, tag, member, &from)
                            ?: queue_receive(__func__, dest, capacity, &from, status, stream));
}
