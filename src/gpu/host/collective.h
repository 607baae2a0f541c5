// The host's blocking collectives where an array is device memory. They take the arguments of their
// counterparts in coll/collective.h, and need no kernel: data moves as in a host's put, and the CPU
// does the arithmetic. src/api calls them through RUN_COLLECTIVE, on the program's threads.
#pragma once

#include "base/span.h"
#include "coll/collective.h"
#include "gpu/host/access.h"

// Whether either array is symmetric device memory.
bool gpu_holds_either(const void *dest, const void *source);

// coll_NAME or gpu_NAME, whichever can take these arrays.
#define COLLECTIVE_FOR(name, dest, source)                                                         \
    (unlikely(gpu_memory_exists) && gpu_holds_either(dest, source) ? gpu_##name : coll_##name)
// Runs it within a span of the trace, and yields its status.
#define RUN_COLLECTIVE(name, call, team, dest, source, ...)                                        \
    (trace_span_begin(call),                                                                       \
     end_span(COLLECTIVE_FOR(name, dest, source)(call, team, dest, source, __VA_ARGS__)))

ALWAYS_INLINE enum status end_span(enum status status)
{
    trace_span_end();
    return status;
}

__typeof__(coll_broadcast) gpu_broadcast;
__typeof__(coll_collect) gpu_collect;
__typeof__(coll_fcollect) gpu_fcollect;
__typeof__(coll_gather) gpu_gather;
__typeof__(coll_scatter) gpu_scatter;
__typeof__(coll_alltoall) gpu_alltoall;
__typeof__(coll_alltoall_uneven) gpu_alltoall_uneven;
__typeof__(coll_reduce) gpu_reduce;
__typeof__(coll_reduce_root) gpu_reduce_root;
__typeof__(coll_reduce_scatter) gpu_reduce_scatter;
__typeof__(coll_scan) gpu_scan;
