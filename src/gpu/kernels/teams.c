#include "gpu/kernels/teams.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/failure.h"
#include "driver/gpu.h"
#include "gpu/kernels/barriers.h"
#include "gpu/kernels/cliques.h"
#include "gpu/memory/heap.h"

// In device memory. Each slot has two numbers for every member that it may have. It is all
// allocated at the start, because an allocation can wait for running kernels.
struct team_block {
    struct ferry_device_team entries[TEAM_SLOTS];
    int32_t pes[];
};

static struct team_block *on_device;
// Keeps a team from being freed while another thread uploads it.
static pthread_mutex_t upload_lock = PTHREAD_MUTEX_INITIALIZER;

static int32_t *pes_of(int slot)
{
    return on_device->pes + 2 * slot_first_member(slot);
}

size_t gpu_teams_heap_bytes(void)
{
    return slot_first_member(TEAM_SLOTS) * sizeof(struct ferry_block_info);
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
        .barrier = gpu_barrier_of(team),
        .block_info = (struct ferry_block_info *)gpu_library_block(GPU_BLOCK_TEAMS) +
                      slot_first_member(team->slot)};
}

static bool upload_entry(int slot, struct ferry_device_team entry)
{
    return gpu.driver->copy(&on_device->entries[slot], &entry, sizeof(entry));
}

static bool add(struct team *team)
{
    size_t bytes = (size_t)team->size * sizeof(int);
    return gpu_barrier_open(team) && gpu.driver->copy(pes_of(team->slot), team->pes, bytes) &&
           gpu.driver->copy(pes_of(team->slot) + team->size, team->ranks_by_pe, bytes) &&
           upload_entry(team->slot, gpu_team_entry(team));
}

// A failed job's kernels may still be running out, and need the marks of their failed barriers.
static bool forget(int slot)
{
    return job_has_failed() ||
           (upload_entry(slot, (struct ferry_device_team){0}) && gpu_barrier_close(slot));
}

static bool upload(int slot)
{
    pthread_mutex_lock(&upload_lock);
    struct team *team = team_in_slot(slot);
    bool done = team ? add(team) : forget(slot);
    pthread_mutex_unlock(&upload_lock);
    return done;
}

static void follow(int slot)
{
    if (!upload(slot))
        job_fail(STATUS_SYSTEM, NULL, "cannot tell the GPU of a team: %s", gpu_error());
}

static void open_shared_team(void)
{
    struct cliques *cliques = gpu_cliques_of(team_in_slot(SLOT_WORLD)->node.members);
    team_open(SLOT_DEVICE_SHARED, cliques->own.pes, 0, 1, cliques->own.size);
    free(cliques);
}

bool gpu_teams_create(void)
{
    gpu_cliques_gather();
    open_shared_team();
    on_device =
        gpu_allocate(sizeof(*on_device) + 2 * slot_first_member(TEAM_SLOTS) * sizeof(int32_t));
    if (!on_device || !gpu_barriers_create())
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
    gpu_barriers_destroy();
    gpu_cliques_release();
    gpu_release(on_device);
    on_device = NULL;
}
