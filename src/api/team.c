// The entry points for teams and barriers: handles, queries, splits and synchronisation. They run
// on the program's thread, and src/coll does the work.
#include "api/team.h"

#include <assert.h>

#include "coll/coll.h"
#include "coll/split.h"
#include "gpu/kernels/barriers.h"
#include "gpu/kernels/contexts.h"
#include "gpu/streams/stream.h"

static void (*_Atomic destroy_step)(const char *call, const struct team *team);

void team_on_destroy(void (*step)(const char *call, const struct team *team))
{
    assert(!destroy_step || destroy_step == step);
    atomic_store(&destroy_step, step);
}

enum status team_find(const char *call, shmem_team_t handle, struct team **team)
{
    enum status status = runtime_check(call);
    if (unlikely(status))
        return status;
    if (unlikely(handle == SHMEM_TEAM_INVALID))
        return status_fail(STATUS_INVALID, call,
                           "the team is SHMEM_TEAM_INVALID, which a split gives to the PEs that it "
                           "leaves out; only members may make this call");
    uintptr_t bits = (uintptr_t)handle;
    int slot =
        (int)(bits <= PREDEFINED_SLOTS ? bits - 1 : bits % (1 << FERRY_TEAM_SERIAL_SHIFT) >> 1);
    *team = slot < TEAM_SLOTS ? team_in_slot(slot) : NULL;
    if (likely(team_handle(*team) == handle))
        return STATUS_OK;
    if (handle == SHMEM_DEVICE_TEAM_SHARED)
        return status_fail(
            STATUS_INVALID, call,
            "SHMEM_DEVICE_TEAM_SHARED exists once the GPU heap has started; first call "
            "shmemg_malloc, or pass SHMEM_DEVICE_KERNEL_INIT to shmem_init_thread");
    return status_fail(STATUS_INVALID, call,
                       "%p is not a team of this PE: it has been destroyed, or was never created",
                       (void *)handle);
}

struct team *team_require(const char *call, shmem_team_t handle)
{
    struct team *team;
    if (unlikely(team_find(call, handle, &team)))
        fatal(NULL, "%s", status_message());
    return team;
}

struct team *team_from_handle(const char *call, shmem_team_t handle)
{
    runtime_require(call);
    return handle == SHMEM_TEAM_INVALID ? NULL : team_require(call, handle);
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

// Whether the mask names the number of contexts, which is all that there is to configure.
static bool require_config(const char *call, const shmem_team_config_t *config, long mask)
{
    if (mask & ~SHMEM_TEAM_NUM_CONTEXTS)
        fatal(call, "the mask is %#lx; pass 0 or SHMEM_TEAM_NUM_CONTEXTS", mask);
    if (mask && !config)
        fatal(call, "the configuration is NULL, so its mask must be 0");
    return mask != 0;
}

static int contexts_asked_for(const char *call, const shmem_team_config_t *config, long mask)
{
    int contexts = require_config(call, config, mask) ? config->num_contexts : 0;
    if (contexts < 0)
        fatal(call, "num_contexts is %d, and must not be negative", contexts);
    return contexts;
}

static void return_team(const char *call, struct team *team, int contexts, shmem_team_t *handle)
{
    if (!handle)
        fatal(call, "the pointer for the new team's handle is NULL");
    if (team)
        team->num_contexts = contexts;
    *handle = team_handle(team);
}

ENTRY(int, shmem_team_get_config, shmem_team_t team, long config_mask, shmem_team_config_t *config)
{
    const struct team *found = team_from_handle(__func__, team);
    if (!found)
        return -1;
    if (require_config(__func__, config, config_mask))
        config->num_contexts = found->num_contexts;
    return 0;
}

ENTRY(int, shmem_team_split_strided, shmem_team_t parent_team, int start, int stride, int size,
      const shmem_team_config_t *config, long config_mask, shmem_team_t *new_team)
{
    struct team *parent = team_from_handle(__func__, parent_team);
    int contexts = contexts_asked_for(__func__, config, config_mask);
    struct team *child = NULL;
    bool made = parent && team_split_strided(__func__, parent, start, stride, size, &child);
    return_team(__func__, child, contexts, new_team);
    return made ? 0 : -1;
}

ENTRY(int, shmem_team_split_2d, shmem_team_t parent_team, int xrange,
      const shmem_team_config_t *xaxis_config, long xaxis_mask, shmem_team_t *xaxis_team,
      const shmem_team_config_t *yaxis_config, long yaxis_mask, shmem_team_t *yaxis_team)
{
    struct team *parent = team_from_handle(__func__, parent_team);
    int row_contexts = contexts_asked_for(__func__, xaxis_config, xaxis_mask);
    int column_contexts = contexts_asked_for(__func__, yaxis_config, yaxis_mask);
    struct team *row = NULL;
    struct team *column = NULL;
    bool made = parent && team_split_2d(__func__, parent, xrange, &row, &column);
    return_team(__func__, row, row_contexts, xaxis_team);
    return_team(__func__, column, column_contexts, yaxis_team);
    return made ? 0 : -1;
}

ENTRY(void, shmem_team_destroy, shmem_team_t team)
{
    struct team *found = team_from_handle(__func__, team);
    if (!found)
        return;
    static const char *const predefined[PREDEFINED_SLOTS] = {
        "SHMEM_TEAM_WORLD", "SHMEM_TEAM_SHARED", "SHMEM_DEVICE_TEAM_WORLD",
        "SHMEM_DEVICE_TEAM_SHARED", "NVSHMEMX_TEAM_SAME_MYPE_NODE"};
    if (!found->serial)
        fatal(__func__, "%s is predefined, and cannot be destroyed", predefined[found->slot]);
    entry_result(stream_finish_team(__func__, team));
    gpu_contexts_close_for_team(__func__, found);
    if (gpu_barrier_is_busy(__func__, found))
        fatal(__func__,
              "a kernel is still in a collective of the team; synchronise the device first");
    void (*step)(const char *, const struct team *) = atomic_load(&destroy_step);
    if (step)
        step(__func__, found);
    team_close(found);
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

ENTRY(void, shmem_barrier, FERRY_ACTIVE_SET_PARAMETERS, long *pSync)
{
    struct team *team;
    if (entry_result(active_set_find(__func__, ACTIVE_SET_ARGUMENTS, &team)))
        return;
    team_barrier(__func__, team);
    entry_result(active_set_leave(team, team_status(team)));
}

ENTRY(void, shmem_sync, FERRY_ACTIVE_SET_PARAMETERS, long *pSync)
{
    struct team *team;
    if (entry_result(active_set_find(__func__, ACTIVE_SET_ARGUMENTS, &team)))
        return;
    team_sync(__func__, team);
    entry_result(active_set_leave(team, team_status(team)));
}
