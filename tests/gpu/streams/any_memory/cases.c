// Checks shmemx_collective_on_stream against the model.
#include <pthread.h>

#include "trial.h"

#define KINDS 8
// They order a graph's launch on its team.
#define EVENT_NODES 2
// More than the pool has parts.
#define BUSY_TEAMS 5

static shmem_team_t team_of(int start, int stride, int size)
{
    shmem_team_t team;
    CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, start, stride, size, NULL, 0, &team), 0);
    return team;
}

static struct plan plan_of(uint64_t number, int kind, size_t bytes)
{
    struct plan plan = random_plan(number, 4096);
    plan.kind = kind;
    plan.bytes = bytes;
    return plan;
}

// kinds=N has N trials of each kind.
CASE(kinds)
{
    for (long i = 0; i < KINDS * (case_argument(0) ? case_number(0) : 12); i++)
        run_trial(SHMEM_TEAM_WORLD, random_plan((uint64_t)i, 30000));
}

CASE(empty)
{
    for (int kind = SHMEMX_BROADCAST; kind <= SHMEMX_REDUCE_SCATTER; kind++)
        run_trial(SHMEM_TEAM_WORLD, plan_of(0, kind, 0));
}

// Several blocks share each phase, and reductions are sliced.
CASE(wide)
{
    for (int kind = SHMEMX_BROADCAST; kind <= SHMEMX_REDUCE_SCATTER; kind++) {
        struct plan plan = plan_of(100 + (uint64_t)kind, kind, LARGE / 2);
        plan.uneven &= kind != SHMEMX_ALLREDUCE && kind != SHMEMX_REDUCE;
        run_trial(SHMEM_TEAM_WORLD, plan);
    }
}

CASE(arithmetic)
{
    for (int type = 0; type < TYPES; type++) {
        for (int op = 0; op < OPERATORS; op++) {
            struct plan plan = {(uint64_t)(type * OPERATORS + op), SHMEMX_ALLREDUCE, type, op,
                                .bytes = 3001};
            if (model_has(type, op))
                run_trial(SHMEM_TEAM_WORLD, plan);
        }
    }
}

CASE(symmetric)
{
    for (uint64_t i = 0; i < (uint64_t)KINDS * 4; i++) {
        struct plan plan = random_plan(200 + i, 30000);
        plan.symmetric = true;
        plan.uneven = false;
        run_trial(SHMEM_TEAM_WORLD, plan);
    }
}

// Returns the graph of the trial's call. However many pieces that has, it is one launch.
static cudaGraphExec_t capture(const struct trial *trial)
{
    cudaGraph_t graph;
    cudaGraphExec_t launchable;
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    trial_queue(trial, stream);
    CUDA(cudaStreamEndCapture(stream, &graph));
    size_t nodes;
    CUDA(cudaGraphGetNodes(graph, NULL, &nodes));
    CHECK_EQUAL(nodes, 1 + EVENT_NODES);
    CUDA(cudaGraphInstantiateWithFlags(&launchable, graph, 0));
    CUDA(cudaGraphDestroy(graph));
    return launchable;
}

// The team's first call is captured. Each replay races an eager call, which has other lists.
CASE(graph)
{
    cudaStream_t other = new_stream();
    const int kinds[] = {SHMEMX_ALLTOALL, SHMEMX_ALLREDUCE, SHMEMX_REDUCE_SCATTER};
    for (uint64_t i = 0; i < COUNT(kinds); i++) {
        shmem_team_t team = team_of(n_pes - 1, -1, n_pes);
        struct plan plans[] = {plan_of(300 + i, kinds[i], 40000),
                               plan_of(310 + i, SHMEMX_ALLTOALL, 3000)};
        plans[0].uneven = kinds[i] != SHMEMX_ALLREDUCE;
        plans[1].uneven = true;
        struct trial *replayed = trial_create(team, plans[0]),
                     *eager = trial_create(team, plans[1]);
        cudaGraphExec_t graph = capture(replayed);
        for (int round = 0; round < 3; round++) {
            trial_load(replayed);
            trial_load(eager);
            CUDA(cudaGraphLaunch(graph, stream));
            trial_queue(eager, other);
            finish(stream);
            finish(other);
            trial_check(replayed);
            trial_check(eager);
        }
        CUDA(cudaGraphExecDestroy(graph));
        trial_destroy(replayed);
        trial_destroy(eager);
        shmem_team_destroy(team);
    }
    CUDA(cudaStreamDestroy(other));
}

// Calls that share launches and calls that do not, with messages before and after.
CASE(group)
{
    struct trial *trials[2 * KINDS];
    char *messages;
    CUDA(cudaMalloc((void **)&messages, 300));
    fill(messages, 100, (unsigned)me);
    for (uint64_t i = 0; i < COUNT(trials); i++) {
        struct plan plan = random_plan(400 + i, 3000);
        plan.bytes = i % 5 == 2 ? 40000 : plan.bytes;
        trial_load(trials[i] = trial_create(SHMEM_TEAM_WORLD, plan));
    }
    shmemx_group_start();
    shmemx_msg_send_on_stream(messages, 100, 1, right, stream);
    shmemx_msg_recv_on_stream(messages + 100, 100, 1, left, NULL, stream);
    for (size_t i = 0; i < COUNT(trials); i++)
        trial_queue(trials[i], stream);
    shmemx_msg_send_on_stream(messages + 100, 100, 2, left, stream);
    shmemx_msg_recv_on_stream(messages + 200, 100, 2, right, NULL, stream);
    shmemx_group_end();
    finish(stream);
    CHECK(is_filled(messages + 200, 100, (unsigned)me));
    for (size_t i = 0; i < COUNT(trials); i++) {
        trial_check(trials[i]);
        trial_destroy(trials[i]);
    }
    CUDA(cudaFree(messages));
}

