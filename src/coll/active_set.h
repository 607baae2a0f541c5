// The active sets of OpenSHMEM's deprecated collectives, which run as teams. The first call with a
// set and a pSync makes the team, communicating through that pSync. Later calls find the team again
// and leave the pSync alone. src/api calls these around each such collective, on the program's
// thread.
#pragma once

#include "coll/team.h"

// The longs of a pSync that are used.
#define ACTIVE_SET_SYNC_WORDS (2 * MAX_ROUNDS)

// Finds the set's team. The arguments have to name a set that holds this PE.
enum status active_set_enter(const char *call, int start, int log_stride, int size, long *sync,
                             struct team **team);
// Closes the team if there was no room to keep it. Takes the collective's status, and returns the
// call's.
enum status active_set_leave(struct team *team, enum status status);
