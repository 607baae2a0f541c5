#include "alloc/heap.h"

#include <assert.h>

#include "alloc/checked_barrier.h"
#include "base/failure.h"
#include "base/log.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "coll/coll.h"
#include "heap/block_table.h"

// A step of growth costs an exchange of keys, so a heap doubles, within these bounds.
#define SMALLEST_STEP ((size_t)4 << 20)
#define LARGEST_STEP ((size_t)1 << 30)

void heap_open(struct heap *heap)
{
    assert(heap->segment && heap->backing && heap->granule > 0);
    heap->allocator = (struct allocator){
        .release = heap->backing->release, .origin = heap->origin, .size = heap->origin};
    heap->high_water = 0;
    if (settings.check)
        heap->segment->blocks = block_table_create(heap->name, heap->segment->base);
}

void heap_close(struct heap *heap)
{
    allocator_clear(&heap->allocator);
}

// Under FERRY_CHECK a gap follows each block, so that the element after its last is in no other.
static size_t padded(const struct heap *heap, size_t size)
{
    return size + (heap->segment->blocks && size < SIZE_MAX);
}

// FERRY_CHECK gives up its gap and its freed blocks before it lets the heap grow, or run out.
static size_t take(struct heap *heap, size_t size, size_t alignment)
{
    struct block_table *blocks = heap->segment->blocks;
    size_t offset = allocator_take(&heap->allocator, padded(heap, size), alignment);
    while (offset == ALLOCATOR_FULL && blocks && blocks->n_freed) {
        allocator_give_back(&heap->allocator, block_table_forget_oldest(blocks));
        offset = allocator_take(&heap->allocator, padded(heap, size), alignment);
    }
    return offset == ALLOCATOR_FULL && blocks ? allocator_take(&heap->allocator, size, alignment)
                                              : offset;
}

static void give_back(struct heap *heap, size_t offset)
{
    struct block_table *blocks = heap->segment->blocks;
    if (!blocks) {
        allocator_give_back(&heap->allocator, offset);
        return;
    }
    if (blocks->n_freed == QUARANTINE_BLOCKS)
        allocator_give_back(&heap->allocator, block_table_forget_oldest(blocks));
    block_table_mark_freed(blocks, offset);
    // The block is kept from reuse, but needs no pages for that.
    size_t length = allocator_length(&heap->allocator, offset);
    if (heap->backing->release && length >= ALLOCATOR_RELEASE_BYTES)
        heap->backing->release(offset, length);
}

static bool grow_to(struct heap *heap, size_t extent, struct net_reason *why)
{
    assert(extent <= heap->limit);
    if (!heap->backing->grow(heap, extent, why))
        return false;
    allocator_grow(&heap->allocator, extent, !heap->join);
    return true;
}

static bool grow_to_at_least(struct heap *heap, size_t needed, struct net_reason *why)
{
    size_t extent = heap->allocator.size;
    if (needed > heap->limit)
        return net_refuse(why, "%zu of its %zu bytes are in use; raise %s", heap->allocator.used,
                          heap->limit - heap->origin, heap->variable);
    if (heap->fixed)
        return grow_to(heap, heap->limit, why);
    needed = min_size(round_up(needed, heap->granule), heap->limit);
    size_t step = min_size(max_size(extent - heap->origin, SMALLEST_STEP), LARGEST_STEP);
    size_t ample = min_size(round_up(extent + step, heap->granule), heap->limit);
    return (ample > needed && grow_to(heap, ample, why)) || grow_to(heap, needed, why);
}

static bool join_free_steps(struct heap *heap, struct net_reason *why)
{
    return !heap->join || allocator_join_free_steps(&heap->allocator, heap->join) ||
           net_refuse(why, "its free parts cannot be pinned as one");
}

static size_t make_room_and_take(struct heap *heap, size_t size, size_t alignment,
                                 struct net_reason *why)
{
    bool joined = join_free_steps(heap, why);
    size_t offset = take(heap, size, alignment);
    if (offset != ALLOCATOR_FULL || !joined)
        return offset;
    size_t needed = allocator_size_to_fit(&heap->allocator, size, alignment, !heap->join);
    if (!grow_to_at_least(heap, needed, why))
        return ALLOCATOR_FULL;
    join_free_steps(heap, why);
    return take(heap, size, alignment);
}

static size_t take_by_growing(struct heap *heap, size_t size, size_t alignment,
                              struct net_reason *why)
{
    if (alignment <= heap->alignment)
        return make_room_and_take(heap, size, alignment, why);
    net_refuse(why, "it aligns blocks to at most %zu bytes", heap->alignment);
    return ALLOCATOR_FULL;
}

