// Checks the GPU heap's blocks, growth and limits.
#include <string.h>

#include "harness.h"

static void check_ends_reachable(char *block, size_t size)
{
    shmem_char_p(block, (char)(me + 1), right);
    shmem_char_p(block + size - 1, (char)(me + 2), right);
    shmem_barrier_all();
    CHECK_EQUAL(*(char *)view(block, 1), left + 1);
    CHECK_EQUAL(*(char *)view(block + size - 1, 1), left + 2);
    const struct ferry_device_segment *heap = &kernel_state()->heap;
    CHECK(block + size <= heap->start + heap->extent);
    // One CUDA copy can take the whole block.
    CHECK(standin_view(block, size));
}

static bool is_zero(const char *block, size_t size)
{
    const char *bytes = view(block, size);
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

CASE(growth)
{
    CHECK(!shmemg_malloc(0) && !shmemg_calloc(0, 1) && !shmemg_align(64, 0));
    shmemg_free(NULL);
    char *first = shmemg_calloc(1000, 1);
    CHECK(is_zero(first, 1000));
    fill(first, 1000, 7);
    for (size_t size = MIB + 1; size < 12 * MIB; size *= 3)
        check_ends_reachable(shmemg_malloc(size), size);
    CHECK(is_filled(first, 1000, 7));
    shmemg_free(first);
    CHECK(shmemg_calloc(10, 100) == first && is_zero(first, 1000));

    char *aligned = shmemg_align(8 * MIB, 5);
    CHECK_EQUAL((uintptr_t)aligned % (8 * MIB), 0);
    check_ends_reachable(aligned, 5);
    CHECK_EQUAL((uintptr_t)shmemg_malloc(1) % 256, 0);
    CHECK(!shmemg_malloc(SIZE_MAX) && !shmemg_calloc(SIZE_MAX / 2, 4));
}

// One block at a time, each larger than the last, needs no more than twice the room of the largest.
CASE(ramp)
{
    const size_t largest = 24 * MIB;
    size_t extent = kernel_state()->heap.extent;
    for (size_t size = 2 * MIB; size <= largest; size += 2 * MIB) {
        char *block = shmemg_malloc(size);
        check_ends_reachable(block, size);
        shmemg_free(block);
    }
    CHECK(kernel_state()->heap.extent <= extent + 2 * largest);
}

// The last PE cannot pin two free steps of a pinned heap as one. Each stays of use by itself.
CASE(failed_join)
{
    size_t extent = kernel_state()->heap.extent;
    char *first = shmemg_malloc(4 * MIB), *second = shmemg_malloc(4 * MIB);
    shmemg_free(first);
    shmemg_free(second);
    standin_fail("cuMemHostRegister", me == n_pes - 1 ? 2 : 0);
    CHECK(!shmemg_malloc(8 * MIB));
    first = shmemg_malloc(4 * MIB), second = shmemg_malloc(4 * MIB);
    check_ends_reachable(first, 4 * MIB);
    check_ends_reachable(second, 4 * MIB);
    shmemg_free(first);
    shmemg_free(second);
    check_ends_reachable(shmemg_malloc(8 * MIB), 8 * MIB);
    CHECK_EQUAL(kernel_state()->heap.extent, extent + 8 * MIB);
}

// Only the last PE is short of memory or of BAR space, and the heap goes on working.
CASE(exhaustion)
{
    void *ballast = me == n_pes - 1 ? standin_allocate(40 * MIB) : NULL;
    CHECK(!shmemg_malloc(30 * MIB));
    check_ends_reachable(shmemg_malloc(3 * MIB), 3 * MIB);
    if (ballast)
        standin_release(ballast);
}

// SHMEM_DEVICE_SYMMETRIC_SIZE is 3 MiB, which is no multiple of the granularity.
CASE(fixed)
{
    CHECK(!shmemg_malloc(3 * MIB + 1));
    char *all = shmemg_align(2 * MIB, 3 * MIB);
    check_ends_reachable(all, 3 * MIB);
    CHECK(!shmemg_malloc(1));
    // The library's own blocks lie below, and take nothing from the size or the alignment.
    CHECK(all > kernel_state()->heap.base && all == kernel_state()->heap.start);
    CHECK(shmem_addr_accessible(all, me) && !shmem_addr_accessible(all - 1, me));
    CHECK_EQUAL((uintptr_t)all % (2 * MIB), 0);
}

// A failure at any step of growth gives NULL on every PE, and spoils nothing.
CASE(growth_failures)
{
    static const char *const steps[] = {"cuMemCreate",
                                        "cuMemMap",
                                        "cuMemSetAccess",
                                        "cuMemExportToShareableHandle",
                                        "cuMemImportFromShareableHandle",
                                        "gdr_pin_buffer",
                                        "gdr_map"};
    const size_t size = 9 * MIB;
    for (size_t i = 0; i < COUNT(steps); i++) {
        long before = standin_live_objects();
        standin_fail(steps[i], me == n_pes - 1);
        CHECK(!shmemg_malloc(size));
        CHECK(me != n_pes - 1 || standin_failed());
        CHECK_EQUAL(standin_live_objects(), before);
    }
    check_ends_reachable(shmemg_malloc(size), size);
}
