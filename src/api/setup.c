// The entry points that start and end the library, such as shmem_init, and the queries about the
// job. They run on the program's thread, and src/runtime does the work.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/context.h"
#include "base/failure.h"
#include "base/global_exit.h"
#include "base/runtime_state.h"
#include "boot/boot.h"
#include "gpu/runtime.h"
#include "heap/static_data.h"
#include "runtime/runtime.h"

#define DEVICE_FLAGS (SHMEM_DEVICE_HOST_INIT | SHMEM_DEVICE_KERNEL_INIT)

// Every call is safe from any thread, so the level only repeats the highest that was asked for.
static _Atomic int thread_support = SHMEM_THREAD_MULTIPLE;

// The job may go on without the GPU. If it has failed instead, the start is taken back.
static enum status start_gpu(const char *call, int *flags)
{
    enum status status = gpu_runtime_try_start(call);
    if (status)
        *flags = 0;
    if (!status || !job_has_failed())
        return STATUS_OK;
    runtime_stop(call);
    return status;
}

static enum status start(const char *call, int requested)
{
    int before = runtime_pes ? thread_support : SHMEM_THREAD_SINGLE;
    int flags = requested & DEVICE_FLAGS;
    enum status status = runtime_start(call);
    if (!status && flags)
        status = start_gpu(call, &flags);
    if (status)
        return status;
    int level = requested & ~DEVICE_FLAGS, level_before = before & ~DEVICE_FLAGS;
    thread_support =
        flags | (before & DEVICE_FLAGS) | (level > level_before ? level : level_before);
    return STATUS_OK;
}

// Only a failure that comes during the call is its error.
static enum status stop(const char *call)
{
    enum status status = runtime_check_open(call);
    if (status)
        return status;
    bool had_failed = job_has_failed();
    // The barrier completes only the default context.
    if (!had_failed)
        contexts_quiet_all(call);
    status = runtime_stop(call);
    if (!runtime_is_open())
        thread_support = SHMEM_THREAD_MULTIPLE;
    return had_failed ? STATUS_OK : status;
}

ENTRY(void, shmem_init, void)
{
    entry_result(start(__func__, SHMEM_THREAD_MULTIPLE));
}

ENTRY(int, shmem_init_thread, int requested, int *provided)
{
    if ((unsigned)(requested & ~DEVICE_FLAGS) > SHMEM_THREAD_MULTIPLE)
        return entry_fail(status_fail(STATUS_INVALID, __func__,
                                      "%d is not a thread level; pass one of SHMEM_THREAD_*",
                                      requested));
    enum status status = start(__func__, requested);
    if (!status && provided)
        *provided = thread_support;
    return entry_result(status);
}

ENTRY(void, shmem_finalize, void)
{
    if (!runtime_is_detached())
        entry_result(stop(__func__));
}

// The process that start_pes has to finalize: not a child that inherits the exit handler.
static pid_t implicit_owner;

// A PE that fails must not wait for the others, which may be waiting for it.
static void finalize_at_exit(int status, void *unused)
{
    (void)unused;
    while (status == 0 && runtime_pes && getpid() == implicit_owner)
        entry_result(stop("exit"));
}

ENTRY(void, start_pes, int npes)
{
    (void)npes;
    if (implicit_owner && runtime_pes)
        return;
    if (entry_result(start(__func__, SHMEM_THREAD_MULTIPLE)))
        return;
    implicit_owner = getpid();
    // After the start, so that it runs before the exit handlers of the libraries that Ferry uses.
    if (on_exit(finalize_at_exit, NULL) != 0)
        entry_fail(
            status_fail(STATUS_NO_MEMORY, __func__, "cannot register the finalization at exit"));
}

ENTRY(void, shmem_global_exit, int status)
{
    global_exit(status);
}

ENTRY(void, shmem_query_initialized, int *initialized)
{
    if (!entry_result(check_pointer(__func__, "initialized", initialized)))
        *initialized = runtime_is_open();
}

ENTRY(void, shmem_query_thread, int *provided)
{
    if (!entry_result(check_pointer(__func__, "provided", provided)))
        *provided = thread_support;
}

// A forked child or an exit handler may still ask for the PE's number.
static const struct job *find_job(const char *call)
{
    static const struct job none = {.pe = -1, .n_pes = -1};
    if (likely(runtime_pes) || runtime_is_detached())
        return &job;
    return entry_result(runtime_check_open(call)) ? &none : &job;
}

ENTRY(int, shmem_my_pe, void)
{
    return find_job(__func__)->pe;
}

ENTRY(int, shmem_n_pes, void)
{
    return find_job(__func__)->n_pes;
}

ENTRY(int, _my_pe, void)
{
    return find_job(__func__)->pe;
}

ENTRY(int, _num_pes, void)
{
    return find_job(__func__)->n_pes;
}

ENTRY(int, shmem_pe_accessible, int pe)
{
    if (entry_result(runtime_check(__func__)))
        return 0;
    // The standard asks whether all symmetric data is in reach, the variables too.
    return (unsigned)pe < runtime_pes && (pe == job.pe || static_data_is_symmetric());
}

ENTRY(void, shmem_info_get_version, int *major, int *minor)
{
    if (entry_result(check_pointer(__func__, "major", major)) ||
        entry_result(check_pointer(__func__, "minor", minor)))
        return;
    *major = SHMEM_MAJOR_VERSION;
    *minor = SHMEM_MINOR_VERSION;
}

ENTRY(void, shmem_info_get_name, char *name)
{
    if (!entry_result(check_pointer(__func__, "name", name)))
        snprintf(name, SHMEM_MAX_NAME_LEN, "%s", SHMEM_VENDOR_STRING);
}

// The standard makes this do nothing: it is there for a profiler to replace.
ENTRY(void, shmem_pcontrol, int level, ...)
{
    (void)level;
}
