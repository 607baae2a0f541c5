#include "gpu/kernels/modules.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <shmemx.h>
#include <stdio.h>
#include <string.h>

#include "base/failure.h"
#include "base/log.h"
#include "base/runtime_state.h"
#include "driver/cuda_driver.h"
#include "driver/gpu.h"

const struct gpu_driver *_Atomic gpu_modules_active_driver;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ferry_module *modules;
static int chosen;
static const struct ferry_device_state *current_state;

static const char *file_of(const struct ferry_module *module)
{
    Dl_info info;
    return dladdr(module, &info) && info.dli_fname ? info.dli_fname : "the program";
}

static bool was_built_for(const struct ferry_module *module, const void *driver)
{
    return module->driver == driver ||
           gpu_fail("%s has kernels built for %s, but %s %s; give `ferrycc` "
                    "--cpu for all files or for none",
                    file_of(module), driver ? "CUDA" : "the CPU",
                    chosen ? "the GPU heap is for" : "others are built for",
                    driver ? "the CPU" : "CUDA");
}

static const void *executor_in(void *library)
{
    const void *(*executor)(void) = (const void *(*)(void))dlsym(library, "ferry_cpu_driver");
    return executor ? executor() : NULL;
}

// It lies beside this library, and stays loaded.
static bool load_executor(const struct gpu_driver **driver)
{
    Dl_info own;
    const char *slash = dladdr(&chosen, &own) ? strrchr(own.dli_fname, '/') : NULL;
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%.*slibferry_cpu.so.1",
             slash ? (int)(slash + 1 - own.dli_fname) : 0, slash ? own.dli_fname : "");
    void *library = dlopen(path, RTLD_NOW);
    *driver = library ? executor_in(library) : NULL;
    return *driver || gpu_fail("cannot load the CPU executor: %s", dlerror());
}

void gpu_modules_choose(int kind)
{
    chosen = kind;
}

bool gpu_modules_driver(const struct gpu_driver **driver)
{
    // A program with no kernel calls may still be linked with the executor.
    *driver = chosen == SHMEMX_GPU_CUDA ? NULL : executor_in(RTLD_DEFAULT);
    if (chosen == SHMEMX_GPU_EXECUTOR && !*driver && !load_executor(driver))
        return false;
    bool agree = true;
    pthread_mutex_lock(&lock);
    if (modules && !chosen)
        *driver = modules->driver;
    for (const struct ferry_module *module = modules; module && agree; module = module->next)
        agree = was_built_for(module, *driver);
    pthread_mutex_unlock(&lock);
    return agree;
}

// A failure is only a notice: a file that has no code for this GPU may never launch anything.
static void upload(const struct ferry_module *module)
{
    int error = -1;
    if (gpu.driver->enter()) {
        error = module->upload(current_state);
        gpu.driver->leave();
    }
    if (error && current_state)
        log_notice(NULL,
                   "kernels of %s cannot use Ferry: setting their state gave CUDA error %d; check "
                   "that they were built for the %s",
                   file_of(module), error, gpu.device.name);
}

void gpu_modules_upload(const struct ferry_device_state *state)
{
    pthread_mutex_lock(&lock);
    current_state = state;
    gpu_modules_active_driver = state ? gpu.driver : NULL;
    for (const struct ferry_module *module = modules; module; module = module->next)
        upload(module);
    pthread_mutex_unlock(&lock);
}

const struct ferry_device_state *gpu_modules_state(void)
{
    return current_state;
}

// A running kernel may go on reading the earlier extent, or half of each. No valid call goes wrong
// by that, as one beyond what it reads asks the original. The same holds if a copy fails.
void gpu_modules_raise_extent(uint64_t extent)
{
    pthread_mutex_lock(&lock);
    for (const struct ferry_module *module = modules; module; module = module->next)
        if (current_state && module->copy)
            gpu.driver->copy(&module->copy->heap.extent, &extent, sizeof(extent));
    pthread_mutex_unlock(&lock);
}

// A constructor has no caller to return to. Its error is the job's, if there is one.
static void refuse(enum status status)
{
    if (!runtime_is_open())
        fatal(NULL, "%s", status_message());
    failure_raise(status);
}

__attribute__((visibility("default"))) void ferry_module_register(struct ferry_module *module)
{
    if (module->layout != FERRY_DEVICE_LAYOUT) {
        refuse(status_fail(
            STATUS_INVALID, NULL,
            "%s was built with headers of another Ferry (device layout %u, not %u); rebuild it",
            file_of(module), module->layout, FERRY_DEVICE_LAYOUT));
        return;
    }
    pthread_mutex_lock(&lock);
    module->next = modules;
    modules = module;
    if (current_state) {
        if (was_built_for(module, gpu.driver == &cuda_driver ? NULL : gpu.driver)) {
            upload(module);
        } else {
            modules = module->next;
            refuse(status_fail(STATUS_INVALID, "dlopen", "%s", gpu_error()));
        }
    }
    pthread_mutex_unlock(&lock);
}

__attribute__((visibility("default"))) void ferry_module_unregister(struct ferry_module *module)
{
    pthread_mutex_lock(&lock);
    struct ferry_module **link = &modules;
    while (*link && *link != module)
        link = &(*link)->next;
    if (*link)
        *link = module->next;
    pthread_mutex_unlock(&lock);
}
