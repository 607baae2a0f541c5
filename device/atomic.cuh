// Operations on one element, at thread scope: the atomics, shmemg_TYPE_p and shmemg_TYPE_g of
// api.cuh. Most are one instruction where the kernel may access the word directly, and otherwise
// one command in a ring.
#pragma once

#include <ferry/device/arithmetic.cuh>
#include <ferry/device/ring.cuh>

namespace ferry_device
{

template <class Bits>
FERRY_DEVICE ferry_command atomic_command(const Route &route, ferry_opcode opcode,
                                          ferry_atomic kind, Target target, Bits operand,
                                          Bits comparand = 0)
{
    ferry_command command = route.command(opcode, target, operand, comparand);
    command.atomic = kind;
    command.width = sizeof(Bits);
    return command;
}

// Changes a word, and returns nothing: by `apply(Bits *)` on a mapped PE if the segment has
// `Flags`, and otherwise by submitting `command(Target)`.
template <class Bits, uint32_t Flags, class Apply, class Make>
FERRY_DEVICE void change_word(const Route &route, void *dest, Apply apply, Make command)
{
    auto quick = route.word_in_heap<Bits>(dest, Flags);
    if (__builtin_expect(quick.found, 1))
        return apply(quick.address);
    // A lane by itself, such as a leader that raises a flag, has nobody to share a reservation
    // with.
    if (route.is_far_word<Bits>(dest) & Lanes::is_one(arch::converged_lanes())) {
        Ring(route).submit_one(command(Target{0, static_cast<const char *>(dest)}));
        return;
    }
    Target target = route.locate_words(dest, sizeof(Bits));
    if (Bits *word = Flags ? route.direct_atomic<Bits>(target) : route.direct<Bits>(target))
        apply(word);
    else
        submit<Thread>(route, [&] { return command(target); });
}

// An atomic that returns nothing.
template <ferry_atomic Kind, class T>
FERRY_DEVICE void update(const Route &route, T *dest, T operand)
{
    using Bits = BitsOf<T>;
    Bits bits = to_bits(operand);
    change_word<Bits, FERRY_SEGMENT_DIRECT_ATOMICS>(
        route, dest, [&](Bits *word) { arch::word_update<Kind>(word, bits); },
        [&](Target target) { return atomic_command(route, FERRY_OP_ATOMIC, Kind, target, bits); });
}

template <ferry_atomic Kind, class Bits>
FERRY_DEVICE Bits fetch_direct(Bits *word, Bits operand, Bits comparand)
{
    Bits old = arch::word_fetch<Kind>(word, operand, comparand);
    // A program may be spinning on any fetch but a real addition.
    if (Kind != FERRY_ATOMIC_ADD || operand == 0)
        arch::yield();
    return old;
}

template <ferry_atomic Kind, class Bits>
FERRY_DEVICE Bits fetch_bits(const Route &route, Target target, Bits operand, Bits comparand)
{
    if (Bits *word = route.direct_atomic<Bits>(target))
        return fetch_direct<Kind>(word, operand, comparand);
    return submit_and_fetch<Bits>(route, [&] {
        return atomic_command(route, FERRY_OP_FETCH, Kind, target, operand, comparand);
    });
}

template <ferry_atomic Kind, class T>
FERRY_DEVICE T fetch(const Route &route, const T *dest, T operand = T(), T comparand = T())
{
    auto quick = route.word_in_heap<BitsOf<T>>(dest, FERRY_SEGMENT_DIRECT_ATOMICS);
    if (__builtin_expect(quick.found, 1))
        return from_bits<T>(
            fetch_direct<Kind>(quick.address, to_bits(operand), to_bits(comparand)));
    Target target = route.locate_words(dest, sizeof(T));
    return from_bits<T>(fetch_bits<Kind>(route, target, to_bits(operand), to_bits(comparand)));
}

// Whether a loop of compare-and-swap is over. In a failed job the replies are stale, and might
// never match. The first try, which guesses 0, is spared the look at that.
template <class Bits> FERRY_DEVICE bool ends_retries(const Route &route, Bits seen, Bits expected)
{
    return seen == expected || (expected && route.job_has_failed());
}

// No proxy or NIC adds floating-point numbers, so through them it is a loop of compare-and-swap.
template <class T> FERRY_DEVICE T fetch_add_real(const Route &route, T *dest, T operand)
{
    using Bits = BitsOf<T>;
    Target target = route.locate_words(dest, sizeof(T));
    if (T *word = route.direct_atomic<T>(target))
        return arch::word_add_real(word, operand);
    Bits expected = 0;
    FERRY_NO_UNROLL
    for (;;) {
        Bits sum = to_bits<T>(from_bits<T>(expected) + operand);
        Bits seen = fetch_bits<FERRY_ATOMIC_COMPARE_SWAP>(route, target, sum, expected);
        if (ends_retries(route, seen, expected))
            return from_bits<T>(seen);
        expected = seen;
    }
}

// The same for half and bfloat16. There is no swap of two bytes, so this swaps the aligned four
// that hold the number.
template <class T>
FERRY_DEVICE T fetch_add_narrow(const Route &route, T *dest, T operand, ferry_number number)
{
    route.locate_words(dest, sizeof(T));
    unsigned before = (uintptr_t)dest % sizeof(uint32_t), shift = 8 * before;
    Target target = route.locate(reinterpret_cast<char *>(dest) - before, sizeof(uint32_t));
    auto add = [&](uint32_t a, uint32_t b) {
        return number == FERRY_NUMBER_BFLOAT
                   ? of_pairs<FERRY_NUMBER_BFLOAT, FERRY_REDUCTION_SUM>(a, b)
                   : of_pairs<FERRY_NUMBER_FLOAT, FERRY_REDUCTION_SUM>(a, b);
    };
    uint32_t expected = 0;
    FERRY_NO_UNROLL
    for (;;) {
        uint16_t old = (uint16_t)(expected >> shift);
        uint16_t sum = (uint16_t)add(old, to_bits(operand));
        uint32_t change = (uint32_t)(old ^ sum) << shift;
        uint32_t seen =
            fetch_bits<FERRY_ATOMIC_COMPARE_SWAP>(route, target, expected ^ change, expected);
        if (ends_retries(route, seen, expected))
            return from_bits<T>(old);
        expected = seen;
    }
}

FERRY_DEVICE ferry_command value_command(const Route &route, Target target, uint64_t value,
                                         uint32_t width)
{
    ferry_command command = route.command(FERRY_OP_PUT_VALUE, target, value);
    command.width = width;
    return command;
}

// A signal's set need not be atomic with additions. So where the NIC does those it is a put, and
// the target's proxy has no part in it. Where that proxy does the atomics, it is a swap: that
// follows the data without waiting for it to be acknowledged, and wakes a host's waiter.
FERRY_DEVICE ferry_command set_command(const Route &route, Target target, uint64_t value)
{
    return route.segment(target.index, &ferry_device_segment::flags) & FERRY_SEGMENT_NIC_ATOMICS
               ? value_command(route, target, value, sizeof(value))
               : atomic_command(route, FERRY_OP_ATOMIC, FERRY_ATOMIC_SWAP, target, value);
}

// Stores a word whole on a mapped PE. For any other it submits `command(Target)`.
template <class Bits, class Make>
FERRY_DEVICE void store_word(const Route &route, void *dest, Bits bits, Make command)
{
    change_word<Bits, 0>(
        route, dest, [&](Bits *word) { arch::store_relaxed(word, bits); }, command);
}

template <class T> FERRY_DEVICE void put_one(const Route &route, T *dest, T value)
{
    BitsOf<T> bits = to_bits(value);
    store_word(route, dest, bits,
               [&](Target target) { return value_command(route, target, bits, sizeof(T)); });
}

FERRY_DEVICE void set_signal(const Route &route, uint64_t *dest, uint64_t value)
{
    store_word(route, dest, value,
               [&](Target target) { return set_command(route, target, value); });
}

template <class T> FERRY_DEVICE T get_one(const Route &route, const T *source)
{
    using Bits = BitsOf<T>;
    auto [found, word] = route.word_in_heap<Bits>(source);
    if (__builtin_expect(!found, 0)) {
        Target target = route.locate_words(source, sizeof(T));
        word = route.direct<Bits>(target);
        if (!word)
            return from_bits<T>(submit_and_fetch<Bits>(
                route, [&] { return route.command(FERRY_OP_GET_BOUNCED, target, 0, sizeof(T)); }));
    }
    arch::yield();
    // Not a plain load, which a loop could be served from a stale cache for ever.
    return from_bits<T>(arch::load_acquire(word));
}

// For collectives, where only the running kernel knows an element's width.
FERRY_DEVICE void put_element(const Route &route, void *dest, uint64_t bits, unsigned width)
{
    Target target = route.locate(dest, width);
    if (char *direct = route.direct(target))
        store_element(direct, bits, width);
    else
        submit<Thread>(route, [&] { return value_command(route, target, bits, width); });
}

} // namespace ferry_device
