#include "base/status.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/plain_locale.h"

static _Thread_local char message[STATUS_MESSAGE_BYTES];
static _Thread_local bool names_call;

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
    // One message may be written around another, which keeps the call that it begins with.
    names_call = call || (names_call && strncmp(text, message, strcspn(message, ":") + 1) == 0);
    memcpy(message, text, sizeof(text));
    errno = saved_errno;
}

const char *status_message(void)
{
    return message;
}

enum status status_in_call(enum status status, const char *call)
{
    if (status && call && !names_call)
        status_describe(call, "%s", message);
    return status;
}
