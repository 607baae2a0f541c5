// shmemx_collective_on_stream, once its arguments are in normal form: as a collective of symmetric
// arrays, or else as the steps of device/kernels/staged.cuh. src/api calls this on any of the
// program's threads. It waits for no other PE.
#pragma once

#include "coll/normal_form.h"
#include "coll/team.h"
#include "gpu/streams/stream.h"

// Whether the collectives of symmetric arrays can do it, and if so as which. All members find the
// same. It is no barrier, and `what` has no lists.
bool stream_collective_is_direct(const struct team *team, const shmemx_collective_t *what,
                                 const struct collective *checked, struct ferry_collective *direct);

// Checks that kernels can address the arrays, and then queues it.
enum status stream_collective_stage(const char *call, const struct team *team,
                                    const struct collective *collective,
                                    struct CUstream_st *stream);
