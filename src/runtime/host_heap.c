// The host heap: shared memory whose address space is reserved at once, and which grows into it.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/log.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "heap/shared.h"
#include "runtime/heap.h"
#include "runtime/symmetric.h"

struct heap host_heap;
static int descriptor;

static bool grow(struct heap *heap, size_t extent, struct net_reason *why)
{
    bool resized = shared_resize(descriptor, extent);
    if (!resized)
        snprintf(why->text, sizeof(why->text), "shared memory cannot grow: %s; see `ulimit -f`",
                 strerror(errno));
    return symmetric_agree(resized, why) && symmetric_extend(heap->segment, extent, NULL, why);
}

static void zero(void *dest, size_t length)
{
    memset(dest, 0, length);
}

static void copy(void *dest, const void *source, size_t length)
{
    memcpy(dest, source, length);
}

// This PE's share of its machine's memory, or of its address space if that is limited.
static size_t own_share(void)
{
    struct sysinfo machine = {0};
    sysinfo(&machine);
    size_t share =
        (machine.totalram + machine.totalswap) * machine.mem_unit / (size_t)job.machine_pes;
    struct rlimit space;
    if (getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY)
        share = min_size(share, space.rlim_cur / 4 / (size_t)job.n_local);
    return share;
}

size_t host_memory_share(void)
{
    size_t least = own_share();
    size_t *shares = must_allocate((size_t)job.n_pes, sizeof(*shares));
    boot_allgather(&least, sizeof(least), shares);
    for (int pe = 0; pe < job.n_pes; pe++)
        least = min_size(least, shares[pe]);
    free(shares);
    return least;
}

void host_heap_start(void)
{
    static const struct heap_backing backing = {grow, zero, copy};
    // The largest page in use anywhere, so that machines with different ones agree.
    const size_t granule = (size_t)64 << 10;
    bool fixed = settings.host_heap_size != 0;
    size_t limit = fixed
                       ? round_up(min_size(settings.host_heap_size, SIZE_MAX / 2), ALLOCATOR_GRAIN)
                       : host_memory_share() / granule * granule;
    descriptor = shared_create("ferry-heap", 0);
    host_heap =
        (struct heap){.name = "host heap",
                      .variable = "SHMEM_SYMMETRIC_SIZE",
                      .backing = &backing,
                      .segment = segment_create(SEGMENT_HOST, shared_map(descriptor, limit)),
                      .limit = limit,
                      .granule = granule,
                      .alignment = SHARED_ALIGNMENT,
                      .fixed = fixed,
                      .seamless = true,
                      .born_zeroed = true};
    heap_open(&host_heap);
    symmetric_map_peers(host_heap.segment, descriptor, limit);
}

void host_heap_stop(void)
{
    char *base = host_heap.segment->base;
    heap_close(&host_heap);
    symmetric_unmap_peers(host_heap.segment, host_heap.limit);
    segment_destroy(host_heap.segment);
    shared_unmap(base, host_heap.limit);
    close(descriptor);
}
