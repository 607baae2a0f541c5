// Checks what a job reports when libcuda, GDRCopy or NVML, all stand-ins, is missing, is old, or
// fails after start-up.
#include <dlfcn.h>
#include <string.h>

#include "driver/allocations.h"
#include "driver/cuda_loader.h"
#include "driver/gpu.h"
#include "driver/sharing.h"
#include "faults/harness.h"
#include "ferry/nvshmem_library.h"
#include "gpu/probe.h"
#include "standin/standin.h"

// A library or symbol that is not found, or a symbol for which `replacement` is.
static const char *replaced = "";
static void *replacement;

void *__real_dlopen(const char *file, int flags);
void *__real_dlsym(void *library, const char *name);

void *__wrap_dlopen(const char *file, int flags)
{
    return __real_dlopen(strcmp(file, replaced) == 0 ? "/nonexistent" : file, flags);
}

void *__wrap_dlsym(void *library, const char *name)
{
    return strcmp(name, replaced) == 0 ? replacement : __real_dlsym(library, name);
}

static int fail(void)
{
    return -1;
}

static long *start(void)
{
    shmem_init();
    return shmemg_calloc(1, sizeof(long));
}

#define FAILING(name, function, message, ...)                                                      \
    JOB_CASE(name, 1, "", 1, message ": " function " failed with CUDA_ERROR_UNKNOWN")              \
    {                                                                                              \
        long *block = start();                                                                     \
        CHECK(block);                                                                              \
        standin_fail(function, 1);                                                                 \
        __VA_ARGS__;                                                                               \
    }

FAILING(copy, "cuMemcpyAsync", "shmem_long_p: cannot copy 8 bytes from * to *",
        shmem_long_p(block, 1, 0))
FAILING(atomic, "cuLaunchKernel", "shmem_long_atomic_inc: cannot run the atomic on the GPU",
        shmem_long_atomic_inc(block, 0))
FAILING(clearing, "cuMemsetD8Async", "shmemg_calloc: cannot clear 8 bytes", shmemg_calloc(1, 8))
FAILING(inspection, "cuPointerGetAttributes", "cannot tell what kind of memory * is",
        shmem_long_put(block, &(long){0}, 1, 0))
FAILING(new_team, "cuMemcpyAsync", "cannot tell the GPU of a team",
        shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, NULL, 0, &(shmem_team_t){0}))

JOB_CASE(
    library_kernel, 1, "FERRY_GPU_HEAP=pinned", 1,
    "shmemx_quiet_on_stream: cannot launch the library's kernel: @(cuModuleLoadData failed|this "
    "Ferry was built without nvcc)")
{
    standin_fail("cuModuleLoadData", 1);
    start();
    shmemx_quiet_on_stream(NULL);
}

// The library's kernel as the library sees it, so that a case can take it away.
extern const void *const __real_steps_fatbin;
const void *__wrap_steps_fatbin;

__attribute__((constructor)) static void pass_the_kernel_on(void)
{
    __wrap_steps_fatbin = __real_steps_fatbin;
}

JOB_CASE(
    built_without_nvcc, 1, "", 1,
    "shmemx_quiet_on_stream: cannot launch the library's kernel: this Ferry was built without nvcc")
{
    __wrap_steps_fatbin = NULL;
    CHECK(start());
    shmemx_quiet_on_stream(NULL);
}

JOB_CASE(pinning_more, 2, "FERRY_GPU_HEAP=pinned SHMEM_DEVICE_SYMMETRIC_SIZE=1M", 0,
         "the GPU heap has no room for 8 bytes: on PE 1, cannot pin 1048576 bytes of host memory")
{
    shmem_init_thread(SHMEM_DEVICE_HOST_INIT, NULL);
    standin_fail("cuMemHostRegister", 2 * forked_pe);
    CHECK(!shmemg_malloc(8) && shmemg_malloc(8));
    shmem_finalize();
    CHECK_EQUAL(standin_live_objects(), 0);
}

JOB_CASE(unnamed_error, 1, "", 0, "")
{
    start();
    standin_fail("cuGetErrorName", 1);
    CHECK(!cuda_check(999, "cuInit") && strcmp(gpu_error(), "cuInit failed with error 999") == 0);
    shmem_finalize();
}

