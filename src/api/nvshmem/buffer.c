// nvshmemx_buffer_register and the like. Unlike Ferry's own, these buffers may be pageable, and are
// identified by address.
#include <pthread.h>
#include <stdlib.h>

#include "api/nvshmem/internal.h"
#include "base/runtime_state.h"
#include "driver/gpu.h"
#include "gpu/await.h"
#include "gpu/memory/buffers.h"

struct local_buffer {
    void *address;
    uint64_t handle;
    bool pinned_here;
    struct local_buffer *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct local_buffer *buffers;
static bool drops_at_stop;

static bool pin_and_register(struct local_buffer *buffer, size_t size)
{
    buffer->pinned_here =
        buffer->address && size && gpu.driver->inspect(buffer->address).kind == GPU_MEMORY_UNKNOWN;
    if (buffer->pinned_here && !gpu.driver->pin(buffer->address, size))
        return gpu_fail("cannot pin %zu bytes at %p; %s", size, buffer->address, gpu_error());
    if (gpu_buffer_register(buffer->address, size, &buffer->handle))
        return true;
    if (buffer->pinned_here)
        gpu.driver->unpin(buffer->address);
    return false;
}

static void drop(const char *call, struct local_buffer **link)
{
    struct local_buffer *buffer = *link;
    *link = buffer->next;
    gpu_buffer_unregister(call, buffer->handle);
    if (buffer->pinned_here)
        gpu.driver->unpin(buffer->address);
    free(buffer);
}

static void drop_all(const char *call)
{
    pthread_mutex_lock(&lock);
    while (buffers)
        drop(call, &buffers);
    pthread_mutex_unlock(&lock);
}

static void stop(const char *call)
{
    // A kernel that still runs may be using them.
    gpu_await_kernels(call);
    drop_all(call);
    drops_at_stop = false;
}

EXPORT int ferry_nvshmem_buffer_register(void *address, size_t size)
{
    const char *call = "nvshmemx_buffer_register";
    if (!nvshmem_check_heap(call))
        return NVSHMEMX_ERROR_GPU_NOT_SELECTED;
    struct local_buffer buffer = {.address = address};
    pthread_mutex_lock(&lock);
    bool taken = pin_and_register(&buffer, size);
    if (taken) {
        buffer.next = buffers;
        buffers = must_allocate(1, sizeof(*buffers));
        *buffers = buffer;
    }
    static struct stop_step step = {.run = stop};
    if (!drops_at_stop)
        runtime_at_stop(&step);
    drops_at_stop = true;
    pthread_mutex_unlock(&lock);
    return nvshmem_refuse(taken ? STATUS_OK : status_fail(STATUS_INVALID, call, "%s", gpu_error()));
}

EXPORT int ferry_nvshmem_buffer_unregister(void *address)
{
    const char *call = "nvshmemx_buffer_unregister";
    if (entry_result(runtime_check_open(call)))
        return NVSHMEMX_ERROR_INVALID_VALUE;
    pthread_mutex_lock(&lock);
    struct local_buffer **link = &buffers;
    while (*link && (*link)->address != address)
        link = &(*link)->next;
    bool found = *link != NULL;
    if (found)
        drop(call, link);
    pthread_mutex_unlock(&lock);
    if (found)
        return NVSHMEMX_SUCCESS;
    return nvshmem_refuse(
        status_fail(STATUS_INVALID, call, "no registered buffer starts at %p", address));
}

EXPORT void ferry_nvshmem_buffer_unregister_all(void)
{
    drop_all("nvshmemx_buffer_unregister_all");
}
