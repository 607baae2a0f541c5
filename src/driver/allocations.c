#include "driver/allocations.h"

#include "driver/cuda_driver.h"
#include "driver/cuda_loader.h"
#include "driver/gpu.h"

bool allocation_find(const void *address, struct allocation *found)
{
    cuda_pointer base;
    if (!cuda_enter() || !cuda_leave_with(CUDA_TRY(cuMemGetAddressRange, &base, &found->size,
                                                   cuda_from_address(address))))
        return false;
    found->base = cuda_to_address(base);
    return true;
}

// It says yes if the driver does not answer.
static bool is_gpudirect_capable(const void *address)
{
    unsigned attribute = CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE;
    unsigned capable = 0;
    void *value = &capable;
    return !cuda_enter() ||
           !cuda_leave_with(CUDA_TRY(cuPointerGetAttributes, 1, &attribute, &value,
                                     cuda_from_address(address))) ||
           capable;
}

bool allocations_allow_gpudirect(const char *address, size_t size)
{
    struct allocation each;
    for (const char *at = address; at < address + size && allocation_find(at, &each);
         at = allocation_end(each))
        if (!is_gpudirect_capable(at))
            return gpu_fail("the memory does not allow GPUDirect RDMA; give cuMemCreate "
                            "allocFlags.gpuDirectRDMACapable (%s)",
                            gpu_error());
    return true;
}

static bool export_by_ipc(char *base, struct exported_allocation *exported)
{
    exported->kind = EXPORT_IPC;
    return CUDA_TRY(cuIpcGetMemHandle, &exported->ipc, cuda_from_address(base)) ||
           gpu_fail(
               "%s; take the buffer from cudaMalloc or cuMemCreate, and not from a memory pool",
               gpu_error());
}

// PyTorch asks for a fabric handle alone, where the machine has those.
static bool export_handle(cuda_memory_handle handle, struct exported_allocation *exported,
                          int *descriptor)
{
    struct cuda_allocation_properties properties = {0};
    if (!CUDA_TRY(cuMemGetAllocationPropertiesFromHandle, &properties, handle))
        return false;
    if (properties.requestedHandleTypes & CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) {
        exported->kind = EXPORT_DESCRIPTOR;
        return CUDA_TRY(cuMemExportToShareableHandle, descriptor, handle,
                        CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
    }
    if (properties.requestedHandleTypes & CU_MEM_HANDLE_TYPE_FABRIC) {
        exported->kind = EXPORT_FABRIC;
        return CUDA_TRY(cuMemExportToShareableHandle, &exported->fabric, handle,
                        CU_MEM_HANDLE_TYPE_FABRIC, 0);
    }
    return gpu_fail("it cannot be exported; ask cuMemCreate for "
                    "CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, or in PyTorch set "
                    "TORCH_CUDA_EXPANDABLE_SEGMENTS_IPC=1");
}

static bool export_either(char *base, struct exported_allocation *exported, int *descriptor)
{
    // Only cuMemCreate's memory has a handle.
    cuda_memory_handle handle;
    if (libcuda.cuMemRetainAllocationHandle(&handle, base) != CUDA_SUCCESS)
        return export_by_ipc(base, exported);
    bool done = export_handle(handle, exported, descriptor);
    // The program's mapping keeps the memory alive, and later the importers' handles do too.
    libcuda.cuMemRelease(handle);
    return done;
}

bool allocation_export(struct allocation allocation, struct exported_allocation *exported,
                       int *descriptor)
{
    *exported = (struct exported_allocation){.size = allocation.size};
    return cuda_enter() && cuda_leave_with(export_either(allocation.base, exported, descriptor));
}

// The driver counts the opens of one allocation.
static bool open_by_ipc(struct imported_range *range, size_t span,
                        const struct exported_allocation *exported)
{
    if (exported->size != span)
        return gpu_fail("the buffer spans several allocations of cudaMalloc; register each by "
                        "itself");
    cuda_pointer base;
    if (!cuda_enter() || !cuda_leave_with(CUDA_TRY(cuIpcOpenMemHandle, &base, exported->ipc,
                                                   CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)))
        return false;
    range->base = cuda_to_address(base);
    return true;
}

static bool reserve(struct imported_range *range, size_t span)
{
    size_t granule;
    if (!vmm_granularity(&granule) ||
        !vmm_reserve(&range->virtual, round_up(span, granule), granule))
        return false;
    range->base = range->virtual.base;
    return true;
}

bool imported_range_append(struct imported_range *range, size_t span,
                           const struct exported_allocation *exported, int descriptor)
{
    if (exported->kind == EXPORT_IPC)
        return open_by_ipc(range, span, exported);
    if (!range->base && !reserve(range, span))
        return false;
    size_t extent = range->virtual.mapped + exported->size;
    return exported->kind == EXPORT_FABRIC
               ? vmm_import_fabric(&range->virtual, extent, exported->fabric)
               : vmm_import(&range->virtual, extent, descriptor);
}

void imported_range_close(struct imported_range *range)
{
    if (range->virtual.base) {
        vmm_release(&range->virtual);
    } else if (range->base && cuda_enter()) {
        libcuda.cuIpcCloseMemHandle(cuda_from_address(range->base));
        cuda_leave();
    }
    range->base = NULL;
}
