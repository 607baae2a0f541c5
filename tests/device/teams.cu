// Checks teams and contexts that the host makes and kernels use.
#include <csignal>
#include <filesystem>
#include <fstream>
#include <string>

#include <unistd.h>

#include "suite.cuh"

// What the host says of a team: for each PE of the job, its number there.
__global__ void query_team(shmem_team_t team, int me, int size, const int *numbers, int *object)
{
    int pe = block_rank(), member = numbers[pe];
    EXPECT(shmemg_team_my_pe(team), me);
    EXPECT(shmemg_team_n_pes(team), size);
    EXPECT(shmemg_team_translate_pe(SHMEM_DEVICE_TEAM_WORLD, pe, team), member);
    EXPECT(shmemg_team_translate_pe(team, size, SHMEM_TEAM_WORLD), -1);
    EXPECT(shmemg_team_translate_pe(team, -1, SHMEM_TEAM_WORLD), -1);
    EXPECT(shmemg_team_ptr(SHMEM_TEAM_INVALID, object, 0) == nullptr, true);
    shmem_team_t of_no_context = team;
    EXPECT(shmemg_ctx_get_team(SHMEM_CTX_INVALID, &of_no_context), -1);
    EXPECT(of_no_context == SHMEM_TEAM_INVALID, true);
    if (member < 0)
        return;
    EXPECT(shmemg_team_translate_pe(team, member, SHMEM_TEAM_WORLD), pe);
    EXPECT(shmemg_team_ptr(team, object, member) == shmemg_ptr(object, pe), true);
    if (team == SHMEM_DEVICE_TEAM_SHARED)
        EXPECT(shmemg_ptr(object, pe) != nullptr, true);
}

static void check_queries(shmem_team_t team, int *object)
{
    std::vector<int> numbers(shmem_n_pes());
    for (int pe = 0; pe < shmem_n_pes(); pe++)
        numbers[pe] = shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, team);
    Buffer<int> table(numbers.size(), PRIVATE);
    table.write(numbers);
    query_team<<<1, shmem_n_pes()>>>(team, shmem_team_my_pe(team), shmem_team_n_pes(team),
                                     table.get(), object);
    settle();
}

struct Pair {
    shmem_team_t teams[2];
};

// Two warps of a block each keep up barriers and reductions on a team of their own.
__global__ void side_by_side(Pair pair, long *words, int rounds)
{
    int which = block_rank() / 32;
    shmem_team_t team = pair.teams[which];
    int me = shmemg_team_my_pe(team), size = shmemg_team_n_pes(team);
    int next = shmemg_team_translate_pe(team, (me + 1) % size, SHMEM_DEVICE_TEAM_WORLD);
    long *inbox = words + 2L * which, *sum = inbox + 1;
    for (long round = 1; round <= rounds; round++) {
        if (block_rank() % 32 == 3)
            shmemg_long_p(inbox, round, next);
        EXPECT(shmemg_team_barrier_htg(team), 0);
        EXPECT(*inbox, round);
        shmemg_long_sum_reduce_htg(team, sum, inbox, 1);
        EXPECT(*sum, round * size);
    }
}

// Each member puts to the next, and they meet. A flag that an earlier team left would let one pass.
__global__ void pass_on(shmem_team_t team, long *inbox, long first, int rounds)
{
    int next = (shmemg_team_my_pe(team) + 1) % shmemg_team_n_pes(team);
    for (long round = first; round < first + rounds; round++) {
        shmemg_long_p(&inbox[round % 2], round,
                      shmemg_team_translate_pe(team, next, SHMEM_DEVICE_TEAM_WORLD));
        shmemg_team_barrier(team);
        EXPECT(inbox[round % 2], round);
    }
}

// One slot goes to each run of PEs in turn, forwards or backwards, for different numbers of
// barriers.
static void reuse_a_slot()
{
    Buffer<long> inbox(2);
    int pes = shmem_n_pes();
    long round = 1;
    for (int start = 0; start < pes; start++)
        for (int end = 0; end < pes; end++) {
            shmem_team_t team;
            CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, start, end < start ? -1 : 1,
                                                 abs(end - start) + 1, nullptr, 0, &team),
                        0);
            int rounds = 1 + (start + 2 * end) % 3;
            if (team != SHMEM_TEAM_INVALID)
                pass_on<<<1, 1>>>(team, inbox.get(), round, rounds);
            CHECK_EQUAL(cudaDeviceSynchronize(), cudaSuccess);
            shmem_team_destroy(team);
            round += rounds;
        }
}

