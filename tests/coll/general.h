// Random calls of shmemx_collective, and their model. Every member draws the same choices from the
// seed, and can work out any member's input, so it checks its result with no communication.
#pragma once

#include <shmemx.h>
#include <stdbool.h>

#include "support/check.h"

// What the arrays of one sample take at most, with their gaps.
#define ARENA_BYTES ((size_t)6 << 20)

#define CALL(KIND, ...)                                                                            \
    (&(shmemx_collective_t){                                                                       \
        .size = sizeof(shmemx_collective_t), .kind = SHMEMX_##KIND, __VA_ARGS__})

// A collective with its arrays, from its making until its check.
struct sample;

// It has `budget` bytes at most in an array. `symmetric` is NULL or has ARENA_BYTES.
struct sample *sample_make(shmem_team_t team, uint64_t seed, size_t budget, char *symmetric);
const shmemx_collective_t *sample_call(const struct sample *sample);
// Overwrites the call's struct and its lists, as a program may once the call has returned.
void sample_forget_call(struct sample *sample);
// Checks every byte of the arrays and around them, and frees the sample.
void sample_check(struct sample *sample);
void sample_free(struct sample *sample);

// The value of an element of any real type, and the nearest element to a value.
double real_value(int type, const void *element);
void real_store(int type, void *element, double value);
size_t type_width(int type);

// For shmemx_set_interrupt.
static inline int never(void *unused)
{
    return unused != NULL;
}

static inline uint64_t scramble(uint64_t x)
{
    x = (x ^ x >> 31) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    x = (x ^ x >> 29) * UINT64_C(0xd6e8feb86659fd93);
    return x ^ x >> 32;
}
