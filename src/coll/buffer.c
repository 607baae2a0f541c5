#include "coll/buffer.h"

#include "heap/static_data.h"

enum status buffer_look_up(const char *call, const void *data, size_t length, bool is_source,
                           struct symmetric *at)
{
    *at = (struct symmetric){NULL, 0};
    if (is_source && static_data_is_constant(data, length))
        return STATUS_OK;
    enum status status = symmetric_check(call, data, length, at);
    if (unlikely(!status && at->segment->device))
        return status_fail(STATUS_INVALID, call,
                           "%p is in device memory, but the start of its array is not", data);
    return status;
}
