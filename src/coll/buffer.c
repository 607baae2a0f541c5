#include "coll/buffer.h"

#include "base/log.h"

struct buffer buffer_require(const char *call, const void *data, size_t length)
{
    struct symmetric at = symmetric_find(call, data, length);
    if (unlikely(at.segment->device))
        fatal(call, "%p is in device memory, but the start of its array is not", data);
    return (struct buffer){(char *)data, at};
}

void buffer_require_apart(const char *call, const void *dest, size_t dest_length,
                          const void *source, size_t source_length, const char *allowed)
{
    if (unlikely(buffer_overlaps(dest, dest_length, source, source_length)))
        fatal(call, "dest (%p, %zu bytes) overlaps source (%p, %zu bytes); they must be apart%s",
              dest, dest_length, source, source_length, allowed);
}

size_t buffer_length(const char *call, size_t count, size_t size)
{
    size_t length;
    if (unlikely(__builtin_mul_overflow(count, size, &length)))
        fatal(call, "%zu times %zu bytes overflow size_t; is a count negative?", count, size);
    return length;
}
