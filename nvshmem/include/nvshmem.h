/* NVSHMEM 3's API, as inline names over Ferry's. docs/nvshmem.md lists what differs. */
#ifndef FERRY_NVSHMEM_H
#define FERRY_NVSHMEM_H

/* Programs count on getting these. */
#include <assert.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C++" {
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif
#include <cuda.h>
#include <cuda_runtime.h>

#include <ferry/nvshmem/parts/atomics.h>
#include <ferry/nvshmem/parts/collectives.h>
#include <ferry/nvshmem/parts/setup.h>
#include <ferry/nvshmem/parts/transfers.h>
#ifdef __cplusplus
}
#endif

#endif
