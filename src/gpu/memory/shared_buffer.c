#include "gpu/memory/shared_buffer.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "driver/gpu.h"
#include "gpu/job.h"
#include "gpu/memory/peer_buffers.h"
#include "gpu/runtime.h"

static bool map_peers(struct shared_buffer *buffer, size_t size)
{
    buffer->peers = peer_buffers_map(buffer->view, size);
    return gpu_view_accept_mappings(buffer->view);
}

static bool open_in(struct shared_buffer *buffer, uint32_t id, void *address, size_t size,
                    const struct gpu_mode *mode)
{
    if (!gpu_mode_start(mode))
        return false;
    buffer->view = gpu_view_create(segment_create(id, address), mode);
    if (gpu_view_of(gpu_heap.segment)->peers[job.pe])
        buffer->view->peers[job.pe] = address;
    if (!mode->device && settings.direct)
        buffer->view->segment->mapped[job.pe] = address;
    if ((!mode->device || map_peers(buffer, size)) && gpu_view_extend(buffer->view, size)) {
        log_debug("symmetric buffer at %p: mode %s", address, mode->name);
        return true;
    }
    shared_buffer_close(buffer);
    return false;
}

// Mode mapped has no other way to a PE, and a buffer is mapped only where the heap is.
static bool check_heap_maps_all(void)
{
    for (int pe = 0; pe < job.n_pes; pe++)
        if (!gpu_view_of(gpu_heap.segment)->peers[pe])
            return gpu_fail("the GPU heap of PE %d is not mapped", pe);
    return true;
}

static bool open_in_best(struct shared_buffer *buffer, uint32_t id, void *address, size_t size)
{
    const struct gpu_mode *mapped = &gpu_modes[MODE_MAPPED];
    const struct gpu_mode *gdrcopy = &gpu_modes[MODE_GDRCOPY];
    bool fits_mapped = gpu_mode_fits_job(mapped) && gpu_agree(check_heap_maps_all());
    if (fits_mapped && open_in(buffer, id, address, size, mapped))
        return true;
    char not_mapped[GPU_ERROR_BYTES];
    snprintf(not_mapped, sizeof(not_mapped), "%s", gpu_error());
    if (!gpu_mode_fits_job(gdrcopy) || !open_in(buffer, id, address, size, gdrcopy))
        return gpu_fail("not every PE can reach this device memory (%.230s; %.130s); "
                        "FERRY_GPU_HEAP=staged works with any",
                        not_mapped, gpu_error());
    // A heap that has fallen back too has had its notice.
    if (fits_mapped && gpu_view_of(gpu_heap.segment)->mode != gdrcopy)
        memcpy(buffer->view->why_slower, not_mapped, sizeof(not_mapped));
    return true;
}

bool shared_buffer_open(struct shared_buffer *buffer, uint32_t id, void *address, size_t size,
                        bool device, const struct gpu_mode *required)
{
    const struct gpu_mode *heap_mode = gpu_view_of(gpu_heap.segment)->mode;
    if (!device)
        required = &gpu_modes[MODE_PINNED];
    // Once the NIC reads some device memory in place, it has to reach every target of that data.
    else if ((heap_mode->device && !heap_mode->relayed) || heap_mode == &gpu_modes[MODE_STAGED])
        required = heap_mode;
    bool opened = required ? open_in(buffer, id, address, size, required)
                           : open_in_best(buffer, id, address, size);
    if (opened)
        gpu_view_report_mappings(buffer->view);
    return opened;
}

void shared_buffer_close(struct shared_buffer *buffer)
{
    peer_buffers_unmap(buffer->peers);
    if (buffer->view)
        gpu_view_destroy(buffer->view);
    *buffer = (struct shared_buffer){0};
}
