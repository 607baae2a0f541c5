// Operations on one element: atomics, p and g.
#pragma once

#include <ferry/device/copy.cuh>
#include <ferry/device/ring.cuh>

namespace ferry_device
{

template <class Bits>
FERRY_DEVICE ferry_command atomic_command(ferry_opcode opcode, ferry_atomic kind, uint32_t pe,
                                          const Target &target, Bits operand, Bits comparand = 0)
{
    ferry_command command = command_for(opcode, pe, target, operand, comparand);
    command.atomic = kind;
    command.width = sizeof(Bits);
    return command;
}

template <ferry_atomic Kind, class T>
FERRY_DEVICE void update(const Route &route, T *dest, T operand)
{
    using Bits = BitsOf<T>;
    Target target = route.locate_word(dest, sizeof(T));
    if (target.direct_atomics())
        arch::word_update<Kind>(reinterpret_cast<Bits *>(target.direct), to_bits(operand));
    else
        send<Thread>(route,
                     atomic_command(FERRY_OP_ATOMIC, Kind, route.pe, target, to_bits(operand)));
}

template <ferry_atomic Kind, class Bits>
FERRY_DEVICE Bits fetch_bits(const Route &route, const Target &target, Bits operand, Bits comparand)
{
    if (!target.direct_atomics())
        return ask<Bits>(
            route, atomic_command(FERRY_OP_FETCH, Kind, route.pe, target, operand, comparand));
    arch::yield();
    return arch::word_fetch<Kind>(reinterpret_cast<Bits *>(target.direct), operand, comparand);
}

template <ferry_atomic Kind, class T>
FERRY_DEVICE T fetch(const Route &route, const T *dest, T operand = T(), T comparand = T())
{
    Target target = route.locate_word(dest, sizeof(T));
    return from_bits<T>(fetch_bits<Kind>(route, target, to_bits(operand), to_bits(comparand)));
}

// No proxy or NIC adds floating-point numbers, so this is a loop of compare-and-swap.
template <class T> FERRY_DEVICE T fetch_add_real(const Route &route, T *dest, T operand)
{
    using Bits = BitsOf<T>;
    Target target = route.locate_word(dest, sizeof(T));
    if (target.direct_atomics())
        return arch::word_add_real(reinterpret_cast<T *>(target.direct), operand);
    Bits expected = 0;
    FERRY_KEEP_LOOP
    for (;;) {
        Bits sum = to_bits<T>(from_bits<T>(expected) + operand);
        Bits seen = fetch_bits<FERRY_ATOMIC_COMPARE_SWAP>(route, target, sum, expected);
        if (seen == expected)
            return from_bits<T>(seen);
        expected = seen;
    }
}

FERRY_DEVICE ferry_command value_command(uint32_t pe, const Target &target, uint64_t value,
                                         uint32_t width)
{
    ferry_command command = command_for(FERRY_OP_PUT_VALUE, pe, target, value);
    command.width = width;
    return command;
}

template <class T> FERRY_DEVICE void put_one(const Route &route, T *dest, T value)
{
    Target target = route.locate_word(dest, sizeof(T));
    if (target.direct)
        arch::store_relaxed(reinterpret_cast<BitsOf<T> *>(target.direct), to_bits(value));
    else
        send<Thread>(route, value_command(route.pe, target, to_bits(value), sizeof(T)));
}

template <class T> FERRY_DEVICE T get_one(const Route &route, const T *source)
{
    using Bits = BitsOf<T>;
    Target target = route.locate_word(source, sizeof(T));
    if (!target.direct)
        return from_bits<T>(
            ask<Bits>(route, command_for(FERRY_OP_GET_BOUNCED, route.pe, target, 0, sizeof(T))));
    arch::yield();
    // Not a plain load, which a loop could be served from a stale cache for ever.
    return from_bits<T>(arch::load_acquire(reinterpret_cast<const Bits *>(target.direct)));
}

} // namespace ferry_device
