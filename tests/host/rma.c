// Checks that puts and gets move exactly their bytes, to and from the right PE.
#include <string.h>

#include "host/harness.h"

#define SPACE ((size_t)(1 << 20) + 64)

static unsigned char static_space[SPACE];

static unsigned char pattern(int pe, size_t index)
{
    return (unsigned char)((index * 7 + (size_t)pe * 31 + index / 251) | 1);
}

static void fill(unsigned char *bytes, size_t length, int pe)
{
    for (size_t i = 0; i < length; i++)
        bytes[i] = pattern(pe, i);
}

// The bytes just before and after the range are zero.
static void check_range(const unsigned char *bytes, size_t length, int pe)
{
    CHECK(bytes[-1] == 0 && bytes[length] == 0);
    for (size_t i = 0; i < length; i++)
        CHECK_EQUAL(bytes[i], pattern(pe, i));
}

static void move_range(unsigned char *remote, size_t length, bool blocking)
{
    unsigned char *local = calloc(length + 2, 1);
    memset(remote - 1, 0, length + 2);
    fill(local, length, me);
    shmem_barrier_all();
    (blocking ? shmem_putmem : shmem_putmem_nbi)(remote, local, length, right);
    if (!blocking)
        shmem_quiet();
    memset(local, 0, length);
    shmem_barrier_all();
    check_range(remote, length, left);

    (blocking ? shmem_getmem : shmem_getmem_nbi)(local + 1, remote, length, right);
    if (!blocking)
        shmem_quiet();
    check_range(local + 1, length, me);
    shmem_barrier_all();
    free(local);
}

CASE(rma_lengths)
{
    static const size_t lengths[] = {0, 1, 2, 3, 4, 8, 9, 255, 4097, 65536, (1 << 20) + 3};
    unsigned char *heap = shmem_malloc(SPACE);
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        move_range(heap + 8, lengths[i], true);
        move_range(heap + 3, lengths[i], false);
        move_range(static_space + 5, lengths[i], true);
        move_range(static_space + 16, lengths[i], false);
    }
    shmem_free(heap);
}

CASE(rma_nothing_takes_null)
{
    static uint64_t signal;
    shmem_putmem(NULL, NULL, 0, right);
    shmem_long_get(NULL, NULL, 0, right);
    shmem_int_iput(NULL, NULL, 1, 1, 0, right);
    shmem_int_ibget(NULL, NULL, 1, 1, 0, 5, right);
    shmem_pe_quiet(NULL, 0);
    shmem_putmem_signal(NULL, NULL, 0, &signal, (uint64_t)me + 1, SHMEM_SIGNAL_SET, right);
    CHECK_EQUAL(shmem_signal_wait_until(&signal, SHMEM_CMP_NE, 0), left + 1);
}

typedef void contiguous_call(void *, const void *, size_t, int);
typedef void signal_call(void *, const void *, size_t, uint64_t *, uint64_t, int, int);
typedef void strided_call(void *, const void *, ptrdiff_t, ptrdiff_t, size_t, int);
typedef void interleaved_call(void *, const void *, ptrdiff_t, ptrdiff_t, size_t, size_t, int);

