/* The profiling interface: every routine of <shmem.h> again, with "p" before its name. */
#ifndef FERRY_PSHMEM_H
#define FERRY_PSHMEM_H

#include "shmem.h"

#define FERRY_API(name) p##name
#include "ferry/routines.h"
#undef FERRY_API

#endif
