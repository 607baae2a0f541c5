// A CUDA copy or kernel is finished when the call returns, so quiet and fence need not track them.
// To keep the order, each first completes what the context has given the engine for that PE.
#include "gpu/host/access.h"

#include <assert.h>
#include <pthread.h>

#include "base/failure.h"
#include "driver/atomic_kernel.h"
#include "driver/gpu.h"
#include "driver/strided_copy.h"
#include "gpu/memory/view.h"

#define STAGING_BYTES ((size_t)1 << 20)
// Below this a proxy is about as fast as the copy engine, and it cannot stall behind a kernel.
#define COPY_ENGINE_BYTES ((size_t)64 << 10)

bool gpu_memory_exists;

static char *staging; // pinned
static pthread_mutex_t staging_lock = PTHREAD_MUTEX_INITIALIZER;

bool gpu_access_start(void)
{
    if (gpu.device.is_executor)
        return true;
    staging = gpu_allocate_pinned(STAGING_BYTES);
    gpu_memory_exists = staging != NULL;
    return gpu_memory_exists;
}

void gpu_access_stop(void)
{
    gpu_release_pinned(staging, STAGING_BYTES);
    staging = NULL;
    gpu_memory_exists = false;
}

enum local_kind {
    LOCAL_HOST,
    LOCAL_DEVICE,
    LOCAL_REGISTERED // device memory that the transport reaches
};

static enum local_kind classify(const void *address, size_t length)
{
    if (!gpu_memory_exists)
        return LOCAL_HOST;
    const struct segment *segment = segment_lookup_local((uintptr_t)address, length).segment;
    if (segment && !segment->device)
        return LOCAL_HOST;
    if (segment)
        return segment->relayed ? LOCAL_DEVICE : LOCAL_REGISTERED;
    enum gpu_memory_kind kind = gpu.driver->inspect(address).kind;
    return kind == GPU_MEMORY_UNKNOWN || kind == GPU_MEMORY_PINNED ? LOCAL_HOST : LOCAL_DEVICE;
}

bool gpu_is_device_memory(const void *address)
{
    return classify(address, 1) != LOCAL_HOST;
}

// The remote address for a CUDA copy, or NULL where another path is better or the only one. The
// GPU's copy engine runs such copies, and has nothing to do with Ferry's engine.
static char *copy_engine_address(struct symmetric at, int pe, enum local_kind local, size_t length)
{
    if (!at.segment->device)
        return local == LOCAL_HOST ? NULL : symmetric_mapped(at, pe);
    const struct gpu_mode *mode = gpu_view_of(at.segment)->mode;
    bool proxy_is_no_better = mode == &gpu_modes[MODE_MAPPED] || mode == &gpu_modes[MODE_STAGED];
    if (proxy_is_no_better || local != LOCAL_HOST || length >= COPY_ENGINE_BYTES)
        return gpu_view_address(at, pe);
    return NULL;
}

char *gpu_copy_address(struct symmetric at, int pe, const void *local, size_t length)
{
    return copy_engine_address(at, pe, classify(local, length), length);
}

static struct symmetric advanced(struct symmetric at, size_t bytes)
{
    return (struct symmetric){at.segment, at.offset + bytes};
}

static enum status put_staged(const char *call, struct context *context, int pe,
                              struct symmetric to, const char *source, size_t length,
                              unsigned flags)
{
    enum status status = STATUS_OK;
    for (size_t done = 0; !status && done < length; done += STAGING_BYTES) {
        size_t piece = min_size(STAGING_BYTES, length - done);
        pthread_mutex_lock(&staging_lock);
        status = gpu_must_copy(call, staging, source + done, piece)
                     ?: engine_put(context, pe, advanced(to, done), staging, piece,
                                   flags & ACCESS_ORDERED);
        pthread_mutex_unlock(&staging_lock);
    }
    return status;
}

