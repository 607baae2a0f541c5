// Quantises a token from bf16 to e4m3, with a scale for each group of FERRY_MOE_GROUP elements. A
// warp or a block does so as it packs a record (record.cuh).
#pragma once

#include <cuda_fp8.h>

#include "warp.cuh"

namespace moe
{

constexpr int piece = PIECE; // and so the bytes that a lane stores
constexpr int pieces_in_group = FERRY_MOE_GROUP / piece;
constexpr float largest_e4m3 = 448;
// Keeps the scale of a group of zeros, and its inverse, normal numbers.
constexpr float least_peak = 0x1p-100f;

// Elements past the end of the token are zero.
MOE_DEVICE void load_piece(const uint16_t *token, int first, int hidden, float (&values)[piece])
{
    if (first + piece > hidden || (uintptr_t)token % sizeof(uint4)) {
#pragma unroll
        for (int i = 0; i < piece; i++)
            values[i] = first + i < hidden ? __uint_as_float((unsigned)token[first + i] << 16) : 0;
        return;
    }
    uint4 low = *(const uint4 *)(token + first), high = *(const uint4 *)(token + first + piece / 2);
    unsigned pairs[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
    for (int i = 0; i < piece; i++)
        values[i] = __uint_as_float(i % 2 ? pairs[i / 2] & 0xffff0000u : pairs[i / 2] << 16);
}

MOE_DEVICE float peak_of_group(const float (&values)[piece])
{
    float peak = least_peak;
#pragma unroll
    for (float value : values)
        peak = fmaxf(peak, fabsf(value));
#pragma unroll
    for (int distance = pieces_in_group / 2; distance; distance /= 2)
        peak = fmaxf(peak, __shfl_xor_sync(all_lanes, peak, distance));
    return peak;
}

MOE_DEVICE unsigned four_e4m3(const float *values, float factor)
{
    float2 low = {values[0] * factor, values[1] * factor};
    float2 high = {values[2] * factor, values[3] * factor};
    return __nv_cvt_float2_to_fp8x2(low, __NV_SATFINITE, __NV_E4M3) |
           (unsigned)__nv_cvt_float2_to_fp8x2(high, __NV_SATFINITE, __NV_E4M3) << 16;
}

// `for_records(store)` calls `store` with each record to fill. A payload has room for whole pieces.
template <class ForRecords>
MOE_DEVICE void quantise(const exchange &x, Workers workers, const uint16_t *token,
                         ForRecords for_records)
{
    int hidden = x.layout.hidden, format = x.dispatch.format;
    for (int i = workers.rank; (i - lane()) * piece < hidden; i += workers.size) {
        float values[piece];
        load_piece(token, i * piece, hidden, values);
        float peak = peak_of_group(values), scale = peak / largest_e4m3;
        // The exponent of the least power of two that is not below the scale.
        unsigned exponent = least((__float_as_uint(scale) + 0x7fffff) >> 23, 253u);
        float factor = format == FERRY_MOE_E4M3_UE8M0 ? __uint_as_float((254 - exponent) << 23)
                                                      : largest_e4m3 / peak;
        if (i * piece >= hidden)
            continue;
        uint4 bytes = {four_e4m3(values, factor), four_e4m3(values + 4, factor),
                       four_e4m3(values + 8, factor), four_e4m3(values + 12, factor)};
        for_records([&](char *record) {
            char *scales = record + x.record.scales_at;
            ((uint4 *)record)[i] = bytes;
            if (i % pieces_in_group == 0 && format == FERRY_MOE_E4M3_UE8M0)
                scales[i / pieces_in_group] = (char)exponent;
            else if (i % pieces_in_group == 0)
                ((float *)scales)[i / pieces_in_group] = scale;
        });
    }
}

} // namespace moe
