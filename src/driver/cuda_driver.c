#include "driver/cuda_driver.h"

#include <ctype.h>
#include <string.h>

#include "base/failure.h"
#include "base/log.h"
#include "driver/cuda_loader.h"
#include "driver/gpu.h"

struct cuda_gpu cuda_gpu;

static bool holds_primary_context;
static _Thread_local unsigned outer_capture_mode;

bool cuda_enter_context(struct CUctx_st *context)
{
    // In the default capture mode, waiting for Ferry's stream would break a capture on any other.
    outer_capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (!CUDA_TRY(cuCtxPushCurrent, context))
        return false;
    if (CUDA_TRY(cuThreadExchangeStreamCaptureMode, &outer_capture_mode))
        return true;
    struct CUctx_st *popped;
    libcuda.cuCtxPopCurrent(&popped);
    return false;
}

bool cuda_enter(void)
{
    return cuda_enter_context(cuda_gpu.context);
}

void cuda_leave(void)
{
    struct CUctx_st *popped;
    libcuda.cuThreadExchangeStreamCaptureMode(&outer_capture_mode);
    libcuda.cuCtxPopCurrent(&popped);
}

bool cuda_leave_with(bool succeeded)
{
    cuda_leave();
    return succeeded;
}

bool cuda_kernel_load(struct cuda_kernel *kernel, const void *image, const char *name)
{
    // Under lazy loading it is the lookup that loads the kernel.
    bool loaded =
        cuda_enter() &&
        cuda_leave_with(CUDA_TRY(cuModuleLoadData, &kernel->module, image) &&
                        CUDA_TRY(cuModuleGetFunction, &kernel->function, kernel->module, name));
    if (!loaded)
        cuda_kernel_unload(kernel);
    return loaded;
}

void cuda_kernel_unload(struct cuda_kernel *kernel)
{
    if (kernel->module && cuda_enter()) {
        libcuda.cuModuleUnload(kernel->module);
        cuda_leave();
    }
    *kernel = (struct cuda_kernel){0};
}

static bool query_flag(int device, unsigned attribute, bool *flag)
{
    int value = 0;
    bool known = CUDA_TRY(cuDeviceGetAttribute, &value, attribute, device);
    *flag = value != 0;
    return known;
}

// A driver before CUDA 12.3 cannot tell whether MPS is on. Assuming that it is on is safe.
static bool query_mps(int device, bool *flag)
{
    int version = 0;
    *flag = true;
    return CUDA_TRY(cuDriverGetVersion, &version) &&
           (version < 12030 || query_flag(device, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, flag));
}

static bool query_abilities(int device, struct cuda_abilities *can)
{
    return query_flag(device, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                      &can->virtual_memory) &&
           query_flag(device, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED,
                      &can->exports_descriptors) &&
           query_flag(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED,
                      &can->gpudirect) &&
           query_flag(device, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, &can->dmabuf) &&
           CUDA_TRY(cuDeviceGetAttribute, &can->nic_write_order,
                    CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING, device);
}

static bool describe(int device, struct gpu_device *about)
{
    struct cuda_uuid uuid;
    if (!CUDA_TRY(cuDeviceGetName, about->name, (int)sizeof(about->name), device) ||
        !CUDA_TRY(cuDeviceGetPCIBusId, about->pci_address, (int)sizeof(about->pci_address),
                  device) ||
        !CUDA_TRY(cuDeviceGetUuid, &uuid, device) ||
        !CUDA_TRY(cuDeviceTotalMem, &about->memory, device) ||
        !CUDA_TRY(cuDeviceGetAttribute, &about->multiprocessors,
                  CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device))
        return false;
    memcpy(about->uuid, uuid.bytes, sizeof(about->uuid));
    // As sysfs spells it.
    for (char *digit = about->pci_address; *digit; digit++)
        *digit = (char)tolower((unsigned char)*digit);
    about->is_executor = false;
    return query_mps(device, &about->is_under_mps) &&
           query_flag(device, CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED,
                      &about->host_atomics);
}

bool cuda_count_devices(int *driver_version, int *count)
{
    return cuda_load(false) && CUDA_TRY(cuDriverGetVersion, driver_version) &&
           CUDA_TRY(cuInit, 0) && CUDA_TRY(cuDeviceGetCount, count);
}

