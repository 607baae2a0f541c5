// The arguments of a collective that all members have to agree on, and their comparison under
// FERRY_CHECK. team_enter calls this on the program's thread.
#pragma once

#include <stddef.h>

#include "coll/group.h"

struct arguments {
    // For routines that may stand in for one another. With NULL, the call's name has to match, and
    // that covers the kind, the type and the operation.
    const char *kind;
    int root;
    size_t bytes;
    ptrdiff_t dest_stride;
    ptrdiff_t source_stride;
};

// A member's arguments, as it writes them to the next member's control segment.
struct packed_arguments {
    char call[64];
    char kind[64];
    int64_t root;
    uint64_t bytes;
    int64_t strides[2];
};

// Collective. The job fails if the arguments differ. `offset` is that of the packed_arguments in
// the control segment.
void arguments_compare(struct group *group, size_t offset, const struct arguments *arguments) COLD;
