// The stand-in driver's virtual memory functions, such as cuMemCreate and cuMemMap. internal.h says
// who calls them.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "constants.h"
#include "physical.h"

// The memory lasts while it has a reference or a mapping.
struct handle {
    int descriptor;
    size_t size;
    int gpu;
    bool imported;
    unsigned types; // that it can be exported as
    bool gpudirect;
    bool on_host;
    int references;
    int mappings;
};

// What a fabric handle holds.
struct fabric {
    int process;
    int descriptor;
};

static struct handle *handle_of(cuda_memory_handle handle)
{
    struct handle *found = (struct handle *)(void *)to_address(handle);
    REQUIRE(found->references > 0);
    return found;
}

static cuda_memory_handle add_reference(struct handle *handle)
{
    handle->references++;
    standin_count_objects(1);
    return (uintptr_t)handle;
}

static cuda_memory_handle keep(struct handle handle)
{
    struct handle *kept = malloc(sizeof(*kept));
    REQUIRE(kept);
    *kept = handle;
    return add_reference(kept);
}

static void free_if_unused(struct handle *handle)
{
    if (handle->references || handle->mappings)
        return;
    physical_destroy(handle->gpu, handle->descriptor, handle->imported ? 0 : handle->size);
    free(handle);
}

bool are_alike(const struct handle *first, const struct handle *second)
{
    return first->gpu == second->gpu && first->types == second->types &&
           first->gpudirect == second->gpudirect;
}

