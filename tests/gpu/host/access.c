// Checks puts, gets, atomics and signals, for each kind of memory on each side.
#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "harness.h"

// Beyond the staging buffer, and across the first step of the heap's growth.
#define LONGEST (2 * MIB + 4321)
#define ROOM (LONGEST + 64)

static void put_and_get(char *remote, char *local, size_t length, int pe, int from, bool blocking)
{
    unsigned char *after = (unsigned char *)view(remote + length, 1);
    *after = 0x77;
    fill(local, length, (unsigned)length + (unsigned)me);
    shmem_barrier_all();
    if (blocking) {
        shmem_putmem(remote, local, length, pe);
        fill(local, length, 0); // the source is free again
    } else {
        shmem_putmem_nbi(remote, local, length, pe);
    }
    shmem_barrier_all();
    CHECK(is_filled(remote, length, (unsigned)length + (unsigned)from));
    CHECK_EQUAL(*after, 0x77);

    fill(local, length, 0);
    if (blocking) {
        shmem_getmem(local, remote, length, pe);
    } else {
        shmem_getmem_nbi(local, remote, length, pe);
        shmem_quiet();
    }
    CHECK(is_filled(local, length, (unsigned)length + (unsigned)me));
    shmem_barrier_all();
}

static void transfer_strided(long *remote, long *local)
{
    long *values = view(local, 8 * sizeof(long));
    for (int i = 0; i < 8; i++)
        values[i] = 100 * me + i;
    shmem_long_iput(remote, local, 3, 2, 4, right);
    shmem_long_p(remote + 1, -me, right);
    shmem_barrier_all();
    CHECK_EQUAL(*(long *)view(remote + 9, sizeof(long)), 100 * left + 6);
    CHECK_EQUAL(shmem_long_g(remote + 1, right), -me);
    shmem_long_iget(local, remote, 1, 3, 4, right);
    CHECK_EQUAL(values[3], 100 * me + 6);
    shmem_barrier_all();
}

// Rows of 200 bytes: few, then more than the staging buffer holds, and backwards on either side.
// None of them takes a CUDA copy for each row.
static void transfer_rows(char *remote, char *local)
{
    enum {
        ROW = 200
    };
    static const struct {
        ptrdiff_t remote, local, count;
    } shapes[] = {{600, 200, 40}, {201, 208, 5300}, {-300, 200, 31}, {200, -256, 30}};
    long copies = standin_calls("cuMemcpyAsync");
    for (size_t s = 0; s < COUNT(shapes); s++) {
        ptrdiff_t there = shapes[s].remote, here = shapes[s].local, count = shapes[s].count;
        char *far = remote + 10000, *near = local + 10000;
        for (ptrdiff_t i = 0; i < count; i++) {
            fill(near + i * here, ROW, (unsigned)(i + me));
            memset(view(far + i * there, ROW + 1), 0x77, ROW + 1);
        }
        shmem_barrier_all();
        shmem_ibput8(far, near, there, here, ROW, (size_t)count, right);
        for (ptrdiff_t i = 0; i < count; i++)
            memset(view(near + i * here, ROW), 0, ROW);
        shmem_barrier_all();
        shmem_ibget8(near, far, here, there, ROW, (size_t)count, right);
        for (ptrdiff_t i = 0; i < count; i++) {
            CHECK(is_filled(far + i * there, ROW, (unsigned)(i + left)));
            CHECK(there == ROW || *(char *)view(far + i * there + ROW, 1) == 0x77);
            CHECK(is_filled(near + i * here, ROW, (unsigned)(i + me)));
        }
        shmem_barrier_all();
    }
    // A source's stride may be 0.
    fill(local, ROW, (unsigned)me);
    shmem_ibput8(remote, local, ROW, 0, ROW, 70, right);
    shmem_barrier_all();
    shmem_ibget8(local, remote + (ptrdiff_t)69 * ROW, ROW, 0, ROW, 70, right);
    for (ptrdiff_t i = 0; i < 70; i++)
        CHECK(is_filled(remote + i * ROW, ROW, (unsigned)left) &&
              is_filled(local + i * ROW, ROW, (unsigned)me));
    CHECK(standin_calls("cuMemcpyAsync") - copies < 30);
    shmem_barrier_all();
}

