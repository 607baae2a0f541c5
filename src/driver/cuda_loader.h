// Opens libcuda at run time, so that Ferry builds and runs without CUDA. The rest of src/driver
// calls the driver through the table `libcuda`. The program's thread fills that at the start, and
// any thread but a proxy may then use it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"
#include "driver/cuda_types.h"

enum {
#define CUDA_CONSTANT(name, value) name = (value),
#include "driver/cuda_constants.def"
#undef CUDA_CONSTANT
};

struct libcuda {
#define CUDA_FUNCTION(name, version, parameters) unsigned(*name) parameters;
#include "driver/cuda_functions.def"
#undef CUDA_FUNCTION
};

extern HIDDEN struct libcuda libcuda;

// The PTX runner, if the process has it loaded. It then serves as libcuda, GDRCopy and NVML,
// whatever else is installed. The caller owns the handle.
void *cuda_open_runner(void);

// Fills `libcuda`, but does not initialise it. With `only_if_loaded`, fails unless the program has
// opened the library already. It is never closed: its threads and exit handlers outlive its users.
bool cuda_load(bool only_if_loaded);

// Returns whether the result is a success, and otherwise sets gpu_error.
bool cuda_check(unsigned result, const char *function);
#define CUDA_TRY(function, ...) cuda_check(libcuda.function(__VA_ARGS__), #function)

static inline cuda_pointer cuda_from_address(const void *address)
{
    return (uintptr_t)address;
}

static inline char *cuda_to_address(cuda_pointer pointer)
{
    return (char *)(uintptr_t)pointer;
}
