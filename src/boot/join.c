#include "boot/join.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/parse.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "boot/interfaces.h"
#include "boot/launcher.h"
#include "boot/layout.h"
#include "boot/lifeline.h"
#include "boot/rendezvous.h"
#include "boot/tree.h"

struct membership {
    int pe;
    int n_pes; // 0 for none
    char id[UNIQUE_ID_BYTES];
    bool host_is_up;
    bool from_launcher;
};

// The variables in which launchers give a process its number and the job's size, by precedence.
static const struct {
    const char *rank;
    const char *size;
} numberings[] = {{"FERRY_RANK", "FERRY_SIZE"},
                  {"RANK", "WORLD_SIZE"},
                  {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                  {"PMI_RANK", "PMI_SIZE"},
                  {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};

static struct membership current;
static struct membership requested;
static struct key current_key;
static atomic_bool tree_is_whole;

// The newest ID made in this process, and the gate that it names.
static char created_id[UNIQUE_ID_BYTES];
static struct gate *created_gate;

static long read_number(const char *call, const char *name, long min, long max)
{
    const char *text = getenv(name);
    long number = 0;
    if (!text)
        fatal(call, "FERRY_UNIQUE_ID is set but %s is not; give each PE FERRY_RANK and FERRY_SIZE",
              name);
    if (!parse_integer(text, min, max, &number))
        fatal(call, "%s is \"%s\", which is not valid; it takes %ld to %ld", name, text, min, max);
    return number;
}

static void read_environment(const char *call, struct membership *membership)
{
    struct unique_id id;
    const char *fault = unique_id_parse(settings.unique_id, &id);
    if (fault)
        fatal(call, "FERRY_UNIQUE_ID is not valid: %s; it takes SECRET or SECRET@HOST:PORT", fault);
    snprintf(membership->id, sizeof membership->id, "%s", settings.unique_id);

    size_t i = 0;
    while (i < COUNT_OF(numberings) && !getenv(numberings[i].rank))
        i++;
    i %= COUNT_OF(numberings);
    membership->n_pes = (int)read_number(call, numberings[i].size, 1, JOB_MAX_PES);
    membership->pe = (int)read_number(call, numberings[i].rank, 0, membership->n_pes - 1);
}

static bool counts_several(const char *name)
{
    const char *text = getenv(name);
    long count = 0;
    return text && parse_integer(text, 2, JOB_MAX_PES, &count);
}

// Without these, a job of N PEs would quietly run as N jobs of one.
static void check_really_alone(const char *call)
{
    if (counts_several("FERRY_SIZE"))
        fatal(call, "FERRY_SIZE is set but FERRY_UNIQUE_ID is not; give every PE the same one");
    if (counts_several("SLURM_STEP_NUM_TASKS"))
        fatal(
            call,
            "srun started these tasks without PMIx; use `srun --mpi=pmix`, or set FERRY_UNIQUE_ID");
    if (counts_several("PMI_SIZE") || counts_several("OMPI_COMM_WORLD_SIZE"))
        fatal(call, "this launcher does not offer PMIx; use ferryrun, or set FERRY_UNIQUE_ID");
    if (counts_several("WORLD_SIZE"))
        log_notice(call,
                   "running as a job of one PE although WORLD_SIZE is %s; set FERRY_UNIQUE_ID "
                   "to join the other processes",
                   getenv("WORLD_SIZE"));
}

static struct membership find_membership(const char *call)
{
    struct membership found = {.n_pes = 1};
    if (settings.unique_id)
        read_environment(call, &found);
    else if (launcher_connect(call, &found.pe, &found.n_pes))
        found.from_launcher = found.host_is_up = true;
    else
        check_really_alone(call);
    return found;
}

static void create_id(const char *call, bool one_machine)
{
    gate_close(created_gate);
    created_gate = unique_id_create(call, one_machine, created_id);
}

static void spread_id_through_launcher(const char *call)
{
    bool one_machine = launcher_all_same(call, layout_machine());
    if (job.pe == 0) {
        create_id(call, one_machine);
        if (!one_machine && !strchr(created_id, '@'))
            interfaces_refuse(call);
        memcpy(current.id, created_id, sizeof current.id);
    }
    launcher_broadcast(call, current.id, sizeof current.id);
}

static void build_tree(const char *call)
{
    if (current.from_launcher)
        spread_id_through_launcher(call);
    struct unique_id id;
    unique_id_parse(current.id, &id); // whoever chose it has checked it
    current_key = id.key;
    bool made_here = created_gate && strcmp(current.id, created_id) == 0;
    if (made_here != (job.pe == 0) && current.host_is_up)
        fatal(call, "a unique ID serves one job, whose PE 0 has to be the process that made it");
    if (job.pe != 0) {
        rendezvous_join(call, &id, current.host_is_up);
        return;
    }
    struct gate *gate = made_here ? created_gate : unique_id_open(call, &id);
    if (made_here)
        created_gate = NULL;
    rendezvous_host(call, gate);
}

static void abort_job(int status, const char *cause)
{
    bool all_heard = lifeline_end_job(status, cause) && tree_is_whole;
    launcher_end_job(status, !all_heard && job.n_pes > 1);
}

static bool is_another_job(const struct membership *other)
{
    return other->n_pes != current.n_pes || other->pe != current.pe ||
           strcmp(other->id, current.id) != 0;
}

struct key join_job(const char *call)
{
    set_job_abort(abort_job);
    if (requested.n_pes ? is_another_job(&requested) : !current.n_pes) {
        tree_is_whole = false;
        tree_close();
        lifeline_close();
        current = requested.n_pes ? requested : find_membership(call);
        random_fill(&current_key, sizeof current_key);
    }
    requested.n_pes = 0;
    job.pe = current.pe;
    job.n_pes = current.n_pes;
    log_set_pe(job.pe);
    if (job.n_pes > JOB_MAX_PES)
        fatal(call, "the job has %d PEs, and the most is %d", job.n_pes, JOB_MAX_PES);
    if (job.n_pes == 1)
        return current_key;

    // Under a launcher all PEs write to one terminal, where once is enough.
    lifeline_watch(!current.from_launcher);
    if (!tree_is_whole) {
        build_tree(call);
        boot_barrier();
        tree_is_whole = true;
    }
    return current_key;
}

void join_forget(void)
{
    set_job_abort(NULL);
    tree_close();
    lifeline_close();
}

void boot_create_unique_id(const char *call, char id[BOOT_UNIQUE_ID_BYTES])
{
    _Static_assert(BOOT_UNIQUE_ID_BYTES == UNIQUE_ID_BYTES, "one size");
    create_id(call, false);
    memcpy(id, created_id, UNIQUE_ID_BYTES);
}

const char *boot_use_unique_id(const char *id, int pe, int n_pes)
{
    struct unique_id parsed;
    const char *fault = unique_id_parse(id, &parsed);
    if (fault)
        return fault;
    requested = (struct membership){.pe = pe, .n_pes = n_pes, .host_is_up = true};
    snprintf(requested.id, sizeof requested.id, "%s", id);
    return NULL;
}
