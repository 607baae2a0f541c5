// Teams as kernels see them: a table in device memory that mirrors the host's, slot for slot.
// state.c creates it. An entry is then updated by whichever thread of the program creates or
// destroys the team.
#pragma once

#include "coll/team.h"

// The size of GPU_BLOCK_TEAMS.
size_t gpu_teams_heap_bytes(void);

// Collective, with the GPU heap open, but may fail on some PEs only. Opens
// SHMEM_DEVICE_TEAM_SHARED. Call gpu_teams_destroy even after a failure.
bool gpu_teams_create(void);
void gpu_teams_destroy(void);

// The table's address in device memory, and the value of a team's entry in it.
const struct ferry_device_team *gpu_teams_table(void);
struct ferry_device_team gpu_team_entry(const struct team *team);
