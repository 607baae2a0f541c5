// The arithmetic of reductions: loops that combine two arrays, element by element. src/api picks a
// reducer, and the reduction algorithms call it. Any thread may.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/compiler.h"

enum element {
    ELEMENT_INT8,
    ELEMENT_INT16,
    ELEMENT_INT32,
    ELEMENT_INT64,
    ELEMENT_UINT8,
    ELEMENT_UINT16,
    ELEMENT_UINT32,
    ELEMENT_UINT64,
    ELEMENT_E4M3,
    ELEMENT_E5M2,
    ELEMENT_HALF,
    ELEMENT_BFLOAT16,
    ELEMENT_FLOAT,
    ELEMENT_DOUBLE,
    ELEMENT_LONG_DOUBLE,
    ELEMENT_COMPLEX_FLOAT,
    ELEMENT_COMPLEX_DOUBLE,
    ELEMENTS
};

enum operation {
    OPERATION_AND,
    OPERATION_OR,
    OPERATION_XOR,
    OPERATION_MAX,
    OPERATION_MIN,
    OPERATION_SUM,
    OPERATION_PROD,
    OPERATION_AVG,
    OPERATIONS
};

// How many PEs have gone into each operand, and how many the whole reduction has. Only an average
// looks at it.
struct shares {
    int left;
    int right;
    int total;
};

// `out` may be either operand, and otherwise overlaps neither. Integers and reals may lie at any
// address.
typedef void combiner(void *out, const void *left, const void *right, size_t count,
                      struct shares shares);

struct reducer {
    combiner *combine;
    size_t size; // of an element
};

// The operation has to exist for that element: there is no AND of floats, for instance.
struct reducer reducer_for(enum element element, enum operation operation);

// Multiplies by a factor, and rounds to the elements' type. `out` may be `in`.
typedef void scaler(void *out, const void *in, size_t count, double factor);

// The element is a real of up to 64 bits.
scaler *scaler_for(enum element element);

// False on an x86 processor without AVX2 and F16C. A test clears it to reach the loops for those.
extern HIDDEN bool combine_is_wide;
