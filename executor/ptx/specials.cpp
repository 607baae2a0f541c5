#include "specials.h"

#include <atomic>

#include "base/clock.h"
#include "block.h"
#include "counts.h"
#include "decoder.h"
#include "instructions/opcodes.h"

namespace ferry_ptx
{

struct Special {
    std::string_view name;
    uint64_t (*read)(const Warp &warp, unsigned lane);
    bool changes = false;
};

namespace
{

constexpr std::string_view RESERVED_SHARED = "%reserved_smem_offset_1";

uint64_t workspace(const Warp &warp)
{
    return reinterpret_cast<uintptr_t>(warp.block->grid->workspace);
}

std::atomic<uint64_t> timer_stopped_at; // 0 while it runs

uint64_t global_timer()
{
    uint64_t stopped_at = timer_stopped_at.load(std::memory_order_relaxed);
    return stopped_at ? stopped_at : clock_now();
}

#define VALUE(expression)                                                                          \
    []([[maybe_unused]] const Warp &warp, [[maybe_unused]] unsigned lane) -> uint64_t {            \
        return expression;                                                                         \
    }
#define VECTOR(name, dimensions)                                                                   \
    {name ".x", VALUE((dimensions).x)}, {name ".y", VALUE((dimensions).y)},                        \
    {                                                                                              \
        name ".z", VALUE((dimensions).z)                                                           \
    }

// The clocks all count nanoseconds.
const Special specials[] = {
    VECTOR("%tid", warp.thread_index(lane)),
    VECTOR("%ntid", warp.block->launch().block),
    VECTOR("%ctaid", warp.block->index),
    VECTOR("%nctaid", warp.block->launch().grid),
    {"%laneid", VALUE(lane)},
    {"%warpid", VALUE(warp.index)},
    {"%nwarpid", VALUE(MOST_WARPS)},
    {"%smid", VALUE(warp.block->rank % machine::settings().multiprocessors)},
    {"%nsmid", VALUE(machine::settings().multiprocessors)},
    {"%gridid", VALUE(warp.block->grid->number)},
    {"%lanemask_eq", VALUE(1U << lane)},
    {"%lanemask_lt", VALUE((1U << lane) - 1)},
    {"%lanemask_le", VALUE((2U << lane) - 1)},
    {"%lanemask_gt", VALUE(~((2U << lane) - 1))},
    {"%lanemask_ge", VALUE(~((1U << lane) - 1))},
    {"%dynamic_smem_size", VALUE(warp.block->launch().shared_bytes)},
    {"%total_smem_size", VALUE(warp.block->reserved_shared())},
    // Cooperative groups finds the barrier of its grid through these.
    {"%envreg1", VALUE(workspace(warp) >> 32)},
    {"%envreg2", VALUE(workspace(warp))},
    // And the scratch space of tiles that span several warps.
    {RESERVED_SHARED, VALUE(warp.block->reserved_shared())},
    {"%clock", VALUE(clock_now()), true},
    {"%clock_hi", VALUE(clock_now() >> 32), true},
    {"%clock64", VALUE(clock_now()), true},
    {"%globaltimer", VALUE(global_timer()), true},
    {"%globaltimer_lo", VALUE(global_timer()), true},
    {"%globaltimer_hi", VALUE(global_timer() >> 32), true}};

void read_changing(Warp &warp, const Instruction &instruction, Lanes lanes)
{
    uint64_t value = specials[instruction.modifiers.variant].read(warp, 0);
    each_bit(lanes, [&](unsigned lane) { warp.result(instruction.operand[0]).lane[lane] = value; });
}

Operand held_by_warp(Decoder &decoder, const Special &special)
{
    for (auto [known, operand] : decoder.code.specials)
        if (known == &special)
            return operand;
    return decoder.code.specials.emplace_back(&special, decoder.new_register()).second;
}

} // namespace

void stop_timer()
{
    timer_stopped_at.store(clock_now(), std::memory_order_relaxed);
}

Operand special_register(Statement &statement, const Argument &argument)
{
    std::string name = std::string(argument.name) + std::string(argument.component);
    statement.decoder.code.uses_reserved_shared |= name == RESERVED_SHARED;
    for (const Special &special : specials) {
        if (special.name != name)
            continue;
        if (!special.changes)
            return held_by_warp(statement.decoder, special);
        Modifiers which;
        which.variant = static_cast<uint8_t>(&special - specials);
        return statement.prepare(read_changing, {}, which);
    }
    Statement::refuse(why_unsupported(name));
}

void read_special(Warp &warp, const Special &special, Operand into)
{
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        warp.result(into).lane[lane] = special.read(warp, lane);
}

} // namespace ferry_ptx
