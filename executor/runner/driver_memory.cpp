// The driver's calls for memory, under cuda.h's names. They run on the program's threads.
#include "as_driver.h"
#include "standin/lock.h"

using namespace ferry_cpu;

// A device pointer is an address.
static void **as_address(CUdeviceptr *pointer)
{
    return reinterpret_cast<void **>(pointer);
}

// For the stand-in's own functions. They end the process when their rules are broken.
template <class Function, class... Arguments>
static CUresult locked(Function function, Arguments... arguments)
{
    DriverLock held;
    return is_initialized() ? static_cast<CUresult>(function(arguments...))
                            : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuMemGetInfo(size_t *available, size_t *total)
{
    return in_context(cudaMemGetInfo, available, total);
}

CUresult cuMemAlloc(CUdeviceptr *memory, size_t bytes)
{
    return bytes ? in_context(cudaMalloc, as_address(memory), bytes) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAllocManaged(CUdeviceptr *memory, size_t bytes, unsigned flags)
{
    return bytes ? in_context(cudaMallocManaged, as_address(memory), bytes, flags)
                 : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemFree(CUdeviceptr memory)
{
    return in_context(cudaFree, to_address(memory));
}

CUresult cuMemAllocHost(void **memory, size_t bytes)
{
    return cuMemHostAlloc(memory, bytes, 0);
}

CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned flags)
{
    return in_context(cudaHostAlloc, memory, bytes, flags);
}

CUresult cuMemFreeHost(void *memory)
{
    return in_context(cudaFreeHost, memory);
}

CUresult cuMemHostRegister(void *memory, size_t bytes, unsigned flags)
{
    return in_context(cudaHostRegister, memory, bytes, flags);
}

CUresult cuMemHostUnregister(void *memory)
{
    return in_context(cudaHostUnregister, memory);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *seen, void *memory, unsigned flags)
{
    return in_context(cudaHostGetDevicePointer, as_address(seen), memory, flags);
}

CUresult cuMemGetAddressRange(CUdeviceptr *base, size_t *bytes, CUdeviceptr address)
{
    CUdeviceptr unwanted_base = 0;
    size_t unwanted_bytes = 0;
    return locked(real_cuMemGetAddressRange, base ? base : &unwanted_base,
                  bytes ? bytes : &unwanted_bytes, address);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    return in_context(cudaMemcpy, to_address(to), to_address(from), bytes, cudaMemcpyDefault);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return in_context(cudaMemcpyAsync, to_address(to), to_address(from), bytes, cudaMemcpyDefault,
                      stream);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes)
{
    return cuMemcpy(to, reinterpret_cast<uintptr_t>(from), bytes);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes)
{
    return cuMemcpy(reinterpret_cast<uintptr_t>(to), from, bytes);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    return cuMemcpy(to, from, bytes);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    return cuMemcpyAsync(to, reinterpret_cast<uintptr_t>(from), bytes, stream);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return cuMemcpyAsync(reinterpret_cast<uintptr_t>(to), from, bytes, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return cuMemcpyAsync(to, from, bytes, stream);
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count)
{
    return in_context(cudaMemset, to_address(to), value, count);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream)
{
    return in_context(cudaMemsetAsync, to_address(to), value, count, stream);
}

// Each byte of the words is a column of a fill in two dimensions.
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream)
{
    CUresult error = to % sizeof(value) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
    for (unsigned byte = sizeof(value); byte-- > 0 && !error;)
        error = in_context(cudaMemset2DAsync, to_address(to + byte), sizeof(value),
                           static_cast<int>(value >> 8 * byte & 0xff), size_t{1}, count, stream);
    return error;
}

CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count)
{
    CUresult error = cuMemsetD32Async(to, value, count, nullptr);
    return error ? error : cuStreamSynchronize(nullptr);
}

// tests/gpu/abi checks that the stand-in's structures are the toolkit's.
static const cuda_allocation_properties *same(const CUmemAllocationProp *properties)
{
    return reinterpret_cast<const cuda_allocation_properties *>(properties);
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    return locked(real_cuMemGetAllocationGranularity, granularity, same(properties), option);
}

CUresult cuMemAddressReserve(CUdeviceptr *start, size_t bytes, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    return locked(real_cuMemAddressReserve, start, bytes, alignment, hint, flags);
}

CUresult cuMemAddressFree(CUdeviceptr start, size_t bytes)
{
    return locked(real_cuMemAddressFree, start, bytes);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    return locked(real_cuMemCreate, handle, bytes, same(properties), flags);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    return locked(real_cuMemRelease, handle);
}

CUresult cuMemMap(CUdeviceptr at, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    return locked(real_cuMemMap, at, bytes, offset, handle, flags);
}

CUresult cuMemUnmap(CUdeviceptr start, size_t bytes)
{
    return locked(real_cuMemUnmap, start, bytes);
}

CUresult cuMemSetAccess(CUdeviceptr start, size_t bytes, const CUmemAccessDesc *access,
                        size_t count)
{
    return locked(real_cuMemSetAccess, start, bytes, reinterpret_cast<const cuda_access *>(access),
                  count);
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    return locked(real_cuMemRetainAllocationHandle, handle, address);
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                CUmemGenericAllocationHandle handle)
{
    return locked(real_cuMemGetAllocationPropertiesFromHandle,
                  reinterpret_cast<cuda_allocation_properties *>(properties), handle);
}

CUresult cuMemExportToShareableHandle(void *descriptor, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags)
{
    return locked(real_cuMemExportToShareableHandle, descriptor, handle, type, flags);
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *descriptor,
                                        CUmemAllocationHandleType type)
{
    return locked(real_cuMemImportFromShareableHandle, handle, descriptor, type);
}
