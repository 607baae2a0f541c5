#include "gpu/memory/buffers.h"

#include <assert.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "boot/boot.h"
#include "coll/coll.h"
#include "driver/allocations.h"
#include "driver/gpu.h"
#include "gpu/job.h"
#include "gpu/kernels/staging.h"
#include "gpu/kernels/state.h"
#include "gpu/memory/shared_buffer.h"
#include "gpu/runtime.h"
#include "gpu/streams/stream.h"
#include "proxy/access.h"
#include "proxy/engine.h"

// The widest element. A word that is aligned on one PE has to be aligned on all.
#define COMMON_ALIGNMENT 16
// An odd number, for digests.
#define DIGEST_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

_Static_assert(SEGMENT_FIRST_REGISTERED + 2 * GPU_MAX_BUFFERS <= GPU_STAGING_SEGMENT,
               "symmetric ids grow from the bottom and local ones from the top");

struct buffer {
    uint64_t count; // of registrations; 0 while the slot is free
    uint64_t handle;
    char *address;
    size_t size;
    bool symmetric;
    struct gpu_allocation allocation;
    struct shared_buffer shared; // has no view if the buffer needs no segment of its own
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer buffers[GPU_MAX_BUFFERS];
static uint64_t last_handle;

static uint32_t slot_of(const struct buffer *buffer)
{
    return (uint32_t)(buffer - buffers);
}

static bool overlaps(const struct buffer *buffer, const char *start, size_t size)
{
    return size && (uintptr_t)start < (uintptr_t)buffer->address + buffer->size &&
           (uintptr_t)buffer->address < (uintptr_t)start + size;
}

static bool is_in_heap(const struct buffer *buffer)
{
    return segment_holds(gpu_heap.segment,
                         (uintptr_t)buffer->address - (uintptr_t)gpu_heap.segment->base,
                         buffer->size);
}

static bool is_device_memory(const struct buffer *buffer)
{
    return buffer->allocation.kind == GPU_MEMORY_DEVICE && !gpu.device.is_executor;
}

// A buffer may be several allocations side by side. Returns whether the rest are of the first
// one's kind and leave no gap, and makes the id a digest of them all.
static bool inspect_rest(struct buffer *buffer)
{
    struct gpu_allocation *all = &buffer->allocation;
    const char *end = buffer->address + buffer->size;
    struct allocation each;
    for (const char *at = buffer->address;
         !gpu.device.is_executor && allocation_find(at, &each) && allocation_end(each) < end;) {
        at = allocation_end(each);
        struct gpu_allocation next = gpu.driver->inspect(at);
        if (next.kind != all->kind || next.foreign)
            return false;
        all->id = all->id * DIGEST_MULTIPLIER + next.id;
    }
    return gpu.driver->inspect(end - 1).kind == all->kind;
}

static bool check_memory(struct buffer *wanted)
{
    void *address = wanted->address;
    if (!address || !wanted->size)
        return gpu_fail(address ? "the size is 0" : "the address is NULL");
    wanted->allocation = gpu.driver->inspect(address);
    enum gpu_memory_kind kind = wanted->allocation.kind;
    if (kind == GPU_MEMORY_UNKNOWN)
        return gpu_fail("%p is neither device nor pinned memory; it may have been freed", address);
    if (kind == GPU_MEMORY_MANAGED)
        return gpu_fail("%p is managed memory, which can move; use cudaMalloc", address);
    if (kind == GPU_MEMORY_NO_CPU_ACCESS)
        return gpu_fail("%p is host memory that only the GPU can use; give the CPU access with "
                        "cuMemSetAccess",
                        address);
    if (wanted->allocation.foreign)
        return gpu_fail("%p lies on another GPU than this PE's", address);
    if (wanted->size > PTRDIFF_MAX - (uintptr_t)address || !inspect_rest(wanted))
        return gpu_fail("%zu bytes at %p run past the end of their allocation", wanted->size,
                        address);
    return true;
}

// If a buffer was freed while registered, its keys and mappings would be used for new memory at its
// address.
static bool check_not_stale(const struct buffer *old)
{
    struct buffer now = {.address = old->address,
                         .size = old->size,
                         .allocation = gpu.driver->inspect(old->address)};
    return (now.allocation.kind == old->allocation.kind && inspect_rest(&now) &&
            now.allocation.id == old->allocation.id) ||
           gpu_fail("the buffer at %p was freed while it was registered; unregister handle "
                    "%" PRIu64 " first",
                    (void *)old->address, old->handle);
}

static bool check_handle_pointer(const uint64_t *handle)
{
    return handle || gpu_fail("the place for the handle is NULL");
}

// Returns the slot of an identical registration, or else a free slot. NULL after a failure.
static struct buffer *find_slot(struct buffer *wanted, const uint64_t *handle)
{
    if (!check_handle_pointer(handle) || !check_memory(wanted))
        return NULL;
    struct buffer *slot = NULL;
    for (struct buffer *each = buffers; each < buffers + GPU_MAX_BUFFERS; each++) {
        if (!each->count) {
            slot = slot ? slot : each;
        } else if (overlaps(wanted, each->address, each->size)) {
            if (!check_not_stale(each))
                return NULL;
            if (each->address == wanted->address && each->size == wanted->size &&
                each->symmetric == wanted->symmetric)
                slot = each;
        }
    }
    if (!slot)
        gpu_fail("%d buffers are registered, which is the most; register whole allocations",
                 GPU_MAX_BUFFERS);
    return slot;
}

static void close_buffer(struct buffer *buffer)
{
    gpu_state_withdraw_buffer(slot_of(buffer));
    shared_buffer_close(&buffer->shared);
    *buffer = (struct buffer){0};
}

static void add_reference(struct buffer *buffer, uint64_t *handle)
{
    if (buffer->count++ == 0)
        buffer->handle = ++last_handle;
    if (is_device_memory(buffer) && buffer->shared.view)
        gpu_make_copies_synchronous(buffer->address);
    *handle = buffer->handle;
}

static bool open_local(struct buffer *buffer)
{
    const struct gpu_mode *mode =
        is_device_memory(buffer) ? gpu_view_of(gpu_heap.segment)->mode : &gpu_modes[MODE_PINNED];
    // Where the transport cannot reach device memory, registering gains nothing: transfers are
    // still staged.
    if (is_in_heap(buffer) || mode->relayed || mode->device != is_device_memory(buffer))
        return true;
    uint32_t id = GPU_STAGING_SEGMENT - 1 - slot_of(buffer);
    buffer->shared.view = gpu_view_create(segment_create_local_only(id, buffer->address), mode);
    return gpu_view_extend(buffer->shared.view, buffer->size) &&
           gpu_state_publish_buffer(slot_of(buffer), buffer->shared.view);
}

static bool register_local(struct buffer wanted, uint64_t *handle)
{
    struct buffer *buffer = find_slot(&wanted, handle);
    if (!buffer)
        return false;
    if (!buffer->count) {
        *buffer = wanted;
        if (!open_local(buffer)) {
            close_buffer(buffer);
            return false;
        }
    }
    add_reference(buffer, handle);
    return true;
}

// What has to be the same on every PE, for an address to mean one thing.
struct shape {
    uint64_t size;
    uint64_t misalignment;
    uint64_t device;
    uint64_t overlaps; // a digest of which symmetric memory it overlaps, and where
};

// Also finds the access mode of the registered buffers that it overlaps, as a word that lies in
// both must have one atomicity domain.
static struct shape shape_of(const struct buffer *wanted, const struct gpu_mode **mode)
{
    struct shape shape = {wanted->size, (uintptr_t)wanted->address % COMMON_ALIGNMENT,
                          is_device_memory(wanted), 0};
    for (uint32_t id = 0; id < SEGMENT_FIRST_REGISTERED + GPU_MAX_BUFFERS; id++) {
        const struct segment *segment = &segments[id];
        if (!overlaps(wanted, segment->base, segment_extent(segment)))
            continue;
        uint64_t distance = (uintptr_t)wanted->address - (uintptr_t)segment->base;
        shape.overlaps =
            ((shape.overlaps + id + 1) * DIGEST_MULTIPLIER + distance) * DIGEST_MULTIPLIER;
        if (id >= SEGMENT_FIRST_REGISTERED)
            *mode = gpu_view_of(segment)->mode;
    }
    return shape;
}

static bool check_same_shape(const struct shape *first, const struct shape *other, int pe)
{
    if (other->size != first->size)
        return gpu_fail("the size is %" PRIu64 " on PE 0 but %" PRIu64 " on PE %d", first->size,
                        other->size, pe);
    if (other->misalignment != first->misalignment)
        return gpu_fail("the addresses on PE 0 and PE %d differ modulo %d", pe, COMMON_ALIGNMENT);
    if (other->device != first->device)
        return gpu_fail("of PE 0 and PE %d, only one gave device memory", pe);
    return other->overlaps == first->overlaps ||
           gpu_fail("the buffer overlaps other symmetric memory differently on PE 0 and PE %d", pe);
}

static bool agree_on_shape(const struct buffer *wanted, const struct gpu_mode **mode)
{
    struct shape mine = shape_of(wanted, mode);
    struct shape *all = boot_gather(&mine, sizeof(mine));
    bool same = true;
    for (int pe = 1; pe < job.n_pes && same; pe++)
        same = check_same_shape(&all[0], &all[pe], pe);
    free(all);
    return same;
}

static bool open_symmetric(struct buffer *buffer, const struct gpu_mode *mode)
{
    if (is_in_heap(buffer))
        return true;
    uint32_t id = SEGMENT_FIRST_REGISTERED;
    while (segment_extent(&segments[id]))
        id++;
    assert(id < SEGMENT_FIRST_REGISTERED + GPU_MAX_BUFFERS);
    return shared_buffer_open(&buffer->shared, id, buffer->address, buffer->size,
                              is_device_memory(buffer), mode) &&
           gpu_agree(gpu_state_publish_buffer(slot_of(buffer), buffer->shared.view));
}

static bool register_symmetric(const char *call, struct buffer wanted, uint64_t *handle)
{
    const struct gpu_mode *mode = NULL;
    struct buffer *buffer = find_slot(&wanted, handle);
    if (!gpu_agree(buffer != NULL) || !buffer || !agree_on_shape(&wanted, &mode))
        return false;
    bool usable = true;
    if (!buffer->count) {
        *buffer = wanted;
        usable = open_symmetric(buffer, mode);
    }
    if (usable)
        add_reference(buffer, handle);
    else
        close_buffer(buffer);
    // Either every PE can now be a target, or none still maps memory that its owner may free.
    coll_barrier_all(call);
    return usable;
}

static bool unregister(const char *call, uint64_t handle)
{
    struct buffer *buffer = buffers;
    while (buffer < buffers + GPU_MAX_BUFFERS && !(buffer->count && buffer->handle == handle))
        buffer++;
    if (buffer == buffers + GPU_MAX_BUFFERS)
        return gpu_fail("%" PRIu64 " is not the handle of a registered buffer", handle);

    bool symmetric = buffer->symmetric;
    if (symmetric) {
        coll_barrier_all(call);
    } else {
        access_quiet(call, &host_context);
        engine_drain_rings(call);
    }
    if (--buffer->count > 0)
        return true;
    close_buffer(buffer);
    // CUDA forbids freeing memory that another process still maps.
    if (symmetric)
        coll_sync_all(call);
    return true;
}

bool gpu_buffer_register(void *address, size_t size, uint64_t *handle)
{
    pthread_mutex_lock(&lock);
    bool done = register_local((struct buffer){.address = address, .size = size}, handle);
    pthread_mutex_unlock(&lock);
    return done;
}

bool gpu_buffer_register_symmetric(const char *call, void *address, size_t size, uint64_t *handle)
{
    pthread_mutex_lock(&lock);
    bool done = register_symmetric(
        call, (struct buffer){.address = address, .size = size, .symmetric = true}, handle);
    pthread_mutex_unlock(&lock);
    return done;
}

bool gpu_buffer_unregister(const char *call, uint64_t handle)
{
    stream_drain(call);
    pthread_mutex_lock(&lock);
    bool done = unregister(call, handle);
    pthread_mutex_unlock(&lock);
    return done;
}

bool gpu_buffer_find(const void *address, uint64_t *handle)
{
    uint64_t newest = 0;
    pthread_mutex_lock(&lock);
    for (const struct buffer *each = buffers; each < buffers + GPU_MAX_BUFFERS; each++)
        if (each->count && each->address == address && each->handle > newest)
            newest = each->handle;
    pthread_mutex_unlock(&lock);
    if (!newest)
        return gpu_fail("no registered buffer starts at %p", address);
    if (!check_handle_pointer(handle))
        return false;
    *handle = newest;
    return true;
}

void gpu_buffers_release(void)
{
    for (struct buffer *buffer = buffers; buffer < buffers + GPU_MAX_BUFFERS; buffer++)
        if (buffer->count)
            close_buffer(buffer);
}
