/* Errors that return. Include <shmemx.h>, not this.
 * Manual: docs/errors.md. Reference: docs/reference/errors.md.
 *
 * By default an error prints its message and ends the job. After shmemx_errors_return, the call
 * comes back instead. One that returns 0 for success then returns the error's code, and
 * shmemx_error gives the code for any call. Any thread may make these calls, at any time. */
#ifndef FERRY_SHMEMX_ERROR_H
#define FERRY_SHMEMX_ERROR_H

#ifdef __cplusplus
extern "C" {
#endif

enum shmemx_error {
    SHMEMX_SUCCESS = 0,
    SHMEMX_ERROR_INVALID = 1,   /* a bad argument, or a call out of turn */
    SHMEMX_ERROR_NO_MEMORY = 2, /* or of another resource, such as room for a team */
    SHMEMX_ERROR_TIMEOUT = 3,
    SHMEMX_ERROR_INTERRUPTED = 4,
    SHMEMX_ERROR_PEER_LOST = 5, /* another PE has died, has failed or is out of reach */
    SHMEMX_ERROR_ABORTED = 6,   /* this PE has called shmemx_job_abort */
    SHMEMX_ERROR_SYSTEM = 7     /* of the GPU, the network or the operating system */
};

/* Makes this process's errors return, or with 0 end the job again. PEs may choose differently. */
void shmemx_errors_return(int on);

/* Returns the calling thread's latest error, or SHMEMX_SUCCESS if it has had none since it last
 * asked. */
int shmemx_error(void);

/* That error as "call: cause; remedy". The text stays until the thread's next error. */
const char *shmemx_error_message(void);

/* Limits how long the calling thread's later calls wait with no progress. That includes the work
 * that they leave in the background or on a stream. With 0, only FERRY_TIMEOUT does. */
void shmemx_set_timeout(double seconds);

/* Has the calling thread's long waits call `check` at least ten times a second. If it returns
 * non-zero, the wait ends with SHMEMX_ERROR_INTERRUPTED. Of the library's calls it may make only
 * those of this header. NULL removes it. */
void shmemx_set_interrupt(int (*check)(void *argument), void *argument);

/* A job fails when it loses a PE, or when a call is given up half done. It then stays failed: every
 * wait ends, and calls return the cause. Those that free things still work, and shmem_finalize
 * waits for no other PE.
 *
 * This returns SHMEMX_SUCCESS, or else the cause, whose text shmemx_error_message then has. */
int shmemx_job_status(void);

/* Makes the job fail, on every PE. `reason` goes into their messages. */
void shmemx_job_abort(const char *reason);

#ifdef __cplusplus
}
#endif

#endif
