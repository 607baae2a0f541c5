// Checks a shmemx_collective_t, and restates it in a normal form in which every array is a row of
// blocks. The host's forms and the stream's start with this, on the program's threads. It looks at
// no block's contents, so the arrays may be any kind of memory.
#pragma once

#include <assert.h>
#include <shmemx.h>
#include <stdbool.h>

#include "base/status.h"

struct block {
    char *data;
    size_t length; // in bytes
};

// An array as this member has it.
struct array {
    int blocks; // 0 if this member has no such array, or else 1, or one for each member
    char *data; // where the blocks lie one after another, unless there is a list
    size_t length;
    const shmemx_block_t *list; // the caller's own. Never one that `data` and `length` can describe
    size_t width;               // of an element
};

struct collective {
    enum shmemx_collective_kind kind;
    enum shmemx_type type;   // SHMEMX_UINT8 for a barrier
    enum shmemx_operator op; // SHMEMX_SUM unless it reduces
    int root;                // -1 if the kind has none
    struct array dest;
    struct array source;
    double scale;
    bool symmetric;
};

// For member `rank` of `size`. On success no block of dest overlaps another, or one of the source.
// The exception is that the member's own blocks of the two, which are equally long, may be the
// same. An array with a single block counts that as the member's own.
enum status collective_check(const char *call, const shmemx_collective_t *what, int rank, int size,
                             struct collective *checked);

// The block for a member, or from it. An array with a single block gives that for every member, and
// one with none gives an empty one.
static inline struct block array_block(const struct array *array, int member)
{
    assert(member >= 0 && (array->blocks <= 1 || member < array->blocks));
    size_t index = array->blocks > 1 ? (size_t)member : 0;
    if (array->list)
        return (struct block){array->list[index].data, array->list[index].count * array->width};
    return (struct block){array->length ? array->data + index * array->length : NULL,
                          array->length};
}

// What combines two members' values, once they have been scaled. A bool's product needs no
// exception.
static inline enum shmemx_operator collective_combiner(const struct collective *collective)
{
    if (collective->op == SHMEMX_SCALED_SUM)
        return SHMEMX_SUM;
    return collective->type == SHMEMX_BOOL && collective->op == SHMEMX_SUM ? SHMEMX_OR
                                                                           : collective->op;
}

static inline bool collective_reduces(const struct collective *collective)
{
    return collective->kind == SHMEMX_ALLREDUCE || collective->kind == SHMEMX_REDUCE ||
           collective->kind == SHMEMX_REDUCE_SCATTER;
}

// For messages: "SHMEMX_ALLREDUCE". A value that is none of the enum's gives "unknown".
const char *collective_kind_name(int kind);
const char *collective_type_name(int type);
const char *collective_operator_name(int op);