// Each team has a stream, and its first call. PE 0 queues them all, so that its pool runs out, and
// the others then finish them one by one from the last.
CASE(overlap)
{
    shmem_team_t teams[BUSY_TEAMS];
    cudaStream_t streams[BUSY_TEAMS];
    struct trial *trials[BUSY_TEAMS] = {0};
    for (int i = 0; i < BUSY_TEAMS; i++) {
        teams[i] = team_of(0, 1, i % 2 && n_pes > 2 ? n_pes - 1 : n_pes);
        streams[i] = new_stream();
        struct plan plan =
            plan_of(500 + (uint64_t)i, i % 2 ? SHMEMX_ALLTOALL : SHMEMX_ALLREDUCE, 1500);
        plan.uneven = i % 2;
        if (teams[i] != SHMEM_TEAM_INVALID)
            trial_load(trials[i] = trial_create(teams[i], plan));
    }
    for (int i = 0; me == 0 && i < BUSY_TEAMS; i++)
        trial_queue(trials[i], streams[i]);
    shmem_barrier_all();
    for (int i = BUSY_TEAMS - 1; i >= 0; i--) {
        if (trials[i] && me != 0)
            trial_queue(trials[i], streams[i]);
        finish(streams[i]);
    }
    for (int i = 0; i < BUSY_TEAMS; i++) {
        if (trials[i]) {
            trial_check(trials[i]);
            trial_destroy(trials[i]);
        }
        shmem_team_destroy(teams[i]);
        CUDA(cudaStreamDestroy(streams[i]));
    }
}

// many_teams=N has that many at once, and then as many again in their places.
CASE(many_teams)
{
    size_t count = case_argument(0) ? (size_t)case_number(0) : 5;
    shmem_team_t *teams = calloc(count, sizeof(shmem_team_t));
    CHECK(teams);
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < count; i++)
            run_trial(teams[i] = team_of(0, 1, n_pes), random_plan(600 + i, 600));
        for (size_t i = 0; i < count; i++)
            shmem_team_destroy(teams[i]);
    }
    free(teams);
}

struct team_work {
    struct trial *trial;
    char *messages;
};

static void *queue_team_work(void *argument)
{
    const struct team_work *work = argument;
    const struct trial *trial = work->trial;
    int next = (trial->rank + 1) % n_pes, previous = (trial->rank + n_pes - 1) % n_pes;
    trial_queue(trial, stream);
    shmemx_group_start();
    CHECK_EQUAL(shmemx_team_send_on_stream(trial->team, work->messages, 100, 1, next, stream), 0);
    CHECK_EQUAL(shmemx_team_recv_on_stream(trial->team, work->messages + 100, 100, 1, previous,
                                           NULL, stream),
                0);
    shmemx_group_end();
    return NULL;
}

// As PyTorch does it: with no shmemg_malloc, and from a thread that has never called CUDA.
DEFINE_CASE(chosen_start, "chosen_start", CASE_NOT_IN_ALL, 0, NULL)
{
    CHECK_EQUAL(shmemx_collective_reserve((size_t)8 << 20), 0);
#ifdef __FERRY_CPU__
    CHECK_EQUAL(shmemx_gpu_start(SHMEMX_GPU_EXECUTOR), 0);
#else
    CHECK_EQUAL(shmemx_gpu_start(SHMEMX_GPU_CUDA), 0);
#endif
    int pes[MOST_MEMBERS];
    CHECK(n_pes <= MOST_MEMBERS);
    for (int i = 0; i < n_pes; i++)
        pes[i] = n_pes - 1 - i;
    shmem_team_t team;
    CHECK_EQUAL(shmemx_team_create(pes, n_pes, 0, &team), 0);
    struct plan plan = {700, SHMEMX_ALLREDUCE, SHMEMX_BFLOAT16, SHMEMX_AVG, .bytes = 40000};
    struct team_work work = {trial_create(team, plan), NULL};
    trial_load(work.trial);
    CUDA(cudaMalloc((void **)&work.messages, 200));
    fill(work.messages, 100, (unsigned)me);
    pthread_t thread;
    CHECK_EQUAL(pthread_create(&thread, NULL, queue_team_work, &work), 0);
    CHECK_EQUAL(pthread_join(thread, NULL), 0);
    finish(stream);
    trial_check(work.trial);
    CHECK(is_filled(work.messages + 100, 100, (unsigned)right));
    CUDA(cudaFree(work.messages));
    trial_destroy(work.trial);
    shmem_team_destroy(team);
}
