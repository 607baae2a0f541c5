/* NVSHMEM's host calls. Outside a CUDA source, <nvshmem.h> has only those. */
#include "nvshmem.h"
