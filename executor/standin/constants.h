// The driver's constants, for the C files of this folder, which do not see cuda.h.
#pragma once

enum {
#define CUDA_CONSTANT(name, value) name = (value),
#include "driver/cuda_constants.def"
#undef CUDA_CONSTANT
};

enum {
    LOCATION_HOST_NUMA = 3
};

enum {
    ERROR_INVALID_VALUE = 1,
    ERROR_OUT_OF_MEMORY = 2,
    ERROR_NOT_INITIALIZED = 3,
    ERROR_NO_DEVICE = 100,
    ERROR_INVALID_DEVICE = 101,
    ERROR_INVALID_HANDLE = 400,
    ERROR_NOT_FOUND = 500,
    ERROR_NOT_PERMITTED = 800,
    ERROR_NOT_SUPPORTED = 801,
    ERROR_UNKNOWN = 999
};
