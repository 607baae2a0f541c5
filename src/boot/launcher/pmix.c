#include "boot/launcher.h"

#include <fcntl.h>
#include <pmix.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <sys/stat.h>

#include "base/failure.h"
#include "base/foreign_leaks.h"
#include "base/futex.h"
#include "base/global_exit.h"
#include "base/library.h"
#include "base/log.h"
#include "base/settings.h"
#include "boot/wait.h"

// Every libpmix.so.2 has these, so Ferry runs with whichever one a cluster has.
#define FUNCTIONS(X)                                                                               \
    X(Abort)                                                                                       \
    X(Commit)                                                                                      \
    X(Error_string)                                                                                \
    X(Fence_nb)                                                                                    \
    X(Finalize)                                                                                    \
    X(Get)                                                                                         \
    X(Init)                                                                                        \
    X(Initialized)                                                                                 \
    X(Put)                                                                                         \
    X(Register_event_handler)

static struct {
#define POINTER(function) __typeof__(PMIx_##function) *(function);
    FUNCTIONS(POINTER)
} pmix;
static char why_not_loaded[512];

static pmix_proc_t self;
static int job_size;
static atomic_bool connected;
static _Atomic pid_t callback_thread;
static pmix_key_t exchange_key;
static bool fence_is_open; // an exchange has begun it, and has yet to see it end
static pmix_status_t fence_status;
static _Atomic uint32_t fence_is_over; // a futex; end_fence sets it after fence_status

static void load(void)
{
#define SYMBOL(function) {.name = "PMIx_" #function, .pointer = &pmix.function},
    static const struct library_symbol symbols[] = {FUNCTIONS(SYMBOL)};
    static const struct library library = {.file = LAUNCHER_LIBRARY,
                                           .package = "PMIx (libpmix2)",
                                           .is_global = true,
                                           .symbols = symbols,
                                           .count = COUNT_OF(symbols)};
    library_load(&library, why_not_loaded, sizeof(why_not_loaded));
}

const char *launcher_why_absent(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return *why_not_loaded ? why_not_loaded : NULL;
}

static const char *likely_cause(pmix_status_t status)
{
    if (status == PMIX_ERR_UNREACH)
        return "the launcher has died";
    if (status == PMIX_ERR_TIMEOUT)
        return "the launcher gave up waiting for the other PEs; if they are slow to start, under "
               "Slurm raise SLURM_PMIX_TIMEOUT, which is in seconds";
    return "another PE may have ended before it started Ferry";
}

static bool check(const char *call, const char *step, pmix_status_t status)
{
    if (status != PMIX_SUCCESS)
        job_fail(STATUS_PEER_LOST, call, "%s failed: %s; %s", step, pmix.Error_string(status),
                 likely_cause(status));
    return status == PMIX_SUCCESS;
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
        job_fail(STATUS_PEER_LOST, NULL, "the launcher has died, so the job ends");
    if (done)
        done(PMIX_SUCCESS, NULL, 0, NULL, NULL, argument);
}

// The library that is loaded decides the code, whichever headers this was built with. Each code is
// registered alone, as such a handler runs before those for several codes, or for all.
static void watch_connection(void)
{
    pmix_status_t codes[] = {
        -61, // PMIX_ERR_LOST_CONNECTION, from PMIx 4 on
        -101 // PMIX_ERR_LOST_CONNECTION_TO_SERVER, before it
    };
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        pmix.Register_event_handler(&codes[i], 1, NULL, 0, on_lost_connection, NULL, NULL);
}

// PMIx leaves its socket open across exec, where the program's children would hold it.
static void close_new_sockets_on_exec(const bool was_open[FD_SETSIZE])
{
    struct stat status;
    for (int descriptor = 0; descriptor < FD_SETSIZE; descriptor++)
        if (!was_open[descriptor] && fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode))
            fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

// PMIx's thread inherits the mask, which keeps the program's signal handlers off it.
static pmix_status_t initialize(void)
{
    bool was_open[FD_SETSIZE];
    for (int descriptor = 0; descriptor < FD_SETSIZE; descriptor++)
        was_open[descriptor] = fcntl(descriptor, F_GETFD) >= 0;
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    foreign_leaks_begin();
    pmix_status_t status = pmix.Init(&self, NULL, 0);
    foreign_leaks_end();
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    close_new_sockets_on_exec(was_open);
    return status;
}

static pmix_value_t *get(const char *call, pmix_rank_t rank, const char *key)
{
    pmix_proc_t owner = self;
    owner.rank = rank;
    pmix_value_t *value = NULL;
    return check(call, "PMIx_Get", pmix.Get(&owner, key, NULL, 0, &value)) ? value : NULL;
}

// For a number or a byte object. PMIX_VALUE_RELEASE calls functions that older libraries lack.
static void release(pmix_value_t *value)
{
    if (value->type == PMIX_BYTE_OBJECT)
        free(value->data.bo.bytes);
    free(value);
}

static void connect_once(const char *call)
{
    if (connected)
        return;
    if (launcher_why_absent()) {
        job_fail(STATUS_SYSTEM, call,
                 "cannot start under this launcher: %s, use ferryrun, or set FERRY_UNIQUE_ID",
                 launcher_why_absent());
        return;
    }
    pmix_status_t status = initialize();
    if (status != PMIX_SUCCESS)
        job_fail(
            STATUS_SYSTEM, call,
            "cannot reach the launcher's PMIx server: %s; a container needs the host's network "
            "and user ID, and its PMIX_ variables; to run as one PE, unset PMIX_NAMESPACE",
            pmix.Error_string(status));
    connected = status == PMIX_SUCCESS;
    if (connected)
        watch_connection();
}