bool cuda_describe(int ordinal, struct gpu_device *device, struct cuda_abilities *abilities)
{
    int handle;
    return CUDA_TRY(cuDeviceGet, &handle, ordinal) && describe(handle, device) &&
           query_abilities(handle, abilities);
}

bool cuda_describe_current(struct gpu_device *device)
{
    int handle;
    struct CUctx_st *context = NULL;
    return cuda_load(true) && CUDA_TRY(cuCtxGetCurrent, &context) && context &&
           CUDA_TRY(cuCtxGetDevice, &handle) && describe(handle, device);
}

// With no context current, the CUDA runtime would use the primary one of device 0.
static bool find_context(void)
{
    if (!CUDA_TRY(cuCtxGetCurrent, &cuda_gpu.context))
        return false;
    if (cuda_gpu.context)
        return CUDA_TRY(cuCtxGetDevice, &cuda_gpu.device);
    holds_primary_context = CUDA_TRY(cuDeviceGet, &cuda_gpu.device, 0) &&
                            CUDA_TRY(cuDevicePrimaryCtxRetain, &cuda_gpu.context, cuda_gpu.device);
    return holds_primary_context;
}

static bool create_stream(void)
{
    return cuda_enter() &&
           cuda_leave_with(CUDA_TRY(cuStreamCreate, &cuda_gpu.stream, CU_STREAM_NON_BLOCKING));
}

// Otherwise the program's cudaMemcpy and cudaMemset may return while the GPU is still writing, and
// race with a NIC, a peer or Ferry's own stream. The flag stays, as other libraries rely on it too.
// Where the driver lacks or refuses it, the program has to synchronise.
static void make_copies_synchronous(void)
{
    if (!libcuda.cuCtxSetFlags || !cuda_enter())
        return;
    unsigned flags;
    if (!CUDA_TRY(cuCtxGetFlags, &flags) || !CUDA_TRY(cuCtxSetFlags, flags | CU_CTX_SYNC_MEMOPS))
        log_notice(NULL,
                   "%s, so call cudaDeviceSynchronize after a cudaMemcpy or cudaMemset whose "
                   "result Ferry or other PEs use",
                   gpu_error());
    cuda_leave();
}

static void close_gpu(void)
{
    if (cuda_gpu.stream && cuda_enter()) {
        libcuda.cuStreamDestroy(cuda_gpu.stream);
        cuda_leave();
    }
    if (holds_primary_context)
        libcuda.cuDevicePrimaryCtxRelease(cuda_gpu.device);
    holds_primary_context = false;
    cuda_gpu = (struct cuda_gpu){0};
}

static bool open_gpu(struct gpu_device *device)
{
    if (!cuda_load(false) || !CUDA_TRY(cuInit, 0))
        return gpu_fail("no usable GPU: %s; to run kernels on the CPU, build with `ferrycc --cpu`",
                        gpu_error());
    if (!find_context() || !describe(cuda_gpu.device, device) ||
        !query_abilities(cuda_gpu.device, &cuda_gpu.abilities) || !create_stream()) {
        close_gpu();
        return false;
    }
    make_copies_synchronous();
    return true;
}

static void *allocate(size_t size)
{
    cuda_pointer memory;
    bool allocated = cuda_enter() && cuda_leave_with(CUDA_TRY(cuMemAlloc, &memory, size));
    return allocated ? cuda_to_address(memory) : NULL;
}

static void release(void *memory)
{
    if (!cuda_enter())
        return;
    libcuda.cuMemFree(cuda_from_address(memory));
    cuda_leave();
}

static bool keeps_its_address(void *memory)
{
    cuda_pointer seen;
    if (!CUDA_TRY(cuMemHostGetDevicePointer, &seen, memory, 0))
        return false;
    return seen == cuda_from_address(memory) ||
           gpu_fail("kernels would see pinned memory at another address than the CPU does, which "
                    "Ferry does not support; hide older GPUs with CUDA_VISIBLE_DEVICES");
}

