#include "api/private.h"

#include "api/team.h"
#include "base/failure.h"
#include "boot/boot.h"
#include "gpu/await.h"
#include "gpu/runtime.h"
#include "gpu/streams/grid.h"

void ferry_private_team_sync(const char *call, shmem_team_t handle)
{
    struct team *team;
    if (!job_has_failed() && !entry_result(team_find(call, handle, &team)))
        team_sync(call, team);
}

void ferry_private_await_kernels(const char *call)
{
    if (gpu_runtime_is_started())
        gpu_await_kernels(call);
}

uint32_t ferry_private_timeout_ms(void)
{
    return gpu_timeout_ms();
}

int ferry_private_waiting_blocks(void)
{
    return (int)stream_most_waiting_blocks();
}

int ferry_private_own_cores(void)
{
    return job.own_cores;
}

void ferry_private_log(const char *text)
{
    log_notice(NULL, "%s", text);
}
