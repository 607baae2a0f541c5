// A barrier of all PEs that also checks that they are making the same call, with the same
// arguments. Allocation, the start of the GPU heap and shmem_finalize use it, on the application
// thread that makes the call.
#pragma once

#include "base/status.h"
#include <stdint.h>

enum checked_kind {
    CHECKED_ALLOCATE,
    CHECKED_REALLOCATE,
    CHECKED_FREE,
    CHECKED_START_GPU,
    CHECKED_FINALIZE
};

// A call and its arguments. Members that do not apply are 0.
struct checked_call {
    uint32_t kind; // an enum checked_kind
    uint32_t segment;
    uint64_t size;
    uint64_t alignment;
    uint64_t offset;
};

void checked_barrier_start(void);

// coll_barrier_all, which fails the job unless all PEs pass the same `checked`.
enum status checked_barrier(const char *call, struct checked_call checked);
