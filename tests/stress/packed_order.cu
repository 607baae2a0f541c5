// Checks order where a put is a write or is packed, as the state of its link decides. PE 0 fills
// each row twice with a fence between, by puts of random kinds, and then raises the row's flag.
// PE 1 must see the second value behind that flag. It runs from the host and from a kernel.
#include <shmem.h>
#include <shmemg.h>

#include "support/check.h"

namespace
{

constexpr int rows = 3000;
constexpr int row_words = 12; // too long for the test transport to pack, unlike a half of it

struct Row {
    uint64_t words[row_words], flag;
};

#define CALLS(where, prefix)                                                                       \
    static where void put(uint64_t *dest, const uint64_t *source, size_t count)                    \
    {                                                                                              \
        count == 1 ? prefix##uint64_p(dest, *source, 1)                                            \
                   : prefix##uint64_put(dest, source, count, 1);                                   \
    }                                                                                              \
    static where void put_alternate(uint64_t *dest, const uint64_t *source, size_t count)          \
    {                                                                                              \
        prefix##uint64_iput(dest, source, 2, 1, count, 1);                                         \
    }                                                                                              \
    static where void put_signal(uint64_t *dest, const uint64_t *source, size_t count,             \
                                 uint64_t *flag)                                                   \
    {                                                                                              \
        prefix##uint64_put_signal(dest, source, count, flag, 1, SHMEM_SIGNAL_SET, 1);              \
    }                                                                                              \
    static where void await(uint64_t *flag)                                                        \
    {                                                                                              \
        prefix##uint64_wait_until(flag, SHMEM_CMP_EQ, 1);                                          \
    }                                                                                              \
    static where void fence()                                                                      \
    {                                                                                              \
        prefix##fence();                                                                           \
    }                                                                                              \
    static where void quiet()                                                                      \
    {                                                                                              \
        prefix##quiet();                                                                           \
    }

struct HostCalls {
    CALLS(, shmem_)
};

struct KernelCalls {
    CALLS(__device__, shmemg_)
};

__host__ __device__ unsigned draw(uint64_t &random, unsigned bound)
{
    random = random * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(random >> 33) % bound;
}

template <class Calls>
__host__ __device__ void fill(Row &row, const uint64_t *source, uint64_t &random)
{
    const size_t pieces[] = {1, 1, row_words / 2, row_words, row_words, 0};
    size_t piece = pieces[draw(random, 6)];
    for (size_t at = 0; piece && at < row_words; at += piece)
        Calls::put(row.words + at, source, piece);
    for (int first = 0; !piece && first < 2; first++)
        Calls::put_alternate(row.words + first, source, row_words / 2);
}

template <class Calls> __host__ __device__ void send(Row *all)
{
    uint64_t ones[row_words], twos[row_words], random = 1;
    for (int i = 0; i < row_words; i++)
        ones[i] = 1, twos[i] = 2;
    for (Row *row = all; row < all + rows; row++) {
        fill<Calls>(*row, ones, random);
        Calls::fence();
        if (draw(random, 2)) {
            fill<Calls>(*row, twos, random);
            draw(random, 4) ? Calls::fence() : Calls::quiet();
            Calls::put(&row->flag, ones, 1);
        } else {
            Calls::put_signal(row->words, twos, row_words, &row->flag);
        }
        if (draw(random, 2))
            Calls::quiet();
    }
}

template <class Calls> __host__ __device__ void take_part(Row *all, int pe, int *wrong_words)
{
    if (pe == 0)
        send<Calls>(all);
    for (Row *row = all; pe == 1 && row < all + rows; row++) {
        Calls::await(&row->flag);
        for (uint64_t word : row->words)
            *wrong_words += word != 2;
    }
}

__global__ void take_part_in_kernel(Row *all, int pe, int *wrong_words)
{
    take_part<KernelCalls>(all, pe, wrong_words);
}

} // namespace

int main()
{
    shmem_init();
    int wrong_words = 0;
    take_part<HostCalls>((Row *)shmem_calloc(rows, sizeof(Row)), shmem_my_pe(), &wrong_words);
    CHECK_EQUAL(wrong_words, 0);

    int *count = (int *)shmemg_calloc(1, sizeof(int));
    Row *all = (Row *)shmemg_calloc(rows, sizeof(Row));
    take_part_in_kernel<<<1, 1>>>(all, shmem_my_pe(), count);
    CHECK_EQUAL(cudaMemcpy(&wrong_words, count, sizeof(int), cudaMemcpyDeviceToHost), cudaSuccess);
    CHECK_EQUAL(wrong_words, 0);
    shmem_finalize();
}
