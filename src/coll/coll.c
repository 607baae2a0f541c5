#include "coll/coll.h"

#include "coll/pool.h"
#include "coll/team.h"

size_t coll_control_bytes(void)
{
    return slots_main_bytes() + POOL_BYTES;
}

void coll_start(void)
{
    pool_start(CONTROL_RESERVED_BYTES + slots_main_bytes());
    team_open(SLOT_WORLD, NULL, 0, 1, job.n_pes);
    team_open(SLOT_SHARED, job.local_pes, 0, 1, job.n_local);
    team_open(SLOT_DEVICE_WORLD, NULL, 0, 1, job.n_pes);
}

void coll_stop(void)
{
    access_quiet(team_in_slot(SLOT_WORLD)->arrivals.call, &collective_context);
    team_close_all();
    workspace_free();
}

void coll_sync_all(const char *call)
{
    team_sync(call, team_in_slot(SLOT_WORLD));
}

void coll_barrier_all(const char *call)
{
    team_barrier(call, team_in_slot(SLOT_WORLD));
}

uint64_t coll_world_barriers(void)
{
    struct team *world = team_in_slot(SLOT_WORLD);
    if (unlikely(world->enters_slowly))
        backlog_drain(NULL, world);
    return world->all.syncs;
}

bool coll_barrier_takes_tags(void)
{
    return team_in_slot(SLOT_WORLD)->all.counter.words;
}

bool coll_barrier_all_tagged(const char *call, uint64_t tag)
{
    struct team *world = team_in_slot(SLOT_WORLD);
    team_barrier_tagged(call, world, tag);
    return world->all.counter.tags_agree;
}
