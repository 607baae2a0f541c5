#include "heap/segment.h"

#include <assert.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "heap/block_table.h"
#include "heap/keys.h"
#include "heap/static_data.h"

struct segment segments[FERRY_MAX_SEGMENTS];

// Bounds for searches: no id from symmetric_end up to local_only_start has ever been used.
static _Atomic uint32_t symmetric_end;
static _Atomic uint32_t local_only_start = FERRY_MAX_SEGMENTS;

static struct segment *create(uint32_t id, void *base, bool local_only)
{
    assert(id < FERRY_MAX_SEGMENTS);
    struct segment *segment = &segments[id];
    segment->id = id;
    segment->base = base;
    segment->local_only = local_only;
    segment->mapped = must_allocate((size_t)job.n_pes, sizeof(*segment->mapped));
    return segment;
}

struct segment *segment_create(uint32_t id, void *base)
{
    if (id >= symmetric_end)
        symmetric_end = id + 1;
    return create(id, base, false);
}

struct segment *segment_create_local_only(uint32_t id, void *base)
{
    if (id < local_only_start)
        local_only_start = id;
    return create(id, base, true);
}

void segment_set_extent(struct segment *segment, size_t extent)
{
    bool sees_each_call = settings.check || settings.stats || settings.trace;
    // These pair with the acquires in segment_extent and segment_holds_quickly.
    atomic_store_explicit(&segment->extent, extent, memory_order_release);
    atomic_store_explicit(&segment->quick_extent, sees_each_call ? 0 : extent,
                          memory_order_release);
}

void segment_destroy(struct segment *segment)
{
    segment_set_extent(segment, 0);
    block_table_destroy(segment->blocks);
    segment->blocks = NULL;
    key_table_destroy(segment->keys);
    free(segment->mapped);
    segment->keys = NULL;
    segment->mapped = NULL;
    segment->serve = NULL;
    segment->origin = 0;
    segment->domain = DOMAIN_CPU;
    segment->device = segment->relayed = false;
}

static struct symmetric search(uint32_t first, uint32_t end, uintptr_t address, size_t length,
                               bool local_only)
{
    for (struct segment *segment = &segments[first]; segment < &segments[end]; segment++) {
        // Read the extent first: another thread may be changing the fields of a segment that has
        // none.
        if (!segment_extent(segment) || segment->local_only != local_only)
            continue;
        size_t offset = address - (uintptr_t)segment->base;
        if (segment_holds(segment, offset, length))
            return (struct symmetric){segment, offset};
    }
    return (struct symmetric){NULL, 0};
}

struct symmetric symmetric_lookup(const void *address, size_t length)
{
    struct symmetric found = search(0, symmetric_end, (uintptr_t)address, length, false);
    return found.segment && found.offset < found.segment->origin ? (struct symmetric){0} : found;
}

struct symmetric segment_lookup_local(uintptr_t address, size_t length)
{
    struct symmetric found = search(0, symmetric_end, address, length, false);
    return found.segment ? found
                         : search(local_only_start, FERRY_MAX_SEGMENTS, address, length, true);
}

static const char *name_of(const struct segment *segment)
{
    static const char *const names[] = {"the host heap", "the program's static data",
                                        "the GPU heap", "the library's own memory",
                                        "the library's own memory"};
    return segment->id < COUNT_OF(names) ? names[segment->id] : "a registered buffer";
}

enum status segment_check_local(const char *call, const void *address, size_t length)
{
    if (!settings.check)
        return STATUS_OK;
    struct symmetric found = symmetric_lookup(address, 1);
    return found.segment && found.segment->blocks ? symmetric_check(call, address, length, &found)
                                                  : STATUS_OK;
}

static COLD void describe_not_symmetric(const char *call, const void *address, size_t length)
{
    struct symmetric found = symmetric_lookup(address, 1);
    if (found.segment)
        status_describe(call, "%zu bytes at %p run past the end of %s, which is %zu bytes away",
                        length, address, name_of(found.segment),
                        segment_extent(found.segment) - found.offset);
    else if (!static_data_is_symmetric() && static_data_holds(address))
        status_describe(
            call,
            "address %p is not symmetric, because the PEs run different programs; use memory "
            "from shmem_malloc, or run one build on every PE",
            address);
    else if (static_data_is_constant(address, 1))
        status_describe(call, "address %p is not symmetric for this call: it is a const object",
                        address);
    else
        status_describe(call,
                        "address %p is not symmetric; use memory from shmem_malloc or "
                        "shmemg_malloc, or a global "
                        "or static variable",
                        address);
}

struct symmetric symmetric_examine(const char *call, const void *address, size_t length)
{
    struct symmetric found = symmetric_lookup(address, length);
    if (!found.segment)
        describe_not_symmetric(call, address, length);
    else if (found.segment->blocks &&
             block_table_check(call, found.segment->blocks, found.offset, length))
        found.segment = NULL;
    return found;
}
