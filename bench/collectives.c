// The host's collectives, on all PEs.
#include <shmem.h>
#include <string.h>

#include "bench.h"

struct arrays {
    uint64_t *source;
    uint64_t *dest; // two, which calls take in turn, so that they need no barrier between them
    size_t words;   // of one PE's part
    size_t length;  // of each array
};

static uint64_t word_of(size_t pe, size_t index)
{
    return (uint64_t)(pe + 1) << 32 | index;
}

static uint64_t expected(enum collective collective, size_t words, size_t index)
{
    size_t pes = (size_t)shmem_n_pes();
    if (collective == ALL_TO_ALL)
        return word_of(index / words, (size_t)shmem_my_pe() * words + index % words);
    if (collective == BROADCAST)
        return word_of(0, index);
    return (pes * (pes + 1) / 2 << 32) + pes * index;
}

static void run(enum collective collective, struct arrays arrays, uint64_t *samples, size_t count)
{
    memset(arrays.dest, 0, 2 * arrays.length * sizeof(uint64_t));
    shmem_barrier_all();
    for (size_t i = 0; i < count; i++) {
        uint64_t *dest = arrays.dest + i % 2 * arrays.length, start = now_ns();
        if (collective == ALL_TO_ALL)
            shmem_uint64_alltoall(SHMEM_TEAM_WORLD, dest, arrays.source, arrays.words);
        else if (collective == BROADCAST)
            shmem_uint64_broadcast(SHMEM_TEAM_WORLD, dest, arrays.source, arrays.words, 0);
        else
            shmem_uint64_sum_reduce(SHMEM_TEAM_WORLD, dest, arrays.source, arrays.words);
        samples[i] = now_ns() - start;
    }
    for (size_t i = 0; i < 2 * arrays.length; i++)
        if (arrays.dest[i] != expected(collective, arrays.words, i % arrays.length))
            give_up("a collective's result is wrong");
    shmem_barrier_all();
}

struct latency measure_collective(enum collective collective, size_t bytes, double seconds)
{
    static uint64_t samples[MOST_SAMPLES];
    struct arrays arrays = {.words = bytes / sizeof(uint64_t)};
    arrays.length = arrays.words * (size_t)(collective == ALL_TO_ALL ? shmem_n_pes() : 1);
    arrays.source = shmem_calloc(3 * arrays.length, sizeof(uint64_t));
    if (!arrays.source)
        give_up("the host heap is too small");
    arrays.dest = arrays.source + arrays.length;
    for (size_t i = 0; i < arrays.length; i++)
        arrays.source[i] = word_of((size_t)shmem_my_pe(), i);

    run(collective, arrays, samples, 3);
    size_t count = samples_within(seconds, samples[2], MOST_SAMPLES);
    run(collective, arrays, samples, count);
    struct latency latency = slowest_latency(samples, count);
    latency.direct = largest(!shmem_ptr(arrays.source, (shmem_my_pe() + 1) % shmem_n_pes())) == 0;
    shmem_free(arrays.source);
    return latency;
}
