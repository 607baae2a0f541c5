#include "heap/block_table.h"

#include <assert.h>
#include <search.h>
#include <stdlib.h>

#include "base/log.h"

struct record {
    size_t offset;
    size_t size;
    size_t room;
    bool freed;
};

// Records never overlap, so a key of one byte equals the record that holds it.
static int compare_ranges(const void *left, const void *right)
{
    const struct record *a = left;
    const struct record *b = right;
    return (a->offset >= b->offset + b->room) - (b->offset >= a->offset + a->room);
}

static struct record *find(const struct block_table *table, size_t offset)
{
    struct record key = {.offset = offset, .room = 1};
    struct record **found = tfind(&key, &table->records, compare_ranges);
    return found ? *found : NULL;
}

// A copy of the record that holds the byte. Without one, its room is 0.
static struct record look_up(struct block_table *table, size_t offset)
{
    pthread_mutex_lock(&table->lock);
    const struct record *found = find(table, offset);
    struct record copy = found ? *found : (struct record){0};
    pthread_mutex_unlock(&table->lock);
    return copy;
}

struct block_table *block_table_create(const char *name, const void *base)
{
    struct block_table *table = must_allocate(1, sizeof(*table));
    table->name = name;
    table->base = base;
    pthread_mutex_init(&table->lock, NULL);
    return table;
}

void block_table_destroy(struct block_table *table)
{
    if (!table)
        return;
    tdestroy(table->records, free);
    pthread_mutex_destroy(&table->lock);
    free(table);
}

void block_table_record(struct block_table *table, size_t offset, size_t size, size_t room)
{
    assert(room > 0 && size <= room);
    pthread_mutex_lock(&table->lock);
    struct record *record = find(table, offset);
    if (!record)
        record = must_allocate(1, sizeof(*record));
    *record = (struct record){offset, size, room, false};
    if (!tsearch(record, &table->records, compare_ranges))
        fatal(NULL, "out of memory for the records of FERRY_CHECK");
    pthread_mutex_unlock(&table->lock);
}

void block_table_mark_freed(struct block_table *table, size_t offset)
{
    assert(table->n_freed < QUARANTINE_BLOCKS);
    pthread_mutex_lock(&table->lock);
    find(table, offset)->freed = true;
    pthread_mutex_unlock(&table->lock);
    table->freed[(table->oldest_freed + table->n_freed++) % QUARANTINE_BLOCKS] = offset;
}

bool block_table_is_freed(struct block_table *table, size_t offset)
{
    return look_up(table, offset).freed;
}

size_t block_table_forget_oldest(struct block_table *table)
{
    assert(table->n_freed > 0);
    size_t offset = table->freed[table->oldest_freed];
    table->oldest_freed = (table->oldest_freed + 1) % QUARANTINE_BLOCKS;
    table->n_freed--;
    pthread_mutex_lock(&table->lock);
    struct record *record = find(table, offset);
    tdelete(record, &table->records, compare_ranges);
    pthread_mutex_unlock(&table->lock);
    free(record);
    return offset;
}

enum status block_table_check(const char *call, struct block_table *table, size_t offset,
                              size_t length)
{
    struct record record = look_up(table, offset);
    const void *address = table->base + offset;
    const void *block = table->base + record.offset;
    if (!record.room)
        return status_fail(
            STATUS_INVALID, call,
            "address %p is in no block of the %s: it was never allocated, or is free again",
            address, table->name);
    if (record.freed)
        return status_fail(STATUS_INVALID, call,
                           "address %p is in the block of %zu bytes at %p, which has been freed",
                           address, record.size, block);
    if (offset + length > record.offset + record.size)
        return status_fail(
            STATUS_INVALID, call,
            "%zu bytes at %p run past the end of their block, which is %zu bytes at %p", length,
            address, record.size, block);
    return STATUS_OK;
}
