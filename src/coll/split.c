#include "coll/split.h"

#include "coll/algorithm.h"

// A split's search for slots. Its arguments are compared as they travel with the search's words.
struct split {
    const char *call;
    struct team *parent;
    int count;
    int arguments[3];
};

static void report_difference(const struct split *split)
{
    const int *own = split->arguments;
    if (split->count == 1)
        job_fail(STATUS_INVALID, split->call,
                 "xrange differs between the parent's PEs (%d here); all must pass the same",
                 own[0]);
    else
        job_fail(STATUS_INVALID, split->call,
                 "start, stride and size differ between the parent's PEs (%d, %d and %d here); all "
                 "must pass the same",
                 own[0], own[1], own[2]);
}

static void reduce_words(const struct split *split, void *words, size_t bytes,
                         enum operation operation)
{
    team_allreduce(split->parent, &(struct reduction){buffer_private(words), buffer_private(words),
                                                      bytes / sizeof(uint64_t),
                                                      reducer_for(ELEMENT_UINT64, operation)});
}

// An argument is alike everywhere if each of its bits survives an AND either as it is or inverted.
static struct slot_mask and_over_parent(void *argument, struct slot_mask mask)
{
    const struct split *split = argument;
    struct {
        struct slot_mask mask;
        uint64_t arguments[COUNT_OF(split->arguments)];
    } all = {.mask = mask};
    for (int i = 0; i < split->count; i++)
        all.arguments[i] =
            (uint64_t)(uint32_t)split->arguments[i] << 32 | (uint32_t)~split->arguments[i];
    reduce_words(split, &all, sizeof(all), OPERATION_AND);
    for (int i = 0; i < split->count && !job_has_failed(); i++)
        if ((uint32_t)(all.arguments[i] >> 32) != (uint32_t)~all.arguments[i])
            report_difference(split);
    return all.mask;
}

static uint64_t max_over_parent(void *split, uint64_t word)
{
    reduce_words(split, &word, sizeof(word), OPERATION_MAX);
    return word;
}

// `size` is that of this PE's new team, or 0.
static enum status find_slot(struct split *split, int size, int *slot)
{
    *slot =
        slot_agree(&(struct slot_search){PREDEFINED_SLOTS, CREATED_SLOTS, size, split->parent->slot,
                                         and_over_parent, split, max_over_parent});
    return *slot >= 0 ? STATUS_OK : team_status(split->parent) ?: slot_shortage(split->call);
}

// For a PE whose arguments name no team. Those of another may differ, and it will be searching.
static enum status meet_searches(struct split *split)
{
    and_over_parent(split, (struct slot_mask){0});
    return team_status(split->parent);
}

static bool is_valid_triplet(int parent_size, int start, int stride, int size)
{
    int64_t last = start + ((int64_t)size - 1) * stride;
    return size > 0 && (stride != 0 || size == 1) && start >= 0 && start < parent_size &&
           last >= 0 && last < parent_size;
}

static bool is_in_triplet(int rank, int start, int stride, int size)
{
    if (size == 1)
        return rank == start;
    int index = (rank - start) / stride;
    return (rank - start) % stride == 0 && index >= 0 && index < size;
}

enum status team_split_strided(const char *call, struct team *parent, int start, int stride,
                               int size, struct team **child)
{
    team_enter(parent, call, (struct arguments){0});
    struct split split = {call, parent, 3, {start, stride, size}};
    if (!is_valid_triplet(parent->size, start, stride, size))
        return meet_searches(&split)
                   ?: status_fail(STATUS_INVALID, call,
                                  "start %d, stride %d and size %d are no set of distinct PEs in "
                                  "0..%d",
                                  start, stride, size, parent->size - 1);
    bool is_member = is_in_triplet(parent->rank, start, stride, size);
    int slot;
    enum status status = find_slot(&split, is_member ? size : 0, &slot);
    if (!status)
        *child = is_member ? team_open(slot, parent->pes, start, stride, size) : NULL;
    return status;
}

enum status team_split_2d(const char *call, struct team *parent, int width, struct team **row,
                          struct team **column)
{
    team_enter(parent, call, (struct arguments){0});
    struct split split = {call, parent, 1, {width}};
    if (width < 1)
        return meet_searches(&split)
                   ?: status_fail(STATUS_INVALID, call, "xrange is %d, and must be at least 1",
                                  width);
    int x = parent->rank % width;
    int row_start = parent->rank - x;
    int row_size = (int)min_size(width, parent->size - row_start);
    int column_size = (parent->size - x - 1) / width + 1;
    int row_slot, column_slot;
    enum status status = find_slot(&split, row_size, &row_slot);
    if (status)
        return status;
    if ((status = find_slot(&split, column_size, &column_slot))) {
        slot_release(row_slot, row_size);
        return status;
    }
    *row = team_open(row_slot, parent->pes, row_start, 1, row_size);
    *column = team_open(column_slot, parent->pes, x, width, column_size);
    return STATUS_OK;
}