static void check_properties(const struct cuda_allocation_properties *wanted)
{
    REQUIRE(!standin_has("no-vmm"));
    REQUIRE(wanted->type == CU_MEM_ALLOCATION_TYPE_PINNED && !wanted->win32HandleMetaData);
    REQUIRE(wanted->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
    REQUIRE(gpu_of(wanted->location.id) == current_gpu() || !is_strict());
    REQUIRE(wanted->requestedHandleTypes == CU_MEM_HANDLE_TYPE_NONE || !standin_has("no-export"));
    REQUIRE(!wanted->allocFlags.gpuDirectRDMACapable || !standin_has("no-gpudirect"));
}

unsigned real_cuMemGetAllocationGranularity(size_t *granularity,
                                            const struct cuda_allocation_properties *wanted,
                                            unsigned option)
{
    check_properties(wanted);
    REQUIRE(option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    *granularity = GRANULARITY;
    return CUDA_SUCCESS;
}

unsigned real_cuMemAddressReserve(cuda_pointer *start, size_t size, size_t alignment,
                                  cuda_pointer hint, unsigned long long flags)
{
    REQUIRE(size > 0 && size % GRANULARITY == 0 && !(alignment & (alignment - 1)));
    REQUIRE((!hint || !is_strict()) && !flags);
    char *space = reserve_pair(size, max_size(alignment, GRANULARITY));
    if (!space)
        return ERROR_OUT_OF_MEMORY;
    range_add((struct range){.kind = RANGE_RESERVED,
                             .start = space,
                             .size = size,
                             .view = space + size,
                             .block = space,
                             .block_size = size});
    *start = (uintptr_t)space;
    return CUDA_SUCCESS;
}

unsigned real_cuMemAddressFree(cuda_pointer start, size_t size)
{
    struct range *range = range_of_kind(RANGE_RESERVED, to_address(start));
    REQUIRE(range && range->start == to_address(start) && range->size == size);
    REQUIRE(!range_overlaps(RANGE_MAPPED, range->start, size));
    munmap(range->start, 2 * size);
    range_remove(range);
    return CUDA_SUCCESS;
}

unsigned real_cuMemCreate(cuda_memory_handle *handle, size_t size,
                          const struct cuda_allocation_properties *wanted, unsigned long long flags)
{
    check_properties(wanted);
    REQUIRE(size > 0 && size % GRANULARITY == 0 && !flags);
    if (wanted->requestedHandleTypes & CU_MEM_HANDLE_TYPE_FABRIC && !standin_has("fabric"))
        return ERROR_NOT_PERMITTED;
    int gpu = gpu_of(wanted->location.id);
    int descriptor = physical_create(gpu, size);
    if (descriptor < 0)
        return ERROR_OUT_OF_MEMORY;
    *handle = keep((struct handle){.descriptor = descriptor,
                                   .size = size,
                                   .gpu = gpu,
                                   .types = wanted->requestedHandleTypes,
                                   .gpudirect = wanted->allocFlags.gpuDirectRDMACapable});
    return CUDA_SUCCESS;
}

unsigned real_cuMemRelease(cuda_memory_handle released)
{
    struct handle *handle = handle_of(released);
    handle->references--;
    standin_count_objects(-1);
    free_if_unused(handle);
    return CUDA_SUCCESS;
}

unsigned real_cuMemRetainAllocationHandle(cuda_memory_handle *handle, void *address)
{
    const struct range *range = range_of_kind(RANGE_MAPPED, address);
    if (!range)
        return ERROR_INVALID_VALUE;
    *handle = add_reference(range->handle);
    return CUDA_SUCCESS;
}

unsigned real_cuMemGetAllocationPropertiesFromHandle(struct cuda_allocation_properties *properties,
                                                     cuda_memory_handle asked)
{
    const struct handle *handle = handle_of(asked);
    *properties = (struct cuda_allocation_properties){
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = handle->types,
        .location = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal_of(handle->gpu)},
        .allocFlags.gpuDirectRDMACapable = handle->gpudirect};
    if (handle->on_host)
        properties->location = (struct cuda_location){LOCATION_HOST_NUMA, 0};
    return CUDA_SUCCESS;
}

unsigned real_cuMemMap(cuda_pointer at, size_t size, size_t offset, cuda_memory_handle mapped,
                       unsigned long long flags)
{
    struct handle *handle = handle_of(mapped);
    char *start = to_address(at);
    const struct range *reservation = range_of_kind(RANGE_RESERVED, start);
    REQUIRE(at % GRANULARITY == 0 && size == handle->size && !offset && !flags);
    REQUIRE(reservation && range_of_kind(RANGE_RESERVED, start + size - 1) == reservation);
    REQUIRE(!range_overlaps(RANGE_MAPPED, start, size));
    char *view = reservation->view + (start - reservation->start);
    if (!map_memory(start, view, size, handle->descriptor, 0))
        return ERROR_OUT_OF_MEMORY;
    range_add((struct range){.kind = RANGE_MAPPED,
                             .start = start,
                             .size = size,
                             .view = view,
                             .block = start,
                             .block_size = size,
                             .gpu = handle->gpu,
                             .imported = handle->imported,
                             .gpudirect = handle->gpudirect,
                             .handle = handle});
    handle->mappings++;
    return CUDA_SUCCESS;
}

// The first of the whole mappings that make up the bytes from `at` to `end`.
static struct range *whole_mapping(cuda_pointer at, cuda_pointer end)
{
    struct range *range = range_of_kind(RANGE_MAPPED, to_address(at));
    REQUIRE(range && range->start == to_address(at) && range->size <= end - at);
    REQUIRE(range->size == end - at || !is_strict());
    return range;
}

unsigned real_cuMemUnmap(cuda_pointer start, size_t size)
{
    for (cuda_pointer at = start; at < start + size;) {
        struct range *range = whole_mapping(at, start + size);
        REQUIRE(range->users == 0);
        at += range->size;
        unmap_memory(range->start, range->view, range->size);
        range->handle->mappings--;
        free_if_unused(range->handle);
        range_remove(range);
    }
    return CUDA_SUCCESS;
}

static bool give_access(struct range *range, const struct cuda_access *access)
{
    REQUIRE(access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    REQUIRE(access->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
    int gpu = gpu_of(access->location.id);
    REQUIRE(gpu == current_gpu() || !is_strict());
    if (!can_map(gpu, range->gpu))
        return false;
    range->access_mask |= 1U << gpu;
    guard_admit_kernels(range->start, range->size);
    return true;
}

unsigned real_cuMemSetAccess(cuda_pointer start, size_t size, const struct cuda_access *access,
                             size_t count)
{
    REQUIRE(size > 0 && count > 0);
    for (cuda_pointer at = start; at < start + size;) {
        struct range *range = whole_mapping(at, start + size);
        for (size_t i = 0; i < count; i++)
            if (!give_access(range, &access[i]))
                return ERROR_INVALID_DEVICE;
        at += range->size;
    }
    return CUDA_SUCCESS;
}

unsigned real_cuMemGetAccess(unsigned long long *flags, const struct cuda_location *location,
                             cuda_pointer address)
{
    const struct range *range = range_of_kind(RANGE_MAPPED, to_address(address));
    bool is_cpu = location->type == LOCATION_HOST_NUMA;
    REQUIRE(range && (is_cpu ? range->on_host : location->type == CU_MEM_LOCATION_TYPE_DEVICE));
    bool has = is_cpu ? range->cpu_access : range->access_mask >> gpu_of(location->id) & 1;
    *flags = has ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : 0;
    return CUDA_SUCCESS;
}

unsigned real_cuMemExportToShareableHandle(void *shareable, cuda_memory_handle exported,
                                           unsigned type, unsigned long long flags)
{
    const struct handle *handle = handle_of(exported);
    REQUIRE(!flags);
    if (!(handle->types & type)) {
        REQUIRE(!is_strict());
        return ERROR_INVALID_VALUE;
    }
    if (type == CU_MEM_HANDLE_TYPE_FABRIC) {
        memset(shareable, 0, sizeof(struct cuda_fabric_handle));
        memcpy(shareable, &(struct fabric){getpid(), handle->descriptor}, sizeof(struct fabric));
        return CUDA_SUCCESS;
    }
    REQUIRE(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    *(int *)shareable = fcntl(handle->descriptor, F_DUPFD_CLOEXEC, 0);
    return *(int *)shareable >= 0 ? CUDA_SUCCESS : ERROR_OUT_OF_MEMORY;
}

static int open_shareable(void *shareable, unsigned type)
{
    if (type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) {
        REQUIRE(physical_gpu((int)(uintptr_t)shareable) >= 0);
        return fcntl((int)(uintptr_t)shareable, F_DUPFD_CLOEXEC, 0);
    }
    REQUIRE(type == CU_MEM_HANDLE_TYPE_FABRIC);
    struct fabric fabric;
    memcpy(&fabric, shareable, sizeof(fabric));
    return physical_open(fabric.process, fabric.descriptor);
}

unsigned real_cuMemImportFromShareableHandle(cuda_memory_handle *handle, void *shareable,
                                             unsigned type)
{
    int descriptor = open_shareable(shareable, type);
    if (descriptor < 0)
        return ERROR_OUT_OF_MEMORY;
    int gpu = physical_gpu(descriptor);
    REQUIRE(gpu >= 0);
    if (!can_import_from(gpu)) {
        close(descriptor);
        return ERROR_INVALID_DEVICE;
    }
    *handle = keep((struct handle){
        .descriptor = descriptor, .size = physical_size(descriptor), .gpu = gpu, .imported = true});
    return CUDA_SUCCESS;
}

// The descriptor is no dma-buf, so a real NIC refuses it, as one without dma-buf support would.
unsigned real_cuMemGetHandleForAddressRange(void *descriptor, cuda_pointer start, size_t size,
                                            unsigned type, unsigned long long flags)
{
    size_t page = (size_t)getpagesize();
    REQUIRE(!standin_has("no-dmabuf") && type == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD && !flags);
    REQUIRE(start % page == 0 && size % page == 0);
    if (!is_pinnable(to_address(start), size, true))
        return ERROR_INVALID_VALUE;
    descriptors_reserve_standard();
    *(int *)descriptor = memfd_create("standin-dmabuf", MFD_CLOEXEC);
    return CUDA_SUCCESS;
}

char *standin_reserve(size_t size)
{
    cuda_pointer start = 0;
    lock_driver();
    REQUIRE(real_cuInit(0) == CUDA_SUCCESS &&
            real_cuMemAddressReserve(&start, size, 0, 0, 0) == CUDA_SUCCESS);
    unlock_driver();
    return to_address(start);
}

void standin_map(char *start, size_t size, unsigned handle_types, bool gpudirect)
{
    lock_driver();
    struct cuda_access access = {{CU_MEM_LOCATION_TYPE_DEVICE, ordinal_of(current_gpu())},
                                 CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    struct cuda_allocation_properties properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                    .requestedHandleTypes = handle_types,
                                                    .location = access.location,
                                                    .allocFlags.gpuDirectRDMACapable = gpudirect};
    cuda_memory_handle handle = 0;
    REQUIRE(real_cuMemCreate(&handle, size, &properties, 0) == CUDA_SUCCESS &&
            real_cuMemMap((uintptr_t)start, size, 0, handle, 0) == CUDA_SUCCESS &&
            real_cuMemSetAccess((uintptr_t)start, size, &access, 1) == CUDA_SUCCESS);
    real_cuMemRelease(handle);
    unlock_driver();
}

void standin_map_host(char *start, size_t size, bool for_cpu, bool for_gpu)
{
    lock_driver();
    standin_map(start, size, CU_MEM_HANDLE_TYPE_NONE, false);
    struct range *range = range_of_kind(RANGE_MAPPED, start);
    range->on_host = range->handle->on_host = true;
    range->cpu_access = for_cpu;
    if (!for_gpu)
        range->access_mask = 0;
    // A new mapping has no guard.
    if (for_cpu)
        REQUIRE(mmap(start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                     range->handle->descriptor, 0) == start);
    unlock_driver();
}

void standin_unmap(char *start)
{
    lock_driver();
    const struct range *range = range_of_kind(RANGE_MAPPED, start);
    REQUIRE(range);
    real_cuMemUnmap((uintptr_t)start, range->size);
    unlock_driver();
}

void standin_unreserve(char *start)
{
    lock_driver();
    const struct range *reservation = range_of_kind(RANGE_RESERVED, start);
    REQUIRE(reservation);
    for (char *at = start; at < start + reservation->size; at += GRANULARITY)
        if (range_of_kind(RANGE_MAPPED, at))
            standin_unmap(at);
    real_cuMemAddressFree((uintptr_t)start, reservation->size);
    unlock_driver();
}
