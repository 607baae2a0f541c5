// A kernel and the functions that it calls, decoded. An instruction is a handler and its operands,
// and the handler does the work of all of a warp's active lanes at once. The decoder writes these,
// and from then on the threads that run blocks only read them.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "types.h"

namespace ferry_ptx
{

constexpr unsigned WARP_SIZE = 32;

// A bit for each lane of a warp.
using Lanes = uint32_t;
constexpr Lanes ALL_LANES = ~Lanes{0};

// One register of every lane. Bits above its type's width mean nothing. A predicate is a Lanes in
// the first word, and a b128 or a vector takes adjacent registers.
struct alignas(64) Register {
    std::array<uint64_t, WARP_SIZE> lane;
};

// A register of the warp, or a constant of the code.
struct Operand {
    uint32_t index : 31;
    uint32_t is_constant : 1;

    static constexpr Operand in_register(uint64_t number)
    {
        return {static_cast<uint32_t>(number), 0};
    }

    static constexpr Operand constant(uint64_t number)
    {
        return {static_cast<uint32_t>(number), 1};
    }
};

// The offset of the running function's frame in local memory, and the carry flag.
constexpr Operand FRAME = Operand::in_register(0), CARRY = Operand::in_register(1);
constexpr uint32_t RESERVED_REGISTERS = 2;

enum class Rounding : uint8_t {
    NEAREST_EVEN,
    ZERO,
    DOWN,
    UP,
    NEAREST_AWAY
};

enum class Scope : uint8_t {
    BLOCK,
    GPU,
    SYSTEM
};

// The order of a memory access or a fence.
struct Order {
    bool strong : 1; // relaxed, volatile or more
    bool acquires : 1;
    bool releases : 1;
    bool sequential : 1;
    Scope scope;
};

// What is left of an instruction's dotted words once its handler has been chosen.
struct Modifiers {
    Type type, source_type;
    Rounding rounding = Rounding::NEAREST_EVEN;
    bool flushes = false, saturates = false, stays_finite = false, rectifies = false;
    uint8_t variant = 0; // its meaning is the handler's
    uint8_t elements = 1;
    Space space = Space::GENERIC;
    Order order{};
};

class Warp;
struct Instruction;
using Handler = void (*)(Warp &warp, const Instruction &instruction, Lanes lanes);

struct Instruction {
    Handler run = nullptr;
    Handler inner = nullptr; // for a handler that wraps another
    std::array<Operand, 9> operand{};
    Operand guard{};
    Lanes guard_flip = 0;
    bool guarded = false;
    bool counted = true; // false for those that the decoder adds
    Modifiers modifiers;
    uint32_t target = 0; // an instruction, or an entry in one of the code's tables
    uint32_t rank = 0;   // see order_blocks
    int64_t offset = 0;  // of an address
};

// Where an instruction came from.
struct Origin {
    struct Line {
        std::string_view file;
        unsigned number;
    };

    std::string_view text;
    Line line;
    Line inlined_at; // the outermost call that it was inlined through, if any
};

// The registers of an instruction, by what it does with them.
struct RegisterUses {
    std::vector<uint32_t> reads, writes;
};

// A parameter's or a result's place in a frame.
struct Slot {
    uint32_t offset, bytes;
};

struct Function {
    uint32_t entry = 0;
    uint32_t frame_bytes = 0, frame_alignment = 16;
    std::vector<std::pair<Operand, bool>> registers; // and whether each is a predicate
    std::vector<Slot> parameters, results;
};

struct CallSite {
    std::vector<Slot> arguments, results;
    const Function *callee = nullptr; // null for a call through a pointer
};

struct Special;

struct Code {
    int gpu = 0;
    std::vector<Instruction> instructions;
    std::vector<Origin> origins;    // one for each
    std::vector<RegisterUses> uses; // the same
    std::vector<Register> constants;
    uint32_t registers = RESERVED_REGISTERS;
    // The special registers that keep their value, and where a warp holds them.
    std::vector<std::pair<const Special *, Operand>> specials;
    bool uses_reserved_shared = false;

    std::deque<Function> functions; // the kernel is the first
    std::unordered_map<uint64_t, const Function *> functions_by_address;
    std::vector<CallSite> calls;
    std::vector<std::vector<uint32_t>> branch_tables;
    std::vector<std::string> refusals;
};

} // namespace ferry_ptx
