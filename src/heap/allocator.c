#include "heap/allocator.h"

#include <search.h>
#include <stdlib.h>

#include "base/compiler.h"
#include "base/log.h"

// Far above any heap, and far enough below SIZE_MAX that sums cannot wrap.
#define LARGEST_REQUEST (SIZE_MAX / 8)
// How many blocks of a class that may be too small are tried before those of larger classes.
#define QUICK_TRIES 8

struct block {
    size_t offset;
    size_t length;
    bool taken;
    bool after_seam; // never merges with the block before it
    struct block *before;
    struct block *after;
    struct block *previous_free;
    struct block *next_free;
};

static int compare_offsets(const void *left, const void *right)
{
    size_t a = ((const struct block *)left)->offset;
    size_t b = ((const struct block *)right)->offset;
    return (a > b) - (a < b);
}

static struct block *find_taken(const struct allocator *allocator, size_t offset)
{
    struct block key = {.offset = offset};
    struct block **found = tfind(&key, &allocator->taken, compare_offsets);
    return found ? *found : NULL;
}

static int class_of(size_t length)
{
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
    if (block->previous_free)
        block->previous_free->next_free = block->next_free;
    else
        allocator->free[class_of(block->length)] = block->next_free;
    if (block->next_free)
        block->next_free->previous_free = block->previous_free;
}

// Cuts an unlisted block after `length` bytes, and returns the second part.
static struct block *split(struct allocator *allocator, struct block *block, size_t length)
{
    struct block *rest = must_allocate(1, sizeof(*rest));
    *rest = (struct block){.offset = block->offset + length,
                           .length = block->length - length,
                           .before = block,
                           .after = block->after};
    *(block->after ? &block->after->before : &allocator->last) = rest;
    block->after = rest;
    block->length = length;
    return rest;
}

// Both are unlisted.
static void absorb_next(struct allocator *allocator, struct block *block)
{
    struct block *next = block->after;
    block->length += next->length;
    block->after = next->after;
    *(next->after ? &next->after->before : &allocator->last) = block;
    free(next);
}

static bool can_absorb_next(const struct block *block)
{
    return block->after && !block->after->taken && !block->after->after_seam;
}

static void merge_and_list(struct allocator *allocator, struct block *block)
{
    if (can_absorb_next(block)) {
        unlist(allocator, block->after);
        absorb_next(allocator, block);
    }
    if (block->before && !block->before->taken && !block->after_seam) {
        block = block->before;
        unlist(allocator, block);
        absorb_next(allocator, block);
    }
    list_as_free(allocator, block);
}

static void trim(struct allocator *allocator, struct block *block, size_t length)
{
    if (block->length > length)
        merge_and_list(allocator, split(allocator, block, length));
}

static void keep_block(void *block)
{
    (void)block;
}

void allocator_clear(struct allocator *allocator)
{
    tdestroy(allocator->taken, keep_block);
    while (allocator->last) {
        struct block *block = allocator->last;
        allocator->last = block->before;
        free(block);
    }
    *allocator = (struct allocator){0};
}

void allocator_grow(struct allocator *allocator, size_t size, bool seamless)
{
    struct block *block = must_allocate(1, sizeof(*block));
    *block = (struct block){.offset = allocator->size,
                            .length = size - allocator->size,
                            .after_seam = !seamless,
                            .before = allocator->last};
    if (allocator->last)
        allocator->last->after = block;
    allocator->last = block;
    allocator->size = size;
    merge_and_list(allocator, block);
}

size_t allocator_size_to_fit(const struct allocator *allocator, size_t length, size_t alignment,
                             bool seamless)
{
    if (length > LARGEST_REQUEST || alignment > LARGEST_REQUEST)
        return SIZE_MAX;
    const struct block *last = allocator->last;
    size_t start = seamless && last && !last->taken ? last->offset : allocator->size;
    return round_up(start, alignment) + round_up(length, ALLOCATOR_GRAIN);
}

static bool fits(const struct block *block, size_t length, size_t alignment)
{
    return round_up(block->offset, alignment) + length <= block->offset + block->length;
}

static struct block *find_fit(const struct allocator *allocator, size_t length, size_t alignment,
                              size_t tries_per_class)
{
    for (int index = class_of(length); index < ALLOCATOR_CLASSES; index++) {
        struct block *block = allocator->free[index];
        for (size_t tries = 0; block && tries < tries_per_class; tries++, block = block->next_free)
            if (fits(block, length, alignment))
                return block;
    }
    return NULL;
}

size_t allocator_take(struct allocator *allocator, size_t length, size_t alignment)
{
    if (length == 0 || length > LARGEST_REQUEST || alignment > LARGEST_REQUEST)
        return ALLOCATOR_FULL;
    length = round_up(length, ALLOCATOR_GRAIN);
    struct block *block = find_fit(allocator, length, alignment, QUICK_TRIES);
    if (!block)
        block = find_fit(allocator, length, alignment, SIZE_MAX);
    if (!block)
        return ALLOCATOR_FULL;

    unlist(allocator, block);
    size_t gap = round_up(block->offset, alignment) - block->offset;
    if (gap) {
        struct block *front = block;
        block = split(allocator, front, gap);
        list_as_free(allocator, front);
    }
    block->taken = true;
    trim(allocator, block, length);
    if (!tsearch(block, &allocator->taken, compare_offsets))
        fatal(NULL, "out of memory for the heap's records");
    allocator->used += length;
    return block->offset;
}

size_t allocator_length(const struct allocator *allocator, size_t offset)
{
    const struct block *block = find_taken(allocator, offset);
    return block ? block->length : 0;
}

void allocator_give_back(struct allocator *allocator, size_t offset)
{
    struct block *block = find_taken(allocator, offset);
    tdelete(block, &allocator->taken, compare_offsets);
    allocator->used -= block->length;
    merge_and_list(allocator, block);
}

bool allocator_resize(struct allocator *allocator, size_t offset, size_t length)
{
    if (length == 0 || length > LARGEST_REQUEST)
        return false;
    struct block *block = find_taken(allocator, offset);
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
