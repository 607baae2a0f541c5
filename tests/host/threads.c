// Checks threads that call the library at once.
#include <pthread.h>

#include "host/harness.h"

#define THREADS 4
#define ROUNDS 200

static void (*thread_body)(int thread);

static void *run_thread(void *number)
{
    thread_body(*(int *)number);
    return NULL;
}

static void run_threads(void (*body)(int thread))
{
    pthread_t threads[THREADS];
    int numbers[THREADS];
    thread_body = body;
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        CHECK_EQUAL(pthread_create(&threads[i], NULL, run_thread, &numbers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_join(threads[i], NULL), 0);
}

static long total, slots[THREADS][64];

static void work_on(shmem_ctx_t ctx, int thread, long round)
{
    long sent[64], got[64];
    for (size_t i = 0; i < COUNT_OF(sent); i++)
        sent[i] = round * 1000 + thread;
    shmem_ctx_long_put_nbi(ctx, slots[thread], sent, COUNT_OF(sent), right);
    shmem_ctx_long_atomic_add(ctx, &total, 1, 0);
    shmem_ctx_fence(ctx);
    shmem_ctx_quiet(ctx);
    shmem_ctx_long_get(ctx, got, slots[thread], COUNT_OF(got), right);
    for (size_t i = 0; i < COUNT_OF(got); i++)
        CHECK_EQUAL(got[i], sent[i]);
}

static void check_total(void (*body)(int thread))
{
    long before = shmem_long_atomic_fetch(&total, 0);
    shmem_barrier_all();
    run_threads(body);
    shmem_barrier_all();
    CHECK_EQUAL(shmem_long_atomic_fetch(&total, 0) - before, n_pes * THREADS * ROUNDS);
}

static void share_default_context(int thread)
{
    for (long round = 0; round < ROUNDS; round++)
        work_on(SHMEM_CTX_DEFAULT, thread, round);
}

CASE(threads_share_a_context)
{
    check_total(share_default_context);
}

// Each thread has every THREADSth element. Both sides have gaps, so the threads take turns with the
// link's staging buffer, and a put takes two rounds of it.
static void interleave(int thread)
{
    enum {
        COUNT = 5000
    };
    static long woven[COUNT][THREADS], local[THREADS][COUNT][2];
    long(*mine)[2] = local[thread];
    for (long round = 0; round < 10; round++) {
        for (long i = 0; i < COUNT; i++)
            mine[i][0] = (round * COUNT + i) * THREADS + thread;
        shmem_long_iput(&woven[0][thread], &mine[0][0], THREADS, 2, COUNT, right);
        shmem_quiet();
        shmem_long_iget(&mine[0][1], &woven[0][thread], 2, THREADS, COUNT, right);
        for (long i = 0; i < COUNT; i++)
            CHECK_EQUAL(mine[i][1], mine[i][0]);
    }
}

CASE(threads_share_a_staging_buffer)
{
    run_threads(interleave);
    shmem_barrier_all();
}

static void churn_contexts(int thread)
{
    for (long round = 0; round < ROUNDS; round++) {
        shmem_ctx_t ctx;
        CHECK_EQUAL(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx), 0);
        work_on(ctx, thread, round);
        shmem_ctx_destroy(ctx);
    }
}

CASE(threads_create_contexts)
{
    check_total(churn_contexts);
}

// A token goes through every thread of a PE and then on to the next PE, so all others are waiting.
static void pass_token(int thread)
{
    static uint64_t tokens[THREADS];
    int next = (thread + 1) % THREADS;
    bool is_first = me == 0 && thread == 0;
    for (uint64_t lap = 1; lap <= 50; lap++) {
        if (!is_first)
            CHECK_EQUAL(shmem_signal_wait_until(&tokens[thread], SHMEM_CMP_GE, lap), lap);
        shmem_signal_add(&tokens[next], 1, next ? me : right);
        if (is_first)
            CHECK_EQUAL(shmem_signal_wait_until(&tokens[thread], SHMEM_CMP_GE, lap), lap);
    }
}

CASE(threads_wait_for_each_other)
{
    run_threads(pass_token);
}

static long locks[THREADS], counts[THREADS];

static void count_under_own_lock(int thread)
{
    for (int round = 0; round < 50; round++) {
        shmem_set_lock(&locks[thread]);
        long count = shmem_long_atomic_fetch(&counts[thread], 0);
        shmem_long_atomic_set(&counts[thread], count + 1, 0);
        shmem_clear_lock(&locks[thread]);
    }
}

CASE(threads_hold_different_locks)
{
    run_threads(count_under_own_lock);
    shmem_barrier_all();
    for (int i = 0; i < THREADS; i++)
        CHECK_EQUAL(shmem_long_atomic_fetch(&counts[i], 0), 50 * n_pes);
}

// The heap grows, and barriers run, beside other threads' traffic.
static void allocate_or_work(int thread)
{
    for (size_t round = 0; round < 10 && thread == 0; round++) {
        char *block = shmem_malloc((round + 1) << 24);
        CHECK(block);
        shmem_free(block);
    }
    share_default_context(thread);
}

CASE(threads_beside_collectives)
{
    check_total(allocate_or_work);
}
