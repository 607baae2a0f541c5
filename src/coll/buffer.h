// The arrays that collectives read and write.
#pragma once

#include "heap/segment.h"

struct buffer {
    char *data;
    struct symmetric at; // the segment is NULL for private memory, which only letters can serve
};

// A program's array, whose length is not zero. Ends the job unless it is symmetric host memory.
struct buffer buffer_require(const char *call, const void *data, size_t length);

static inline bool buffer_overlaps(const void *a, size_t a_length, const void *b, size_t b_length)
{
    uintptr_t distance = (uintptr_t)a - (uintptr_t)b;
    return distance < b_length || -distance < a_length;
}

// Ends the job if the ranges share a byte. `allowed` ends the sentence "they must be apart".
void buffer_require_apart(const char *call, const void *dest, size_t dest_length,
                          const void *source, size_t source_length, const char *allowed);

// count * size. Overflow ends the job.
size_t buffer_length(const char *call, size_t count, size_t size);

static inline struct buffer buffer_private(const void *data)
{
    return (struct buffer){(char *)data, {NULL, 0}};
}

static inline bool buffer_is_private(struct buffer buffer)
{
    return !buffer.at.segment;
}

static inline struct buffer buffer_from(struct buffer buffer, size_t offset)
{
    return (struct buffer){buffer.data + offset, {buffer.at.segment, buffer.at.offset + offset}};
}
