// The entry points that start and end the library, such as shmem_init, and the queries about the
// job. They run on the program's thread, and src/runtime does the work.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/context.h"
#include "base/global_exit.h"
#include "base/runtime_state.h"
#include "boot/boot.h"
#include "gpu/runtime.h"
#include "heap/static_data.h"
#include "runtime/runtime.h"

#define DEVICE_FLAGS (SHMEM_DEVICE_HOST_INIT | SHMEM_DEVICE_KERNEL_INIT)

// Every call is safe from any thread, so the level only repeats the highest that was asked for.
static _Atomic int thread_support = SHMEM_THREAD_MULTIPLE;

static void start(const char *call, int requested)
{
    int before = runtime_pes ? thread_support : SHMEM_THREAD_SINGLE;
    runtime_start(call);
    int flags = before & DEVICE_FLAGS;
    if ((requested & DEVICE_FLAGS) && !gpu_runtime_try_start(call))
        flags |= requested & DEVICE_FLAGS;
    int level = requested & ~DEVICE_FLAGS, level_before = before & ~DEVICE_FLAGS;
    thread_support = flags | (level > level_before ? level : level_before);
}

static void stop(const char *call)
{
    runtime_require(call);
    // The barrier completes only the default context.
    contexts_quiet_all(call);
    runtime_stop(call);
    if (!runtime_pes)
        thread_support = SHMEM_THREAD_MULTIPLE;
}

ENTRY(void, shmem_init, void)
{
    start(__func__, SHMEM_THREAD_MULTIPLE);
}

ENTRY(int, shmem_init_thread, int requested, int *provided)
{
    if ((unsigned)(requested & ~DEVICE_FLAGS) > SHMEM_THREAD_MULTIPLE)
        fatal(__func__, "%d is not a thread level; pass one of SHMEM_THREAD_*", requested);
    start(__func__, requested);
    if (provided)
        *provided = thread_support;
    return 0;
}

ENTRY(void, shmem_finalize, void)
{
    if (!runtime_is_detached())
        stop(__func__);
}

// The process that start_pes has to finalize: not a child that inherits the exit handler.
static pid_t implicit_owner;

// A PE that fails must not wait for the others, which may be waiting for it.
static void finalize_at_exit(int status, void *unused)
{
    (void)unused;
    while (status == 0 && runtime_pes && getpid() == implicit_owner)
        stop("exit");
}

ENTRY(void, start_pes, int npes)
{
    (void)npes;
    if (implicit_owner && runtime_pes)
        return;
    start(__func__, SHMEM_THREAD_MULTIPLE);
    implicit_owner = getpid();
    // After the start, so that it runs before the exit handlers of the libraries that Ferry uses.
    if (on_exit(finalize_at_exit, NULL) != 0)
        fatal(__func__, "cannot register the finalization at exit");
}

ENTRY(void, shmem_global_exit, int status)
{
    global_exit(status);
}

ENTRY(void, shmem_query_initialized, int *initialized)
{
    require_pointer(__func__, "initialized", initialized);
    *initialized = __atomic_load_n(&runtime_pes, __ATOMIC_RELAXED) != 0;
}

ENTRY(void, shmem_query_thread, int *provided)
{
    require_pointer(__func__, "provided", provided);
    *provided = thread_support;
}

// A forked child or an exit handler may still ask for the PE's number.
static const struct job *require_job(const char *call)
{
    if (unlikely(!runtime_pes) && !runtime_is_detached())
        runtime_require(call);
    return &job;
}

ENTRY(int, shmem_my_pe, void)
{
    return require_job(__func__)->pe;
}

ENTRY(int, shmem_n_pes, void)
{
    return require_job(__func__)->n_pes;
}

ENTRY(int, _my_pe, void)
{
    return require_job(__func__)->pe;
}

ENTRY(int, _num_pes, void)
{
    return require_job(__func__)->n_pes;
}

ENTRY(int, shmem_pe_accessible, int pe)
{
    runtime_require(__func__);
    // The standard asks whether all symmetric data is in reach, the variables too.
    return (unsigned)pe < runtime_pes && (pe == job.pe || static_data_is_symmetric());
}

ENTRY(void, shmem_info_get_version, int *major, int *minor)
{
    require_pointer(__func__, "major", major);
    require_pointer(__func__, "minor", minor);
    *major = SHMEM_MAJOR_VERSION;
    *minor = SHMEM_MINOR_VERSION;
}

ENTRY(void, shmem_info_get_name, char *name)
{
    require_pointer(__func__, "name", name);
    snprintf(name, SHMEM_MAX_NAME_LEN, "%s", SHMEM_VENDOR_STRING);
}

// The standard makes this do nothing: it is there for a profiler to replace.
ENTRY(void, shmem_pcontrol, int level, ...)
{
    (void)level;
}
