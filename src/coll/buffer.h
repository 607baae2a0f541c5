// The arrays that collectives read and write, and the checks of a program's arrays. The collectives
// of this folder use them, on the program's thread. A symmetric array can be reached by other
// members; a private one can only be sent and received in eager messages.
#pragma once

#include "heap/segment.h"

struct buffer {
    char *data;
    struct symmetric at; // the segment is NULL for private memory
};

// The slow case of the functions below.
enum status buffer_look_up(const char *call, const void *data, size_t length, bool is_source,
                           struct symmetric *at);

ALWAYS_INLINE enum status buffer_find(const char *call, const void *data, size_t length,
                                      bool is_source, struct buffer *buffer)
{
    buffer->data = (char *)data;
    if (likely(symmetric_find_quickly(data, length, &buffer->at) && !buffer->at.segment->device))
        return STATUS_OK;
    struct symmetric at; // of its own, so that the caller's buffer can stay in registers
    enum status status = buffer_look_up(call, data, length, is_source, &at);
    buffer->at = at;
    return status;
}

// A program's array, whose length is not zero. It has to be symmetric host memory.
ALWAYS_INLINE enum status buffer_check(const char *call, const void *data, size_t length,
                                       struct buffer *buffer)
{
    return buffer_find(call, data, length, false, buffer);
}

// The same for a source, which may also be a const object. That is private: no segment holds it.
ALWAYS_INLINE enum status buffer_check_source(const char *call, const void *data, size_t length,
                                              struct buffer *buffer)
{
    return buffer_find(call, data, length, true, buffer);
}

// count * size, unless that overflows.
ALWAYS_INLINE enum status buffer_length(const char *call, size_t count, size_t size, size_t *length)
{
    if (unlikely(__builtin_mul_overflow(count, size, length)))
        return status_fail(STATUS_INVALID, call,
                           "%zu times %zu bytes overflow size_t; is a count negative?", count,
                           size);
    return STATUS_OK;
}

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