static enum status get_staged(const char *call, struct context *context, int pe,
                              struct symmetric from, char *dest, size_t length, unsigned flags)
{
    enum status status = STATUS_OK;
    for (size_t done = 0; !status && done < length; done += STAGING_BYTES) {
        size_t piece = min_size(STAGING_BYTES, length - done);
        pthread_mutex_lock(&staging_lock);
        status =
            engine_get(context, pe, advanced(from, done), staging, piece, flags & ACCESS_ORDERED)
                ?: gpu_must_copy(call, dest + done, staging, piece);
        pthread_mutex_unlock(&staging_lock);
    }
    return status;
}

enum status gpu_put(const char *call, struct context *context, int pe, struct symmetric to,
                    const void *source, size_t length, unsigned flags)
{
    enum local_kind local = classify(source, length);
    char *dest = copy_engine_address(to, pe, local, length);
    if (dest)
        return access_quiet_pe(call, context, pe) ?: gpu_must_copy(call, dest, source, length);
    if (local == LOCAL_HOST)
        return access_put(context, pe, to, source, length, flags);
    if (local == LOCAL_REGISTERED && !to.segment->relayed)
        return engine_put(context, pe, to, source, length, flags | ACCESS_REGISTERED);
    return put_staged(call, context, pe, to, source, length, flags);
}

enum status gpu_get(const char *call, struct context *context, int pe, struct symmetric from,
                    void *dest, size_t length, unsigned flags)
{
    enum local_kind local = classify(dest, length);
    const char *source = copy_engine_address(from, pe, local, length);
    if (source)
        return access_quiet_pe(call, context, pe) ?: gpu_must_copy(call, dest, source, length);
    if (local == LOCAL_HOST)
        return access_get(context, pe, from, dest, length, flags);
    if (local == LOCAL_REGISTERED && !from.segment->relayed)
        return engine_get(context, pe, from, dest, length, flags | ACCESS_REGISTERED);
    return get_staged(call, context, pe, from, dest, length, flags);
}

// One side of a strided transfer that goes through the staging buffer.
struct strided_side {
    ptrdiff_t step;
    const struct symmetric *remote; // set where the CPU or the engine reaches a PE's side
    char *address;                  // otherwise
    bool on_device;
};

static void reverse_staged(size_t block, size_t count)
{
    for (char *low = staging, *high = low + (count - 1) * block; low < high;
         low += block, high -= block) {
        for (size_t i = 0; i < block; i++) {
            char byte = low[i];
            low[i] = high[i];
            high[i] = byte;
        }
    }
}

// A get packs `count` blocks of the side, from `first` on, in the staging buffer. A put spreads
// them from there.
static enum status move_staged(const char *call, struct context *context, int pe,
                               enum request_kind kind, struct strided_side side, size_t block,
                               size_t first, size_t count)
{
    bool is_put = kind == REQUEST_PUT;
    // CUDA's rows only go forwards, so such a side is copied from its last block.
    bool turned = !side.remote && side.on_device && side.step < 0;
    ptrdiff_t skipped = strided_offset(side.step, turned ? first + count - 1 : first);
    ptrdiff_t step = turned ? -side.step : side.step, packed = (ptrdiff_t)block;
    struct strided shape = {block, count, is_put ? step : packed, is_put ? packed : step};
    if (side.remote)
        return access_transfer_strided(context, pe, kind, advanced(*side.remote, (size_t)skipped),
                                       staging, shape);
    char *dest = is_put ? side.address + skipped : staging;
    const char *source = is_put ? staging : side.address + skipped;
    if (turned && is_put)
        reverse_staged(block, count);
    enum status status = STATUS_OK;
    if (side.on_device)
        status = cuda_must_copy_strided(call, dest, source, shape, is_put);
    else
        strided_copy(dest, source, shape);
    if (turned && !is_put)
        reverse_staged(block, count);
    return status;
}

