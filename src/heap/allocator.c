#include "heap/allocator.h"

#include <assert.h>
#include <stdlib.h>

#include "base/compiler.h"
#include "base/log.h"

// Far above any heap, and far enough below SIZE_MAX that sums cannot wrap.
#define LARGEST_REQUEST (SIZE_MAX / 8)
// How many blocks of a class that may be too small are tried before those of larger classes.
#define QUICK_TRIES 8
#define FEWEST_BUCKETS 64

// Empty unless start < end.
struct range {
    size_t start;
    size_t end;
};

struct block {
    size_t offset;
    size_t length;
    struct range dirty; // covers all that has been handed out and not released since
    bool taken;
    bool after_boundary; // never merges with the block before it
    struct block *before;
    struct block *after;
    struct block *previous_free;
    struct block *next_free;
    struct block *next_taken; // in its bucket
};

static struct block **bucket_of(const struct allocator *allocator, size_t offset)
{
    // Fibonacci hashing, because offsets tend to be multiples of one size.
    size_t hash = offset / ALLOCATOR_GRAIN * UINT64_C(0x9e3779b97f4a7c15);
    return &allocator->buckets[hash >> (64 - __builtin_ctzll(allocator->n_buckets))];
}

// Returns the pointer to the taken block at `offset`, or to the NULL that ends its bucket.
static struct block **link_to_taken(const struct allocator *allocator, size_t offset)
{
    struct block **link = bucket_of(allocator, offset);
    while (*link && (*link)->offset != offset)
        link = &(*link)->next_taken;
    return link;
}

static void add_to_bucket(struct allocator *allocator, struct block *block)
{
    struct block **first = bucket_of(allocator, block->offset);
    block->next_taken = *first;
    *first = block;
}

static void double_buckets(struct allocator *allocator)
{
    free(allocator->buckets);
    allocator->n_buckets = max_size(2 * allocator->n_buckets, FEWEST_BUCKETS);
    allocator->buckets = must_allocate(allocator->n_buckets, sizeof(struct block *));
    for (struct block *block = allocator->last; block; block = block->before)
        if (block->taken)
            add_to_bucket(allocator, block);
}

static void list_as_taken(struct allocator *allocator, struct block *block)
{
    if (allocator->n_taken++ == allocator->n_buckets)
        double_buckets(allocator);
    block->taken = true;
    add_to_bucket(allocator, block);
}

static int class_of(size_t length)
{
    assert(length > 0);
    return 63 - __builtin_clzll(length);
}

static void list_as_free(struct allocator *allocator, struct block *block)
{
    struct block **first = &allocator->free[class_of(block->length)];
    block->taken = false;
    block->previous_free = NULL;
    block->next_free = *first;
    if (*first)
        (*first)->previous_free = block;
    *first = block;
}

static void unlist(struct allocator *allocator, struct block *block)
{
    assert(!block->taken);
    if (block->previous_free)
        block->previous_free->next_free = block->next_free;
    else
        allocator->free[class_of(block->length)] = block->next_free;
    if (block->next_free)
        block->next_free->previous_free = block->previous_free;
}

static size_t end_of(const struct block *block)
{
    return block->offset + block->length;
}

static size_t length_of(struct range range)
{
    return range.start < range.end ? range.end - range.start : 0;
}

static struct range hull_of(struct range a, struct range b)
{
    if (!length_of(a) || !length_of(b))
        return length_of(a) ? a : b;
    return (struct range){min_size(a.start, b.start), max_size(a.end, b.end)};
}

static void mark_all_dirty(struct block *block)
{
    block->dirty = (struct range){block->offset, end_of(block)};
}

// Cuts a block that is on no free list after `length` bytes, and returns the second part.
static struct block *split(struct allocator *allocator, struct block *block, size_t length)
{
    assert(length > 0 && length < block->length);
    struct block *rest = must_allocate(1, sizeof(*rest));
    *rest = (struct block){.offset = block->offset + length,
                           .length = block->length - length,
                           .dirty = block->dirty,
                           .before = block,
                           .after = block->after};
    *(block->after ? &block->after->before : &allocator->last) = rest;
    block->after = rest;
    block->length = length;
    block->dirty.end = min_size(block->dirty.end, rest->offset);
    rest->dirty.start = max_size(rest->dirty.start, rest->offset);
    return rest;
}

// Neither block may be on a free list.
static void absorb_next(struct allocator *allocator, struct block *block)
{
    assert(block->after);
    struct block *next = block->after;
    block->length += next->length;
    block->dirty = hull_of(block->dirty, next->dirty);
    block->after = next->after;
    *(next->after ? &next->after->before : &allocator->last) = block;
    free(next);
}

static bool can_absorb_next(const struct block *block)
{
    return block->after && !block->after->taken && !block->after->after_boundary;
}

static void merge_and_list(struct allocator *allocator, struct block *block)
{
    if (can_absorb_next(block)) {
        unlist(allocator, block->after);
        absorb_next(allocator, block);
    }
    if (block->before && !block->before->taken && !block->after_boundary) {
        block = block->before;
        unlist(allocator, block);
        absorb_next(allocator, block);
    }
    list_as_free(allocator, block);
    if (allocator->release && length_of(block->dirty) >= ALLOCATOR_RELEASE_BYTES) {
        allocator->release(block->dirty.start, length_of(block->dirty));
        block->dirty = (struct range){0};
    }
}

// Leaves a taken block with its first `length` bytes.
static void trim(struct allocator *allocator, struct block *block, size_t length)
{
    if (block->length > length)
        merge_and_list(allocator, split(allocator, block, length));
    mark_all_dirty(block);
}

