// Starting up as NVSHMEM does: with its variables and teams, and on the device that the program
// chooses, before or after its init call.
#include <stdlib.h>
#include <string.h>

#include "api/nvshmem/internal.h"
#include "api/team.h"
#include "base/failure.h"
#include "base/parse.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "boot/join.h"
#include "gpu/kernels/modules.h"
#include "gpu/runtime.h"
#include "runtime/runtime.h"

// Programs set the heap's size to the sum of their blocks, and leave alignment to the library.
#define HEAP_SLACK ((size_t)4 << 20)

static const struct setting_alias aliases[] = {
    {"SHMEM_VERSION", "NVSHMEM_VERSION"},
    {"SHMEM_INFO", "NVSHMEM_INFO"},
    {"SHMEM_DEBUG", "NVSHMEM_DEBUG"},
    {"FERRY_RDMA_DEVICES", "NVSHMEM_HCA_LIST"},
    {"FERRY_VERBS_GID_INDEX", "NVSHMEM_IB_GID_INDEX"},
    {"FERRY_VERBS_RELAXED_ORDERING", "NVSHMEM_IB_ENABLE_RELAXED_ORDERING"},
    {"FERRY_VERBS_SERVICE_LEVEL", "NVSHMEM_IB_SL"},
    {"FERRY_VERBS_TRAFFIC_CLASS", "NVSHMEM_IB_TRAFFIC_CLASS"},
    {NULL, NULL}};

// NVSHMEM's heap also grows past its size, unless virtual memory management is turned off.
static void apply_heap_size(const char *call)
{
    const char *text = getenv("NVSHMEM_SYMMETRIC_SIZE");
    const char *without_vmm = getenv("NVSHMEM_DISABLE_CUDA_VMM");
    size_t size;
    bool fixed = false;
    if (!text || parse_is_blank(text))
        return;
    if (!parse_size(text, &size))
        job_fail(STATUS_INVALID, call,
                 "NVSHMEM_SYMMETRIC_SIZE is \"%s\"; it takes a size such as 512M or 1.5G", text);
    else if (without_vmm && !parse_is_blank(without_vmm) && !parse_flag(without_vmm, &fixed))
        job_fail(STATUS_INVALID, call, "NVSHMEM_DISABLE_CUDA_VMM is \"%s\"; it takes 0 or 1",
                 without_vmm);
    else if (fixed && !settings.gpu_heap_size && !gpu_runtime_is_started())
        settings.gpu_heap_size = min_size(size, SIZE_MAX - HEAP_SLACK) + HEAP_SLACK;
}

static void open_rail_team(const char *call)
{
    if (team_in_slot(SLOT_RAIL))
        return;
    int *seen = must_allocate((size_t)job.n_nodes, sizeof(*seen));
    int *members = must_allocate((size_t)job.n_nodes, sizeof(*members));
    int size = 0;
    for (int pe = 0; pe < job.n_pes; pe++)
        if (seen[job.node_of[pe]]++ == job.local_rank)
            members[size++] = pe;
    team_open(SLOT_RAIL, members, 0, 1, size);
    free(members);
    free(seen);
    team_sync(call, team_in_slot(SLOT_WORLD));
}

static int refuse(const char *call, const char *cause)
{
    return nvshmem_refuse(status_fail(STATUS_INVALID, call, "%s", cause));
}

int nvshmem_choose_id(const char *call, const shmemx_unique_id_t *id, int pe, int n_pes)
{
    if (!runtime_is_open())
        return shmemx_set_unique_id(id, pe, n_pes) ? NVSHMEMX_ERROR_INVALID_VALUE
                                                   : NVSHMEMX_SUCCESS;
    return entry_result(join_check_same_job(call, id->text, pe, n_pes))
               ? NVSHMEMX_ERROR_INVALID_VALUE
               : NVSHMEMX_SUCCESS;
}

static int choose_job(const char *call, unsigned flags, const nvshmemx_init_attr_t *attributes)
{
    if (flags == 0 || flags == NVSHMEMX_INIT_WITH_SHMEM)
        return NVSHMEMX_SUCCESS;
    if (flags != NVSHMEMX_INIT_WITH_MPI_COMM && flags != NVSHMEMX_INIT_WITH_UNIQUEID)
        return refuse(call, "the flags must be 0 or one of NVSHMEMX_INIT_WITH_*");
    if (!attributes)
        return refuse(call, "the attributes are NULL");
    if (flags == NVSHMEMX_INIT_WITH_MPI_COMM)
        return attributes->mpi_comm ? nvshmem_choose_mpi_job(call, attributes->mpi_comm)
                                    : refuse(call, "mpi_comm is NULL; point it at an MPI_Comm");
    if (!attributes->ferry_id)
        return refuse(call, "there is no unique ID; first call nvshmemx_set_attr_uniqueid_args");
    return nvshmem_choose_id(call, attributes->ferry_id, attributes->ferry_pe,
                             attributes->ferry_n_pes);
}

static enum status start_gpu(const char *call, bool needed)
{
    if (!gpu_runtime_is_started() && (needed || boot_all(gpu_runtime_device_is_chosen())))
        return gpu_runtime_start(call);
    return failure_status(call);
}

// A job is of no use without the GPU that the program has chosen, so it then fails.
static enum status start(const char *call)
{
    enum status status = runtime_start(call);
    if (status)
        return status;
    apply_heap_size(call);
    open_rail_team(call);
    status = start_gpu(call, false);
    if (!status)
        return STATUS_OK;
    failure_raise(status);
    return runtime_stop(call);
}

EXPORT int ferry_nvshmem_init(const char *call, unsigned flags,
                              const nvshmemx_init_attr_t *attributes)
{
    settings_use_aliases(aliases);
    int error = choose_job(call, flags, attributes);
    if (error)
        return error;
    return entry_result(start(call)) ? NVSHMEMX_ERROR_INTERNAL : NVSHMEMX_SUCCESS;
}

EXPORT void ferry_nvshmem_finish_init(const char *call, int needed)
{
    entry_result(runtime_check(call) ?: start_gpu(call, needed));
}

EXPORT int ferry_nvshmem_status(void)
{
    if (!runtime_is_open())
        return NVSHMEM_STATUS_NOT_INITIALIZED;
    return gpu_runtime_is_started() ? NVSHMEM_STATUS_IS_INITIALIZED
                                    : NVSHMEM_STATUS_IS_BOOTSTRAPPED;
}

bool nvshmem_check_heap(const char *call)
{
    if (entry_result(runtime_check(call)))
        return false;
    if (!gpu_runtime_is_started())
        refuse(call, "the GPU heap has not started; choose the device, and then call "
                     "nvshmem_barrier_all or nvshmem_malloc");
    return gpu_runtime_is_started();
}

EXPORT const void *ferry_nvshmem_device_state(const char *call)
{
    return nvshmem_check_heap(call) ? gpu_modules_state() : NULL;
}
