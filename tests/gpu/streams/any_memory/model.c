#include "model.h"

#include <math.h>

static const struct {
    int width, exponent_bits;
} types[TYPES] = {
    [SHMEMX_UINT8] = {1},          [SHMEMX_UINT16] = {2},      [SHMEMX_UINT32] = {4},
    [SHMEMX_UINT64] = {8},         [SHMEMX_INT8] = {1},        [SHMEMX_INT16] = {2},
    [SHMEMX_INT32] = {4},          [SHMEMX_INT64] = {8},       [SHMEMX_BOOL] = {1},
    [SHMEMX_FLOAT8_E4M3] = {1, 4}, [SHMEMX_FLOAT16] = {2, 5},  [SHMEMX_FLOAT32] = {4, 8},
    [SHMEMX_FLOAT8_E5M2] = {1, 5}, [SHMEMX_BFLOAT16] = {2, 8}, [SHMEMX_FLOAT64] = {8, 11}};

size_t model_width(int type)
{
    return (size_t)types[type].width;
}

static bool is_real(int type)
{
    return types[type].exponent_bits != 0;
}

bool model_has(int type, int op)
{
    if (op == SHMEMX_AND || op == SHMEMX_OR || op == SHMEMX_XOR)
        return !is_real(type);
    return op == SHMEMX_SCALED_SUM ? is_real(type) : op != SHMEMX_AVG || type != SHMEMX_BOOL;
}

struct format {
    int fraction_bits, bias;
    uint64_t sign, infinity;
};

static struct format format_of(int type)
{
    int exponent = types[type].exponent_bits, fraction = 8 * types[type].width - 1 - exponent;
    return (struct format){fraction, (1 << (exponent - 1)) - 1, 1ULL << (exponent + fraction),
                           ((1ULL << exponent) - 1) << fraction};
}

static double decode(int type, uint64_t bits)
{
    struct format f = format_of(type);
    uint64_t magnitude = bits & (f.sign - 1), one = 1ULL << f.fraction_bits;
    int exponent = (int)(magnitude >> f.fraction_bits);
    double value = ldexp((double)(magnitude % one + (exponent ? one : 0)),
                         (exponent ? exponent : 1) - f.bias - f.fraction_bits);
    if (type == SHMEMX_FLOAT8_E4M3 ? magnitude == 0x7f : magnitude > f.infinity)
        return NAN;
    if (type != SHMEMX_FLOAT8_E4M3 && magnitude == f.infinity)
        value = INFINITY;
    return bits & f.sign ? -value : value;
}

static uint64_t encode(int type, double value)
{
    struct format f = format_of(type);
    uint64_t sign = signbit(value) ? f.sign : 0;
    uint64_t most = type == SHMEMX_FLOAT8_E4M3 ? 0x7e : f.infinity;
    if (isnan(value) || isinf(value))
        return isnan(value) ? f.sign - 1 : sign | most;
    int exponent = value == 0 || ilogb(value) < 1 - f.bias ? 1 - f.bias : ilogb(value);
    uint64_t bits = ((uint64_t)(exponent + f.bias - 1) << f.fraction_bits) +
                    (uint64_t)nearbyint(ldexp(fabs(value), f.fraction_bits - exponent));
    return sign | (bits < most ? bits : most);
}

static uint64_t wrapped(int type, uint64_t bits)
{
    return bits & ~0ULL >> (64 - 8 * types[type].width);
}

uint64_t model_element(int type, uint64_t random)
{
    static const double simple[] = {-2, -1, 0.5, 1, 2, 3};
    if (is_real(type) && types[type].width > 1)
        return encode(type, simple[random % 6]);
    return type == SHMEMX_BOOL ? random & 1 : wrapped(type, random);
}

double model_scale(int member)
{
    return 0.3 + member;
}

static double scaled(int type, double value, int member)
{
    if (type == SHMEMX_FLOAT64)
        return value * model_scale(member);
    return decode(type, encode(type, (float)value * (float)model_scale(member)));
}

static uint64_t reduce_reals(int type, int op, const uint64_t *elements, int members)
{
    double total = 0;
    for (int member = 0; member < members; member++) {
        double value = decode(type, elements[member]);
        value = op == SHMEMX_SCALED_SUM ? scaled(type, value, member) : value;
        if (member == 0 || isnan(value))
            total = value;
        else if (op == SHMEMX_MIN || op == SHMEMX_MAX)
            total = (op == SHMEMX_MIN ? value < total : value > total) ? value : total;
        else if (op == SHMEMX_AVG)
            total = (float)(total + value);
        else
            total = decode(type, encode(type, op == SHMEMX_PROD ? total * value : total + value));
    }
    if (op == SHMEMX_AVG)
        total = type == SHMEMX_FLOAT64 ? total / members : (float)total / (float)members;
    return encode(type, total);
}

// Wide enough for the values of both signed and unsigned types.
__extension__ typedef __int128 integer;

static integer value_of(int type, uint64_t bits)
{
    integer range = (integer)1 << 8 * types[type].width, value = wrapped(type, bits);
    return type >= SHMEMX_INT8 && type <= SHMEMX_INT64 && value >= range / 2 ? value - range
                                                                             : value;
}

static uint64_t of_integers(int type, int op, uint64_t a, uint64_t b)
{
    switch (op) {
    case SHMEMX_PROD:
        return a * b;
    case SHMEMX_MIN:
        return value_of(type, a) < value_of(type, b) ? a : b;
    case SHMEMX_MAX:
        return value_of(type, a) > value_of(type, b) ? a : b;
    case SHMEMX_AND:
        return a & b;
    case SHMEMX_OR:
        return a | b;
    case SHMEMX_XOR:
        return a ^ b;
    default:
        return type == SHMEMX_BOOL ? a || b : a + b;
    }
}

uint64_t model_reduce(int type, int op, const uint64_t *elements, int members)
{
    if (is_real(type))
        return reduce_reals(type, op, elements, members);
    uint64_t total = elements[0];
    for (int member = 1; member < members; member++)
        total = of_integers(type, op, total, elements[member]);
    return wrapped(type, op == SHMEMX_AVG ? (uint64_t)(value_of(type, total) / members) : total);
}

bool model_same(int type, uint64_t a, uint64_t b)
{
    if (a == b || !is_real(type))
        return a == b;
    return decode(type, a) == decode(type, b) || (isnan(decode(type, a)) && isnan(decode(type, b)));
}
