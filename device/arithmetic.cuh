// The arithmetic of kernels' reductions (fold.cuh) and 16-bit atomic adds (atomic.cuh), on words
// that are packed with elements. As on the host, integers wrap and a NaN wins a comparison.
//
// An operator is a type, so that a loop holds no choice. It keeps a `Total` for each `Word`:
//     begin(how, word)        the total of the first member
//     add(how, total, word)   the total with one more member
//     end(how, total)         the result
// Its `units` is how many times 16 bytes a thread can combine at once within 64 registers.
// Reductions that can share an operator do, which keeps the code small. OperatorFor picks it.
#pragma once

#include <ferry/device/copy.cuh>
#include <ferry/device_collective.h>

namespace ferry_device
{

template <bool Condition, class Yes, class No> struct Choose {
    using type = Yes;
};
template <class Yes, class No> struct Choose<false, Yes, No> {
    using type = No;
};

// The words in `Bytes` bytes, which a thread loads or stores at once.
template <class Word, size_t Bytes> struct __attribute__((may_alias, aligned(Bytes))) Words {
    Word word[Bytes / sizeof(Word)];

    FERRY_DEVICE Word &operator[](unsigned i)
    {
        return word[i];
    }
};

template <class To, class From> FERRY_DEVICE To same_bits(const From &from)
{
    To to = {};
    memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}

// A word with the top bit of each element.
FERRY_DEVICE uint64_t top_bits(unsigned width)
{
    return width == 1   ? 0x8080808080808080
           : width == 2 ? 0x8000800080008000
           : width == 4 ? 0x8000000080000000
                        : 0x8000000000000000;
}

// What an operator learns only when the kernel runs.
struct Arithmetic {
    uint16_t number;    // a ferry_number
    uint16_t reduction; // a ferry_reduction
    unsigned width;
    int members;
    // With these bits of integers flipped before and after, a minimum is a maximum, and signed ones
    // compare as unsigned ones do.
    uint64_t flip;

    static FERRY_DEVICE Arithmetic of(const ferry_collective &what, int members)
    {
        bool inverts = what.reduction == FERRY_REDUCTION_MIN;
        uint64_t flip = what.number == FERRY_NUMBER_SIGNED ? top_bits(what.width) : 0;
        return {what.number, what.reduction, what.width, members, inverts ? ~flip : flip};
    }

