// Maps GPU memory for the CPU through the GPU's PCIe base address register (BAR), with GDRCopy.
// src/gpu opens and maps it in collective calls, on the program's thread. Reads and writes make no
// CUDA call, so any thread may use them, proxies too.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/strided.h"

// A range of GPU memory, mapped from its start. Zeroed, with `base` set, it has nothing mapped.
struct bar {
    char *base;
    size_t extent;
    struct bar_window *first;
};

// Opens GDRCopy. Until bar_stop, later calls give the same answer.
bool bar_start(void);
void bar_stop(void);

// These map or unmap, so that `extent` bytes are mapped. Meanwhile other threads may use the part
// below both the old and the new extent.
bool bar_grow(struct bar *bar, size_t extent);
void bar_shrink(struct bar *bar, size_t extent);

// Also flushes earlier writes to this GPU, a NIC's among them: a PCIe read overtakes no write.
void bar_read(const struct bar *bar, size_t offset, void *dest, size_t length);
// The data is in the GPU's memory on return.
void bar_write(const struct bar *bar, size_t offset, const void *source, size_t length);
// The same two for blocks, with `offset` the first one's. The step in GPU memory is not negative.
void bar_read_strided(const struct bar *bar, size_t offset, void *dest, struct strided shape);
void bar_write_strided(const struct bar *bar, size_t offset, const void *source,
                       struct strided shape);
