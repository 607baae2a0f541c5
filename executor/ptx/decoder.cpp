#include "decoder.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/compiler.h"
#include "instructions/opcodes.h"
#include "statement.h"

namespace ferry_ptx
{

Decoder::Decoder(Linker &of, const Definition &entry)
    : dynamic_shared(Operand::constant(0)), linker(of)
{
    if (!entry.refused.empty())
        throw Refusal{why_unsupported(entry.refused)};
    code.gpu = linker.gpu;
    code.constants.emplace_back();
    kernel.name = source_name(entry.declared.name);
    kernel.max_threads = entry.max_threads;
    kernel.required_block = entry.required_block;
    kernel.architecture = entry.module->architecture;
    callee(entry);
}

Kernel Decoder::finish()
{
    for (size_t i = 0; i < waiting.size(); i++) {
        function = &code.functions[i];
        decode_function(*waiting[i]);
    }
    if (dynamic_alignment)
        kernel.shared_bytes = round_up(kernel.shared_bytes, dynamic_alignment);
    code.constants[dynamic_shared.index].lane.fill(kernel.shared_bytes);
    kernel.local_bytes = code.functions.front().frame_bytes;
    kernel.code = std::make_shared<Code>(std::move(code));
    return std::move(kernel);
}

const Function *Decoder::callee(const Definition &definition)
{
    const Function *&known = code.functions_by_address[linker.address_of(definition)];
    if (!known) {
        known = &code.functions.emplace_back();
        waiting.push_back(&definition);
    }
    return known;
}

// The pointer may come from another kernel, so it may be that of any function.
void Decoder::calls_by_pointer()
{
    for (const Module &each : linker.modules)
        for (const auto &[name, definition] : each.definitions)
            if (definition.kind == Definition::Kind::FUNCTION && !definition.body.empty() &&
                linker.resolve(each, name) == &definition)
                callee(definition);
}

Operand Decoder::constant(uint64_t bits)
{
    auto [entry, is_new] = constants.try_emplace(bits, Operand::constant(code.constants.size()));
    if (is_new)
        code.constants.emplace_back().lane.fill(bits);
    return entry->second;
}

Operand Decoder::new_register()
{
    return Operand::in_register(code.registers++);
}

void Decoder::emit(const Instruction &instruction, RegisterUses uses)
{
    if (instruction.guarded)
        uses.reads.push_back(instruction.guard.index);
    code.uses.push_back(std::move(uses));
    code.instructions.push_back(instruction);
    code.origins.push_back(origin);
}

template <class Offset> static Offset append(Offset &end, const Declaration &declared)
{
    auto start = static_cast<Offset>(round_up(end, declared.alignment));
    end = static_cast<Offset>(start + declared.bytes);
    return start;
}

// Gives room to a register, or to a variable that is shared or lies in the frame.
Symbol Decoder::place(const Declaration &declared)
{
    if (declared.space == Space::REGISTER) {
        unsigned count = declared.type.bits == 128 ? 2 : declared.elements;
        Symbol symbol{Space::REGISTER, code.registers, 0, count, false, declared.type == PRED};
        for (unsigned i = 0; i < count; i++)
            function->registers.emplace_back(new_register(), symbol.is_predicate);
        return symbol;
    }
    if (declared.space == Space::SHARED && declared.bytes == 0) {
        dynamic_alignment = std::max({dynamic_alignment, declared.alignment, size_t{16}});
        return {Space::SHARED, 0, 0, 1, true};
    }
    if (declared.space == Space::SHARED)
        return {Space::SHARED, append(kernel.shared_bytes, declared), declared.bytes};
    if (declared.space != Space::LOCAL && declared.space != Space::PARAMETER)
        throw Refusal{"the variable " + std::string(declared.name) + " cannot be in a function"};
    Symbol symbol{Space::LOCAL, append(names->frame_top, declared), declared.bytes};
    function->frame_bytes = std::max(function->frame_bytes, names->frame_top);
    function->frame_alignment =
        std::max(function->frame_alignment, static_cast<uint32_t>(declared.alignment));
    return symbol;
}

const Symbol *Decoder::find_in_module(std::string_view name)
{
    const Definition *definition = linker.resolve(*module, name);
    if (!definition)
        return nullptr;
    if (auto known = definitions.find(definition); known != definitions.end())
        return &known->second;
    Symbol symbol{definition->declared.space};
    if (symbol.space == Space::SHARED)
        symbol = place(definition->declared);
    else
        symbol.value = linker.address_of(*definition);
    if (definition->kind != Definition::Kind::VARIABLE)
        symbol.function = definition;
    return &(definitions[definition] = symbol);
}

// A register of a range, such as %r<900>, gets its room when it is first named.
const Symbol *Decoder::find(std::string_view name)
{
    std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
    size_t number = SIZE_MAX;
    std::from_chars(name.data() + stem.size(), name.data() + name.size(), number);
    for (Names *level = names; level; level = level->outer) {
        if (auto known = level->symbols.find(name); known != level->symbols.end())
            return &known->second;
        auto range = level->ranges.find(stem);
        if (range != level->ranges.end() && number < range->second.range)
            return &(level->symbols[name] = place(range->second));
    }
    return find_in_module(name);
}

void Decoder::declare_parameters(const Definition &definition)
{
    auto declare = [&](const Declaration &declared, std::vector<Slot> &slots) {
        if (declared.space != Space::PARAMETER)
            throw Refusal{"parameters in registers are not supported"};
        Symbol &symbol = names->symbols[declared.name];
        if (in_kernel()) {
            symbol = {Space::PARAMETER, append(kernel.parameter_bytes, declared), declared.bytes};
            kernel.parameters.push_back({symbol.value, symbol.bytes});
        } else {
            symbol = place(declared);
        }
        slots.push_back({static_cast<uint32_t>(symbol.value), static_cast<uint32_t>(symbol.bytes)});
    };
    for (const Declaration &declared : definition.parameters)
        declare(declared, function->parameters);
    for (const Declaration &declared : definition.results)
        declare(declared, function->results);
}

void Decoder::begin_block()
{
    auto here = static_cast<uint32_t>(code.instructions.size());
    if (!blocks.empty() && blocks.back().first + 1 == here)
        return;
    if (!blocks.empty() && blocks.back().falls_through)
        blocks.back().successors.push_back(static_cast<uint32_t>(blocks.size()));
    blocks.push_back({here});
    emit(added_instruction(enter_block));
}

void Decoder::branches_to(std::string_view label)
{
    branch_label = label;
    ends_block = true;
}

void Decoder::leaves_function()
{
    ends_block = true;
}

// The call that an inlined line names has had a .loc of its own, which says where that was inlined.
void Decoder::read_location(Tokens &tokens)
{
    auto read_position = [&] {
        Position position{};
        for (unsigned &part : position)
            part = static_cast<unsigned>(tokens.number().bits);
        return position;
    };
    auto line_of = [&](Position position) {
        auto file = module->files.find(position[0]);
        return Origin::Line{file == module->files.end() ? "" : file->second, position[1]};
    };
    Position own = read_position();
    Position outermost = own;
    origin = {{}, line_of(own), {}};
    if (tokens.take(",")) {
        tokens.skip_to("inlined_at");
        tokens.next();
        Position call = read_position();
        outermost = outermost_calls.try_emplace(call, call).first->second;
        origin.inlined_at = line_of(outermost);
    }
    outermost_calls[own] = outermost;
}

void Decoder::read_directive(Tokens &tokens)
{
    if (tokens.take(".loc")) {
        read_location(tokens);
    } else if (tokens.take(".pragma")) {
        tokens.skip_to(";");
    } else {
        for (const Declaration &declared : read_declarations(tokens))
            if (declared.range)
                names->ranges[declared.name] = declared;
            else
                names->symbols[declared.name] = place(declared);
    }
}

void Decoder::read_label(Tokens &tokens, std::string_view label)
{
    if (tokens.take(".branchtargets")) {
        for (; !tokens.take(";"); tokens.take(","))
            names->target_lists[label].push_back(tokens.name());
    } else if (tokens.take(".callprototype") || tokens.take(".calltargets")) {
        tokens.skip_to(";");
    } else {
        begin_block();
        names->labels[label] = static_cast<uint32_t>(blocks.size() - 1);
    }
}

void Decoder::read_instruction(Tokens &tokens)
{
    Tokens own = tokens;
    origin.text = tokens.skip_to(";");
    Instruction instruction;
    if ((instruction.guarded = own.take("@"))) {
        instruction.guard_flip = own.take("!") ? ALL_LANES : 0;
        const Symbol *guard = find(own.name());
        if (!guard || guard->space != Space::REGISTER)
            throw Refusal{"the guard of `" + std::string(origin.text) + "` is no register"};
        instruction.guard = Operand::in_register(guard->value);
    }
    branch_label = {};
    ends_block = false;
    try {
        Statement statement(*this, own, instruction);
        statement.decode();
        emit(statement.instruction, std::move(statement.uses));
    } catch (const Refusal &refusal) {
        instruction.run = report_refusal;
        instruction.target = static_cast<uint32_t>(code.refusals.size());
        code.refusals.push_back(refusal.cause);
        emit(instruction);
        return;
    }
    if (!branch_label.empty())
        branches.push_back({static_cast<uint32_t>(code.instructions.size() - 1),
                            static_cast<uint32_t>(blocks.size() - 1), names, branch_label});
    if (ends_block) {
        blocks.back().falls_through = instruction.guarded;
        begin_block();
    }
}

void Decoder::read_item(Tokens &tokens)
{
    if (tokens.take("{")) {
        names = &all_names.emplace_back(Names{names, names->frame_top});
    } else if (tokens.take("}")) {
        names = names->outer;
    } else if (tokens.at_directive()) {
        read_directive(tokens);
    } else if (!tokens.take(";")) {
        Tokens ahead = tokens;
        std::string_view label = ahead.next();
        if (ahead.take(":"))
            read_label(tokens = ahead, label);
        else
            read_instruction(tokens);
    }
}

uint32_t Decoder::block_of(const Names *from, std::string_view label) const
{
    for (; from; from = from->outer)
        if (auto found = from->labels.find(label); found != from->labels.end())
            return found->second;
    throw Refusal{"the label " + std::string(label) + " is unknown"};
}

void Decoder::resolve(const Branch &branch)
{
    auto link = [&](std::string_view label) {
        uint32_t block = block_of(branch.names, label);
        blocks[branch.block].successors.push_back(block);
        return blocks[block].first;
    };
    uint32_t &target = code.instructions[branch.instruction].target;
    for (const Names *level = branch.names; level; level = level->outer)
        if (auto list = level->target_lists.find(branch.label); list != level->target_lists.end()) {
            target = static_cast<uint32_t>(code.branch_tables.size());
            code.branch_tables.emplace_back();
            for (std::string_view label : list->second)
                code.branch_tables.back().push_back(link(label));
            return;
        }
    target = link(branch.label);
}

void Decoder::decode_function(const Definition &definition)
{
    module = definition.module;
    all_names.clear();
    blocks.clear();
    branches.clear();
    origin = {};
    names = &all_names.emplace_back(Names{nullptr, 0});
    function->entry = static_cast<uint32_t>(code.instructions.size());
    declare_parameters(definition);

    begin_block();
    for (Tokens tokens(definition.body); !tokens.at_end();)
        read_item(tokens);
    emit(added_instruction(return_to_caller));

    for (const Branch &branch : branches)
        resolve(branch);
    std::vector<uint32_t> ranks = order_blocks(blocks);
    for (size_t i = function->entry, block = 0; i < code.instructions.size(); i++) {
        block += block + 1 < blocks.size() && blocks[block + 1].first == i;
        code.instructions[i].rank = ranks[block];
    }
}

Kernel decode_kernel(Linker &linker, const Definition &entry)
{
    return Decoder(linker, entry).finish();
}

} // namespace ferry_ptx