// CUDA does not promise a strided copy within the GPU at any step, so that is staged too.
enum status gpu_transfer_strided(const char *call, struct context *context, int pe,
                                 enum request_kind kind, struct symmetric remote, void *local,
                                 struct strided shape)
{
    enum local_kind where = classify(local, shape.block);
    char *address = remote.segment->device
                        ? copy_engine_address(remote, pe, where, shape.block * shape.count)
                        : NULL;
    if (!address && where == LOCAL_HOST)
        return access_transfer_strided(context, pe, kind, remote, local, shape);
    enum status status = address ? access_quiet_pe(call, context, pe) : STATUS_OK;
    struct strided_side there = {
        .remote = address ? NULL : &remote, .address = address, .on_device = true};
    struct strided_side here = {.address = local, .on_device = where != LOCAL_HOST};
    struct strided_side dest = kind == REQUEST_PUT ? there : here;
    struct strided_side source = kind == REQUEST_PUT ? here : there;
    dest.step = shape.dest_step;
    source.step = shape.source_step;
    for (size_t done = 0, count; !status && done < shape.count; done += count) {
        count = min_size(shape.count - done, STAGING_BYTES / shape.block);
        pthread_mutex_lock(&staging_lock);
        status = move_staged(call, context, pe, REQUEST_GET, source, shape.block, done, count)
                     ?: move_staged(call, context, pe, REQUEST_PUT, dest, shape.block, done, count);
        pthread_mutex_unlock(&staging_lock);
    }
    return status;
}

// `old` is host memory or NULL.
static enum status apply(const char *call, struct context *context, int pe, struct symmetric at,
                         struct atomic_op op, void *old, unsigned flags)
{
    if (at.segment->domain != DOMAIN_GPU)
        return access_atomic(context, pe, at, op, old, flags);
    uint64_t value;
    enum status status = access_quiet_pe(call, context, pe);
    if (status)
        return status;
    if (!atomic_kernel_run(gpu_view_address(at, pe), op.kind, op.width, op.operand, op.comparand,
                           &value))
        return job_fail(STATUS_SYSTEM, call, "cannot run the atomic on the GPU: %s", gpu_error());
    if (old)
        memcpy(old, &value, op.width);
    return STATUS_OK;
}

enum status gpu_atomic(const char *call, struct context *context, int pe, struct symmetric at,
                       struct atomic_op op, void *old, unsigned flags)
{
    // The blocking forms fetch into a variable of the library's.
    if (!old || !(flags & ACCESS_NONBLOCKING) || classify(old, op.width) == LOCAL_HOST)
        return apply(call, context, pe, at, op, old, flags);
    uint64_t value;
    return apply(call, context, pe, at, op, &value, flags & ACCESS_ORDERED)
               ?: gpu_must_copy(call, old, &value, op.width);
}

enum status gpu_put_signal(const char *call, struct context *context, int pe, struct symmetric to,
                           const void *source, size_t length, struct symmetric signal,
                           struct atomic_op op, unsigned flags)
{
    enum status status = length ? gpu_put(call, context, pe, to, source, length, flags) : STATUS_OK;
    // The CPU's atomic on a mapped word would overtake data that is still in the engine.
    if (!status && symmetric_mapped(signal, pe))
        status = access_quiet_pe(call, context, pe);
    if (status)
        return status;
    // A NIC has no swap, and a signal's set need not be atomic with its additions.
    if (op.kind == FERRY_ATOMIC_SWAP && signal.segment->domain == DOMAIN_NIC)
        return engine_put(context, pe, signal, &op.operand, sizeof(op.operand),
                          flags | (length ? ACCESS_SET : 0));
    return apply(call, context, pe, signal, op, NULL, flags | (length ? ACCESS_ORDERED : 0));
}

uint64_t gpu_load_word(const char *call, struct symmetric at, size_t width)
{
    assert(at.segment->device && width <= sizeof(uint64_t));
    const struct gpu_view *view = gpu_view_of(at.segment);
    uint64_t value = 0;
    if (view->mode->uses_bar)
        bar_read(&view->bar, at.offset, &value, width);
    else
        gpu_must_copy(call, &value, at.segment->base + at.offset, width);
    return value;
}

void gpu_copy_local(const char *call, void *dest, const void *source, size_t length)
{
    if (classify(dest, length) == LOCAL_HOST && classify(source, length) == LOCAL_HOST)
        memcpy(dest, source, length);
    else
        gpu_must_copy(call, dest, source, length);
}
