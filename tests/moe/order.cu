// Checks that a channel's exchanges run in the order of their calls, whichever stream is ready
// first.
#include <unistd.h>

#include "trial.h"

// Two batches of one form on one channel, each with a stream. Swapped, they would be no mismatch.
struct Pair {
    explicit Pair(int mode)
        : fixture(SHMEM_TEAM_WORLD, shape_of(mode, 4, 16, 2 * shmem_n_pes(), 2)),
          trials{{fixture.world, plain_form(fixture.world), {}, new_stream()},
                 {fixture.world, plain_form(fixture.world), {}, new_stream()}},
          handles{new_handle(fixture), new_handle(fixture)}
    {
        load();
    }

    ~Pair()
    {
        for (const Trial &trial : trials)
            CHECK_OK(cudaStreamDestroy(trial.stream));
    }

    cudaStream_t stream(int i) const
    {
        return trials[i].stream;
    }

    void load()
    {
        for (Trial &trial : trials)
            trial.load(even_routing(fixture.world, ++batches));
        CHECK_OK(cudaDeviceSynchronize());
    }

    // Neighbouring PEs hold up different streams. The delay only makes a wrong order likely.
    void delay_one_stream() const
    {
        CHECK_OK(cudaLaunchHostFunc(
            stream(fixture.world.me % 2), [](void *) { usleep(20000); }, nullptr));
    }

    void run_layer(int i) const
    {
        CHECK_OK(ferry_moe_dispatch(handles[i], &trials[i].dispatch, stream(i)));
        CHECK_OK(ferry_moe_combine(handles[i], &trials[i].combine, stream(i)));
    }

    void check_and_load()
    {
        CHECK_OK(cudaDeviceSynchronize());
        for (const Trial &trial : trials) {
            trial.check_dispatch();
            trial.check_combine();
        }
        CHECK_OK(ferry_moe_status(fixture.moe));
        load();
    }

    Fixture fixture;
    Trial trials[2];
    ferry_moe_handle_t handles[2];
    int batches = 0;
};

static void plain_calls(Pair &pair)
{
    pair.delay_one_stream();
    pair.run_layer(0);
    pair.run_layer(1);
    pair.check_and_load();
}

// Each call goes to another stream than the one before, and in decode mode so does each half.
static void alternating_calls(Pair &pair)
{
    bool has_halves = pair.fixture.world.shape.mode == FERRY_MOE_DECODE;
    auto dispatch = has_halves ? ferry_moe_dispatch_send : ferry_moe_dispatch;
    int calls = 0;
    pair.delay_one_stream();
    for (int i : {0, 1}) {
        CHECK_OK(dispatch(pair.handles[i], &pair.trials[i].dispatch, pair.stream(calls++ % 2)));
        if (has_halves)
            CHECK_OK(ferry_moe_receive(pair.handles[i], pair.stream(calls++ % 2)));
        CHECK_OK(
            ferry_moe_combine(pair.handles[i], &pair.trials[i].combine, pair.stream(calls++ % 2)));
    }
    pair.check_and_load();
}

static void branches_of_a_graph(Pair &pair)
{
    cudaEvent_t event = nullptr;
    CHECK_OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    auto link = [&](int from, int to) {
        CHECK_OK(cudaEventRecord(event, pair.stream(from)));
        CHECK_OK(cudaStreamWaitEvent(pair.stream(to), event, 0));
    };
    cudaGraphExec_t replay = capture(pair.stream(0), [&] {
        link(0, 1);
        pair.delay_one_stream();
        pair.run_layer(0);
        pair.run_layer(1);
        link(1, 0);
    });
    for (int i = 0; i < 2; i++) {
        CHECK_OK(cudaGraphLaunch(replay, pair.stream(0)));
        pair.check_and_load();
    }
    CHECK_OK(cudaGraphExecDestroy(replay));
    CHECK_OK(cudaEventDestroy(event));
}

// A graph takes its turn when it is launched, among other graphs and plain calls.
static void graphs_and_calls(Pair &pair)
{
    cudaGraphExec_t replays[2] = {};
    for (int i : {1, 0})
        replays[i] = capture(pair.stream(i), [&] { pair.run_layer(i); });
    for (int replayed : {1, 2, 3}) {
        pair.delay_one_stream();
        for (int i : {0, 1}) {
            if (replayed >> i & 1)
                CHECK_OK(cudaGraphLaunch(replays[i], pair.stream(i)));
            else
                pair.run_layer(i);
        }
        pair.check_and_load();
    }
    for (cudaGraphExec_t replay : replays)
        CHECK_OK(cudaGraphExecDestroy(replay));
}

// The host takes a captured dispatch for done, so only the combine's kernel can find out.
static void dispatch_never_launched(Pair &pair)
{
    const Trial &trial = pair.trials[0];
    ferry_moe_handle_t handle = new_handle(pair.fixture);
    CHECK_OK(cudaGraphExecDestroy(capture(trial.stream, [&] {
        CHECK_OK(ferry_moe_dispatch(handle, &trial.dispatch, trial.stream));
    })));
    CHECK_OK(ferry_moe_combine(handle, &trial.combine, trial.stream));
    trial.check_all_nan();
    CHECK_EQUAL(ferry_moe_status(pair.fixture.moe), FERRY_MOE_MISMATCH);
    pair.load();
}

// Destroying a handle, or everything, waits for the exchanges that are queued.
static void early_ends(Pair &pair)
{
    for (int i : {0, 1}) {
        pair.delay_one_stream();
        pair.run_layer(i);
        if (i == 0) {
            CHECK_OK(ferry_moe_handle_destroy(pair.handles[0]));
        } else {
            CHECK_OK(ferry_moe_destroy(pair.fixture.moe));
            pair.fixture.moe = nullptr;
        }
        CHECK_OK(cudaStreamQuery(pair.stream(i)));
        pair.trials[i].check_combine();
    }
}

MOE_CASE(order, int mode, int)
{
    Pair pair(mode);
    plain_calls(pair);
    alternating_calls(pair);
    branches_of_a_graph(pair);
    graphs_and_calls(pair);
    dispatch_never_launched(pair);
    early_ends(pair);
}