void launcher_connect(const char *call, int *pe, int *n_pes)
{
    connect_once(call);
    pmix_value_t *size = connected ? get(call, PMIX_RANK_WILDCARD, PMIX_JOB_SIZE) : NULL;
    if (!size)
        return;
    *n_pes = job_size = (int)size->data.uint32;
    *pe = (int)self.rank;
    release(size);
}

// PEs can come back from another job. PMIx would give them the value that it has cached for a key,
// so each exchange has a new one.
static void name_next_exchange(void)
{
    static unsigned exchanges;
    snprintf(exchange_key, sizeof exchange_key, "ferry.%u", exchanges++);
}

static bool publish(const char *call, void *bytes, size_t size)
{
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {bytes, size}};
    return check(call, "PMIx_Put", pmix.Put(PMIX_GLOBAL, exchange_key, &value)) &&
           check(call, "PMIx_Commit", pmix.Commit());
}

static void end_fence(pmix_status_t status, void *unused)
{
    (void)unused;
    callback_thread = gettid();
    fence_status = status;
    fence_is_over = true;
    futex_wake(&fence_is_over, 1);
}

// Returns false if the deadline passes first.
static bool sleep_in_fence(uint64_t deadline)
{
    while (!fence_is_over && boot_wait_goes_on()) {
        if (!awake_next_sleep(deadline))
            return false;
        futex_sleep(&fence_is_over, false, awake_next_sleep(boot_wait_next_check(deadline)));
    }
    return true;
}

// PMIx does not tell who is missing. That may be PE 0, so the last PE warns too.
static void await_fence(const char *call)
{
    static const char awaited[] = "the launcher's other processes to make this call";
    bool warns = self.rank == 0 || (int)self.rank == job_size - 1;
    uint64_t limit =
        start_up_limit(settings.timeout > 0 ? settings.timeout : warns * settings.warn_after);
    double seconds = (double)limit / (double)SECOND;
    boot_wait_begin();
    if (!sleep_in_fence(deadline_after(limit))) {
        if (settings.timeout > 0)
            job_fail(STATUS_TIMEOUT, call, "waited %.1f s for %s; FERRY_TIMEOUT ends the job",
                     seconds, awaited);
        else
            log_notice(call, "has waited %.0f s for %s; set FERRY_TIMEOUT to end a job that hangs",
                       seconds, awaited);
        sleep_in_fence(NO_DEADLINE);
    }
    boot_give_up(call, awaited);
}

static bool begin_fence(const char *call)
{
    static const pmix_info_t collect = {.key = PMIX_COLLECT_DATA,
                                        .value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_proc_t everyone = self;
    everyone.rank = PMIX_RANK_WILDCARD;
    fence_is_over = false;
    pmix_status_t status = pmix.Fence_nb(&everyone, 1, &collect, 1, end_fence, NULL);
    return status != PMIX_OPERATION_SUCCEEDED && check(call, "PMIx_Fence", status);
}

// Publishes `bytes`, unless NULL, and waits for every PE. PMIx cannot cancel a fence, so one that
// was given up on is taken up again.
static void exchange(const char *call, void *bytes, size_t size)
{
    if (!fence_is_open) {
        name_next_exchange();
        fence_is_open = (!bytes || publish(call, bytes, size)) && begin_fence(call);
    }
    if (!fence_is_open)
        return;
    await_fence(call);
    fence_is_open = job_has_failed();
    if (!fence_is_open)
        check(call, "PMIx_Fence", fence_status);
}

static void fetch(const char *call, int pe, void *bytes, size_t size)
{
    pmix_value_t *value = job_has_failed() ? NULL : get(call, (pmix_rank_t)pe, exchange_key);
    if (!value)
        return;
    if (value->type != PMIX_BYTE_OBJECT || value->data.bo.size != size)
        job_fail(STATUS_INVALID, call,
                 "PE %d runs another version of Ferry; use one build on every PE", pe);
    else
        memcpy(bytes, value->data.bo.bytes, size);
    release(value);
}

bool launcher_all_same(const char *call, struct key mine)
{
    exchange(call, &mine, sizeof mine);
    for (int pe = 1; self.rank == 0 && pe < job_size; pe++) {
        struct key theirs = mine;
        fetch(call, pe, &theirs, sizeof theirs);
        if (memcmp(&mine, &theirs, sizeof mine) != 0)
            return false;
    }
    return true;
}

bool launcher_broadcast(const char *call, void *bytes, size_t size)
{
    exchange(call, self.rank == 0 ? bytes : NULL, size);
    if (self.rank != 0)
        fetch(call, 0, bytes, size);
    return !fence_is_open;
}

pid_t launcher_thread(void)
{
    return callback_thread;
}

void launcher_disconnect(void)
{
    if (atomic_exchange(&connected, false))
        pmix.Finalize(NULL, 0);
}

void launcher_end_job(int status, bool kill_others)
{
    if (!atomic_exchange(&connected, false))
        return;
    if (status == 0 || (!kill_others && global_exit_runs_here())) {
        // Launchers count an exit without this as a crash, and Slurm then kills the step. MPI may
        // hold a reference of its own.
        while (pmix.Initialized() && pmix.Finalize(NULL, 0) == PMIX_SUCCESS)
            continue;
    } else if (kill_others) {
        pmix.Abort(status, "Ferry ended the job", NULL, 0);
    }
}
