// --check: tests and times every pair of PEs, and has PE 0 name those that fail.
#include "check.h"

#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "info.h"
#include "links.h"
#include "medium.h"
#include "report.h"

static struct pe_result own;
static bool *has_failed; // by peer

bool peer_has_failed(int peer)
{
    return has_failed[peer];
}

void fail_peer(int peer, const char *cause)
{
    if (has_failed[peer])
        return;
    has_failed[peer] = true;
    if (own.failures < MAX_NAMED)
        own.peers[own.failures] = peer;
    if (own.failures < MAX_CAUSES)
        snprintf(own.causes[own.failures], sizeof own.causes[0], "%s", cause);
    own.failures++;
}

// Tests the node peers' heaps, which only a running library maps.
static void probe_heaps(void)
{
    int *marks = shmem_calloc((size_t)job.n_pes + 1, sizeof *marks);
    if (!marks)
        end_job(EXIT_FAILURE);
    for (int i = 0; i < job.n_local; i++) {
        int peer = job.local_pes[i];
        shmem_int_p(&marks[job.pe], peer + 1, peer);
        shmem_quiet();
        if (shmem_int_atomic_fetch(&marks[job.pe], peer) != peer + 1)
            fail_peer(peer, "what was written to its heap came back changed");
    }
    shmem_free(marks);
}

static void report_failure(const struct pe_result *all, int pe, int index)
{
    int peer = all[pe].peers[index];
    char title[200];
    snprintf(title, sizeof title, "PE %d (%s) -> PE %d (%s)", pe, all[pe].host, peer,
             all[peer].host);
    report_group(NULL);
    report_text("pair", title);
    if (report_is_json()) {
        report_number("from", (unsigned)pe);
        report_number("to", (unsigned)peer);
    }
    report_text("cause", index < MAX_CAUSES ? all[pe].causes[index] : NULL);
    report_close();
}

static bool report_results(const struct pe_result *all, const char *transport)
{
    unsigned long long failures = 0;
    for (int pe = 0; pe < job.n_pes; pe++)
        failures += (unsigned)all[pe].failures;
    report_list("failures");
    for (int pe = 0; pe < job.n_pes; pe++)
        for (int i = 0; i < all[pe].failures && i < MAX_NAMED; i++)
            report_failure(all, pe, i);
    report_close();
    table_report_summary(all);
    report_group("check");
    report_number("pes", (unsigned)job.n_pes);
    report_number("nodes", (unsigned)job.n_nodes);
    report_text("transport", transport);
    report_number("ordered_pairs", (unsigned long long)job.n_pes * (unsigned)(job.n_pes - 1));
    report_number("failed", failures);
    report_close();
    return report_end();
}

// Collective.
static bool gather_results(const char *transport, const struct figures *incoming, bool json)
{
    gethostname(own.host, sizeof own.host - 1);
    own.has_core = job.own_cores > 0;
    struct pe_result *all = boot_gather(&own, sizeof own);
    if (job.pe == 0)
        report_begin(json);
    table_report_pairs(all, incoming);
    bool written = job.pe != 0 || report_results(all, transport);
    free(all);
    if (job.n_pes == 1)
        log_notice(TOOL, "this job has one PE and so no pairs; start it with a launcher, such as "
                         "`ferryrun -n 2 " TOOL " --check`");
    return boot_all(written && own.failures == 0);
}

bool check_pairs(bool json)
{
    boot_start(TOOL);
    has_failed = must_allocate((size_t)job.n_pes, sizeof *has_failed);
    node_medium_open();
    const char *transport = links_open();
    probe_links();
    struct figures *incoming = measure_pairs(&own);
    links_close();
    node_medium_close();

    // With a broken link, the library could not even pass a barrier.
    bool library_can_start = boot_all(own.failures == 0);
    if (library_can_start) {
        boot_stop();
        shmem_init();
        probe_heaps();
    }
    bool passed = gather_results(transport, incoming, json);
    (library_can_start ? shmem_finalize : boot_stop)();
    free(incoming);
    free(has_failed);
    return passed;
}
