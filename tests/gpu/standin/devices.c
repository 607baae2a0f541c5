// GPUs, their attributes and their contexts.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

#define DEEPEST_STACK 4

struct CUctx_st {
    int gpu;
    int retained;
};

static bool initialized;
static int visible[GPUS];
static int n_visible;
static struct CUctx_st contexts[GPUS];

static _Thread_local struct CUctx_st *stack[DEEPEST_STACK];
static _Thread_local int depth;
static _Thread_local unsigned capture_mode;

unsigned real_cuInit(unsigned flags)
{
    REQUIRE(flags == 0);
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    n_visible = 0;
    for (const char *at = list ? list : "0,1,2,3"; *at && n_visible < GPUS; at++)
        if (*at >= '0' && *at < '0' + GPUS)
            visible[n_visible++] = *at - '0';
    initialized = n_visible > 0 && !standin_has("no-device");
    return initialized ? CUDA_SUCCESS : ERROR_NO_DEVICE;
}

bool is_initialized(void)
{
    return initialized;
}

bool has_context(void)
{
    return depth > 0;
}

int current_gpu(void)
{
    return depth ? stack[depth - 1]->gpu : visible[0];
}

int gpu_of(int ordinal)
{
    REQUIRE(ordinal >= 0 && ordinal < n_visible);
    return visible[ordinal];
}

int ordinal_of(int gpu)
{
    for (int ordinal = 0; ordinal < n_visible; ordinal++)
        if (visible[ordinal] == gpu)
            return ordinal;
    return -1;
}

bool can_map(int gpu)
{
    return gpu == current_gpu() ||
           !(standin_has("no-p2p") || (ordinal_of(gpu) < 0 && standin_has("no-hidden-p2p")));
}

bool has_atomics_on(int gpu)
{
    return gpu == current_gpu() || (can_map(gpu) && !standin_has("no-p2p-atomics"));
}

size_t gpu_memory_bytes(void)
{
    return standin_has("small") ? (size_t)64 << 20 : (size_t)16 << 30;
}

unsigned real_cuDriverGetVersion(int *version)
{
    *version = 13000;
    return CUDA_SUCCESS;
}

unsigned real_cuDeviceGetCount(int *count)
{
    *count = n_visible;
    return CUDA_SUCCESS;
}

unsigned real_cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal_of(gpu_of(ordinal));
    return CUDA_SUCCESS;
}

unsigned real_cuDeviceGetName(char *name, int size, int device)
{
    snprintf(name, (size_t)size, "stand-in GPU %d", gpu_of(device));
    return CUDA_SUCCESS;
}

unsigned real_cuDeviceGetUuid(struct cuda_uuid *uuid, int device)
{
    memset(uuid, 0x5a, sizeof(*uuid));
    uuid->bytes[sizeof(uuid->bytes) - 1] = (char)gpu_of(device);
    return CUDA_SUCCESS;
}

unsigned real_cuDeviceGetPCIBusId(char *address, int size, int device)
{
    snprintf(address, (size_t)size, "0000:F%d:00.0", gpu_of(device));
    return CUDA_SUCCESS;
}

unsigned real_cuDeviceTotalMem(size_t *bytes, int device)
{
    gpu_of(device);
    *bytes = gpu_memory_bytes();
    return CUDA_SUCCESS;
}

static int attribute_value(unsigned attribute)
{
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED:
        return standin_has("host-atomics");
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
        return !standin_has("no-vmm");
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
        return !standin_has("no-export");
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED:
        return !standin_has("no-gpudirect");
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING:
        return standin_has("unordered") ? 0 : CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER;
    case CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED:
        return !standin_has("no-dmabuf");
    default:
        standin_violation("device attribute %u is unknown", attribute);
    }
}

unsigned real_cuDeviceGetAttribute(int *value, unsigned attribute, int device)
{
    gpu_of(device);
    *value = attribute_value(attribute);
    return CUDA_SUCCESS;
}

// The driver says no of a device and itself.
unsigned real_cuDeviceCanAccessPeer(int *can, int device, int peer)
{
    *can = gpu_of(device) != gpu_of(peer) && !standin_has("no-p2p");
    return CUDA_SUCCESS;
}

unsigned real_cuDeviceGetP2PAttribute(int *value, unsigned attribute, int device, int peer)
{
    REQUIRE(attribute == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED);
    REQUIRE(gpu_of(device) != gpu_of(peer));
    *value = !standin_has("no-p2p") && !standin_has("no-p2p-atomics");
    return CUDA_SUCCESS;
}

static struct CUctx_st *retain(int device)
{
    struct CUctx_st *context = &contexts[gpu_of(device)];
    context->gpu = gpu_of(device);
    context->retained++;
    return context;
}

unsigned real_cuDevicePrimaryCtxRetain(struct CUctx_st **context, int device)
{
    *context = retain(device);
    standin_count_objects(1);
    return CUDA_SUCCESS;
}

unsigned real_cuDevicePrimaryCtxRelease(int device)
{
    struct CUctx_st *context = &contexts[gpu_of(device)];
    REQUIRE(context->retained > 0);
    context->retained--;
    standin_count_objects(-1);
    return CUDA_SUCCESS;
}

unsigned real_cuCtxGetCurrent(struct CUctx_st **context)
{
    *context = depth ? stack[depth - 1] : NULL;
    return CUDA_SUCCESS;
}

unsigned real_cuCtxGetDevice(int *device)
{
    *device = ordinal_of(current_gpu());
    return CUDA_SUCCESS;
}

unsigned real_cuCtxPushCurrent(struct CUctx_st *context)
{
    REQUIRE(context && context->retained > 0 && depth < DEEPEST_STACK);
    stack[depth++] = context;
    standin_count_objects(1);
    return CUDA_SUCCESS;
}

unsigned real_cuCtxPopCurrent(struct CUctx_st **context)
{
    *context = stack[--depth];
    standin_count_objects(-1);
    return CUDA_SUCCESS;
}

unsigned real_cuThreadExchangeStreamCaptureMode(unsigned *mode)
{
    unsigned previous = capture_mode;
    capture_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

// The program might be capturing a graph on another stream at any time.
void require_relaxed_capture(const char *name)
{
    if (capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED)
        standin_violation("%s would break the capture of a graph", name);
}

void standin_set_device(int ordinal)
{
    lock_driver();
    real_cuInit(0);
    stack[0] = retain(ordinal);
    depth = 1;
    unlock_driver();
}

int standin_device(void)
{
    return depth ? ordinal_of(current_gpu()) : -1;
}
