// Mistakes in calls, and limits that a program can reach.
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "api/entry.h"
#include "api/team.h"
#include "base/trace.h"
#include "coll/coll.h"
#include "faults/cases.h"
#include "ferry/device_state.h"
#include "ferry/nvshmem_library.h"
#include "gpu/gpu.h"
#include "heap/static_data.h"

#define SOON "FERRY_TIMEOUT=0.2"

static long word;
static size_t sizes[2];
static shmem_team_t team;

static void *gpu_block(void)
{
    return shmemg_calloc(1, 256);
}

static void split(int contexts, long mask, shmem_team_t *made)
{
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(),
                             &(shmem_team_config_t){.num_contexts = contexts}, mask, made);
}

FATAL(destroy_default_context, "shmem_ctx_destroy: SHMEM_DEVICE_CTX_DEFAULT cannot be destroyed",
      shmem_ctx_destroy(SHMEM_DEVICE_CTX_DEFAULT))
FATAL(gpu_alignment, "shmemg_align: the alignment 24 is not a power of two", shmemg_align(24, 8))
FATAL(free_without_gpu_heap, "shmemg_free: * is not a block of the GPU heap, which has none",
      shmemg_free(&word))
FATAL(overwritten_lock, "shmem_set_lock: the lock at * has been overwritten", word = 99L << 32,
      shmem_set_lock(&word))
FATAL(early_device_team, "SHMEM_DEVICE_TEAM_SHARED exists once the GPU heap has started",
      shmem_team_n_pes(SHMEM_DEVICE_TEAM_SHARED))
FATAL(team_mask, "the mask is 0x40; pass 0 or SHMEM_TEAM_NUM_CONTEXTS", split(0, 64, &team))
FATAL(team_contexts, "num_contexts is -1, and must not be negative",
      split(-1, SHMEM_TEAM_NUM_CONTEXTS, &team))
FATAL(team_pointer, "the pointer for the new team's handle is NULL", split(0, 0, NULL))
FATAL(uneven_without_sizes, "shmemx_alltoallmem_uneven: an array of offsets or sizes is NULL",
      shmemx_alltoallmem_uneven(SHMEM_TEAM_WORLD, &word, sizes, NULL, sizes, sizes, sizes))
FATAL(uneven_in_place, "shmemx_alltoallmem_uneven: dest and source are both *; they must be apart",
      shmemx_alltoallmem_uneven(SHMEM_TEAM_WORLD, &word, sizes, sizes, &word, sizes, sizes))
FATAL(uneven_in_place_on_stream,
      "_uneven_on_stream: dest and source are both *; they must be apart",
      void *block = gpu_block();
      shmemx_alltoallmem_uneven_on_stream(SHMEM_TEAM_WORLD, block, sizes, sizes, block, sizes,
                                          sizes, NULL))
FATAL(strides_on_stream, "the strides are 0 and 1, and each must be at least 1",
      shmemx_alltoallsmem_on_stream(SHMEM_TEAM_WORLD, gpu_block(), gpu_block(), 0, 1, 1, NULL))
FATAL(null_on_stream, "shmemx_putmem_on_stream: source is NULL",
      shmemx_putmem_on_stream(gpu_block(), NULL, 8, 0, NULL))
FATAL(status_on_stream, "shmemx_msg_recv_on_stream: status * is not aligned",
      shmemx_msg_recv_on_stream(NULL, 0, 0, 0, (void *)((char *)gpu_block() + 1), NULL))

CASE(widths_differ, 2, "", 1, "shmem_team_split_2d: xrange differs between the parent's PEs")
{
    shmem_init();
    shmem_team_split_2d(SHMEM_TEAM_WORLD, 1 + forked_pe, NULL, 0, &team, NULL, 0, &team);
    shmem_finalize();
}

CASE(destroy_busy_team, 2, "", 1,
     "shmem_team_destroy: a kernel is still in a collective of the team")
{
    shmem_init();
    gpu_block();
    split(0, 0, &team);
    if (forked_pe == 1)
        shmem_long_wait_until(&word, SHMEM_CMP_NE, 0);
    shmemx_team_sync_on_stream(team, NULL);
    while (!coll_device_is_busy(team_require("test", team)->slot))
        shmem_long_test(&word, SHMEM_CMP_NE, 0);
    shmem_team_destroy(team);
}

CASE(register_without_gpu_heap, 1, "", 0, "shmemx_buffer_register: the GPU heap has not started")
{
    shmemx_buffer_t buffer;
    shmem_init();
    CHECK_EQUAL(shmemx_buffer_register(&word, sizeof(word), &buffer), -1);
    shmem_finalize();
}

CASE(huge_alignment, 1, "", 0, "the host heap has no room for 8 bytes: it aligns blocks to at most")
{
    shmem_init();
    CHECK(!shmem_align((size_t)1 << 40, 8));
    shmem_finalize();
}

CASE(full_executor, 1, "", 0, "")
{
    shmem_init();
    gpu_block();
    CHECK(!gpu_allocate(SIZE_MAX / 2) && strcmp(gpu_error(), "out of memory") == 0);
    shmem_finalize();
}

CASE(no_provider, 1, "FERRY_TRANSPORT=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo FERRY_RDMA_DEVICES=none",
     1,
     "ofi transport cannot start: @(libfabric has no provider tcp * on none|this build of Ferry)")
{
    shmem_init();
}

