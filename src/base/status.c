#include "base/status.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/plain_locale.h"

static _Thread_local char message[STATUS_MESSAGE_BYTES];

void status_describe(const char *call, const char *format, ...)
{
    int saved_errno = errno;
    char text[STATUS_MESSAGE_BYTES] = "";
    size_t length = call ? (size_t)snprintf(text, sizeof(text), "%.200s: ", call) : 0;
    va_list arguments;
    va_start(arguments, format);
    locale_t programs = uselocale(plain_locale());
    vsnprintf(text + length, sizeof(text) - length, format, arguments);
    uselocale(programs);
    va_end(arguments);
    memcpy(message, text, sizeof(text));
    errno = saved_errno;
}

const char *status_message(void)
{
    return message;
}
