// A job whose GPU heap is on the stand-in driver, and whose NICs are the mock's. Whichever access
// mode it ends up in, data and atomics have to arrive, and the provider must never call CUDA.
#include <shmem.h>
#include <shmemg.h>
#include <string.h>

#include "machine.h"
#include "support/check.h"

#define BYTES ((size_t)1 << 20)
#define PIECES 64

static char sent[BYTES], received[BYTES];

static void exchange(char *block, char *copy, int next)
{
    memset(sent, 1 + shmem_my_pe(), BYTES);
    for (size_t piece = 0; piece < PIECES; piece++)
        shmem_putmem_nbi(block + piece * 2048, sent, 2048, next);
    shmem_putmem(block + PIECES * (size_t)2048, sent, BYTES - PIECES * (size_t)2048, next);
    shmem_barrier_all();
    shmem_getmem(copy, block, BYTES, next);
    shmem_getmem(received, copy, BYTES, shmem_my_pe());
    CHECK(memcmp(sent, received, BYTES) == 0);
    shmem_barrier_all();
}

int main(void)
{
    shmem_init();
    int next = (shmem_my_pe() + 1) % shmem_n_pes();
    char *block = shmemg_malloc(BYTES);
    char *copy = shmemg_malloc(BYTES);
    long *counter = shmemg_calloc(1, sizeof(*counter));
    exchange(block, copy, next);
    shmem_long_atomic_add(counter, 1, 0);
    shmem_barrier_all();
    CHECK_EQUAL(shmem_long_atomic_fetch(counter, 0), shmem_n_pes());
    CHECK_EQUAL(mock()->cuda_calls, 0);
    CHECK_EQUAL(mock()->optimized_regions, 0);
    CHECK(!mock()->cxi || mock()->needs_cuda || mock()->saved_doorbells > 0);
    shmem_finalize();
    return 0;
}
