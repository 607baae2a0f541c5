// Runs the blocks of a grid on a pool of OS threads.
#pragma once

#include <atomic>
#include <cstdint>

#include "launch.h"

namespace ferry_cpu
{

// What the blocks of a running launch share.
struct Grid {
    const Launch &launch;
    const uint64_t blocks;
    std::atomic<uint64_t> started{0};
    std::atomic<uint64_t> finished{0};
    std::atomic<uint64_t> barrier_arrivals{0};
};

// The caller runs blocks too, and returns when all have finished.
void run_grid(const Launch &launch);

} // namespace ferry_cpu
