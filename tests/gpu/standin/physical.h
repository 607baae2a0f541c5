// Physical GPU memory: shared memory whose name tells an importer which GPU it is on.
#pragma once

#include "internal.h"

// Returns its descriptor, or -1 if the GPU is full. It does not read as zeros.
int physical_create(size_t size);
void physical_destroy(int descriptor, size_t size);

int physical_gpu(int descriptor);
size_t physical_size(int descriptor);
