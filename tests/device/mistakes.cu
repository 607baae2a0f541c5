// device_mistakes NAME: one thread of the last PE makes that mistake, which has to end the job.
#include "suite.cuh"

struct Handles {
    shmem_team_t team_of_one, destroyed_team;
    shmem_ctx_t context_of_one, destroyed_context;
};

// Those that were destroyed have left their places to the others.
static Handles make_handles()
{
    Handles made;
    shmem_team_t row;
    CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), nullptr, 0,
                                    &made.destroyed_team));
    CHECK(!shmem_ctx_create(SHMEM_DEVICE_CTX, &made.destroyed_context));
    shmem_ctx_destroy(made.destroyed_context);
    shmem_team_destroy(made.destroyed_team);
    CHECK(!shmem_team_split_2d(SHMEM_TEAM_WORLD, shmem_n_pes(), nullptr, 0, &row, nullptr, 0,
                               &made.team_of_one));
    CHECK(!shmem_team_create_ctx(made.team_of_one, SHMEM_DEVICE_CTX, &made.context_of_one));
    return made;
}

__device__ static void send_too_much(shmem_team_t team, long *heap)
{
    const size_t offset = 0, expected = 3, sent = 5;
    shmemg_alltoallmem_uneven(team, heap, &offset, &expected, heap + 1, &offset, &sent);
}

__device__ static void send_without_sizes(long *heap)
{
    const size_t zeros[2] = {};
    shmemg_alltoallmem_uneven(SHMEM_TEAM_WORLD, heap, zeros, zeros, heap + 1, zeros, nullptr);
}

__device__ static long *misalign(long *word)
{
    return (long *)((char *)word + 4);
}

// The other PEs' kernels are left waiting, and have to end too.
__global__ void wait_for_ever(volatile long *heap)
{
    while (*heap == 0) {
    }
}

enum Moment {
    BEFORE_INIT,
    BEFORE_HEAP,
    RUNNING,
    AFTER_FINALIZE
};

static void launch_at(Moment moment, void (*kernel)(long *, long *, Handles))
{
    long *heap = nullptr, *private_word;
    if (moment > BEFORE_INIT)
        shmem_init();
    if (moment > BEFORE_HEAP)
        heap = static_cast<long *>(shmemg_calloc(2, sizeof(long)));
    Handles made = heap ? make_handles() : Handles{};
    if (moment == AFTER_FINALIZE) {
        shmem_finalize();
        heap = nullptr;
    }
    CHECK_EQUAL(cudaMalloc((void **)&private_word, sizeof(long)), cudaSuccess);
    if (heap && shmem_my_pe() != shmem_n_pes() - 1)
        wait_for_ever<<<1, 1>>>(heap);
    else
        kernel<<<dim3(1, 2), dim3(8, 1, 3)>>>(heap, private_word, made);
    CHECK_EQUAL(cudaDeviceSynchronize(), cudaSuccess);
    printf("the mistake went unnoticed\n");
}

#define MISTAKE_AT(moment, name, call)                                                             \
    __global__ void name([[maybe_unused]] long *heap, [[maybe_unused]] long *private_word,         \
                         [[maybe_unused]] Handles made)                                            \
    {                                                                                              \
        if (blockIdx.y == 1 && threadIdx.x == 5 && threadIdx.z == 2)                               \
            call;                                                                                  \
    }                                                                                              \
    CASE(name)                                                                                     \
    {                                                                                              \
        launch_at(moment, name);                                                                   \
    }
#define MISTAKE(name, call) MISTAKE_AT(RUNNING, name, call)

