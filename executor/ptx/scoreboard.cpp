#include "scoreboard.h"

#include <algorithm>
#include <utility>

namespace ferry_ptx
{

void Scoreboard::start(uint32_t registers)
{
    ready.assign(registers, 0);
    most_in_flight = earliest = latest = 0;
    recent = {};
}

void Scoreboard::load(uint64_t round, uint64_t bytes)
{
    Round &entry = recent[round % recent.size()];
    entry = {round, bytes + (entry.number == round ? entry.bytes : 0)};
    most_in_flight = std::max(most_in_flight, entry.bytes);
}

void Scoreboard::issue(const Instruction &instruction, const RegisterUses &uses)
{
    uint64_t bytes = std::exchange(accessed, 0);
    bool loads = bytes && !uses.writes.empty();
    Order order = instruction.modifiers.order;
    bool stays_in_order = (bytes && !loads) || order.acquires || order.releases;

    uint64_t round = stays_in_order ? latest : earliest;
    for (uint32_t each : uses.reads)
        round = std::max(round, ready[each]);
    for (uint32_t each : uses.writes)
        ready[each] = round + loads;
    if (loads)
        load(round, bytes);
    latest = std::max(latest, round + (loads && order.acquires));
    if (stays_in_order)
        drain();
}

} // namespace ferry_ptx
