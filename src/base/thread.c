#include "base/thread.h"

#include <assert.h>
#include <signal.h>
#include <string.h>

#include "base/failure.h"
#include "base/thread_stack.h"

int thread_try_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    assert(strlen(name) < 16);
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    // A fault that is blocked kills the process without running a debugger's or sanitizer's
    // handler.
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    int error = thread_create(thread, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!error)
        pthread_setname_np(*thread, name);
    return error;
}

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    int error = thread_try_start(&thread, name, run, argument);
    if (error)
        job_fail(STATUS_SYSTEM, NULL, "cannot start the thread %s: %s; raise `ulimit -u`", name,
                 strerror(error));
    return error ? 0 : thread;
}

void thread_join(pthread_t thread)
{
    if (thread)
        pthread_join(thread, NULL);
}
