// A queue that becomes empty stays until the table is full, since its pattern is likely to recur.
#include "msg/queue.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/mix.h"

#define FEWEST_BUCKETS 64

static struct queue **buckets;
static size_t n_buckets; // a power of two
static size_t n_queues;
static struct queue *spare;

static struct queue **bucket_of(struct pattern pattern)
{
    uint64_t rest = (uint64_t)(uint32_t)pattern.tag << 32 | (uint32_t)pattern.pe;
    return &buckets[mix(mix(0, rest), pattern.context) & (n_buckets - 1)];
}

static bool is_same(struct pattern a, struct pattern b)
{
    return a.pe == b.pe && a.tag == b.tag && a.context == b.context;
}

static void push(struct queue **list, struct queue *queue)
{
    queue->next = *list;
    *list = queue;
}

static struct queue *pop(struct queue **list)
{
    struct queue *queue = *list;
    if (queue)
        *list = queue->next;
    return queue;
}

// Empties the buckets, and returns the queues that are in use. The others become spare.
static struct queue *unlink_all(void)
{
    struct queue *used = NULL;
    for (size_t i = 0; i < n_buckets; i++) {
        for (struct queue *queue; (queue = pop(&buckets[i]));) {
            bool is_empty = TAILQ_EMPTY(&queue->posted) && TAILQ_EMPTY(&queue->unexpected);
            n_queues -= is_empty;
            push(is_empty ? &spare : &used, queue);
        }
    }
    return used;
}

// Leaves the table at most half full.
static void rebuild(void)
{
    struct queue *used = unlink_all();
    if (n_queues > n_buckets / 2) {
        free(buckets);
        n_buckets *= 2;
        buckets = must_allocate(n_buckets, sizeof(struct queue *));
    }
    for (struct queue *queue; (queue = pop(&used));)
        push(bucket_of(queue->pattern), queue);
}

struct queue *queue_find(struct pattern pattern)
{
    struct queue *queue = *bucket_of(pattern);
    while (queue && !is_same(queue->pattern, pattern))
        queue = queue->next;
    return queue;
}

static NOINLINE struct queue *make_queue(struct pattern pattern)
{
    if (n_queues == n_buckets)
        rebuild();
    struct queue *queue = spare ? pop(&spare) : must_allocate(1, sizeof(*queue));
    queue->pattern = pattern;
    TAILQ_INIT(&queue->posted);
    TAILQ_INIT(&queue->unexpected);
    push(bucket_of(pattern), queue);
    n_queues++;
    return queue;
}

struct queue *queue_open(struct pattern pattern)
{
    struct queue *queue = queue_find(pattern);
    return queue ? queue : make_queue(pattern);
}

void queues_start(void)
{
    n_queues = 0;
    n_buckets = FEWEST_BUCKETS;
    buckets = must_allocate(n_buckets, sizeof(struct queue *));
}

void queues_stop(void)
{
    for (struct queue *used = unlink_all(); used;)
        free(pop(&used));
    while (spare)
        free(pop(&spare));
    free(buckets);
}