#define SIZED(bits)                                                                                \
    {                                                                                              \
        (bits) / 8, {shmem_put##bits, shmem_put##bits##_nbi},                                      \
            {shmem_get##bits, shmem_get##bits##_nbi},                                              \
            {shmem_put##bits##_signal, shmem_put##bits##_signal_nbi}, shmem_iput##bits,            \
            shmem_iget##bits, shmem_ibput##bits, shmem_ibget##bits                                 \
    }

static const struct sized {
    size_t size;
    contiguous_call *put[2], *get[2];
    signal_call *put_signal[2];
    strided_call *iput, *iget;
    interleaved_call *ibput, *ibget;
} sized_calls[] = {SIZED(8), SIZED(16), SIZED(32), SIZED(64), SIZED(128)};

static void move_three_elements(const struct sized *calls, int blocking, bool with_signal)
{
    static uint64_t signal;
    unsigned char *remote = static_space + 16, source[64], dest[66] = {0};
    memset(static_space, 0, 128);
    fill(source, sizeof(source), me);
    shmem_barrier_all();
    if (with_signal)
        calls->put_signal[blocking](remote, source, 3, &signal, 1, SHMEM_SIGNAL_ADD, right);
    else
        calls->put[blocking](remote, source, 3, right);
    shmem_barrier_all();
    check_range(remote, 3 * calls->size, left);
    calls->get[blocking](dest + 1, remote, 2, right);
    shmem_barrier_all();
    check_range(dest + 1, 2 * calls->size, me);
}

CASE(rma_sized)
{
    for (size_t i = 0; i < COUNT_OF(sized_calls); i++)
        for (int variant = 0; variant < 4; variant++)
            move_three_elements(&sized_calls[i], variant % 2, variant / 2);
}

#define STRIDED_SPACE ((size_t)8192)
#define MIDDLE (STRIDED_SPACE / 2)

struct blocks {
    const struct sized *calls;
    ptrdiff_t dst, sst;
    size_t block, count;
};

// Strides go both ways, and the source's may be too short for its blocks.
static struct blocks random_blocks(uint64_t *seed)
{
    struct blocks blocks = {.calls = &sized_calls[random_below(seed, COUNT_OF(sized_calls))]};
    blocks.block = random_below(seed, 2) ? 1 : random_below(seed, 6);
    blocks.count = random_below(seed, 20);
    blocks.dst = (ptrdiff_t)(blocks.block + random_below(seed, 3));
    if (random_below(seed, 4) == 0)
        blocks.dst = -blocks.dst;
    blocks.sst = random_below(seed, 3) ? (ptrdiff_t)random_below(seed, 12) - 3 : blocks.dst;
    return blocks;
}

static void check_blocks(const unsigned char *dest, struct blocks blocks, int source_pe)
{
    unsigned char wanted[STRIDED_SPACE] = {0};
    size_t size = blocks.calls->size;
    for (size_t i = 0; i < blocks.count; i++)
        for (size_t k = 0; k < blocks.block * size; k++)
            wanted[MIDDLE + i * (size_t)blocks.dst * size + k] =
                pattern(source_pe, MIDDLE + i * (size_t)blocks.sst * size + k);
    CHECK(memcmp(dest, wanted, STRIDED_SPACE) == 0);
}

static void move_blocks(struct blocks b, strided_call *strided, interleaved_call *interleaved,
                        unsigned char *dest, const unsigned char *source)
{
    if (b.block == 1)
        strided(dest + MIDDLE, source + MIDDLE, b.dst, b.sst, b.count, right);
    else
        interleaved(dest + MIDDLE, source + MIDDLE, b.dst, b.sst, b.block, b.count, right);
}

CASE(rma_strided)
{
    unsigned char *source = shmem_malloc(STRIDED_SPACE);
    fill(source, STRIDED_SPACE, me);
    uint64_t seed = 1;
    for (int round = 0; round < 150; round++) {
        struct blocks blocks = random_blocks(&seed);
        memset(static_space, 0, STRIDED_SPACE);
        shmem_barrier_all();
        move_blocks(blocks, blocks.calls->iput, blocks.calls->ibput, static_space, source);
        unsigned char local[STRIDED_SPACE] = {0};
        move_blocks(blocks, blocks.calls->iget, blocks.calls->ibget, local, source);
        check_blocks(local, blocks, right);
        shmem_barrier_all();
        check_blocks(static_space, blocks, left);
    }
    shmem_free(source);
}

// Around the longest block that the engine packs, and beyond its staging buffer.
CASE(rma_long_strides)
{
    static const struct {
        ptrdiff_t remote, local;
        size_t bsize, nblocks;
    } shapes[] = {{3, 2, 1, 300001},     {-9, 7, 7, 40000},   {5, -6, 5, 60000},   {-4, -4, 4, 999},
                  {255, 300, 255, 1100}, {257, 256, 256, 70}, {-24, 24, 24, 12000}};
    const size_t space = 2 << 20, middle = space / 2;
    unsigned char *remote = shmem_malloc(space), *local = malloc(space), *wanted = malloc(space);
    for (size_t s = 0; s < COUNT_OF(shapes); s++) {
        ptrdiff_t there = shapes[s].remote, here = shapes[s].local;
        size_t bsize = shapes[s].bsize, nblocks = shapes[s].nblocks;
        fill(local, space, me);
        memset(remote, 0, space);
        shmem_barrier_all();
        shmem_ibput8(remote + middle, local + middle, there, here, bsize, nblocks, right);
        memset(local, 0, space);
        shmem_barrier_all();
        shmem_ibget8(local + middle, remote + middle, here, there, bsize, nblocks, right);
        for (int put = 0; put < 2; put++) {
            memset(wanted, 0, space);
            for (size_t i = 0; i < nblocks * bsize; i++)
                wanted[middle + i / bsize * (size_t)(put ? there : here) + i % bsize] =
                    pattern(put ? left : me, middle + i / bsize * (size_t)here + i % bsize);
            CHECK(memcmp(put ? remote : local, wanted, space) == 0);
        }
        shmem_barrier_all();
    }
    free(wanted);
    free(local);
    shmem_free(remote);
}

// More blocks than any queue holds.
CASE(rma_many_blocks)
{
    enum {
        COUNT = 50000
    };
    int *remote = shmem_calloc(COUNT, 2 * sizeof(int)), *local = malloc(COUNT * sizeof(int));
    for (int i = 0; i < COUNT; i++)
        local[i] = i + me;
    shmem_int_iput(remote, local, 2, 1, COUNT, right);
    memset(local, 0, COUNT * sizeof(int));
    shmem_barrier_all();
    shmem_int_iget(local, remote, 1, 2, COUNT, right);
    for (size_t i = 0; i < COUNT; i++)
        CHECK(local[i] == (int)i + me && remote[2 * i] == (int)i + left && remote[2 * i + 1] == 0);
    free(local);
    shmem_free(remote);
}
