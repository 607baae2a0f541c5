#include "heap/segment.h"

#include <stdlib.h>

#include "base/log.h"
#include "boot/boot.h"
#include "heap/keys.h"

struct segment segments[FERRY_MAX_SEGMENTS];

// No segment from here on has ever existed.
static _Atomic uint32_t ids_in_use;

struct segment *segment_create(uint32_t id, void *base)
{
    struct segment *segment = &segments[id];
    segment->id = id;
    segment->base = base;
    segment->mapped = must_allocate((size_t)job.n_pes, sizeof(*segment->mapped));
    if (id >= ids_in_use)
        ids_in_use = id + 1;
    return segment;
}

void segment_destroy(struct segment *segment)
{
    segment->extent = 0;
    key_table_destroy(segment->keys);
    free(segment->mapped);
    segment->keys = NULL;
    segment->mapped = NULL;
    segment->serve = NULL;
    segment->domain = DOMAIN_CPU;
    segment->device = segment->relayed = false;
}

struct symmetric symmetric_lookup(const void *address, size_t length)
{
    uint32_t end = atomic_load_explicit(&ids_in_use, memory_order_relaxed);
    for (uint32_t id = 0; id < end; id++) {
        struct segment *segment = &segments[id];
        if (!segment_extent(segment))
            continue;
        size_t offset = (uintptr_t)address - (uintptr_t)segment->base;
        if (segment_holds(segment, offset, length))
            return (struct symmetric){segment, offset};
    }
    return (struct symmetric){NULL, 0};
}

static const char *name_of(const struct segment *segment)
{
    static const char *const names[] = {"the host heap", "the program's static data",
                                        "the GPU heap", "the library's own memory"};
    return segment->id < COUNT_OF(names) ? names[segment->id] : "a registered buffer";
}

struct symmetric symmetric_require(const char *call, const void *address, size_t length)
{
    struct symmetric found = symmetric_lookup(address, length);
    if (found.segment)
        return found;
    found = symmetric_lookup(address, 1);
    if (found.segment)
        fatal(call, "%zu bytes at %p run past the end of %s, which is %zu bytes away", length,
              address, name_of(found.segment), segment_extent(found.segment) - found.offset);
    fatal(call,
          "address %p is not symmetric; use memory from shmem_malloc or shmemg_malloc, or a global "
          "or static variable",
          address);
}
