// A warp's weighted sum of rows, for the combines of both modes: in fp32, from zero, with one fused
// multiply-add for each row in turn.
#pragma once

#include <cfloat>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "warp.cuh"

namespace moe
{

struct Term {
    const char *row;
    float weight;
};

// Where a sum goes, and which elements of the rows it covers. `begin` is a multiple of 8.
struct Total {
    char *row;
    int type;
    int begin, end;
};

MOE_DEVICE int size_of(int type)
{
    return type == FERRY_MOE_FP32 ? 4 : 2;
}

template <int Type> MOE_DEVICE float widen(unsigned bits)
{
    if (Type == FERRY_MOE_FP16)
        return __half2float(__ushort_as_half((unsigned short)bits));
    return __uint_as_float(Type == FERRY_MOE_BF16 ? bits << 16 : bits);
}

MOE_DEVICE unsigned narrow(float value, int type)
{
    return type == FERRY_MOE_BF16 ? __bfloat16_as_ushort(__float2bfloat16(value))
                                  : __half_as_ushort(__float2half(value));
}

// An infinite element stays so at any scale, and must not decide the scale of the others.
MOE_DEVICE float raised_peak(float peak, float value)
{
    float size = fabsf(value);
    return size > peak && size <= FLT_MAX ? size : peak;
}

template <int Count>
MOE_DEVICE void store_sums(Total total, int at, const float (&sums)[Count], float &peak)
{
    char *to = total.row + at * size_of(total.type);
    if (total.type == FERRY_MOE_FP32) {
#pragma unroll
        for (int i = 0; i < Count; i += 4)
            ((float4 *)to)[i / 4] = {sums[i], sums[i + 1], sums[i + 2], sums[i + 3]};
        return;
    }
    if (total.type == FERRY_MOE_FP16) {
#pragma unroll
        for (float value : sums)
            peak = raised_peak(peak, value);
    }
    unsigned pairs[Count / 2];
#pragma unroll
    for (int i = 0; i < Count; i += 2)
        pairs[i / 2] = narrow(sums[i], total.type) | narrow(sums[i + 1], total.type) << 16;
    if constexpr (Count == 8)
        *(uint4 *)to = {pairs[0], pairs[1], pairs[2], pairs[3]};
    else
        *(uint2 *)to = {pairs[0], pairs[1]};
}

template <int Type, int Count>
MOE_DEVICE void accumulate(float (&sums)[Count], uint4 pack, float weight)
{
    constexpr int in_word = Count / 4;
    unsigned words[] = {pack.x, pack.y, pack.z, pack.w};
#pragma unroll
    for (int i = 0; i < Count; i++)
        sums[i] = fmaf(weight, widen<Type>(words[i / in_word] >> i % in_word * 16), sums[i]);
}

// How many loads of 16 bytes a lane has in flight: `packs` from each of `rows`.
struct ManyRows { // for decode, which sums all of a token's choices
    static constexpr int rows = 4, packs = 1;
};

struct FewRows {
    static constexpr int rows = 2, packs = 2;
};

// Sums whole packs of 16 bytes, and returns the element after the last.
template <class InFlight, int Type>
MOE_DEVICE int sum_packs(const Term *terms, int count, Total total, float &peak)
{
    constexpr int in_pack = Type == FERRY_MOE_FP32 ? 4 : 8, step = lanes * in_pack;
    constexpr int rows = InFlight::rows, packs = InFlight::packs;
    int end = total.end - total.end % in_pack;
#pragma unroll 1
    for (int at = total.begin + lane() * in_pack; at < end; at += packs * step) {
        float sums[packs][in_pack] = {};
#pragma unroll 1
        for (int first = 0; first < count; first += rows) {
            uint4 loaded[rows * packs];
            auto is_real = [&](int n) {
                return first + n / packs < count && at + n % packs * step < end;
            };
#pragma unroll
            for (int n = 0; n < rows * packs; n++)
                loaded[n] = is_real(n) ? ((const uint4 *)terms[first + n / packs]
                                              .row)[(unsigned)at / in_pack + n % packs * lanes]
                                       : uint4{};
#pragma unroll
            for (int n = 0; n < rows * packs; n++)
                if (is_real(n))
                    accumulate<Type>(sums[n % packs], loaded[n], terms[first + n / packs].weight);
        }
#pragma unroll
        for (int j = 0; j < packs; j++)
            if (at + j * step < end)
                store_sums(total, at + j * step, sums[j], peak);
    }
    return end;
}

template <class InFlight, int Type>
MOE_DEVICE float sum_as(const Term *terms, int count, Total total)
{
    FERRY_ASSERT(total.begin % 8 == 0);
    uintptr_t addresses = (uintptr_t)total.row;
    for (int i = 0; i < count; i++)
        addresses |= (uintptr_t)terms[i].row;
    float peak = 0;
    int rest = addresses % sizeof(uint4) ? total.begin
                                         : sum_packs<InFlight, Type>(terms, count, total, peak);
#pragma unroll 1
    for (int at = rest + lane(); at < total.end; at += lanes) {
        float sum = 0;
        for (int i = 0; i < count; i++) {
            unsigned bits = Type == FERRY_MOE_FP32 ? ((const unsigned *)terms[i].row)[at]
                                                   : ((const uint16_t *)terms[i].row)[at];
            sum = fmaf(terms[i].weight, widen<Type>(bits), sum);
        }
        peak = raised_peak(peak, sum);
        if (total.type == FERRY_MOE_FP32)
            ((float *)total.row)[at] = sum;
        else
            ((uint16_t *)total.row)[at] = (uint16_t)narrow(sum, total.type);
    }
    return peak;
}

template <class InFlight>
MOE_DEVICE float sum_typed(const Term *terms, int count, int type, Total total)
{
    if (type == FERRY_MOE_BF16)
        return sum_as<InFlight, FERRY_MOE_BF16>(terms, count, total);
    if (type == FERRY_MOE_FP16)
        return sum_as<InFlight, FERRY_MOE_FP16>(terms, count, total);
    return sum_as<InFlight, FERRY_MOE_FP32>(terms, count, total);
}

#if defined(__FERRY_CPU__) && defined(__x86_64__)
// On the executor, long stretches of one row suit the cache and the vector registers.
struct OneRow {
    static constexpr int rows = 1, packs = 4;
};

// Plain x86-64 code calls libm for each multiply-add.
__attribute__((target("avx2,fma"), flatten)) static float sum_by_avx(const Term *terms, int count,
                                                                     int type, Total total)
{
    return sum_typed<OneRow>(terms, count, type, total);
}
#endif

// For a total in fp16, returns the largest finite magnitude among this lane's elements, before
// rounding.
template <class InFlight>
MOE_DEVICE float sum_terms(const Term *terms, int count, int type, Total total)
{
#if defined(__FERRY_CPU__) && defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return sum_by_avx(terms, count, type, total);
#endif
    return sum_typed<InFlight>(terms, count, type, total);
}

// Not inlined, as it is long and prefill has several uses for it.
static __device__ __noinline__ float sum_list(const Term *terms, int count, int type, Total total)
{
    return sum_terms<FewRows>(terms, count, type, total);
}

// Lists the terms of the lanes that have a row, in the order of the lanes, and returns how many.
// `list` is the warp's own shared memory.
MOE_DEVICE int list_terms(Term mine, Term *list)
{
    unsigned present = __ballot_sync(all_lanes, mine.row != nullptr);
    if (mine.row)
        list[count_below(present)] = mine;
    __syncwarp();
    return __popc(present);
}

// The total may replace one of the rows, if it has their type.
MOE_DEVICE void sum(Term mine, int type, Total total, Term *list)
{
    sum_list(list, list_terms(mine, list), type, total);
    __syncwarp();
}

// A row that was dropped is NaN, which then spreads to its token at any weight.
MOE_DEVICE const char *expert_row(const exchange &x, int row)
{
    return row < 0 ? x.team.nan_row
                   : (const char *)x.combine.rows + (size_t)row * x.layout.row_bytes;
}

// Slices let several warps share a token, as there are often fewer tokens than warps.
MOE_DEVICE int slices(const exchange &x)
{
    return divide_up<int>(x.layout.hidden, SLICE);
}

MOE_DEVICE Total output_slice(const exchange &x, int token, int slice)
{
    int type = x.combine.output_type, hidden = x.layout.hidden;
    return {(char *)x.combine.output + (size_t)token * hidden * size_of(type), type, slice * SLICE,
            least((slice + 1) * SLICE, hidden)};
}

} // namespace moe
