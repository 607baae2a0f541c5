// The entry points for the host heap, such as shmem_malloc, and the queries of symmetric addresses.
// They run on the program's thread.
#include "alloc/heap.h"
#include "api/route.h"
#include "api/team.h"
#include "base/runtime_state.h"
#include "boot/boot.h"
#include "heap/static_data.h"

static void *allocate(const char *call, size_t size, size_t alignment, bool zero)
{
    void *block = NULL;
    if (!entry_result(runtime_check(call)) && size)
        entry_result(heap_allocate(call, &host_heap, size, alignment, zero, &block));
    return block;
}

static void *allocate_aligned(const char *call, size_t alignment, size_t size)
{
    if (!size || (alignment != 0 && !(alignment & (alignment - 1))))
        return allocate(call, size, alignment, false);
    entry_fail(
        status_fail(STATUS_INVALID, call, "the alignment %zu is not a power of two", alignment));
    return NULL;
}

static void release(const char *call, void *block)
{
    if (runtime_is_detached())
        return;
    if (!entry_result(runtime_check_open(call)) && block)
        entry_result(heap_free(call, &host_heap, block));
}

static void *reallocate(const char *call, void *old, size_t size)
{
    void *block = NULL;
    if (!old)
        return allocate(call, size, 0, false);
    if (!size)
        release(call, old);
    else if (!entry_result(runtime_check(call)))
        entry_result(heap_reallocate(call, &host_heap, old, size, &block));
    return block;
}

ENTRY(void *, shmem_malloc, size_t size)
{
    return allocate(__func__, size, 0, false);
}

// Every block serves atomics and signals equally well.
ENTRY(void *, shmem_malloc_with_hints, size_t size, long hints)
{
    (void)hints;
    return allocate(__func__, size, 0, false);
}

ENTRY(void *, shmem_calloc, size_t count, size_t size)
{
    return allocate(__func__, saturated_bytes(count, size), 0, true);
}

ENTRY(void *, shmem_align, size_t alignment, size_t size)
{
    return allocate_aligned(__func__, alignment, size);
}

ENTRY(void *, shmem_realloc, void *ptr, size_t size)
{
    return reallocate(__func__, ptr, size);
}

ENTRY(void, shmem_free, void *ptr)
{
    release(__func__, ptr);
}

ENTRY(void *, shmalloc, size_t size)
{
    return allocate(__func__, size, 0, false);
}

ENTRY(void *, shmemalign, size_t alignment, size_t size)
{
    return allocate_aligned(__func__, alignment, size);
}

ENTRY(void *, shrealloc, void *ptr, size_t size)
{
    return reallocate(__func__, ptr, size);
}

ENTRY(void, shfree, void *ptr)
{
    release(__func__, ptr);
}

ENTRY(int, shmem_addr_accessible, const void *addr, int pe)
{
    if (entry_result(runtime_check(__func__)))
        return 0;
    struct symmetric at;
    return (unsigned)pe < runtime_pes &&
           (symmetric_find_quickly(addr, 1, &at) || symmetric_lookup(addr, 1).segment ||
            static_data_is_constant(addr, 1));
}

static void *pointer_to(const void *address, int pe)
{
    if (static_data_is_constant(address, 1))
        return job.node_of[pe] == job.node_of[job.pe] ? (void *)address : NULL;
    struct symmetric at = symmetric_lookup(address, 1);
    if (!at.segment)
        return NULL;
    return pe == job.pe ? (void *)address : symmetric_mapped(at, pe);
}

ENTRY(void *, shmem_ptr, const void *dest, int pe)
{
    void *mapped = route_fast_path(pe, dest, 1);
    if (likely(mapped))
        return mapped;
    if (entry_result(runtime_check(__func__)))
        return NULL;
    return (unsigned)pe < runtime_pes ? pointer_to(dest, pe) : NULL;
}

ENTRY(void *, shmem_team_ptr, shmem_team_t team, const void *dest, int pe)
{
    struct team *found;
    if (entry_result(runtime_check(__func__)) || team == SHMEM_TEAM_INVALID ||
        entry_result(team_find(__func__, team, &found)))
        return NULL;
    return pe >= 0 && pe < found->size ? pointer_to(dest, team_world_pe(found, pe)) : NULL;
}
