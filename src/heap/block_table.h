// What FERRY_CHECK knows of a heap: the exact size of each block, and the blocks that were freed
// recently. alloc/heap.c updates it, on the thread that allocates. Any thread's API call may check
// an address against it, through symmetric_check.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

// So many freed blocks are kept from reuse, so that a stale pointer does not hit a new block.
#define QUARANTINE_BLOCKS 256

struct block_table {
    const char *name; // of the heap
    const char *base;
    pthread_mutex_t lock;            // any thread may check while one allocates
    void *records;                   // a tsearch tree, by offset
    size_t freed[QUARANTINE_BLOCKS]; // a circular queue of offsets
    size_t oldest_freed;
    size_t n_freed;
};

struct block_table *block_table_create(const char *name, const void *base);
// Takes NULL too.
void block_table_destroy(struct block_table *table);

// Enters or resizes a block of `size` bytes, which takes up `room` with its padding.
void block_table_record(struct block_table *table, size_t offset, size_t size, size_t room);

// Marks a recorded block as freed. Fewer than QUARANTINE_BLOCKS may be marked already.
void block_table_mark_freed(struct block_table *table, size_t offset);
bool block_table_is_freed(struct block_table *table, size_t offset);
// Forgets the oldest freed block, and returns its offset. Needs n_freed > 0.
size_t block_table_forget_oldest(struct block_table *table);

// The range has to lie within one block that is in use.
enum status block_table_check(const char *call, struct block_table *table, size_t offset,
                              size_t length);
