#include "coll/combine.h"

#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "coll/half.h"

#define PARAMETERS                                                                                 \
    void *out, const void *left, const void *right, size_t count, struct shares shares
#define ARGUMENTS out, left, right, count, shares

bool combine_is_wide = true;

typedef uint16_t unaligned_16 __attribute__((aligned(1)));

// A combiner `name` runs name_wide where the processor has the instructions, and else name_loop.
// Compilers do not convert halves a vector at a time, so widen_vector and narrow_vector do, as
// half.h does for one. The processor keeps a NaN's payload, which two minimums then drop.
#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>

#define WIDE __attribute__((target("avx2,f16c")))
typedef __m256 float_vector;

__attribute__((constructor)) static void detect_vectors(void)
{
    unsigned eax, ebx, ecx, edx;
    __builtin_cpu_init();
    combine_is_wide =
        __builtin_cpu_supports("avx2") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_F16C;
}

WIDE ALWAYS_INLINE float_vector widen_vector(const unaligned_16 *from)
{
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)from));
}

WIDE ALWAYS_INLINE void narrow_vector(unaligned_16 *to, float_vector values)
{
    __m128i halves = _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT);
    halves = _mm_min_epi16(halves, _mm_set1_epi16(HALF_NAN));
    halves = _mm_min_epu16(halves, _mm_set1_epi16((short)(HALF_SIGN | HALF_NAN)));
    _mm_storeu_si128((void *)to, halves);
}
#elif defined(__aarch64__)
#include <arm_neon.h>

#define WIDE
typedef float32x4_t float_vector;

ALWAYS_INLINE float_vector widen_vector(const unaligned_16 *from)
{
    return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8((const void *)from)));
}

ALWAYS_INLINE void narrow_vector(unaligned_16 *to, float_vector values)
{
    int16x4_t halves = vmin_s16(vreinterpret_s16_f16(vcvt_f16_f32(values)), vdup_n_s16(HALF_NAN));
    uint16x4_t bits = vmin_u16(vreinterpret_u16_s16(halves), vdup_n_u16(HALF_SIGN | HALF_NAN));
    vst1_u8((void *)to, vreinterpret_u8_u16(bits));
}
#else
#define WIDE
typedef float float_vector;
#define widen_vector(from) half_widen(*(from))
#define narrow_vector(to, value) (*(to) = half_narrow(value))
#endif

#define DISPATCH(name)                                                                             \
    static void name(PARAMETERS)                                                                   \
    {                                                                                              \
        if (likely(combine_is_wide))                                                               \
            name##_wide(ARGUMENTS);                                                                \
        else                                                                                       \
            name##_loop(ARGUMENTS);                                                                \
    }
#define AT_BOTH_WIDTHS(name)                                                                       \
    WIDE static void name##_wide(PARAMETERS)                                                       \
    {                                                                                              \
        name##_loop(ARGUMENTS);                                                                    \
    }                                                                                              \
    DISPATCH(name)

// `result` is an expression in the operands a and b. The pragma also keeps the compiler from
// choosing a loop by how the arrays overlap, which could give two PEs different NaNs.
#define LOOP(name, T, result)                                                                      \
    ALWAYS_INLINE void name##_loop(PARAMETERS)                                                     \
    {                                                                                              \
        typedef T unaligned __attribute__((aligned(1)));                                           \
        (void)shares;                                                                              \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)                                     \
        {                                                                                          \
            T a = ((const unaligned *)left)[i];                                                    \
            T b = ((const unaligned *)right)[i];                                                   \
            ((unaligned *)out)[i] = (T)(result);                                                   \
        }                                                                                          \
    }
#define COMBINER(name, T, result) LOOP(name, T, result) AT_BOTH_WIDTHS(name)

