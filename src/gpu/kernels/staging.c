#include "gpu/kernels/staging.h"

#include <assert.h>

#include "base/settings.h"
#include "boot/boot.h"
#include "driver/gpu.h"
#include "gpu/memory/heap.h"
#include "gpu/memory/view.h"
#include "gpu/runtime.h"
#include "proxy/engine.h"

// A piece holds a run for each member. Runs of this length keep a NIC busy with few commands.
#define GOOD_RUN ((size_t)32 << 10)
#define SHORTEST_RUN 256
#define SMALLEST_PIECE ((size_t)256 << 10)
#define LARGE_PIECE ((size_t)1 << 20)

static char *pinned;
static size_t pinned_bytes;

static size_t piece_bytes(void)
{
    size_t members = (size_t)job.n_pes;
    return max_size(min_size(members * GOOD_RUN, LARGE_PIECE),
                    max_size(members * SHORTEST_RUN, SMALLEST_PIECE));
}

// Where the heap maps every PE, only a registered buffer can need a piece.
static uint32_t piece_count(const struct gpu_mode *mode)
{
    if (job.n_pes == 1)
        return 0;
    bool maps_all =
        job.n_nodes == 1 && settings.direct && (!mode->device || mode == &gpu_modes[MODE_MAPPED]);
    return maps_all ? 2 : FERRY_MAX_STAGING_PIECES;
}

static size_t pool_bytes(const struct gpu_mode *mode)
{
    return piece_count(mode) * (piece_bytes() + FERRY_STAGING_SLACK);
}

size_t gpu_staging_heap_bytes(const struct gpu_mode *mode)
{
    return mode->relayed ? 0 : pool_bytes(mode);
}

bool gpu_staging_create(struct ferry_staging_pool *pool)
{
    assert(!pinned);
    const struct gpu_mode *mode = gpu_view_of(gpu_heap.segment)->mode;
    pool->pieces = piece_count(mode);
    pool->piece_bytes = (uint32_t)piece_bytes();
    pool->base = gpu_library_block(GPU_BLOCK_STAGING);
    if (pool->base || !pool->pieces)
        return true;
    pinned_bytes = pool_bytes(mode);
    pool->base = pinned = gpu_allocate_pinned(pinned_bytes);
    if (!pinned)
        return gpu_fail("cannot pin %zu bytes for reductions: %s", pinned_bytes, gpu_error());
    segment_set_extent(segment_create_local_only(GPU_STAGING_SEGMENT, pinned), pinned_bytes);
    return true;
}

void gpu_staging_destroy(void)
{
    if (!pinned)
        return;
    engine_destroy_segment(&segments[GPU_STAGING_SEGMENT]);
    gpu_release_pinned(pinned, pinned_bytes);
    pinned = NULL;
}
