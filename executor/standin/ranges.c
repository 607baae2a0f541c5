// The ranges of addresses that the driver knows. Device memory is shared memory that is mapped
// twice: at the device's address, where a CPU access faults, and at a "view" that stands for the
// bus, through which copies, the interpreter and NICs reach it.
#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "internal.h"

// Ranges whose blocks do not overlap, in the order of their addresses.
struct table {
    struct range **ranges;
    size_t count;
    size_t capacity;
};

// Mappings lie inside reservations, so those have a table of their own.
static struct table reservations;
static struct table memory;
static uint64_t last_id;
static _Atomic uint64_t generation;

static struct table *table_of(enum range_kind kind)
{
    return kind == RANGE_RESERVED ? &reservations : &memory;
}

static bool holds(const char *start, size_t size, const void *address)
{
    return (uintptr_t)address - (uintptr_t)start < size;
}

// The index of the first range whose block ends above the address.
static size_t index_of(const struct table *table, const void *address)
{
    size_t low = 0;
    for (size_t high = table->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct range *range = table->ranges[middle];
        if ((uintptr_t)range->block + range->block_size > (uintptr_t)address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

// The first range whose block overlaps the given bytes.
static struct range *first_in(const struct table *table, const void *start, size_t size)
{
    size_t index = index_of(table, start);
    struct range *range = index < table->count ? table->ranges[index] : NULL;
    return range && (uintptr_t)range->block < (uintptr_t)start + size ? range : NULL;
}

void (*before_first_gpu_range)(void);

struct range *range_add(struct range range)
{
    if (range.kind != RANGE_PINNED && before_first_gpu_range) {
        before_first_gpu_range();
        before_first_gpu_range = NULL;
    }
    // Whatever lay where fresh memory now does was unmapped without being unpinned.
    for (struct range *stale; (stale = first_in(&memory, range.block, range.block_size));) {
        REQUIRE(!is_strict());
        range_remove(stale);
    }
    struct table *table = table_of(range.kind);
    if (table->count == table->capacity) {
        table->capacity = 2 * table->capacity + 16;
        void *larger = reallocarray((void *)table->ranges, table->capacity, sizeof(void *));
        REQUIRE(larger);
        table->ranges = (struct range **)larger;
    }
    struct range *kept = malloc(sizeof(*kept));
    REQUIRE(kept);
    *kept = range;
    kept->id = ++last_id;
    size_t index = index_of(table, range.block);
    struct range **slot = table->ranges + index;
    memmove((void *)(slot + 1), (void *)slot, (table->count++ - index) * sizeof(void *));
    *slot = kept;
    standin_count_objects(1);
    return kept;
}

void range_remove(struct range *range)
{
    struct table *table = table_of(range->kind);
    size_t index = index_of(table, range->block);
    struct range **slot = table->ranges + index;
    assert(index < table->count && *slot == range);
    memmove((void *)slot, (void *)(slot + 1), (--table->count - index) * sizeof(void *));
    free(range);
    advance_generation();
    standin_count_objects(-1);
}

// It orders nothing: whoever sees a change takes the lock to look again.
uint64_t ranges_generation(void)
{
    return atomic_load_explicit(&generation, memory_order_relaxed);
}

void advance_generation(void)
{
    atomic_fetch_add_explicit(&generation, 1, memory_order_relaxed);
}

struct range *range_near(const void *address)
{
    struct range *range = first_in(&memory, address, 1);
    return range ? range : first_in(&reservations, address, 1);
}

struct range *range_at(const void *address)
{
    struct range *range = first_in(&memory, address, 1);
    return range && holds(range->start, range->size, address) ? range : NULL;
}

struct range *range_of_kind(enum range_kind kind, const void *address)
{
    struct range *range = first_in(table_of(kind), address, 1);
    return range && range->kind == kind && holds(range->start, range->size, address) ? range : NULL;
}

bool range_overlaps(enum range_kind kind, const char *start, size_t size)
{
    const struct table *table = table_of(kind);
    for (size_t i = index_of(table, start);
         i < table->count && table->ranges[i]->block < start + size; i++)
        if (table->ranges[i]->kind == kind)
            return true;
    return false;
}

struct range *range_opened_from(uint64_t remote_id)
{
    for (size_t i = 0; i < memory.count; i++)
        if (memory.ranges[i]->remote_id == remote_id)
            return memory.ranges[i];
    return NULL;
}

// Only adjoining cuMemMap ranges can be spanned.
char *view_of(const void *address, size_t length)
{
    const struct range *first = range_at(address);
    for (const struct range *range = first; range && range->access_mask;) {
        const char *end = range->start + range->size;
        if (length <= (size_t)(end - (const char *)address))
            return first->view + ((const char *)address - first->start);
        range = range->kind == RANGE_MAPPED ? range_of_kind(RANGE_MAPPED, end) : NULL;
    }
    return NULL;
}

// A copy may run from memory that the program has pinned into more of it, or into pageable memory.
char *view_for_copy(const void *address, size_t length)
{
    const struct range *range = range_near(address);
    if (!range || (range->kind == RANGE_PINNED && !range->owned && !is_strict()))
        return (char *)address;
    return view_of(address, length);
}

void *standin_view(const void *address, size_t length)
{
    lock_driver();
    char *view = view_of(address, length);
    unlock_driver();
    return view;
}

static struct range *pinnable_range_at(const char *address)
{
    struct range *range = first_in(&memory, address, 1);
    return range && range->gpudirect ? range : NULL;
}

bool is_pinnable(const char *start, size_t size, bool as_dmabuf)
{
    const struct range *first = pinnable_range_at(start);
    for (const char *at = start; at < start + size;) {
        const struct range *range = pinnable_range_at(at);
        if (!range || !range->access_mask)
            return false;
        if (range != first && !(as_dmabuf && first->handle && range->handle &&
                                are_alike(first->handle, range->handle)))
            return false;
        at = range->block + range->block_size;
    }
    return size > 0;
}

static char *pin_pages(char *start, size_t size, int change, bool as_dmabuf)
{
    char *view = NULL;
    lock_driver();
    if (is_pinnable(start, size, as_dmabuf)) {
        struct range *range = pinnable_range_at(start);
        range->users += change;
        view = range->view + (start - range->start);
    }
    unlock_driver();
    return view;
}

char *standin_pin_pages(char *start, size_t size, int change)
{
    return pin_pages(start, size, change, false);
}

void *standin_bus_address(const void *address, size_t length, bool has_dmabuf)
{
    return standin_has("no-peermem") ? NULL : pin_pages((char *)address, length, 0, has_dmabuf);
}

static char *map_nothing(char *start, size_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (start ? MAP_FIXED : 0);
    char *space = mmap(start, size, PROT_NONE, flags, -1, 0);
    return space == MAP_FAILED ? NULL : space;
}

char *reserve_pair(size_t size, size_t alignment)
{
    char *space = map_nothing(NULL, 2 * size + alignment);
    if (!space)
        return NULL;
    size_t lead = round_up((uintptr_t)space, alignment) - (uintptr_t)space;
    if (lead)
        munmap(space, lead);
    munmap(space + lead + 2 * size, alignment - lead);
    return space + lead;
}

bool map_memory(char *start, char *view, size_t size, int descriptor, uint64_t offset)
{
    const int flags = MAP_SHARED | MAP_FIXED;
    return mmap(start, size, PROT_NONE, flags, descriptor, (off_t)offset) == start &&
           mmap(view, size, PROT_READ | PROT_WRITE, flags, descriptor, (off_t)offset) == view;
}

void unmap_memory(char *start, char *view, size_t size)
{
    REQUIRE(map_nothing(start, size) && map_nothing(view, size));
}
