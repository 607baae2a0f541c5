// A warp: its registers, and which of its lanes run next. It belongs to one Block, and only that
// block's OS thread uses it.
//
// Each lane has a program counter of its own. Lanes at the same instruction form a path, and run
// together. A lane is on the active path, on a ready one, waiting for other threads, or has exited.
#pragma once

#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "code.h"
#include "interpreter.h"
#include "runtime/lanes.h"
#include "scoreboard.h"

namespace ferry_ptx
{

class Block;

using ferry_cpu::bits_where;
using ferry_cpu::coordinates;
using ferry_cpu::each_bit;
using ferry_cpu::first_bit;

std::string hexadecimal(uint64_t value);

// What a return restores.
struct Frame {
    const Instruction *call;
    const Function *callee;
    uint32_t base, top;          // the caller's
    std::vector<uint64_t> saved; // the lane's part of the callee's registers, if it recurses
};

struct Thread {
    std::vector<Frame> frames;
    uint32_t stack_top = 0;
    const Instruction *waits_at = nullptr;
    Lanes members = 0; // of its latest warp operation
};

// How a turn ended, from the least busy to the most.
enum class Turn {
    SLEPT,  // at a nanosleep
    POLLED, // reading the same value again
    WAITS,  // for other warps, or it has finished
    WORKED
};

class Warp
{
  public:
    void start(Block &of, unsigned position, Lanes lanes);
    bool can_run() const
    {
        return !ready.empty();
    }
    Turn take_turn();

    const Register &operator[](Operand operand) const
    {
        return banks[operand.is_constant][operand.index];
    }

    Register &result(Operand operand)
    {
        return registers[operand.index];
    }

    Lanes predicate(Operand operand) const
    {
        return static_cast<Lanes>((*this)[operand].lane[0]);
    }

    void set_predicate(Operand operand, Lanes lanes, Lanes values)
    {
        result(operand).lane[0] = (predicate(operand) & ~lanes) | (values & lanes);
    }

    // These take lanes off the active path.
    void jump(Lanes lanes, uint32_t target);
    void go_to(Lanes lanes, const Instruction *target);
    void wait(Lanes lanes, const Instruction &at);
    void exit(Lanes lanes);
    // Lets the other paths and warps run.
    void yield(Turn why);

    // Lets waiting lanes go on, after the inner handler of the instruction at which each waits.
    void resume(Lanes lanes);

    // At the start of a basic block, where other lanes may be waiting for these.
    void reconverge()
    {
        if (scoreboard)
            scoreboard->drain();
        if (--budget <= 0 || !ready.empty())
            go_to(active, next);
    }

    // Tells a loop that polls from one that works. It may end the active path's turn.
    void note_strong_read(const Instruction &instruction, const char *at, uint64_t value);
    void note_write();

    // Resumes the lanes in warp operations whose members have all arrived.
    void finish_warp_ops();

    char *stack_of(unsigned lane)
    {
        return stacks.data() + size_t{lane} * stack_bytes;
    }
    // Moves the top of a lane's stack up, and returns the start of the new bytes.
    uint32_t push(const Instruction &instruction, unsigned lane, uint64_t bytes, size_t alignment);

    unsigned thread_of(unsigned lane) const
    {
        return index * WARP_SIZE + lane;
    }
    Dimensions thread_index(unsigned lane) const;
    // "block (0,0,0), thread (1,0,0)"
    std::string thread_label(unsigned lane) const;
    [[noreturn]] void trap(const Instruction &instruction, unsigned lane) const;
    [[noreturn]] void fail(const Instruction &instruction, unsigned lane,
                           const std::string &cause) const;

    Block *block = nullptr;
    const Code *code = nullptr;
    unsigned index = 0;
    Lanes live = 0, active = 0;
    Lanes in_warp_op = 0; // waiting in a warp operation
    Register inputs{};    // the value that each passed to it
    std::array<Thread, WARP_SIZE> threads;
    size_t stack_bytes = 0;                 // of each lane
    std::unique_ptr<Scoreboard> scoreboard; // under FERRY_STATS

  private:
    struct Path {
        const Instruction *next;
        size_t depth; // of calls
        Lanes lanes;
        bool yielded; // it runs again in the next turn
    };

    void add_path(Lanes lanes, const Instruction *at, bool yielded);
    bool choose_path();
    void run_path();

    std::unique_ptr<Register[]> registers;
    size_t register_room = 0;
    std::array<const Register *, 2> banks{};
    std::vector<char> stacks;

    const Instruction *next = nullptr;
    std::vector<Path> ready;
    int budget = 0; // basic blocks left in this turn
    unsigned long_turns = 0;
    unsigned forced_yields = 0; // times that the leading paths were made to yield to the others
    Turn outcome = Turn::WAITS;
    uint64_t epoch = 0; // counts writes and sleeps: a loop that has either is not spinning
    std::array<uint64_t, 16> strong_reads{};
};

} // namespace ferry_ptx