MISTAKE(pe_too_large, shmemg_long_p(heap, 1, 9))
MISTAKE(pe_negative, shmemg_putmem(heap, heap, 0, -1))
MISTAKE(private_target, shmemg_long_atomic_add(private_word, 1, 0))
MISTAKE(private_wait, shmemg_long_wait_until(private_word, SHMEM_CMP_EQ, 0))
MISTAKE(past_the_heap, shmemg_getmem(private_word, heap, (size_t)1 << 50, 0))
MISTAKE(word_before_the_heap, shmemg_long_p(heap - 1, 1, 0))
MISTAKE(range_before_the_heap, shmemg_putmem(heap - 1, private_word, 16, 0))
MISTAKE(stride_below_the_heap, shmemg_long_iput(heap, heap, -((ptrdiff_t)1 << 40), 1, 2, 0))
MISTAKE(stride_wraps, shmemg_long_iget(private_word, heap, 1, (ptrdiff_t)1 << 61, 2, 0))
MISTAKE(strides_wrap, shmemg_long_iput(heap, heap, (ptrdiff_t)1 << 62, 0, 5, 0))
MISTAKE(count_overflows, shmemg_long_put(heap, heap, ((size_t)1 << 61) + 1, 0))
MISTAKE(misaligned, shmemg_long_atomic_fetch_inc(misalign(heap), 0))
MISTAKE(null_source, shmemg_putmem(heap, nullptr, 24, 0))
MISTAKE(null_dest, shmemg_getmem(nullptr, heap, 16, 0))
MISTAKE(null_fetch, shmemg_long_atomic_fetch_nbi(nullptr, heap, 0))
MISTAKE(null_team, shmemg_ctx_get_team(made.context_of_one, nullptr))
MISTAKE(null_indices, shmemg_long_test_some(heap, 2, nullptr, nullptr, SHMEM_CMP_EQ, 0))
MISTAKE(null_at_root, shmemg_long_broadcast(SHMEM_TEAM_WORLD, heap, nullptr, 2, 1))
MISTAKE(null_sizes, send_without_sizes(heap))
MISTAKE(comparison, shmemg_long_test(heap, SHMEM_SIGNAL_ADD, 0))
MISTAKE(signal_op, shmemg_putmem_signal(heap, heap, 8, (uint64_t *)heap + 1, 1, SHMEM_CMP_EQ, 0))
MISTAKE(host_context, shmemg_ctx_long_p(SHMEM_CTX_DEFAULT, heap, 1, 0))
MISTAKE(destroyed_context, shmemg_ctx_quiet(made.destroyed_context))
MISTAKE(beyond_the_team, shmemg_ctx_long_p(made.context_of_one, heap, 1, 1))
MISTAKE(invalid_team, shmemg_team_sync(SHMEM_TEAM_INVALID))
MISTAKE(destroyed_team, shmemg_team_my_pe(made.destroyed_team))
MISTAKE(root, shmemg_long_broadcast(SHMEM_TEAM_WORLD, heap, heap, 1, 2))
MISTAKE(private_source, shmemg_long_sum_reduce(SHMEM_TEAM_WORLD, heap, private_word, 1))
MISTAKE(misaligned_dest, shmemg_long_sum_reduce(SHMEM_TEAM_WORLD, misalign(heap), heap, 1))
MISTAKE(misaligned_source, shmemg_long_sum_reduce(SHMEM_TEAM_WORLD, heap, misalign(heap), 1))
MISTAKE(pointer_beyond_team, shmemg_team_ptr(made.team_of_one, heap, 1))
MISTAKE(overlap, shmemg_alltoallmem(SHMEM_TEAM_WORLD, heap, heap + 1, 8))
MISTAKE(sum_overlap, shmemg_long_sum_reduce(SHMEM_TEAM_WORLD, heap, heap + 1, 2))
MISTAKE(broadcast_overlap, shmemg_long_broadcast(SHMEM_TEAM_WORLD, heap + 1, heap, 2, 0))
MISTAKE(unexpected, send_too_much(made.team_of_one, heap))
MISTAKE(endless_wait, shmemg_long_wait_until(heap, SHMEM_CMP_GE, 3))
MISTAKE(unmatched_barrier, shmemg_barrier_all())
MISTAKE(global_exit, shmemg_global_exit(7))
MISTAKE_AT(BEFORE_INIT, before_init, shmemg_quiet())
MISTAKE_AT(BEFORE_HEAP, before_heap, shmemg_quiet())
MISTAKE_AT(AFTER_FINALIZE, after_finalize, shmemg_quiet())

// The host's mistakes.

__global__ void sync_on(shmem_team_t team)
{
    shmemg_team_sync(team);
}

__global__ void await_barrier_begun(shmem_team_t team)
{
    while (!ferry_device::arch::counter_load(FERRY_CALL.state().barriers.begun +
                                             FERRY_CALL.team_index(team)))
        __nanosleep(1000);
}

// The last PE's kernel waits for a flag, which its proxy knows nothing of.
CASE(destroy_busy_team)
{
    shmem_init();
    CHECK(shmemg_calloc(2, sizeof(long)));
    shmem_team_t team;
    CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), nullptr, 0, &team));
    if (shmem_my_pe() == shmem_n_pes() - 1) {
        cudaStream_t watching, waiting;
        CHECK_EQUAL(cudaStreamCreateWithFlags(&watching, cudaStreamNonBlocking), cudaSuccess);
        CHECK_EQUAL(cudaStreamCreateWithFlags(&waiting, cudaStreamNonBlocking), cudaSuccess);
        cudaFuncAttributes loads_it;
        CHECK_EQUAL(cudaFuncGetAttributes(&loads_it, await_barrier_begun), cudaSuccess);
        sync_on<<<1, 1, 0, waiting>>>(team);
        await_barrier_begun<<<1, 1, 0, watching>>>(team);
        CHECK_EQUAL(cudaStreamSynchronize(watching), cudaSuccess);
        shmem_team_destroy(team);
    }
    shmem_sync_all();
}

CASE(context_on_host)
{
    shmem_init();
    CHECK(shmemg_calloc(2, sizeof(long)));
    shmem_ctx_quiet(make_handles().context_of_one);
}
