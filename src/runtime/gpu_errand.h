// Requests that a server puts off: a shard hands one to a worker, and answers once that is done.
#pragma once

#include <stdatomic.h>

#include "heap/atomic.h"
#include "heap/segment.h"

// A link has one errand at most. Further links wait for a free one.
#define ERRANDS 16

struct errand {
    _Atomic int stage;
    struct segment *segment;
    struct request request; // its pointers are stale: use `data`
    char *data;             // a put's payload, and then the reply
};

struct errands {
    struct errand slots[ERRANDS];
    size_t next;        // where the worker looks first
    void (*wake)(void); // tells the worker of a new errand
};

// `space` holds ERRANDS times `bytes_each`.
void errands_init(struct errands *errands, char *space, size_t bytes_each, void (*wake)(void));

// Takes the arguments of `serve`, from any shard.
enum net_answer errands_offer(struct errands *errands, struct segment *segment,
                              const struct request *request, void **state);

// For the one worker, which finishes each errand before it asks for the next. NULL for none.
struct errand *errands_next(struct errands *errands);
void errand_finish(struct errand *errand);

// Applies an atomic request to a copy of its word. Returns whether that changed it.
static inline bool request_apply(const struct request *request, uint64_t *word)
{
    struct atomic_op op = {request->atomic, (uint32_t)request->length, request->operand,
                           request->comparand};
    union {
        uint64_t whole;
        uint32_t half;
    } copy = {*word};
    atomic_apply(&copy, op, NULL);
    bool changed = copy.whole != *word;
    *word = copy.whole;
    return changed;
}
