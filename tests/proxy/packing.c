// On libfabric, a stream of short puts or atomics takes few operations of the provider.
#include <shmem.h>
#include <stdlib.h>

#include "boot/boot.h"
#include "net/rdma/rdma.h"
#include "proxy/shard.h"
#include "support/cases.h"
#include "support/check.h"

// So few that the link takes them all while the target serves nothing.
#define COUNT 1000
#define PIECE 8

static long *words;
static _Atomic unsigned operations;

void real_batch_done(struct rdma_batch *batch) __asm__("__real_rdma_batch_done");
void counted_batch_done(struct rdma_batch *batch) __asm__("__wrap_rdma_batch_done");

void counted_batch_done(struct rdma_batch *batch)
{
    operations += batch->state.count;
    real_batch_done(batch);
}

// PE 1 holds its engine still meanwhile, so that the link is busy however slowly PE 0 runs.
static void check_stream(void (*post)(long index), long width)
{
    memset(words, 0, sizeof(*words) * COUNT * PIECE);
    shmem_barrier_all();
    (void)shmem_long_g(words, 1); // the link is up
    shmem_barrier_all();
    if (job.pe == 1)
        lock_acquire(&shards->lock);
    boot_barrier();
    unsigned before = operations;
    for (long i = 0; job.pe == 0 && i < COUNT; i++)
        post(i);
    boot_barrier();
    if (job.pe == 1)
        lock_release(&shards->lock);
    shmem_barrier_all();
    CHECK(operations - before < COUNT / 25);
    for (long i = 0; job.pe == 1 && i < (long)COUNT * PIECE; i++)
        CHECK_EQUAL(words[i], i % PIECE < width ? i + 1 : 0);
}

static void put_word(long index)
{
    shmem_long_p(&words[index * PIECE], index * PIECE + 1, 1);
}

CASE(words_are_packed)
{
    check_stream(put_word, 1);
}

static void add_word(long index)
{
    shmem_long_atomic_add(&words[index * PIECE], index * PIECE + 1, 1);
}

CASE(atomics_are_packed)
{
    check_stream(add_word, 1);
}

static void put_piece(long index)
{
    long piece[PIECE];
    for (long i = 0; i < PIECE; i++)
        piece[i] = index * PIECE + i + 1;
    shmem_long_put(&words[index * PIECE], piece, PIECE, 1);
}

CASE(short_puts_are_packed)
{
    check_stream(put_piece, PIECE);
}

static void put_and_fence(long index)
{
    put_word(index);
    shmem_fence();
}

CASE(a_fence_between_packed_puts_takes_no_round_trip)
{
    check_stream(put_and_fence, 1);
}

// From and to private memory, which has no region.
CASE(a_long_transfer_is_not_cut_into_packets)
{
    const size_t length = 1 << 20;
    char *remote = shmem_malloc(length), *local = malloc(length);
    memset(local, 7, length);
    unsigned before = operations;
    if (job.pe == 0) {
        shmem_putmem(remote, local, length, 1);
        memset(local, 0, length);
        shmem_quiet();
        shmem_getmem(local, remote, length, 1);
        CHECK(operations - before < 10);
        for (size_t i = 0; i < length; i++)
            CHECK_EQUAL(local[i], 7);
    }
    shmem_free(remote);
    free(local);
}

int main(int argc, char **argv)
{
    cases_choose(argc, argv, 0);
    shmem_init();
    words = shmem_malloc(sizeof(*words) * COUNT * PIECE);
    cases_run(NULL);
    shmem_finalize();
    return 0;
}
