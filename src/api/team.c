// The entry points for teams and barriers: handles, queries, splits and synchronisation. They run
// on the program's thread, and src/coll does the work.
#include "api/team.h"

#include <assert.h>
#include <shmemx.h>

#include "coll/split.h"
#include "gpu/kernels/barriers.h"
#include "gpu/kernels/contexts.h"
#include "gpu/streams/arena.h"
#include "gpu/streams/stream.h"
#include "msg/context.h"
#include "msg/msg.h"
#include "msg/team_create.h"
#include "proxy/engine.h"

#define MOST_DESTROY_STEPS 4

typedef void destroy_step(const char *call, const struct team *team);

static destroy_step *_Atomic destroy_steps[MOST_DESTROY_STEPS];

void team_on_destroy(destroy_step *step)
{
    for (size_t i = 0;; i++) {
        assert(i < COUNT_OF(destroy_steps));
        destroy_step *found = NULL;
        if (atomic_compare_exchange_strong(&destroy_steps[i], &found, step) || found == step)
            return;
    }
}

static COLD enum status refuse_handle(const char *call, shmem_team_t handle)
{
    if (handle == SHMEM_TEAM_INVALID)
        return status_fail(STATUS_INVALID, call,
                           "the team is SHMEM_TEAM_INVALID, which a split gives to the PEs that it "
                           "leaves out; only members may make this call");
    if (handle == SHMEM_DEVICE_TEAM_SHARED)
        return status_fail(
            STATUS_INVALID, call,
            "SHMEM_DEVICE_TEAM_SHARED exists once the GPU heap has started; first call "
            "shmemg_malloc, or pass SHMEM_DEVICE_KERNEL_INIT to shmem_init_thread");
    return status_fail(STATUS_INVALID, call,
                       "%p is not a team of this PE: it has been destroyed, or was never created",
                       (void *)handle);
}

ALWAYS_INLINE enum status look_up(const char *call, shmem_team_t handle, struct team **team)
{
    uintptr_t bits = (uintptr_t)handle;
    uintptr_t slot =
        bits <= PREDEFINED_SLOTS ? bits - 1 : bits % (1 << FERRY_TEAM_SERIAL_SHIFT) >> 1;
    *team = slot < TEAM_SLOTS ? team_in_slot((int)slot) : NULL;
    return likely(*team && team_handle(*team) == handle) ? STATUS_OK : refuse_handle(call, handle);
}

enum status team_find(const char *call, shmem_team_t handle, struct team **team)
{
    return runtime_check(call) ?: look_up(call, handle, team);
}

enum status team_find_or_none(const char *call, shmem_team_t handle, struct team **team)
{
    *team = NULL;
    enum status status = runtime_check_open(call);
    return status || handle == SHMEM_TEAM_INVALID ? status : look_up(call, handle, team);
}

// NULL for SHMEM_TEAM_INVALID, and after an error.
static struct team *team_or_null(const char *call, shmem_team_t handle)
{
    struct team *team;
    return entry_result(team_find_or_none(call, handle, &team)) ? NULL : team;
}

ENTRY(int, shmem_team_my_pe, shmem_team_t team)
{
    const struct team *found = team_or_null(__func__, team);
    return found ? found->rank : -1;
}

ENTRY(int, shmem_team_n_pes, shmem_team_t team)
{
    const struct team *found = team_or_null(__func__, team);
    return found ? found->size : -1;
}

ENTRY(int, shmem_team_translate_pe, shmem_team_t src_team, int src_pe, shmem_team_t dest_team)
{
    const struct team *from = team_or_null(__func__, src_team);
    const struct team *to = team_or_null(__func__, dest_team);
    if (!from || !to || src_pe < 0 || src_pe >= from->size)
        return -1;
    return team_rank_of(to, team_world_pe(from, src_pe));
}

// The number of contexts is all that there is to configure.
static enum status check_config(const char *call, const shmem_team_config_t *config, long mask)
{
    if (mask & ~SHMEM_TEAM_NUM_CONTEXTS)
        return status_fail(STATUS_INVALID, call,
                           "the mask is %#lx; pass 0 or SHMEM_TEAM_NUM_CONTEXTS", mask);
    if (mask && !config)
        return status_fail(STATUS_INVALID, call,
                           "the configuration is NULL, so its mask must be 0");
    return STATUS_OK;
}

ENTRY(int, shmem_team_get_config, shmem_team_t team, long config_mask, shmem_team_config_t *config)
{
    struct team *found;
    enum status status = team_find_or_none(__func__, team, &found);
    if (!status && !found)
        return -1;
    status = status ?: check_config(__func__, config, config_mask);
    if (!status && config_mask)
        config->num_contexts = found->num_contexts;
    return entry_result(status);
}

// A team that a split is to make.
struct child {
    const shmem_team_config_t *config;
    long mask;
    shmem_team_t *handle;
    struct team *team;
};

static enum status check_handle_pointer(const char *call, const shmem_team_t *handle)
{
    return check_pointer(call, "the pointer for the new team's handle", (const void *)handle);
}

static enum status check_child(const char *call, const struct child *child)
{
    enum status status = check_config(call, child->config, child->mask);
    if (!status && child->mask && child->config->num_contexts < 0)
        return status_fail(STATUS_INVALID, call, "num_contexts is %d, and must not be negative",
                           child->config->num_contexts);
    return status ?: check_handle_pointer(call, child->handle);
}

