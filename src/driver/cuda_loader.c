#include "driver/cuda_loader.h"

#include <dlfcn.h>
#include <string.h>

#include "boot/boot.h"
#include "driver/gpu.h"

// A function of a later version is optional, and NULL if the driver lacks it.
#define OLDEST_DRIVER "11.7"
#define OLDEST_VERSION 11070

struct libcuda libcuda;

static const struct symbol {
    const char *name;
    int version;
    size_t offset;
} symbols[] = {
#define CUDA_FUNCTION(name, version, parameters) {#name, version, offsetof(struct libcuda, name)},
#include "driver/cuda_functions.def"
#undef CUDA_FUNCTION
};

static bool too_old(const char *name)
{
    return gpu_fail("libcuda.so.1 lacks %s; install a driver for CUDA " OLDEST_DRIVER " or later",
                    name);
}

static bool find_symbols(void *library)
{
    cuda_symbol_finder *find = (cuda_symbol_finder *)dlsym(library, "cuGetProcAddress");
    if (!find)
        return too_old("cuGetProcAddress");
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        void *function = NULL;
        // A missing symbol may give success and NULL.
        if (find(symbols[i].name, &function, symbols[i].version, 0) != CUDA_SUCCESS)
            function = NULL;
        if (!function && symbols[i].version <= OLDEST_VERSION)
            return too_old(symbols[i].name);
        memcpy((char *)&libcuda + symbols[i].offset, (const void *)&function, sizeof(function));
    }
    return true;
}

void *cuda_open_runner(void)
{
    return dlopen("libferry_ptx.so.1", RTLD_NOW | RTLD_NOLOAD);
}

// The PTX runner's messages name the PE, which it cannot find out by itself.
static void set_runner_pe(void *runner)
{
    void (*set_pe)(int) = (void (*)(int))dlsym(runner, "ferry_ptx_set_pe");
    if (set_pe && job.n_pes > 0)
        set_pe(job.pe);
}

bool cuda_load(bool only_if_loaded)
{
    static bool loaded;
    static void *runner;
    if (!loaded)
        runner = cuda_open_runner();
    if (runner)
        set_runner_pe(runner);
    if (loaded)
        return true;
    void *library =
        runner ? runner : dlopen("libcuda.so.1", RTLD_NOW | (only_if_loaded ? RTLD_NOLOAD : 0));
    if (!library) {
        const char *cause = dlerror();
        return gpu_fail("no CUDA driver (%s)", cause ? cause : "not loaded");
    }
    loaded = find_symbols(library);
    return loaded;
}

bool cuda_check(unsigned result, const char *function)
{
    if (result == CUDA_SUCCESS)
        return true;
    const char *name = NULL;
    if (libcuda.cuGetErrorName(result, &name) != CUDA_SUCCESS || !name)
        return gpu_fail("%s failed with error %u", function, result);
    return gpu_fail("%s failed with %s", function, name);
}
