#include "boot/join.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/failure.h"
#include "base/log.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "boot/environment.h"
#include "boot/launcher.h"
#include "boot/layout.h"
#include "boot/monitor.h"
#include "boot/nesting.h"
#include "boot/rendezvous.h"
#include "boot/tree.h"
#include "socket/interfaces.h"

enum origin {
    FROM_ENVIRONMENT, // a unique ID, or nothing at all
    FROM_LAUNCHER,
    FROM_CALL
};

// Which job this process is in, and as which PE.
struct membership {
    int pe;
    int n_pes; // 0 for none
    char id[UNIQUE_ID_BYTES];
    enum origin origin;
};

static struct membership current;
static struct membership requested;
static struct key current_key;
static atomic_bool tree_is_whole;
static uint64_t last_identity; // the latest that the environment has named at a start

// The newest ID made in this process, and the listener that it names.
static char created_id[UNIQUE_ID_BYTES];
static struct listener *created_listener;

static void read_unique_id(const char *call, struct membership *membership)
{
    struct unique_id id;
    const char *fault = unique_id_parse(settings.unique_id, &id);
    if (fault)
        job_fail(STATUS_INVALID, call,
                 "FERRY_UNIQUE_ID is not valid: %s; it takes SECRET or SECRET@HOST:PORT", fault);
    snprintf(membership->id, sizeof membership->id, "%s", settings.unique_id);
    environment_read_rank(call, &membership->pe, &membership->n_pes);
}

static struct membership find_membership(const char *call)
{
    struct membership found = {.n_pes = 1, .origin = FROM_ENVIRONMENT};
    nesting_release();
    if (nesting_is_inherited(call)) {
        log_debug("a PE has started this program, so it runs as a job of its own");
        settings.trace = NULL; // the file is the outer job's
        return found;
    }
    nesting_require_free_rank(call);
    if (settings.unique_id) {
        read_unique_id(call, &found);
    } else if (environment_offers_pmix()) {
        launcher_connect(call, &found.pe, &found.n_pes);
        environment_require_pmix_size(call, found.n_pes);
        found.origin = FROM_LAUNCHER;
        return found;
    }
    if (found.n_pes == 1)
        environment_require_alone(call);
    return found;
}

static bool environment_names_new_identity(void)
{
    uint64_t identity = environment_identity();
    return identity && identity != last_identity;
}

// A start stays in the last one's job unless a call or the environment has since named another.
// A job of one has nothing to keep, so for that the environment is always read afresh.
static struct membership choose_membership(const char *call)
{
    bool keeps = current.n_pes > 1 || current.origin == FROM_CALL;
    struct membership chosen = requested;
    if (!requested.n_pes)
        chosen = keeps && !environment_names_new_identity() ? current : find_membership(call);
    if (job_has_failed())
        return current;
    if (environment_names_new_identity())
        last_identity = environment_identity();
    requested.n_pes = 0;
    return chosen;
}

static void close_created_listener(void)
{
    listener_close(created_listener);
    created_listener = NULL;
}

static void create_id(const char *call, bool one_machine)
{
    close_created_listener();
    created_listener = unique_id_create(call, one_machine, created_id);
}

// A start that has given up on the second exchange goes on with it at the next try.
static void spread_id_through_launcher(const char *call)
{
    static bool id_is_due;
    if (!id_is_due) {
        bool one_machine = launcher_all_same(call, layout_machine());
        if (job.pe == 0 && !job_has_failed())
            create_id(call, one_machine);
        if (job.pe == 0 && !one_machine && !strchr(created_id, '@'))
            interfaces_refuse(call);
    }
    if (job_has_failed())
        return;
    if (job.pe == 0)
        memcpy(current.id, created_id, sizeof current.id);
    id_is_due = !launcher_broadcast(call, current.id, sizeof current.id);
}

static bool id_was_made_here(void)
{
    return created_listener && strcmp(current.id, created_id) == 0;
}

// Gets the unique ID, and has all PEs meet at the address that it names.
static void build_tree(const char *call)
{
    bool root_is_up = current.origin != FROM_ENVIRONMENT;
    if (current.origin == FROM_LAUNCHER)
        spread_id_through_launcher(call);
    if (job_has_failed())
        return;
    struct unique_id id;
    unique_id_parse(current.id, &id); // whoever chose it has checked it
    current_key = id.key;
    bool made_here = id_was_made_here();
    if (made_here != (job.pe == 0) && root_is_up) {
        job_fail(STATUS_INVALID, call,
                 "a unique ID serves one job, whose PE 0 has to be the process that made it");
        return;
    }
    if (job.pe != 0) {
        rendezvous_join(call, &id, root_is_up);
        return;
    }
    struct listener *listener = made_here ? created_listener : unique_id_open(call, &id);
    if (made_here)
        created_listener = NULL;
    rendezvous_serve(call, listener);
}