static bool pin(void *memory, size_t size)
{
    if (!cuda_enter())
        return false;
    bool registered = CUDA_TRY(cuMemHostRegister, memory, size,
                               CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    bool usable = registered && keeps_its_address(memory);
    if (registered && !usable)
        libcuda.cuMemHostUnregister(memory);
    cuda_leave();
    return usable;
}

static void unpin(void *memory)
{
    if (!cuda_enter())
        return;
    libcuda.cuMemHostUnregister(memory);
    cuda_leave();
}

static bool copy(void *dest, const void *source, size_t length)
{
    return cuda_enter() &&
           cuda_leave_with(CUDA_TRY(cuMemcpyAsync, cuda_from_address(dest),
                                    cuda_from_address(source), length, cuda_gpu.stream) &&
                           CUDA_TRY(cuStreamSynchronize, cuda_gpu.stream));
}

static bool zero(void *dest, size_t length)
{
    return cuda_enter() && cuda_leave_with(CUDA_TRY(cuMemsetD8Async, cuda_from_address(dest), 0,
                                                    length, cuda_gpu.stream) &&
                                           CUDA_TRY(cuStreamSynchronize, cuda_gpu.stream));
}

static void synchronize(void)
{
    if (!cuda_enter())
        return;
    libcuda.cuCtxSynchronize();
    cuda_leave();
}

// The flags that cuMemSetAccess has given, or 0.
static unsigned long long access_of(struct cuda_location location, cuda_pointer address)
{
    unsigned long long flags;
    return libcuda.cuMemGetAccess(&flags, &location, address) == CUDA_SUCCESS ? flags : 0;
}

// Host memory from cuMemCreate, which alone has a handle, is open only to those that
// cuMemSetAccess has named. Its own location stands for the CPU.
static enum gpu_memory_kind kind_of_host_memory(cuda_pointer address)
{
    cuda_memory_handle handle;
    if (libcuda.cuMemRetainAllocationHandle(&handle, cuda_to_address(address)) != CUDA_SUCCESS)
        return GPU_MEMORY_PINNED;
    struct cuda_allocation_properties properties = {0};
    bool for_cpu =
        libcuda.cuMemGetAllocationPropertiesFromHandle(&properties, handle) == CUDA_SUCCESS &&
        access_of(properties.location, address) == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    libcuda.cuMemRelease(handle);
    if (!access_of((struct cuda_location){CU_MEM_LOCATION_TYPE_DEVICE, cuda_gpu.device}, address))
        return GPU_MEMORY_UNKNOWN;
    return for_cpu ? GPU_MEMORY_PINNED : GPU_MEMORY_NO_CPU_ACCESS;
}

static enum gpu_memory_kind kind_of(cuda_pointer address, unsigned type, bool managed)
{
    if (managed)
        return GPU_MEMORY_MANAGED;
    if (type == CU_MEMORYTYPE_DEVICE)
        return GPU_MEMORY_DEVICE;
    return type == CU_MEMORYTYPE_HOST ? kind_of_host_memory(address) : GPU_MEMORY_UNKNOWN;
}

static struct gpu_allocation inspect(const void *address)
{
    unsigned type = 0;
    unsigned managed = 0;
    int ordinal = 0;
    unsigned long long id = 0;
    unsigned attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                             CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_BUFFER_ID};
    void *values[] = {&type, &managed, &ordinal, &id};
    // The driver answers zeros for memory that it does not know, so a failure means a dead GPU.
    bool entered = cuda_enter();
    if (!entered || !CUDA_TRY(cuPointerGetAttributes, COUNT_OF(attributes), attributes, values,
                              cuda_from_address(address)))
        job_fail(STATUS_SYSTEM, NULL, "cannot tell what kind of memory %p is: %s", address,
                 gpu_error());
    if (!entered)
        return (struct gpu_allocation){.kind = GPU_MEMORY_UNKNOWN};
    enum gpu_memory_kind kind = kind_of(cuda_from_address(address), type, managed);
    cuda_leave();
    return (struct gpu_allocation){kind, kind == GPU_MEMORY_DEVICE && ordinal != cuda_gpu.device,
                                   id};
}

const struct gpu_driver cuda_driver = {
    .open = open_gpu,
    .close = close_gpu,
    .enter = cuda_enter,
    .leave = cuda_leave,
    .allocate = allocate,
    .release = release,
    .pin = pin,
    .unpin = unpin,
    .copy = copy,
    .zero = zero,
    .synchronize = synchronize,
    .inspect = inspect,
    .events = &cuda_events,
};
