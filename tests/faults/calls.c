// Checks mistakes in calls, and limits that a program can reach.
#include <string.h>
#include <sys/resource.h>

#include "alloc/symmetric.h"
#include "api/team.h"
#include "base/trace.h"
#include "coll/coll.h"
#include "coll/slot.h"
#include "driver/gpu.h"
#include "faults/harness.h"
#include "ferry/device_state.h"
#include "heap/keys.h"
#include "heap/static_data.h"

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
FATAL(strides_on_stream, "the strides are 0 and 1, and each must be at least 1",
      shmemx_alltoallsmem_on_stream(SHMEM_TEAM_WORLD, gpu_block(), gpu_block(), 0, 1, 1, NULL))
FATAL(null_on_stream, "shmemx_putmem_on_stream: source is NULL",
      shmemx_putmem_on_stream(gpu_block(), NULL, 8, 0, NULL))
FATAL(status_on_stream, "shmemx_msg_recv_on_stream: status * is not aligned",
      shmemx_msg_recv_on_stream(NULL, 0, 0, 0, (void *)((char *)gpu_block() + 1), NULL))

JOB_CASE(widths_differ, 2, "", 1, "shmem_team_split_2d: xrange differs between the parent's PEs")
{
    shmem_init();
    shmem_team_split_2d(SHMEM_TEAM_WORLD, 1 + forked_pe, NULL, 0, &team, NULL, 0, &team);
    shmem_finalize();
}

JOB_CASE(heaps_differ, 2, "", 1,
         "starts the GPU heap*; every PE must make the same collective calls")
{
    shmem_init();
    if (forked_pe == 0)
        gpu_block();
    else
        shmem_malloc(8);
    shmem_finalize();
}

static struct slot_mask agree_alone(void *unused, struct slot_mask mask)
{
    (void)unused;
    return mask;
}

JOB_CASE(too_many_active_sets, 1, "", 1,
         "shmem_sync: too many threads are in collectives on active sets at once: beyond 40 pairs")
{
    static long sync[SHMEM_SYNC_SIZE];
    shmem_init();
    const struct slot_search search = {TEAM_SLOTS, ACTIVE_SET_SLOTS, 1, .and_reduce = agree_alone};
    for (int slot = TEAM_SLOTS; slot < ALL_SLOTS; slot++)
        CHECK_EQUAL(slot_agree(&search), slot);
    (shmem_sync)(0, 0, 1, sync);
}

JOB_CASE(too_many_chunks, 1, "", 0, "")
{
    static struct segment segment;
    struct net_reason why;
    CHECK(!symmetric_extend_local(&segment, KEY_MAX_CHUNKS * KEY_CHUNK_BYTES + 1, NULL, &why));
    CHECK_EQUAL(strcmp(why.text, "a segment holds at most 4096 chunks of 1 GiB"), 0);
    CHECK(!segment.keys && segment_extent(&segment) == 0);
}

JOB_CASE(register_without_gpu_heap, 1, "", 0,
         "shmemx_buffer_register: the GPU heap has not started")
{
    shmemx_buffer_t buffer;
    shmem_init();
    CHECK_EQUAL(shmemx_buffer_register(&word, sizeof(word), &buffer), -1);
    shmem_finalize();
}

JOB_CASE(huge_alignment, 1, "", 0,
         "the host heap has no room for 8 bytes: it aligns blocks to at most")
{
    shmem_init();
    CHECK(!shmem_align((size_t)1 << 40, 8));
    shmem_finalize();
}

JOB_CASE(full_executor, 1, "", 0, "")
{
    shmem_init();
    gpu_block();
    CHECK(!gpu_allocate(SIZE_MAX / 2) && strcmp(gpu_error(), "out of memory") == 0);
    shmem_finalize();
}

JOB_CASE(
    no_provider, 1, "FERRY_TRANSPORT=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo FERRY_RDMA_DEVICES=none",
    1, "ofi transport cannot start: @(libfabric has no provider tcp * on none|this build of Ferry)")
{
    shmem_init();
}

JOB_CASE(file_size_limit, 1, "", 0, "shared memory cannot grow: File too large; see `ulimit -f`")
{
    struct rlimit usual;
    shmem_init();
    CHECK_EQUAL(getrlimit(RLIMIT_FSIZE, &usual), 0);
    CHECK_EQUAL(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, usual.rlim_max}), 0);
    CHECK(shmem_malloc(8) && !shmem_malloc(2 << 20));
    shmem_finalize();
}

JOB_CASE(different_programs, 2, "", 1,
         "shmem_long_p: * is not symmetric, because the PEs run different programs")
{
    ((struct static_data *)static_data_prepare())->size -= (size_t)forked_pe;
    shmem_init();
    if (forked_pe == 0)
        shmem_long_p(&word, 1, 1);
    shmem_finalize();
}

JOB_CASE(long_trace_path, 1, "", 1, "shmem_init: FERRY_TRACE is too long for a path")
{
    static char path[8192];
    setenv("FERRY_TRACE", memset(path, 'a', sizeof(path) - 1), 1);
    shmem_init();
}

JOB_CASE(long_trace, 1, "FERRY_TRACE=/dev/null", 0,
         "gets no more events from this PE: it has a million")
{
    shmem_init();
    for (int i = 0; i < 1000000; i++)
        trace_end();
    shmem_finalize();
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
