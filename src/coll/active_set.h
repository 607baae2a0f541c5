// Active sets run as teams. The first call with a set and a pSync makes the team, through that
// pSync, and later calls find it again without touching it.
#pragma once

#include "coll/team.h"

// The longs of a pSync that are used.
#define ACTIVE_SET_SYNC_WORDS (2 * MAX_ROUNDS)

// Ends the job if the arguments name no set that holds this PE.
struct team *active_set_enter(const char *call, int start, int log_stride, int size, long *sync);
void active_set_leave(struct team *team);
