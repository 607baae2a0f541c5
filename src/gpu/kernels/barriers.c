#include "gpu/kernels/barriers.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "coll/coll.h"
#include "driver/gpu.h"
#include "gpu/kernels/cliques.h"
#include "gpu/memory/heap.h"
#include "gpu/memory/view.h"
#include "gpu/runtime.h"

// What a GPU's cache moves at a time.
#define SECTOR_BYTES 32

// In device memory. Each slot has a row of peers.
struct barrier_block {
    uint64_t begun[TEAM_SLOTS];
    struct ferry_barrier_peer peers[];
};

static_assert(TEAM_SLOTS <= 1 << (FERRY_BARRIER_PEERS_SHIFT - FERRY_BARRIER_TEAM_SHIFT),
              "a plan has room for its team");

static struct barrier_block *on_device;
static uint32_t plans[TEAM_SLOTS];

// Each slot has a flag for every PE of the widest node, in memory sectors of its own.
static size_t flag_bytes(void)
{
    return round_up((size_t)team_in_slot(SLOT_WORLD)->widest_node * sizeof(uint32_t), SECTOR_BYTES);
}

static size_t row_length(void)
{
    return flag_bytes() / sizeof(uint32_t);
}

size_t gpu_barriers_heap_bytes(void)
{
    return TEAM_SLOTS * flag_bytes();
}

static uint32_t *flags_of(int slot, int pe)
{
    char *own = (char *)gpu_library_block(GPU_BLOCK_BARRIERS) + (size_t)slot * flag_bytes();
    struct symmetric at = {gpu_heap.segment, (size_t)(own - gpu_heap.segment->base)};
    return (uint32_t *)(void *)(pe == job.pe ? own : gpu_view_address(at, pe));
}

bool gpu_barriers_create(void)
{
    on_device =
        gpu_allocate(sizeof(*on_device) + TEAM_SLOTS * row_length() * sizeof(*on_device->peers));
    return on_device != NULL;
}

void gpu_barriers_destroy(void)
{
    gpu_release(on_device);
    on_device = NULL;
}

static enum ferry_barrier_role role_in(const struct team *team, struct members clique)
{
    if (clique.size < team->size)
        return clique.rank == 0 ? FERRY_BARRIER_LEADS : FERRY_BARRIER_FOLLOWS;
    bool maps_itself = gpu_view_of(gpu_heap.segment)->peers[job.pe] != NULL;
    return team->size == 1 && maps_itself ? FERRY_BARRIER_ALONE : FERRY_BARRIER_EQUAL;
}

// A follower's only peer is its leader. Any other member's are the rest of the clique, from its
// neighbour on. Its flags are in the same order.
static struct ferry_barrier_peer find_peer(int slot, struct members clique,
                                           enum ferry_barrier_role role, int index)
{
    int rank = role == FERRY_BARRIER_FOLLOWS ? 0 : (clique.rank + 1 + index) % clique.size;
    int index_there =
        role == FERRY_BARRIER_LEADS ? 0 : (clique.rank - 1 - rank + clique.size) % clique.size;
    int pe = clique.pes[rank];
    return (struct ferry_barrier_peer){.flag = flags_of(slot, pe) + index_there, .pe = pe};
}

static bool plan_kernels(const struct team *team, struct members clique)
{
    enum ferry_barrier_role role = role_in(team, clique);
    int count = role == FERRY_BARRIER_FOLLOWS ? 1 : clique.size - 1;
    struct ferry_barrier_peer *table = on_device->peers + (size_t)team->slot * row_length();
    plans[team->slot] = (uint32_t)count << FERRY_BARRIER_PEERS_SHIFT |
                        (uint32_t)team->slot << FERRY_BARRIER_TEAM_SHIFT | role |
                        (team->size == job.n_pes ? FERRY_BARRIER_WHOLE_JOB : 0);
    struct ferry_barrier_peer *peers = must_allocate((size_t)clique.size, sizeof(*peers));
    for (int i = 0; i < count; i++)
        peers[i] = find_peer(team->slot, clique, role, i);
    bool copied = !count || gpu.driver->copy(table, peers, (size_t)count * sizeof(*peers));
    free(peers);
    return copied;
}

bool gpu_barrier_open(struct team *team)
{
    struct cliques *cliques = gpu_cliques_of(team->node.members);
    // A member of a team that is one clique asks its proxy only to flush, and so meets nobody.
    struct members alone = {1, 0, &job.pe};
    if (cliques->own.size == team->size)
        team_plan_device_barrier(team, alone, alone);
    else if (cliques->own.rank == 0)
        team_plan_device_barrier(team, cliques->leaders, team->leaders.members);
    bool planned = plan_kernels(team, cliques->own);
    free(cliques);
    return planned;
}

bool gpu_barrier_close(int slot)
{
    void *zeros = must_allocate(1, flag_bytes());
    bool done = gpu.driver->copy(flags_of(slot, job.pe), zeros, flag_bytes()) &&
                gpu.driver->copy(&on_device->begun[slot], zeros, sizeof(uint64_t));
    free(zeros);
    return done;
}

uint32_t gpu_barrier_of(const struct team *team)
{
    return plans[team->slot];
}

struct ferry_barrier_tables gpu_barrier_tables(void)
{
    static_assert(FERRY_LASTING_TEAMS == SLOT_RAIL, "the rail team does not always exist");
    struct ferry_barrier_tables tables = {.begun = on_device->begun,
                                          .peers = on_device->peers,
                                          .flags = flags_of(0, job.pe),
                                          .row_length = (uint32_t)row_length()};
    memcpy(tables.lasting_plans, plans, sizeof(tables.lasting_plans));
    return tables;
}

static bool awaits_a_flag(const char *call, int slot)
{
    uint64_t begun;
    uint32_t *flags = must_allocate(1, flag_bytes());
    gpu_must_copy(call, &begun, &on_device->begun[slot], sizeof(begun));
    gpu_must_copy(call, flags, flags_of(slot, job.pe), flag_bytes());
    bool awaits = false;
    for (uint32_t i = 0; i < plans[slot] >> FERRY_BARRIER_PEERS_SHIFT; i++)
        awaits |= flags[i] == (uint32_t)begun - 1;
    free(flags);
    return awaits;
}

bool gpu_barrier_is_busy(const char *call, const struct team *team)
{
    return on_device && (awaits_a_flag(call, team->slot) || coll_device_is_busy(team->slot));
}
