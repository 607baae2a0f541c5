#include "boot/launcher.h"

#include <pmix.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"

static pmix_proc_t self;
static int job_size;
static atomic_bool connected;

static void check(const char *call, const char *step, pmix_status_t status)
{
    if (status != PMIX_SUCCESS)
        fatal(call, "%s failed: %s; another PE may have ended before it started Ferry", step,
              PMIx_Error_string(status));
}

// A launcher that is killed leaves its PEs running, so they have to leave by themselves.
static void on_lost_connection(size_t handler, pmix_status_t status, const pmix_proc_t *source,
                               pmix_info_t *info, size_t n_info, pmix_info_t *results,
                               size_t n_results, pmix_event_notification_cbfunc_fn_t done,
                               void *argument)
{
    (void)handler, (void)status, (void)source, (void)info, (void)n_info, (void)results,
        (void)n_results;
    if (atomic_exchange(&connected, false))
        fatal(NULL, "the launcher has died, so the job ends");
    if (done)
        done(PMIX_SUCCESS, NULL, 0, NULL, NULL, argument);
}

// PMIx's thread inherits the mask, which keeps the program's signal handlers off it.
static pmix_status_t initialize(void)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pmix_status_t status = PMIx_Init(&self, NULL, 0);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return status;
}

static pmix_value_t *get(const char *call, pmix_rank_t rank, const char *key)
{
    pmix_proc_t owner = self;
    owner.rank = rank;
    pmix_value_t *value = NULL;
    check(call, "PMIx_Get", PMIx_Get(&owner, key, NULL, 0, &value));
    return value;
}

static void release(pmix_value_t *value)
{
    PMIX_VALUE_RELEASE(value);
}

bool launcher_connect(const char *call, int *pe, int *n_pes)
{
    if (!getenv("PMIX_NAMESPACE"))
        return false;
    pmix_status_t status = initialize();
    if (status != PMIX_SUCCESS)
        fatal(call,
              "cannot reach the launcher's PMIx server: %s; to run as one PE, unset "
              "PMIX_NAMESPACE",
              PMIx_Error_string(status));
    connected = true;
    pmix_status_t lost = PMIX_ERR_LOST_CONNECTION;
    PMIx_Register_event_handler(&lost, 1, NULL, 0, on_lost_connection, NULL, NULL);

    pmix_value_t *size = get(call, PMIX_RANK_WILDCARD, PMIX_JOB_SIZE);
    *n_pes = job_size = (int)size->data.uint32;
    *pe = (int)self.rank;
    release(size);
    return true;
}

static void publish(const char *call, const char *key, void *bytes, size_t size)
{
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {bytes, size}};
    check(call, "PMIx_Put", PMIx_Put(PMIX_GLOBAL, key, &value));
    check(call, "PMIx_Commit", PMIx_Commit());
}

static void fence(const char *call)
{
    pmix_info_t collect = {.key = PMIX_COLLECT_DATA,
                           .value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_proc_t everyone = self;
    everyone.rank = PMIX_RANK_WILDCARD;
    check(call, "PMIx_Fence", PMIx_Fence(&everyone, 1, &collect, 1));
}

static void fetch(const char *call, int pe, const char *key, void *bytes, size_t size)
{
    pmix_value_t *value = get(call, (pmix_rank_t)pe, key);
    if (value->type != PMIX_BYTE_OBJECT || value->data.bo.size != size)
        fatal(call, "PE %d runs another version of Ferry; use one build on every PE", pe);
    memcpy(bytes, value->data.bo.bytes, size);
    release(value);
}

bool launcher_all_same(const char *call, struct key mine)
{
    publish(call, "ferry.machine", &mine, sizeof mine);
    fence(call);
    for (int pe = 1; self.rank == 0 && pe < job_size; pe++) {
        struct key theirs;
        fetch(call, pe, "ferry.machine", &theirs, sizeof theirs);
        if (memcmp(&mine, &theirs, sizeof mine) != 0)
            return false;
    }
    return true;
}

void launcher_broadcast(const char *call, void *bytes, size_t size)
{
    if (self.rank == 0)
        publish(call, "ferry.id", bytes, size);
    fence(call);
    if (self.rank != 0)
        fetch(call, 0, "ferry.id", bytes, size);
}

void launcher_disconnect(void)
{
    if (atomic_exchange(&connected, false))
        PMIx_Finalize(NULL, 0);
}

void launcher_end_job(int status, bool kill_others)
{
    if (!atomic_exchange(&connected, false))
        return;
    if (status == 0) {
        // Launchers count an exit without this as a failure. MPI may hold a reference of its own.
        while (PMIx_Initialized() && PMIx_Finalize(NULL, 0) == PMIX_SUCCESS)
            continue;
    } else if (kill_others) {
        PMIx_Abort(status, "Ferry ended the job", NULL, 0);
    }
}
