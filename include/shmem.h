/* OpenSHMEM 1.6, for C99 and later and for C++. The routines are listed in ferry/routines.h. */
#ifndef FERRY_SHMEM_H
#define FERRY_SHMEM_H

#include <stddef.h>
#include <stdint.h>

#include "ferry/constants.h"
#include "ferry/signatures.h"
#include "ferry/types.h"

#define FERRY_API(name) name
#include "ferry/routines.h"
#undef FERRY_API

#if defined(__cplusplus)
#include "ferry/overloads.h"
#elif defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L
#include "ferry/generics.h"
#endif

#endif
