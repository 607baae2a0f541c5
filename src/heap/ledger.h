// What FERRY_CHECK knows of a heap: the exact size of each block, and the blocks freed of late.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

// So many freed blocks are kept from reuse, so that a stale pointer does not hit a new block.
#define LEDGER_QUARANTINE 256

struct ledger {
    const char *name; // of the heap
    const char *base;
    pthread_mutex_t lock; // any thread may check while one allocates
    void *records;        // a tsearch tree, by offset
    size_t freed[LEDGER_QUARANTINE];
    size_t oldest_freed;
    size_t n_freed;
};

struct ledger *ledger_create(const char *name, const void *base);
// Takes NULL too.
void ledger_destroy(struct ledger *ledger);

// Enters or resizes a block of `size` bytes, which takes up `room` with its padding.
void ledger_record(struct ledger *ledger, size_t offset, size_t size, size_t room);

// Marks a block as freed. There are fewer than LEDGER_QUARANTINE such.
void ledger_mark_freed(struct ledger *ledger, size_t offset);
bool ledger_is_freed(struct ledger *ledger, size_t offset);
// Forgets the oldest freed block, and returns its offset. There is one.
size_t ledger_forget_oldest(struct ledger *ledger);

// Ends the job unless the range lies within one block that is in use.
void ledger_require(const char *call, struct ledger *ledger, size_t offset, size_t length);
