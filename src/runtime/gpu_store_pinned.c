// The GPU heap in shared host memory, which each PE of the node pins for its own GPU.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "boot/boot.h"
#include "gpu/gpu.h"
#include "heap/shared.h"
#include "runtime/gpu_job.h"
#include "runtime/gpu_store.h"
#include "runtime/symmetric.h"

// The largest page in use anywhere, so that machines with different ones agree.
#define GRANULE ((size_t)64 << 10)

// A range is unpinned by the address that it was pinned with.
struct pin {
    char *start;
    struct pin *earlier;
};

static struct gpu_space *space;
static int descriptor;
static size_t reserve;
static struct pin *latest_pin;

static bool pin(char *start, size_t size)
{
    if (!gpu.driver->pin(start, size))
        return gpu_fail("cannot pin %zu bytes of host memory: %s", size, gpu_error());
    struct pin *record = must_allocate(1, sizeof(*record));
    *record = (struct pin){start, latest_pin};
    latest_pin = record;
    return true;
}

static void unpin_back_to(const struct pin *kept)
{
    while (latest_pin != kept) {
        struct pin *record = latest_pin;
        latest_pin = record->earlier;
        gpu.driver->unpin(record->start);
        free(record);
    }
}

static bool pin_node(size_t from, size_t to)
{
    for (int i = 0; i < job.n_local; i++) {
        int pe = job.local_pes[i];
        char *copy = pe == job.pe ? space->segment->base : space->peers[pe];
        if (copy && !pin(copy + from, to - from))
            return false;
    }
    return true;
}

static bool resize(size_t size)
{
    return shared_resize(descriptor, size) ||
           gpu_fail("cannot grow shared memory to %zu bytes: %s", size, strerror(errno));
}

static bool grow(size_t extent)
{
    size_t old = segment_extent(space->segment);
    const struct pin *kept = latest_pin;
    if (gpu_agree(resize(extent)) && gpu_agree(pin_node(old, extent)) &&
        gpu_space_extend(space, extent))
        return true;
    unpin_back_to(kept);
    shared_resize(descriptor, old);
    return false;
}

static bool open_store(struct heap *heap, const struct gpu_row *row)
{
    reserve = gpu_heap_limit(host_memory_share(), GRANULE);
    descriptor = shared_create("ferry-gpu-heap", 0);
    space = gpu_space_create(segment_create(SEGMENT_GPU, shared_map(descriptor, reserve)), row);
    symmetric_map_peers(space->segment, descriptor, reserve);
    for (int i = 0; i < job.n_local; i++)
        space->peers[job.local_pes[i]] = space->segment->mapped[job.local_pes[i]];

    heap->segment = space->segment;
    heap->limit = reserve;
    heap->born_zeroed = true;
    heap->granule = GRANULE;
    heap->alignment = SHARED_ALIGNMENT;
    // A CUDA copy cannot span two ranges that were pinned apart.
    heap->seamless = false;
    return true;
}

static void close_store(void)
{
    char *base = space->segment->base;
    unpin_back_to(NULL);
    symmetric_unmap_peers(space->segment, reserve);
    gpu_space_destroy(space);
    shared_unmap(base, reserve);
    close(descriptor);
    space = NULL;
}

const struct gpu_store pinned_store = {open_store, grow, close_store};
