// Copies that the threads of a group share, in the widest units that both sides allow.
#pragma once

#include <ferry/device/group.cuh>

namespace ferry_device
{

struct alignas(16) Bytes16 {
    uint64_t half[2];
};

template <size_t Width> struct Unsigned;
template <> struct Unsigned<1> {
    using type = uint8_t;
};
template <> struct Unsigned<2> {
    using type = uint16_t;
};
template <> struct Unsigned<4> {
    using type = uint32_t;
};
template <> struct Unsigned<8> {
    using type = uint64_t;
};

template <class T> using BitsOf = typename Unsigned<sizeof(T)>::type;

// memcpy, because the program's objects have types of their own.
template <class Unit> FERRY_DEVICE Unit load_as(const void *from)
{
    Unit unit;
    memcpy(&unit, __builtin_assume_aligned(from, sizeof(Unit)), sizeof(Unit));
    return unit;
}

template <class Unit> FERRY_DEVICE void store_as(void *to, Unit unit)
{
    memcpy(__builtin_assume_aligned(to, sizeof(Unit)), &unit, sizeof(Unit));
}

template <class T> FERRY_DEVICE BitsOf<T> to_bits(T value)
{
    return load_as<BitsOf<T>>(&value);
}

template <class T> FERRY_DEVICE T from_bits(BitsOf<T> bits)
{
    return load_as<T>(&bits);
}

// What is left of a copy.
template <class Scope> struct Copy {
    char *to;
    const char *from;
    size_t bytes;

    FERRY_DEVICE bool aligned(size_t width) const
    {
        return ((uintptr_t)to | (uintptr_t)from) % width == 0;
    }

    // Copies the whole units within the first `limit` bytes.
    template <class Unit> FERRY_DEVICE void take(size_t limit)
    {
        size_t end = limit / sizeof(Unit) * sizeof(Unit);
        unsigned step = Scope::size() * sizeof(Unit);
        size_t at = Scope::rank() * sizeof(Unit);
        if constexpr (sizeof(Unit) == sizeof(Bytes16)) {
            // Two loads in flight for each thread. More would cost the caller its occupancy.
            FERRY_KEEP_LOOP
            for (; at + step < end; at += 2 * (size_t)step) {
                Unit first = load_as<Unit>(from + at);
                Unit second = load_as<Unit>(from + at + step);
                store_as(to + at, first);
                store_as(to + at + step, second);
            }
        }
        FERRY_KEEP_LOOP
        for (; at < end; at += step)
            store_as(to + at, load_as<Unit>(from + at));
        to += end;
        from += end;
        bytes -= end;
    }
};

// The caller synchronises the group before and after.
template <class Scope> FERRY_DEVICE void copy(void *to, const void *from, size_t bytes)
{
    Copy<Scope> rest = {static_cast<char *>(to), static_cast<const char *>(from), bytes};
    size_t head = -(uintptr_t)to % sizeof(Bytes16);
    if (head && head < bytes && !rest.aligned(sizeof(uint32_t)))
        rest.template take<uint8_t>(head);
    else if (head && head < bytes)
        rest.template take<uint32_t>(head);
    if (rest.aligned(sizeof(Bytes16)))
        rest.template take<Bytes16>(rest.bytes);
    if (rest.aligned(sizeof(uint32_t)))
        rest.template take<uint32_t>(rest.bytes);
    rest.template take<uint8_t>(rest.bytes);
}

} // namespace ferry_device
