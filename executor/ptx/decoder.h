// Turns a kernel, and every function that it may call, into Code. It lays out registers, frames and
// shared memory. An instruction that it refuses becomes one that says so when a thread reaches it.
// It runs under the Linker's lock, on the thread that first uses the kernel.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "code.h"
#include "flow.h"
#include "linker.h"

namespace ferry_ptx
{

struct Symbol {
    Space space = Space::GENERIC; // that of a function
    uint64_t value = 0;           // an address in the space, or a register's index
    size_t bytes = 0;
    unsigned registers = 1;
    bool is_dynamic = false; // an extern __shared__ array
    bool is_predicate = false;
    const Definition *function = nullptr;
};

class Decoder
{
  public:
    Decoder(Linker &of, const Definition &entry);
    Kernel finish();

    // Null for a name that nothing declares.
    const Symbol *find(std::string_view name);
    bool in_kernel() const
    {
        return function == &code.functions.front();
    }

    Operand constant(uint64_t bits);
    Operand new_register();
    void emit(const Instruction &instruction, RegisterUses uses = {});

    // These are for the instruction that is being decoded, which ends its basic block.
    void branches_to(std::string_view label);
    void leaves_function();

    // The function will be decoded too.
    const Function *callee(const Definition &definition);
    void calls_by_pointer();

    Code code;
    const Operand dynamic_shared; // the address at which that starts

  private:
    // The names between a pair of braces.
    struct Names {
        Names *outer;
        uint32_t frame_top;
        std::unordered_map<std::string_view, Symbol> symbols{};
        std::unordered_map<std::string_view, Declaration> ranges{};
        std::unordered_map<std::string_view, uint32_t> labels{}; // of basic blocks
        std::unordered_map<std::string_view, std::vector<std::string_view>> target_lists{};
    };

    using Position = std::array<unsigned, 3>; // file, line and column

    struct Branch {
        uint32_t instruction, block;
        const Names *names;
        std::string_view label;
    };

    void decode_function(const Definition &definition);
    void declare_parameters(const Definition &definition);
    void read_item(Tokens &tokens);
    void read_directive(Tokens &tokens);
    void read_location(Tokens &tokens);
    void read_label(Tokens &tokens, std::string_view label);
    void read_instruction(Tokens &tokens);
    Symbol place(const Declaration &declared);
    const Symbol *find_in_module(std::string_view name);
    void begin_block();
    uint32_t block_of(const Names *from, std::string_view label) const;
    void resolve(const Branch &branch);

    Linker &linker;
    Kernel kernel;
    size_t dynamic_alignment = 0; // while no dynamic shared array has been named
    std::unordered_map<uint64_t, Operand> constants;
    std::unordered_map<const Definition *, Symbol> definitions;
    std::deque<const Definition *> waiting; // in the order of code.functions

    // Of the function that is being decoded.
    Function *function = nullptr;
    const Module *module = nullptr;
    std::deque<Names> all_names;
    Names *names = nullptr;
    std::vector<BasicBlock> blocks;
    std::vector<Branch> branches;
    std::string_view branch_label;
    bool ends_block = false;
    Origin origin{};
    std::map<Position, Position> outermost_calls;
};

Kernel decode_kernel(Linker &linker, const Definition &entry);

} // namespace ferry_ptx