    FERRY_DEVICE int after(int member) const
    {
        return member + 1 == members ? 0 : member + 1;
    }
};

// Integers

// Integers of 1 or 2 bytes. The top bits are left out of the sum, so that no carry crosses over.
template <unsigned Width> FERRY_DEVICE uint64_t add_each(uint64_t a, uint64_t b)
{
    uint64_t top = top_bits(Width);
    return ((a & ~top) + (b & ~top)) ^ ((a ^ b) & top);
}

FERRY_DEVICE uint64_t greater_bytes(uint64_t a, uint64_t b)
{
    uint64_t top = top_bits(1), differ = a ^ b;
    // A byte's top bit says whether a >= b. The rest decide that only if the top bits are equal.
    uint64_t by_rest = (a | top) - (b & ~top);
    uint64_t a_wins = (by_rest ^ ((by_rest ^ a) & differ)) & top;
    return b ^ (differ & (a_wins >> 7) * 0xff);
}

FERRY_DEVICE uint32_t multiply_bytes(uint32_t a, uint32_t b)
{
    auto product = [&](unsigned at) { return (a >> at) * (b >> at); };
    return __byte_perm(__byte_perm(product(0), product(8), 0x40),
                       __byte_perm(product(16), product(24), 0x40), 0x5410);
}

template <unsigned Width, ferry_reduction Kind, class Word>
FERRY_DEVICE Word of_integers(Word a, Word b)
{
    static_assert(Width != 2 || Kind == FERRY_REDUCTION_SUM ||
                  (Kind == FERRY_REDUCTION_MAX && arch::has_packed_shorts));
    if constexpr (Width == 2 && arch::has_packed_shorts)
        return arch::of_packed_shorts<Kind>(a, b);
    else if constexpr (Width < 4 && Kind == FERRY_REDUCTION_SUM)
        return add_each<Width>(a, b);
    else if constexpr (Width == 1 && Kind == FERRY_REDUCTION_MAX)
        return greater_bytes(a, b);
    else if constexpr (Width == 1)
        return multiply_bytes(a, b);
    else
        return Kind == FERRY_REDUCTION_AND    ? a & b
               : Kind == FERRY_REDUCTION_OR   ? a | b
               : Kind == FERRY_REDUCTION_XOR  ? a ^ b
               : Kind == FERRY_REDUCTION_MAX  ? (a > b ? a : b)
               : Kind == FERRY_REDUCTION_PROD ? a * b
                                              : a + b;
}

// Reals. Where the GPU has an instruction for a word, these give the bits that it does.

template <ferry_reduction Kind, class Real> FERRY_DEVICE Real of_reals(Real a, Real b)
{
    constexpr bool greatest = Kind == FERRY_REDUCTION_MAX;
    if constexpr (!greatest && Kind != FERRY_REDUCTION_MIN)
        return Kind == FERRY_REDUCTION_PROD ? a * b : a + b;
    else if constexpr (sizeof(Real) == sizeof(double))
        return (greatest ? a > b : a < b) || isnan(a) ? a : b;
    else if constexpr (arch::has_packed_reals)
        return arch::extreme_float<Kind>(a, b);
    else if (a == b) // +0 is greater than -0
        return from_bits<float>(greatest ? to_bits(a) & to_bits(b) : to_bits(a) | to_bits(b));
    else
        return isnan(a) || isnan(b) ? from_bits<float>(0x7fffffff) : (a > b) == greatest ? a : b;
}

// The two halves or bfloat16 numbers of a word, as floats.
template <ferry_number Number> struct Pair {
    float low, high;

    static FERRY_DEVICE Pair of(uint32_t word)
    {
        Pair pair = {};
        if constexpr (arch::has_packed_reals)
            arch::unpack_reals<Number>(word, pair.low, pair.high);
        else if constexpr (Number == FERRY_NUMBER_BFLOAT)
            pair = {from_bits<float>(word << 16), from_bits<float>(word & 0xffff0000)};
        else
            pair = {arch::widen_half((uint16_t)word), arch::widen_half((uint16_t)(word >> 16))};
        return pair;
    }

    // Rounds to nearest, ties to even.
    FERRY_DEVICE uint32_t word() const
    {
        if constexpr (arch::has_packed_reals)
            return arch::pack_reals<Number>(low, high);
        else
            return narrow(low) | narrow(high) << 16;
    }

  private:
    static FERRY_DEVICE uint32_t narrow(float value)
    {
        uint32_t bits = to_bits(value);
        return isnan(value)                    ? 0x7fff
               : Number == FERRY_NUMBER_BFLOAT ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16
                                               : arch::narrow_to_half(value);
    }
};

// Float is wide enough that rounding a sum or a product twice gives what rounding it once does.
template <ferry_number Number, ferry_reduction Kind>
FERRY_DEVICE uint32_t of_pairs(uint32_t a, uint32_t b)
{
    if constexpr (arch::has_packed_reals) {
        return arch::of_packed_reals<Number, Kind>(a, b);
    } else {
        Pair<Number> left = Pair<Number>::of(a), right = Pair<Number>::of(b);
        return Pair<Number>{of_reals<Kind>(left.low, right.low),
                            of_reals<Kind>(left.high, right.high)}
            .word();
    }
}

// Operators

template <ferry_number Number, unsigned Width, ferry_reduction Kind> struct Operator {
    static constexpr bool is_integer = Number == FERRY_NUMBER_UNSIGNED;
    static constexpr bool flips = is_integer && Kind == FERRY_REDUCTION_MAX;
    // Arithmetic by masks, which treats 64 bits as it does 32.
    static constexpr bool is_masked = is_integer && Kind != FERRY_REDUCTION_PROD &&
                                      (Width == 1 || (Width == 2 && !arch::has_packed_shorts));
    static constexpr unsigned units = flips && is_masked                    ? 2
                                      : flips || (Width == 1 && !is_masked) ? 3
                                                                            : 4;
    static constexpr bool is_long = Width == 8 || is_masked;
    using Bits = typename Choose<is_long, uint64_t, uint32_t>::type;
    using Real = typename Choose<is_long, double, float>::type;
    using Word = typename Choose<is_integer || Width == 2, Bits, Real>::type;
    using Total = Word;

    static FERRY_DEVICE Total begin(const Arithmetic &how, Word word)
    {
        if constexpr (flips)
            return word ^ (Word)how.flip;
        else
            return word;
    }

    static FERRY_DEVICE Total add(const Arithmetic &how, Total total, Word word)
    {
        word = begin(how, word);
        if constexpr (is_integer)
            return of_integers<Width, Kind>(total, word);
        else if constexpr (Width == 2)
            return of_pairs<Number, Kind>(total, word);
        else
            return of_reals<Kind>(total, word);
    }

    static FERRY_DEVICE Word end(const Arithmetic &how, Total total)
    {
        if constexpr (Kind == FERRY_REDUCTION_AVG)
            return total / (Real)how.members;
        else
            return begin(how, total);
    }
};

// Two totals for a word: of the word as it is, and of the word shifted by one element. Each is
// right in every other element, whatever the rest of it holds.
struct TwoTotals {
    uint32_t straight, shifted;
};

// The low half of a product depends only on its factors' low halves.
template <> struct Operator<FERRY_NUMBER_UNSIGNED, 2, FERRY_REDUCTION_PROD> {
    static constexpr unsigned units = 3;
    using Word = uint32_t;
    using Total = TwoTotals;

    static FERRY_DEVICE Total begin(const Arithmetic &, Word word)
    {
        return {word, word >> 16};
    }

    static FERRY_DEVICE Total add(const Arithmetic &, Total total, Word word)
    {
        return {total.straight * word, total.shifted * (word >> 16)};
    }

    static FERRY_DEVICE Word end(const Arithmetic &, Total total)
    {
        return __byte_perm(total.straight, total.shifted, 0x5410);
    }
};

// The high half of a maximum is the greatest high half. So an instruction for integers of twice the
// width will do.
template <unsigned Width> struct MaximumByWider {
    static constexpr unsigned units = 3;
    using Word = uint32_t;
    using Total = TwoTotals;

    static FERRY_DEVICE Total begin(const Arithmetic &how, Word word)
    {
        word ^= (Word)how.flip;
        return {word, word << 8 * Width};
    }

    static FERRY_DEVICE Total add(const Arithmetic &how, Total total, Word word)
    {
        Total next = begin(how, word);
        return {of_integers<2 * Width, FERRY_REDUCTION_MAX>(total.straight, next.straight),
                of_integers<2 * Width, FERRY_REDUCTION_MAX>(total.shifted, next.shifted)};
    }

    static FERRY_DEVICE Word end(const Arithmetic &how, Total total)
    {
        return __byte_perm(total.straight, total.shifted, Width == 1 ? 0x3715 : 0x3276) ^
               (Word)how.flip;
    }
};

// The widest integers whose maximum has no instruction.
constexpr unsigned widest_without_maximum = arch::has_packed_shorts ? 1 : 2;
template <>
struct Operator<FERRY_NUMBER_UNSIGNED, widest_without_maximum, FERRY_REDUCTION_MAX>
    : MaximumByWider<widest_without_maximum> {
};

// A 16-bit average is summed in float and rounded once. Bfloat16 has float's range, so its values
// are scaled down to leave room for their sum. Float has 16 more bits, so that loses none.
template <ferry_number Number> struct Operator<Number, 2, FERRY_REDUCTION_AVG> {
    static constexpr unsigned units = 3;
    static constexpr float scale = Number == FERRY_NUMBER_BFLOAT ? 0x1p-16f : 1;
    using Word = uint32_t;
    using Total = Pair<Number>;

    static FERRY_DEVICE Total begin(const Arithmetic &, Word word)
    {
        Total values = Total::of(word);
        return {values.low * scale, values.high * scale};
    }

    static FERRY_DEVICE Total add(const Arithmetic &, Total total, Word word)
    {
        Total values = Total::of(word);
        return {fmaf(values.low, scale, total.low), fmaf(values.high, scale, total.high)};
    }

    static FERRY_DEVICE Word end(const Arithmetic &how, Total total)
    {
        float factor = 1 / (scale * (float)how.members);
        return Total{total.low * factor, total.high * factor}.word();
    }
};

template <unsigned Width, ferry_reduction Kind>
using IntegerOperator = Operator<FERRY_NUMBER_UNSIGNED, Kind <= FERRY_REDUCTION_XOR ? 8 : Width,
                                 Kind == FERRY_REDUCTION_MIN ? FERRY_REDUCTION_MAX : Kind>;

template <ferry_number Number, unsigned Width, ferry_reduction Kind>
using OperatorFor = typename Choose<Number <= FERRY_NUMBER_UNSIGNED, IntegerOperator<Width, Kind>,
                                    Operator<Number, Width, Kind>>::type;

// Each of these returns `visit(operator)`, with the operator of `Kind` for the type that `how`
// names.
template <ferry_reduction Kind, class Visit>
FERRY_DEVICE auto visit_integer(const Arithmetic &how, Visit visit)
{
    return how.width == 8   ? visit(IntegerOperator<8, Kind>())
           : how.width == 4 ? visit(IntegerOperator<4, Kind>())
           : how.width == 2 ? visit(IntegerOperator<2, Kind>())
                            : visit(IntegerOperator<1, Kind>());
}

template <ferry_reduction Kind, class Visit>
FERRY_DEVICE auto visit_real(const Arithmetic &how, Visit visit)
{
    return how.width == 4                      ? visit(Operator<FERRY_NUMBER_FLOAT, 4, Kind>())
           : how.width == 8                    ? visit(Operator<FERRY_NUMBER_FLOAT, 8, Kind>())
           : how.number == FERRY_NUMBER_BFLOAT ? visit(Operator<FERRY_NUMBER_BFLOAT, 2, Kind>())
                                               : visit(Operator<FERRY_NUMBER_FLOAT, 2, Kind>());
}

// In place of an operator, where only the running kernel knows which it is. Scans only add.
template <bool OnlySums> struct AnyOperator {
    template <class Visit> static FERRY_DEVICE auto visit(const Arithmetic &how, Visit visit)
    {
        bool is_integer = how.number <= FERRY_NUMBER_UNSIGNED;
        if constexpr (!OnlySums)
            switch (how.reduction) {
            case FERRY_REDUCTION_AND:
                return visit(IntegerOperator<8, FERRY_REDUCTION_AND>());
            case FERRY_REDUCTION_OR:
                return visit(IntegerOperator<8, FERRY_REDUCTION_OR>());
            case FERRY_REDUCTION_XOR:
                return visit(IntegerOperator<8, FERRY_REDUCTION_XOR>());
            case FERRY_REDUCTION_MAX:
            case FERRY_REDUCTION_MIN:
                return is_integer ? visit_integer<FERRY_REDUCTION_MAX>(how, visit)
                       : how.reduction == FERRY_REDUCTION_MAX
                           ? visit_real<FERRY_REDUCTION_MAX>(how, visit)
                           : visit_real<FERRY_REDUCTION_MIN>(how, visit);
            case FERRY_REDUCTION_PROD:
                return is_integer ? visit_integer<FERRY_REDUCTION_PROD>(how, visit)
                                  : visit_real<FERRY_REDUCTION_PROD>(how, visit);
            case FERRY_REDUCTION_AVG:
                return visit_real<FERRY_REDUCTION_AVG>(how, visit);
            default:
                break;
            }
        return is_integer ? visit_integer<FERRY_REDUCTION_SUM>(how, visit)
                          : visit_real<FERRY_REDUCTION_SUM>(how, visit);
    }
};

// The same where the call's name tells, so that the kernel holds no other.
template <class Op> struct OneOperator {
    template <class Visit> static FERRY_DEVICE auto visit(const Arithmetic &, Visit visit)
    {
        return visit(Op());
    }
};

} // namespace ferry_device
