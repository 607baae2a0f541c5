// The arithmetic that only staged collectives (staged.cuh) have: scales, averages of integers, and
// 8-bit floats. A warp calls these on a range of a slot. That is aligned and padded to 16 bytes, so
// they work on whole units. They round as src/coll/combine.c does.
#pragma once

#include <shmemg.h>

#include "staged.h"

namespace ferry_device
{

FERRY_DEVICE bool is_float8(unsigned number)
{
    return number == FERRY_NUMBER_E4M3 || number == FERRY_NUMBER_E5M2;
}

// E5M2 is the high byte of a half. E4M3 has no infinity, and one magnitude for NaN.
FERRY_DEVICE float widen_float8(unsigned number, uint32_t bits)
{
    uint32_t sign = (bits & 0x80) << 8, magnitude = bits & 0x7f;
    if (number == FERRY_NUMBER_E5M2)
        return arch::widen_half((uint16_t)(sign | magnitude << 8));
    return arch::widen_half((uint16_t)(magnitude == 0x7f ? 0x7fff : sign | magnitude << 7)) * 256;
}

// Rounds to nearest, ties to even. E4M3 saturates.
FERRY_DEVICE uint32_t narrow_to_float8(unsigned number, float value)
{
    const bool is_e4m3 = number == FERRY_NUMBER_E4M3;
    const unsigned dropped = is_e4m3 ? 20 : 21;
    const uint32_t rebias = (is_e4m3 ? 120 : 112) << 23;
    const uint32_t magnitude = to_bits(value) & 0x7fffffff;
    uint32_t bits;
    if (magnitude < rebias + (1 << 23)) {
        // Floats near this lie as far apart as the subnormals, so the addition does the rounding.
        const float offset = is_e4m3 ? 0x1p14f : 0x1p7f;
        bits = to_bits(from_bits<float>(magnitude) + offset) - to_bits(offset);
    } else {
        bits = magnitude - rebias;
        bits = (bits + (1u << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
    }
    return isnan(value) ? 0x7f
                        : at_most(bits, is_e4m3 ? 0x7e : 0x7c) | (to_bits(value) >> 24 & 0x80);
}

// Replaces each 8 bytes by `change` of them.
template <class Change> FERRY_DEVICE void change_words(char *data, size_t bytes, Change change)
{
    FERRY_NO_UNROLL
    for (size_t at = Warp::rank() * sizeof(Bytes16); at < bytes;
         at += Warp::size() * sizeof(Bytes16)) {
        auto unit = load_as<Bytes16>(data + at);
        store_as(data + at, Bytes16{{change(unit.half[0]), change(unit.half[1])}});
    }
    Warp::sync();
}

// The same for each element of a word. `change` gets it in the low bits, below the later ones.
template <class Change>
FERRY_DEVICE uint64_t change_elements(uint64_t word, unsigned width, Change change)
{
    uint64_t changed = 0;
    FERRY_NO_UNROLL
    for (unsigned at = 0; at < 64; at += 8 * width)
        changed |= (change(word >> at) & ~uint64_t{0} >> (64 - 8 * width)) << at;
    return changed;
}

template <ferry_number Number> FERRY_DEVICE uint32_t scale_pair(uint32_t word, float scale)
{
    Pair<Number> pair = Pair<Number>::of(word);
    return Pair<Number>{pair.low * scale, pair.high * scale}.word();
}

FERRY_DEVICE_NOINLINE void scale_in_place(const ferry_staged &step, char *data, size_t bytes)
{
    const auto scale = (float)step.scale;
    const unsigned number = step.number, width = step.width;
    change_words(data, bytes, [&](uint64_t word) {
        if (width == 8)
            return to_bits(from_bits<double>(word) * step.scale);
        return change_elements(word, width == 1 ? 1 : 4, [&](uint64_t rest) -> uint64_t {
            auto bits = (uint32_t)rest;
            return width == 4   ? to_bits(from_bits<float>(bits) * scale)
                   : width == 1 ? narrow_to_float8(number, widen_float8(number, bits) * scale)
                   : number == FERRY_NUMBER_BFLOAT ? scale_pair<FERRY_NUMBER_BFLOAT>(bits, scale)
                                                   : scale_pair<FERRY_NUMBER_FLOAT>(bits, scale);
        });
    });
}

// Turns the sums of integers into averages, rounded towards zero.
FERRY_DEVICE_NOINLINE void divide_in_place(const Fold &fold)
{
    const unsigned width = fold.how.width, unused = 64 - 8 * width;
    const bool is_signed = fold.how.number == FERRY_NUMBER_SIGNED;
    const int members = fold.how.members;
    change_words(fold.own_dest, fold.bytes, [&](uint64_t word) {
        return change_elements(word, width, [&](uint64_t rest) {
            uint64_t high = rest << unused;
            return is_signed ? (uint64_t)(((int64_t)high >> unused) / members)
                             : (high >> unused) / (unsigned)members;
        });
    });
}

// An average is summed in float and rounded once. The rest round at each step.
FERRY_DEVICE float add_float8(const Arithmetic &how, float total, float value)
{
    if (how.reduction == FERRY_REDUCTION_AVG)
        return total + value;
    if (how.reduction == FERRY_REDUCTION_MAX)
        return of_reals<FERRY_REDUCTION_MAX>(total, value);
    if (how.reduction == FERRY_REDUCTION_MIN)
        return of_reals<FERRY_REDUCTION_MIN>(total, value);
    total = how.reduction == FERRY_REDUCTION_PROD ? total * value : total + value;
    return widen_float8(how.number, narrow_to_float8(how.number, total));
}

// For a fold whose members are all in slots.
FERRY_DEVICE_NOINLINE void fold_float8(const Fold &fold)
{
    constexpr unsigned count = sizeof(uint32_t);
    const Arithmetic how = fold.how;
    const auto divisor = (float)(how.reduction == FERRY_REDUCTION_AVG ? how.members : 1);
    FERRY_NO_UNROLL
    for (size_t at = (size_t)fold.rank * count; at < fold.bytes;
         at += (size_t)fold.threads * count) {
        float totals[count] = {};
        FERRY_NO_UNROLL
        for (int member = 0; member < how.members; member++) {
            auto word = load_as<uint32_t>(fold.slot(member) + at);
            for (unsigned i = 0; i < count; i++) {
                float value = widen_float8(how.number, word >> 8 * i);
                totals[i] = member ? add_float8(how, totals[i], value) : value;
            }
        }
        uint32_t word = 0;
        for (unsigned i = 0; i < count; i++)
            word |= narrow_to_float8(how.number, totals[i] / divisor) << 8 * i;
        store_as(fold.own_dest + at, word);
    }
}

} // namespace ferry_device
