// The waits of the program's own kernels.
#include "harness.h"

constexpr long untouched = 0x5a5a5a5a;

static __global__ void wait_on_words(long *words, long *results)
{
    size_t indices[4] = {};
    shmemg_long_wait_until_tg(words, SHMEM_CMP_EQ, 1);
    if (threadIdx.x)
        return;
    const int excluded[] = {1, 0, 0, 0};
    shmemg_long_wait_until_all(words, 4, nullptr, SHMEM_CMP_EQ, 1);
    results[0] = (long)shmemg_long_wait_until_any(words, 4, excluded, SHMEM_CMP_EQ, 1);
    results[1] = (long)shmemg_long_wait_until_some(words, 4, indices, excluded, SHMEM_CMP_EQ, 1);
    results[2] = (long)indices[0];
    results[3] = shmemg_job_status();
}

CASE(words)
{
    start_job(KILLED);
    long *words = symmetric<long>(4), *results = pinned<long>(4);
    lose_pe();
    wait_on_words<<<2, 40>>>(words, results);
    expect_loss();
    for (int i = 0; i < 3; i++)
        CHECK_EQUAL(results[i], 1);
    CHECK_EQUAL(results[3], SHMEMX_ERROR_PEER_LOST);

    results[3] = 0;
    wait_on_words<<<1, 1>>>(words, results);
    CUDA(cudaDeviceSynchronize());
    CHECK_EQUAL(results[3], SHMEMX_ERROR_PEER_LOST);
    shmemg_free(words);
    CHECK_EQUAL(shmemx_error(), 0);
}

static __global__ void meet(shmem_team_t team, int *done)
{
    for (int i = 0; i < 3; i++)
        shmemg_team_sync_tg(team);
    if (threadIdx.x == 0) {
        shmemg_barrier_all();
        *done = shmemg_job_status();
    }
}

CASE(barriers)
{
    start_job(ABORTS);
    shmem_team_t team;
    CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, pes, nullptr, 0, &team), 0);
    int *done = pinned<int>();
    lose_pe();
    meet<<<1, 40>>>(team, done);
    expect_loss();
    CHECK_EQUAL(*done, SHMEMX_ERROR_PEER_LOST);
    shmem_team_destroy(team);
    CHECK_EQUAL(shmemx_error(), 0);
}

// Each block waits on the ring in another way, and goes on for a lap after the failure.
static __global__ void use_ring(shmem_ctx_t ctx, long *word, float *real)
{
    long local[64];
    for (int left = 300; left; left -= shmemg_job_status() != 0) {
        for (long &each : local)
            each = left;
        if (blockIdx.x == 0)
            shmemg_putmem(word, local, sizeof(local), absent);
        else if (blockIdx.x == 1)
            shmemg_getmem(local, word, sizeof(local), absent);
        else if (blockIdx.x == 2)
            shmemg_ctx_long_atomic_fetch_inc(ctx, word, absent);
        else if (blockIdx.x == 3)
            shmemg_float_atomic_fetch_add(real, 1, absent);
        else
            shmemg_quiet();
    }
}

CASE(rings)
{
    setenv("FERRY_RING_SLOTS", "256", 1);
    start_job(KILLED);
    long *word = symmetric<long>(64);
    float *real = symmetric<float>();
    shmem_ctx_t ctx;
    CHECK_EQUAL(shmem_ctx_create(SHMEM_DEVICE_CTX, &ctx), 0);
    lose_pe();
    use_ring<<<5, 1>>>(ctx, word, real);
    expect_loss();
}

static __global__ void collect(shmem_team_t team, long *dest, const long *source, size_t count)
{
    shmemg_long_collect_tg(team, dest, source, count);
}

// The sizes that an earlier collect has left would put PE 1's block far beyond this dest.
CASE(stale_sizes)
{
    constexpr size_t large = 100;
    start_job(KILLED);
    long *dest = symmetric<long>(pes * large), *source = symmetric<long>(large);
    long *copy = pinned<long>(pes * large);
    collect<<<1, 32>>>(SHMEM_TEAM_WORLD, dest, source, large);
    for (size_t i = 0; i < pes * large; i++)
        copy[i] = untouched;
    CUDA(cudaMemcpy(dest, copy, pes * large * sizeof(long), cudaMemcpyDefault));
    shmem_barrier_all();
    lose_pe();
    for (int i = 0; shmem_my_pe() == 1 && i < 3; i++)
        collect<<<1, 32>>>(SHMEM_TEAM_WORLD, dest, source, 1);
    if (shmem_my_pe() == 0)
        wait_on_words<<<1, 1>>>(source, pinned<long>(4));
    expect_loss();
    CUDA(cudaMemcpy(copy, dest, pes * large * sizeof(long), cudaMemcpyDefault));
    for (size_t i = pes; i < pes * large; i++)
        CHECK_EQUAL(copy[i], untouched);
}

