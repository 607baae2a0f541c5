// Teams, and their collectives and messages.
#include "native.h"

NATIVE_FUNCTION(team_create)
{
    PyObject *packed; // the PEs, as C's ints
    int64_t key;
    double timeout;
    if (!native_parse(arguments, count, "Old", &packed, &key, &timeout))
        return NULL;
    char *pes;
    Py_ssize_t bytes;
    if (PyBytes_AsStringAndSize(packed, &pes, &bytes) < 0 || !native_enter(timeout))
        return NULL;
    shmem_team_t team = SHMEM_TEAM_INVALID;
    shmemx_team_create((const int *)pes, (int)((size_t)bytes / sizeof(int)), (uint64_t)key, &team);
    return native_leave_with((uintptr_t)team);
}

NATIVE_FUNCTION(team_destroy)
{
    shmem_team_t team;
    double timeout;
    if (!native_parse(arguments, count, "pd", &team, &timeout) || !native_enter(timeout))
        return NULL;
    shmem_team_destroy(team);
    return native_leave_with_none();
}

// An array is a pointer, or else bytes that hold a shmemx_block_t for each member.
static bool parse_array(PyObject *array, void **pointer, const shmemx_block_t **blocks)
{
    if (PyLong_CheckExact(array))
        *pointer = PyLong_AsVoidPtr(array);
    else
        *blocks = (const shmemx_block_t *)PyBytes_AsString(array);
    return !PyErr_Occurred();
}

NATIVE_FUNCTION(collective)
{
    shmem_team_t team;
    double timeout;
    int mode;
    void *where;
    PyObject *dest, *source;
    shmemx_collective_t what = {.size = sizeof(what)};
    if (!native_parse(arguments, count, "pdipiOOniiid", &team, &timeout, &mode, &where, &what.kind,
                      &dest, &source, &what.count, &what.root, &what.type, &what.op, &what.scale) ||
        !parse_array(dest, &what.dest, &what.dest_blocks) ||
        !parse_array(source, (void **)&what.source, &what.source_blocks) || !native_enter(timeout))
        return NULL;
    if (mode == NATIVE_BLOCKING)
        shmemx_collective(team, &what);
    else if (mode == NATIVE_BACKGROUND)
        shmemx_collective_nb(team, &what, where);
    else
        shmemx_collective_on_stream(team, &what, where);
    return native_leave_with_none();
}

// A member of -1 is any. There is no blocking mode.
NATIVE_FUNCTION(message)
{
    shmem_team_t team;
    double timeout;
    int mode, is_send, tag, member;
    void *where, *data;
    size_t bytes;
    if (!native_parse(arguments, count, "pdipipnii", &team, &timeout, &mode, &where, &is_send,
                      &data, &bytes, &tag, &member) ||
        !native_enter(timeout))
        return NULL;
    int from = member == -1 ? SHMEMX_MSG_ANY_PE : member;
    if (mode == NATIVE_STREAM && is_send)
        shmemx_team_send_on_stream(team, data, bytes, tag, member, where);
    else if (mode == NATIVE_STREAM)
        shmemx_team_recv_on_stream(team, data, bytes, tag, from, NULL, where);
    else if (is_send)
        shmemx_team_send_nb(team, data, bytes, tag, member, where);
    else
        shmemx_team_recv_nb(team, data, bytes, tag, from, where);
    return native_leave_with_none();
}

// What the two functions below do with a request. It is zero once it has ended.
enum request_action {
    REQUEST_TEST,
    REQUEST_WAIT,
    REQUEST_CANCEL // if it is a receive that nothing has matched; otherwise a test
};

NATIVE_FUNCTION(end_collective)
{
    shmemx_collective_request_t *request;
    int action;
    double timeout;
    if (!native_parse(arguments, count, "pid", &request, &action, &timeout) ||
        !native_enter(timeout))
        return NULL;
    if (action == REQUEST_WAIT)
        shmemx_collective_wait(request);
    else
        shmemx_collective_test(request);
    return native_leave_with_none();
}

// Only one thread may use a request, so another cancels it by setting `*is_cancelled`.
static void await_message(shmemx_msg_request_t *request, shmemx_msg_status_t *status,
                          const char *is_cancelled)
{
    native_stop_on(is_cancelled);
    shmemx_msg_wait(request, status);
    native_stop_on(NULL);
    if (!*request || !is_cancelled || !*is_cancelled)
        return;
    shmemx_error(); // forgets the interrupt
    if (!shmemx_msg_cancel(request))
        shmemx_msg_wait(request, status);
}

// Returns the sender and the length of a message that has been received.
NATIVE_FUNCTION(end_message)
{
    shmemx_msg_request_t *request;
    int action;
    double timeout;
    char *is_cancelled;
    if (!native_parse(arguments, count, "pidp", &request, &action, &timeout, &is_cancelled) ||
        !native_enter(timeout))
        return NULL;
    shmemx_msg_status_t status = {.pe = -1};
    if (action == REQUEST_WAIT)
        await_message(request, &status, is_cancelled);
    else if (action == REQUEST_TEST || !shmemx_msg_cancel(request))
        shmemx_msg_test(request, &status);
    if (!native_leave())
        return NULL;
    return status.pe < 0 ? Py_NewRef(Py_None)
                         : Py_BuildValue("in", status.pe, (Py_ssize_t)status.nbytes);
}

// Opens or closes a group of stream calls.
NATIVE_FUNCTION(group)
{
    int opens;
    double timeout;
    if (!native_parse(arguments, count, "id", &opens, &timeout) || !native_enter(timeout))
        return NULL;
    if (opens)
        shmemx_group_start();
    else
        shmemx_group_end();
    return native_leave_with_none();
}

PyMethodDef native_team_functions[] = {NATIVE_ENTRY(team_create),    NATIVE_ENTRY(team_destroy),
                                       NATIVE_ENTRY(collective),     NATIVE_ENTRY(message),
                                       NATIVE_ENTRY(end_collective), NATIVE_ENTRY(end_message),
                                       NATIVE_ENTRY(group),          {0}};