CASE(file_size_limit, 1, "", 0, "shared memory cannot grow: File too large; see `ulimit -f`")
{
    struct rlimit usual;
    shmem_init();
    CHECK_EQUAL(getrlimit(RLIMIT_FSIZE, &usual), 0);
    CHECK_EQUAL(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, usual.rlim_max}), 0);
    CHECK(shmem_malloc(8) && !shmem_malloc(2 << 20));
    shmem_finalize();
}

CASE(different_programs, 2, "", 1,
     "the PEs run different programs*shmem_long_p: * is not symmetric")
{
    ((struct static_data *)static_data_prepare())->size -= (size_t)forked_pe;
    shmem_init();
    if (forked_pe == 0)
        shmem_long_p(&word, 1, 1);
    shmem_finalize();
}

CASE(long_trace_path, 1, "", 1, "shmem_init: FERRY_TRACE is too long for a path")
{
    static char path[8192];
    setenv("FERRY_TRACE", memset(path, 'a', sizeof(path) - 1), 1);
    shmem_init();
}

CASE(long_trace, 1, "FERRY_TRACE=/dev/null", 0,
     "gets no more events from this PE: it has a million")
{
    shmem_init();
    for (int i = 0; i < 1000000; i++)
        trace_end();
    shmem_finalize();
}

// What hang reports say of the rarer waits.

CASE(lock_without_next, 1, SOON, 1,
     "shmem_clear_lock: waited * for the next PE to queue for the lock")
{
    shmem_init();
    shmem_set_lock(&word);
    word += 1L << 32; // as a PE does that then fails to tell this one
    shmem_clear_lock(&word);
}

CASE(unsigned_wait, 1, SOON, 1, "which is 0, to be == 18446744073709551615; FERRY_TIMEOUT")
{
    shmem_init();
    shmem_size_wait_until(sizes, SHMEM_CMP_EQ, SIZE_MAX);
}

CASE(probe_in_vain, 1, SOON, 1, "shmemx_msg_probe: waited * for a message from PE 0 with any tag")
{
    shmem_init();
    shmemx_msg_probe(SHMEMX_MSG_ANY_TAG, 0, NULL);
}

CASE(lonely_active_set, 2, SOON, 1, "shmem_sync: wait* PE 1, or one that it waits for, to reach")
{
    static long sync[SHMEM_SYNC_SIZE];
    shmem_init();
    if (forked_pe == 1)
        pause();
    (shmem_sync)(0, 0, 2, sync);
}

// Files with kernels, which register themselves as they are loaded.

static int upload(const struct ferry_device_state *state)
{
    (void)state;
    return 0;
}

static struct ferry_module for_cuda = {.layout = FERRY_DEVICE_LAYOUT, .upload = upload};

FATAL(module_of_another_version, "was built with headers of another Ferry *; rebuild it",
      for_cuda.layout++, ferry_module_register(&for_cuda))
FATAL(late_module_for_cuda,
      "dlopen: * has kernels built for CUDA, but others are built for the CPU", gpu_block(),
      ferry_module_register(&for_cuda))

// NVSHMEM's start-up. It looks MPI up by name, and finds these.

static int mpi_is_running;

EXPORT const int MPIR_Dup_fn = 0;

EXPORT int MPI_Initialized(int *flag)
{
    *flag = mpi_is_running;
    return 0;
}

EXPORT int MPI_Comm_rank(void)
{
    return 1;
}

EXPORT int MPI_Comm_size(void) __attribute__((alias("MPI_Comm_rank")));
EXPORT int MPI_Bcast(void) __attribute__((alias("MPI_Comm_rank")));

CASE(nvshmem_refusals, 1, "", 0, "the attributes are NULL*MPI is not running*cannot broadcast over")
{
    const unsigned flags = NVSHMEMX_INIT_WITH_MPI_COMM;
    const nvshmemx_init_attr_t attributes = {.mpi_comm = &word};
    CHECK_EQUAL(ferry_nvshmem_init("init", flags, NULL), NVSHMEMX_ERROR_INVALID_VALUE);
    CHECK_EQUAL(ferry_nvshmem_init("init", flags, &attributes), NVSHMEMX_ERROR_INVALID_VALUE);
    mpi_is_running = 1;
    CHECK_EQUAL(ferry_nvshmem_init("init", flags, &attributes), NVSHMEMX_ERROR_INVALID_VALUE);
}

CASE(nvshmem_flag, 1, "NVSHMEM_SYMMETRIC_SIZE=1M NVSHMEM_DISABLE_CUDA_VMM=maybe", 1,
     "init: NVSHMEM_DISABLE_CUDA_VMM is \"maybe\"; it takes 0 or 1")
{
    ferry_nvshmem_init("init", 0, NULL);
}

CASE(nvshmem_sizes_differ, 2, "NVSHMEM_DISABLE_CUDA_VMM=1", 1,
     "the GPU heap's size differs between PE 0 and PE 1; give every PE the same NVSHMEM_SYMMETRIC")
{
    setenv("NVSHMEM_SYMMETRIC_SIZE", forked_pe ? "1M" : "2M", 1);
    ferry_nvshmem_init("init", 0, NULL);
    gpu_block();
}
