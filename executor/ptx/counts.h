// What FERRY_STATS counts of a kernel. An instruction, a fence or a read counts once for all the
// lanes that execute it together. Each Block adds its own to its grid's as it ends, on its OS
// thread, and the grid adds those to the totals.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace ferry_ptx
{

struct Counts {
    uint64_t launches = 0, instructions = 0;
    std::array<uint64_t, 3> fences{}; // by Scope. An access that releases holds one.
    uint64_t host_reads = 0;
    uint64_t host_bytes = 0, peer_bytes = 0; // written
    uint64_t load_rounds = 0;                // of each launch's slowest warp: see scoreboard.h
    // Each is the most of any launch. The bytes are as if all its warps ran at once.
    uint64_t blocks = 0, bytes_in_flight = 0, parameter_bytes = 0;

    // Adds a part that runs at the same time.
    void add_beside(const Counts &other);
    // Adds a later launch.
    void add_after(const Counts &other);
};

void add_launch(const std::string &kernel, const Counts &counts);
// Those of all launches that have ended since the last call.
Counts take_counts();
// Stops %globaltimer for good. A wait then never reports that it is long, which takes fences.
void stop_timer();

} // namespace ferry_ptx

// The PTX runner exports those two for tests.
extern "C" void ferry_ptx_take_counts(ferry_ptx::Counts *counts);
extern "C" void ferry_ptx_stop_timer();
