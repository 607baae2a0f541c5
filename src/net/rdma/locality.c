#include "net/rdma/locality.h"

#include <assert.h>
#include <glob.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "boot/boot.h"
#include "boot/topology.h"
#include "net/rdma/rdma.h"
#include "net/select.h"

#define PCI_TEXT 32

static char known_gpu[PCI_TEXT];

// The choice in force, which net_set_gpu compares with a GPU that is named later.
static struct {
    struct locality_nic nics[LOCALITY_MAX_NICS];
    int count;
    int first;
} choice;

void locality_find_pci(struct locality_nic *nic, const char *folder)
{
    char link[PATH_MAX];
    char target[PATH_MAX];
    snprintf(link, sizeof(link), "%s/device", folder);
    if (!realpath(link, target))
        return;
    const char *name = strrchr(target, '/') + 1;
    if (strchr(name, ':') && strlen(name) < sizeof(nic->pci))
        memcpy(nic->pci, name, strlen(name) + 1);
}

// Lists the nearest of the NICs that are farther than `beyond`, and returns how many there are.
static int nearest_beyond(const int *distances, int count, int beyond, int *nearest)
{
    int found = 0;
    for (int nic = 0; nic < count; nic++) {
        if (distances[nic] <= beyond || (found > 0 && distances[nic] > distances[nearest[0]]))
            continue;
        if (found > 0 && distances[nic] < distances[nearest[0]])
            found = 0;
        nearest[found++] = nic;
    }
    return found;
}

// Where a PE starts among `tied` NICs, if each starts `step` after the last. The PEs on one GPU may
// have consecutive ranks, or ranks that lie `gpus` apart. So whenever the starts and the GPUs have
// both come full circle, one start is skipped.
static int first_of(struct locality_share share, int step, int tied)
{
    int period = share.gpus;
    while (period * step % tied != 0)
        period += share.gpus;
    return (share.rank + (period ? share.rank / period : 0)) * step;
}

int locality_pick(const int *distances, int count, struct locality_share share, int *picked)
{
    assert(count > 0 && count <= LOCALITY_MAX_NICS && share.pes > 0);
    int nearest[LOCALITY_MAX_NICS];
    int tied = nearest_beyond(distances, count, INT_MIN, nearest);
    int fair = (int)min_size(max_size((size_t)(count / share.pes), 1), (size_t)tied);
    int wanted = (int)min_size((size_t)(share.wanted ? share.wanted : fair), RDMA_MAX_RAILS);
    int taken = 0;
    while (tied > 0) {
        // Each PE starts at a different one, since its first NIC carries the most.
        int start = first_of(share, wanted < tied ? wanted : 1, tied);
        for (int i = 0; i < tied && taken < wanted; i++)
            picked[taken++] = nearest[(start + i) % tied];
        tied = nearest_beyond(distances, count, distances[nearest[0]], nearest);
    }
    return taken;
}

static struct locality_share share_of_machine(int wanted)
{
    struct locality_share share = {.pes = job.n_pes > 0 ? job.machine_pes : 1, .wanted = wanted};
    for (int pe = 0; job.n_pes > 0 && pe < job.pe; pe++)
        share.rank += job.machine_of[pe] == job.machine_of[job.pe];
    return share;
}

long locality_likely_gpu(const char *visible, struct locality_share share)
{
    long gpu = share.rank;
    int listed = 0;
    for (char *end = NULL; visible && *visible; visible = end + (*end == ',')) {
        long index = strtol(visible, &end, 10);
        if (end == visible || index < 0)
            return share.rank;
        if (listed++ == share.rank)
            gpu = index;
    }
    // A list too short for all PEs is this PE's own, and no guide: Slurm numbers each task's GPUs
    // from 0.
    return listed >= share.pes ? gpu : share.rank;
}

// Programs choose their GPU after start-up, and nearly all take the one of their local rank.
static const char *guess_gpu(struct locality_share share, const glob_t *gpus)
{
    size_t index = (size_t)locality_likely_gpu(getenv("CUDA_VISIBLE_DEVICES"), share);
    return gpus->gl_pathc ? strrchr(gpus->gl_pathv[index % gpus->gl_pathc], '/') + 1 : NULL;
}

// The NUMA node that this PE runs on, if it is bound to at most half of the CPUs.
static int bound_numa_node(void)
{
    unsigned cpu;
    unsigned node;
    bool bound = job.n_pes > 0 && 2L * job.own_cpus <= sysconf(_SC_NPROCESSORS_ONLN);
    return bound && getcpu(&cpu, &node) == 0 ? (int)node : NUMA_UNKNOWN;
}

// `gpu` may be NULL.
static void measure(const char *gpu, int *distances)
{
    int node = bound_numa_node();
    for (int nic = 0; nic < choice.count; nic++) {
        const char *pci = choice.nics[nic].pci;
        distances[nic] = gpu ? (int)topology_distance(gpu, pci)
                             : node != NUMA_UNKNOWN && topology_numa_node(pci) != node;
        log_debug("%s is at distance %d from %s%s", choice.nics[nic].name, distances[nic],
                  gpu ? "GPU " : "this PE's CPUs", gpu ? gpu : "");
    }
}

int locality_choose(const struct locality_nic *nics, int count, int wanted, int *picked)
{
    assert(count > 0 && count <= LOCALITY_MAX_NICS);
    memcpy(choice.nics, nics, (size_t)count * sizeof(*nics));
    choice.count = count;
    struct locality_share share = share_of_machine(wanted);
    int distances[LOCALITY_MAX_NICS] = {0};
    if (count > 1) {
        glob_t gpus = {0};
        glob("/proc/driver/nvidia/gpus/*", 0, NULL, &gpus);
        share.gpus = (int)gpus.gl_pathc;
        measure(known_gpu[0] ? known_gpu : guess_gpu(share, &gpus), distances);
        globfree(&gpus);
    }
    int taken = locality_pick(distances, count, share, picked);
    choice.first = picked[0];
    return taken;
}

void locality_forget(void)
{
    choice.count = 0;
}

void net_set_gpu(const char *pci_address)
{
    snprintf(known_gpu, sizeof(known_gpu), "%s", pci_address);
    if (choice.count < 2)
        return;
    const struct locality_nic *used = &choice.nics[choice.first];
    const struct locality_nic *best = used;
    for (const struct locality_nic *nic = choice.nics; nic < choice.nics + choice.count; nic++)
        if (topology_distance(known_gpu, nic->pci) < topology_distance(known_gpu, best->pci))
            best = nic;
    if (best != used)
        log_notice(NULL,
                   "GPU %s is nearer to %s than to %s, which this PE took before it had a GPU; "
                   "call cudaSetDevice before shmem_init, or set FERRY_RDMA_DEVICES",
                   known_gpu, best->name, used->name);
}
