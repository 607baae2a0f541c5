// The entry points for the GPU heap, such as shmemg_malloc, on the program's thread. The first
// allocation starts that heap, if shmem_init_thread has not.
#include <shmemg.h>

#include "api/entry.h"
#include "base/failure.h"
#include "base/runtime_state.h"
#include "gpu/runtime.h"
#include "gpu/streams/stream.h"

static void *allocate(const char *call, size_t size, size_t alignment, bool zero)
{
    void *block = NULL;
    enum status status = runtime_check(call);
    if (!status && size)
        status = gpu_runtime_start(call)
                     ?: heap_allocate(call, &gpu_heap, size, alignment, zero, &block);
    entry_result(status);
    return block;
}

// As cudaMalloc's blocks are, so that any vector type and any CUDA library can use them.
#define BLOCK_ALIGNMENT 256

EXPORT void *shmemg_malloc(size_t size)
{
    return allocate(__func__, size, BLOCK_ALIGNMENT, false);
}

EXPORT void *shmemg_calloc(size_t count, size_t size)
{
    return allocate(__func__, saturated_bytes(count, size), BLOCK_ALIGNMENT, true);
}

EXPORT void *shmemg_align(size_t alignment, size_t size)
{
    if (!size || __builtin_popcountl(alignment) == 1)
        return allocate(__func__, size, max_size(alignment, BLOCK_ALIGNMENT), false);
    entry_fail(status_fail(STATUS_INVALID, __func__, "the alignment %zu is not a power of two",
                           alignment));
    return NULL;
}

// In a failed job this is local, and no error.
static enum status free_block(const char *call, void *block)
{
    if (!gpu_runtime_is_started())
        return status_fail(STATUS_INVALID, call,
                           "%p is not a block of the GPU heap, which has none", block);
    bool had_failed = job_has_failed();
    enum status status = stream_drain(call);
    return status && !had_failed ? status : heap_free(call, &gpu_heap, block);
}

EXPORT void shmemg_free(void *ptr)
{
    if (!runtime_is_detached() && !entry_result(runtime_check_open(__func__)) && ptr)
        entry_result(free_block(__func__, ptr));
}
