// The GPU heap in device memory. Each growth is one allocation, which node peers
// map from its file descriptor.
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "boot/boot.h"
#include "driver/gpu.h"
#include "driver/vmm.h"
#include "gpu/job.h"
#include "gpu/memory/heap_memory.h"
#include "heap/shared.h"

static struct gpu_view *view;
static struct vmm_range *ranges; // by PE
static size_t origin;
static size_t reserve; // from the origin on

struct sharing {
    size_t extent;
    bool first;
};

// Places the range so that the heap's origin is aligned.
static bool reserve_range(struct vmm_range *range)
{
    size_t alignment = shared_alignment(reserve);
    size_t below = round_up(origin, alignment);
    if (!vmm_reserve(range, below + reserve, alignment))
        return false;
    range->base += below - origin;
    return true;
}

static bool map_peer(int pe, int descriptor, size_t extent)
{
    if (descriptor < 0)
        return gpu_fail("that PE could not export it");
    return (ranges[pe].base || reserve_range(&ranges[pe])) &&
           (vmm_import(&ranges[pe], extent, descriptor) || gpu_job_blame_hidden_gpus());
}

// The first step settles which peers are mapped.
static void take_step(int pe, int descriptor, void *argument)
{
    const struct sharing *sharing = argument;
    bool wanted = sharing->first ? gpu_view_may_map(pe) : view->peers[pe] != NULL;
    if (!wanted)
        return;
    if (!map_peer(pe, descriptor, sharing->extent))
        gpu_view_note_unmapped(view, pe);
    else if (sharing->first)
        view->peers[pe] = ranges[pe].base;
}

static int export_step(void)
{
    if (job.n_local == 1 || !cuda_gpu.abilities.exports_descriptors)
        return -1;
    int descriptor = vmm_export_last(&ranges[job.pe]);
    if (descriptor < 0)
        log_notice(NULL, "cannot export GPU memory to this node's other PEs: %s", gpu_error());
    return descriptor;
}

static bool share_step(size_t extent)
{
    struct sharing sharing = {extent, segment_extent(view->segment) == 0};
    int descriptor = export_step();
    boot_share_descriptor(descriptor, take_step, &sharing);
    if (descriptor >= 0)
        close(descriptor);
    return gpu_view_accept_mappings(view);
}

static bool grow(size_t extent)
{
    if (gpu_agree(vmm_grow(&ranges[job.pe], extent)) && share_step(extent) &&
        gpu_view_extend(view, extent)) {
        gpu_view_report_mappings(view);
        return true;
    }
    for (int i = 0; i < job.n_local; i++)
        vmm_shrink(&ranges[job.local_pes[i]], segment_extent(view->segment));
    return false;
}

static bool open_memory(struct heap *heap, const struct gpu_mode *mode)
{
    ranges = must_allocate((size_t)job.n_pes, sizeof(*ranges));
    size_t granule;
    if (!gpu_agree(vmm_granularity(&granule)))
        return false;
    // Granularities are powers of two, so the largest suits every GPU.
    granule = gpu_job_largest(granule);
    reserve = gpu_heap_limit(gpu_job.device_memory, granule);
    origin = heap->origin = round_up(heap->origin, granule);
    if (!gpu_agree(reserve_range(&ranges[job.pe])))
        return false;
    view = gpu_view_create(segment_create(SEGMENT_GPU, ranges[job.pe].base), mode);
    if (gpu_view_may_map(job.pe))
        view->peers[job.pe] = ranges[job.pe].base;

    heap->segment = view->segment;
    heap->limit = origin + reserve;
    heap->granule = granule;
    heap->alignment = shared_alignment(reserve);
    // This step also shows whether peers, the NIC and GDRCopy will take this memory.
    return grow(origin);
}

static void close_memory(void)
{
    if (view)
        gpu_view_destroy(view);
    for (int i = 0; i < job.n_local; i++)
        vmm_release(&ranges[job.local_pes[i]]);
    free(ranges);
    view = NULL;
    ranges = NULL;
}

const struct gpu_heap_memory gpu_heap_device = {open_memory, grow, close_memory};
