// Checks registered buffers of cuMemCreate's memory, which may span many allocations.
#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "ferry/nvshmem_library.h"
#include "harness.h"

#define GRANULE (2 * MIB)
#define RESERVED (128 * MIB)

// As in CUmemAllocationHandleType, and one for memory from cudaMalloc.
enum kind {
    UNEXPORTABLE = 0,
    DESCRIPTOR = 1,
    FABRIC = 8,
    EITHER = DESCRIPTOR | FABRIC,
    PLAIN = 16
};

struct memory {
    enum kind kind;
    char *base;
    char *buffer; // it starts and ends inside allocations, at another place on each PE
};

static struct memory allocate(enum kind kind, size_t size, size_t step, bool gpudirect)
{
    size_t lead = GRANULE / 2 + 4096 * (size_t)me + 3;
    char *base = kind == PLAIN ? standin_allocate(lead + size) : standin_reserve(RESERVED);
    for (size_t at = 0; kind != PLAIN && at < lead + size; at += step)
        standin_map(base + at, step, kind, gpudirect);
    return (struct memory){kind, base, base + lead};
}

static void release(struct memory memory)
{
    if (memory.kind == PLAIN)
        standin_release(memory.base);
    else
        standin_unreserve(memory.base);
}

static char *mapping_of(int pe)
{
    const struct ferry_device_segment *entry = view(kernel_state()->registered, sizeof(*entry));
    return *(char **)view((const void *)(entry->mapped + pe), sizeof(char *));
}

static bool heap_maps(int pe)
{
    return *(char **)view((const void *)(kernel_state()->heap.mapped + pe), sizeof(char *));
}

static bool has_direct_atomics(void)
{
    const struct ferry_device_segment *entry = view(kernel_state()->registered, sizeof(*entry));
    return entry->flags & FERRY_SEGMENT_DIRECT_ATOMICS;
}

// Stamps lie closer together than allocations do, so a misplaced allocation shows.
static void check_mappings(char *buffer, size_t size)
{
    const size_t stamp = 64;
    const size_t stride = (size - stamp) / (2 * size / GRANULE);
    for (size_t at = 0; at <= size - stamp; at += stride)
        fill(buffer + at, stamp, (unsigned)(at + (size_t)me));
    shmem_barrier_all();
    for (int pe = 0; pe < n_pes; pe++)
        for (size_t at = 0; mapping_of(pe) && at <= size - stamp; at += stride)
            CHECK(is_filled(mapping_of(pe) + at, stamp, (unsigned)(at + (size_t)pe)));
    shmem_barrier_all();
}

// The transfers cross the end of each PE's first granule.
static void check_use(char *buffer, size_t size)
{
    check_mappings(buffer, size);
    check_symmetric(buffer + GRANULE / 2 - 20000, 30000);
    check_symmetric(buffer + size - 100, 100);
}

// Those of allocations and dma-bufs. Sockets do not count, as links are made at first use.
static int count_gpu_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char target[128] = "";
        count += readlinkat(dirfd(folder), entry->d_name, target, sizeof(target) - 1) > 0 &&
                 strstr(target, "memfd:standin-");
    }
    closedir(folder);
    return count;
}

struct census {
    long objects;
    int descriptors;
};

static struct census take_census(void)
{
    shmem_barrier_all();
    return (struct census){standin_live_objects(), count_gpu_descriptors()};
}

static void check_no_leak(struct census before)
{
    struct census after = take_census();
    CHECK_EQUAL(after.objects, before.objects);
    CHECK_EQUAL(after.descriptors, before.descriptors);
}

// Returns the messages, of which only a notice has the word "slower".
static const char *register_and_say(char *buffer, size_t size, shmemx_buffer_t *handle)
{
    capture_messages();
    int result = shmemx_buffer_register_symmetric(buffer, size, handle);
    const char *messages = captured_messages();
    if (result != 0)
        fputs(messages, stderr);
    CHECK_EQUAL(result, 0);
    return messages;
}

static void check_shared(enum kind kind, size_t size, size_t step)
{
    struct memory memory = allocate(kind, size, step, true);
    shmemx_buffer_t handle;
    CHECK(!strstr(register_and_say(memory.buffer, size, &handle), "slower"));
    for (int pe = 0; pe < n_pes; pe++)
        CHECK_EQUAL(mapping_of(pe) != NULL, heap_maps(pe));
    CHECK_EQUAL(has_direct_atomics(),
                strcmp(expected_mode(), "mapped") == 0 || strcmp(expected_mode(), "pinned") == 0);
    check_use(memory.buffer, size);
    CHECK_EQUAL(shmemx_buffer_unregister(handle), 0);
    release(memory);
}

// The table of peers that kernels read is made at first use and then kept.
static struct census warm_up(void)
{
    check_shared(PLAIN, 2 * GRANULE, 0);
    return take_census();
}

