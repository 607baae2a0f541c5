#include "driver/strided_copy.h"

#include "base/failure.h"
#include "driver/cuda_driver.h"
#include "driver/cuda_loader.h"
#include "driver/gpu.h"

// The driver itself refuses a step beyond the device's longest pitch.
static bool queue_rows(void *dest, const void *source, struct strided shape, bool to_device,
                       struct CUstream_st *stream)
{
    ptrdiff_t block = (ptrdiff_t)shape.block;
    if (shape.count < 2 || shape.dest_step < block || shape.source_step < block)
        return false;
    // Of each side's two addresses, CUDA reads the one that its type names.
    struct cuda_copy_2d rows = {
        .srcMemoryType = to_device ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .srcHost = source,
        .srcDevice = cuda_from_address(source),
        .srcPitch = (size_t)shape.source_step,
        .dstMemoryType = to_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
        .dstHost = dest,
        .dstDevice = cuda_from_address(dest),
        .dstPitch = (size_t)shape.dest_step,
        .WidthInBytes = shape.block,
        .Height = shape.count,
    };
    return CUDA_TRY(cuMemcpy2DAsync, &rows, stream);
}

bool cuda_copy_strided(char *dest, const char *source, struct strided shape, bool to_device,
                       struct CUstream_st *stream,
                       bool (*queue_block)(char *dest, const char *source, size_t length))
{
    // CUDA's rows cannot lie on one another, so the CPU repeats the one block.
    if (!to_device && shape.source_step == 0 && shape.count > 1) {
        if (!queue_block(dest, source, shape.block) || !CUDA_TRY(cuStreamSynchronize, stream))
            return false;
        strided_copy(dest, dest, shape);
        return true;
    }
    bool as_one = queue_rows(dest, source, shape, to_device, stream);
    for (size_t i = 0; !as_one && i < shape.count; i++)
        if (!queue_block(dest + strided_offset(shape.dest_step, i),
                         source + strided_offset(shape.source_step, i), shape.block))
            return false;
    return CUDA_TRY(cuStreamSynchronize, stream);
}

static bool queue_copy(char *dest, const char *source, size_t length)
{
    return CUDA_TRY(cuMemcpyAsync, cuda_from_address(dest), cuda_from_address(source), length,
                    cuda_gpu.stream);
}

enum status cuda_must_copy_strided(const char *call, void *dest, const void *source,
                                   struct strided shape, bool to_device)
{
    if (!cuda_enter() || !cuda_leave_with(cuda_copy_strided(dest, source, shape, to_device,
                                                            cuda_gpu.stream, queue_copy)))
        return job_fail(STATUS_SYSTEM, call, "cannot copy %zu blocks from %p to %p: %s",
                        shape.count, source, dest, gpu_error());
    return STATUS_OK;
}
