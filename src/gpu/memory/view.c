#include "gpu/memory/view.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "alloc/symmetric.h"
#include "base/failure.h"
#include "base/log.h"
#include "boot/boot.h"
#include "driver/allocations.h"
#include "gpu/job.h"
#include "gpu/serve/serve.h"
#include "proxy/engine.h"

static struct gpu_view *views[FERRY_MAX_SEGMENTS];

struct gpu_view *gpu_view_create(struct segment *segment, const struct gpu_mode *mode)
{
    assert(!views[segment->id] && segment_extent(segment) == 0);
    struct gpu_view *view = must_allocate(1, sizeof(*view));
    view->segment = segment;
    view->segment->device = mode->device;
    view->segment->relayed = mode->relayed;
    view->segment->domain = mode->domain;
    view->segment->serve = mode->serve;
    view->mode = mode;
    view->peers = (char **)must_allocate((size_t)job.n_pes, sizeof(*view->peers));
    view->bar.base = segment->base;
    views[segment->id] = view;
    return view;
}

void gpu_view_destroy(struct gpu_view *view)
{
    uint32_t id = view->segment->id;
    copier_await_idle();
    engine_destroy_segment(view->segment);
    bar_shrink(&view->bar, 0);
    views[id] = NULL;
    free((void *)view->peers);
    free(view);
}

struct gpu_view *gpu_view_of(const struct segment *segment)
{
    return views[segment->id];
}

char *gpu_view_address(struct symmetric at, int pe)
{
    const struct gpu_view *view = gpu_view_of(at.segment);
    return view && view->peers[pe] ? view->peers[pe] + at.offset : NULL;
}

static void export_dmabuf(struct net_memory *chunk)
{
    if (chunk->device)
        chunk->dmabuf = dmabuf_export(chunk->base, chunk->length, &chunk->dmabuf_offset);
}

static bool make_keys(struct segment *segment, size_t extent)
{
    struct net_reason why;
    bool made = segment->local_only ? symmetric_extend_local(segment, extent, export_dmabuf, &why)
                                    : symmetric_extend(segment, extent, export_dmabuf, &why);
    return made || gpu_fail("%s", why.text);
}

// Where the allocation that holds `start` ends, or `extent` if that comes first or is unknown.
static size_t end_of_allocation(const char *base, size_t start, size_t extent)
{
    struct allocation found;
    return allocation_find(base + start, &found)
               ? min_size(extent, (size_t)(allocation_end(found) - base))
               : extent;
}

// Chunks have the same edges on every PE, so one ends wherever any PE's allocation does.
static size_t end_of_next_chunk(const struct segment *segment, size_t extent)
{
    size_t end = end_of_allocation(segment->base, segment_extent(segment), extent);
    return segment->local_only ? end : extent - gpu_job_largest(extent - end);
}

// For after a NIC has refused the whole range. It takes several allocations at once only as a
// dma-buf, and only if their properties are the same.
static bool make_keys_by_allocation(struct segment *segment, size_t extent)
{
    size_t end = end_of_next_chunk(segment, extent);
    if (end == extent)
        return false;
    for (; make_keys(segment, end); end = end_of_next_chunk(segment, extent)) {
        if (end == extent)
            return true;
    }
    return gpu_fail("%s; the buffer spans several allocations, and without a dma-buf each needs a "
                    "chunk of its own",
                    gpu_error());
}

// The kernel's driver pins within one allocation at a time.
static bool grow_bar(struct bar *bar, size_t extent)
{
    while (bar->extent < extent)
        if (!bar_grow(bar, end_of_allocation(bar->base, bar->extent, extent)))
            return false;
    return true;
}

// Adds to gpu_error, if some PE's memory was not allocated for GPUDirect RDMA.
static void explain_refusal(const struct segment *segment, size_t extent)
{
    size_t start = segment_extent(segment);
    bool allowed = allocations_allow_gpudirect(segment->base + start, extent - start);
    if (!segment->local_only)
        gpu_agree(allowed);
}

bool gpu_view_extend(struct gpu_view *view, size_t extent)
{
    struct segment *segment = view->segment;
    assert(extent > segment_extent(segment));
    bool needs_bar = view->mode->uses_bar && !segment->local_only;
    if ((!needs_bar || gpu_agree(grow_bar(&view->bar, extent))) &&
        (make_keys(segment, extent) ||
         (segment->device && make_keys_by_allocation(segment, extent))))
        return true;
    bar_shrink(&view->bar, segment_extent(segment));
    if (segment->device)
        explain_refusal(segment, extent);
    return false;
}

bool gpu_view_may_map(int pe)
{
    return gpu_job.peer_access[pe] != PEER_ACCESS_NONE;
}

void gpu_view_note_unmapped(struct gpu_view *view, int pe)
{
    if (!view->why_slower[0])
        snprintf(view->why_slower, sizeof(view->why_slower),
                 "cannot map the GPU memory of PE %d: %.390s", pe, gpu_error());
}

bool gpu_view_accept_mappings(struct gpu_view *view)
{
    if (gpu_agree(!view->why_slower[0] || gpu_fail("%s", view->why_slower)))
        return true;
    // Kernels may hold pointers into a peer that was mapped once.
    bool accepted = view->mode->domain != DOMAIN_GPU && segment_extent(view->segment) == 0;
    snprintf(view->why_slower, sizeof(view->why_slower), "%s", accepted ? gpu_error() : "");
    return accepted;
}

// A program may register many buffers of one kind, so a cause is not repeated.
void gpu_view_report_mappings(struct gpu_view *view)
{
    if (job.pe == 0 && !job_has_failed() && view->why_slower[0] &&
        strcmp(view->why_slower, gpu_job.reported) != 0) {
        log_notice(NULL, "within a node, some traffic to %s takes the proxy, which is slower: %s",
                   view->segment->id == SEGMENT_GPU ? "the GPU heap" : "a registered buffer",
                   view->why_slower);
        memcpy(gpu_job.reported, view->why_slower, sizeof(gpu_job.reported));
    }
    view->why_slower[0] = '\0';
}
