// ferry._native, which forwards Python's calls to libferry. Pointers, teams and requests travel as
// integers, and the package keeps alive what they point to. Each file here adds one part's
// functions to the module. They run on any of Python's threads.
#pragma once

#include <Python.h>
#include <shmemx.h>
#include <stdbool.h>

// Reads a call's arguments, one for each letter of `format`: i for an int, n for a size_t, u for a
// uint64_t, p for a pointer, d for a double, and O for the object itself. False means an exception.
bool native_parse(PyObject *const *arguments, Py_ssize_t count, const char *format, ...);

// These go around a call of the library, and release the GIL meanwhile. Its waits end after
// `timeout` seconds, or with 0 never, and when a signal's handler raises. Either returns false with
// an exception set; the second does so if the library has reported an error.
bool native_enter(double timeout);
bool native_leave(void);

#define NATIVE_FUNCTION(name)                                                                      \
    static PyObject *name(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
#define NATIVE_ENTRY(name)                                                                         \
    {                                                                                              \
#name, (PyCFunction)(void (*)(void))(name), METH_FASTCALL, NULL                            \
    }

extern PyMethodDef native_job_functions[];