// The last step of a call that may have grown the heap or moved data. Every PE comes to the same
// answer, so only PE 0 prints that there is no room. It does so before any other can exit.
static enum status finish_growth(const char *call, const struct heap *heap, size_t size,
                                 const struct net_reason *why, void **block)
{
    bool is_full = !*block && !job_has_failed();
    if (is_full)
        status_describe(call, "the %s has no room for %zu bytes: %s", heap->name, size, why->text);
    if (is_full && !failure_returns() && job.pe == 0)
        log_notice(NULL, "%s", status_message());
    if (!job_has_failed())
        coll_barrier_all(call);
    enum status status = failure_status(call);
    if (status)
        *block = NULL;
    return !status && is_full && failure_returns() ? STATUS_NO_MEMORY : status;
}

// Records the block, zeroes it if asked, and returns its address. ALLOCATOR_FULL gives NULL.
static void *hand_out(struct heap *heap, size_t offset, size_t size, bool zero)
{
    if (offset == ALLOCATOR_FULL)
        return NULL;
    char *block = heap->segment->base + offset;
    if (heap->segment->blocks)
        block_table_record(heap->segment->blocks, offset, size,
                           allocator_length(&heap->allocator, offset));
    // Memory that was never handed out stays untouched, and so costs nothing.
    size_t dirty =
        heap->starts_zeroed ? heap->high_water - min_size(offset, heap->high_water) : size;
    if (zero && dirty)
        heap->backing->zero(block, min_size(size, dirty));
    heap->high_water = max_size(heap->high_water, offset + round_up(size, ALLOCATOR_GRAIN));
    return block;
}

enum status heap_allocate(const char *call, struct heap *heap, size_t size, size_t alignment,
                          bool zero, void **block)
{
    assert(size > 0);
    alignment = max_size(alignment, ALLOCATOR_GRAIN);
    size_t offset = alignment > heap->alignment ? ALLOCATOR_FULL : take(heap, size, alignment);
    void *taken = hand_out(heap, offset, size, zero);
    enum status status = checked_barrier(
        call, (struct checked_call){CHECKED_ALLOCATE, heap->segment->id, size, alignment, 0});
    *block = status ? NULL : taken;
    if (status || taken)
        return status;
    struct net_reason why;
    *block = hand_out(heap, take_by_growing(heap, size, alignment, &why), size, zero);
    return finish_growth(call, heap, size, &why, block);
}

static enum status find_block(const char *call, const struct heap *heap, const void *block,
                              size_t *offset)
{
    *offset = (uintptr_t)block - (uintptr_t)heap->segment->base;
    struct block_table *blocks = heap->segment->blocks;
    if (!allocator_length(&heap->allocator, *offset) ||
        (blocks && block_table_is_freed(blocks, *offset)))
        return status_fail(
            STATUS_INVALID, call,
            "%p is not a block of the %s: it was never allocated there, or is already free", block,
            heap->name);
    return STATUS_OK;
}

static void *move_block(struct heap *heap, size_t offset, size_t size, struct net_reason *why)
{
    size_t new_offset = take(heap, size, ALLOCATOR_GRAIN);
    if (new_offset == ALLOCATOR_FULL)
        new_offset = take_by_growing(heap, size, ALLOCATOR_GRAIN, why);
    void *moved = hand_out(heap, new_offset, size, false);
    if (!moved || job_has_failed())
        return NULL;
    heap->backing->copy(moved, heap->segment->base + offset,
                        min_size(size, allocator_length(&heap->allocator, offset)));
    give_back(heap, offset);
    return moved;
}

// The heap's last block grows with the heap.
static bool grow_with_heap(struct heap *heap, size_t offset, size_t size)
{
    struct net_reason why; // the block may still fit elsewhere
    return grow_to_at_least(heap, allocator_size_to_resize(&heap->allocator, offset, size), &why) &&
           allocator_resize(&heap->allocator, offset, size);
}

enum status heap_reallocate(const char *call, struct heap *heap, void *old, size_t size,
                            void **block)
{
    size_t offset;
    *block = NULL;
    enum status status = find_block(call, heap, old, &offset);
    if (!status)
        status = checked_barrier(
            call, (struct checked_call){CHECKED_REALLOCATE, heap->segment->id, size, 0, offset});
    if (status)
        return status;
    // No data moves and the heap does not grow, so peers may use the block at once.
    if (allocator_resize(&heap->allocator, offset, padded(heap, size))) {
        *block = hand_out(heap, offset, size, false);
        return STATUS_OK;
    }
    struct net_reason why;
    bool in_place = grow_with_heap(heap, offset, padded(heap, size));
    *block = in_place ? hand_out(heap, offset, size, false) : move_block(heap, offset, size, &why);
    return finish_growth(call, heap, size, &why, block);
}

// A failed job keeps the block until it is finalized: a peer that has yet to hear of the failure
// may still be reading it.
enum status heap_free(const char *call, struct heap *heap, void *block)
{
    size_t offset;
    if (job_has_failed())
        return STATUS_OK;
    enum status status = find_block(call, heap, block, &offset);
    if (!status)
        status = checked_barrier(
            call, (struct checked_call){CHECKED_FREE, heap->segment->id, 0, 0, offset});
    if (!status)
        give_back(heap, offset);
    return status;
}
