// The shape of a strided transfer, and the CPU's copy of one. The entry points, the engine and the
// servers of GPU memory use it, on any thread.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// `count` blocks of `block` bytes. A side's step is the bytes from one block's start to the next's.
// A side is "packed" if its step is `block`.
struct strided {
    size_t block;
    size_t count;
    ptrdiff_t dest_step;
    ptrdiff_t source_step;
};

// How far block `index` lies from the first.
static inline ptrdiff_t strided_offset(ptrdiff_t step, size_t index)
{
    return (ptrdiff_t)((size_t)step * index);
}

// The bytes from the start of the first of `count` blocks to the end of the last, or SIZE_MAX if
// that overflows. `count` is not 0.
size_t strided_span(size_t block, size_t count, size_t step);

// How many blocks lie within `bytes` of the first one's start, but at most `count`. One has to fit.
size_t strided_count_within(size_t block, size_t count, size_t step, size_t bytes);

// Copies the blocks in order, each as copy_untorn does.
void strided_copy(void *dest, const void *source, struct strided shape);
