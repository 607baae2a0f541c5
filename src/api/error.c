// The entry points for errors that return, and the decision whether an error ends the job. They run
// on any of the program's threads.
#include <shmemx.h>

#include "api/entry.h"
#include "base/failure.h"
#include "proxy/engine.h"
#include "proxy/wait.h"

// In seconds. Any longer one is as good as none, and would overflow in nanoseconds.
#define LONGEST_TIMEOUT 1e9

// A loop around a fetch goes on for ever in a failed job, unless the program asks for errors. After
// so many that it has not asked for, it is told.
#define MOST_UNREAD 100000

static _Thread_local enum status latest;
static _Thread_local uint64_t unread;

int entry_fail(enum status status)
{
    if (!failure_returns())
        fatal(NULL, "%s", status_message());
    engine_halt();
    if (job_has_failed() && ++unread == MOST_UNREAD)
        log_notice(
            NULL,
            "%d calls have failed, and the program has not asked shmemx_error; the last was %s",
            MOST_UNREAD, status_message());
    latest = status;
    return (int)status;
}

int entry_refuse(enum status status, int refusal)
{
    if (!status || failure_returns())
        return entry_result(status);
    log_notice(NULL, "%s", status_message());
    return refusal;
}

EXPORT void shmemx_errors_return(int on)
{
    failure_set_returns(on);
}

EXPORT int shmemx_error(void)
{
    enum status status = latest;
    latest = STATUS_OK;
    unread = 0;
    return (int)status;
}

EXPORT const char *shmemx_error_message(void)
{
    return status_message();
}

EXPORT void shmemx_set_timeout(double seconds)
{
    if (seconds >= 0)
        wait_limits()->timeout = seconds < LONGEST_TIMEOUT ? seconds : 0;
    else
        entry_fail(
            status_fail(STATUS_INVALID, __func__, "the timeout is %g s; pass 0 for none", seconds));
}

EXPORT void shmemx_set_interrupt(int (*check)(void *argument), void *argument)
{
    wait_limits()->is_interrupted = check;
    wait_limits()->argument = argument;
}

EXPORT int shmemx_job_status(void)
{
    enum status status = failure_status(NULL);
    engine_halt();
    return (int)status;
}

EXPORT void shmemx_job_abort(const char *reason)
{
    job_fail(STATUS_ABORTED, __func__, "%s", reason ? reason : "no reason was given");
    engine_halt();
}
