// What the files of this folder share. They implement ferry/nvshmem_library.h: the few functions
// that the NVSHMEM headers cannot map onto Ferry's own calls. All run on the program's thread.
#pragma once

#include <stdbool.h>

#include "api/entry.h"
#include "ferry/nvshmem_library.h"

// These choose the job of the next start, and return one of NVSHMEM's codes. While the library
// runs, they refuse a job that does not have its PEs in their order.
int nvshmem_choose_id(const char *call, const shmemx_unique_id_t *id, int pe, int n_pes);
// Collective over the communicator at `comm`.
int nvshmem_choose_mpi_job(const char *call, const void *comm);

// entry_refuse for NVSHMEMX_ERROR_INVALID_VALUE. Where errors return, shmemx_error has Ferry's
// code.
static inline int nvshmem_refuse(enum status status)
{
    return entry_refuse(status, -1) ? NVSHMEMX_ERROR_INVALID_VALUE : NVSHMEMX_SUCCESS;
}

// Whether the GPU heap has started. If not, it says how to start it.
bool nvshmem_check_heap(const char *call);
