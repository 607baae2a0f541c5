// The table of kernels, and the calls that launch them.
#include "launch.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <unordered_map>

#include "grid.h"
#include "report.h"
#include "stream.h"
#include "thread.h"

namespace ferry_cpu
{
namespace
{

struct Kernels {
    std::mutex lock;
    std::unordered_map<const void *, std::shared_ptr<KnownKernel>> by_address;
};

struct Configuration {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
    bool cooperative;
};

thread_local std::vector<Configuration> configurations;

std::shared_ptr<KnownKernel> find_kernel(const void *address)
{
    auto &kernels = immortal<Kernels>();
    std::lock_guard held(kernels.lock);
    auto found = kernels.by_address.find(address);
    return found == kernels.by_address.end() ? nullptr : found->second;
}

bool fits(dim3 extent, dim3 limit)
{
    return extent.x && extent.y && extent.z && extent.x <= limit.x && extent.y <= limit.y &&
           extent.z <= limit.z;
}

// Many programs never ask for the error, so a refusal is printed too, but for an empty grid.
cudaError_t check(const KnownKernel &kernel, const Configuration &wanted)
{
    dim3 grid = wanted.grid;
    dim3 block = wanted.block;
    if (!fits(grid, {MAX_GRID_X, MAX_GRID_YZ, MAX_GRID_YZ})) {
        if (grid.x && grid.y && grid.z)
            notice(kernel.name, "launch refused: a grid of (%u,%u,%u) is beyond (%u,%u,%u)", grid.x,
                   grid.y, grid.z, MAX_GRID_X, MAX_GRID_YZ, MAX_GRID_YZ);
        return cudaErrorInvalidConfiguration;
    }
    if (!fits(block, {MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, MAX_BLOCK_Z}) ||
        volume(block) > MAX_BLOCK_THREADS) {
        notice(kernel.name,
               "launch refused: a block of (%u,%u,%u) must have 1 to %u threads, and z at most %u",
               block.x, block.y, block.z, MAX_BLOCK_THREADS, MAX_BLOCK_Z);
        return cudaErrorInvalidConfiguration;
    }
    if (volume(block) > kernel.max_threads) {
        notice(kernel.name,
               "launch refused: a block of (%u,%u,%u) is beyond its __launch_bounds__ of %u",
               block.x, block.y, block.z, kernel.max_threads);
        return cudaErrorInvalidValue;
    }
    if (*kernel.static_shared_bytes > DEFAULT_SHARED_BYTES) {
        notice(kernel.name,
               "launch refused: its __shared__ variables take %zu bytes, and a GPU allows %zu; use "
               "dynamic shared memory",
               *kernel.static_shared_bytes, DEFAULT_SHARED_BYTES);
        return cudaErrorInvalidValue;
    }
    if (wanted.shared_bytes > kernel.max_shared_bytes()) {
        notice(kernel.name,
               "launch refused: %zu bytes of dynamic shared memory are beyond its limit of %zu; "
               "cudaFuncSetAttribute raises that to at most %zu",
               wanted.shared_bytes, kernel.max_shared_bytes(),
               MAX_SHARED_BYTES - *kernel.static_shared_bytes);
        return cudaErrorInvalidValue;
    }
    if (wanted.cooperative && volume(grid) > static_cast<uint64_t>(settings().cpu_blocks)) {
        notice(kernel.name,
               "launch refused: only %ld blocks can be resident at once; launch fewer, or raise "
               "FERRY_CPU_BLOCKS",
               settings().cpu_blocks);
        return cudaErrorCooperativeLaunchTooLarge;
    }
    return cudaSuccess;
}

// Byte for byte, as CUDA does.
void copy_arguments(Launch &launch, void *const *arguments)
{
    const KnownKernel &kernel = *launch.kernel;
    size_t room = 0;
    for (unsigned i = 0; i < kernel.parameter_count; i++)
        room += kernel.parameters[i].size + kernel.parameters[i].alignment;
    launch.values.resize(room);
    void *next = launch.values.data();
    for (unsigned i = 0; i < kernel.parameter_count; i++) {
        auto [size, alignment] = kernel.parameters[i];
        launch.arguments.push_back(
            memcpy(std::align(alignment, size, next, room), arguments[i], size));
        next = static_cast<char *>(next) + size;
        room -= size;
    }
}

cudaError_t launch_kernel(const void *address, const Configuration &wanted, void *const *arguments)
{
    std::shared_ptr<KnownKernel> kernel = find_kernel(address);
    if (!kernel)
        return recorded(cudaErrorInvalidDeviceFunction);
    if (kernel->parameter_count && !arguments)
        return recorded(cudaErrorInvalidValue);
    if (cudaError_t error = check(*kernel, wanted))
        return recorded(error);
    auto launch = std::make_shared<Launch>(
        Launch{kernel, wanted.grid, wanted.block, wanted.shared_bytes, wanted.cooperative, {}, {}});
    copy_arguments(*launch, arguments);
    return enqueue(wanted.stream, [launch] { run_grid(*launch); });
}

} // namespace
} // namespace ferry_cpu

