// Copies between pinned memory and the GPU heap that the program's CUDA calls cannot block. Only
// the copier thread of access mode `staged` (gpu/serve/copier.c) makes them.
//
// Many CUDA calls keep their context locked while they wait for its kernels: a first launch, a
// free, a copy to pageable memory. A copy that one of those kernels is waiting for would never
// start. So these run in a CUDA context of their own.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/strided.h"

// With the GPU open. A failure leaves nothing open.
bool copy_context_open(void);
// Does nothing if it is not open.
void copy_context_close(void);

// For one thread at a time. They are finished on return.
bool copy_context_write(char *device, const char *pinned, size_t length);
bool copy_context_read(char *pinned, const char *device, size_t length);
bool copy_context_strided(char *dest, const char *source, struct strided shape, bool to_device);
