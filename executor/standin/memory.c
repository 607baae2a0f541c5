// The stand-in driver's ordinary allocations, their IPC handles, pinned host memory, and pointer
// attributes. internal.h says who calls it.
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "constants.h"
#include "physical.h"

#define GPU_PAGE ((size_t)64 << 10)
// The driver carves allocations out of larger blocks, so they need not start on a page.
#define LEAD 512

static size_t block_size_for(size_t size)
{
    return round_up(LEAD + size, GPU_PAGE);
}

// Maps the part of an arena that `range` describes by its kind, size, GPU and offset.
static struct range *map_allocation(struct range range, int descriptor)
{
    range.block_size = block_size_for(range.size);
    range.block = reserve_pair(range.block_size, GPU_PAGE);
    if (!range.block)
        return NULL;
    char *view = range.block + range.block_size;
    if (!map_memory(range.block, view, range.block_size, descriptor, range.offset)) {
        munmap(range.block, 2 * range.block_size);
        return NULL;
    }
    guard_admit_kernels(range.block, range.block_size);
    range.start = range.block + LEAD;
    range.view = view + LEAD;
    return range_add(range);
}

static void unmap_allocation(struct range *range)
{
    munmap(range->block, 2 * range->block_size);
    if (range->kind == RANGE_ALLOCATED)
        arena_give_back(range->gpu, range->offset, range->block_size);
    range_remove(range);
}

static struct range *range_starting_at(enum range_kind kind, const void *start)
{
    struct range *range = range_of_kind(kind, start);
    REQUIRE(range && range->start == start);
    return range;
}

struct range *allocate_on(int gpu, size_t size)
{
    struct range wanted = {.kind = RANGE_ALLOCATED,
                           .size = size,
                           .gpu = gpu,
                           .access_mask = 1U << gpu,
                           .gpudirect = !standin_has("no-gpudirect")};
    if (size > gpu_memory_bytes() ||
        !arena_take(gpu, block_size_for(size), LEAD + size, &wanted.offset))
        return NULL;
    struct range *range = map_allocation(wanted, arena_descriptor(gpu));
    if (!range)
        arena_give_back(gpu, wanted.offset, block_size_for(size));
    return range;
}

static struct range *as_managed(struct range *range)
{
    range->managed = true;
    range->gpudirect = false;
    range->access_mask = ~0U;
    return range;
}

struct range *allocate_managed(int gpu, size_t size)
{
    struct range *range = allocate_on(gpu, size);
    if (!range)
        return NULL;
    REQUIRE(mprotect(range->block, range->block_size, PROT_READ | PROT_WRITE) == 0);
    return as_managed(range);
}

void *standin_allocate(size_t size)
{
    lock_driver();
    real_cuInit(0);
    const struct range *range = allocate_on(current_gpu(), size);
    char *memory = range ? range->start : NULL;
    unlock_driver();
    return memory;
}

void standin_release(void *memory)
{
    lock_driver();
    unmap_allocation(range_starting_at(RANGE_ALLOCATED, memory));
    unlock_driver();
}

// It stays guarded, since Ferry must leave even managed memory to the driver.
void *standin_allocate_managed(size_t size)
{
    lock_driver();
    char *memory = as_managed(range_at(standin_allocate(size)))->start;
    unlock_driver();
    return memory;
}

unsigned real_cuMemAlloc(cuda_pointer *memory, size_t size)
{
    REQUIRE(size > 0);
    require_relaxed_capture("cuMemAlloc");
    *memory = (uintptr_t)standin_allocate(size);
    return *memory ? CUDA_SUCCESS : ERROR_OUT_OF_MEMORY;
}

unsigned real_cuMemFree(cuda_pointer memory)
{
    standin_release(to_address(memory));
    return CUDA_SUCCESS;
}

unsigned real_cuMemGetAddressRange(cuda_pointer *base, size_t *size, cuda_pointer address)
{
    const struct range *range = range_at(to_address(address));
    if (!range)
        return ERROR_NOT_FOUND;
    *base = (uintptr_t)range->start;
    *size = range->size;
    return CUDA_SUCCESS;
}

struct ipc {
    int process;
    int descriptor;
    size_t size;
    uint64_t id;
    uint64_t offset;
};

unsigned real_cuIpcGetMemHandle(struct cuda_ipc_handle *handle, cuda_pointer base)
{
    const struct range *range = range_of_kind(RANGE_ALLOCATED, to_address(base));
    if (!range || range->managed || standin_has("no-ipc"))
        return ERROR_INVALID_VALUE;
    REQUIRE(range->start == to_address(base));
    struct ipc ipc = {getpid(), arena_descriptor(range->gpu), range->size, range->id,
                      range->offset};
    memset(handle, 0, sizeof(*handle));
    memcpy(handle, &ipc, sizeof(ipc));
    return CUDA_SUCCESS;
}

