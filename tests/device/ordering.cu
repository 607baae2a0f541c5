// Checks that fence, signals, quiet and barriers never let a PE see stale data.
#include <shmemx.h>

#include "suite.cuh"

constexpr int words = 160;

// PEs are less than a lap of the job apart, so one box more than there are PEs is never reused
// early.
struct Box {
    long data[words];
    long counted;
};

struct Relay {
    Box *boxes;
    long *source;
    uint64_t *flag;
    int rounds;

    __device__ Box *box(int round) const
    {
        return &boxes[round % (shmemg_n_pes() + 1)];
    }
};

__device__ static void fill(const Group &group, long *data, int round)
{
    for (int i = group.rank; i < words; i += group.size)
        data[i] = (long)round * words + i;
}

__device__ static void expect_filled(const Group &group, const long *data, int round)
{
    for (int i = words - 1 - group.rank; i >= 0; i -= group.size)
        EXPECT(data[i], (long)round * words + i);
}

// The data and the flag each go as a put or as an atomic, which may take different paths to one PE.
template <Scope S> __global__ void fenced(Relay relay)
{
    Group group(S);
    int right = neighbour(1), last = group.size - 1;
    for (int round = 1; round <= relay.rounds; round++) {
        Box *box = relay.box(round);
        fill(group, relay.source, round);
        AT(S, shmemg_putmem, box->data, relay.source, sizeof(box->data), right);
        if (group.rank == last)
            shmemg_long_atomic_set(&box->counted, round, right);
        AT(S, shmemg_fence, );
        if (group.rank == 0 && round % 2)
            shmemg_uint64_p(relay.flag, round, right);
        else if (group.rank == 0)
            shmemg_uint64_atomic_set(relay.flag, round, right);
        AT(S, shmemg_uint64_wait_until, relay.flag, SHMEM_CMP_GE, round);
        EXPECT(box->counted, round);
        expect_filled(group, box->data, round);
    }
}

// Sets and additions take turns, and may take different paths. The quiet keeps each after the last.
template <Scope S> __global__ void signalled(Relay relay)
{
    Group group(S);
    for (int round = 1; round <= relay.rounds; round++) {
        Box *box = relay.box(round);
        fill(group, relay.source, round);
        bool sets = round % 3;
        AT(S, shmemg_putmem_signal_nbi, box->data, relay.source, sizeof(box->data), relay.flag,
           sets ? round : 1, sets ? SHMEM_SIGNAL_SET : SHMEM_SIGNAL_ADD, neighbour(1));
        AT(S, shmemg_signal_wait_until, relay.flag, SHMEM_CMP_GE, round);
        expect_filled(group, box->data, round);
        AT(S, shmemg_quiet, );
    }
}

// After a quiet, a third PE that is told so finds the data at its target.
template <Scope S> __global__ void quieted(Relay relay)
{
    Group group(S);
    for (int round = 1; round <= relay.rounds; round++) {
        Box *box = relay.box(round);
        fill(group, relay.source, round);
        AT(S, shmemg_putmem_nbi, box->data, relay.source, sizeof(box->data), neighbour(1));
        AT(S, shmemg_quiet, );
        if (group.rank == 0)
            shmemg_signal_add(relay.flag, 1, neighbour(2));
        AT(S, shmemg_signal_wait_until, relay.flag, SHMEM_CMP_GE, round);
        AT(S, shmemg_getmem, relay.source, box->data, sizeof(box->data), neighbour(-1));
        expect_filled(group, relay.source, round);
        group.sync();
    }
}

static void relay(void (*kernel)(Relay), dim3 shape)
{
    Buffer<Box> boxes(shmem_n_pes() + 1);
    Buffer<long> source(words);
    Buffer<uint64_t> flag(1);
    kernel<<<1, shape>>>(Relay{boxes.get(), source.get(), flag.get(), scaled(60)});
    settle();
}

// An addition that passed the set behind it, or the other way round, would change the result.
__global__ void add_and_set(uint64_t *words, int count)
{
    for (int pe = 0; pe < shmemg_n_pes(); pe++)
        for (int i = 0; i < count; i++) {
            uint64_t *word = &words[shmemg_my_pe() * count + i];
            shmemg_signal_add(word, 100, pe);
            shmemg_fence();
            if (i % 2)
                shmemg_signal_set(word, 1, pe);
            else
                shmemg_putmem_signal(word, word, 0, word, 1, SHMEM_SIGNAL_SET, pe);
            shmemg_fence();
            shmemg_signal_add(word, 10, pe);
        }
}

// Every PE sets one word of PE 0, to values whose bytes are all alike, and each looks at it.
__global__ void set_together(uint64_t *word, int rounds)
{
    constexpr uint64_t bytes = 0x0101010101010101;
    for (int round = 0; round < rounds; round++) {
        shmemg_signal_set(word, bytes * (uint8_t)(round * shmemg_n_pes() + shmemg_my_pe()), 0);
        uint64_t seen =
            shmemg_my_pe() ? shmemg_uint64_atomic_fetch(word, 0) : shmemg_signal_fetch(word);
        EXPECT(seen, bytes * (uint8_t)seen);
    }
}

