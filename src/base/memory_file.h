// A file in memory, made by memfd_create, for node peers to map. It has no name, so it cannot
// outlive the job. Any thread may call these.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Returns the descriptor of `size` zeroed bytes that cost nothing until touched. Otherwise the job
// fails, and this returns -1.
int shared_create(const char *name, size_t size);

// These set errno when they fail.
bool shared_resize(int descriptor, size_t size);
// Never shrinks the file, so several processes may call it at once.
bool shared_grow(int descriptor, size_t size);
