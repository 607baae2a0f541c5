// Starts and ends FERRY_STATS, FERRY_TRACE and NVTX's ranges, for src/runtime. src/api tells them
// of each host operation, on whichever thread makes it.
#pragma once

#include "heap/segment.h"

// Collective. The transport runs from before the first until after the second, and the engine
// only in between.
void observe_start(const char *call);
void observe_stop(const char *call);

// The program is exiting without finalizing.
void observe_exit(void);

// Counts and traces a host operation on `pe`, if FERRY_STATS or FERRY_TRACE is on.
void observe_access(const char *call, enum request_kind kind, int pe, struct symmetric at,
                    size_t bytes);

// symmetric_examine, and then observe_access. While either setting is on, the inline look-up of
// segments always fails, so every operation comes here.
struct symmetric observe_examine(const char *call, enum request_kind kind, int pe,
                                 const void *address, size_t length);
