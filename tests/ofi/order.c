// Fences and signals in a job on the mock, where a put takes one of three ways that do not keep
// order among themselves: a write on the first rail, stripes over all rails, or a packet.
#include <shmem.h>

#include "machine.h"
#include "support/check.h"

#define WORDS (5 * 8192) // five stripes
#define SPACING 61       // of the words that are put one by one
#define SINGLES ((WORDS + SPACING - 1) / SPACING)
#define ROUNDS 24

static long *data, *source;
static uint64_t *arrived, *checked;
static int left, right;
static long singles_put;

static void put_all(long value)
{
    for (size_t i = 0; i < WORDS; i++)
        source[i] = value;
    shmem_long_put_nbi(data, source, WORDS, right);
}

// The first few go as writes, and the rest are packed. Each end of the data has its turn.
static void put_singles(long value, bool backwards)
{
    for (size_t i = 0; i < SINGLES; i++)
        shmem_long_p(&data[(backwards ? SINGLES - 1 - i : i) * SPACING], value, right);
    singles_put += SINGLES;
}

static void raise_flag(uint64_t round)
{
    shmem_fence();
    if (round % 3 == 0)
        shmem_uint64_p(arrived, round, right);
    else if (round % 3 == 1)
        shmem_uint64_atomic_inc(arrived, right);
    else
        shmem_long_put_signal(&data[1], &source[1], 1, arrived, round, SHMEM_SIGNAL_SET, right);
}

static void play(uint64_t round, bool singles_last)
{
    long in_bulk = (long)round;
    long single = -in_bulk;
    bool backwards = round / 2 % 2;
    if (!singles_last) {
        put_singles(single, backwards);
        shmem_fence();
    }
    put_all(in_bulk);
    if (singles_last) {
        shmem_fence();
        put_singles(0, backwards);
        shmem_fence();
        put_singles(single, !backwards);
    }
    raise_flag(round);
    shmem_uint64_wait_until(arrived, SHMEM_CMP_EQ, round);
    for (size_t i = WORDS; i-- > 0;)
        CHECK_EQUAL(data[i], singles_last && i % SPACING == 0 ? single : in_bulk);
    shmem_uint64_p(checked, round, left);
    shmem_uint64_wait_until(checked, SHMEM_CMP_EQ, round);
    shmem_quiet();
}

int main(void)
{
    shmem_init();
    right = (shmem_my_pe() + 1) % shmem_n_pes();
    left = (shmem_my_pe() + shmem_n_pes() - 1) % shmem_n_pes();
    data = shmem_calloc(WORDS, sizeof(*data));
    source = shmem_calloc(WORDS, sizeof(*source));
    arrived = shmem_calloc(1, sizeof(*arrived));
    checked = shmem_calloc(1, sizeof(*checked));
    for (uint64_t round = 1; round <= ROUNDS; round++)
        play(round, round % 2);
    // Each way was taken.
    CHECK(mock()->word_writes >= ROUNDS / 2 && mock()->word_writes < singles_put);
    for (int device = 0; device < mock()->devices; device++)
        CHECK(mock()->bytes_sent[device] > 0);
    shmem_finalize();
    return 0;
}