static __global__ void wait_then_signal(long *word)
{
    shmemg_long_wait_until(word, SHMEM_CMP_EQ, 1);
    shmemg_long_p(word, 1, 1);
}

// PE 0 fails by itself, and its kernel then signals. PE 1 has to know of the failure by then.
CASE(told_first)
{
    start_job(IDLE);
    long *word = symmetric<long>();
    lose_pe();
    wait_then_signal<<<1, 1>>>(word);
    if (shmem_my_pe() == 0)
        shmemx_job_abort("enough");
    expect_failure(SHMEMX_ERROR_ABORTED, "enough");
}

static __global__ void err(long *word, int *survivors)
{
    if (threadIdx.x % 32 == 5)
        shmemg_long_p(word, 1, 9);
    __syncthreads();
    shmemg_long_wait_until_tg(word, SHMEM_CMP_EQ, 1);
    atomicAdd(survivors, 1);
}

CASE(mistake)
{
    start_job(IDLE);
    long *word = symmetric<long>();
    int *survivors = symmetric<int>(), *count = pinned<int>();
    lose_pe();
    if (shmem_my_pe() == 0)
        err<<<3, 64>>>(word, survivors);
    else
        wait_then_signal<<<1, 1>>>(word);
    expect_failure(SHMEMX_ERROR_INVALID, "shmemg_long_p: PE 9 is out of range (0..2), in block");
    // The threads that have ended leave nothing behind, however many they are.
    err<<<40, 64>>>(word, survivors);
    CUDA(cudaMemcpy(count, survivors, sizeof(int), cudaMemcpyDefault));
    CHECK_EQUAL(*count, (shmem_my_pe() == 0 ? 43 : 40) * 62);
}

// PE 1's first thread errs, and the rest of its warp goes on to a barrier. PE 0 then collects.
static __global__ void outlive_leader(shmem_team_t team, long *dest, const long *source, long *word)
{
    auto *theirs = static_cast<volatile long *>(shmemg_ptr(word, 1 - shmemg_my_pe()));
    if (shmemg_my_pe() == 0) {
        while (theirs && !shmemg_long_test(word, SHMEM_CMP_EQ, 1))
            continue;
        shmemg_long_collect_tg(team, dest, source, 1);
        return;
    }
    if (threadIdx.x == 0)
        shmemg_long_p(word, 1, 9);
    shmemg_team_sync_tg(team);
    __threadfence_system();
    if (theirs)
        *theirs = 1;
}

// If that barrier signalled PE 0, it would put its block behind PE 1's of the earlier collect.
CASE(lost_leader)
{
    constexpr size_t large = 100;
    const int members[] = {1, absent, 0};
    start_job(IDLE);
    shmem_team_t team;
    CHECK_EQUAL(shmemx_team_create(members, pes, 0, &team), 0);
    long *dest = symmetric<long>(pes * large), *source = symmetric<long>(large);
    long *word = symmetric<long>(), *copy = pinned<long>(pes * large);
    collect<<<1, 32>>>(team, dest, source, large);
    CUDA(cudaMemcpy(source, &untouched, sizeof(long), cudaMemcpyDefault));
    shmem_barrier_all();
    if (shmem_my_pe() == absent)
        collect<<<1, 32>>>(team, dest, source, 1);
    lose_pe();
    outlive_leader<<<1, 32>>>(team, dest, source, word);
    expect_failure(SHMEMX_ERROR_INVALID, "shmemg_long_p: PE 9 is out of range");
    CUDA(cudaMemcpy(copy, dest, pes * large * sizeof(long), cudaMemcpyDefault));
    for (size_t i = pes; i < pes * large; i++)
        CHECK_EQUAL(copy[i], 0);
}

#ifdef __FERRY_CPU__
static __global__ void ask_too_soon()
{
    shmemg_quiet();
}

// On a GPU this is a failed assertion, as there is no other way to tell the host.
CASE(before_the_heap)
{
    start_job_without_heap(IDLE);
    lose_pe();
    ask_too_soon<<<2, 40>>>();
    expect_failure(SHMEMX_ERROR_INVALID, "a kernel ran before the GPU heap started");
}
#endif
