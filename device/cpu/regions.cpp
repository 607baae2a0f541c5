// Allocation and registration. All of it is host memory, but each region remembers its kind.
#include "regions.h"

#include <algorithm>
#include <cstdlib>
#include <dlfcn.h>
#include <map>
#include <mutex>
#include <unistd.h>

#include <cuda_runtime.h>

#include "capture.h"
#include "hooks.h"
#include "report.h"
#include "thread.h"

namespace ferry_cpu
{
namespace
{

using Kind = Region::Kind;

constexpr size_t ALIGNMENT = 256;

void *allocate_on_host(size_t bytes)
{
    void *address = nullptr;
    return posix_memalign(&address, ALIGNMENT, bytes) == 0 ? address : nullptr;
}

struct Source {
    void *(*allocate)(size_t bytes);
    void (*release)(void *address);
};

struct Regions {
    std::mutex lock;
    std::map<const void *, Region> by_start;
    Source device_memory{allocate_on_host, free};
};

Source source_of(Kind kind)
{
    auto &regions = immortal<Regions>();
    std::lock_guard held(regions.lock);
    return kind == Kind::DEVICE ? regions.device_memory : Source{allocate_on_host, free};
}

// The region that overlaps the range, if any. The lock is held.
const Region *overlapping(const Regions &regions, const void *start, size_t bytes)
{
    auto after = regions.by_start.upper_bound(static_cast<const char *>(start) + bytes - 1);
    if (after == regions.by_start.begin())
        return nullptr;
    const Region &before = std::prev(after)->second;
    return start < before.start + before.bytes ? &before : nullptr;
}

bool add(Kind kind, const void *start, size_t bytes)
{
    Region region{kind, static_cast<const char *>(start), bytes, 0};
    cudaGetDevice(&region.device);
    auto &regions = immortal<Regions>();
    std::lock_guard held(regions.lock);
    // Whatever lay where fresh memory now does was unmapped without being unregistered.
    while (const Region *old = overlapping(regions, start, bytes)) {
        if (kind == Kind::REGISTERED || kind == Kind::SYMBOL)
            return false;
        regions.by_start.erase(old->start);
    }
    regions.by_start.emplace(start, region);
    return true;
}

std::optional<Kind> remove(const void *start, std::initializer_list<Kind> kinds)
{
    auto &regions = immortal<Regions>();
    std::lock_guard held(regions.lock);
    auto found = regions.by_start.find(start);
    if (found == regions.by_start.end() ||
        std::count(kinds.begin(), kinds.end(), found->second.kind) == 0)
        return std::nullopt;
    return regions.by_start.extract(found).mapped().kind;
}

cudaError_t allocate_now(Kind kind, void **address, size_t bytes)
{
    if (!address)
        return recorded(cudaErrorInvalidValue);
    *address = nullptr;
    note_device_chosen();
    if (bytes == 0)
        return cudaSuccess;
    if (bytes <= physical_memory())
        *address = source_of(kind).allocate(bytes);
    if (!*address)
        return recorded(cudaErrorMemoryAllocation);
    add(kind, *address, bytes);
    return cudaSuccess;
}

cudaError_t allocate(Kind kind, void **address, size_t bytes)
{
    if (cudaError_t error = refuse_unless_capture_is_relaxed())
        return recorded(error);
    return allocate_now(kind, address, bytes);
}

cudaError_t release_now(void *address, std::initializer_list<Kind> kinds)
{
    std::optional<Kind> kind = remove(address, kinds);
    if (!kind)
        return recorded(cudaErrorInvalidValue);
    source_of(*kind).release(address);
    return cudaSuccess;
}

// Like CUDA's, it waits for every stream.
cudaError_t release(void *address, std::initializer_list<Kind> kinds)
{
    note_device_chosen(); // which is what programs call cudaFree(0) for
    if (!address)
        return cudaSuccess;
    if (cudaError_t error = refuse_unless_capture_is_relaxed())
        return recorded(error);
    wait_for_streams();
    return release_now(address, kinds);
}

cudaError_t refuse_in_graph(const char *call)
{
    notice(call, "the CPU executor cannot capture allocations; allocate before the capture");
    return recorded(cudaErrorNotSupported);
}

cudaMemoryType type_of(Kind kind)
{
    if (kind == Kind::MANAGED)
        return cudaMemoryTypeManaged;
    return kind == Kind::DEVICE || kind == Kind::SYMBOL ? cudaMemoryTypeDevice : cudaMemoryTypeHost;
}

} // namespace

std::optional<Region> region_of(const void *address)
{
    auto &regions = immortal<Regions>();
    std::lock_guard held(regions.lock);
    const Region *region = address ? overlapping(regions, address, 1) : nullptr;
    return region ? std::optional(*region) : std::nullopt;
}

size_t physical_memory()
{
    static const auto bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    return bytes;
}

} // namespace ferry_cpu

using namespace ferry_cpu;

