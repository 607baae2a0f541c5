// backend.h for the CPU executor, on its CUDA runtime. An error is a cudaError_t.
#include "backend.h"

#include <algorithm>
#include <cstring>

#include "kernels/all.cuh"

namespace
{

constexpr int most_decode_warps = 4;

// In the order of enum kernel.
void (*const kernels[KERNELS])(exchange) = {
    moe::route,     moe::await_peers,  moe::send_tokens, moe::receive_tokens,
    moe::send_rows, moe::receive_rows, moe::prefill};

// Copies and fills may return early, and the caller's streams need not wait for the default one.
int finish(cudaError_t error)
{
    return error ? error : cudaStreamSynchronize(nullptr);
}

} // namespace

int backend_start(int *multiprocessors)
{
    int device = 0;
    cudaError_t error = cudaGetDevice(&device);
    for (int i = 0; i < KERNELS && !error; i++) {
        cudaFuncAttributes attributes;
        error = cudaFuncGetAttributes(&attributes, (const void *)kernels[i]);
    }
    return error ? error
                 : cudaDeviceGetAttribute(multiprocessors, cudaDevAttrMultiProcessorCount, device);
}

int backend_launch(enum kernel kernel, int blocks, int warps, const struct exchange *exchange,
                   ferry_moe_stream_t stream)
{
    // A block's threads take turns on one core, so more of them only cost cache. The kernels work
    // with any number of warps.
    if (kernel != KERNEL_ROUTE && kernel != KERNEL_PREFILL)
        warps = std::min(warps, most_decode_warps);
    void *arguments[] = {const_cast<struct exchange *>(exchange)};
    return cudaLaunchKernel((const void *)kernels[kernel], blocks, warps * moe::lanes, arguments, 0,
                            stream);
}

int backend_find_peers(uint64_t *words, int count)
{
    void *arguments[] = {&words, &count};
    return finish(
        cudaLaunchKernel((const void *)moe::find_peers, 1, moe::lanes, arguments, 0, nullptr));
}

int backend_wait()
{
    return cudaDeviceSynchronize();
}

int backend_complete_puts()
{
    return finish(cudaLaunchKernel((const void *)moe::complete_puts, 1, 1, nullptr, 0, nullptr));
}

int backend_allocate(void **memory, size_t bytes)
{
    if (cudaError_t error = cudaMalloc(memory, bytes))
        return error;
    return backend_zero(*memory, bytes);
}

int backend_allocate_pinned(void **memory, void **on_device, size_t bytes)
{
    if (cudaError_t error = cudaHostAlloc(memory, bytes, cudaHostAllocMapped))
        return error;
    memset(*memory, 0, bytes);
    return cudaHostGetDevicePointer(on_device, *memory, 0);
}

int backend_copy(void *to, const void *from, size_t bytes)
{
    return finish(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
}

int backend_zero(void *memory, size_t bytes)
{
    return finish(cudaMemsetAsync(memory, 0, bytes, nullptr));
}

void backend_free(void *memory)
{
    cudaFree(memory);
}

void backend_free_pinned(void *memory)
{
    cudaFreeHost(memory);
}

bool backend_is_out_of_memory(int error)
{
    return error == cudaErrorMemoryAllocation;
}

const char *backend_describe(int error)
{
    return cudaGetErrorString((cudaError_t)error);
}