CASE(transfers)
{
    char *remotes[] = {shmemg_malloc(ROOM), shmem_malloc(ROOM)};
    char *locals[] = {malloc(ROOM), standin_allocate(ROOM), standin_allocate_pinned(ROOM),
                      standin_allocate_managed(ROOM), shmemg_malloc(ROOM)};
    for (size_t r = 0; r < COUNT(remotes); r++) {
        for (size_t l = 0; l < COUNT(locals); l++) {
            put_and_get(remotes[r], locals[l], 8, right, left, true);
            put_and_get(remotes[r] + 3, locals[l] + 1, 1, right, left, false);
            put_and_get(remotes[r] + 1, locals[l] + 5, 70001, me, me, true);
            put_and_get(remotes[r] + 7, locals[l], l < 2 ? LONGEST : 40000, right, left, l % 2);
            transfer_strided((long *)(void *)remotes[r], (long *)(void *)locals[l]);
            transfer_rows(remotes[r], locals[l]);
        }
    }
    free(locals[0]);
    standin_release(locals[1]);
    standin_release_pinned(locals[2]);
    standin_release(locals[3]);
}

#define ROUNDS 40

#define DEFINE_ATOMIC_TESTS(name, type)                                                            \
    static void each_operation_##name(type *word)                                                  \
    {                                                                                              \
        const type top = (type)1 << (8 * sizeof(type) - 1);                                        \
        shmem_##name##_atomic_set(word, top | 0xf0, right);                                        \
        shmem_fence();                                                                             \
        CHECK(shmem_##name##_atomic_fetch_and(word, top | 0x3c, right) == (top | 0xf0));           \
        CHECK(shmem_##name##_atomic_fetch_or(word, 0x11, right) == (top | 0x30));                  \
        CHECK(shmem_##name##_atomic_fetch_xor(word, 0x21, right) == (top | 0x31));                 \
        CHECK(shmem_##name##_atomic_compare_swap(word, 0x10, 5, right) == (top | 0x10));           \
        CHECK(shmem_##name##_atomic_compare_swap(word, top | 0x10, top, right) == (top | 0x10));   \
        CHECK(shmem_##name##_atomic_fetch_add(word, top + 2, right) == top);                       \
        CHECK(shmem_##name##_atomic_swap(word, 9, right) == 2);                                    \
        type *fetched = standin_allocate(sizeof(type));                                            \
        shmem_##name##_atomic_fetch_inc_nbi(fetched, word, right);                                 \
        shmem_quiet();                                                                             \
        CHECK(*(type *)view(fetched, sizeof(type)) == 9);                                          \
        CHECK(shmem_##name##_atomic_fetch(word, right) == 10);                                     \
        standin_release(fetched);                                                                  \
    }                                                                                              \
                                                                                                   \
    /* PE 0 takes part too. Its low half counts, and each PE flips a bit of the other half. */     \
    static void contend_##name(type *word)                                                         \
    {                                                                                              \
        for (int round = 0; round < ROUNDS; round++) {                                             \
            shmem_##name##_atomic_add(word, 1, 0);                                                 \
            shmem_##name##_atomic_xor(word, (type)1 << (16 + me), 0);                              \
            for (type seen = 0, guess = 1; seen != guess;) {                                       \
                guess = seen;                                                                      \
                seen = shmem_##name##_atomic_compare_swap(word, guess, guess + 1, 0);              \
            }                                                                                      \
        }                                                                                          \
        shmem_barrier_all();                                                                       \
        CHECK_EQUAL(shmem_##name##_atomic_fetch(word, 0), 2 * ROUNDS * n_pes);                     \
    }

DEFINE_ATOMIC_TESTS(uint32, uint32_t)
DEFINE_ATOMIC_TESTS(uint64, uint64_t)

// The last PE adds to one 16-bit number as a kernel does, while PE 0 stores to the one beside it.
static void add_beside_stores(unsigned half)
{
    uint32_t *word = shmemg_calloc(1, sizeof(*word));
    int *finished = shmem_calloc(1, sizeof(*finished));
    volatile uint16_t *numbers = view(word, sizeof(*word));
    if (me == n_pes - 1) {
        for (uint32_t added = 0, guess = 0; added < ROUNDS;) {
            uint32_t sum = guess + (1U << 16 * half);
            uint32_t seen = shmem_uint32_atomic_compare_swap(word, guess, sum, 0);
            added += seen == guess;
            guess = seen == guess ? sum : seen;
        }
        shmem_int_atomic_set(finished, 1, 0);
    }
    for (uint16_t stored = 0; me == 0 && !shmem_int_test(finished, SHMEM_CMP_EQ, 1);) {
        CHECK_EQUAL(numbers[!half], stored);
        // At random, so that the other PE's guesses cannot always be one behind.
        numbers[!half] = stored = (uint16_t)(random() % 2);
        sched_yield();
    }
    CHECK(me != 0 || numbers[half] == ROUNDS);
    shmem_free(finished);
    shmemg_free(word);
}

CASE(atomics)
{
    struct {
        uint64_t wide, contended_wide;
        uint32_t narrow, neighbour, other_neighbour, contended_narrow;
    } *words = shmemg_calloc(1, sizeof(*words));
    each_operation_uint64(&words->wide);
    each_operation_uint32(&words->narrow);
    contend_uint64(&words->contended_wide);
    contend_uint32(&words->contended_narrow);
    CHECK_EQUAL(shmem_uint32_g(&words->neighbour, me), 0);
    CHECK_EQUAL(shmem_uint32_g(&words->other_neighbour, me), 0);
    shmemg_free(words);
    add_beside_stores(0);
    add_beside_stores(1);
}

static void relay(char *data, uint64_t *signal, char *source, size_t length, uint64_t round)
{
    fill(source, length, (unsigned)round + (unsigned)me);
    if (round % 3 == 2) {
        shmem_putmem_nbi(data, source, length, right);
        shmem_fence();
        shmem_uint64_p(signal, round, right);
    } else if (round % 3 == 1) {
        shmem_putmem_signal_nbi(data, source, length, signal, round, SHMEM_SIGNAL_SET, right);
    } else {
        shmem_putmem_signal(data, source, length, signal, 1, SHMEM_SIGNAL_ADD, right);
    }
    CHECK_EQUAL(shmem_signal_wait_until(signal, SHMEM_CMP_EQ, round), round);
    CHECK(is_filled(data, length, (unsigned)round + (unsigned)left));
    shmem_barrier_all();
}

// Data and signal take different paths wherever they lie in different kinds of memory.
CASE(signals)
{
    const size_t longest = 100000;
    char *data[] = {shmemg_malloc(longest), shmem_malloc(longest)};
    uint64_t *signals[] = {shmemg_calloc(1, sizeof(uint64_t)), shmem_calloc(1, sizeof(uint64_t))};
    char *sources[] = {malloc(longest), standin_allocate(longest)};
    uint64_t rounds[2] = {0, 0};
    for (unsigned i = 0; i < 48; i++)
        relay(data[i / 2 % 2], signals[i % 2], sources[i / 4 % 2], i / 8 % 2 ? longest : 50000,
              ++rounds[i % 2]);
    free(sources[0]);
    standin_release(sources[1]);
}

#define THREADS 3

static uint64_t *counter;
static char *landing;

static void *use_from_thread(void *argument)
{
    size_t index = (uintptr_t)argument;
    char *source = standin_allocate(1000);
    char *back = standin_allocate(1000);
    for (unsigned round = 0; round < 30; round++) {
        fill(source, 1000, round + 100 * (unsigned)index);
        shmem_putmem(landing + 1000 * index, source, 1000, right);
        shmem_quiet();
        shmem_getmem(back, landing + 1000 * index, 1000, right);
        CHECK(is_filled(back, 1000, round + 100 * (unsigned)index));
        shmem_uint64_atomic_inc(counter, 0);
    }
    CHECK_EQUAL(standin_device(), -1);
    standin_release(source);
    standin_release(back);
    return NULL;
}

// These threads have no CUDA context of their own, and are left with none.
CASE(threads)
{
    counter = shmemg_calloc(1, sizeof(*counter));
    landing = shmemg_malloc((size_t)1000 * THREADS);
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, use_from_thread, (void *)i), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    shmem_barrier_all();
    CHECK_EQUAL(shmem_uint64_atomic_fetch(counter, 0), 30 * THREADS * n_pes);
}

// For a GDRCopy mode whose PEs are on one node.
CASE(copy_engine)
{
    char *dest = shmemg_malloc(MIB);
    char *source = shmemg_malloc(MIB);
    long copies = standin_calls("cuMemcpyAsync");
    shmem_putmem(dest, source, MIB, right);
    CHECK_EQUAL(standin_calls("cuMemcpyAsync"), copies + 1);
    // A word cannot stall behind a kernel, as it makes no CUDA call.
    long contexts = standin_calls("cuCtxPushCurrent");
    shmem_uint64_atomic_add((uint64_t *)(void *)dest, 1, right);
    shmem_barrier_all();
    CHECK_EQUAL(standin_calls("cuCtxPushCurrent"), contexts);
}

CASE(guard)
{
    volatile char *block = shmemg_malloc(1);
    printf("touching device memory\n");
    fflush(stdout);
    *block = 1;
}