using namespace ferry_cpu;

void ferry_cpu_add_kernel(const ferry_cpu_kernel *kernel)
{
    if (find_kernel(kernel->address))
        return;
    auto known = std::make_shared<KnownKernel>(*kernel);
    known->code = preemptible_code_around(kernel->address);
    auto &kernels = immortal<Kernels>();
    std::lock_guard held(kernels.lock);
    kernels.by_address.emplace(kernel->address, std::move(known));
}

void ferry_cpu_remove_kernel(const ferry_cpu_kernel *kernel)
{
    auto &kernels = immortal<Kernels>();
    std::lock_guard held(kernels.lock);
    kernels.by_address.erase(kernel->address);
}

void ferry_cpu_push_configuration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream)
{
    if (ferry_cpu_in_kernel())
        ferry_cpu_trap("the CPU executor cannot launch a kernel from a kernel");
    configurations.push_back({grid, block, shared_bytes, stream, false});
}

void ferry_cpu_launch(const ferry_cpu_kernel *kernel, void *const *arguments)
{
    if (configurations.empty())
        fatal(kernel->name, "a kernel was called like a function; launch it with <<<...>>>");
    Configuration wanted = configurations.back();
    configurations.pop_back();
    // A static constructor may launch a kernel before that has registered itself.
    ferry_cpu_add_kernel(kernel);
    launch_kernel(kernel->address, wanted, arguments);
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream)
{
    return launch_kernel(kernel, {grid, block, shared_bytes, stream, false}, arguments);
}

cudaError_t cudaLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                        size_t shared_bytes, cudaStream_t stream)
{
    return launch_kernel(kernel, {grid, block, shared_bytes, stream, true}, arguments);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *kernel,
                                void **arguments)
{
    if (!config)
        return recorded(cudaErrorInvalidValue);
    Configuration wanted{config->gridDim, config->blockDim, config->dynamicSmemBytes,
                         config->stream, false};
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == cudaLaunchAttributeCooperative)
            wanted.cooperative = config->attrs[i].val.cooperative != 0;
    return launch_kernel(kernel, wanted, arguments);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *kernel)
{
    auto known = find_kernel(kernel);
    if (!known || !attributes)
        return recorded(known ? cudaErrorInvalidValue : cudaErrorInvalidDeviceFunction);
    *attributes = {};
    attributes->maxThreadsPerBlock =
        static_cast<int>(std::min(known->max_threads, MAX_BLOCK_THREADS));
    attributes->maxDynamicSharedSizeBytes = static_cast<int>(known->max_shared_bytes());
    attributes->sharedSizeBytes = *known->static_shared_bytes;
    return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *kernel, cudaFuncAttribute attribute, int value)
{
    auto known = find_kernel(kernel);
    if (!known)
        return recorded(cudaErrorInvalidDeviceFunction);
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize)
        return cudaSuccess;
    size_t limit = static_cast<size_t>(value) + *known->static_shared_bytes;
    if (value < 0 || limit > MAX_SHARED_BYTES)
        return recorded(cudaErrorInvalidValue);
    known->shared_limit = limit;
    return cudaSuccess;
}

cudaError_t cudaFuncSetCacheConfig(const void *kernel, cudaFuncCache /* preference */)
{
    return recorded(find_kernel(kernel) ? cudaSuccess : cudaErrorInvalidDeviceFunction);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel,
                                                          int block_size, size_t shared_bytes)
{
    auto known = find_kernel(kernel);
    if (!known)
        return recorded(cudaErrorInvalidDeviceFunction);
    if (!blocks || block_size <= 0)
        return recorded(cudaErrorInvalidValue);
    bool launches =
        static_cast<unsigned>(block_size) <= std::min(known->max_threads, MAX_BLOCK_THREADS) &&
        shared_bytes <= known->max_shared_bytes();
    *blocks = launches ? static_cast<int>(settings().cpu_blocks / multiprocessor_count()) : 0;
    return cudaSuccess;
}
