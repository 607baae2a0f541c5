// What the files behind the NVSHMEM names share.
#pragma once

#include <stdbool.h>

#include "api/entry.h"
#include "ferry/nvshmem_library.h"

// Collective over the communicator at `comm`: makes its ranks the job of the next start. Returns
// one of NVSHMEM's codes.
int nvshmem_choose_mpi_job(const char *call, const void *comm);

// Whether the GPU heap has started. If not, it says how to start it.
bool nvshmem_require_heap(const char *call);