static void return_child(const struct child *child)
{
    if (child->team && child->mask)
        child->team->num_contexts = child->config->num_contexts;
    if (child->handle)
        *child->handle = team_handle(child->team);
}

static enum status find_parent(const char *call, shmem_team_t handle, struct team **parent)
{
    *parent = NULL;
    return runtime_check(call) ?: team_find_or_none(call, handle, parent);
}

// A split that all its PEs refuse alike does not end the job, and one of them says why.
static int split_result(const struct team *parent, enum status status)
{
    bool is_silent = status && !failure_returns() && parent->rank > 0;
    return is_silent ? -1 : entry_refuse(status, -1);
}

ENTRY(int, shmem_team_split_strided, shmem_team_t parent_team, int start, int stride, int size,
      const shmem_team_config_t *config, long config_mask, shmem_team_t *new_team)
{
    struct team *parent;
    struct child child = {config, config_mask, new_team, NULL};
    int result =
        entry_result(find_parent(__func__, parent_team, &parent) ?: check_child(__func__, &child));
    if (!result)
        result = parent ? split_result(parent, team_split_strided(__func__, parent, start, stride,
                                                                  size, &child.team))
                        : -1;
    return_child(&child);
    return result;
}

ENTRY(int, shmem_team_split_2d, shmem_team_t parent_team, int xrange,
      const shmem_team_config_t *xaxis_config, long xaxis_mask, shmem_team_t *xaxis_team,
      const shmem_team_config_t *yaxis_config, long yaxis_mask, shmem_team_t *yaxis_team)
{
    struct team *parent;
    struct child row = {xaxis_config, xaxis_mask, xaxis_team, NULL};
    struct child column = {yaxis_config, yaxis_mask, yaxis_team, NULL};
    int result = entry_result(find_parent(__func__, parent_team, &parent) ?: check_child(__func__, &row) ?: check_child(__func__, &column));
    if (!result)
        result = parent ? split_result(parent, team_split_2d(__func__, parent, xrange, &row.team,
                                                             &column.team))
                        : -1;
    return_child(&row);
    return_child(&column);
    return result;
}

static enum status check_list_size(const char *call, int n_pes)
{
    if (n_pes < 1)
        return status_fail(STATUS_INVALID, call, "n_pes is %d, and must be at least 1", n_pes);
    return STATUS_OK;
}

EXPORT int shmemx_team_create(const int *pes, int n_pes, uint64_t key, shmem_team_t *team)
{
    struct team *made = NULL;
    enum status status = runtime_check(__func__) ?: check_list_size(__func__, n_pes) ?: check_pointer(__func__, "pes", pes) ?: check_handle_pointer(__func__, team) ?: team_create(__func__, pes, n_pes, key, &made);
    if (team)
        *team = team_handle(made);
    return entry_result(status);
}

static enum status check_created(const char *call, const struct team *team)
{
    static const char *const predefined[PREDEFINED_SLOTS] = {
        "SHMEM_TEAM_WORLD", "SHMEM_TEAM_SHARED", "SHMEM_DEVICE_TEAM_WORLD",
        "SHMEM_DEVICE_TEAM_SHARED", "NVSHMEMX_TEAM_SAME_MYPE_NODE"};
    if (!team->serial)
        return status_fail(STATUS_INVALID, call, "%s is predefined, and cannot be destroyed",
                           predefined[team->slot]);
    return STATUS_OK;
}

// Waits for the team's stream calls. In a failed job no kernel's barrier goes on, so any team may
// be destroyed.
static enum status await_idle(const char *call, const struct team *team)
{
    enum status status = stream_finish_team(call, team_handle(team), msg_context_of(team->slot));
    if (!status && !job_has_failed() && gpu_barrier_is_busy(call, team))
        status = status_fail(
            STATUS_INVALID, call,
            "a kernel is still in a collective of the team; synchronise the device first");
    if (!job_has_failed())
        return status;
    engine_halt();
    return STATUS_OK;
}

ENTRY(void, shmem_team_destroy, shmem_team_t team)
{
    struct team *found = team_or_null(__func__, team);
    bool had_failed = job_has_failed();
    if (!found || entry_result(check_created(__func__, found) ?: await_idle(__func__, found)))
        return;
    backlog_drain(__func__, found);
    gpu_contexts_close_for_team(__func__, found);
    for (size_t i = 0; i < COUNT_OF(destroy_steps) && destroy_steps[i]; i++)
        destroy_steps[i](__func__, found);
    msg_close_context(msg_context_of(found->slot));
    stream_arena_give_back(found);
    team_close(found);
    if (!had_failed && job_has_failed())
        entry_result(failure_status(__func__));
}

ENTRY(void, shmem_barrier_all, void)
{
    if (entry_result(runtime_check(__func__)))
        return;
    struct team *world = team_in_slot(SLOT_WORLD);
    team_barrier(__func__, world);
    entry_result(team_status(world));
}

static enum status sync_team(const char *call, struct team *team)
{
    team_sync(call, team);
    return team_status(team);
}

ENTRY(void, shmem_sync_all, void)
{
    entry_result(runtime_check(__func__) ?: sync_team(__func__, team_in_slot(SLOT_WORLD)));
}

ENTRY(int, shmem_team_sync, shmem_team_t team)
{
    struct team *found;
    return entry_result(runtime_check(__func__) ?: look_up(__func__, team, &found) ?: sync_team(__func__, found));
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
