// The stand-in for libnvidia-ml, which libferry calls on the program's thread. As the real one
// does, it ignores CUDA_VISIBLE_DEVICES, but not a device cgroup.
#include <stdio.h>
#include <string.h>

#include "internal.h"

enum {
#define NVML_CONSTANT(name, value) name = (value),
#include "driver/nvml_constants.def"
#undef NVML_CONSTANT
};

enum {
    STATUS_NOT_SUPPORTED = 5,
    ERROR_DRIVER_NOT_LOADED = 9,
    ERROR_UNKNOWN = 999
};

struct nvmlDevice_st {
    char unused;
};

#define NVML_FUNCTION(result, name, parameters) STANDIN_API result name parameters;
#include "driver/nvml_functions.def"
#undef NVML_FUNCTION

static struct nvmlDevice_st devices[GPUS];
static int users;

static bool fails(const char *name)
{
    REQUIRE(users > 0);
    return standin_should_fail(name);
}

unsigned nvmlInit_v2(void)
{
    if (standin_has("no-nvml") || standin_should_fail(__func__))
        return ERROR_DRIVER_NOT_LOADED;
    users++;
    standin_count_objects(1);
    return NVML_SUCCESS;
}

unsigned nvmlShutdown(void)
{
    REQUIRE(users > 0);
    users--;
    standin_count_objects(-1);
    return NVML_SUCCESS;
}

const char *nvmlErrorString(unsigned error)
{
    return error == ERROR_DRIVER_NOT_LOADED ? "Driver Not Loaded" : "Unknown Error";
}

unsigned nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = GPUS;
    return fails(__func__) ? ERROR_UNKNOWN : NVML_SUCCESS;
}

unsigned nvmlDeviceGetHandleByIndex_v2(unsigned index, struct nvmlDevice_st **device)
{
    REQUIRE(index < GPUS);
    if (fails(__func__))
        return ERROR_UNKNOWN;
    if (!standin_may_open((int)index))
        return NVML_ERROR_NO_PERMISSION;
    *device = &devices[index];
    return NVML_SUCCESS;
}

// Under MIG, CUDA's UUIDs are those of instances, which NVML does not know as GPUs.
unsigned nvmlDeviceGetHandleByUUID(const char *uuid, struct nvmlDevice_st **device)
{
    if (fails(__func__))
        return ERROR_UNKNOWN;
    for (int gpu = 0; gpu < GPUS && !standin_has("mig"); gpu++) {
        char its[48];
        snprintf(its, sizeof(its), GPU_UUID_FORMAT, gpu);
        if (strcmp(uuid, its) == 0 && standin_may_open(gpu)) {
            *device = &devices[gpu];
            return NVML_SUCCESS;
        }
    }
    return NVML_ERROR_NOT_FOUND;
}

unsigned nvmlDeviceGetP2PStatus(struct nvmlDevice_st *device, struct nvmlDevice_st *peer,
                                unsigned capability, unsigned *status)
{
    bool atomics = capability == NVML_P2P_CAPS_INDEX_ATOMICS;
    REQUIRE(device && peer && device != peer);
    REQUIRE(atomics || capability <= NVML_P2P_CAPS_INDEX_WRITE);
    if (fails(__func__))
        return ERROR_UNKNOWN;
    bool lacks = standin_has("no-p2p") || (atomics && standin_has("no-p2p-atomics"));
    *status = lacks ? STATUS_NOT_SUPPORTED : NVML_P2P_STATUS_OK;
    return NVML_SUCCESS;
}
