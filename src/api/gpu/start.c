// The entry point that starts the GPU heap on a chosen kind of device, on the program's thread.
#include <shmemx.h>

#include "api/entry.h"
#include "base/runtime_state.h"
#include "gpu/runtime.h"

EXPORT int shmemx_gpu_start(int kind)
{
    if (kind != SHMEMX_GPU_CUDA && kind != SHMEMX_GPU_EXECUTOR)
        return entry_fail(status_fail(STATUS_INVALID, __func__,
                                      "%d is neither SHMEMX_GPU_CUDA nor SHMEMX_GPU_EXECUTOR",
                                      kind));
    return entry_result(runtime_check(__func__) ?: gpu_runtime_start_as(__func__, kind));
}
