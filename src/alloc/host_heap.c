// The host heap: shared memory whose address space is reserved at once, and which grows into it.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "alloc/heap.h"
#include "alloc/symmetric.h"
#include "base/log.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "heap/shared.h"

// How much is cleared or copied between two searches for a hole (pages never touched), with
// SEEK_DATA. SEEK_HOLE could scan the whole heap.
#define STRETCH_BYTES ((size_t)256 << 10)

struct heap host_heap;
static int descriptor;

static bool grow(struct heap *heap, size_t extent, struct net_reason *why)
{
    bool resized =
        shared_resize(descriptor, extent) ||
        net_refuse(why, "shared memory cannot grow: %s; see `ulimit -f`", strerror(errno));
    return symmetric_agree(resized, why) && symmetric_extend(heap->segment, extent, NULL, why);
}

// Reading or writing a page that was never touched, or has been released, would allocate it. This
// counts such bytes at the start of a range; they are zero. A short range is not worth the call.
static size_t leading_hole(const char *start, size_t length)
{
    if (length < STRETCH_BYTES)
        return 0;
    off_t offset = start - host_heap.segment->base;
    off_t data = lseek(descriptor, offset, SEEK_DATA);
    if (data < 0)
        return errno == ENXIO ? length : 0;
    return min_size((size_t)(data - offset), length);
}

// The next piece to clear or copy. It ends on a page's edge, or touching it would allocate the
// first page of the next piece.
static size_t leading_stretch(const char *start, size_t length)
{
    return min_size(length, STRETCH_BYTES - (uintptr_t)start % STRETCH_BYTES);
}

static void zero(void *dest, size_t length)
{
    for (char *at = dest, *end = at + length; at < end;) {
        at += leading_hole(at, (size_t)(end - at));
        size_t stretch = leading_stretch(at, (size_t)(end - at));
        memset(at, 0, stretch);
        at += stretch;
    }
}

static void copy(void *dest, const void *source, size_t length)
{
    for (size_t done = 0; done < length;) {
        size_t hole = leading_hole((const char *)source + done, length - done);
        zero((char *)dest + done, hole);
        done += hole;
        size_t stretch = leading_stretch((const char *)source + done, length - done);
        memcpy((char *)dest + done, (const char *)source + done, stretch);
        done += stretch;
    }
}

// Only for a transport that pins nothing: a NIC would go on writing to the pages that it
// registered. Other libraries that cache registrations intercept madvise, and the kernel refuses it
// for memory that the program has locked.
static void release(size_t offset, size_t length)
{
    size_t page = (size_t)getpagesize();
    size_t start = round_up(offset, page);
    if (net.abilities.follows_pages)
        madvise(host_heap.segment->base + start, (offset + length - start) / page * page,
                MADV_REMOVE);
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
    size_t *shares = boot_gather(&least, sizeof(least));
    for (int pe = 0; pe < job.n_pes; pe++)
        least = min_size(least, shares[pe]);
    free(shares);
    return least;
}

void host_heap_start(void)
{
    static const struct heap_backing backing = {grow, zero, copy, release};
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
                      .alignment = shared_alignment(limit),
                      .fixed = fixed,
                      .starts_zeroed = true};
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
    if (descriptor >= 0)
        close(descriptor);
}
