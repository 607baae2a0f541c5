// What every function of the module does: it reads its arguments, lets go of the GIL, and turns an
// error into an exception.
#include "native.h"

#include <stdarg.h>

static _Thread_local PyThreadState *released; // while this thread is in the library

static void parse_one(PyObject *argument, char letter, void *value)
{
    if (letter == 'i') {
        long number = PyLong_AsLong(argument);
        if (number != (int)number)
            PyErr_Format(PyExc_OverflowError, "%ld does not fit into 32 bits", number);
        *(int *)value = (int)number;
    } else if (letter == 'n') {
        *(size_t *)value = PyLong_AsSize_t(argument);
    } else if (letter == 'u') {
        *(uint64_t *)value = PyLong_AsUnsignedLongLong(argument);
    } else if (letter == 'p') {
        *(void **)value = PyLong_AsVoidPtr(argument);
    } else if (letter == 'd') {
        *(double *)value = PyFloat_AsDouble(argument);
    } else {
        *(PyObject **)value = argument;
    }
}

bool native_parse(PyObject *const *arguments, Py_ssize_t count, const char *format, ...)
{
    if ((size_t)count != strlen(format)) {
        PyErr_Format(PyExc_TypeError, "expected %zu arguments, got %zd", strlen(format), count);
        return false;
    }
    va_list values;
    va_start(values, format);
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        parse_one(arguments[i], format[i], va_arg(values, void *));
    va_end(values);
    return !PyErr_Occurred();
}

// Runs the handlers of the signals that have come. One that raises leaves its exception set.
static int handle_signals(void *unused)
{
    (void)unused;
    PyEval_RestoreThread(released);
    bool raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    PyEval_SaveThread();
    return raised;
}

bool native_enter(double timeout)
{
    if (released) {
        PyErr_SetString(PyExc_RuntimeError,
                        "a signal's handler cannot call Ferry while its thread waits in Ferry; "
                        "raise an exception from the handler instead");
        return false;
    }
    shmemx_set_timeout(timeout);
    shmemx_set_interrupt(handle_signals, NULL);
    released = PyEval_SaveThread();
    return true;
}

static void raise_error(int code)
{
    const char *text = shmemx_error_message();
    PyObject *message = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
    PyObject *errors = message ? PyImport_ImportModule("ferry._errors") : NULL;
    Py_XDECREF(errors ? PyObject_CallMethod(errors, "raise_error", "iO", code, message) : NULL);
    Py_XDECREF(errors);
    Py_XDECREF(message);
}

bool native_leave(void)
{
    // The program's own C code may call the library on this thread, with the GIL held.
    shmemx_set_interrupt(NULL, NULL);
    shmemx_set_timeout(0);
    PyEval_RestoreThread(released);
    released = NULL;
    int code = shmemx_error();
    if (code && !PyErr_Occurred())
        raise_error(code);
    return !PyErr_Occurred();
}
