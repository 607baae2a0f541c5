// Teams: handles, queries, creation and synchronisation.
#include "api/team.h"

#include "coll/coll.h"

static void (*_Atomic destroy_step)(const char *call, const struct team *team);

void team_on_destroy(void (*step)(const char *call, const struct team *team))
{
    atomic_store(&destroy_step, step);
}

struct team *team_from_handle(const char *call, shmem_team_t handle)
{
    runtime_require(call);
    if (handle == SHMEM_TEAM_WORLD)
        return team_in_slot(SLOT_WORLD);
    if (handle == SHMEM_TEAM_SHARED)
        return team_in_slot(SLOT_SHARED);
    if (handle == SHMEM_TEAM_INVALID)
        return NULL;
    int slot = (int)((uintptr_t)handle % (1 << TEAM_HANDLE_SERIAL_SHIFT) >> 1);
    struct team *team = slot < TEAM_SLOTS ? team_in_slot(slot) : NULL;
    if (unlikely(team_handle(team) != handle))
        fatal(call, "%p is not a team of this PE: it has been destroyed, or was never created",
              (void *)handle);
    return team;
}

struct team *team_require(const char *call, shmem_team_t handle)
{
    struct team *team = team_from_handle(call, handle);
    if (unlikely(!team))
        fatal(call, "the team is SHMEM_TEAM_INVALID, which a split gives to the PEs that it leaves "
                    "out; only members may make this call");
    return team;
}

ENTRY(int, shmem_team_my_pe, shmem_team_t team)
{
    const struct team *found = team_from_handle(__func__, team);
    return found ? found->rank : -1;
}

ENTRY(int, shmem_team_n_pes, shmem_team_t team)
{
    const struct team *found = team_from_handle(__func__, team);
    return found ? found->size : -1;
}

ENTRY(int, shmem_team_translate_pe, shmem_team_t src_team, int src_pe, shmem_team_t dest_team)
{
    const struct team *from = team_from_handle(__func__, src_team);
    const struct team *to = team_from_handle(__func__, dest_team);
    if (!from || !to || src_pe < 0 || src_pe >= from->size)
        return -1;
    return team_rank_of(to, team_world_pe(from, src_pe));
}

ENTRY(void, shmem_barrier_all, void)
{
    runtime_require(__func__);
    coll_barrier_all(__func__);
}

ENTRY(void, shmem_sync_all, void)
{
    runtime_require(__func__);
    coll_sync_all(__func__);
}

ENTRY(int, shmem_team_sync, shmem_team_t team)
{
    team_sync(__func__, team_require(__func__, team));
    return 0;
}