CASE(virtual_buffers)
{
    struct census before = warm_up();
    check_shared(DESCRIPTOR, GRANULE, 4 * GRANULE);
    // One PE needs three rounds of messages, and the others fewer.
    check_shared(DESCRIPTOR, 40 * GRANULE, GRANULE * (1 + (size_t)me));
    const enum kind kinds[] = {PLAIN, DESCRIPTOR, FABRIC, EITHER};
    for (size_t turn = 0; turn < COUNT(kinds); turn++)
        check_shared(kinds[((size_t)me + turn) % COUNT(kinds)], 17 * GRANULE, GRANULE);
    check_no_leak(before);
}

CASE(virtual_overlapping)
{
    struct memory memory = allocate(DESCRIPTOR, 4 * GRANULE, GRANULE, true);
    shmemx_buffer_t first, second;
    register_and_say(memory.buffer, 2 * GRANULE, &first);
    register_and_say(memory.buffer + GRANULE, 3 * GRANULE, &second);
    check_use(memory.buffer, 2 * GRANULE);
    CHECK_EQUAL(shmemx_buffer_unregister(first), 0);
    check_symmetric(memory.buffer + 3 * GRANULE / 2 - 20000, 30000);
    CHECK_EQUAL(shmemx_buffer_unregister(second), 0);
    release(memory);
}

// Only the last PE's last allocation, which is in its second message, is different.
static struct memory allocate_with_flaw(size_t size, enum kind kind, bool gpudirect)
{
    struct memory memory = allocate(DESCRIPTOR, size, GRANULE, true);
    if (me == n_pes - 1) {
        standin_unmap(memory.base + size);
        standin_map(memory.base + size, GRANULE, kind, gpudirect);
    }
    return memory;
}

// GDRCopy or the copier takes over, with one notice.
CASE(unexportable)
{
    const size_t size = 17 * GRANULE;
    struct census before = warm_up();
    for (int round = 0; round < 2; round++) {
        struct memory memory = allocate_with_flaw(size, UNEXPORTABLE, true);
        shmemx_buffer_t handle;
        const char *notice = strstr(register_and_say(memory.buffer, size, &handle), "slower");
        CHECK_EQUAL(notice != NULL, me == 0 && round == 0);
        CHECK(!notice || (strstr(notice, "POSIX_FILE_DESCRIPTOR, or in PyTorch set") &&
                          !strstr(notice + 1, "slower")));
        for (int pe = 0; pe < n_pes; pe++)
            CHECK_EQUAL(mapping_of(pe) != NULL, pe == me || pe != n_pes - 1);
        CHECK(!has_direct_atomics());
        check_use(memory.buffer, size);
        CHECK_EQUAL(shmemx_buffer_unregister(handle), 0);
        release(memory);
        // GDRCopy stays open, once a buffer has needed it.
        before.objects += round == 0 && strcmp(expected_mode(), "mapped") == 0;
        check_no_leak(before);
    }
}

static void check_flaw_refused(enum kind kind, bool gpudirect, const char *cause)
{
    struct memory memory = allocate_with_flaw(17 * GRANULE, kind, gpudirect);
    int descriptors = count_gpu_descriptors();
    refuse_symmetric(memory.buffer, 17 * GRANULE, cause);
    CHECK_EQUAL(count_gpu_descriptors(), descriptors);
    release(memory);
}

CASE(unexportable_without_gdrcopy)
{
    check_flaw_refused(UNEXPORTABLE, true, "TORCH_CUDA_EXPANDABLE_SEGMENTS_IPC=1; ");
}

CASE(unpinnable)
{
    check_flaw_refused(DESCRIPTOR, false, "give cuMemCreate allocFlags.gpuDirectRDMACapable");
}

// No one dma-buf can hold these.
CASE(unlike_allocations)
{
    const size_t size = 17 * GRANULE;
    struct memory memory = allocate_with_flaw(size, EITHER, true);
    shmemx_buffer_t handle;
    register_and_say(memory.buffer, size, &handle);
    check_use(memory.buffer, size);
    check_symmetric(memory.buffer + size - GRANULE, GRANULE);
    CHECK_EQUAL(shmemx_buffer_unregister(handle), 0);
    release(memory);
}

static void refuse_nvshmem(void *address, size_t size, const char *cause)
{
    long objects = standin_live_objects();
    capture_messages();
    int result = ferry_nvshmem_buffer_register(address, size);
    CHECK(strstr(captured_messages(), cause) && result == NVSHMEMX_ERROR_INVALID_VALUE);
    CHECK_EQUAL(standin_live_objects(), objects);
}

