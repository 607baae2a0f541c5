// The program's static and global data, as a segment.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/compiler.h"

struct static_data {
    char *base; // page-aligned
    size_t size;
    int descriptor; // the shared memory that now backs it, or -1 if it could not be remapped
};

// Finds the data and, where that is safe, moves it into shared memory in place. The first call has
// to come before Ferry or PMIx starts a thread. Later calls return the same.
const struct static_data *static_data_prepare(void);

// The read-only part of the program, which holds its const objects. Every PE has the same ones, so
// they need no segment. Empty until static_data_prepare.
struct static_constants {
    uintptr_t base;
    size_t size;
};

extern HIDDEN struct static_constants static_constants;

static inline bool static_data_is_constant(const void *address, size_t length)
{
    size_t offset = (uintptr_t)address - static_constants.base;
    return offset < static_constants.size && length <= static_constants.size - offset;
}
