#include "error.h"

#include <assert.h>
#include <shmemx.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "api/private.h"
#include "backend.h"

// Far above any real struct, so a larger size is one that was never set.
#define MAX_STRUCT_BYTES 4096

static _Thread_local const char *current_call;
static _Thread_local char message[MESSAGE_BYTES];

void enter_call(const char *call)
{
    current_call = call;
}

const char *entered_call(void)
{
    return current_call;
}

int fail(int result, const char *format, ...)
{
    assert(current_call && result != FERRY_MOE_SUCCESS);
    int length = snprintf(message, sizeof(message), "%s: ", current_call);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + length, sizeof(message) - (size_t)length, format, arguments);
    va_end(arguments);
    ferry_private_log(message);
    return result;
}

int cuda_result(int error)
{
    if (!error)
        return FERRY_MOE_SUCCESS;
    return fail(backend_is_out_of_memory(error) ? FERRY_MOE_NO_MEMORY : FERRY_MOE_CUDA_ERROR,
                "CUDA says: %s", backend_describe(error));
}

int job_result(void)
{
    if (!shmemx_job_status())
        return FERRY_MOE_SUCCESS;
    snprintf(message, sizeof(message), "%s: %.*s", current_call, MESSAGE_BYTES - 64,
             shmemx_error_message());
    return FERRY_MOE_JOB_FAILED;
}

void restore_message(const char *kept)
{
    memcpy(message, kept, sizeof(message));
}

int check_size(size_t size, const char *name)
{
    if (size <= sizeof(size_t) || size > MAX_STRUCT_BYTES || size % sizeof(size_t))
        return fail(FERRY_MOE_INVALID, "size is %zu; set it to sizeof(%s)", size, name);
    return FERRY_MOE_SUCCESS;
}

int read_versioned(void *to, size_t size, const void *from, const char *name)
{
    if (!from)
        return fail(FERRY_MOE_INVALID, "the %s is NULL", name);
    size_t theirs = *(const size_t *)from;
    if (check_size(theirs, name))
        return FERRY_MOE_INVALID;
    for (size_t i = size; i < theirs; i++)
        if (((const char *)from)[i])
            return fail(FERRY_MOE_INVALID, "the %s sets a field that this version lacks", name);
    memset(to, 0, size);
    memcpy(to, from, theirs < size ? theirs : size);
    return FERRY_MOE_SUCCESS;
}

const char *ferry_moe_last_error(void)
{
    return message;
}
