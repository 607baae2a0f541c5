// 2D copies and stream writes, made of the back end's cuMemcpyAsync. They run without the driver's
// lock.
#include "constants.h"
#include "internal.h"

unsigned real_cuMemcpy2DAsync(const struct cuda_copy_2d *rows, struct CUstream_st *stream)
{
    bool to_device = rows->dstMemoryType == CU_MEMORYTYPE_DEVICE;
    REQUIRE(to_device || rows->dstMemoryType == CU_MEMORYTYPE_HOST);
    REQUIRE(rows->srcMemoryType == (to_device ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE));
    REQUIRE(!rows->srcXInBytes && !rows->srcY && !rows->dstXInBytes && !rows->dstY);
    REQUIRE(rows->WidthInBytes <= rows->srcPitch && rows->WidthInBytes <= rows->dstPitch);
    cuda_pointer dest = to_device ? rows->dstDevice : (uintptr_t)rows->dstHost;
    cuda_pointer source = to_device ? (uintptr_t)rows->srcHost : rows->srcDevice;
    unsigned error = CUDA_SUCCESS;
    for (size_t row = 0; row < rows->Height && !error; row++)
        error = real_cuMemcpyAsync(dest + row * rows->dstPitch, source + row * rows->srcPitch,
                                   rows->WidthInBytes, stream);
    return error;
}

// It waits, as the value lies on the caller's stack.
static unsigned write_value(struct CUstream_st *stream, cuda_pointer dest, const void *value,
                            size_t width, unsigned flags)
{
    REQUIRE(flags == 0 && dest % width == 0);
    unsigned error = real_cuMemcpyAsync(dest, (uintptr_t)value, width, stream);
    return error ? error : real_cuStreamSynchronize(stream);
}

unsigned real_cuStreamWriteValue32(struct CUstream_st *stream, cuda_pointer dest, uint32_t value,
                                   unsigned flags)
{
    return write_value(stream, dest, &value, sizeof(value), flags);
}

unsigned real_cuStreamWriteValue64(struct CUstream_st *stream, cuda_pointer dest, uint64_t value,
                                   unsigned flags)
{
    return write_value(stream, dest, &value, sizeof(value), flags);
}
