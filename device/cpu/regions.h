// What the executor knows about an address.
#pragma once

#include <cstddef>
#include <optional>

#include <cuda_runtime_api.h>

namespace ferry_cpu
{

struct Region {
    enum class Kind {
        DEVICE,
        MANAGED,
        PINNED,
        REGISTERED,
        SYMBOL
    } kind;
    const char *start;
    size_t bytes;
    int device;
};

// Nothing for ordinary, pageable host memory.
std::optional<Region> region_of(const void *address);

size_t physical_memory();

} // namespace ferry_cpu
