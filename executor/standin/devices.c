// The stand-in driver's GPUs, their attributes and their contexts. internal.h says who calls it.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "constants.h"
#include "internal.h"

#define DEEPEST_STACK 32

struct CUctx_st {
    int gpu;
    int retained;
    unsigned flags;
};

static bool initialized;
static bool forked_child;
static int visible[GPUS];
static int n_visible;
static struct CUctx_st contexts[GPUS];
static bool peer_access[GPUS][GPUS];

static _Thread_local struct CUctx_st *stack[DEEPEST_STACK];
static _Thread_local int depth;
static _Thread_local unsigned capture_mode;

// An entry of CUDA_VISIBLE_DEVICES is a number, or the start of a UUID. Returns its GPU, or -1.
static int gpu_named(const char *entry, size_t length)
{
    char *end;
    long number = strtol(entry, &end, 10);
    if (end != entry)
        return number >= 0 && number < GPUS ? (int)number : -1;
    int found = -1;
    int matches = 0;
    for (int gpu = 0; gpu < GPUS; gpu++) {
        char uuid[48];
        snprintf(uuid, sizeof(uuid), GPU_UUID_FORMAT, gpu);
        if (strncmp(entry, uuid, length) == 0) {
            found = gpu;
            matches++;
        }
    }
    return matches == 1 ? found : -1;
}

// As in CUDA, the list ends before its first bad entry, and may not name a GPU twice.
static unsigned find_visible(void)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    n_visible = 0;
    for (const char *entry = list ? list : "0,1,2,3,4,5,6,7"; *entry;) {
        size_t length = strcspn(entry, ",");
        int gpu = gpu_named(entry, length);
        if (gpu < 0)
            break;
        if (ordinal_of(gpu) >= 0)
            return ERROR_INVALID_DEVICE;
        visible[n_visible++] = gpu;
        entry += length + (entry[length] == ',');
    }
    return n_visible > 0 && !standin_has("no-device") ? CUDA_SUCCESS : ERROR_NO_DEVICE;
}

unsigned real_cuInit(unsigned flags)
{
    REQUIRE(flags == 0);
    if (forked_child)
        return ERROR_NOT_INITIALIZED;
    unsigned result = initialized ? CUDA_SUCCESS : find_visible();
    initialized = result == CUDA_SUCCESS;
    return result;
}

bool is_initialized(void)
{
    return initialized;
}

void invalidate_after_fork(void)
{
    forked_child |= initialized;
    initialized = false;
    depth = 0;
}

bool is_forked_child(void)
{
    return forked_child;
}

bool has_context(void)
{
    return depth > 0;
}

bool is_in_primary_context(void)
{
    return depth > 0 && stack[depth - 1] == &contexts[current_gpu()];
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

bool standin_may_open(int gpu)
{
    lock_driver();
    bool is_visible = ordinal_of(gpu) >= 0;
    unlock_driver();
    return is_visible || !(standin_has("cgroup") || standin_has("mig"));
}

bool can_import_from(int owner)
{
    return standin_may_open(owner) && (ordinal_of(owner) >= 0 || !standin_has("cuda-11.8"));
}

static bool are_linked(int gpu, int other)
{
    return !standin_has("no-p2p") && (!standin_has("chain") || abs(gpu - other) <= 1);
}

bool can_map(int gpu, int owner)
{
    return gpu == owner || (standin_may_open(owner) && are_linked(gpu, owner) &&
                            (ordinal_of(owner) >= 0 || !standin_has("no-hidden-p2p")));
}

bool has_atomics_on(int gpu, int owner)
{
    return gpu == owner || (can_map(gpu, owner) && !standin_has("no-p2p-atomics"));
}

bool exchange_peer_access(int gpu, int owner, bool enabled)
{
    bool before = peer_access[gpu][owner];
    peer_access[gpu][owner] = enabled;
    advance_generation();
    return before;
}

bool has_peer_access(int gpu, int owner)
{
    return peer_access[gpu][owner];
}

size_t gpu_memory_bytes(void)
{
    return standin_has("small") ? (size_t)64 << 20 : (size_t)16 << 30;
}

unsigned real_cuDriverGetVersion(int *version)
{
    *version = standin_has("cuda-11.8") ? 11080 : STANDIN_VERSION;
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
    gpu_of(device);
    snprintf(name, (size_t)size, "%s", STANDIN_NAME);
    return CUDA_SUCCESS;
}

unsigned real_cuDeviceGetUuid(struct cuda_uuid *uuid, int device)
{
    memset(uuid, 0x5a, sizeof(*uuid));
    uuid->bytes[0] = (char)gpu_of(device);
    return CUDA_SUCCESS;
}

unsigned real_cuDeviceGetPCIBusId(char *address, int size, int device)
{
    snprintf(address, (size_t)size, "0000:%02X:00.0", (unsigned)(FIRST_PCI_BUS + gpu_of(device)));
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
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        return standin_has("wide") ? 132 : count_multiprocessors();
    case CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED:
        return standin_has("host-atomics");
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
        return !standin_has("no-vmm");
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
        return !standin_has("no-export");
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED:
        return !standin_has("no-gpudirect");
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING:
        if (standin_has("owner-order"))
            return CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER;
        if (standin_has("all-order"))
            return CU_GPU_DIRECT_RDMA_WRITES_ORDERING_ALL_DEVICES;
        return standin_has("unordered") ? 0 : CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER;
    case CU_DEVICE_ATTRIBUTE_MPS_ENABLED:
        return standin_has("mps");
    case CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED:
        return !standin_has("no-dmabuf");
    default:
        return -1;
    }
}

