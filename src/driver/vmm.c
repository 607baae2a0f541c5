#include "driver/vmm.h"

#include <assert.h>
#include <stdlib.h>

#include "base/log.h"
#include "driver/cuda_driver.h"
#include "driver/cuda_loader.h"

struct vmm_step {
    cuda_memory_handle handle;
    size_t size;
    struct vmm_step *previous;
};

static struct cuda_location this_gpu(void)
{
    return (struct cuda_location){CU_MEM_LOCATION_TYPE_DEVICE, cuda_gpu.device};
}

static struct cuda_allocation_properties step_properties(void)
{
    return (struct cuda_allocation_properties){
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = cuda_gpu.abilities.exports_descriptors
                                    ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
                                    : CU_MEM_HANDLE_TYPE_NONE,
        .location = this_gpu(),
        .allocFlags.gpuDirectRDMACapable = cuda_gpu.abilities.gpudirect,
    };
}

bool vmm_granularity(size_t *granularity)
{
    struct cuda_allocation_properties properties = step_properties();
    return cuda_enter() &&
           cuda_leave_with(CUDA_TRY(cuMemGetAllocationGranularity, granularity, &properties,
                                    CU_MEM_ALLOC_GRANULARITY_RECOMMENDED));
}

bool vmm_reserve(struct vmm_range *range, size_t size, size_t alignment)
{
    assert(!range->base);
    // The driver states no largest alignment, so take more and align within it.
    cuda_pointer start;
    bool reserved = cuda_enter() && cuda_leave_with(CUDA_TRY(cuMemAddressReserve, &start,
                                                             size + alignment, 0, 0, 0));
    if (reserved)
        *range = (struct vmm_range){.base = cuda_to_address(round_up(start, alignment)),
                                    .reservation = cuda_to_address(start),
                                    .reserved = size + alignment};
    return reserved;
}

void vmm_release(struct vmm_range *range)
{
    vmm_shrink(range, 0);
    if (range->base && cuda_enter()) {
        libcuda.cuMemAddressFree(cuda_from_address(range->reservation), range->reserved);
        cuda_leave();
    }
    *range = (struct vmm_range){0};
}

static bool map_for_this_gpu(cuda_pointer at, size_t size, cuda_memory_handle handle)
{
    if (!CUDA_TRY(cuMemMap, at, size, 0, handle, 0))
        return false;
    struct cuda_access access = {this_gpu(), CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    if (CUDA_TRY(cuMemSetAccess, at, size, &access, 1))
        return true;
    libcuda.cuMemUnmap(at, size);
    return false;
}

// Takes over the handle, even when it fails.
static bool append(struct vmm_range *range, size_t extent, cuda_memory_handle handle)
{
    assert(range->base && extent > range->mapped);
    size_t size = extent - range->mapped;
    if (!map_for_this_gpu(cuda_from_address(range->base + range->mapped), size, handle)) {
        libcuda.cuMemRelease(handle);
        return false;
    }
    struct vmm_step *step = must_allocate(1, sizeof(*step));
    *step = (struct vmm_step){handle, size, range->last};
    range->last = step;
    range->mapped = extent;
    return true;
}

bool vmm_grow(struct vmm_range *range, size_t extent)
{
    struct cuda_allocation_properties properties = step_properties();
    cuda_memory_handle handle;
    return cuda_enter() &&
           cuda_leave_with(CUDA_TRY(cuMemCreate, &handle, extent - range->mapped, &properties, 0) &&
                           append(range, extent, handle));
}

int vmm_export_last(const struct vmm_range *range)
{
    assert(range->last);
    int descriptor;
    bool exported =
        cuda_enter() &&
        cuda_leave_with(CUDA_TRY(cuMemExportToShareableHandle, &descriptor, range->last->handle,
                                 CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
    return exported ? descriptor : -1;
}

static bool import(struct vmm_range *range, size_t extent, void *shareable, unsigned type)
{
    cuda_memory_handle handle;
    return cuda_enter() &&
           cuda_leave_with(CUDA_TRY(cuMemImportFromShareableHandle, &handle, shareable, type) &&
                           append(range, extent, handle));
}

bool vmm_import(struct vmm_range *range, size_t extent, int descriptor)
{
    // The descriptor travels as the pointer's value.
    return import(range, extent, cuda_to_address((cuda_pointer)descriptor),
                  CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
}

bool vmm_import_fabric(struct vmm_range *range, size_t extent, struct cuda_fabric_handle exported)
{
    return import(range, extent, &exported, CU_MEM_HANDLE_TYPE_FABRIC);
}

void vmm_shrink(struct vmm_range *range, size_t extent)
{
    while (range->mapped > extent) {
        struct vmm_step *step = range->last;
        range->mapped -= step->size;
        range->last = step->previous;
        if (cuda_enter()) {
            libcuda.cuMemUnmap(cuda_from_address(range->base + range->mapped), step->size);
            libcuda.cuMemRelease(step->handle);
            cuda_leave();
        }
        free(step);
    }
}