void ferry_cpu_set_memory_hooks(void *(*allocate)(size_t bytes), void (*release)(void *address))
{
    auto &regions = immortal<Regions>();
    std::lock_guard held(regions.lock);
    regions.device_memory = {allocate, release};
}

cudaError_t cudaMalloc(void **address, size_t bytes)
{
    return allocate(Kind::DEVICE, address, bytes);
}

cudaError_t cudaMallocPitch(void **address, size_t *pitch, size_t width, size_t height)
{
    if (!pitch)
        return recorded(cudaErrorInvalidValue);
    size_t bytes = 0;
    *pitch = round_up(width, ALIGNMENT);
    if (*pitch < width || __builtin_mul_overflow(*pitch, height, &bytes))
        return recorded(cudaErrorMemoryAllocation);
    return cudaMalloc(address, bytes);
}

cudaError_t cudaMallocAsync(void **address, size_t bytes, cudaStream_t stream)
{
    return is_capturing(stream) ? refuse_in_graph(__func__)
                                : allocate_now(Kind::DEVICE, address, bytes);
}

cudaError_t cudaMallocManaged(void **address, size_t bytes, unsigned /* flags */)
{
    return allocate(Kind::MANAGED, address, bytes);
}

cudaError_t cudaMallocHost(void **address, size_t bytes)
{
    return allocate(Kind::PINNED, address, bytes);
}

cudaError_t cudaHostAlloc(void **address, size_t bytes, unsigned /* flags */)
{
    return allocate(Kind::PINNED, address, bytes);
}

cudaError_t cudaFree(void *address)
{
    return release(address, {Kind::DEVICE, Kind::MANAGED});
}

cudaError_t cudaFreeAsync(void *address, cudaStream_t stream)
{
    if (!address)
        return cudaSuccess;
    if (is_capturing(stream))
        return refuse_in_graph(__func__);
    std::optional<Region> region = region_of(address);
    if (!region || region->start != address || region->kind != Kind::DEVICE)
        return recorded(cudaErrorInvalidValue);
    return enqueue(stream, [address] { release_now(address, {Kind::DEVICE}); });
}

cudaError_t cudaFreeHost(void *address)
{
    return release(address, {Kind::PINNED});
}

cudaError_t cudaHostRegister(void *address, size_t bytes, unsigned /* flags */)
{
    if (!address || bytes == 0)
        return recorded(cudaErrorInvalidValue);
    return recorded(add(Kind::REGISTERED, address, bytes) ? cudaSuccess
                                                          : cudaErrorHostMemoryAlreadyRegistered);
}

cudaError_t cudaHostUnregister(void *address)
{
    return recorded(remove(address, {Kind::REGISTERED}) ? cudaSuccess
                                                        : cudaErrorHostMemoryNotRegistered);
}

cudaError_t cudaHostGetDevicePointer(void **device, void *host, unsigned flags)
{
    std::optional<Region> region = region_of(host);
    if (!device || flags != 0 || !region || type_of(region->kind) != cudaMemoryTypeHost)
        return recorded(cudaErrorInvalidValue);
    *device = host;
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *address)
{
    if (!attributes)
        return recorded(cudaErrorInvalidValue);
    void *pointer = const_cast<void *>(address);
    *attributes = {cudaMemoryTypeUnregistered, cudaInvalidDeviceId, nullptr, pointer};
    if (std::optional<Region> region = region_of(address)) {
        cudaMemoryType type = type_of(region->kind);
        *attributes = {type, region->device, pointer,
                       type == cudaMemoryTypeDevice ? nullptr : pointer};
    }
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total)
{
    if (available)
        *available = static_cast<size_t>(sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE));
    if (total)
        *total = physical_memory();
    return cudaSuccess;
}

// There is only one memory, so these two hints have nothing to move.
cudaError_t cudaMemAdvise(const void *address, size_t /* bytes */, cudaMemoryAdvise /* advice */,
                          int /* device */)
{
    return recorded(address ? cudaSuccess : cudaErrorInvalidValue);
}

cudaError_t cudaMemPrefetchAsync(const void *address, size_t /* bytes */, int /* device */,
                                 cudaStream_t /* stream */)
{
    return recorded(address ? cudaSuccess : cudaErrorInvalidValue);
}

const void *ferry_cpu_add_symbol(const volatile void *symbol, size_t bytes)
{
    const void *start = const_cast<const void *>(symbol);
    // A local variable or a temporary is no symbol: as in CUDA, the call then fails.
    if (Dl_info module; dladdr(start, &module) != 0)
        add(Kind::SYMBOL, start, bytes);
    return start;
}

cudaError_t cudaGetSymbolAddress(void **address, const void *symbol)
{
    if (!address)
        return recorded(cudaErrorInvalidValue);
    if (Dl_info module; dladdr(symbol, &module) == 0)
        return recorded(cudaErrorInvalidSymbol);
    *address = const_cast<void *>(symbol);
    return cudaSuccess;
}
