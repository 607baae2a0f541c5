// Checks launches of several blocks, where one opens the launch and one closes it.
#include "harness.h"

enum {
    EDGE = 512,
    ROUNDS = 6
};

// One launch. The opening step writes the front of what the shared one reads, and the closing steps
// read both ends of what that has written.
static void queue_chain(char *blocks, cudaStream_t on)
{
    char *edges = blocks, *middle = blocks + LARGE, *last = middle + LARGE;
    shmemx_group_start();
    shmemx_getmem_on_stream(middle, edges, EDGE, me, on);
    shmemx_getmem_on_stream(last, middle, LARGE, me, on);
    shmemx_getmem_on_stream(edges + EDGE, last, EDGE, me, on);
    shmemx_getmem_on_stream(edges + 2 * EDGE, last + LARGE - EDGE, EDGE, me, on);
    shmemx_group_end();
}

static void prepare_chain(char *blocks, unsigned seed)
{
    fill(blocks, EDGE, seed);
    fill(blocks + 2 * LARGE - EDGE, EDGE, seed + 1);
}

static void check_chain(const char *blocks, unsigned seed)
{
    CHECK(is_filled(blocks + EDGE, EDGE, seed));
    CHECK(is_filled(blocks + 2 * EDGE, EDGE, seed + 1));
}

// Launches on two streams run at once, so they must not share a state.
CASE(chains)
{
    cudaStream_t streams[] = {stream, new_stream()};
    char *blocks[] = {symmetric(3 * LARGE), symmetric(3 * LARGE)};
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (unsigned i = 0; i < 2; i++)
            prepare_chain(blocks[i], 4 * round + 2 * i);
        for (unsigned i = 0; i < 2; i++)
            queue_chain(blocks[i], streams[i]);
        for (unsigned i = 0; i < 2; i++) {
            finish(streams[i]);
            check_chain(blocks[i], 4 * round + 2 * i);
        }
    }
    shmemg_free(blocks[0]);
    shmemg_free(blocks[1]);
    CUDA(cudaStreamDestroy(streams[1]));
}

static cudaGraphExec_t end_capture(cudaStream_t on)
{
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    CUDA(cudaStreamEndCapture(on, &graph));
    CUDA(cudaGraphInstantiateWithFlags(&ready, graph, 0));
    CUDA(cudaGraphDestroy(graph));
    return ready;
}

// A graph's launch that has no team has no state either, and is split.
CASE_IN_STAGE(OTHER_GRAPHS, captured_chain)
{
    char *blocks = symmetric(3 * LARGE);
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    queue_chain(blocks, stream);
    cudaGraphExec_t ready = end_capture(stream);
    for (unsigned seed = 0; seed < 4; seed += 2) {
        prepare_chain(blocks, seed);
        CUDA(cudaGraphLaunch(ready, stream));
        finish(stream);
        check_chain(blocks, seed);
    }
    CUDA(cudaGraphExecDestroy(ready));
    shmemg_free(blocks);
}

// Two receives with one PE and tag have one state. With FERRY_GRAPH_ORDER=0 no event keeps their
// graphs apart, as none may for calls that two threads make at once.
CASE_IN_STAGE(OTHER_GRAPHS, racing_messages)
{
    cudaStream_t streams[] = {stream, new_stream()};
    cudaGraphExec_t graphs[2];
    char *dest = symmetric(3 * LARGE), *source = dest + 2 * LARGE;
    for (unsigned i = 0; i < 2; i++) {
        CUDA(cudaStreamBeginCapture(streams[i], cudaStreamCaptureModeGlobal));
        shmemx_msg_recv_on_stream(dest + i * LARGE, LARGE, 9, left, NULL, streams[i]);
        graphs[i] = end_capture(streams[i]);
    }
    for (unsigned round = 0; round < ROUNDS; round++) {
        fill(source, LARGE, round + (unsigned)me);
        for (unsigned i = 0; i < 2; i++)
            CUDA(cudaGraphLaunch(graphs[i], streams[i]));
        for (unsigned i = 0; i < 2; i++)
            shmemx_msg_send(source, LARGE, 9, right);
        for (unsigned i = 0; i < 2; i++) {
            finish(streams[i]);
            CHECK(is_filled(dest + i * LARGE, LARGE, round + (unsigned)left));
        }
    }
    for (unsigned i = 0; i < 2; i++)
        CUDA(cudaGraphExecDestroy(graphs[i]));
    shmemg_free(dest);
    CUDA(cudaStreamDestroy(streams[1]));
}

// More than one piece, where a GPU cannot copy the message whole. The host sends from pageable
// memory, and the stream from ordinary device memory.
CASE(long_messages)
{
    const size_t bytes = ((size_t)4 << 20) + LARGE;
    char *dest = symmetric(bytes), *host = malloc(bytes), *ordinary = NULL;
    CUDA(cudaMalloc((void **)&ordinary, bytes));
    fill(host, bytes, (unsigned)me);
    shmemx_msg_recv_on_stream(dest, bytes, 0, left, NULL, stream);
    shmemx_msg_send(host, bytes, 0, right);
    finish(stream);
    CHECK(is_filled(dest, bytes, (unsigned)left));

    shmemx_group_start();
    shmemx_msg_send_on_stream(dest, bytes, 1, left, stream);
    shmemx_msg_recv_on_stream(ordinary, bytes, 1, right, NULL, stream);
    shmemx_group_end();
    shmemx_group_start();
    shmemx_msg_send_on_stream(ordinary, bytes, 2, left, stream);
    shmemx_msg_recv_on_stream(dest, bytes, 2, right, NULL, stream);
    shmemx_group_end();
    finish(stream);
    CHECK(is_filled(dest, bytes, (unsigned)right));
    CUDA(cudaFree(ordinary));
    free(host);
    shmemg_free(dest);
}
