// What the parts of the stand-in share.
#pragma once

#include <stdint.h>

#include "base/compiler.h"
#include "gpu/cuda_types.h"
#include "kernels/step.h"
#include "standin.h"

enum {
#define CUDA_CONSTANT(name, value) name = (value),
#include "gpu/cuda_constants.def"
#undef CUDA_CONSTANT
};

enum {
    ERROR_INVALID_VALUE = 1,
    ERROR_OUT_OF_MEMORY = 2,
    ERROR_NOT_INITIALIZED = 3,
    ERROR_NO_DEVICE = 100,
    ERROR_INVALID_DEVICE = 101,
    ERROR_INVALID_HANDLE = 400,
    ERROR_NOT_SUPPORTED = 801,
    ERROR_UNKNOWN = 999
};

// Each function of the driver is defined as real_NAME. calls.c stands in front of it.
#define CUDA_FUNCTION(name, version, parameters) unsigned real_##name parameters;
#include "gpu/cuda_functions.def"
#undef CUDA_FUNCTION

#define GPUS 4
#define GRANULARITY ((size_t)2 << 20)

// calls.c. GDRCopy's stand-in uses the exported ones.
STANDIN_API bool standin_has(const char *option);
STANDIN_API _Noreturn void standin_violation(const char *format, ...) PRINTF_LIKE(1);
// Counts a call, and returns whether it is the one to fail.
STANDIN_API bool standin_is_doomed(const char *name);
STANDIN_API void standin_count_objects(int change);
STANDIN_API void standin_forbid_proxies(const char *name);
void lock_driver(void);
void unlock_driver(void);

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : standin_violation("%s needs %s", __func__, #condition))

// devices.c. A "gpu" is a number that all processes share, unlike an ordinal.
bool is_initialized(void);
bool has_context(void);
int current_gpu(void);
int gpu_of(int ordinal);
int ordinal_of(int gpu); // -1 if it is hidden
bool can_map(int gpu);
bool has_atomics_on(int gpu);
size_t gpu_memory_bytes(void);
void require_relaxed_capture(const char *name);

// ranges.c
enum range_kind {
    RANGE_RESERVED,  // cuMemAddressReserve
    RANGE_MAPPED,    // cuMemMap
    RANGE_ALLOCATED, // cuMemAlloc
    RANGE_OPENED,    // cuIpcOpenMemHandle
    RANGE_PINNED     // cuMemHostRegister
};

struct range {
    enum range_kind kind;
    char *start;
    size_t size;
    char *view;  // of `start`, in a mapping that is never guarded
    char *block; // the whole pages that hold it
    size_t block_size;
    int gpu;
    int descriptor;
    bool accessible;
    bool gpudirect;
    bool managed;
    int users; // opens of an IPC handle, or pins by GDRCopy
    uint64_t id;
    uint64_t remote_id;
    struct range *next;
};

struct range *range_add(struct range range);
void range_remove(struct range *range);
// Any kind but a reservation.
struct range *range_at(const void *address);
struct range *range_of_kind(enum range_kind kind, const void *address);
bool range_overlaps(enum range_kind kind, const char *start, size_t size);
struct range *first_range(void);
// standin_view, with the lock held.
char *view_of(const void *address, size_t length);
// Whether third parties could pin these pages of this process's GPU memory.
bool is_pinnable(const char *start, size_t size);
// Inaccessible address space of twice the size: the device's range and then its view.
char *reserve_pair(size_t size, size_t alignment);
void map_memory(char *start, char *view, size_t size, int descriptor);
void unmap_memory(char *start, char *view, size_t size);

// guard.c: makes mapped device memory usable by kernels, if there are any, and by nothing else.
void guard_admit_kernels(char *start, size_t size);

// fatbin.c. fatbin_load returns whether the image is one.
bool fatbin_load(const void *image);
unsigned fatbin_launch(const struct ferry_batch *batch, unsigned blocks, unsigned threads,
                       struct CUstream_st *stream);

// ptx.c
bool kernel_is_compiled(const struct CUfunc_st *kernel);
void ptx_run(const struct CUfunc_st *kernel, const uint64_t *arguments);
// Copies the parameters of a launch.
void ptx_read_arguments(const struct CUfunc_st *kernel, void **parameters, uint64_t *arguments);
#define PTX_MAX_PARAMETERS 8

// For GDRCopy: pins or unpins pages, and returns their view or NULL.
STANDIN_API char *standin_pin_pages(char *start, size_t size, int change);

static inline char *to_address(cuda_pointer pointer)
{
    return (char *)(uintptr_t)pointer;
}
