#include "gpu/runtime.h"

#include <shmemx.h>

#include <string.h>

#include "alloc/checked_barrier.h"
#include "base/failure.h"
#include "base/log.h"
#include "base/process.h"
#include "base/runtime_state.h"
#include "boot/boot.h"
#include "boot/topology.h"
#include "coll/coll.h"
#include "driver/gpu.h"
#include "driver/step_kernel.h"
#include "driver/stream_order.h"
#include "gpu/await.h"
#include "gpu/host/access.h"
#include "gpu/job.h"
#include "gpu/kernels/modules.h"
#include "gpu/kernels/state.h"
#include "gpu/memory/buffers.h"
#include "gpu/memory/heap.h"
#include "gpu/streams/arena.h"
#include "gpu/streams/grid.h"
#include "gpu/streams/messages.h"
#include "gpu/streams/stream.h"
#include "net/select.h"
#include "proxy/engine.h"

static bool started;

static bool open_device(void)
{
    const struct gpu_driver *driver;
    return gpu_modules_driver(&driver) && gpu_open(driver);
}

static bool acquire(const char *call)
{
    return gpu_agree(open_device()) && gpu_job_gather() && stream_arena_agree() &&
           gpu_heap_open(call) &&
           gpu_agree(gpu_state_create() && gpu_access_start() && stream_messages_create() &&
                     stream_grids_create() && stream_arena_create());
}

// Undoes as much of `acquire` as was done.
static void release(void)
{
    stream_order_stop();
    step_kernel_stop();
    stream_arena_destroy();
    stream_grids_destroy();
    stream_messages_destroy();
    gpu_access_stop();
    gpu_state_destroy();
    gpu_heap_close();
    gpu_modes_stop();
    gpu_job_release();
    gpu_close();
}

static void stop(const char *call)
{
    stream_drop_group(call);
    // A kernel that still runs needs its rings, and its peers' heaps and proxies.
    gpu_await_kernels(call);
    coll_barrier_all(call);
    gpu_modules_upload(NULL);
    gpu_state_detach(call);
    gpu_buffers_release();
    release();
    gpu_modules_choose(0);
    started = false;
}

static void attach(const char *call)
{
    if (gpu.device.pci_address[0]) {
        net_set_gpu(gpu.device.pci_address);
        engine_move_proxies(topology_numa_node(gpu.device.pci_address));
    }
    const struct ferry_device_state *state = gpu_state_attach();
    if (!step_kernel_start(state))
        log_notice(call, "calls on streams cannot use Ferry's kernel: %s", gpu_error());
    gpu_modules_upload(state);
    static struct stop_step step = {.run = stop};
    runtime_at_stop(&step);
    started = true;
}

// `lead` begins the message of a failure that leaves the job sound.
static enum status start(const char *call, const char *lead)
{
    enum status status = runtime_check(call);
    if (status || started)
        return status;
    checked_barrier(call, (struct checked_call){.kind = CHECKED_START_GPU});
    process_begin_setup();
    bool acquired = !failure_status(call) && acquire(call);
    process_end_setup();
    if (!acquired) {
        char cause[GPU_ERROR_BYTES];
        memcpy(cause, gpu_error(), sizeof(cause));
        release();
        status = failure_status(call);
        return status ? status : status_fail(STATUS_SYSTEM, call, "%s: %s", lead, cause);
    }
    attach(call);
    // No kernel may reach a barrier before every PE's proxy is ready to take part in it.
    coll_sync_all(call);
    return failure_status(call);
}

enum status gpu_runtime_start(const char *call)
{
    return start(call, "cannot start the GPU heap");
}

enum status gpu_runtime_try_start(const char *call)
{
    enum status status = start(call, "going on without the GPU");
    if (status && !failure_returns() && job.pe == 0)
        log_notice(NULL, "%s", status_message());
    return status;
}

enum status gpu_runtime_start_as(const char *call, int kind)
{
    if (started && gpu.device.is_executor != (kind == SHMEMX_GPU_EXECUTOR))
        return status_fail(STATUS_INVALID, call, "the GPU heap has already started on the %s",
                           gpu.device.name);
    if (started)
        return STATUS_OK;
    gpu_modules_choose(kind);
    if (kind == SHMEMX_GPU_EXECUTOR)
        gpu_runtime_prepare();
    enum status status = gpu_runtime_start(call);
    if (!started)
        gpu_modules_choose(0);
    return status;
}

bool gpu_runtime_is_started(void)
{
    return started;
}

bool gpu_runtime_device_is_chosen(void)
{
    const struct gpu_driver *driver;
    struct gpu_device device = {0};
    if (!gpu_modules_driver(&driver))
        return false;
    return driver ? driver->is_chosen() : cuda_describe_current(&device);
}

void gpu_runtime_prepare(void)
{
    const struct gpu_driver *driver;
    struct gpu_device device = {0};
    if (gpu_modules_driver(&driver) && driver && driver->set_job)
        driver->set_job(job.pe, job.machine_pes);
    if (!driver && cuda_describe_current(&device))
        net_set_gpu(device.pci_address);
}
