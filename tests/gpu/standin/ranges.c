// The ranges of addresses that the driver knows. Device memory is shared memory that is mapped
// twice: at the device's address, which is guarded, and at a view that stands for the bus.
#include <stdlib.h>
#include <sys/mman.h>

#include "internal.h"

static struct range *ranges;
static uint64_t last_id;

struct range *range_add(struct range range)
{
    struct range *kept = malloc(sizeof(*kept));
    REQUIRE(kept);
    *kept = range;
    kept->id = ++last_id;
    kept->next = ranges;
    ranges = kept;
    standin_count_objects(1);
    return kept;
}

void range_remove(struct range *range)
{
    struct range **link = &ranges;
    while (*link != range)
        link = &(*link)->next;
    *link = range->next;
    free(range);
    standin_count_objects(-1);
}

struct range *first_range(void)
{
    return ranges;
}

static bool holds(const char *start, size_t size, const void *address)
{
    return (uintptr_t)address - (uintptr_t)start < size;
}

struct range *range_at(const void *address)
{
    struct range *range = ranges;
    while (range && (range->kind == RANGE_RESERVED || !holds(range->start, range->size, address)))
        range = range->next;
    return range;
}

struct range *range_of_kind(enum range_kind kind, const void *address)
{
    struct range *range = ranges;
    while (range && (range->kind != kind || !holds(range->start, range->size, address)))
        range = range->next;
    return range;
}

bool range_overlaps(enum range_kind kind, const char *start, size_t size)
{
    for (const struct range *range = ranges; range; range = range->next)
        if (range->kind == kind &&
            (holds(range->start, range->size, start) || holds(start, size, range->start)))
            return true;
    return false;
}

// Only mappings of one reservation make up a whole.
char *view_of(const void *address, size_t length)
{
    const struct range *first = range_at(address);
    for (const struct range *range = first; range && range->accessible;) {
        const char *end = range->start + range->size;
        if (length <= (size_t)(end - (const char *)address))
            return first->view + ((const char *)address - first->start);
        range = range->kind == RANGE_MAPPED ? range_of_kind(RANGE_MAPPED, end) : NULL;
    }
    return NULL;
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
    struct range *range = ranges;
    while (range && !(range->gpudirect && holds(range->block, range->block_size, address)))
        range = range->next;
    return range;
}

bool is_pinnable(const char *start, size_t size)
{
    for (const char *at = start; at < start + size;) {
        const struct range *range = pinnable_range_at(at);
        if (!range || !range->accessible || (at != start && range->kind != RANGE_MAPPED))
            return false;
        at = range->block + range->block_size;
    }
    return size > 0;
}

char *standin_pin_pages(char *start, size_t size, int change)
{
    char *view = NULL;
    lock_driver();
    if (is_pinnable(start, size)) {
        struct range *range = pinnable_range_at(start);
        range->users += change;
        view = range->view + (start - range->start);
    }
    unlock_driver();
    return view;
}

void *standin_bus_address(const void *address, size_t length)
{
    return standin_has("no-peermem") ? NULL : standin_pin_pages((char *)address, length, 0);
}

static char *map_nothing(char *start, size_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (start ? MAP_FIXED : 0);
    char *space = mmap(start, size, PROT_NONE, flags, -1, 0);
    REQUIRE(space != MAP_FAILED);
    return space;
}

char *reserve_pair(size_t size, size_t alignment)
{
    char *space = map_nothing(NULL, 2 * size + alignment);
    size_t lead = round_up((uintptr_t)space, alignment) - (uintptr_t)space;
    if (lead)
        munmap(space, lead);
    munmap(space + lead + 2 * size, alignment - lead);
    return space + lead;
}

void map_memory(char *start, char *view, size_t size, int descriptor)
{
    REQUIRE(mmap(start, size, PROT_NONE, MAP_SHARED | MAP_FIXED, descriptor, 0) == start);
    REQUIRE(mmap(view, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor, 0) ==
            view);
}

void unmap_memory(char *start, char *view, size_t size)
{
    map_nothing(start, size);
    map_nothing(view, size);
}
