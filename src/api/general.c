// Collectives on any host memory, blocking and in the background: shmemx_collective.h.
#include <shmemx.h>

#include "api/team.h"
#include "base/span.h"
#include "coll/backlog.h"
#include "coll/general.h"

// With `request` NULL it blocks.
static enum status submit(const char *call, shmem_team_t handle, const shmemx_collective_t *what,
                          shmemx_collective_request_t *request)
{
    struct team *team;
    struct collective checked;
    enum status status = team_find(call, handle, &team);
    if (!status)
        status = general_check(call, team, what, &checked);
    if (status)
        return status;
    return request ? backlog_start(call, team, &checked, request)
                   : backlog_run(call, team, &checked);
}

static enum status refuse_null(const char *call)
{
    return status_fail(STATUS_INVALID, call,
                       "request is NULL; pass the address of a shmemx_collective_request_t");
}

// A failed job's requests can still be ended. A forked child has none of the threads that run them.
static enum status complete(const char *call, shmemx_collective_request_t *request,
                            enum status (*how)(const char *call, uint64_t *request))
{
    if (!request)
        return refuse_null(call);
    if (*request == SHMEMX_COLLECTIVE_REQUEST_NULL)
        return STATUS_OK;
    if (unlikely(!runtime_pes) && runtime_is_detached())
        return runtime_refusal(call, 0, 0);
    return how(call, request);
}

EXPORT int shmemx_collective(shmem_team_t team, const shmemx_collective_t *what)
{
    trace_span_begin(__func__);
    enum status status = submit(__func__, team, what, NULL);
    trace_span_end();
    return entry_result(status);
}

EXPORT int shmemx_collective_nb(shmem_team_t team, const shmemx_collective_t *what,
                                shmemx_collective_request_t *request)
{
    return entry_result(request ? submit(__func__, team, what, request) : refuse_null(__func__));
}

EXPORT int shmemx_collective_wait(shmemx_collective_request_t *request)
{
    trace_span_begin(__func__);
    enum status status = complete(__func__, request, backlog_wait);
    trace_span_end();
    return entry_result(status);
}

EXPORT int shmemx_collective_test(shmemx_collective_request_t *request)
{
    return entry_result(complete(__func__, request, backlog_test));
}