void allocator_clear(struct allocator *allocator)
{
    free(allocator->buckets);
    while (allocator->last) {
        struct block *block = allocator->last;
        allocator->last = block->before;
        free(block);
    }
    *allocator = (struct allocator){0};
}

void allocator_grow(struct allocator *allocator, size_t size, bool mergeable)
{
    assert(size > allocator->size);
    struct block *block = must_allocate(1, sizeof(*block));
    *block = (struct block){.offset = allocator->size,
                            .length = size - allocator->size,
                            .after_boundary = !mergeable,
                            .before = allocator->last};
    if (allocator->last)
        allocator->last->after = block;
    allocator->last = block;
    allocator->size = size;
    merge_and_list(allocator, block);
}

// Whether the block is one whole step of growth, and free. Only for steps that are not mergeable.
static bool is_free_step(const struct block *block)
{
    return block && !block->taken && block->after_boundary &&
           (!block->after || block->after->after_boundary);
}

// The first of the free steps that lead up to this one.
static struct block *first_free_step(struct block *step)
{
    while (is_free_step(step->before))
        step = step->before;
    return step;
}

static void join_steps(struct allocator *allocator, struct block *first, size_t end)
{
    unlist(allocator, first);
    while (end_of(first) < end) {
        unlist(allocator, first->after);
        absorb_next(allocator, first);
    }
    list_as_free(allocator, first);
}

bool allocator_join_free_steps(struct allocator *allocator, bool (*join)(size_t start, size_t end))
{
    bool joined_all = true;
    for (struct block *block = allocator->last; block; block = block->before) {
        if (!is_free_step(block) || !is_free_step(block->before))
            continue;
        size_t end = end_of(block);
        block = first_free_step(block);
        if (join(block->offset, end))
            join_steps(allocator, block, end);
        else
            joined_all = false;
    }
    return joined_all;
}

static size_t aligned(const struct allocator *allocator, size_t offset, size_t alignment)
{
    return allocator->origin + round_up(offset - allocator->origin, alignment);
}

size_t allocator_size_to_fit(const struct allocator *allocator, size_t length, size_t alignment,
                             bool mergeable)
{
    if (length > LARGEST_REQUEST || alignment > LARGEST_REQUEST)
        return SIZE_MAX;
    struct block *last = allocator->last;
    size_t start = allocator->size;
    if (mergeable && last && !last->taken)
        start = last->offset;
    else if (!mergeable && is_free_step(last))
        start = first_free_step(last)->offset;
    return aligned(allocator, start, alignment) + round_up(length, ALLOCATOR_GRAIN);
}

static struct block *find_fit(const struct allocator *allocator, size_t length, size_t alignment,
                              size_t tries_per_class)
{
    for (int index = class_of(length); index < ALLOCATOR_CLASSES; index++) {
        struct block *block = allocator->free[index];
        for (size_t tries = 0; block && tries < tries_per_class; tries++, block = block->next_free)
            if (aligned(allocator, block->offset, alignment) + length <= end_of(block))
                return block;
    }
    return NULL;
}

size_t allocator_take(struct allocator *allocator, size_t length, size_t alignment)
{
    assert(alignment > 0 && (alignment & (alignment - 1)) == 0);
    if (length == 0 || length > LARGEST_REQUEST || alignment > LARGEST_REQUEST)
        return ALLOCATOR_FULL;
    length = round_up(length, ALLOCATOR_GRAIN);
    struct block *block = find_fit(allocator, length, alignment, QUICK_TRIES);
    if (!block)
        block = find_fit(allocator, length, alignment, SIZE_MAX);
    if (!block)
        return ALLOCATOR_FULL;

    unlist(allocator, block);
    size_t gap = aligned(allocator, block->offset, alignment) - block->offset;
    if (gap) {
        struct block *front = block;
        block = split(allocator, front, gap);
        list_as_free(allocator, front);
    }
    list_as_taken(allocator, block);
    trim(allocator, block, length);
    allocator->used += length;
    return block->offset;
}

size_t allocator_length(const struct allocator *allocator, size_t offset)
{
    const struct block *block = allocator->n_taken ? *link_to_taken(allocator, offset) : NULL;
    return block ? block->length : 0;
}

void allocator_give_back(struct allocator *allocator, size_t offset)
{
    assert(allocator_length(allocator, offset) > 0);
    struct block **link = link_to_taken(allocator, offset);
    struct block *block = *link;
    *link = block->next_taken;
    allocator->n_taken--;
    allocator->used -= block->length;
    merge_and_list(allocator, block);
}

bool allocator_resize(struct allocator *allocator, size_t offset, size_t length)
{
    assert(allocator_length(allocator, offset) > 0);
    if (length == 0 || length > LARGEST_REQUEST)
        return false;
    struct block *block = *link_to_taken(allocator, offset);
    size_t old_length = block->length;
    length = round_up(length, ALLOCATOR_GRAIN);
    if (length > old_length) {
        if (!can_absorb_next(block) || old_length + block->after->length < length)
            return false;
        unlist(allocator, block->after);
        absorb_next(allocator, block);
    }
    trim(allocator, block, length);
    allocator->used = allocator->used - old_length + length;
    return true;
}

size_t allocator_size_to_resize(const struct allocator *allocator, size_t offset, size_t length)
{
    const struct block *block = *link_to_taken(allocator, offset);
    assert(block);
    const struct block *reach = can_absorb_next(block) ? block->after : block;
    if (length > LARGEST_REQUEST || reach != allocator->last)
        return SIZE_MAX;
    return offset + round_up(length, ALLOCATOR_GRAIN);
}