JOB_CASE(ancient_driver, 1, "", 1,
         "libcuda.so.1 lacks cuGetProcAddress; install a driver for CUDA 11.7")
{
    replaced = "cuGetProcAddress";
    start();
}

#define THROUGH_BAR(name, missing, stand_in, status, message)                                      \
    JOB_CASE(name, 1, OVER_TCP, status, message)                                                   \
    {                                                                                              \
        replaced = missing;                                                                        \
        replacement = (void *)(stand_in);                                                          \
        CHECK_EQUAL(shmem_long_atomic_fetch_inc(start(), 0), 0);                                   \
        shmem_finalize();                                                                          \
    }

THROUGH_BAR(no_gdrcopy, "libgdrapi.so.2", NULL, 0, "falls back to pinned*GDRCopy is not installed")
THROUGH_BAR(old_gdrcopy, "gdr_map", NULL, 0, "falls back to pinned*lacks a function of GDRCopy 2")
THROUGH_BAR(bar_read, "gdr_copy_from_mapping", fail, 1, "gdr_copy_from_mapping failed at 0x")
THROUGH_BAR(bar_write, "gdr_copy_to_mapping", fail, 1, "gdr_copy_to_mapping failed at 0x")

// A registration that is refused leaves nothing behind.
static void refuse_symmetric(void *(*allocate)(size_t), void (*release)(void *))
{
    shmemx_buffer_t buffer;
    start();
    void *memory = allocate(4096);
    CHECK_EQUAL(shmemx_buffer_register_symmetric(memory, 4096, &buffer), -1);
    release(memory);
    shmem_finalize();
    CHECK_EQUAL(standin_live_objects(), 0);
}

JOB_CASE(buffer_out_of_reach, 2, "FERRY_TEST_GPU=no-ipc,no-gdrcopy", 0,
         "not every PE can reach this device memory *cuIpcGetMemHandle failed *memory pool; "
         "*gdr_open")
{
    refuse_symmetric(standin_allocate, standin_release);
}

JOB_CASE(buffers_of_two_kinds, 2, "", 0, "of PE 0 and PE 1, only one gave device memory")
{
    if (forked_pe == 0)
        refuse_symmetric(standin_allocate, standin_release);
    else
        refuse_symmetric(standin_allocate_pinned, standin_release_pinned);
}

JOB_CASE(import_beyond_an_allocation, 1, "", 0, "")
{
    struct allocation allocation;
    struct exported_allocation exported;
    struct imported_range range = {0};
    start();
    char *memory = standin_allocate(2 << 20);
    CHECK(allocation_find(memory + 8, &allocation) && allocation.base == memory);
    CHECK(allocation_export(allocation, &exported, NULL) && exported.kind == EXPORT_IPC);
    CHECK(!imported_range_append(&range, (2 << 20) + 1, &exported, -1) && !range.base);
    CHECK(strstr(gpu_error(), "the buffer spans several allocations of cudaMalloc"));
    standin_release(memory);
    shmem_finalize();
}

JOB_CASE(no_dmabuf, 1, "SHMEM_DEBUG=1", 0, "no dma-buf for *: cuMemGetHandleForAddressRange failed")
{
    uint64_t offset;
    long *block = start();
    standin_fail("cuMemGetHandleForAddressRange", 1);
    CHECK_EQUAL(dmabuf_export(block, sizeof(*block), &offset), -1);
    shmem_finalize();
}

JOB_CASE(no_context_for_an_attribute, 1, "", 0, "")
{
    long *block = start();
    long calls = standin_calls("cuPointerSetAttribute");
    standin_fail("cuCtxPushCurrent", 1);
    gpu_make_copies_synchronous(block);
    CHECK(standin_failed() && standin_calls("cuPointerSetAttribute") == calls);
    shmem_finalize();
}

