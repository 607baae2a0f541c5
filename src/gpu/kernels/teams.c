#include "gpu/kernels/teams.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/log.h"
#include "coll/coll.h"
#include "driver/gpu.h"
#include "gpu/job.h"
#include "gpu/memory/heap.h"
#include "gpu/memory/view.h"
#include "gpu/runtime.h"

// In device memory. Each slot has a number for every PE of the job. It is all allocated at the
// start, because an allocation can wait for running kernels.
struct team_block {
    struct ferry_device_team entries[TEAM_SLOTS];
    int32_t pes[];
};

static struct team_block *on_device;
// Keeps a team from being freed while another thread uploads it.
static pthread_mutex_t upload_lock = PTHREAD_MUTEX_INITIALIZER;

// Where a slot's part of `block_info`, or of the PE numbers, begins.
static size_t first_of(int slot)
{
    return (size_t)slot * (size_t)job.n_pes;
}

static int32_t *pes_of(int slot)
{
    return on_device->pes + first_of(slot);
}

size_t gpu_teams_heap_bytes(void)
{
    return first_of(TEAM_SLOTS) * sizeof(struct ferry_block_info);
}

const struct ferry_device_team *gpu_teams_table(void)
{
    return on_device->entries;
}

struct ferry_device_team gpu_team_entry(const struct team *team)
{
    return (struct ferry_device_team){
        .handle = team_handle(team),
        .size = team->size,
        .my_pe = team->rank,
        .pes = pes_of(team->slot),
        .block_info_offset = coll_block_info_offset(team->slot),
        .block_info =
            (struct ferry_block_info *)gpu_library_block(GPU_BLOCK_TEAMS) + first_of(team->slot)};
}

static bool upload(int slot)
{
    pthread_mutex_lock(&upload_lock);
    const struct team *team = team_in_slot(slot);
    struct ferry_device_team entry = team ? gpu_team_entry(team) : (struct ferry_device_team){0};
    bool done =
        (!team || gpu.driver->copy(pes_of(slot), team->pes, (size_t)team->size * sizeof(int))) &&
        gpu.driver->copy(&on_device->entries[slot], &entry, sizeof(entry));
    pthread_mutex_unlock(&upload_lock);
    return done;
}

static void follow(int slot)
{
    if (!upload(slot))
        fatal(NULL, "cannot tell the GPU of a team: %s", gpu_error());
}

// Which of its node's PEs each PE of the job has mapped: a row for each PE, indexed by local rank.
struct mappings {
    bool *rows;
    size_t row_length;
};

static struct mappings gather_mappings(void)
{
    size_t length = gpu_job_largest((size_t)job.n_local);
    bool *mine = must_allocate(length, sizeof(*mine));
    for (int i = 0; i < job.n_local; i++)
        mine[i] = gpu_view_of(gpu_heap.segment)->peers[job.local_pes[i]] != NULL;
    struct mappings all = {boot_gather(mine, length * sizeof(*mine)), length};
    free(mine);
    return all;
}

static bool has_mapped(struct mappings all, int mapper, int mapped)
{
    return all.rows[(size_t)job.local_pes[mapper] * all.row_length + (size_t)mapped];
}

// Whether the PE of this local rank and each earlier member of the clique have mapped one another.
static bool can_join(struct mappings all, const int *clique_of, int local_rank, int clique)
{
    for (int other = 0; other < local_rank; other++)
        if (clique_of[other] == clique &&
            !(has_mapped(all, local_rank, other) && has_mapped(all, other, local_rank)))
            return false;
    return true;
}

// Mappings need not be transitive, so each PE in turn joins the first clique that it can. The PEs
// of a node all work out the same cliques.
static void open_shared_team(void)
{
    struct mappings all = gather_mappings();
    int *clique_of = must_allocate((size_t)job.n_local, sizeof(int));
    for (int local_rank = 0; local_rank < job.n_local; local_rank++)
        while (!can_join(all, clique_of, local_rank, clique_of[local_rank]))
            clique_of[local_rank]++;

    int *members = must_allocate((size_t)job.n_local, sizeof(int));
    int size = 0;
    for (int local_rank = 0; local_rank < job.n_local; local_rank++)
        if (clique_of[local_rank] == clique_of[job.local_rank])
            members[size++] = job.local_pes[local_rank];
    team_open(SLOT_DEVICE_SHARED, members, 0, 1, size);
    free(members);
    free(clique_of);
    free(all.rows);
}

bool gpu_teams_create(void)
{
    open_shared_team();
    on_device = gpu_allocate(sizeof(*on_device) + first_of(TEAM_SLOTS) * sizeof(int32_t));
    if (!on_device)
        return false;
    team_watch(follow);
    for (int slot = 0; slot < TEAM_SLOTS; slot++)
        if (team_in_slot(slot) && !upload(slot))
            return false;
    return true;
}

void gpu_teams_destroy(void)
{
    team_watch(NULL);
    if (team_in_slot(SLOT_DEVICE_SHARED))
        team_close(team_in_slot(SLOT_DEVICE_SHARED));
    gpu_release(on_device);
    on_device = NULL;
}
