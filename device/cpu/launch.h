// A kernel, and one launch of it.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include <ferry/cpu/kernel.h>

#include "preempt.h"
#include "settings.h"

namespace ferry_cpu
{

struct KnownKernel : ferry_cpu_kernel {
    explicit KnownKernel(const ferry_cpu_kernel &described) : ferry_cpu_kernel(described) {}

    // How much dynamic shared memory a launch may ask for.
    size_t max_shared_bytes() const
    {
        return shared_limit - std::min(shared_limit.load(), *static_shared_bytes);
    }

    std::atomic<size_t> shared_limit{DEFAULT_SHARED_BYTES}; // static and dynamic together
    // How many blocks had to be resident last time, so that the next launch need not find out.
    std::atomic<unsigned> learnt_width{0};
    std::atomic<bool> barrier_reported{false};
    CodeRange code; // set before the first launch
};

struct Launch {
    std::shared_ptr<KnownKernel> kernel;
    dim3 grid, block;
    size_t shared_bytes;
    bool cooperative;
    std::vector<char> values;
    std::vector<void *> arguments; // into `values`
};

inline uint64_t volume(dim3 extent)
{
    return uint64_t{extent.x} * extent.y * extent.z;
}

inline uint3 coordinates(uint64_t rank, dim3 extent)
{
    return {static_cast<unsigned>(rank % extent.x),
            static_cast<unsigned>(rank / extent.x % extent.y),
            static_cast<unsigned>(rank / extent.x / extent.y)};
}

} // namespace ferry_cpu