JOB_CASE(pageable_buffer, 1, "", 0,
         "nvshmemx_buffer_register: cannot pin 4096 bytes at *cuMemcpyAsync failed")
{
    static _Alignas(4096) char pageable[4096];
    start();
    standin_fail("cuMemHostRegister", 1);
    CHECK_EQUAL(ferry_nvshmem_buffer_register(pageable, 4096), NVSHMEMX_ERROR_INVALID_VALUE);
    standin_fail("cuMemcpyAsync", 1);
    CHECK_EQUAL(ferry_nvshmem_buffer_register(pageable, 4096), NVSHMEMX_ERROR_INVALID_VALUE);
    CHECK_EQUAL(ferry_nvshmem_buffer_register(pageable, 4096), NVSHMEMX_SUCCESS);
    shmem_finalize();
    CHECK_EQUAL(standin_live_objects(), 0);
}

JOB_CASE(probe, 1, "FERRY_TEST_GPU=no-gdrcopy", 0, "")
{
    static struct gpu_probe_result found;
    shmem_init();
    gpu_probe(&(struct net_abilities){0}, &found);
    CHECK(found.count == 8 && strstr(found.why_no_gdrcopy, "gdr_open failed"));
    CHECK(found.one_node[MODE_MAPPED].chosen && found.several_nodes[MODE_PINNED].chosen);
    CHECK(strstr(found.several_nodes[MODE_GPUDIRECT].why_not, "the transport cannot reach GPU"));
    standin_fail("cuDeviceGetName", 2);
    gpu_probe(&(struct net_abilities){0}, &found);
    CHECK(found.count == 0 && strstr(found.why_none, "cuDeviceGetName failed"));
    shmem_finalize();
}

// What ferry-info says of PEs that each see one GPU, on the machines of the tests gpu.hidden.*.
static void predict(enum gpu_mode_id mode, const char *why_not_mapped)
{
    static struct gpu_probe_result found;
    shmem_init();
    gpu_probe(&(struct net_abilities){0}, &found);
    CHECK(found.one_gpu_each[mode].chosen);
    CHECK(strstr(found.one_gpu_each[MODE_MAPPED].why_not, why_not_mapped));
    CHECK_EQUAL(standin_live_objects(), 0);
    shmem_finalize();
}

#define PREDICTION(name, visible, options, mode, why_not_mapped)                                   \
    JOB_CASE(predict_##name, 1, "CUDA_VISIBLE_DEVICES=" visible " FERRY_TEST_GPU=" options, 0, "") \
    {                                                                                              \
        predict(mode, why_not_mapped);                                                             \
    }

PREDICTION(one_visible, "3", "mps", MODE_MAPPED, "")
PREDICTION(all_visible, "0,1,2", "mps", MODE_MAPPED, "")
PREDICTION(no_atomics, "3", "no-p2p-atomics", MODE_GDRCOPY, "lacks native atomics")
PREDICTION(no_p2p, "3", "no-p2p", MODE_GDRCOPY, "not every PE can be mapped")
PREDICTION(no_nvml, "0,1", "no-nvml", MODE_GDRCOPY, "nvmlInit_v2 failed")
PREDICTION(cgroup, "3", "cgroup", MODE_GDRCOPY, "allow-task-sharing")
PREDICTION(cgroup_alone, "3", "cgroup,no-gdrcopy", MODE_PINNED, "allow-task-sharing")
PREDICTION(mig, "3", "mig", MODE_GDRCOPY, "MIG instance")
PREDICTION(old_driver, "3", "cuda-11.8", MODE_GDRCOPY, "before 12")

JOB_CASE(nvml_missing, 1, "", 0, "")
{
    replaced = "libnvidia-ml.so.1";
    predict(MODE_GDRCOPY, "NVML is not installed");
}

JOB_CASE(nvml_old, 1, "", 0, "")
{
    replaced = "nvmlDeviceGetP2PStatus";
    predict(MODE_GDRCOPY, "lacks a function");
}

static unsigned leave_status_unknown(void)
{
    return 0;
}

JOB_CASE(nvml_unsure, 1, "", 0, "")
{
    replaced = "nvmlDeviceGetP2PStatus";
    replacement = (void *)leave_status_unknown;
    predict(MODE_GDRCOPY, "does not know the link");
}
