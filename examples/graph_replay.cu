// Captures one step of kernels and stream calls in a CUDA graph, and replays it. In each step the
// PEs pass their values to the right, add one to them, and sum them.
//   ferrycc graph_replay.cu -o graph_replay && ferryrun -n 4 ./graph_replay
#include <shmemg.h>
#include <shmemx.h>
#include <stdio.h>

constexpr int COUNT = 256, REPLAYS = 101;

struct State {
    int values[COUNT], inbox[COUNT], sums[COUNT];
    uint64_t arrived;
};

// A graph's arguments are frozen, so its wait looks for the same value each time: reset the signal.
__global__ void take_inbox(State *state)
{
    state->values[threadIdx.x] = state->inbox[threadIdx.x] + 1;
    if (threadIdx.x == 0)
        state->arrived = 0;
}

static void queue_step(State *state, int next, cudaStream_t stream)
{
    shmemx_group_start(); // one launch for both calls
    shmemx_int_put_signal_on_stream(state->inbox, state->values, COUNT, &state->arrived, 1,
                                    SHMEM_SIGNAL_SET, next, stream);
    shmemx_signal_wait_until_on_stream(&state->arrived, SHMEM_CMP_EQ, 1, stream);
    shmemx_group_end();
    take_inbox<<<1, COUNT, 0, stream>>>(state);
    // No PE has the sums, and so none sends again, before all have emptied their inboxes.
    shmemx_int_sum_reduce_on_stream(SHMEM_TEAM_WORLD, state->sums, state->values, COUNT, stream);
}

static void must(cudaError_t error)
{
    if (error == cudaSuccess)
        return;
    fprintf(stderr, "PE %d: %s\n", shmem_my_pe(), cudaGetErrorString(error));
    shmem_global_exit(1);
}

static void replay(State *state, int next, cudaStream_t stream)
{
    cudaGraph_t graph;
    cudaGraphExec_t step;
    must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    queue_step(state, next, stream);
    must(cudaStreamEndCapture(stream, &graph));
    must(cudaGraphInstantiateWithFlags(&step, graph, 0));
    for (int i = 0; i < REPLAYS; i++)
        must(cudaGraphLaunch(step, stream));
    must(cudaStreamSynchronize(stream));
    must(cudaGraphExecDestroy(step));
    must(cudaGraphDestroy(graph));
}

int main()
{
    shmem_init();
    int me = shmem_my_pe(), pes = shmem_n_pes(), gpus = 0;
    if (cudaGetDeviceCount(&gpus) == cudaSuccess && gpus > 0)
        cudaSetDevice(me % gpus);

    State copy = {};
    for (int i = 0; i < COUNT; i++)
        copy.values[i] = me * COUNT + i;
    auto *state = (State *)shmemg_malloc(sizeof(State));
    cudaStream_t stream;
    must(cudaStreamCreate(&stream));
    must(cudaMemcpy(state, &copy, sizeof(State), cudaMemcpyHostToDevice));
    shmemx_barrier_all_on_stream(stream);

    replay(state, (me + 1) % pes, stream);
    must(cudaMemcpy(&copy, state, sizeof(State), cudaMemcpyDeviceToHost));
    must(cudaStreamDestroy(stream));

    int wrong = 0, origin = (me + pes - REPLAYS % pes) % pes;
    for (int i = 0; i < COUNT; i++)
        wrong += copy.values[i] != origin * COUNT + i + REPLAYS ||
                 copy.sums[i] != pes * (pes - 1) / 2 * COUNT + pes * (i + REPLAYS);
    printf("PE %d: %d values are wrong after %d replays\n", me, wrong, REPLAYS);
    shmem_finalize();
    return wrong != 0;
}
