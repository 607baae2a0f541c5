// The match queues: a hash table with one for each pattern, which is a context, a sender and a tag.
// The last two may be wildcards. Only match.c uses it, under the message lock (progress.h).
#pragma once

#include "msg/transfer.h"

TAILQ_HEAD(unexpected_list, unexpected);

struct pattern {
    uint64_t context;
    int pe;
    int tag;
};

// Both lists are in order, and at least one is empty.
struct queue {
    struct pattern pattern;
    struct transfer_list posted;       // receives with just this pattern
    struct unexpected_list unexpected; // messages that the pattern matches
    struct queue *next;                // in its bucket
};

// Returns NULL, or an empty queue, if nothing waits there.
struct queue *queue_find(struct pattern pattern);
// Makes the queue if need be, which may remove others that are empty.
struct queue *queue_open(struct pattern pattern);

void queues_start(void);
void queues_stop(void);