// The NIC reads and writes the local side in place, across allocations.
CASE(virtual_local)
{
    char *dest = shmemg_malloc(MIB);
    struct memory memory = allocate(UNEXPORTABLE, 2 * GRANULE, GRANULE, true);
    CHECK_EQUAL(ferry_nvshmem_buffer_register(memory.buffer, 2 * GRANULE), NVSHMEMX_SUCCESS);
    CHECK_EQUAL(send_around(dest, memory.base + GRANULE - 3000, 5000), 0);
    CHECK_EQUAL(ferry_nvshmem_buffer_unregister(memory.buffer), NVSHMEMX_SUCCESS);
    refuse_nvshmem(memory.base + RESERVED / 2, 4096, "cannot pin 4096 bytes");
    release(memory);

    memory = allocate(DESCRIPTOR, GRANULE, GRANULE, false);
    refuse_nvshmem(memory.buffer, GRANULE, "gpuDirectRDMACapable");
    release(memory);
}

// The driver calls this host memory whether or not the CPU may touch it.
CASE(virtual_host)
{
    char *dest = shmemg_malloc(MIB);
    static char host_dest[5000];
    char *base = standin_reserve(RESERVED);
    for (size_t i = 0; i < 4; i++)
        standin_map_host(base + i * GRANULE, GRANULE, i != 1, i != 3);
    char *gpu_only = base + GRANULE, *cpu_only = base + 3 * GRANULE;
    send_around(dest, gpu_only, 5000);
    send_around(host_dest, gpu_only, 5000);
    refuse_symmetric(gpu_only, 5000, "give the CPU access with cuMemSetAccess");
    refuse_nvshmem(gpu_only, 5000, "give the CPU access with cuMemSetAccess");
    refuse_symmetric(cpu_only, 5000, "neither device nor pinned");
    refuse_symmetric(base, 3 * GRANULE, "past the end");

    shmemx_buffer_t handle;
    register_and_say(base, GRANULE, &handle);
    check_symmetric(base, 5000);
    CHECK_EQUAL(shmemx_buffer_unregister(handle), 0);
    standin_unreserve(base);
}

// The first and last bytes of these buffers are sound.
CASE(virtual_changed)
{
    struct memory memory = allocate(DESCRIPTOR, 2 * GRANULE, GRANULE, true);
    shmemx_buffer_t handle;
    register_and_say(memory.buffer, 2 * GRANULE, &handle);
    standin_unmap(memory.base + GRANULE);
    refuse_symmetric(memory.buffer, 2 * GRANULE, "past the end");
    standin_map(memory.base + GRANULE, GRANULE, DESCRIPTOR, true);
    refuse_symmetric(memory.buffer, 2 * GRANULE, "was freed while it was registered");
    CHECK_EQUAL(shmemx_buffer_unregister(handle), 0);
    release(memory);
}

// Returns whether registration got as far as that call.
static bool register_with_failure(char *buffer, size_t size, const char *function, int nth)
{
    shmemx_buffer_t handle;
    standin_fail(function, me == n_pes - 1 ? nth : 0);
    capture_messages();
    bool registered = shmemx_buffer_register_symmetric(buffer, size, &handle) == 0;
    const char *messages = captured_messages();
    bool hit = standin_failed();
    standin_fail(NULL, 0);
    CHECK(on_any_pe(!registered) == !registered);
    CHECK(registered || strstr(messages, "failed"));
    if (registered) {
        // A cause that comes twice in a row has one notice.
        bool is_new = nth == 1 && on_any_pe(!has_direct_atomics());
        CHECK(!is_new || on_any_pe(strstr(messages, "slower") != NULL));
        check_use(buffer, size);
        CHECK_EQUAL(shmemx_buffer_unregister(handle), 0);
    }
    return on_any_pe(hit);
}

// Each call that sharing makes fails in turn, on the last PE.
CASE(virtual_failures)
{
    static const char *const functions[] = {"cuMemGetAddressRange",
                                            "cuMemRetainAllocationHandle",
                                            "cuMemGetAllocationPropertiesFromHandle",
                                            "cuMemExportToShareableHandle",
                                            "cuMemGetAllocationGranularity",
                                            "cuMemAddressReserve",
                                            "cuMemImportFromShareableHandle",
                                            "cuMemMap",
                                            "cuMemSetAccess",
                                            "cuMemRelease"};
    const size_t size = 2 * GRANULE;
    warm_up();
    struct memory memory = allocate(DESCRIPTOR, size, GRANULE, true);
    // This opens GDRCopy, where there is one.
    register_with_failure(memory.buffer, size, "cuMemMap", 1);
    struct census before = take_census();
    for (size_t i = 0; i < COUNT(functions); i++) {
        int nth = 1;
        for (; register_with_failure(memory.buffer, size, functions[i], nth); nth++)
            check_no_leak(before);
        CHECK(nth > 1);
    }
    release(memory);
}
