#include "heap/ledger.h"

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

static struct record *find(const struct ledger *ledger, size_t offset)
{
    struct record key = {.offset = offset, .room = 1};
    struct record **found = tfind(&key, &ledger->records, compare_ranges);
    return found ? *found : NULL;
}

// A copy of the record that holds the byte. Without one, its room is 0.
static struct record look_up(struct ledger *ledger, size_t offset)
{
    pthread_mutex_lock(&ledger->lock);
    const struct record *found = find(ledger, offset);
    struct record copy = found ? *found : (struct record){0};
    pthread_mutex_unlock(&ledger->lock);
    return copy;
}

struct ledger *ledger_create(const char *name, const void *base)
{
    struct ledger *ledger = must_allocate(1, sizeof(*ledger));
    ledger->name = name;
    ledger->base = base;
    pthread_mutex_init(&ledger->lock, NULL);
    return ledger;
}

void ledger_destroy(struct ledger *ledger)
{
    if (!ledger)
        return;
    tdestroy(ledger->records, free);
    pthread_mutex_destroy(&ledger->lock);
    free(ledger);
}

void ledger_record(struct ledger *ledger, size_t offset, size_t size, size_t room)
{
    pthread_mutex_lock(&ledger->lock);
    struct record *record = find(ledger, offset);
    if (!record)
        record = must_allocate(1, sizeof(*record));
    *record = (struct record){offset, size, room, false};
    if (!tsearch(record, &ledger->records, compare_ranges))
        fatal(NULL, "out of memory for the records of FERRY_CHECK");
    pthread_mutex_unlock(&ledger->lock);
}

void ledger_mark_freed(struct ledger *ledger, size_t offset)
{
    pthread_mutex_lock(&ledger->lock);
    find(ledger, offset)->freed = true;
    pthread_mutex_unlock(&ledger->lock);
    ledger->freed[(ledger->oldest_freed + ledger->n_freed++) % LEDGER_QUARANTINE] = offset;
}

bool ledger_is_freed(struct ledger *ledger, size_t offset)
{
    return look_up(ledger, offset).freed;
}

size_t ledger_forget_oldest(struct ledger *ledger)
{
    size_t offset = ledger->freed[ledger->oldest_freed];
    ledger->oldest_freed = (ledger->oldest_freed + 1) % LEDGER_QUARANTINE;
    ledger->n_freed--;
    pthread_mutex_lock(&ledger->lock);
    struct record *record = find(ledger, offset);
    tdelete(record, &ledger->records, compare_ranges);
    pthread_mutex_unlock(&ledger->lock);
    free(record);
    return offset;
}

void ledger_require(const char *call, struct ledger *ledger, size_t offset, size_t length)
{
    struct record record = look_up(ledger, offset);
    const void *address = ledger->base + offset;
    const void *block = ledger->base + record.offset;
    if (!record.room)
        fatal(call, "address %p is in no block of the %s: it was never allocated, or is free again",
              address, ledger->name);
    if (record.freed)
        fatal(call, "address %p is in the block of %zu bytes at %p, which has been freed", address,
              record.size, block);
    if (offset + length > record.offset + record.size)
        fatal(call, "%zu bytes at %p run past the end of their block, which is %zu bytes at %p",
              length, address, record.size, block);
}
