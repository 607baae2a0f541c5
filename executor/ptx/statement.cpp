#include "statement.h"

#include <algorithm>
#include <cassert>

#include "decoder.h"
#include "instructions/opcodes.h"
#include "lanewise.h"
#include "specials.h"

namespace ferry_ptx
{

using Kind = Argument::Kind;

Statement::Statement(Decoder &of, Tokens &tokens, const Instruction &blank)
    : decoder(of), instruction(blank), opcode(tokens.name())
{
    bool is_real = false;
    while (tokens.at_directive())
        is_real |= type_named(words.emplace_back(tokens.next())).value_or(Type()).is_real();
    // Before the operands, which in an unknown instruction may have a syntax of their own.
    read = find_opcode(opcode, is_real).read;
    if (take("bulk"))
        refuse(why_unsupported(".bulk"));
    for (; !tokens.take(";"); tokens.take(","))
        arguments.push_back(read_argument(tokens));
}

void Statement::decode()
{
    read(*this);
    if (!words.empty())
        refuse(why_unsupported(words[0]));
    if (!instruction.run)
        refuse();
}

void Statement::refuse(const std::string &cause)
{
    throw Refusal{cause};
}

Argument Statement::read_list(Tokens &tokens, std::string_view end)
{
    Argument list;
    list.kind = Kind::LIST;
    for (; !tokens.take(end); tokens.take(","))
        list.items.push_back(read_argument(tokens));
    return list;
}

Argument Statement::read_argument(Tokens &tokens)
{
    if (tokens.take("{"))
        return read_list(tokens, "}");
    if (opcode == "call" && tokens.take("("))
        return read_list(tokens, ")");
    bool is_address = tokens.take("[");
    Argument argument;
    argument.negated = tokens.take("!");
    if (tokens.at_name()) {
        argument.kind = Kind::NAME;
        argument.name = tokens.next();
        if (tokens.at_directive())
            argument.component = tokens.next();
    }
    if (argument.kind == Kind::NUMBER || tokens.peek() == "+" || tokens.peek() == "-")
        argument.number = tokens.number();
    if (is_address) {
        argument.kind = Kind::ADDRESS;
        tokens.expect("]");
    }
    if (!tokens.take("|"))
        return argument;
    Argument pair;
    pair.kind = Kind::LIST;
    pair.items = {argument, read_argument(tokens)};
    return pair;
}

bool Statement::take(std::string_view word)
{
    auto found = std::find_if(words.begin(), words.end(),
                              [&](std::string_view each) { return each.substr(1) == word; });
    if (found == words.end())
        return false;
    words.erase(found);
    return true;
}

int Statement::take_one_of(std::initializer_list<std::string_view> choices)
{
    for (const std::string_view &choice : choices)
        if (take(choice))
            return static_cast<int>(&choice - choices.begin());
    return -1;
}

int Statement::need_one_of(std::initializer_list<std::string_view> choices)
{
    int choice = take_one_of(choices);
    if (choice < 0)
        refuse(words.empty() ? "this form is not supported" : why_unsupported(words[0]));
    return choice;
}

Type Statement::take_type()
{
    for (std::string_view word : words)
        if (std::optional<Type> type = type_named(word)) {
            take(word.substr(1));
            return *type;
        }
    refuse(words.empty() ? "this form is not supported" : why_unsupported(words[0]));
}

Space Statement::take_space()
{
    for (std::string_view word : words)
        if (std::optional<Space> space = space_named(word)) {
            take(word.substr(1));
            return *space;
        }
    return Space::GENERIC;
}

void Statement::drop_cache_hints()
{
    if (take("L2::cache_hint") && !arguments.empty())
        arguments.pop_back();
    take_one_of({"ca", "cg", "cs", "lu", "wb", "wt"});
    auto is_hint = [](std::string_view word) { return word.rfind(".L", 0) == 0; };
    words.erase(std::remove_if(words.begin(), words.end(), is_hint), words.end());
}

const Argument &Statement::operator[](size_t position) const
{
    if (position >= arguments.size())
        refuse("an operand is missing");
    return arguments[position];
}

void Statement::need_arguments(size_t count) const
{
    if (arguments.size() != count)
        refuse();
}

Operand Statement::register_of(const Symbol &symbol, std::string_view component,
                               std::vector<uint32_t> &list)
{
    size_t element = component.empty() ? 0 : std::string_view("xyzwrgba").find(component[1]);
    if (element == std::string_view::npos || element % 4 >= symbol.registers ||
        component.size() > 2)
        refuse(why_unsupported(component));
    Operand first = Operand::in_register(symbol.value + element % 4);
    for (unsigned i = 0; i < (component.empty() ? symbol.registers : 1); i++)
        list.push_back(first.index + i);
    return first;
}

Operand Statement::result(const Argument &argument)
{
    if (argument.name == "_")
        return decoder.new_register();
    const Symbol *symbol = argument.kind == Kind::NAME ? decoder.find(argument.name) : nullptr;
    if (!symbol || symbol->space != Space::REGISTER)
        refuse("a result is no register");
    return register_of(*symbol, argument.component, uses.writes);
}

static uint64_t sum(uint64_t a, uint64_t b)
{
    return a + b;
}

static bool opposite(bool a)
{
    return !a;
}

// In the symbol's own state space.
Operand Statement::address_of(const Symbol &symbol, uint64_t offset)
{
    Operand within = decoder.constant(symbol.value + offset);
    if (symbol.space == Space::LOCAL)
        return prepare(lanewise<sum>, {FRAME, within});
    if (symbol.is_dynamic)
        return prepare(lanewise<sum>, {decoder.dynamic_shared, within});
    return within;
}

Operand Statement::value(const Argument &argument, Type type)
{
    if (argument.kind == Kind::NUMBER)
        return decoder.constant(bits_of(argument.number, type) ^ -uint64_t{argument.negated});
    if (argument.kind != Kind::NAME)
        refuse();
    const Symbol *symbol = decoder.find(argument.name);
    if (!symbol)
        return special_register(*this, argument);
    if (symbol->space != Space::REGISTER)
        return address_of(*symbol, argument.number.bits);
    Operand held = register_of(*symbol, argument.component, uses.reads);
    if (argument.number.bits)
        return prepare(lanewise<sum>, {held, decoder.constant(argument.number.bits)});
    return argument.negated ? prepare(lanewise<opposite>, {held}) : held;
}

// The parts of an argument that is no list, given the first.
static std::vector<Operand> parts_from(Operand first, const Symbol *symbol, const Argument &whole)
{
    std::vector<Operand> parts{first};
    if (symbol && whole.component.empty())
        while (parts.size() < symbol->registers)
            parts.push_back(Operand::in_register(parts.back().index + 1));
    return parts;
}

std::vector<Operand> Statement::results(const Argument &argument)
{
    if (argument.kind != Kind::LIST)
        return parts_from(result(argument), decoder.find(argument.name), argument);
    std::vector<Operand> all;
    for (const Argument &item : argument.items)
        all.push_back(result(item));
    return all;
}

std::vector<Operand> Statement::values(const Argument &argument, Type type)
{
    if (argument.kind != Kind::LIST)
        return parts_from(value(argument, type), decoder.find(argument.name), argument);
    std::vector<Operand> all;
    for (const Argument &item : argument.items)
        all.push_back(value(item, type));
    return all;
}

Operand Statement::address(const Argument &argument, Space space)
{
    if (argument.kind != Kind::ADDRESS)
        refuse();
    // A function's parameters lie in its frame.
    modifiers.space = space == Space::PARAMETER && !decoder.in_kernel() ? Space::LOCAL : space;
    instruction.offset = static_cast<int64_t>(argument.number.bits);
    if (argument.name.empty())
        return decoder.constant(0);
    const Symbol *symbol = decoder.find(argument.name);
    if (!symbol)
        refuse("the name " + std::string(argument.name) + " is unknown");
    if (symbol->space == Space::REGISTER)
        return register_of(*symbol, argument.component, uses.reads);
    modifiers.space = symbol->space;
    instruction.offset += static_cast<int64_t>(symbol->value);
    if (symbol->is_dynamic)
        return decoder.dynamic_shared;
    return symbol->space == Space::LOCAL ? FRAME : decoder.constant(0);
}

void Statement::compute(Handler handler, std::initializer_list<Type> sources)
{
    need_arguments(sources.size() + 1);
    instruction.run = handler;
    instruction.operand[0] = result(arguments[0]);
    size_t position = 1;
    for (Type type : sources) {
        instruction.operand[position] = value(arguments[position], type);
        position++;
    }
}

Operand Statement::prepare(Handler handler, std::initializer_list<Operand> sources, Modifiers with)
{
    assert(sources.size() < instruction.operand.size());
    if (!handler)
        refuse();
    Instruction first = instruction;
    first.run = handler;
    first.modifiers = with;
    first.counted = false;
    first.operand[0] = decoder.new_register();
    std::copy(sources.begin(), sources.end(), first.operand.begin() + 1);
    decoder.emit(first);
    return first.operand[0];
}

} // namespace ferry_ptx
