// The checks of a collective on GPU memory, whether a stream or the host carries it out.
#pragma once

#include "coll/team.h"
#include "ferry/device_collective.h"

// From the first byte of each array to its last, as far as the arguments tell. Zero for the uneven
// all-to-all, and for the dest of a collect.
struct spans {
    size_t dest;
    size_t source;
};

// Ends the job for a bad root, stride or count, or for arrays that overlap as they must not.
struct spans gpu_collective_check(const char *call, const struct team *team,
                                  const struct ferry_collective *collective);