// As a job's first case, it makes its first teams before the GPU heap starts.
CASE(teams)
{
    for (int width : {2, 3}) {
        Pair pair;
        CHECK_EQUAL(shmem_team_split_2d(SHMEM_DEVICE_TEAM_WORLD, width, nullptr, 0, &pair.teams[0],
                                        nullptr, 0, &pair.teams[1]),
                    0);
        Buffer<long> words(4);
        side_by_side<<<1, 40>>>(pair, words.get(), scaled(20));
        for (shmem_team_t team : pair.teams) {
            check_queries(team, reinterpret_cast<int *>(words.get()));
            shmem_team_destroy(team);
        }
    }
    Buffer<int> object(1);
    shmem_team_t backwards;
    int pes = shmem_n_pes();
    CHECK_EQUAL(
        shmem_team_split_strided(SHMEM_TEAM_WORLD, pes - 1, -1, pes, nullptr, 0, &backwards), 0);
    for (shmem_team_t team : {SHMEM_TEAM_WORLD, SHMEM_TEAM_SHARED, SHMEM_DEVICE_TEAM_WORLD,
                              SHMEM_DEVICE_TEAM_SHARED, SHMEM_TEAM_INVALID, backwards})
        check_queries(team, object.get());
    shmem_team_destroy(backwards);
    reuse_a_slot();
}

constexpr int words = 40;

struct Mailbox {
    long data[words];
    uint64_t signal;
    long count;
};

// Each thread has a context, and sends to member 0 of its team.
__global__ void use_contexts(const shmem_ctx_t *contexts, shmem_team_t team, Mailbox *boxes)
{
    shmem_ctx_t ctx = contexts[block_rank()];
    shmem_team_t found;
    EXPECT(shmemg_ctx_get_team(ctx, &found), 0);
    EXPECT(found == team, true);
    Mailbox *box = &boxes[shmemg_my_pe() * block_threads() + block_rank()];
    long data[words];
    for (int i = 0; i < words; i++)
        data[i] = block_rank() * words + i;
    shmemg_ctx_long_put_signal_nbi(ctx, box->data, data, words, &box->signal, 1, SHMEM_SIGNAL_ADD,
                                   0);
    shmemg_ctx_long_p(ctx, &box->count, 5, 0);
    shmemg_ctx_fence(ctx);
    shmemg_ctx_long_atomic_add(ctx, &box->count, 2, 0);
    shmemg_ctx_quiet(ctx);

    int pe = shmemg_team_translate_pe(team, 0, SHMEM_DEVICE_TEAM_WORLD);
    EXPECT(shmemg_long_g(&box->count, pe), 7);
    EXPECT(shmemg_long_g(&box->data[words - 1], pe), data[words - 1]);
    // This one is left for the context's end to complete.
    shmemg_ctx_signal_add(ctx, &box->signal, 10, 0);
}

static void try_contexts(shmem_team_t team, int count)
{
    Buffer<Mailbox> boxes((size_t)shmem_n_pes() * count);
    std::vector<shmem_ctx_t> contexts(count);
    for (shmem_ctx_t &ctx : contexts) {
        long options = SHMEM_DEVICE_CTX | SHMEM_CTX_PRIVATE;
        CHECK_EQUAL(shmem_team_create_ctx(team, options, &ctx), 0);
        shmem_team_t found;
        CHECK(shmem_ctx_get_team(ctx, &found) == 0 && found == team);
    }
    Buffer<shmem_ctx_t> table(count, PRIVATE);
    table.write(contexts);
    use_contexts<<<1, count>>>(table.get(), team, boxes.get());
    CHECK_EQUAL(cudaDeviceSynchronize(), cudaSuccess);
    for (shmem_ctx_t ctx : contexts)
        shmem_ctx_destroy(ctx);
    shmem_sync_all();
    for (const Mailbox &box : boxes.read())
        CHECK_EQUAL(box.signal, shmem_team_my_pe(team) == 0 ? 11 : 0);
}

CASE(contexts)
{
    shmem_team_t backwards, found;
    int pes = shmem_n_pes();
    CHECK_EQUAL(
        shmem_team_split_strided(SHMEM_DEVICE_TEAM_WORLD, pes - 1, -1, pes, nullptr, 0, &backwards),
        0);
    try_contexts(backwards, 2);
    // More than have rings of their own.
    try_contexts(SHMEM_DEVICE_TEAM_WORLD, 11);
    shmem_team_destroy(backwards);
    CHECK(shmem_ctx_get_team(SHMEM_DEVICE_CTX_DEFAULT, &found) == 0 &&
          found == SHMEM_DEVICE_TEAM_WORLD);
}