// The sum, divided at the last step.
#define AVERAGE_COMBINER(name, T, sum, quotient)                                                   \
    COMBINER(divided_sum_##name, T, quotient)                                                      \
    static void avg_##name(PARAMETERS)                                                             \
    {                                                                                              \
        (shares.left + shares.right == shares.total ? divided_sum_##name : sum)(ARGUMENTS);        \
    }

// Signed integers use the unsigned loops, except to compare and divide, and so wrap around too.
#define INTEGER_COMBINERS(bits)                                                                    \
    COMBINER(and_##bits, uint##bits##_t, (a & b))                                                  \
    COMBINER(or_##bits, uint##bits##_t, (a | b))                                                   \
    COMBINER(xor_##bits, uint##bits##_t, (a ^ b))                                                  \
    COMBINER(sum_##bits, uint##bits##_t, (a + b))                                                  \
    COMBINER(prod_##bits, uint##bits##_t, (1U * a * b))                                            \
    COMBINER(max_int##bits, int##bits##_t, (a > b ? a : b))                                        \
    COMBINER(min_int##bits, int##bits##_t, (a < b ? a : b))                                        \
    COMBINER(max_uint##bits, uint##bits##_t, (a > b ? a : b))                                      \
    COMBINER(min_uint##bits, uint##bits##_t, (a < b ? a : b))                                      \
    AVERAGE_COMBINER(int##bits, uint##bits##_t, sum_##bits,                                        \
                     ((int##bits##_t)(a + b) / shares.total))                                      \
    AVERAGE_COMBINER(uint##bits, uint##bits##_t, sum_##bits,                                       \
                     ((uint##bits##_t)(a + b) / (unsigned)shares.total))

// A NaN in either operand wins.
#define BEATS(a, order, b) (((a)order(b)) | __builtin_isunordered(a, a))

#define REAL_COMBINERS(name, T)                                                                    \
    COMBINER(sum_##name, T, (a + b))                                                               \
    COMBINER(prod_##name, T, (a * b))                                                              \
    COMBINER(max_##name, T, (BEATS(a, >, b) ? a : b))                                              \
    COMBINER(min_##name, T, (BEATS(a, <, b) ? a : b))

// Operations on narrow numbers, once those are floats or vectors of floats. An average is a
// weighted mean at every step, because a sum of halves overflows early.
#define NARROW_SUM(a, b) ((a) + (b))
#define NARROW_PROD(a, b) ((a) * (b))
#define NARROW_AVG(a, b) ((a)*WEIGHT(shares.left) + (b)*WEIGHT(shares.right))
#define WEIGHT(share) ((float)(share) / (float)(shares.left + shares.right))

#define HALF_COMBINER(name, OP)                                                                    \
    LOOP(name, uint16_t, half_narrow(OP(half_widen(a), half_widen(b))))                            \
    WIDE static void name##_wide(PARAMETERS)                                                       \
    {                                                                                              \
        const size_t lanes = sizeof(float_vector) / sizeof(float);                                 \
        const unaligned_16 *a = left, *b = right;                                                  \
        unaligned_16 *to = out;                                                                    \
        for (; count >= lanes; count -= lanes, a += lanes, b += lanes, to += lanes)                \
            narrow_vector(to, OP(widen_vector(a), widen_vector(b)));                               \
        name##_loop(to, a, b, count, shares);                                                      \
    }                                                                                              \
    DISPATCH(name)

typedef uint32_t bfloat16_pair __attribute__((aligned(1), may_alias));

#define BFLOAT16_COMBINER(name, OP)                                                                \
    COMBINER(name##_pairs, bfloat16_pair,                                                          \
             bfloat16_narrow_pair(OP(bfloat16_widen_low(a), bfloat16_widen_low(b)),                \
                                  OP(bfloat16_widen_high(a), bfloat16_widen_high(b))))             \
    static void name(PARAMETERS)                                                                   \
    {                                                                                              \
        name##_pairs(out, left, right, count / 2, shares);                                         \
        if (count % 2) {                                                                           \
            float a = bfloat16_widen_low(((const unaligned_16 *)left)[count - 1]);                 \
            float b = bfloat16_widen_low(((const unaligned_16 *)right)[count - 1]);                \
            ((unaligned_16 *)out)[count - 1] = (uint16_t)bfloat16_narrow_pair(OP(a, b), 0);        \
        }                                                                                          \
    }

// BEATS, with no conversion.
#define NARROW_BEATS(a, order, b, infinity)                                                        \
    (narrow_is_nan(a, infinity) |                                                                  \
     ((narrow_order(a) order narrow_order(b)) & (narrow_is_nan(b, infinity) ^ 1)))

#define NARROW_COMBINERS(name, NAME)                                                               \
    NAME##_COMBINER(sum_##name, NARROW_SUM) NAME##_COMBINER(prod_##name, NARROW_PROD)              \
        NAME##_COMBINER(avg_##name, NARROW_AVG)                                                    \
            COMBINER(max_##name, uint16_t, (NARROW_BEATS(a, >, b, NAME##_INFINITY) ? a : b))       \
                COMBINER(min_##name, uint16_t, (NARROW_BEATS(a, <, b, NAME##_INFINITY) ? a : b))

#define FLOAT8_COMBINER(name, format, OP)                                                          \
    COMBINER(name##_##format, uint8_t, format##_narrow(OP(format##_widen(a), format##_widen(b))))
#define FLOAT8_COMBINERS(format)                                                                   \
    FLOAT8_COMBINER(sum, format, NARROW_SUM)                                                       \
    FLOAT8_COMBINER(prod, format, NARROW_PROD)                                                     \
    FLOAT8_COMBINER(avg, format, NARROW_AVG)                                                       \
    COMBINER(max_##format, uint8_t, (BEATS(format##_widen(a), >, format##_widen(b)) ? a : b))      \
    COMBINER(min_##format, uint8_t, (BEATS(format##_widen(a), <, format##_widen(b)) ? a : b))

// C's product of complex numbers recovers infinities from NaNs, with a call that no compiler
// vectorises. So a block is multiplied plainly, and once more in C's way if it then has a NaN.
#define COMPLEX_BLOCK 64
#define COMPLEX_COMBINERS(T)                                                                       \
    static void sum_complex_##T(PARAMETERS)                                                        \
    {                                                                                              \
        sum_##T(out, left, right, 2 * count, shares);                                              \
    }                                                                                              \
    ALWAYS_INLINE void multiply_##T(T *product, const T *a, const T *b, size_t count)              \
    {                                                                                              \
        int has_nan = 0;                                                                           \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)                                     \
        {                                                                                          \
            product[2 * i] = a[2 * i] * b[2 * i] - a[2 * i + 1] * b[2 * i + 1];                    \
            product[2 * i + 1] = a[2 * i] * b[2 * i + 1] + a[2 * i + 1] * b[2 * i];                \
        }                                                                                          \
        _Pragma("omp simd reduction(| : has_nan)") for (size_t i = 0; i < 2 * count; i++)          \
            has_nan |= __builtin_isunordered(product[i], product[i]);                              \
        for (size_t i = 0; has_nan && i < count; i++) {                                            \
            T _Complex exact = ((const T _Complex *)a)[i] * ((const T _Complex *)b)[i];            \
            memcpy(&product[2 * i], &exact, sizeof(exact));                                        \
        }                                                                                          \
    }                                                                                              \
    ALWAYS_INLINE void prod_complex_##T##_loop(PARAMETERS)                                         \
    {                                                                                              \
        (void)shares;                                                                              \
        T product[2 * COMPLEX_BLOCK];                                                              \
        for (size_t i = 0; i < count; i += COMPLEX_BLOCK) {                                        \
            size_t block = min_size(count - i, COMPLEX_BLOCK);                                     \
            multiply_##T(product, (const T *)left + 2 * i, (const T *)right + 2 * i, block);       \
            memcpy((T *)out + 2 * i, product, 2 * block * sizeof(T));                              \
        }                                                                                          \
    }                                                                                              \
    AT_BOTH_WIDTHS(prod_complex_##T)

// `result` is an expression in the element a and the factor b, which has the type F. A NaN with a
// payload would not survive bfloat16_narrow_pair.
#define SCALER(name, T, F, result)                                                                 \
    static void scale_##name(void *out, const void *in, size_t count, double factor)               \
    {                                                                                              \
        typedef T unaligned __attribute__((aligned(1)));                                           \
        F b = (F)(__builtin_isnan(factor) ? __builtin_nan("") : factor);                           \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)                                     \
        {                                                                                          \
            T a = ((const unaligned *)in)[i];                                                      \
            ((unaligned *)out)[i] = (T)(result);                                                   \
        }                                                                                          \
    }

INTEGER_COMBINERS(8)
INTEGER_COMBINERS(16)
INTEGER_COMBINERS(32)
INTEGER_COMBINERS(64)
FLOAT8_COMBINERS(e4m3)
FLOAT8_COMBINERS(e5m2)
NARROW_COMBINERS(half, HALF)
NARROW_COMBINERS(bfloat16, BFLOAT16)
REAL_COMBINERS(float, float)
REAL_COMBINERS(double, double)
REAL_COMBINERS(long_double, long double)
AVERAGE_COMBINER(float, float, sum_float, ((a + b) / (float)shares.total))
AVERAGE_COMBINER(double, double, sum_double, ((a + b) / shares.total))
COMPLEX_COMBINERS(float)
COMPLEX_COMBINERS(double)
SCALER(e4m3, uint8_t, float, e4m3_narrow(e4m3_widen(a) * b))
SCALER(e5m2, uint8_t, float, e5m2_narrow(e5m2_widen(a) * b))
SCALER(half, uint16_t, float, half_narrow(half_widen(a) * b))
SCALER(bfloat16, uint16_t, float, bfloat16_narrow_pair(bfloat16_widen_low(a) * b, 0))
SCALER(float, float, float, (a * b))
SCALER(double, double, double, (a * b))

#define BITWISE(bits)                                                                              \
    [OPERATION_AND] = and_##bits, [OPERATION_OR] = or_##bits, [OPERATION_XOR] = xor_##bits
#define ORDERED(name) [OPERATION_MAX] = max_##name, [OPERATION_MIN] = min_##name
#define ARITHMETIC(name) [OPERATION_SUM] = sum_##name, [OPERATION_PROD] = prod_##name
#define INTEGER(kind, bits)                                                                        \
    BITWISE(bits), ORDERED(kind##bits), ARITHMETIC(bits), [OPERATION_AVG] = avg_##kind##bits
#define AVERAGED(name) ORDERED(name), ARITHMETIC(name), [OPERATION_AVG] = avg_##name

static const struct {
    size_t size;
    combiner *combine[OPERATIONS];
} elements[ELEMENTS] = {
    [ELEMENT_INT8] = {1, {INTEGER(int, 8)}},
    [ELEMENT_INT16] = {2, {INTEGER(int, 16)}},
    [ELEMENT_INT32] = {4, {INTEGER(int, 32)}},
    [ELEMENT_INT64] = {8, {INTEGER(int, 64)}},
    [ELEMENT_UINT8] = {1, {INTEGER(uint, 8)}},
    [ELEMENT_UINT16] = {2, {INTEGER(uint, 16)}},
    [ELEMENT_UINT32] = {4, {INTEGER(uint, 32)}},
    [ELEMENT_UINT64] = {8, {INTEGER(uint, 64)}},
    [ELEMENT_E4M3] = {1, {AVERAGED(e4m3)}},
    [ELEMENT_E5M2] = {1, {AVERAGED(e5m2)}},
    [ELEMENT_HALF] = {2, {AVERAGED(half)}},
    [ELEMENT_BFLOAT16] = {2, {AVERAGED(bfloat16)}},
    [ELEMENT_FLOAT] = {sizeof(float), {AVERAGED(float)}},
    [ELEMENT_DOUBLE] = {sizeof(double), {AVERAGED(double)}},
    [ELEMENT_LONG_DOUBLE] = {sizeof(long double), {ORDERED(long_double), ARITHMETIC(long_double)}},
    [ELEMENT_COMPLEX_FLOAT] = {sizeof(float _Complex), {ARITHMETIC(complex_float)}},
    [ELEMENT_COMPLEX_DOUBLE] = {sizeof(double _Complex), {ARITHMETIC(complex_double)}},
};

struct reducer reducer_for(enum element element, enum operation operation)
{
    assert(elements[element].combine[operation]);
    return (struct reducer){elements[element].combine[operation], elements[element].size};
}

scaler *scaler_for(enum element element)
{
    static scaler *const scalers[ELEMENTS] = {
        [ELEMENT_E4M3] = scale_e4m3,   [ELEMENT_E5M2] = scale_e5m2,
        [ELEMENT_HALF] = scale_half,   [ELEMENT_BFLOAT16] = scale_bfloat16,
        [ELEMENT_FLOAT] = scale_float, [ELEMENT_DOUBLE] = scale_double};
    assert(scalers[element]);
    return scalers[element];
}
