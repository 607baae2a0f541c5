// From a team's handle, or the arguments of an active set, to the team. The entry points that take
// either call this, on the program's thread.
#pragma once

#include "api/entry.h"
#include "base/runtime_state.h"
#include "coll/active_set.h"
#include "coll/team.h"

// Finds the team of a handle, of which this PE has to be a member.
enum status team_find(const char *call, shmem_team_t handle, struct team **team);

// The same for a call that only asks or frees. It works in a failed job too, and gives NULL for
// SHMEM_TEAM_INVALID.
enum status team_find_or_none(const char *call, shmem_team_t handle, struct team **team);

// Has shmem_team_destroy call `step` before it closes a team, in a failed job too. Steps run in the
// order in which they were first given.
void team_on_destroy(void (*step)(const char *call, const struct team *team));

// The arguments that name an active set, as its entry points have them.
#define ACTIVE_SET_ARGUMENTS PE_start, logPE_stride, PE_size, pSync

// The set's team, which active_set_leave gives back.
static inline enum status active_set_find(const char *call, int start, int log_stride, int size,
                                          long *sync, struct team **team)
{
    _Static_assert(ACTIVE_SET_SYNC_WORDS <= SHMEM_SYNC_SIZE && SHMEM_SYNC_VALUE == 0,
                   "pSync is long enough, and is left as it was found");
    return runtime_check(call) ?: active_set_enter(call, start, log_stride, size, sync, team);
}
