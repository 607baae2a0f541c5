// The input of moe_alltoall.cu, and its check: plain host code that shares nothing with the
// kernels.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <vector>

#include <shmem.h>

struct Options {
    int tokens = 128, hidden = 7168, experts = 256, topk = 8, iters = 10, seed = 1;
    double skew = 0;

    size_t row_length() const
    {
        return ((size_t)hidden + 7) / 8 * 8;
    }
};

struct Batch {
    std::vector<uint16_t> input; // bfloat16, in padded rows
    std::vector<float> scores;
};

inline uint16_t narrow(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof(bits));
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

inline float widen(uint16_t half)
{
    uint32_t bits = (uint32_t)half << 16;
    float value;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

// New in every iteration, so that a stale row cannot pass.
inline Batch make_batch(const Options &options, int iteration)
{
    uint64_t state = ((uint64_t)options.seed << 40) ^ ((uint64_t)iteration << 20) ^ shmem_my_pe();
    auto random = [&state] {
        state = (state ^ state >> 29) * 6364136223846793005u + 1442695040888963407u;
        return (float)(state >> 48) / 65536;
    };
    Batch batch = {std::vector<uint16_t>((size_t)options.tokens * options.row_length()),
                   std::vector<float>((size_t)options.tokens * options.experts)};
    for (uint16_t &value : batch.input)
        value = narrow((float)((int)(random() * 256) - 128) / 64);
    for (float &score : batch.scores)
        score = 0.25f + random();
    for (size_t token = 0; token < (size_t)options.tokens; token++)
        if (random() < options.skew)
            batch.scores[token * options.experts] = 2;
    return batch;
}

inline std::vector<float> expected_output(const Options &options, const Batch &batch, size_t token)
{
    const float *scores = &batch.scores[token * options.experts];
    const uint16_t *input = &batch.input[token * options.row_length()];
    std::vector<int> order(options.experts);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](int a, int b) { return scores[a] > scores[b]; });
    order.resize(options.topk);
    float total = 0;
    for (int expert : order)
        total += scores[expert];
    std::vector<float> output(options.hidden);
    for (int expert : order) {
        float weight = scores[expert] / total;
        float shift = (float)(expert % 17) * 0.125f - 1, scale = (float)(64 + expert % 61) / 64;
        for (int i = 0; i < options.hidden; i++)
            output[i] += weight * widen(narrow((widen(input[i]) + shift) * scale));
    }
    return output;
}

inline void verify(const Options &options, const Batch &batch, const float *output, int iteration)
{
    for (int token = 0; token < options.tokens; token++, output += options.hidden) {
        std::vector<float> expected = expected_output(options, batch, token);
        for (int i = 0; i < options.hidden; i++) {
            // Only the rounding of the float sum may differ.
            if (std::fabs(output[i] - expected[i]) <= 2e-5f)
                continue;
            fprintf(stderr, "mismatch: PE %d, iteration %d, token %d, element %d: %g, not %g\n",
                    shmem_my_pe(), iteration, token, i, output[i], expected[i]);
            shmem_global_exit(1);
        }
    }
}