// PE 0 sets its own word while the others poll it. No poll may bring back an earlier value.
__global__ void set_while_fetched(uint64_t *word, uint64_t rounds)
{
    for (uint64_t last = 0, seen = 0; shmemg_my_pe() != 0 && seen < rounds; last = seen) {
        seen = shmemg_uint64_atomic_fetch(word, 0);
        EXPECT(seen >= last, true);
    }
    for (uint64_t round = 1; shmemg_my_pe() == 0 && round <= rounds; round++) {
        EXPECT(*(volatile uint64_t *)word, round - 1);
        shmemg_signal_set(word, round, 0);
        shmemg_quiet();
    }
}

static void set_signals()
{
    int count = 6;
    Buffer<uint64_t> ordered((size_t)shmem_n_pes() * count), together(1), fetched(1);
    add_and_set<<<1, 1>>>(ordered.get(), count);
    set_together<<<1, 1>>>(together.get(), scaled(400));
    settle();
    for (uint64_t word : ordered.read())
        CHECK_EQUAL(word, 11);
    set_while_fetched<<<1, 1>>>(fetched.get(), scaled(20000));
    settle();
}

CASE(ordering)
{
    for (auto kernel : {fenced<THREAD>, signalled<THREAD>, quieted<THREAD>})
        relay(kernel, 1);
    for (auto kernel : {fenced<WARP>, signalled<WARP>, quieted<WARP>})
        relay(kernel, dim3(4, 5));
    for (auto kernel : {fenced<BLOCK>, signalled<BLOCK>, quieted<BLOCK>})
        relay(kernel, dim3(4, 4, 5));
    set_signals();
}

// Peers cannot map a buffer of the executor's, so the data takes the ring while the flag is a
// store.
CASE_WITH(CASE_NOT_IN_ALL, unmapped_data)
{
    Buffer<long> source(words);
    for (auto kernel : {fenced<THREAD>, signalled<THREAD>, signalled<BLOCK>, quieted<THREAD>}) {
        Buffer<uint64_t> flag(1);
        size_t count = shmem_n_pes() + 1;
        Buffer<Box> boxes(count, PRIVATE);
        // A fill that is still queued would wipe what a faster PE puts.
        CHECK_EQUAL(cudaStreamQuery(nullptr), cudaSuccess);
        shmemx_buffer_t registered;
        CHECK(!shmemx_buffer_register_symmetric(boxes.get(), count * sizeof(Box), &registered));
        kernel<<<1, kernel == signalled<BLOCK> ? 40 : 1>>>(
            Relay{boxes.get(), source.get(), flag.get(), scaled(60)});
        settle();
        CHECK(!shmemx_buffer_unregister(registered));
    }
}

// The put goes to a different PE each time, and from the group's last thread.
template <Scope S> __global__ void barriers(long *slots, int first, int count)
{
    for (int round = first; round < first + count; round++) {
        if (block_rank() == block_threads() - 1)
            shmemg_long_p(&slots[round % 2], round, neighbour(round));
        if (round % 8) {
            AT(S, shmemg_barrier_all, );
        } else {
            AT(S, shmemg_quiet, );
            EXPECT(AT(S, shmemg_sync_all, ), 0);
        }
        EXPECT(slots[round % 2], round);
    }
}

static void run_barriers(int count)
{
    Buffer<long> slots(2);
    int share = count / 10;
    barriers<WARP><<<1, 7>>>(slots.get(), 1, share);
    barriers<BLOCK><<<1, dim3(11, 3)>>>(slots.get(), 1 + share, share);
    barriers<THREAD><<<1, 1>>>(slots.get(), 1 + 2 * share, count - 2 * share);
    settle();
}

CASE(barriers)
{
    run_barriers(scaled(300));
}

CASE_WITH(CASE_NOT_IN_ALL, many_barriers)
{
    run_barriers(scaled(10000));
}

// A graph freezes its arguments, so the barrier's number has to come from the GPU.
__global__ void next_step(long *step, long *inbox)
{
    long round = ++*step;
    shmemg_long_p(&inbox[round % 2], round, neighbour(1));
    shmemg_barrier_all();
    EXPECT(inbox[round % 2], round);
}

CASE(graph)
{
    Buffer<long> step(1), inbox(2);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    CHECK_EQUAL(cudaStreamCreate(&stream), cudaSuccess);
    CHECK_EQUAL(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
    next_step<<<1, 1, 0, stream>>>(step.get(), inbox.get());
    CHECK_EQUAL(cudaStreamEndCapture(stream, &graph), cudaSuccess);
    CHECK_EQUAL(cudaGraphInstantiateWithFlags(&replay, graph, 0), cudaSuccess);
    for (int i = 0; i < 20; i++)
        CHECK_EQUAL(cudaGraphLaunch(replay, stream), cudaSuccess);
    settle();
    CHECK_EQUAL(step.read()[0], 20);
    CHECK_EQUAL(cudaGraphExecDestroy(replay), cudaSuccess);
    CHECK_EQUAL(cudaGraphDestroy(graph), cudaSuccess);
    CHECK_EQUAL(cudaStreamDestroy(stream), cudaSuccess);
}
