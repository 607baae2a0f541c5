// Streams. Their work is done as late as it may be: when somebody waits for it.
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/copy.h"
#include "parts.h"

#define QUEUE_DEPTH 64

struct work {
    const struct CUfunc_st *kernel; // otherwise a copy, or with no source a fill
    _Alignas(uint64_t) char arguments[PTX_ARGUMENT_BYTES];
    char *dest;
    const char *source;
    size_t length;
    unsigned char fill;
};

struct CUstream_st {
    int gpu;
    size_t queued;
    struct work queue[QUEUE_DEPTH];
};

static pthread_mutex_t queues_lock = PTHREAD_MUTEX_INITIALIZER;

unsigned real_cuStreamCreate(struct CUstream_st **stream, unsigned flags)
{
    // Any other would wait for the program's kernels.
    REQUIRE(flags == CU_STREAM_NON_BLOCKING);
    *stream = calloc(1, sizeof(**stream));
    REQUIRE(*stream);
    (*stream)->gpu = current_gpu();
    standin_count_objects(1);
    return CUDA_SUCCESS;
}

unsigned real_cuStreamDestroy(struct CUstream_st *stream)
{
    REQUIRE(stream->queued == 0);
    free(stream);
    standin_count_objects(-1);
    return CUDA_SUCCESS;
}

static void run_queue(struct CUstream_st *stream)
{
    for (const struct work *work = stream->queue; work < stream->queue + stream->queued; work++) {
        if (work->kernel)
            ptx_run(work->kernel, work->arguments);
        else if (work->source)
            copy_untorn(work->dest, work->source, work->length);
        else
            memset(work->dest, work->fill, work->length);
    }
    stream->queued = 0;
}

// As in CUDA, a caller that finds the queue full waits for it.
static unsigned enqueue(struct CUstream_st *stream, struct work work)
{
    pthread_mutex_lock(&queues_lock);
    REQUIRE(stream && stream->gpu == current_gpu());
    if (stream->queued == QUEUE_DEPTH)
        run_queue(stream);
    stream->queue[stream->queued++] = work;
    pthread_mutex_unlock(&queues_lock);
    return CUDA_SUCCESS;
}

// Memory that the driver does not know is taken for pageable. If it is not, the copy faults.
static char *side_of_copy(cuda_pointer pointer, size_t length)
{
    char *address = to_address(pointer);
    lock_driver();
    char *view = view_for_copy(address, length);
    unlock_driver();
    if (!view)
        standin_violation("a copy of %zu bytes at %p leaves its allocation, or has no access",
                          length, (void *)address);
    return view;
}

unsigned real_cuMemcpyAsync(cuda_pointer dest, cuda_pointer source, size_t length,
                            struct CUstream_st *stream)
{
    return enqueue(stream, (struct work){.dest = side_of_copy(dest, length),
                                         .source = side_of_copy(source, length),
                                         .length = length});
}

unsigned real_cuMemsetD8Async(cuda_pointer dest, unsigned char fill, size_t length,
                              struct CUstream_st *stream)
{
    char *view = standin_view(to_address(dest), length);
    REQUIRE(view);
    return enqueue(stream, (struct work){.dest = view, .length = length, .fill = fill});
}

unsigned real_cuLaunchKernel(struct CUfunc_st *kernel, unsigned grid_x, unsigned grid_y,
                             unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                             unsigned shared, struct CUstream_st *stream, void **parameters,
                             void **extra)
{
    REQUIRE(grid_y * grid_z * block_y * block_z == 1 && !shared && !extra);
    if (kernel_is_compiled(kernel))
        // NOLINTNEXTLINE(readability-suspicious-call-argument): block_x counts threads
        return fatbin_launch(parameters[0], grid_x, block_x, stream);
    REQUIRE(grid_x * block_x == 1);
    struct work work = {.kernel = kernel};
    ptx_read_arguments(kernel, parameters, work.arguments);
    return enqueue(stream, work);
}

unsigned real_cuStreamSynchronize(struct CUstream_st *stream)
{
    require_relaxed_capture("cuStreamSynchronize");
    pthread_mutex_lock(&queues_lock);
    run_queue(stream);
    pthread_mutex_unlock(&queues_lock);
    return CUDA_SUCCESS;
}

// The program's kernels are the executor's, and they may be waiting for another thread's copy.
unsigned real_cuCtxSynchronize(void)
{
    int (*await_kernels)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "cudaDeviceSynchronize");
    if (await_kernels)
        await_kernels();
    return CUDA_SUCCESS;
}

// Nothing runs behind the caller's back but the executor's kernels, which may use freed memory no
// more than a GPU's may.
void await_users_of_memory(void) {}
