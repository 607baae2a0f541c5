/* The OpenSHMEM GPU draft 0.1: the GPU heap, and in CUDA sources the calls that kernels make. */
#ifndef FERRY_SHMEMG_H
#define FERRY_SHMEMG_H

#include <stddef.h>

#include "shmem.h" /* the one beside this file: Open MPI has one too */

#ifdef __cplusplus
extern "C" {
#endif

/* Collective, like their shmem_ namesakes. */
void *shmemg_malloc(size_t size);
void *shmemg_calloc(size_t count, size_t size);
void *shmemg_align(size_t alignment, size_t size);
void shmemg_free(void *ptr);

#ifdef __cplusplus
}
#endif

#if defined(__cplusplus) && defined(__CUDACC__)
#define SHMEMG_DEVICE __device__
#include <ferry/device/api.cuh>
#else
#define SHMEMG_DEVICE
#endif

#endif
