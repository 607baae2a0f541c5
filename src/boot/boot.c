#include "boot/boot.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/awake.h"
#include "base/failure.h"
#include "base/global_exit.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/wait_limits.h"
#include "boot/join.h"
#include "boot/launcher.h"
#include "boot/layout.h"
#include "boot/same_config.h"
#include "boot/share.h"
#include "boot/topology.h"
#include "boot/tree.h"

struct job job;

static struct key job_key;
static bool running;
static bool forked;
static int exit_status;
static _Atomic uint64_t exchange_began;

void boot_allgather(const void *mine, size_t size, void *all)
{
    exchange_began = awake_now();
    tree_exchange(EXCHANGE_GATHER, mine, size, all);
    exchange_began = 0;
}

void boot_share_message(const struct node_message *mine, node_message_taker *take, void *argument)
{
    exchange_began = awake_now();
    share_message(mine, take, argument);
    exchange_began = 0;
}

int boot_descriptor_of_first(int mine)
{
    struct node_message message = {.count = 1, .descriptors = {mine}};
    exchange_began = awake_now();
    struct node_message first = {0};
    share_from(0, &message, &first);
    exchange_began = 0;
    if (job.local_rank == 0)
        return mine;
    return first.count ? first.descriptors[0] : -1;
}

struct descriptor_taking {
    descriptor_taker *take;
    void *argument;
};

static void take_descriptor(int pe, const struct node_message *message, void *argument)
{
    const struct descriptor_taking *taking = argument;
    taking->take(pe, message->count ? message->descriptors[0] : -1, taking->argument);
}

void boot_share_descriptor(int mine, descriptor_taker *take, void *argument)
{
    boot_share_message(&(struct node_message){.count = mine >= 0, .descriptors = {mine}},
                       take_descriptor, &(struct descriptor_taking){take, argument});
}

uint64_t boot_exchange_age(void)
{
    uint64_t began = exchange_began;
    return began ? awake_now() - began : 0;
}

void boot_barrier(void)
{
    boot_allgather(NULL, 0, NULL);
}

bool boot_all_same(const void *mine, size_t size)
{
    char *all = boot_gather(mine, size);
    bool same = !job_has_failed();
    for (size_t pe = 0; pe < (size_t)job.n_pes; pe++)
        same &= memcmp(all + pe * size, mine, size) == 0;
    free(all);
    return same;
}

bool boot_all(bool mine)
{
    return boot_all_same(&mine, sizeof mine) && mine;
}

static void learn_layout(const char *call)
{
    struct pe_location own = layout_own_location();
    struct pe_location *all = boot_gather(&own, sizeof own);
    layout_derive(all);
    if (!job_has_failed())
        layout_mention_single_cpu(call, all);
    free(all);
}

// Derives job.secret from the job's key and PE 0's random salt. Only the salt travels, and it is
// new at each start.
static void derive_secret(void)
{
    struct key salt;
    random_fill(&salt, sizeof salt);
    struct key *salts = boot_gather(&salt, sizeof salt);
    job.secret = key_derive(job_key, &salts[0], sizeof salt);
    free(salts);
}

static void print_banner(const char *call)
{
    settings_warn_of_unknown_names(call);
    if (settings.version || settings.info)
        printf("Ferry %s, OpenSHMEM 1.6\n", FERRY_VERSION);
    if (settings.info)
        settings_print(stdout);
    if (settings.version || settings.info)
        fflush(stdout);
}

static void remember_status(int status, void *unused)
{
    (void)unused;
    exit_status = status & 0xff;
}

// A child that kept the sockets open would hide its parent's death.
static void after_fork_in_child(void)
{
    forked = true;
    join_forget();
}

// A destructor runs after the program's own exit handlers, which may still finalize, and this one
// after the library's others.
__attribute__((destructor(101))) static void at_exit(void)
{
    if (forked || global_exit_after_handlers())
        return;
    // The ways of ending below give up on a slow reader, so flush first, however long that takes.
    if (running)
        fflush(stdout);
    if (running && exit_status && job.n_pes > 1 && !job_has_failed())
        fatal_with_status(exit_status, "exited with status %d without finalizing", exit_status);
    // The program's interrupt check may be gone, and the others may work on for any time.
    *wait_limits() = (struct wait_limits){0};
    // Other threads may still be using the layout, so it stays.
    if (running)
        join_leave();
    launcher_disconnect();
}

void boot_connect(const char *call)
{
    static bool has_hooks;
    static bool started_before;
    if (forked) {
        job_fail(STATUS_INVALID, call,
                 "a child that was forked from a PE cannot start Ferry; exec a program first");
        return;
    }
    if (!has_hooks) {
        on_exit(remember_status, NULL);
        pthread_atfork(NULL, NULL, after_fork_in_child);
    }
    has_hooks = true;
    job_key = join_job(call);
    running = true;
    if (job_has_failed())
        return;
    if (job.pe == 0 && !started_before)
        print_banner(call);
    started_before = true;
}

void boot_start(const char *call)
{
    if (!running)
        boot_connect(call);
    if (job_has_failed())
        return;
    require_same_config(call);
    learn_layout(call);
    derive_secret();
    share_start(call, job_key);
    log_debug("one of %d PEs, on node %d of %d and machine %d of %d, with %d of its %d CPUs "
              "and a share of %d cores",
              job.n_pes, job.node_of[job.pe], job.n_nodes, job.machine_of[job.pe], job.n_machines,
              job.own_cpus, job.machine_cpus, job.own_cores);
}

void boot_stop(void)
{
    if (!forked)
        join_leave();
    running = false;
    share_stop();
    layout_free();
    topology_forget();
}
