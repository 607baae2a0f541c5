// The staging of shmemx_collective_on_stream, which device/kernels/staged.h lays out. The GPU
// heap's start and end, and collective.c, call this on the program's threads. Only the size is
// collective: each PE places its teams' parts by itself.
#pragma once

#include "base/status.h"
#include "coll/team.h"
#include "driver/step_kernel.h"

// Before the GPU heap starts: asks for a pool of this size, unless FERRY_STREAM_STAGING is set.
enum status stream_arena_reserve(const char *call, size_t bytes);

// Collective, before the heap opens: takes the largest size that a PE wants.
bool stream_arena_agree(void);
size_t stream_arena_heap_bytes(void);

bool stream_arena_create(void);
void stream_arena_destroy(void);

// Fills in the step's `arena`, `progress`, `own_at` and `own_bytes`, and finds the team's lists. A
// team gets its part at its first call.
enum status stream_arena_find(const char *call, const struct team *team, struct ferry_staged *step,
                              struct ferry_span **lists);
// None of the team's calls may still run.
void stream_arena_give_back(const struct team *team);
