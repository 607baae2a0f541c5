// Memory from cuMemCreate, and traffic to a node peer by kernels, streams and the host. For
// sharing.cu here and in tests/counts.
#pragma once

#include <cuda.h>
#include <dlfcn.h>
#include <shmemx.h>
#include <vector>

#include "../../device/suite.cuh"

#define OK(call) CHECK_EQUAL(call, 0)

// The program does not link libcuda. On the PTX runner it finds the runner's functions, which come
// first.
inline void *find_in_driver(const char *name)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    if (!function)
        function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    CHECK(function);
    return function;
}

#define DRIVER(name, ...) OK(reinterpret_cast<decltype(&name)>(find_in_driver(#name))(__VA_ARGS__))

// Allocations of the least size, side by side, as in one of PyTorch's expandable segments.
class Segment
{
  public:
    // Those from `exportable` on have no handle type.
    Segment(size_t count, CUmemAllocationHandleType handle_type, size_t exportable = SIZE_MAX)
        : count_(count)
    {
        CUmemAllocationProp properties = {};
        properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
        properties.requestedHandleTypes = handle_type;
        properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
        OK(cudaGetDevice(&properties.location.id));
        OK(cudaSetDevice(properties.location.id));
        int gpudirect = 0;
        DRIVER(cuDeviceGetAttribute, &gpudirect,
               CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, properties.location.id);
        properties.allocFlags.gpuDirectRDMACapable = gpudirect != 0;
        DRIVER(cuMemGetAllocationGranularity, &step_, &properties,
               CU_MEM_ALLOC_GRANULARITY_MINIMUM);
        DRIVER(cuMemAddressReserve, &base_, count_ * step_, 0, 0, 0);
        const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
        for (size_t i = 0; i < count_; i++) {
            if (i == exportable)
                properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_NONE;
            CUmemGenericAllocationHandle handle = 0;
            DRIVER(cuMemCreate, &handle, step_, &properties, 0);
            DRIVER(cuMemMap, base_ + i * step_, step_, 0, handle, 0);
            DRIVER(cuMemSetAccess, base_ + i * step_, step_, &access, 1);
            DRIVER(cuMemRelease, handle);
        }
    }

    Segment(const Segment &) = delete;

    ~Segment()
    {
        for (size_t i = 0; i < count_; i++)
            DRIVER(cuMemUnmap, base_ + i * step_, step_);
        DRIVER(cuMemAddressFree, base_, count_ * step_);
    }

    // It starts and ends in the middle of an allocation.
    uint64_t *buffer() const
    {
        return reinterpret_cast<uint64_t *>(base_ + step_ / 2);
    }

    size_t buffer_bytes() const
    {
        return (count_ - 1) * step_;
    }

    // The `words` words around the start of allocation `index`.
    uint64_t *around(size_t index, size_t words) const
    {
        return reinterpret_cast<uint64_t *>(base_ + index * step_) - words / 2;
    }

  private:
    size_t count_;
    size_t step_ = 0;
    CUdeviceptr base_ = 0;
};

// The last word counts an atomic from each PE.
constexpr size_t window_words = 512;

static __global__ void put_and_add(uint64_t *window, const uint64_t *source, int pe, bool is_mapped)
{
    EXPECT(shmemg_ptr(window, pe) != nullptr, is_mapped);
    shmemg_uint64_put_tg(window, source, window_words - 1, pe);
    if (threadIdx.x == 0)
        shmemg_uint64_atomic_add(window + window_words - 1, 1, pe);
    shmemg_quiet();
}

enum class Sender {
    KERNEL,
    STREAM,
    HOST
};

// Sends to a window of symmetric memory on the next PE.
class Traffic
{
  public:
    // Collective.
    explicit Traffic(uint64_t *window) : window_(window)
    {
        source_.write(words_of(me_));
        OK(cudaMemset(window_, 0, window_words * sizeof(uint64_t)));
        OK(cudaDeviceSynchronize());
        shmem_barrier_all();
    }

    void send(Sender sender, bool is_mapped = true) const
    {
        int next = (me_ + 1) % pes_;
        uint64_t *count = window_ + window_words - 1;
        if (sender == Sender::KERNEL) {
            put_and_add<<<1, 64>>>(window_, source_.get(), next, is_mapped);
        } else if (sender == Sender::STREAM) {
            shmemx_uint64_put_signal_on_stream(window_, source_.get(), window_words - 1, count, 1,
                                               SHMEM_SIGNAL_ADD, next, nullptr);
            shmemx_quiet_on_stream(nullptr);
        } else {
            shmem_uint64_put(window_, source_.get(), window_words - 1, next);
            shmem_uint64_atomic_add(count, 1, next);
        }
    }

    // Collective.
    void check() const
    {
        OK(cudaDeviceSynchronize());
        shmem_barrier_all();
        std::vector<uint64_t> got(window_words);
        OK(cudaMemcpy(got.data(), window_, window_words * sizeof(uint64_t), cudaMemcpyDefault));
        CHECK(got == words_of((me_ + pes_ - 1) % pes_));
    }

  private:
    static std::vector<uint64_t> words_of(int pe)
    {
        std::vector<uint64_t> words(window_words, 1);
        for (size_t i = 0; i < window_words - 1; i++)
            words[i] = (uint64_t)(pe + 1) << 32 | i;
        return words;
    }

    int me_ = shmem_my_pe(), pes_ = shmem_n_pes();
    uint64_t *window_;
    Buffer<uint64_t> source_{window_words};
};
