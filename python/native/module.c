// Puts the module together.
#include "native.h"

#include <pthread.h>

static PyMethodDef *const parts[] = {native_job_functions, native_team_functions,
                                     native_heap_functions};

PyMODINIT_FUNC PyInit__native(void)
{
    static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "ferry._native",
                                            .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    for (size_t i = 0; module && i < sizeof(parts) / sizeof(parts[0]); i++)
        if (PyModule_AddFunctions(module, parts[i]) < 0)
            Py_CLEAR(module);
    shmemx_errors_return(1);
    pthread_atfork(NULL, NULL, native_after_fork);
    return module;
}
