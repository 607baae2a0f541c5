// Physical GPU memory, for memory.c and virtual.c, under the driver's lock. It is a memfd, whose
// name tells an importer which GPU it is on. New memory is poisoned, so it does not read as zeros.
#pragma once

#include "internal.h"

// A file of its own, for cuMemCreate. Returns its descriptor, or -1 if the GPU is full.
int physical_create(int gpu, size_t size);
void physical_destroy(int gpu, int descriptor, size_t size);

// Ordinary allocations are parts of an arena: one sparse file for each GPU, so that they take no
// descriptors. Of the part's `size` bytes, only the first `needed` will be used.
bool arena_take(int gpu, size_t size, size_t needed, uint64_t *offset);
void arena_give_back(int gpu, uint64_t offset, size_t size);
// Valid while the arena has a part.
int arena_descriptor(int gpu);

// Opens the memory behind a descriptor of another process, or returns -1.
int physical_open(int process, int descriptor);
// Returns -1 for a descriptor of anything else.
int physical_gpu(int descriptor);
size_t physical_size(int descriptor);
