// The devices that the executor plays. They differ only in their numbers.
#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "hooks.h"
#include "regions.h"
#include "report.h"
#include "settings.h"

extern "C" {
#include "base/parse.h"
}

using namespace ferry_cpu;

namespace
{

std::atomic<int> told_count;
std::atomic<bool> chosen;
thread_local int current_device;

// Programs choose their device before they start the library, so ask the launcher.
int device_count()
{
    static const int launched = [] {
        long count = 1;
        for (const char *name : {"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
                                 "MPI_LOCALNRANKS", "FERRY_SIZE", "SLURM_STEP_NUM_TASKS"})
            if (const char *text = getenv(name); text && parse_integer(text, 1, INT_MAX, &count))
                break;
        return static_cast<int>(count);
    }();
    return std::max(told_count.load(), launched);
}

cudaError_t check_device(int device)
{
    return recorded(device >= 0 && device < device_count() ? cudaSuccess : cudaErrorInvalidDevice);
}

template <class T> cudaError_t answer(T *where, T value)
{
    if (!where)
        return recorded(cudaErrorInvalidValue);
    *where = value;
    return cudaSuccess;
}

void describe_limits(cudaDeviceProp &device)
{
    device.totalGlobalMem = physical_memory();
    device.totalConstMem = 64 * KIB;
    device.warpSize = WARP_SIZE;
    device.regsPerBlock = 64 * KIB;
    device.maxThreadsPerBlock = device.maxThreadsDim[0] = device.maxThreadsDim[1] =
        MAX_BLOCK_THREADS;
    device.maxThreadsDim[2] = MAX_BLOCK_Z;
    device.maxGridSize[0] = MAX_GRID_X;
    device.maxGridSize[1] = device.maxGridSize[2] = MAX_GRID_YZ;
    device.sharedMemPerBlock = DEFAULT_SHARED_BYTES;
    device.sharedMemPerBlockOptin = device.sharedMemPerMultiprocessor = MAX_SHARED_BYTES;
    device.multiProcessorCount = static_cast<int>(multiprocessor_count());
    device.maxBlocksPerMultiProcessor =
        static_cast<int>(settings().cpu_blocks) / device.multiProcessorCount;
    device.maxThreadsPerMultiProcessor =
        device.maxBlocksPerMultiProcessor * device.maxThreadsPerBlock;
}

cudaDeviceProp describe(int ordinal)
{
    cudaDeviceProp device{};
    snprintf(device.name, sizeof(device.name), "Ferry CPU executor");
    snprintf(device.uuid.bytes, sizeof(device.uuid.bytes), "cpu%d", ordinal);
    device.pciBusID = ordinal;
    // The oldest architecture that has all that the executor offers.
    device.major = 8;
    device.clockRate = 1000 * 1000; // in kHz: clock64 counts nanoseconds
    device.concurrentKernels = device.asyncEngineCount = device.cooperativeLaunch = 1;
    device.unifiedAddressing = device.canMapHostMemory = device.canUseHostPointerForRegisteredMem =
        1;
    device.managedMemory = device.concurrentManagedAccess = 1;
    device.pageableMemoryAccess = device.hostNativeAtomicSupported = 1;
    describe_limits(device);
    return device;
}

} // namespace

void ferry_cpu::set_device_count(int count)
{
    told_count = count;
}

bool ferry_cpu::device_is_chosen()
{
    return chosen;
}

void ferry_cpu::note_device_chosen()
{
    chosen = true;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    return answer(version, CUDART_VERSION);
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    return answer(version, CUDART_VERSION);
}

cudaError_t cudaGetDeviceCount(int *count)
{
    return answer(count, device_count());
}

cudaError_t cudaGetDevice(int *device)
{
    return answer(device, current_device);
}

cudaError_t cudaSetDevice(int device)
{
    if (cudaError_t error = check_device(device))
        return error;
    current_device = device;
    note_device_chosen();
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device)
{
    cudaError_t error = check_device(device);
    return error ? error : answer(properties, describe(device));
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device)
{
    if (cudaError_t error = check_device(device))
        return error;
    cudaDeviceProp properties = describe(device);
    switch (attribute) {
#define ANSWER(name, number, field)                                                                \
    case cudaDevAttr##name:                                                                        \
        return answer(value, static_cast<int>(properties.field));
        FERRY_CPU_DEVICE_ATTRIBUTES(ANSWER)
    }
    return recorded(cudaErrorInvalidValue);
}

cudaError_t cudaDeviceGetPCIBusId(char *id, int length, int device)
{
    if (!id || length <= 0)
        return recorded(cudaErrorInvalidValue);
    cudaError_t error = check_device(device);
    if (!error)
        snprintf(id, static_cast<size_t>(length), "0000:%02x:00.0", static_cast<unsigned>(device));
    return error;
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer)
{
    if (check_device(device) || check_device(peer))
        return cudaErrorInvalidDevice;
    return answer(can, int{device != peer});
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned /* flags */)
{
    return peer == current_device ? recorded(cudaErrorInvalidDevice) : check_device(peer);
}

cudaError_t cudaDeviceDisablePeerAccess(int peer)
{
    return check_device(peer);
}

// Only the stack is limited: printf and malloc are libc's.
cudaError_t cudaDeviceGetLimit(size_t *value, cudaLimit limit)
{
    return answer(value,
                  limit == cudaLimitStackSize ? settings().cpu_stack_size : physical_memory());
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value)
{
    if (limit != cudaLimitStackSize || value <= settings().cpu_stack_size)
        return cudaSuccess;
    notice(__func__, "stacks have %zu bytes, not %zu; raise FERRY_CPU_STACK_SIZE",
           settings().cpu_stack_size, value);
    return recorded(cudaErrorInvalidValue);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    for (int *priority : {least, greatest})
        if (priority)
            *priority = 0;
    return cudaSuccess;
}

// It frees nothing: programs call it as they end.
cudaError_t cudaDeviceReset()
{
    return cudaDeviceSynchronize();
}

// These tune or observe hardware that is not there.
cudaError_t cudaSetDeviceFlags(unsigned /* flags */)
{
    return cudaSuccess;
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache /* preference */)
{
    return cudaSuccess;
}

cudaError_t cudaProfilerStart()
{
    return cudaSuccess;
}

cudaError_t cudaProfilerStop()
{
    return cudaSuccess;
}
