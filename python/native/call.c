// What every function of the module does: it reads its arguments, lets go of the GIL, and turns an
// error into an exception.
#include "native.h"

#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <unistd.h>

static _Thread_local PyThreadState *released; // while this thread is in the library
static _Thread_local pid_t thread_id;
static _Atomic pid_t process_id;
static _Thread_local const volatile char *stop_flag; // written by any thread, under the GIL

static void (*python_on_ctrl_c)(int);
static atomic_uint ctrl_cs = 1;                    // how many there have been, plus 1
static _Thread_local unsigned ctrl_cs_when_heeded; // 0 on a thread that does not heed them

// The threads in the library are counted, so that the job is not finalized under them.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t one_left = PTHREAD_COND_INITIALIZER;
static atomic_int callers;
static _Atomic pid_t only_caller; // the thread that has shut the others out, or 0

static void parse_one(PyObject *argument, char letter, void *value)
{
    if (letter == 'i') {
        long number = PyLong_AsLong(argument);
        if (number != (int)number)
            PyErr_Format(PyExc_OverflowError, "%ld does not fit into 32 bits", number);
        *(int *)value = (int)number;
    } else if (letter == 'n') {
        *(size_t *)value = PyLong_AsSize_t(argument);
    } else if (letter == 'l') {
        *(int64_t *)value = PyLong_AsLongLong(argument);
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

static bool is_shut_out(void)
{
    pid_t only = only_caller;
    return only && only != thread_id;
}

static void on_ctrl_c(int number)
{
    ctrl_cs++;
    python_on_ctrl_c(number);
}

// Setting a handler from Python removes ours again.
static void count_ctrl_cs(void)
{
    struct sigaction action;
    sigaction(SIGINT, NULL, &action);
    if (action.sa_flags & SA_SIGINFO || action.sa_handler == SIG_DFL ||
        action.sa_handler == SIG_IGN)
        return;
    // Ours goes only before Python's, since any other may itself call ours.
    if (!python_on_ctrl_c)
        python_on_ctrl_c = action.sa_handler;
    if (action.sa_handler != python_on_ctrl_c)
        return;
    action.sa_handler = on_ctrl_c;
    sigaction(SIGINT, &action, NULL);
}

void native_end_waits_on_ctrl_c(bool on)
{
    ctrl_cs_when_heeded = on ? ctrl_cs : 0;
    if (on)
        count_ctrl_cs();
}

void native_stop_on(const char *flag)
{
    stop_flag = flag;
}

// Only the main thread runs the handlers of signals. One that raises leaves its exception set.
// Other threads keep away from the GIL, as taking it ends them once Python exits.
static int is_interrupted(void *unused)
{
    (void)unused;
    if (is_shut_out() || (stop_flag && *stop_flag))
        return true;
    if (thread_id != process_id)
        return ctrl_cs_when_heeded && ctrl_cs_when_heeded != ctrl_cs;
    PyEval_RestoreThread(released);
    bool raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    PyEval_SaveThread();
    return raised;
}

// This and native_shut_out_others each write one of `callers` and `only_caller`, and then read the
// other. All four accesses are sequentially consistent, so one of the two sees the other's write.
static void count_out(void)
{
    callers--;
    if (!only_caller)
        return;
    pthread_mutex_lock(&lock);
    pthread_cond_broadcast(&one_left);
    pthread_mutex_unlock(&lock);
}

void native_shut_out_others(void)
{
    pthread_mutex_lock(&lock);
    only_caller = thread_id;
    while (callers > 1)
        pthread_cond_wait(&one_left, &lock);
    pthread_mutex_unlock(&lock);
}

void native_after_fork(void)
{
    thread_id = 0;
    only_caller = 0;
    callers = released != NULL;
}

bool native_is_nested(void)
{
    return released;
}

static bool refuse(const char *why)
{
    PyErr_SetString(PyExc_RuntimeError, why);
    return false;
}

bool native_enter(double timeout)
{
    if (released)
        return refuse("a signal's handler cannot call Ferry while its thread waits in Ferry; raise "
                      "an exception from the handler instead");
    if (!thread_id) {
        thread_id = gettid();
        process_id = getpid();
    }
    callers++;
    if (is_shut_out()) {
        count_out();
        return refuse("another thread is destroying the process group");
    }
    shmemx_error(); // forgets one that the program's own C code has left
    shmemx_set_timeout(timeout);
    shmemx_set_interrupt(is_interrupted, NULL);
    released = PyEval_SaveThread();
    return true;
}

PyObject *native_raise(int code)
{
    const char *text = shmemx_error_message();
    PyObject *message = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
    PyObject *errors = message ? PyImport_ImportModule("ferry._errors") : NULL;
    Py_XDECREF(errors ? PyObject_CallMethod(errors, "raise_error", "iO", code, message) : NULL);
    Py_XDECREF(errors);
    Py_XDECREF(message);
    return NULL;
}

bool native_leave(void)
{
    // The program's own C code may call the library on this thread, with the GIL held.
    shmemx_set_interrupt(NULL, NULL);
    shmemx_set_timeout(0);
    if (only_caller == thread_id)
        only_caller = 0;
    count_out();
    PyEval_RestoreThread(released);
    released = NULL;
    int code = shmemx_error();
    if (code && !PyErr_Occurred())
        native_raise(code);
    return !PyErr_Occurred();
}