bool find_attribute(unsigned attribute, int *value)
{
    int known = attribute_value(attribute);
    if (known >= 0)
        *value = known;
    return known >= 0;
}

unsigned real_cuDeviceGetAttribute(int *value, unsigned attribute, int device)
{
    gpu_of(device);
    if (!find_attribute(attribute, value))
        standin_violation("device attribute %u is unknown", attribute);
    return CUDA_SUCCESS;
}

// As in CUDA, a device is not its own peer.
unsigned real_cuDeviceCanAccessPeer(int *can, int device, int peer)
{
    *can = gpu_of(device) != gpu_of(peer) && are_linked(gpu_of(device), gpu_of(peer));
    return CUDA_SUCCESS;
}

unsigned real_cuDeviceGetP2PAttribute(int *value, unsigned attribute, int device, int peer)
{
    REQUIRE(attribute == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED);
    REQUIRE(gpu_of(device) != gpu_of(peer));
    *value = are_linked(gpu_of(device), gpu_of(peer)) && !standin_has("no-p2p-atomics");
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

unsigned real_cuCtxCreate(struct CUctx_st **context, unsigned flags, int device)
{
    REQUIRE(flags == 0);
    *context = malloc(sizeof(**context));
    if (!*context)
        return CUDA_ERROR_OUT_OF_MEMORY;
    **context = (struct CUctx_st){.gpu = gpu_of(device), .retained = 1};
    standin_count_objects(1);
    return real_cuCtxPushCurrent(*context);
}

unsigned real_cuCtxDestroy(struct CUctx_st *context)
{
    REQUIRE(context != &contexts[context->gpu] && (!depth || stack[depth - 1] != context));
    free(context);
    standin_count_objects(-1);
    return CUDA_SUCCESS;
}

// The limits of the primary context are the program's.
unsigned real_cuCtxSetLimit(unsigned limit, size_t value)
{
    (void)value;
    REQUIRE(limit == CU_LIMIT_STACK_SIZE && !is_in_primary_context());
    return CUDA_SUCCESS;
}

unsigned real_cuCtxGetFlags(unsigned *flags)
{
    *flags = standin_context_flags();
    return CUDA_SUCCESS;
}

unsigned real_cuCtxSetFlags(unsigned flags)
{
    standin_set_context_flags(flags);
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
    assert(depth > 0);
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

void set_current_context(struct CUctx_st *context)
{
    if (depth)
        depth--;
    if (context)
        stack[depth++] = context;
}

void standin_set_device(int ordinal)
{
    lock_driver();
    real_cuInit(0);
    set_current_context(retain(ordinal));
    unlock_driver();
}

void standin_set_context_flags(unsigned flags)
{
    REQUIRE(has_context());
    stack[depth - 1]->flags = flags;
}

unsigned standin_context_flags(void)
{
    REQUIRE(has_context());
    return stack[depth - 1]->flags;
}

int standin_device(void)
{
    return depth ? ordinal_of(current_gpu()) : -1;
}
