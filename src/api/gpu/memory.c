// The entry points for the GPU heap, such as shmemg_malloc, on the program's thread. The first
// allocation starts that heap, if shmem_init_thread has not.
#include <shmemg.h>

#include "api/entry.h"
#include "base/runtime_state.h"
#include "gpu/runtime.h"
#include "gpu/streams/stream.h"

static void *allocate(const char *call, size_t size, size_t alignment, bool zero)
{
    runtime_require(call);
    if (!size)
        return NULL;
    entry_result(gpu_runtime_start(call));
    void *block = NULL;
    if (gpu_runtime_is_started())
        entry_result(heap_allocate(call, &gpu_heap, size, alignment, zero, &block));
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
    if (size && __builtin_popcountl(alignment) != 1)
        fatal(__func__, "the alignment %zu is not a power of two", alignment);
    return allocate(__func__, size, max_size(alignment, BLOCK_ALIGNMENT), false);
}

EXPORT void shmemg_free(void *ptr)
{
    if (runtime_is_detached())
        return;
    runtime_require(__func__);
    if (!ptr)
        return;
    if (!gpu_runtime_is_started())
        fatal(__func__, "%p is not a block of the GPU heap, which has none", ptr);
    entry_result(stream_drain(__func__));
    entry_result(heap_free(__func__, &gpu_heap, ptr));
}
