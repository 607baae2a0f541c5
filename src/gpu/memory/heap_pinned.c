// The GPU heap in shared host memory. Each PE pins its own heap and those of its node
// peers for its own GPU.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "alloc/symmetric.h"
#include "base/failure.h"
#include "base/log.h"
#include "boot/boot.h"
#include "driver/gpu.h"
#include "gpu/job.h"
#include "gpu/memory/heap_memory.h"
#include "heap/shared.h"

// The largest page in use anywhere, so that machines with different ones agree.
#define GRANULE ((size_t)64 << 10)

// A range that is pinned as a whole, in the heap of each PE of the node. CUDA unpins it by its
// start.
struct step {
    size_t start;
    size_t end;
    struct step *earlier;
    bool is_lost; // it could not be pinned again, which has failed the job
};

static struct gpu_view *view;
static int descriptor;
static size_t reserve;
static struct step *last_step;

// Where this PE sees the heap of the PE with this local rank, or NULL.
static char *copy_on_node(int index)
{
    int pe = job.local_pes[index];
    return pe == job.pe ? view->segment->base : view->peers[pe];
}

static void unpin_copies(size_t start, int count)
{
    for (int i = 0; i < count; i++)
        if (copy_on_node(i))
            gpu.driver->unpin(copy_on_node(i) + start);
}

// Pins all copies or none.
static bool pin_copies(size_t start, size_t end)
{
    for (int i = 0; i < job.n_local; i++) {
        if (copy_on_node(i) && !gpu.driver->pin(copy_on_node(i) + start, end - start)) {
            gpu_fail("cannot pin %zu bytes of host memory: %s", end - start, gpu_error());
            unpin_copies(start, i);
            return false;
        }
    }
    return true;
}

// Collective: on every PE or on none.
static bool pin_everywhere(size_t start, size_t end)
{
    bool pinned = pin_copies(start, end);
    if (gpu_agree(pinned))
        return true;
    unpin_copies(start, pinned ? job.n_local : 0);
    return false;
}

static void forget_step(struct step **link)
{
    struct step *step = *link;
    *link = step->earlier;
    free(step);
}

// Pins the free ranges from `start` to `end` again as one. The pages stay where they are, so the
// network's registrations of them remain valid.
static bool join(size_t start, size_t end)
{
    struct step *last = last_step;
    while (last->end != end)
        last = last->earlier;
    for (const struct step *step = last; step && step->start >= start; step = step->earlier)
        unpin_copies(step->start, job.n_local);
    if (pin_everywhere(start, end)) {
        for (last->start = start; last->earlier && last->earlier->start >= start;)
            forget_step(&last->earlier);
        return true;
    }
    for (struct step *step = last; step && step->start >= start; step = step->earlier)
        if ((step->is_lost = !pin_copies(step->start, step->end)))
            job_fail(STATUS_SYSTEM, NULL, "a free part of the GPU heap is lost: %s", gpu_error());
    return false;
}

static bool resize(size_t size)
{
    return shared_resize(descriptor, size) ||
           gpu_fail("cannot grow shared memory to %zu bytes: %s", size, strerror(errno));
}

static bool grow(size_t extent)
{
    size_t old = segment_extent(view->segment);
    bool pinned = gpu_agree(resize(extent)) && pin_everywhere(old, extent);
    if (pinned && gpu_view_extend(view, extent)) {
        struct step *step = must_allocate(1, sizeof(*step));
        *step = (struct step){old, extent, .earlier = last_step};
        last_step = step;
        return true;
    }
    unpin_copies(old, pinned ? job.n_local : 0);
    shared_resize(descriptor, old);
    return false;
}

static bool open_memory(struct heap *heap, const struct gpu_mode *mode)
{
    size_t room = gpu_heap_limit(host_memory_share(), GRANULE);
    heap->origin = round_up(heap->origin, GRANULE);
    reserve = heap->origin + room;
    descriptor = shared_create("ferry-gpu-heap", 0);
    char *base = shared_map_aligned_at(descriptor, reserve, heap->origin);
    view = gpu_view_create(segment_create(SEGMENT_GPU, base), mode);
    symmetric_map_peers(view->segment, descriptor, reserve);
    for (int i = 0; i < job.n_local; i++)
        view->peers[job.local_pes[i]] = view->segment->mapped[job.local_pes[i]];

    heap->segment = view->segment;
    heap->limit = reserve;
    heap->starts_zeroed = true;
    heap->granule = GRANULE;
    heap->alignment = shared_alignment(room);
    // A CUDA copy cannot span two ranges that were pinned apart.
    heap->join = join;
    return base && grow(heap->origin);
}

static void close_memory(void)
{
    char *base = view->segment->base;
    for (; last_step; forget_step(&last_step))
        unpin_copies(last_step->start, last_step->is_lost ? 0 : job.n_local);
    symmetric_unmap_peers(view->segment, reserve);
    gpu_view_destroy(view);
    shared_unmap(base, reserve);
    close(descriptor);
    view = NULL;
}

const struct gpu_heap_memory gpu_heap_pinned = {open_memory, grow, close_memory};
