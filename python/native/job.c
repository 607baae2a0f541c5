// The start and end of the job.
#include "native.h"

NATIVE_FUNCTION(unique_id)
{
    shmemx_unique_id_t id;
    if (!native_parse(arguments, count, "") || !native_enter(0))
        return NULL;
    shmemx_get_unique_id(&id);
    return native_leave() ? PyBytes_FromString(id.text) : NULL;
}

NATIVE_FUNCTION(start)
{
    PyObject *text;
    int pe, n_pes;
    double timeout;
    if (!native_parse(arguments, count, "Oiid", &text, &pe, &n_pes, &timeout))
        return NULL;
    const char *bytes = PyBytes_AsString(text);
    if (!bytes || !native_enter(timeout))
        return NULL;
    shmemx_unique_id_t id;
    snprintf(id.text, sizeof(id.text), "%s", bytes);
    if (shmemx_set_unique_id(&id, pe, n_pes) == 0)
        shmem_init();
    return native_leave_with_none();
}

// Never blocks, so it works anywhere, even in a signal's handler.
NATIVE_FUNCTION(abort)
{
    PyObject *reason;
    const char *text =
        native_parse(arguments, count, "O", &reason) ? PyUnicode_AsUTF8AndSize(reason, NULL) : NULL;
    if (!text)
        return NULL;
    shmemx_job_abort(text);
    Py_RETURN_NONE;
}

// Raises the job's failure, if it has one.
NATIVE_FUNCTION(check)
{
    if (!native_parse(arguments, count, ""))
        return NULL;
    int code = shmemx_job_status();
    return code ? native_raise(code) : Py_NewRef(Py_None);
}

NATIVE_FUNCTION(is_in_handler)
{
    return native_parse(arguments, count, "") ? PyBool_FromLong(native_is_nested()) : NULL;
}

NATIVE_FUNCTION(heed_ctrl_c)
{
    int on;
    if (!native_parse(arguments, count, "i", &on))
        return NULL;
    native_end_waits_on_ctrl_c(on);
    Py_RETURN_NONE;
}

// Keeps an object alive even while Python exits.
NATIVE_FUNCTION(leak)
{
    PyObject *object;
    if (!native_parse(arguments, count, "O", &object))
        return NULL;
    Py_INCREF(object);
    Py_RETURN_NONE;
}

NATIVE_FUNCTION(finalize)
{
    double timeout;
    if (!native_parse(arguments, count, "d", &timeout) || !native_enter(timeout))
        return NULL;
    native_shut_out_others();
    shmem_finalize();
    return native_leave_with_none();
}

PyMethodDef native_job_functions[] = {
    NATIVE_ENTRY(unique_id), NATIVE_ENTRY(start),         NATIVE_ENTRY(abort),
    NATIVE_ENTRY(check),     NATIVE_ENTRY(is_in_handler), NATIVE_ENTRY(leak),
    NATIVE_ENTRY(finalize),  NATIVE_ENTRY(heed_ctrl_c),   {0}};
