// What the parts of the stand-in driver share with one another and with its back end. That is the
// library that it is compiled into, and that supplies streams and kernels: the PTX runner, or the
// tests' libcuda.
//
// Any thread may call these. Unless a function says otherwise, its caller holds the driver's lock.
// No thread waits for a stream or a kernel while it holds that.
#pragma once

#include <stdint.h>

#include "base/compiler.h"
#include "driver/cuda_types.h"
#include "standin.h"

#ifdef __cplusplus
extern "C" {
#endif

// Each function of the driver is defined as real_NAME. calls.c wraps it in checks.
#define CUDA_FUNCTION(name, version, parameters) unsigned real_##name parameters;
#include "driver/cuda_functions.def"
#undef CUDA_FUNCTION

#define GPUS 8
#define FIRST_PCI_BUS 0xf0
#define GRANULARITY ((size_t)2 << 20)

// The back end defines these, and the real_ functions for streams, copies, modules and launches.
// Those that may wait, which are the real_ ones and await_users_of_memory, run without the lock.
//
// Reports a call that breaks the driver's rules, and ends the process.
STANDIN_API __attribute__((noreturn)) void standin_violation(const char *format, ...)
    PRINTF_LIKE(1);
// Whether to enforce the rules that Ferry sets itself too, beyond those that CUDA sets any program.
bool is_strict(void);
// Device addresses are guarded: a CPU access faults. This opens a range to kernels that are native
// code, and to nothing else.
void guard_admit_kernels(char *start, size_t size);
// Waits for the streams. cuMemFree calls it first.
void await_users_of_memory(void);
int count_multiprocessors(void);

// calls.c. These need no lock. The stand-ins for GDRCopy and NVML use the exported ones.
//
// Whether FERRY_TEST_GPU lists this option: see standin.h.
STANDIN_API bool standin_has(const char *option);
// Counts a call, and returns whether it is the one to fail.
STANDIN_API bool standin_should_fail(const char *name);
// Changes what standin_live_objects returns.
STANDIN_API void standin_count_objects(int change);
// A violation on a proxy thread, which must never call CUDA.
STANDIN_API void standin_forbid_proxies(const char *name);
// The lock is recursive.
void lock_driver(void);
bool try_lock_driver(void);
void unlock_driver(void);

// Checks one of the driver's rules. Unlike an assert, it is in every build.
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : standin_violation("%s needs %s", __func__, #condition))

// devices.c. A "gpu" is a number that all processes share, unlike an ordinal.
bool is_initialized(void);
// As in CUDA, a child of fork cannot use a driver that its parent had started.
void invalidate_after_fork(void);
bool is_forked_child(void);
bool has_context(void); // of the calling thread, so it needs no lock
bool is_in_primary_context(void);
int current_gpu(void);
int gpu_of(int ordinal);
int ordinal_of(int gpu); // -1 if it is hidden
// Whether the process may open the GPU's device file at all. It takes the lock itself.
STANDIN_API bool standin_may_open(int gpu);
// Whether it can import what cuMemCreate made there.
bool can_import_from(int owner);
bool can_map(int gpu, int owner);
bool has_atomics_on(int gpu, int owner);
// Lets the kernels of `gpu` use what cuMemAlloc gave on `owner`. Returns the state before.
bool exchange_peer_access(int gpu, int owner, bool enabled);
bool has_peer_access(int gpu, int owner);
// Replaces the calling thread's current context. NULL takes it away.
void set_current_context(struct CUctx_st *context);
// Returns false for an attribute that the driver knows nothing of.
bool find_attribute(unsigned attribute, int *value);
size_t gpu_memory_bytes(void);
// A violation unless the calling thread's capture mode is relaxed.
void require_relaxed_capture(const char *name);

// As nvidia-smi and CUDA_VISIBLE_DEVICES spell it.
#define GPU_UUID_FORMAT "GPU-%02x5a5a5a-5a5a-5a5a-5a5a-5a5a5a5a5a5a"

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
    uint64_t offset;      // of an allocation's block, in its GPU's arena
    unsigned access_mask; // a bit for each GPU that has been given access
    bool imported;        // another process's memory
    bool gpudirect;
    bool managed;
    bool on_host;    // a mapping of host memory
    bool cpu_access; // to that
    bool owned;      // pinned memory that standin_allocate_pinned gave
    int users;       // opens of an IPC handle, or pins by GDRCopy
    uint64_t id;
    uint64_t remote_id;
    struct handle *handle; // of a mapping
};

// Unless NULL, called once, before there is any GPU memory.
extern void (*before_first_gpu_range)(void);
// Keeps a copy, and returns it.
struct range *range_add(struct range range);
void range_remove(struct range *range);
// The range that holds the address, of any kind but a reservation, or NULL.
struct range *range_at(const void *address);
struct range *range_of_kind(enum range_kind kind, const void *address);
bool range_overlaps(enum range_kind kind, const char *start, size_t size);
// The range whose whole pages hold the address, or failing that the reservation.
struct range *range_near(const void *address);
struct range *range_opened_from(uint64_t remote_id);
// Grows whenever a range goes away or loses a GPU's access. These two need no lock.
uint64_t ranges_generation(void);
void advance_generation(void);
// standin_view, with the lock held.
char *view_of(const void *address, size_t length);
// The same for one side of a copy: memory that the driver does not know is taken for pageable.
char *view_for_copy(const void *address, size_t length);
// Whether a NIC or GDRCopy could pin these pages of this process's GPU memory. Only a dma-buf can
// span several allocations.
bool is_pinnable(const char *start, size_t size, bool as_dmabuf);
// Inaccessible address space of twice the size: the device's range and then its view.
// It and map_memory fail when the process has no mappings left.
char *reserve_pair(size_t size, size_t alignment);
bool map_memory(char *start, char *view, size_t size, int descriptor, uint64_t offset);
void unmap_memory(char *start, char *view, size_t size);

// memory.c. Each returns NULL or false when it cannot.
struct range *allocate_on(int gpu, size_t size);
// Both the CPU and kernels can use it.
struct range *allocate_managed(int gpu, size_t size);
bool pin_host_memory(char *start, size_t size);
size_t gpu_used_bytes(int gpu);

// virtual.c. Whether two mappings' allocations have the same properties.
bool are_alike(const struct handle *first, const struct handle *second);

// For GDRCopy: pins or unpins pages, and returns their view or NULL.
STANDIN_API char *standin_pin_pages(char *start, size_t size, int change);

static inline char *to_address(cuda_pointer pointer)
{
    return (char *)(uintptr_t)pointer;
}

#ifdef __cplusplus
}
#endif