static unsigned open_remote(const struct ipc *ipc, struct range **range)
{
    struct range wanted = {.kind = RANGE_OPENED,
                           .size = ipc->size,
                           .offset = ipc->offset,
                           .imported = true,
                           .remote_id = (uint64_t)ipc->process << 32 | ipc->id};
    *range = range_opened_from(wanted.remote_id);
    if (*range)
        return CUDA_SUCCESS;
    int descriptor = physical_open(ipc->process, ipc->descriptor);
    if (descriptor < 0)
        return ERROR_INVALID_HANDLE;
    wanted.gpu = physical_gpu(descriptor);
    unsigned result = CUDA_SUCCESS;
    if (wanted.gpu < 0)
        result = ERROR_INVALID_HANDLE;
    else if (!can_map(current_gpu(), wanted.gpu))
        result = ERROR_INVALID_DEVICE;
    else if (!(*range = map_allocation(wanted, descriptor)))
        result = ERROR_OUT_OF_MEMORY;
    close(descriptor);
    return result;
}

unsigned real_cuIpcOpenMemHandle(cuda_pointer *base, struct cuda_ipc_handle handle, unsigned flags)
{
    struct ipc ipc;
    memcpy(&ipc, &handle, sizeof(ipc));
    if (flags != CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS || ipc.process == getpid()) {
        REQUIRE(!is_strict());
        return ERROR_INVALID_VALUE;
    }
    struct range *range;
    unsigned result = open_remote(&ipc, &range);
    if (result != CUDA_SUCCESS)
        return result;
    range->users++;
    range->access_mask |= 1U << current_gpu();
    *base = (uintptr_t)range->start;
    return CUDA_SUCCESS;
}

unsigned real_cuIpcCloseMemHandle(cuda_pointer base)
{
    struct range *range = range_starting_at(RANGE_OPENED, to_address(base));
    if (--range->users == 0)
        unmap_allocation(range);
    return CUDA_SUCCESS;
}

static struct range *add_pinned(char *start, size_t size)
{
    return range_add((struct range){.kind = RANGE_PINNED,
                                    .start = start,
                                    .size = size,
                                    .view = start,
                                    .block = start,
                                    .block_size = size,
                                    .gpu = current_gpu(),
                                    .access_mask = ~0U});
}

bool pin_host_memory(char *start, size_t size)
{
    if (range_near(start) || range_overlaps(RANGE_PINNED, start, size))
        return false;
    // Pinning faults the pages in, so they have to exist.
    (void)*(volatile char *)(start + size - 1);
    add_pinned(start, size);
    return true;
}

unsigned real_cuMemHostRegister(void *start, size_t size, unsigned flags)
{
    size_t page = (size_t)getpagesize();
    REQUIRE((uintptr_t)start % page == 0 && size % page == 0);
    REQUIRE(flags & CU_MEMHOSTREGISTER_DEVICEMAP);
    if (range_of_kind(RANGE_RESERVED, start))
        return ERROR_INVALID_VALUE;
    REQUIRE(size > 0 && pin_host_memory(start, size));
    return CUDA_SUCCESS;
}

unsigned real_cuMemHostUnregister(void *start)
{
    range_remove(range_starting_at(RANGE_PINNED, start));
    return CUDA_SUCCESS;
}

unsigned real_cuMemHostGetDevicePointer(cuda_pointer *seen, void *address, unsigned flags)
{
    REQUIRE(range_of_kind(RANGE_PINNED, address) && !flags);
    *seen = (uintptr_t)address + (standin_has("moves-pinned") ? GRANULARITY : 0);
    return CUDA_SUCCESS;
}

void *standin_allocate_pinned(size_t size)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    lock_driver();
    add_pinned(memory, size)->owned = true;
    unlock_driver();
    return memory;
}

void standin_release_pinned(void *memory)
{
    lock_driver();
    struct range *range = range_starting_at(RANGE_PINNED, memory);
    munmap(memory, range->size);
    range_remove(range);
    unlock_driver();
}

static void answer(const struct range *range, unsigned attribute, void *value)
{
    bool on_device = range && range->kind != RANGE_PINNED && !range->on_host;
    unsigned type = on_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
    if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
        *(unsigned *)value = range ? type : 0;
    else if (attribute == CU_POINTER_ATTRIBUTE_IS_MANAGED)
        *(unsigned *)value = range && range->managed;
    else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        *(int *)value = on_device ? ordinal_of(range->gpu) : -2;
    else if (attribute == CU_POINTER_ATTRIBUTE_BUFFER_ID)
        *(unsigned long long *)value = range ? range->id : 0;
    else if (attribute == CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE)
        *(unsigned *)value = range && range->gpudirect;
    else
        standin_violation("pointer attribute %u is unknown", attribute);
}

unsigned real_cuPointerGetAttributes(unsigned count, unsigned *attributes, void **values,
                                     cuda_pointer address)
{
    for (unsigned i = 0; i < count; i++)
        answer(range_at(to_address(address)), attributes[i], values[i]);
    return CUDA_SUCCESS;
}

unsigned real_cuPointerSetAttribute(const void *value, unsigned attribute, cuda_pointer address)
{
    REQUIRE(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS && *(const unsigned *)value == 1);
    return range_of_kind(RANGE_ALLOCATED, to_address(address)) ? CUDA_SUCCESS : ERROR_NOT_SUPPORTED;
}
