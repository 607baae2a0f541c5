// Ordinary allocations, their IPC handles, pinned host memory, and questions about pointers.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "physical.h"

#define GPU_PAGE ((size_t)64 << 10)
// The driver carves allocations out of larger blocks, so they need not start on a page.
#define LEAD 512

static struct range *map_allocation(enum range_kind kind, size_t size, int descriptor)
{
    size_t block_size = physical_size(descriptor);
    char *block = reserve_pair(block_size, GPU_PAGE);
    map_memory(block, block + block_size, block_size, descriptor);
    guard_admit_kernels(block, block_size);
    return range_add(
        (struct range){.kind = kind,
                       .start = block + LEAD,
                       .size = size,
                       .view = block + block_size + LEAD,
                       .block = block,
                       .block_size = block_size,
                       .gpu = physical_gpu(descriptor),
                       .descriptor = descriptor,
                       .accessible = true,
                       .gpudirect = kind == RANGE_ALLOCATED && !standin_has("no-gpudirect")});
}

static void unmap_allocation(struct range *range)
{
    munmap(range->block, 2 * range->block_size);
    physical_destroy(range->descriptor, range->kind == RANGE_ALLOCATED ? range->block_size : 0);
    range_remove(range);
}

static struct range *range_starting_at(enum range_kind kind, const void *start)
{
    struct range *range = range_of_kind(kind, start);
    REQUIRE(range && range->start == start);
    return range;
}

void *standin_allocate(size_t size)
{
    lock_driver();
    if (!is_initialized())
        real_cuInit(0);
    int descriptor = physical_create(round_up(LEAD + size, GPU_PAGE));
    char *memory = descriptor < 0 ? NULL : map_allocation(RANGE_ALLOCATED, size, descriptor)->start;
    unlock_driver();
    return memory;
}

void standin_release(void *memory)
{
    lock_driver();
    unmap_allocation(range_starting_at(RANGE_ALLOCATED, memory));
    unlock_driver();
}

void *standin_allocate_managed(size_t size)
{
    lock_driver();
    struct range *range = range_at(standin_allocate(size));
    range->managed = true;
    range->gpudirect = false;
    unlock_driver();
    return range->start;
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
        return ERROR_INVALID_VALUE;
    *base = (uintptr_t)range->start;
    *size = range->size;
    return CUDA_SUCCESS;
}

struct ipc {
    int process;
    int descriptor;
    size_t size;
    uint64_t id;
};

unsigned real_cuIpcGetMemHandle(struct cuda_ipc_handle *handle, cuda_pointer base)
{
    const struct range *range = range_of_kind(RANGE_ALLOCATED, to_address(base));
    if (!range || standin_has("no-ipc"))
        return ERROR_INVALID_VALUE;
    REQUIRE(range->start == to_address(base));
    struct ipc ipc = {getpid(), range->descriptor, range->size, range->id};
    memset(handle, 0, sizeof(*handle));
    memcpy(handle, &ipc, sizeof(ipc));
    return CUDA_SUCCESS;
}

static struct range *open_remote(const struct ipc *ipc)
{
    uint64_t remote_id = (uint64_t)ipc->process << 32 | ipc->id;
    for (struct range *range = first_range(); range; range = range->next)
        if (range->remote_id == remote_id)
            return range;
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", ipc->process, ipc->descriptor);
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    REQUIRE(descriptor >= 0);
    if (!can_map(physical_gpu(descriptor))) {
        close(descriptor);
        return NULL;
    }
    struct range *range = map_allocation(RANGE_OPENED, ipc->size, descriptor);
    range->remote_id = remote_id;
    return range;
}

unsigned real_cuIpcOpenMemHandle(cuda_pointer *base, struct cuda_ipc_handle handle, unsigned flags)
{
    struct ipc ipc;
    memcpy(&ipc, &handle, sizeof(ipc));
    REQUIRE(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS && ipc.process != getpid());
    struct range *range = open_remote(&ipc);
    if (!range)
        return ERROR_INVALID_DEVICE;
    range->users++;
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

static void pin(char *start, size_t size)
{
    REQUIRE(size > 0 && !range_at(start) && !range_overlaps(RANGE_PINNED, start, size));
    // Pinning faults the pages in, so they have to exist.
    (void)*(volatile char *)(start + size - 1);
    range_add((struct range){
        .kind = RANGE_PINNED, .start = start, .size = size, .view = start, .accessible = true});
}

unsigned real_cuMemHostRegister(void *start, size_t size, unsigned flags)
{
    size_t page = (size_t)getpagesize();
    REQUIRE((uintptr_t)start % page == 0 && size % page == 0);
    REQUIRE(flags & CU_MEMHOSTREGISTER_DEVICEMAP);
    pin(start, size);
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
    REQUIRE(memory != MAP_FAILED);
    lock_driver();
    pin(memory, size);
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
    bool on_device = range && range->kind != RANGE_PINNED;
    unsigned type = on_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
    if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
        *(unsigned *)value = range ? type : 0;
    else if (attribute == CU_POINTER_ATTRIBUTE_IS_MANAGED)
        *(unsigned *)value = range && range->managed;
    else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        *(int *)value = on_device ? ordinal_of(range->gpu) : -2;
    else if (attribute == CU_POINTER_ATTRIBUTE_BUFFER_ID)
        *(unsigned long long *)value = range ? range->id : 0;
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
