// Ranges in the NVTX domain "Ferry". A build without NVTX's headers has none.
#pragma once

#include <stdbool.h>

// Returns whether a profiler listens. The other two need that.
bool nvtx_start(void);
void nvtx_push(const char *name);
void nvtx_pop(void);
