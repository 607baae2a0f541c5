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
    return native_leave() ? Py_NewRef(Py_None) : NULL;
}

NATIVE_FUNCTION(finalize)
{
    double timeout;
    if (!native_parse(arguments, count, "d", &timeout) || !native_enter(timeout))
        return NULL;
    shmem_finalize();
    return native_leave() ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef native_job_functions[] = {
    NATIVE_ENTRY(unique_id), NATIVE_ENTRY(start), NATIVE_ENTRY(finalize), {0}};
