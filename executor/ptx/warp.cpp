#include "warp.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "base/compiler.h"
#include "block.h"
#include "specials.h"

namespace ferry_ptx
{

constexpr int BLOCKS_PER_TURN = 1024, BLOCKS_PER_WEAK_TURN = 32;
// A path that has used so many whole turns may be spinning on lanes that wait to reconverge with
// it.
constexpr unsigned TURNS_BEFORE_YIELD = 16;
constexpr unsigned SPLIT_ONE_IN = 4;

void Warp::start(Block &of, unsigned position, Lanes lanes)
{
    block = &of;
    code = of.launch().kernel.code.get();
    index = position;
    live = lanes;
    active = in_warp_op = 0;
    long_turns = forced_yields = 0;
    strong_reads = {};
    if (register_room < code->registers) {
        register_room = code->registers;
        // Not zeroed, so that the pages of registers that no lane writes are never touched.
        registers.reset(new Register[register_room]);
    }
    if (machine::settings().counts && !scoreboard)
        scoreboard = std::make_unique<Scoreboard>();
    if (scoreboard)
        scoreboard->start(code->registers);
    banks = {registers.get(), code->constants.data()};
    result(FRAME).lane.fill(0);
    for (auto [special, operand] : code->specials)
        read_special(*this, *special, operand);

    const Function &kernel = code->functions.front();
    stack_bytes = round_up(kernel.frame_bytes, kernel.frame_alignment);
    stacks.resize(std::max(stacks.size(), WARP_SIZE * stack_bytes));
    for (Thread &thread : threads) {
        thread.frames.clear();
        thread.stack_top = kernel.frame_bytes;
    }
    add_path(lanes, code->instructions.data(), false);
}

// The lanes are at the same depth of calls.
void Warp::add_path(Lanes lanes, const Instruction *at, bool yielded)
{
    size_t depth = threads[first_bit(lanes)].frames.size();
    for (Path &path : ready)
        if (path.next == at && path.depth == depth) {
            path.lanes |= lanes;
            return;
        }
    ready.push_back({at, depth, lanes, yielded});
}

bool Warp::choose_path()
{
    auto key = [](const Path &path) {
        return std::tuple(path.yielded, ~path.depth, path.next->rank, path.next);
    };
    auto first = std::min_element(ready.begin(), ready.end(),
                                  [&](const Path &a, const Path &b) { return key(a) < key(b); });
    if (first == ready.end() || first->yielded)
        return false;
    next = first->next;
    active = first->lanes;
    // Under weak memory, some of the lanes run ahead of the others.
    if (block->weak && block->random() % SPLIT_ONE_IN == 0)
        if (Lanes ahead = active & static_cast<Lanes>(block->random()))
            active = ahead;
    first->lanes &= ~active;
    first->yielded = true;
    if (!first->lanes)
        ready.erase(first);
    return true;
}

void Warp::run_path()
{
    uint64_t executed = 0;
    if (scoreboard)
        scoreboard->drain();
    while (active) {
        const Instruction &instruction = *next++;
        executed += instruction.counted;
        Lanes lanes = active;
        if (instruction.guarded)
            lanes &= predicate(instruction.guard) ^ instruction.guard_flip;
        if (lanes)
            instruction.run(*this, instruction, lanes);
        if (scoreboard)
            scoreboard->issue(instruction, code->uses[&instruction - code->instructions.data()]);
    }
    block->counts.instructions += executed;
}

Turn Warp::take_turn()
{
    budget = BLOCKS_PER_TURN;
    if (block->weak)
        budget = 1 + static_cast<int>(block->random() % BLOCKS_PER_WEAK_TURN);
    outcome = Turn::WAITS;
    if (long_turns >= TURNS_BEFORE_YIELD && ready.size() > 1) {
        long_turns = 0;
        // Several paths may be waiting, so each gets to be the one that runs.
        for (size_t passed = 1 + forced_yields++ % (ready.size() - 1); passed && choose_path();
             passed--)
            yield(Turn::WAITS);
    }
    while (budget > 0 && choose_path())
        run_path();
    for (Path &path : ready)
        path.yielded = false;
    long_turns = budget > 0 ? 0 : long_turns + 1;
    // The short turns of weak memory say nothing of what the warp was doing.
    return budget > 0 || block->weak ? outcome : Turn::WORKED;
}

void Warp::jump(Lanes lanes, uint32_t target)
{
    const Instruction *start = &code->instructions[target];
    if (lanes == active)
        next = start;
    else
        go_to(lanes, start + 1); // which is where lanes that reconverge wait
}

void Warp::go_to(Lanes lanes, const Instruction *target)
{
    active &= ~lanes;
    add_path(lanes, target, false);
}

void Warp::wait(Lanes lanes, const Instruction &at)
{
    active &= ~lanes;
    each_bit(lanes, [&](unsigned lane) { threads[lane].waits_at = &at; });
}

void Warp::resume(Lanes lanes)
{
    while (lanes) {
        const Thread &first = threads[first_bit(lanes)];
        Lanes alike = bits_where(lanes, [&](unsigned lane) {
            return threads[lane].waits_at == first.waits_at &&
                   threads[lane].frames.size() == first.frames.size();
        });
        if (Handler inner = first.waits_at->inner)
            inner(*this, *first.waits_at, alike);
        add_path(alike, first.waits_at + 1, false);
        lanes &= ~alike;
    }
}

void Warp::exit(Lanes lanes)
{
    active &= ~lanes;
    live &= ~lanes;
    if (in_warp_op)
        finish_warp_ops();
    block->note_exit(*this, lanes);
}

void Warp::yield(Turn why)
{
    outcome = std::min(outcome, why);
    epoch += why == Turn::SLEPT;
    add_path(active, next, true);
    active = 0;
}

void Warp::note_strong_read(const Instruction &instruction, const char *at, uint64_t value)
{
    auto position = static_cast<size_t>(&instruction - code->instructions.data());
    uint64_t &before = strong_reads[(position + first_bit(active)) % strong_reads.size()];
    constexpr uint64_t MIX = 0x9e3779b97f4a7c15;
    uint64_t now = ((reinterpret_cast<uintptr_t>(at) * MIX + value) * MIX + epoch) * MIX + position;
    if (std::exchange(before, now) == now)
        yield(Turn::POLLED);
}

void Warp::note_write()
{
    epoch++;
    block->progressed = true;
}

void Warp::finish_warp_ops()
{
    Lanes complete = 0;
    for (Lanes unseen = in_warp_op; unseen;) {
        const Thread &first = threads[first_bit(unseen)];
        Lanes members = first.members & live;
        Lanes arrived = bits_where(members & in_warp_op, [&](unsigned lane) {
            return (threads[lane].members & live) == members &&
                   threads[lane].waits_at->inner == first.waits_at->inner;
        });
        complete |= arrived == members ? arrived : 0;
        unseen &= ~arrived;
    }
    in_warp_op &= ~complete;
    resume(complete);
}

uint32_t Warp::push(const Instruction &instruction, unsigned lane, uint64_t bytes, size_t alignment)
{
    size_t limit = machine::settings().stack_bytes;
    size_t start = round_up(threads[lane].stack_top, alignment);
    if (bytes > limit || start + bytes > limit)
        fail(instruction, lane,
             "the stack of " + std::to_string(limit / 1024) +
                 " KiB overflowed; raise FERRY_CPU_STACK_SIZE");
    if (start + bytes > stack_bytes) {
        size_t grown = round_up(std::max(start + bytes, 2 * stack_bytes), 16);
        std::vector<char> moved(WARP_SIZE * grown);
        for (unsigned each = 0; each < WARP_SIZE; each++)
            std::copy_n(stack_of(each), stack_bytes, &moved[each * grown]);
        stacks = std::move(moved);
        stack_bytes = grown;
    }
    threads[lane].stack_top = static_cast<uint32_t>(start + bytes);
    return static_cast<uint32_t>(start);
}

Dimensions Warp::thread_index(unsigned lane) const
{
    return coordinates(thread_of(lane), block->launch().block);
}

} // namespace ferry_ptx
