#include "heap/shared.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/failure.h"

#define LEAST_ALIGNMENT ((size_t)2 << 20) // a huge page
#define MOST_ALIGNMENT ((size_t)1 << 30)

size_t shared_alignment(size_t reserve)
{
    size_t alignment = LEAST_ALIGNMENT;
    while (alignment < MOST_ALIGNMENT && 2 * alignment <= reserve)
        alignment *= 2;
    return alignment;
}

static void *cannot_map(size_t reserve)
{
    job_fail(STATUS_NO_MEMORY, NULL,
             "cannot map %zu bytes of address space: %s; raise `ulimit -v`, or set a smaller "
             "SHMEM_SYMMETRIC_SIZE",
             reserve, strerror(errno));
    return NULL;
}

void *shared_map_aligned_at(int descriptor, size_t reserve, size_t offset)
{
    if (descriptor < 0)
        return NULL;
    size_t alignment = shared_alignment(reserve);
    reserve = round_up(reserve, (size_t)getpagesize());
    char *space = mmap(NULL, reserve + alignment, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (space == MAP_FAILED)
        return cannot_map(reserve);
    size_t lead = round_up((uintptr_t)space + offset, alignment) - ((uintptr_t)space + offset);
    char *base = mmap(space + lead, reserve, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_FIXED | MAP_NORESERVE, descriptor, 0);
    if (base == MAP_FAILED) {
        cannot_map(reserve);
        munmap(space, reserve + alignment);
        return NULL;
    }
    if (lead)
        munmap(space, lead);
    munmap(base + reserve, alignment - lead);
    // A core dump would touch, and so allocate, every page.
    madvise(base, reserve, MADV_DONTDUMP);
    return base;
}

void *shared_map(int descriptor, size_t reserve)
{
    return shared_map_aligned_at(descriptor, reserve, 0);
}

void shared_unmap(void *base, size_t reserve)
{
    if (base)
        munmap(base, reserve);
}
