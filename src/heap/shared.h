// Host memory that node peers can map. It has no name, so it cannot outlive the job.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Every mapping starts at a multiple of this, so an aligned offset is an aligned address on all
// PEs.
#define SHARED_ALIGNMENT ((size_t)1 << 30)

// Returns the descriptor of `size` zeroed bytes that cost nothing until touched.
int shared_create(const char *name, size_t size);
bool shared_resize(int descriptor, size_t size);

// Maps `reserve` bytes, which may be more than the memory has grown to. Failure is fatal.
void *shared_map(int descriptor, size_t reserve);
void shared_unmap(void *base, size_t reserve);
