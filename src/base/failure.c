#include "base/failure.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/log.h"

static atomic_bool errors_return;
static pthread_mutex_t raising = PTHREAD_MUTEX_INITIALIZER;
_Atomic enum status failure_cause;
static char first_message[STATUS_MESSAGE_BYTES]; // published by `failure_cause`

void failure_set_returns(bool returns)
{
    errors_return = returns;
}

bool failure_returns(void)
{
    return errors_return;
}

enum status failure_raise(enum status cause)
{
    if (!errors_return)
        fatal(NULL, "%s", status_message());
    pthread_mutex_lock(&raising);
    bool is_first = !failure_cause;
    if (is_first) {
        snprintf(first_message, sizeof(first_message), "%s", status_message());
        // Pairs with the load in failure_status.
        atomic_store_explicit(&failure_cause, cause, memory_order_release);
    }
    pthread_mutex_unlock(&raising);
    return is_first ? cause : failure_status(NULL);
}

enum status failure_status(const char *call)
{
    // Pairs with the store in failure_raise.
    enum status cause = atomic_load_explicit(&failure_cause, memory_order_acquire);
    return cause ? status_fail(cause, call, "the job has failed: %s", first_message) : STATUS_OK;
}
