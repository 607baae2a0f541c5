// ferry._native, which forwards Python's calls to libferry. Pointers, teams and streams travel as
// integers, and the package keeps alive what they point to. Each file here adds one part's
// functions to the module, and ../ferry/_native.pyi has their signatures. They run on any of
// Python's threads.
#pragma once

#include <Python.h>
#include <shmemx.h>
#include <stdbool.h>

// Reads a call's arguments, one for each letter of `format`: i for an int, n for a size_t, l for an
// int64_t, p for a pointer, d for a double, and O for the object itself. False means an exception.
bool native_parse(PyObject *const *arguments, Py_ssize_t count, const char *format, ...);

// These go around a call of the library, and release the GIL meanwhile. Its waits end after
// `timeout` seconds, or with 0 never, and when a signal's handler raises. Either returns false with
// an exception set; the second does so if the library has reported an error.
bool native_enter(double timeout);
bool native_leave(void);

// Raises an error of the library's, with the thread's message. Returns NULL.
PyObject *native_raise(int code);

// native_leave, for a function that returns None or a number.
static inline PyObject *native_leave_with_none(void)
{
    return native_leave() ? Py_NewRef(Py_None) : NULL;
}

static inline PyObject *native_leave_with(uintptr_t number)
{
    return native_leave() ? PyLong_FromSize_t(number) : NULL;
}

// Whether the caller is a signal's handler, which runs inside a wait of the library.
bool native_is_nested(void);
// Between native_enter and native_leave: ends the waits of all other threads, and keeps them out
// of the library until this one leaves.
void native_shut_out_others(void);
void native_after_fork(void);
// The calling thread's waits end once `*flag` is set, until a call with NULL.
void native_stop_on(const char *flag);
// For a thread other than the main one, with the GIL: whether its waits end after the next SIGINT.
void native_end_waits_on_ctrl_c(bool on);

// How a transfer runs. With the last two comes a pointer: to the request's handle, or the stream.
enum native_mode {
    NATIVE_BLOCKING,
    NATIVE_BACKGROUND,
    NATIVE_STREAM
};

#define NATIVE_FUNCTION(name)                                                                      \
    static PyObject *native_##name(PyObject *Py_UNUSED(module), PyObject *const *arguments,        \
                                   Py_ssize_t count)
#define NATIVE_ENTRY(name)                                                                         \
    {                                                                                              \
#name, (PyCFunction)(void (*)(void))native_##name, METH_FASTCALL, NULL                     \
    }

extern PyMethodDef native_job_functions[], native_team_functions[], native_heap_functions[];
