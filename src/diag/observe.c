#include "diag/observe.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/failure.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/span.h"
#include "base/trace.h"
#include "boot/boot.h"
#include "diag/stats_report.h"
#include "proxy/shard.h"
#include "proxy/stats.h"

// Appends from several machines would mix on a shared file system, so each machine has a file.
static char trace_path[PATH_MAX];

static bool is_first_on_machine(void)
{
    int first = 0;
    while (job.machine_of[first] != job.machine_of[job.pe])
        first++;
    return first == job.pe;
}

static bool find_trace_path(char path[PATH_MAX])
{
    // The program may change its working folder before the file is finished.
    size_t length = 0;
    if (settings.trace[0] != '/' && getcwd(path, PATH_MAX - 1))
        length = (size_t)(stpcpy(path + strlen(path), "/") - path);
    int machine = job.machine_of[job.pe];
    return snprintf(path + length, PATH_MAX - length, machine ? "%s.%d" : "%s", settings.trace,
                    machine) < (int)(PATH_MAX - length);
}

static enum status refuse_trace(const char *call)
{
    return job_fail(STATUS_SYSTEM, call, "cannot write to %s, which FERRY_TRACE names: %s",
                    trace_path, strerror(errno));
}

static enum status start_trace(const char *call)
{
    static uint64_t origin;
    char path[PATH_MAX];
    if (!find_trace_path(path))
        return job_fail(STATUS_INVALID, call, "FERRY_TRACE is too long for a path");
    bool again = strcmp(path, trace_path) == 0; // this process last traced to the same file
    memcpy(trace_path, path, sizeof(path));
    if (is_first_on_machine() && !trace_create_file(trace_path, again))
        return refuse_trace(call);

    // This also keeps the others from the file until it is there.
    origin = again ? origin : clock_wall();
    uint64_t *origins = boot_gather(&origin, sizeof(origin));
    for (int pe = 0; pe < job.n_pes; pe++)
        origin = min_size(origin, origins[pe]);
    free(origins);

    if (job_has_failed())
        return failure_status(call);
    if (!trace_open(trace_path, job.pe, origin))
        return refuse_trace(call);
    trace_name_thread("host", 0);
    return STATUS_OK;
}

static void stop_trace(const char *call)
{
    trace_close();
    boot_barrier();
    // After a failure, other PEs may still be appending.
    if (!job_has_failed() && is_first_on_machine() && !trace_finish_file(trace_path))
        log_notice(call, "cannot finish the trace in %s: %s", trace_path, strerror(errno));
}

void observe_start(const char *call)
{
    if (settings.stats) {
        stats_start();
        stats_wrap_transport();
    }
    if (settings.trace)
        start_trace(call);
    spans_reconsider();
}

void observe_stop(const char *call)
{
    if (settings.stats && job_has_failed())
        stats_report_own();
    else if (settings.stats)
        stats_report_job();
    if (tracing)
        stop_trace(call);
    spans_reconsider();
}

void observe_exit(void)
{
    if (settings.stats)
        stats_report_own();
    trace_flush();
}

static enum stats_path path_to(struct symmetric at, int pe)
{
    if (at.segment->device)
        return STATS_HOST_GPU;
    if (symmetric_mapped(at, pe))
        return STATS_HOST_DIRECT;
    return is_on_node(pe) ? STATS_HOST_NODE : STATS_HOST_NETWORK;
}

void observe_access(const char *call, enum request_kind kind, int pe, struct symmetric at,
                    size_t bytes)
{
    if (settings.stats)
        stats_count(path_to(at, pe), kind, pe, bytes);
    if (tracing)
        trace_operation(call, pe, bytes);
}

struct symmetric observe_examine(const char *call, enum request_kind kind, int pe,
                                 const void *address, size_t length)
{
    struct symmetric at = symmetric_examine(call, address, length);
    if (at.segment)
        observe_access(call, kind, pe, at, length);
    return at;
}
