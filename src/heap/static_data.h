// The program's static and global data, as a segment.
#pragma once

#include <stddef.h>

struct static_data {
    char *base; // page-aligned
    size_t size;
    int descriptor; // the shared memory that now backs it, or -1 if it could not be remapped
};

// Finds the data and, where that is safe, moves it into shared memory in place. The first call has
// to come before Ferry or PMIx starts a thread. Later calls return the same.
const struct static_data *static_data_prepare(void);
