// One instruction's text on its way to an Instruction. Each opcode has a function that takes the
// dotted words that it knows and sets the handler. A word that is left over refuses the
// instruction. The decoder makes one for each instruction, and hands it to instructions/.
#pragma once

#include <initializer_list>
#include <vector>

#include "code.h"
#include "tokens.h"

namespace ferry_ptx
{

class Decoder;
struct Symbol;

// An operand as it is written.
struct Argument {
    enum class Kind : uint8_t {
        NAME,
        NUMBER,
        ADDRESS,
        LIST // {a, b}, (a, b) or a|b
    } kind = Kind::NUMBER;
    std::string_view name, component; // as in %tid and .x
    bool negated = false;
    Number number; // also the offset from a name
    std::vector<Argument> items;
};

class Statement
{
  public:
    // Reads from the opcode through the semicolon.
    Statement(Decoder &of, Tokens &tokens, const Instruction &blank);
    void decode();

    // Each takes a dotted word off the statement. They are named without the dot.
    bool take(std::string_view word);
    // Which of them it has, or -1.
    int take_one_of(std::initializer_list<std::string_view> choices);
    int need_one_of(std::initializer_list<std::string_view> choices);
    Type take_type();
    Space take_space();
    // Hints about caches, which change no result.
    void drop_cache_hints();

    Operand result(const Argument &argument);
    Operand value(const Argument &argument, Type type);
    // One operand for each item of a list, element of a vector register, or half of a b128.
    std::vector<Operand> results(const Argument &argument);
    std::vector<Operand> values(const Argument &argument, Type type);
    // Sets the instruction's offset and space, and returns what the offset is added to.
    Operand address(const Argument &argument, Space space);

    const Argument &operator[](size_t position) const;
    void need_arguments(size_t count) const;

    // The usual form: a result, and sources of these types. A null handler refuses the statement.
    void compute(Handler handler, std::initializer_list<Type> sources);
    // Runs an instruction before this one. Its first operand is a new register, which is returned.
    Operand prepare(Handler handler, std::initializer_list<Operand> sources, Modifiers with = {});

    [[noreturn]] static void refuse(const std::string &cause = "this form is not supported");

    Decoder &decoder;
    Instruction instruction;
    Modifiers &modifiers = instruction.modifiers;
    RegisterUses uses;
    std::string_view opcode;
    std::vector<Argument> arguments;

  private:
    Argument read_argument(Tokens &tokens);
    Argument read_list(Tokens &tokens, std::string_view end);
    // Adds it to the list, with the registers that follow it if the argument is a whole vector.
    Operand register_of(const Symbol &symbol, std::string_view component,
                        std::vector<uint32_t> &list);
    Operand address_of(const Symbol &symbol, uint64_t offset);

    void (*read)(Statement &statement);
    std::vector<std::string_view> words;
};

} // namespace ferry_ptx
