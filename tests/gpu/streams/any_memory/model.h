// A plain model of the types and operators of shmemx_collective.h. An element is the low bits of a
// word.
#pragma once

#include <shmemx.h>
#include <stdbool.h>

#define TYPES (SHMEMX_FLOAT64 + 1)
#define OPERATORS (SHMEMX_SCALED_SUM + 1)

size_t model_width(int type);
bool model_has(int type, int op);

// An element that is fit to be reduced. Reals are so simple that the members' order cannot matter,
// except those of 8 bits, which may be any.
uint64_t model_element(int type, uint64_t random);

double model_scale(int member);
// Takes the members in order.
uint64_t model_reduce(int type, int op, const uint64_t *elements, int members);

// Two zeros, or two NaNs, are the same.
bool model_same(int type, uint64_t a, uint64_t b);
