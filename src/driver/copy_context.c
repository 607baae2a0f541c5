#include "driver/copy_context.h"

#include <assert.h>
#include <string.h>

#include "driver/cuda_driver.h"
#include "driver/cuda_loader.h"
#include "driver/strided_copy.h"

static struct CUctx_st *context;
static struct CUstream_st *stream;

bool copy_context_open(void)
{
    assert(!context);
    struct CUctx_st *made;
    if (!CUDA_TRY(cuCtxCreate, &made, 0, cuda_gpu.device))
        return false;
    context = made;
    // It runs no kernel, and stacks for those are half of a context's memory.
    bool ready = CUDA_TRY(cuCtxSetLimit, CU_LIMIT_STACK_SIZE, 0) &&
                 CUDA_TRY(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    libcuda.cuCtxPopCurrent(&made);
    if (!ready)
        copy_context_close();
    return ready;
}

void copy_context_close(void)
{
    if (stream && cuda_enter_context(context)) {
        libcuda.cuStreamDestroy(stream);
        cuda_leave();
    }
    if (context)
        libcuda.cuCtxDestroy(context);
    context = NULL;
    stream = NULL;
}

static bool queue_copy(char *to, const char *from, size_t length)
{
    return CUDA_TRY(cuMemcpyAsync, cuda_from_address(to), cuda_from_address(from), length, stream);
}

// Queues the copy as a two-dimensional one, of two rows.
static bool queue_as_two_rows(char *device, const char *pinned, size_t length)
{
    assert(length % 2 == 0);
    struct cuda_copy_2d rows = {
        .srcMemoryType = CU_MEMORYTYPE_HOST,
        .srcHost = pinned,
        .srcPitch = length / 2,
        .dstMemoryType = CU_MEMORYTYPE_DEVICE,
        .dstDevice = cuda_from_address(device),
        .dstPitch = length / 2,
        .WidthInBytes = length / 2,
        .Height = 2,
    };
    return CUDA_TRY(cuMemcpy2DAsync, &rows, stream);
}

// The driver runs a plain copy of under 32 KiB on the multiprocessors, where it waits out a time
// slice of the program's context: 2.4 ms on an H100. It runs a two-dimensional copy on a copy
// engine. But an aligned word may be a signal, which must not arrive in halves, so it is one write.
static bool queue_write(char *device, const char *pinned, size_t length)
{
    uint64_t word = 0;
    cuda_pointer to = cuda_from_address(device);
    if ((length == 4 || length == 8) && to % length == 0) {
        memcpy(&word, pinned, length);
        return length == 4 ? CUDA_TRY(cuStreamWriteValue32, stream, to, (uint32_t)word, 0)
                           : CUDA_TRY(cuStreamWriteValue64, stream, to, word, 0);
    }
    if (length <= 2)
        return queue_copy(device, pinned, length);
    return queue_as_two_rows(device, pinned, length - length % 2) &&
           (length % 2 == 0 || queue_as_two_rows(device + length - 2, pinned + length - 2, 2));
}

static bool run(bool (*queue)(char *, const char *, size_t), char *to, const char *from,
                size_t length)
{
    assert(context);
    return cuda_enter_context(context) &&
           cuda_leave_with(queue(to, from, length) && CUDA_TRY(cuStreamSynchronize, stream));
}

bool copy_context_write(char *device, const char *pinned, size_t length)
{
    return run(queue_write, device, pinned, length);
}

bool copy_context_read(char *pinned, const char *device, size_t length)
{
    return run(queue_copy, pinned, device, length);
}

bool copy_context_strided(char *dest, const char *source, struct strided shape, bool to_device)
{
    assert(context);
    return cuda_enter_context(context) &&
           cuda_leave_with(cuda_copy_strided(dest, source, shape, to_device, stream,
                                             to_device ? queue_write : queue_copy));
}
