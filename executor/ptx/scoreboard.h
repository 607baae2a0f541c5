// Under FERRY_STATS, how long one warp would wait for its loads from global memory. Time is counted
// in rounds: such a load or atomic takes one, and all else takes none. Within a basic block an
// instruction issues as soon as its registers are ready, since ptxas moves loads up. None passes a
// branch, a global store or an ordered access. Only the warp's own OS thread uses this.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "code.h"

namespace ferry_ptx
{

class Scoreboard
{
  public:
    void start(uint32_t registers);

    // The instruction that is running accesses this many bytes of global memory.
    void note_access(uint64_t bytes)
    {
        accessed += bytes;
    }

    // After an instruction has run.
    void issue(const Instruction &instruction, const RegisterUses &uses);

    // No later instruction issues before any so far.
    void drain()
    {
        earliest = latest;
    }

    uint64_t rounds() const
    {
        return latest;
    }

    uint64_t most_in_flight = 0; // bytes that one round has loaded

  private:
    struct Round {
        uint64_t number, bytes;
    };

    void load(uint64_t round, uint64_t bytes);

    std::vector<uint64_t> ready; // by register: the round from which it has its value
    uint64_t earliest = 0, latest = 0;
    uint64_t accessed = 0;
    std::array<Round, 16> recent{};
};

} // namespace ferry_ptx
