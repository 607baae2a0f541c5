// The entry points that register the program's own buffers, shmemx_buffer_*. They run on the
// program's thread, and src/gpu/memory does the work.
#include <shmemx.h>

#include "api/entry.h"
#include "base/failure.h"
#include "base/runtime_state.h"
#include "driver/gpu.h"
#include "gpu/memory/buffers.h"
#include "gpu/runtime.h"

// A refusal never ends the job: by default the call prints it, and returns -1.
static int outcome(const char *call, bool succeeded)
{
    if (succeeded || job_has_failed())
        return entry_result(failure_status(call));
    return entry_refuse(status_fail(STATUS_INVALID, call, "%s", gpu_error()), -1);
}

EXPORT int shmemx_buffer_register(void *address, size_t size, shmemx_buffer_t *buffer)
{
    enum status status = runtime_check(__func__);
    if (status)
        return entry_fail(status);
    bool started = gpu_runtime_is_started() ||
                   gpu_fail("the GPU heap has not started; first call shmemg_malloc, or pass "
                            "SHMEM_DEVICE_HOST_INIT to shmem_init_thread");
    return outcome(__func__, started && gpu_buffer_register(address, size, buffer));
}

EXPORT int shmemx_buffer_register_symmetric(void *address, size_t size, shmemx_buffer_t *buffer)
{
    enum status status = runtime_check(__func__);
    if (status)
        return entry_fail(status);
    if ((status = gpu_runtime_try_start(__func__)))
        return failure_returns() ? entry_fail(status) : -1;
    return outcome(__func__, gpu_buffer_register_symmetric(__func__, address, size, buffer));
}

EXPORT int shmemx_buffer_unregister(shmemx_buffer_t buffer)
{
    enum status status = runtime_check_open(__func__);
    if (status)
        return entry_fail(status);
    bool had_failed = job_has_failed();
    bool done = gpu_buffer_unregister(__func__, buffer);
    return done && had_failed ? 0 : outcome(__func__, done);
}

EXPORT int shmemx_buffer_find(const void *address, shmemx_buffer_t *buffer)
{
    enum status status = runtime_check_open(__func__);
    if (status)
        return entry_fail(status);
    return gpu_buffer_find(address, buffer) ? 0 : outcome(__func__, false);
}
