// The waits of calls on streams, and the host's waits for those.
#include <cstring>
#include <ctime>
#include <dlfcn.h>

#include "harness.h"

static double seconds()
{
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

// With FERRY_CPU_SEED, or on the PTX runner, the reduction takes several blocks.
constexpr size_t count = 40000;

static void queue_each_wait(long *words, cudaStream_t stream)
{
    CHECK_EQUAL(shmemx_long_sum_reduce_on_stream(SHMEM_TEAM_WORLD, words, words, count, stream), 0);
    shmemx_long_wait_until_on_stream(words + count, SHMEM_CMP_EQ, 1, stream);
    shmemx_long_get_on_stream(words, words, count, absent, stream);
    shmemx_msg_recv_on_stream(words, 8, 1, absent, nullptr, stream);
    shmemx_barrier_all_on_stream(stream);
    CHECK_EQUAL(shmemx_error(), 0);
}

CASE(graph)
{
    start_job(KILLED);
    long *words = symmetric<long>(count + 1);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    CUDA(cudaStreamCreate(&stream));
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    queue_each_wait(words, stream);
    CUDA(cudaStreamEndCapture(stream, &graph));
    CUDA(cudaGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
    lose_pe();
    CUDA(cudaGraphLaunch(instance, stream));
    expect_loss();
    CUDA(cudaGraphLaunch(instance, stream));
    CUDA(cudaStreamSynchronize(stream));
    CHECK_EQUAL(shmemx_team_barrier_on_stream(SHMEM_TEAM_WORLD, stream), SHMEMX_ERROR_PEER_LOST);
    CUDA(cudaGraphExecDestroy(instance));
    CUDA(cudaGraphDestroy(graph));
    CUDA(cudaStreamDestroy(stream));
}

// Finalize has a buffer, an open group and unfinished messages to free.
CASE(messages)
{
    constexpr size_t bytes = 1 << 20; // a long copy
    start_job(ABORTS);
    char *buffer = on_device<char>(2 * bytes);
    shmemx_buffer_t kept, released;
    CHECK_EQUAL(shmemx_buffer_register_symmetric(buffer, bytes, &kept), 0);
    CHECK_EQUAL(shmemx_buffer_register_symmetric(buffer + bytes, bytes, &released), 0);
    char *block = symmetric<char>(bytes);
    lose_pe();
    shmemx_group_start();
    shmemx_msg_recv_on_stream(block, bytes, 1, absent, nullptr, nullptr);
    shmemx_msg_send_on_stream(buffer, bytes, 2, absent, nullptr);
    shmemx_group_end();
    // More than there are slots, each of which is abandoned.
    for (int i = 0; i < 130; i++)
        shmemx_msg_recv_on_stream(block, 8, 1, absent, nullptr, nullptr);
    shmemx_group_start();
    shmemx_quiet_on_stream(nullptr);
    CHECK_EQUAL(shmemx_error(), 0);
    expect_loss();
    CHECK_EQUAL(shmemx_buffer_unregister(released), 0);
}

template <class Queue> static void expect_timeout(const char *text, Queue queue)
{
    constexpr double timeout = 0.2;
    let_pe_1_queue_first();
    double start = seconds();
    shmemx_set_timeout(shmem_my_pe() == 0 ? timeout : 0);
    queue();
    shmemx_set_timeout(0);
    expect_failure(SHMEMX_ERROR_TIMEOUT, text);
    CHECK(seconds() - start >= timeout);
}

CASE(timeout)
{
    start_job(IDLE);
    lose_pe();
    expect_timeout(
        "shmemx_barrier_all_on_stream: timed out after 0.2 s in a kernel, waiting for PE",
        [] { shmemx_barrier_all_on_stream(nullptr); });
}

CASE_WITH(CASE_NOT_IN_ALL, ring_timeout)
{
    CHECK(is_proxied());
    start_job(STOPPED);
    long *words = symmetric<long>(2);
    lose_pe();
    expect_timeout("timed out after 0.2 s in a kernel, waiting for its operations",
                   [&] { shmemx_long_get_on_stream(words, words + 1, 1, absent, nullptr); });
}

// PE 0's host waits for its stream, in a call that has a limit.
template <class Limit> static void give_up_on_stream(int status, Limit limit)
{
    start_job(IDLE);
    long *word = symmetric<long>();
    lose_pe();
    shmemx_long_wait_until_on_stream(word, SHMEM_CMP_EQ, 1, nullptr);
    if (shmem_my_pe() == 0) {
        let_pe_1_queue_first();
        limit();
        shmemg_free(word);
        CHECK_EQUAL(shmemx_error(), status);
        shmemx_set_timeout(0);
        shmemx_set_interrupt(nullptr, nullptr);
    }
    expect_failure(status, "shmemg_free");
}

CASE(drain_timeout)
{
    give_up_on_stream(SHMEMX_ERROR_TIMEOUT, [] { shmemx_set_timeout(0.1); });
}

CASE(drain_interrupt)
{
    give_up_on_stream(SHMEMX_ERROR_INTERRUPTED,
                      [] { shmemx_set_interrupt([](void *) { return 1; }, nullptr); });
}

// All PEs reach finalize, which waits for a kernel that nothing will satisfy.
CASE(finalize_timeout)
{
    start_job(IDLE);
    long *word = symmetric<long>();
    shmemx_long_wait_until_on_stream(word, SHMEM_CMP_EQ, 1, nullptr);
    meet_pes();
    shmemx_set_timeout(shmem_my_pe() == 0 ? 0.1 : 0);
    int expected = shmem_my_pe() == 0 ? SHMEMX_ERROR_TIMEOUT : SHMEMX_ERROR_PEER_LOST;
    shmem_finalize();
    shmemx_set_timeout(0);
    CHECK_EQUAL(shmemx_error(), expected);
}

static void expect_refusal(const char *text)
{
    CHECK_EQUAL(shmemx_error(), SHMEMX_ERROR_INVALID);
    CHECK(strstr(shmemx_error_message(), text));
}

// A refused call queues nothing, and the calls around it in its group still run.
CASE(refusals)
{
    start_job(ABORTS);
    long *words = symmetric<long>(3), *local = on_device<long>(3), got[3];
    auto *signal = reinterpret_cast<uint64_t *>(words + 2);
    int me = shmem_my_pe();
    shmemx_group_end();
    expect_refusal("no group open");
    shmemx_group_start();
    shmemx_long_p_on_stream(words, 7, me, nullptr);
    shmemx_long_p_on_stream(words, 8, pes, nullptr);
    expect_refusal("PE 3 is out of range");
    shmemx_long_put_on_stream(words, got, 1, me, nullptr);
    expect_refusal("is not memory that a kernel can use");
    shmemx_long_put_signal_on_stream(words, local, 1, signal, 1, -1, me, nullptr);
    expect_refusal("not a signal operator");
    shmemx_long_iget_on_stream(local, words, 1, PTRDIFF_MIN, 3, me, nullptr);
    expect_refusal("overflow");
    shmemx_long_wait_until_on_stream(words, 0, 1, nullptr);
    expect_refusal("not a comparison");
    CHECK_EQUAL(shmemx_long_broadcast_on_stream(SHMEM_TEAM_WORLD, words, words, 1, pes, nullptr),
                SHMEMX_ERROR_INVALID);
    expect_refusal("shmemx_long_broadcast_on_stream: ");
    CHECK(!shmemg_align(3, 8));
    expect_refusal("not a power of two");
    shmemx_long_p_on_stream(words + 1, 9, me, nullptr);
    shmemx_barrier_all_on_stream(nullptr);
    shmemx_group_end();
    CHECK_EQUAL(shmemx_error(), 0);
    CUDA(cudaMemcpy(got, words, 3 * sizeof(long), cudaMemcpyDefault));
    CHECK(got[0] == 7 && got[1] == 9 && got[2] == 0);
    lose_pe();
    shmemx_barrier_all_on_stream(nullptr);
    expect_loss();
}

// It needs the stand-in driver.
CASE_WITH(CASE_NOT_IN_ALL, refused_launch)
{
    auto fail = reinterpret_cast<void (*)(const char *, int)>(dlsym(RTLD_DEFAULT, "standin_fail"));
    CHECK(fail);
    start_job(IDLE);
    fail("cuLaunchKernel", 1);
    CHECK_EQUAL(shmemx_team_sync_on_stream(SHMEM_TEAM_WORLD, nullptr), SHMEMX_ERROR_SYSTEM);
    CHECK_EQUAL(shmemx_error(), SHMEMX_ERROR_SYSTEM);
    CHECK_EQUAL(shmemx_team_sync_on_stream(SHMEM_TEAM_WORLD, nullptr), 0);
    CUDA(cudaDeviceSynchronize());
    lose_pe();

    // A call in a group has been accepted, so peers count on it.
    let_pe_1_queue_first();
    fail("cuLaunchKernel", shmem_my_pe() == 0);
    shmemx_group_start();
    CHECK_EQUAL(shmemx_team_sync_on_stream(SHMEM_TEAM_WORLD, nullptr), 0);
    shmemx_group_end();
    expect_failure(SHMEMX_ERROR_SYSTEM, "cannot launch the library's kernel");
}
