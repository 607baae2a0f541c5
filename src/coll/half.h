// Conversions between float and the formats of 16 and 8 bits, for the loops of combine.c, on any
// thread. Narrowing rounds to nearest, ties to even. There are no branches or tables here, so that
// those loops vectorise.
#pragma once

#include <stdint.h>

#include "base/compiler.h"

#define FLOAT_SIGN 0x80000000U
#define FLOAT_INFINITY 0x7f800000U

// binary16 has 13 fewer bits of fraction than float, and its exponent's bias is 112 smaller.
#define HALF_SHIFT 13
#define HALF_REBIAS (112U << 23)
#define HALF_SIGN 0x8000U
#define HALF_LEAST_NORMAL 0x0400U
#define HALF_INFINITY 0x7c00U
#define HALF_NAN 0x7e00U
#define BFLOAT16_INFINITY 0x7f80U

union float_bits {
    float value;
    uint32_t bits;
};

ALWAYS_INLINE uint32_t float_to_bits(float value)
{
    return (union float_bits){.value = value}.bits;
}

ALWAYS_INLINE float float_from_bits(uint32_t bits)
{
    return (union float_bits){.bits = bits}.value;
}

ALWAYS_INLINE uint32_t shift_rounding(uint32_t bits, int shift)
{
    uint32_t is_odd = bits >> shift & 1;
    return (bits + (1U << (shift - 1)) - 1 + is_odd) >> shift;
}

ALWAYS_INLINE float half_widen(uint16_t half)
{
    uint32_t magnitude = half & (HALF_SIGN - 1);
    uint32_t subnormal = float_to_bits((float)(int32_t)magnitude * 0x1p-24F);
    uint32_t bits = (magnitude << HALF_SHIFT) + HALF_REBIAS;
    bits = magnitude >= HALF_INFINITY ? bits | FLOAT_INFINITY : bits;
    bits = magnitude < HALF_LEAST_NORMAL ? subnormal : bits;
    return float_from_bits(bits | (half & HALF_SIGN) << 16);
}

ALWAYS_INLINE uint16_t half_narrow(float value)
{
    uint32_t magnitude = float_to_bits(value) & ~FLOAT_SIGN;
    // Floats near 0.5 lie 2^-24 apart, as subnormal halves do, so the addition does the rounding.
    uint32_t subnormal = float_to_bits(float_from_bits(magnitude) + 0.5F) - float_to_bits(0.5F);
    uint32_t half = shift_rounding(magnitude - HALF_REBIAS, HALF_SHIFT);
    half = half > HALF_INFINITY ? HALF_INFINITY : half;
    half = magnitude < float_to_bits(0x1p-14F) ? subnormal : half;
    half = magnitude > FLOAT_INFINITY ? HALF_NAN : half;
    return (uint16_t)(half | (float_to_bits(value) & FLOAT_SIGN) >> 16);
}

// A word holds two bfloat16s, which become floats with no shuffle.
ALWAYS_INLINE float bfloat16_widen_low(uint32_t pair)
{
    return float_from_bits(pair << 16);
}

ALWAYS_INLINE float bfloat16_widen_high(uint32_t pair)
{
    return float_from_bits(pair & 0xffff0000U);
}

// For results of arithmetic on bfloat16s. A NaN among those is quiet, and its low half is zero, so
// rounding leaves it as it is.
ALWAYS_INLINE uint32_t bfloat16_narrow_pair(float low, float high)
{
    return shift_rounding(float_to_bits(low), 16) | shift_rounding(float_to_bits(high), 16) << 16;
}

// The 8-bit formats round as PyTorch's casts do. E4M3 has no infinity, so it saturates. E5M2 is the
// high byte of a half.
#define FLOAT8_SIGN 0x80U
#define FLOAT8_NAN 0x7fU
#define E4M3_LARGEST 0x7eU
#define E5M2_INFINITY 0x7cU

ALWAYS_INLINE uint8_t float8_narrow(float value, int fraction_bits, uint32_t bias, uint32_t most)
{
    int shift = 23 - fraction_bits;
    uint32_t rebias = (127 - bias) << 23, least_normal = rebias + (1U << 23);
    uint32_t magnitude = float_to_bits(value) & ~FLOAT_SIGN;
    // Floats near this one lie as far apart as the format's subnormals.
    uint32_t coarse = least_normal + ((uint32_t)shift << 23);
    uint32_t subnormal =
        float_to_bits(float_from_bits(magnitude) + float_from_bits(coarse)) - coarse;
    uint32_t byte = shift_rounding(magnitude - rebias, shift);
    byte = byte > most ? most : byte;
    byte = magnitude < least_normal ? subnormal : byte;
    byte |= (float_to_bits(value) & FLOAT_SIGN) >> 24;
    return (uint8_t)(magnitude > FLOAT_INFINITY ? FLOAT8_NAN : byte);
}

ALWAYS_INLINE uint8_t e4m3_narrow(float value)
{
    return float8_narrow(value, 3, 7, E4M3_LARGEST);
}

ALWAYS_INLINE uint8_t e5m2_narrow(float value)
{
    return float8_narrow(value, 2, 15, E5M2_INFINITY);
}

// Moved into a half's fields, its bits are a number 256 times too small.
ALWAYS_INLINE float e4m3_widen(uint8_t byte)
{
    uint32_t magnitude = byte & (FLOAT8_SIGN - 1);
    uint32_t half = magnitude == FLOAT8_NAN ? HALF_NAN : magnitude << 7;
    return half_widen((uint16_t)(half | (byte & FLOAT8_SIGN) << 8)) * 256;
}

ALWAYS_INLINE float e5m2_widen(uint8_t byte)
{
    return half_widen((uint16_t)(byte << 8));
}

// Orders 16-bit numbers of either format as their values, with the two zeros equal.
ALWAYS_INLINE int16_t narrow_order(uint16_t bits)
{
    int16_t magnitude = (int16_t)(bits & (HALF_SIGN - 1));
    return (int16_t)((int16_t)bits < 0 ? -magnitude : magnitude);
}

ALWAYS_INLINE int narrow_is_nan(uint16_t bits, int16_t infinity)
{
    return (int16_t)(bits & (HALF_SIGN - 1)) > infinity;
}
