/* Ferry's extensions to the host API: unique IDs, more collectives and teams, errors that return,
 * the collective launch, messages, stream calls and registered buffers. Each header below names its
 * reference page.
 *
 * Reference for the calls below: docs/reference/memory.md. */
#ifndef FERRY_SHMEMX_H
#define FERRY_SHMEMX_H

#include <stddef.h>
#include <stdint.h>

#include "shmem.h" /* in quotes, to get Ferry's and not Open MPI's */

#include <ferry/shmemx_boot.h>
#include <ferry/shmemx_coll.h>
#include <ferry/shmemx_collective.h>
#include <ferry/shmemx_error.h>
#include <ferry/shmemx_launch.h>
#include <ferry/shmemx_msg.h>
#include <ferry/shmemx_stream.h>
#include <ferry/shmemx_team.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What runs kernels. */
enum shmemx_gpu {
    SHMEMX_GPU_CUDA = 1,
    SHMEMX_GPU_EXECUTOR = 2
};

/* Starts the GPU heap on the current device of that kind, for a program that decides as it runs.
 * Collective, and does nothing if the heap has started so. Returns SHMEMX_SUCCESS or an error. */
int shmemx_gpu_start(int kind);

/* A registered buffer. Handles are never used twice, and none equals SHMEMX_BUFFER_INVALID. */
typedef uint64_t shmemx_buffer_t;
#define SHMEMX_BUFFER_INVALID ((shmemx_buffer_t)0)

/* These return 0, or else say why on standard error, change nothing and return -1. A buffer is
 * device or pinned memory. Registering a range again gives the same handle, which then has to be
 * unregistered once more. */

/* Lets puts and gets use the buffer as their local side with no copy in between, where the network
 * can reach it. Local. The GPU heap must have started. */
int shmemx_buffer_register(void *address, size_t size, shmemx_buffer_t *buffer);

/* Makes the buffer symmetric. Collective: the size, and the address modulo 16, are the same on
 * every PE. It waits for no stream, so first synchronise with any that still writes the buffer. */
int shmemx_buffer_register_symmetric(void *address, size_t size, shmemx_buffer_t *buffer);

/* Undoes one registration. Collective if that was. No running kernel may be using the buffer. */
int shmemx_buffer_unregister(shmemx_buffer_t buffer);

/* Gives the handle of the buffer that starts at `address`, or of the newest if several do. */
int shmemx_buffer_find(const void *address, shmemx_buffer_t *buffer);

#ifdef __cplusplus
}
#endif

#endif
