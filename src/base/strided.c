#include "base/strided.h"

#include <assert.h>

#include "base/copy.h"

size_t strided_span(size_t block, size_t count, size_t step)
{
    assert(count > 0);
    size_t span;
    if (__builtin_mul_overflow(count - 1, step, &span) ||
        __builtin_add_overflow(span, block, &span))
        return SIZE_MAX;
    return span;
}

size_t strided_count_within(size_t block, size_t count, size_t step, size_t bytes)
{
    assert(block <= bytes);
    return step ? min_size(count, (bytes - block) / step + 1) : count;
}

ALWAYS_INLINE void copy_blocks_of(size_t block, char *dest, const char *source,
                                  struct strided shape)
{
    for (size_t i = 0; i < shape.count; i++)
        copy_untorn(dest + strided_offset(shape.dest_step, i),
                    source + strided_offset(shape.source_step, i), block);
}

// A loop for a constant size has one load and one store for each block.
void strided_copy(void *dest, const void *source, struct strided shape)
{
    if (shape.dest_step == (ptrdiff_t)shape.block && shape.source_step == shape.dest_step)
        copy_untorn(dest, source, shape.block * shape.count);
    else if (shape.block == 4)
        copy_blocks_of(4, dest, source, shape);
    else if (shape.block == 8)
        copy_blocks_of(8, dest, source, shape);
    else if (shape.block == 2)
        copy_blocks_of(2, dest, source, shape);
    else if (shape.block == 1)
        copy_blocks_of(1, dest, source, shape);
    else if (shape.block == 16)
        copy_blocks_of(16, dest, source, shape);
    else
        copy_blocks_of(shape.block, dest, source, shape);
}