// A team takes its contexts with it, which makes room for as many again.
CASE_WITH(CASE_NOT_IN_ALL, context_limit)
{
    shmem_ctx_t ctx;
    CHECK(shmem_ctx_create(SHMEM_DEVICE_CTX, &ctx) != 0 && ctx == SHMEM_CTX_INVALID);
    Buffer<int> starts_the_heap(1);
    for (int round = 0; round < 2; round++) {
        shmem_team_t team;
        CHECK_EQUAL(shmem_team_split_strided(SHMEM_DEVICE_TEAM_WORLD, 0, 1, shmem_n_pes(), nullptr,
                                             0, &team),
                    0);
        int made = 0;
        while (shmem_team_create_ctx(team, SHMEM_DEVICE_CTX, &ctx) == 0)
            made++;
        CHECK_EQUAL(made, 1023);
        CHECK(ctx == SHMEM_CTX_INVALID);
        shmem_team_destroy(team);
    }
}

struct RingFill {
    volatile int sent;
    long stuck, free;
};

constexpr int ring_slots = 256;

__global__ void fill_ring(shmem_ctx_t ctx, RingFill *ring_fill, int count)
{
    for (int i = 1; i <= count; i++) {
        shmemg_ctx_long_atomic_inc(ctx, &ring_fill->stuck, 2);
        ring_fill->sent = i;
    }
    shmemg_ctx_quiet(ctx);
}

__global__ void use_other_context(shmem_ctx_t ctx, RingFill *ring_fill)
{
    while (ring_fill->sent < ring_slots) {
    }
    for (int i = 0; i < 2 * ring_slots; i++) {
        shmemg_ctx_long_atomic_inc(ctx, &ring_fill->free, 1);
        if (i % 64 == 63)
            shmemg_ctx_quiet(ctx);
    }
    EXPECT(shmemg_ctx_long_g(ctx, &ring_fill->free, 1), 2 * ring_slots);
    EXPECT(ring_fill->sent, ring_slots);
}

static bool is_stopped(int process)
{
    for (const auto &task :
         std::filesystem::directory_iterator("/proc/" + std::to_string(process) + "/task")) {
        std::string status;
        std::getline(std::ifstream(task.path() / "stat"), status);
        if (status.find(") T ") == std::string::npos)
            return false;
    }
    return true;
}

// PE 2 is stopped, so that one context's only ring fills and stays full. The other goes on.
// For three nodes on one machine, FERRY_RINGS=1 and FERRY_RING_SLOTS=256.
CASE_WITH(CASE_NOT_IN_ALL, independent_contexts)
{
    static int process;
    process = getpid();
    Buffer<RingFill> ring_fill(1);
    shmem_ctx_t blocked, other;
    cudaStream_t streams[2];
    for (cudaStream_t &stream : streams)
        CHECK_EQUAL(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
    CHECK(shmem_ctx_create(SHMEM_DEVICE_CTX, &blocked) == 0 &&
          shmem_ctx_create(SHMEM_DEVICE_CTX, &other) == 0);
    int victim = shmem_int_g(&process, 2);
    // Under lazy loading, its first launch would wait for the kernel that is stuck.
    cudaFuncAttributes attributes;
    CHECK_EQUAL(cudaFuncGetAttributes(&attributes, use_other_context), cudaSuccess);
    // This connects, while PE 2 can still answer.
    fill_ring<<<1, 1>>>(blocked, ring_fill.get(), shmem_my_pe() == 0);
    settle();
    if (shmem_my_pe() == 0) {
        CHECK_EQUAL(kill(victim, SIGSTOP), 0);
        while (!is_stopped(victim))
            usleep(1000);
        fill_ring<<<1, 1, 0, streams[0]>>>(blocked, ring_fill.get(), 2 * ring_slots);
        use_other_context<<<1, 1, 0, streams[1]>>>(other, ring_fill.get());
        CHECK_EQUAL(cudaStreamSynchronize(streams[1]), cudaSuccess);
        CHECK_EQUAL(kill(victim, SIGCONT), 0);
    }
    settle();
    CHECK_EQUAL(ring_fill.read()[0].stuck, shmem_my_pe() == 2 ? 2 * ring_slots + 1 : 0);
    for (cudaStream_t stream : streams)
        CHECK_EQUAL(cudaStreamDestroy(stream), cudaSuccess);
}
