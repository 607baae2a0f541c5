#include "driver/hidden_gpus.h"

#include <dlfcn.h>
#include <stdio.h>

#include "driver/cuda_loader.h"
#include "driver/gpu.h"

// Each message continues this.
#define HIDDEN_AND "another PE's GPU is hidden, and "

struct nvmlDevice_st;

enum {
#define NVML_CONSTANT(name, value) name = (value),
#include "driver/nvml_constants.def"
#undef NVML_CONSTANT
};

static struct {
#define NVML_FUNCTION(result, name, parameters) result(*name) parameters;
#include "driver/nvml_functions.def"
#undef NVML_FUNCTION
} nvml;

static void *library; // NULL unless NVML is initialised

static bool check(unsigned result, const char *function)
{
    return result == NVML_SUCCESS || gpu_fail(HIDDEN_AND "%s failed (%s); " SHOW_ALL_GPUS, function,
                                              nvml.nvmlErrorString(result));
}

#define NVML_TRY(function, ...) check(nvml.function(__VA_ARGS__), #function)

static bool find_symbols(void *opened)
{
    bool found = true;
#define NVML_FUNCTION(result, name, parameters)                                                    \
    nvml.name = (__typeof__(nvml.name))dlsym(opened, #name);                                       \
    found &= nvml.name != NULL;
#include "driver/nvml_functions.def"
#undef NVML_FUNCTION
    return found || gpu_fail(HIDDEN_AND "libnvidia-ml.so.1 lacks a function; " SHOW_ALL_GPUS);
}

static bool start_nvml(void)
{
    if (library)
        return true;
    void *opened = cuda_open_runner();
    // Like libcuda, it is not made to be unloaded.
    if (!opened)
        opened = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!opened)
        return gpu_fail(HIDDEN_AND "NVML is not installed (%.120s); install it, or " SHOW_ALL_GPUS,
                        dlerror());
    if (find_symbols(opened) && check(nvml.nvmlInit_v2(), "nvmlInit_v2"))
        library = opened;
    else
        dlclose(opened);
    return library != NULL;
}

void hidden_gpus_stop(void)
{
    if (!library)
        return;
    nvml.nvmlShutdown();
    dlclose(library);
    library = NULL;
}

// Older drivers share a hidden GPU's memory only by CUDA IPC, which cannot carry the heap.
static bool check_driver(void)
{
    int version;
    return CUDA_TRY(cuDriverGetVersion, &version) &&
           (version >= 12000 ||
            gpu_fail(HIDDEN_AND
                     "the driver is for a CUDA before 12; update it, or " SHOW_ALL_GPUS));
}

static bool is_unseen(unsigned result)
{
    return result == NVML_ERROR_NOT_FOUND || result == NVML_ERROR_NO_PERMISSION;
}

// By UUID, because the MIG instances of a GPU share its bus address, and cannot map one another.
static unsigned look_up(const uint8_t uuid[GPU_UUID_BYTES], struct nvmlDevice_st **device)
{
    char name[48] = "GPU";
    size_t length = 3;
    for (int i = 0; i < GPU_UUID_BYTES; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        length += (size_t)snprintf(name + length, sizeof(name) - length, "%s%02x",
                                   starts_group ? "-" : "", uuid[i]);
    }
    return nvml.nvmlDeviceGetHandleByUUID(name, device);
}

static bool find_own(const uint8_t uuid[GPU_UUID_BYTES], struct nvmlDevice_st **device)
{
    if (!check_driver() || !start_nvml())
        return false;
    unsigned result = look_up(uuid, device);
    if (is_unseen(result))
        return gpu_fail(HIDDEN_AND "NVML does not know this PE's, as with a MIG instance, which "
                                   "has no peer access; give the PEs whole GPUs");
    return check(result, "nvmlDeviceGetHandleByUUID");
}

static bool fail_as_unseen(void)
{
    return gpu_fail(HIDDEN_AND "NVML cannot see it either, as under a device cgroup; give srun "
                               "--gres-flags=allow-task-sharing, or " SHOW_ALL_GPUS);
}

static bool find_peer(const uint8_t uuid[GPU_UUID_BYTES], struct nvmlDevice_st **device)
{
    unsigned result = look_up(uuid, device);
    return is_unseen(result) ? fail_as_unseen() : check(result, "nvmlDeviceGetHandleByUUID");
}

static bool query(struct nvmlDevice_st *own, struct nvmlDevice_st *peer, unsigned capability,
                  bool *has)
{
    unsigned status = NVML_P2P_STATUS_UNKNOWN;
    if (!NVML_TRY(nvmlDeviceGetP2PStatus, own, peer, capability, &status))
        return false;
    *has = status == NVML_P2P_STATUS_OK;
    return status != NVML_P2P_STATUS_UNKNOWN ||
           gpu_fail(HIDDEN_AND "NVML does not know the link to it; " SHOW_ALL_GPUS);
}

static enum gpu_peer_access access_between(struct nvmlDevice_st *own, struct nvmlDevice_st *peer)
{
    bool reads;
    bool writes;
    bool atomics;
    if (!query(own, peer, NVML_P2P_CAPS_INDEX_READ, &reads) ||
        !query(own, peer, NVML_P2P_CAPS_INDEX_WRITE, &writes))
        return PEER_ACCESS_UNKNOWN;
    if (!reads || !writes)
        return PEER_ACCESS_NONE;
    if (!query(own, peer, NVML_P2P_CAPS_INDEX_ATOMICS, &atomics))
        return PEER_ACCESS_UNKNOWN;
    return atomics ? PEER_ACCESS_ATOMICS : PEER_ACCESS_STORES;
}

enum gpu_peer_access hidden_gpu_access(const uint8_t from[GPU_UUID_BYTES],
                                       const uint8_t to[GPU_UUID_BYTES])
{
    struct nvmlDevice_st *own = NULL;
    struct nvmlDevice_st *peer = NULL;
    return find_own(from, &own) && find_peer(to, &peer) ? access_between(own, peer)
                                                        : PEER_ACCESS_UNKNOWN;
}

enum gpu_peer_access hidden_gpus_weakest_access(const uint8_t from[GPU_UUID_BYTES])
{
    struct nvmlDevice_st *own = NULL;
    unsigned count;
    if (!find_own(from, &own) || !NVML_TRY(nvmlDeviceGetCount_v2, &count))
        return PEER_ACCESS_UNKNOWN;
    enum gpu_peer_access weakest = PEER_ACCESS_ATOMICS;
    bool has_peer = false;
    for (unsigned index = 0; index < count; index++) {
        struct nvmlDevice_st *peer;
        // The count may include GPUs that a cgroup denies.
        if (nvml.nvmlDeviceGetHandleByIndex_v2(index, &peer) != NVML_SUCCESS || peer == own)
            continue;
        weakest = weaker_access(weakest, access_between(own, peer));
        has_peer = true;
    }
    return has_peer || fail_as_unseen() ? weakest : PEER_ACCESS_UNKNOWN;
}
