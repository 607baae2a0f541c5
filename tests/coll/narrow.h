// The 16-bit floating-point formats, by plain arithmetic on their definitions.
#pragma once

#include <math.h>
#include <stdint.h>

struct narrow_format {
    int fraction_bits;
    int bias;
};

static const struct narrow_format binary16 = {10, 15};
static const struct narrow_format bfloat16 = {7, 127};

static inline uint16_t narrow_infinity(struct narrow_format format)
{
    return (uint16_t)((2 * format.bias + 1) << format.fraction_bits);
}

static inline double narrow_decode(struct narrow_format format, uint16_t bits)
{
    int magnitude = bits & 0x7fff;
    int one = 1 << format.fraction_bits;
    int exponent = magnitude / one;
    double value = ldexp(exponent ? one + magnitude % one : 2 * magnitude,
                         exponent - format.bias - format.fraction_bits);
    if (magnitude >= narrow_infinity(format))
        value = magnitude == narrow_infinity(format) ? INFINITY : NAN;
    return bits & 0x8000 ? -value : value;
}

// Rounds to nearest, ties to even. The value is not a NaN.
static inline uint16_t narrow_encode(struct narrow_format format, double value)
{
    int sign = signbit(value) ? 0x8000 : 0;
    if (fabs(value) >= ldexp(2, format.bias))
        return (uint16_t)(sign | narrow_infinity(format));
    int least = 1 - format.bias;
    int exponent = value != 0 && ilogb(value) > least ? ilogb(value) : least;
    int units = (int)rint(ldexp(fabs(value), format.fraction_bits - exponent));
    return (uint16_t)(sign | (((exponent - least) << format.fraction_bits) + units));
}