// Once a PE has exited with an error, the launcher terminates the others. If one died of that, srun
// would report the signal and not the job's status.
static void protect_exit_status(void)
{
    signal(SIGTERM, SIG_IGN);
    monitor_exit_together();
}

// Tells the other PEs that the job ends. If the monitor cannot reach them all, the launcher kills
// them.
static void abort_job(int status, const char *cause)
{
    bool all_know = monitor_end_job(status, cause) && tree_is_whole;
    launcher_end_job(status, !all_know && job.n_pes > 1);
    if (all_know && current.origin == FROM_LAUNCHER)
        protect_exit_status();
}

static bool is_another_job(const struct membership *other)
{
    return other->n_pes != current.n_pes || other->pe != current.pe ||
           strcmp(other->id, current.id) != 0;
}

static void connect_to_peers(const char *call)
{
    // Under a launcher all PEs write to one terminal, so only the PE that fails prints its error.
    monitor_start(current.origin != FROM_LAUNCHER);
    if (tree_is_whole || job_has_failed())
        return;
    build_tree(call);
    boot_barrier();
    tree_is_whole = !job_has_failed();
}

static void close_sockets(void)
{
    tree_is_whole = false;
    tree_close();
    monitor_close();
}

struct key join_job(const char *call)
{
    set_job_abort(abort_job);
    struct membership chosen = choose_membership(call);
    if (job_has_failed())
        return current_key;
    if (is_another_job(&chosen)) {
        close_sockets();
        random_fill(&current_key, sizeof current_key);
    }
    current = chosen;
    job.pe = current.pe;
    job.n_pes = current.n_pes;
    log_set_pe(job.pe);
    if (job.n_pes > JOB_MAX_PES)
        job_fail(STATUS_INVALID, call, "the job has %d PEs, and the most is %d", job.n_pes,
                 JOB_MAX_PES);
    else if (job.n_pes > 1)
        connect_to_peers(call);
    else if (id_was_made_here())
        close_created_listener();
    // Only after the rendezvous, so that PE 0 is the one to find two processes of one rank, and
    // ends the whole job.
    if (!job_has_failed())
        nesting_hold(call, job.n_pes > 1);
    return current_key;
}

// No monitor tells of a PE that fails before it is in the tree. Only an ID from a call is sure to
// be used once, so that this cannot reach the other PEs' next try.
static void withdraw(const struct membership *from)
{
    struct unique_id id;
    if (from->origin != FROM_CALL || unique_id_parse(from->id, &id))
        return;
    if (from->pe != 0)
        rendezvous_withdraw(&id, from->pe);
    else if (strcmp(from->id, created_id) == 0)
        close_created_listener();
}

void join_leave(void)
{
    if (!job_has_failed())
        tree_exchange(EXCHANGE_STOP, NULL, 0, NULL);
    monitor_stop();
    if (!job_has_failed())
        return;
    if (requested.n_pes || !tree_is_whole)
        withdraw(requested.n_pes ? &requested : &current);
    close_sockets();
}

static enum status refuse_other_job(const char *call, const char *naming)
{
    return status_fail(
        STATUS_INVALID, call,
        "%s another job than the one that is running, in which this is PE %d of %d; finalize "
        "that one first",
        naming, job.pe, job.n_pes);
}

enum status join_check_same_environment(const char *call)
{
    if (environment_names_new_identity())
        return refuse_other_job(call, "FERRY_UNIQUE_ID, or the rank that goes with it, now names");
    return STATUS_OK;
}

enum status join_check_same_job(const char *call, const char *id, int pe, int n_pes)
{
    if (pe != job.pe || n_pes != job.n_pes)
        return refuse_other_job(call, "this call names");
    // Only a digest travels, as the ID is a secret.
    struct key own = key_derive(job.secret, id, strnlen(id, UNIQUE_ID_BYTES));
    if (!boot_all_same(&own, sizeof own))
        return job_has_failed() ? failure_status(call) : refuse_other_job(call, "this call names");
    if (strncmp(id, created_id, UNIQUE_ID_BYTES) == 0)
        close_created_listener();
    return STATUS_OK;
}

void join_forget(void)
{
    set_job_abort(NULL);
    nesting_release();
    close_sockets();
}

bool boot_create_unique_id(const char *call, char id[BOOT_UNIQUE_ID_BYTES])
{
    _Static_assert(BOOT_UNIQUE_ID_BYTES == UNIQUE_ID_BYTES, "one size");
    create_id(call, false);
    if (created_listener)
        memcpy(id, created_id, UNIQUE_ID_BYTES);
    return created_listener != NULL;
}

const char *boot_use_unique_id(const char *id, int pe, int n_pes)
{
    struct unique_id parsed;
    const char *fault = unique_id_parse(id, &parsed);
    if (fault)
        return fault;
    requested = (struct membership){.pe = pe, .n_pes = n_pes, .origin = FROM_CALL};
    snprintf(requested.id, sizeof requested.id, "%s", id);
    return NULL;
}
