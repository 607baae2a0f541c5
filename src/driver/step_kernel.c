#include "driver/step_kernel.h"

#include <assert.h>
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "driver/cuda_driver.h"
#include "driver/cuda_loader.h"
#include "driver/gpu.h"

extern HIDDEN const void *const steps_fatbin;

static struct cuda_kernel on_gpu;
static struct CUfunc_st *for_short_batches, *for_copies, *for_staged; // in the same module
static char why_not_on_gpu[GPU_ERROR_BYTES];

static ferry_steps_launcher *on_executor;
static char why_not_on_executor[GPU_ERROR_BYTES];

// Gives the kernels their copy of the state, as device/module.cuh does for a program's.
static bool load(const struct ferry_device_state *state)
{
    cuda_pointer copy = 0;
    size_t bytes = 0;
    bool loaded =
        cuda_kernel_load(&on_gpu, steps_fatbin, FERRY_STEPS_KERNEL) && cuda_enter() &&
        cuda_leave_with(
            CUDA_TRY(cuModuleGetFunction, &for_short_batches, on_gpu.module,
                     FERRY_SHORT_STEPS_KERNEL) &&
            CUDA_TRY(cuModuleGetFunction, &for_copies, on_gpu.module, FERRY_COPY_KERNEL) &&
            CUDA_TRY(cuModuleGetFunction, &for_staged, on_gpu.module, FERRY_STAGED_KERNEL) &&
            CUDA_TRY(cuModuleGetGlobal, &copy, &bytes, on_gpu.module, "ferry_device_state_copy")) &&
        gpu.driver->copy(cuda_to_address(copy), state, bytes);
    if (!loaded)
        cuda_kernel_unload(&on_gpu);
    return loaded;
}

bool step_kernel_start(const struct ferry_device_state *state)
{
    if (gpu.device.is_executor)
        return true;
    if (!steps_fatbin)
        gpu_fail("this Ferry was built without nvcc; build it again where nvcc is installed");
    else if (load(state))
        return true;
    snprintf(why_not_on_gpu, sizeof(why_not_on_gpu), "%s", gpu_error());
    return !steps_fatbin;
}

void step_kernel_stop(void)
{
    cuda_kernel_unload(&on_gpu);
}

bool step_kernel_is_usable(void)
{
    return gpu.device.is_executor || on_gpu.function || gpu_fail("%s", why_not_on_gpu);
}

static struct CUfunc_st *entry_for(const struct ferry_batch *batch)
{
    enum ferry_step_kind kind = batch->steps[0].kind;
    if (batch->launch.count == 1 && (kind == FERRY_STEP_COPY || kind == FERRY_STEP_LONG_COPY))
        return for_copies;
    if (ferry_step_is_staged(batch->steps))
        return for_staged;
    return batch->launch.count <= FERRY_SHORT_BATCH_STEPS ? for_short_batches : on_gpu.function;
}

static bool launch_on_gpu(const struct ferry_batch *batch, struct step_grid grid,
                          struct CUstream_st *stream)
{
    assert(on_gpu.function);
    void *parameters[] = {(void *)batch};
    return CUDA_TRY(cuLaunchKernel, entry_for(batch), grid.blocks, 1, 1, grid.threads, 1, 1, 0,
                    stream, parameters, NULL);
}

// The library is never closed: the executor's graphs may hold its kernel for ever.
static void open_executor_library(void)
{
    // The library lies beside the executor's. RTLD_DI_ORIGIN gives that folder in full, whereas
    // l_name may be relative to a working folder that the program has left.
    char path[PATH_MAX + sizeof("/" FERRY_STEPS_LIBRARY)] = "";
    Dl_info info;
    struct link_map *executor = NULL;
    if (dladdr1(gpu.driver, &info, (void **)&executor, RTLD_DL_LINKMAP) && executor->l_name[0])
        dlinfo(executor, RTLD_DI_ORIGIN, path);
    size_t length = strlen(path);
    snprintf(path + length, sizeof(path) - length, "%s" FERRY_STEPS_LIBRARY, length ? "/" : "");
    void *library = dlopen(path, RTLD_NOW);
    if (library)
        on_executor = (ferry_steps_launcher *)dlsym(library, FERRY_STEPS_LAUNCHER);
    if (!on_executor)
        snprintf(why_not_on_executor, sizeof(why_not_on_executor), "%s", dlerror());
}

static bool launch_on_executor(const struct ferry_batch *batch, struct step_grid grid,
                               struct CUstream_st *stream)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_executor_library);
    const char *failure = why_not_on_executor;
    if (on_executor)
        failure = on_executor(batch, grid.blocks, grid.threads, stream);
    return !failure || gpu_fail("%s", failure);
}

bool step_kernel_launch(const struct ferry_batch *batch, struct step_grid grid,
                        struct CUstream_st *stream)
{
    assert(batch->launch.count > 0 && batch->launch.count <= FERRY_BATCH_STEPS);
    return gpu.device.is_executor ? launch_on_executor(batch, grid, stream)
                                  : launch_on_gpu(batch, grid, stream);
}
