// The calls that PEs make together: collectives from hosts, kernels and streams, messages, locks
// and allocation. All PEs draw the same random numbers, and each can work out the others' data.
#include <vector>

#include "model.cuh"
#include "support/check.h"
#include <shmemx.h>

namespace
{

constexpr size_t max_count = 20000;
constexpr size_t array_bytes = max_count * max_pes * sizeof(uint64_t);

enum Kind {
    BROADCAST,
    FCOLLECT,
    ALLTOALL,
    SUM,
    KINDS
};

enum Caller {
    HOST,
    HOST_ON_GPU_HEAP,
    KERNEL,
    STREAM,
    CALLERS
};

struct Collective {
    Kind kind;
    shmem_team_t team;
    uint64_t *dest, *source;
    size_t count;
    int root;
};

// The members are start + i * stride.
struct Members {
    int start, stride, size;
};

uint64_t *host_arrays, *gpu_arrays;

#define RUN(c, P, S, ...)                                                                          \
    ((c).kind == BROADCAST                                                                         \
         ? P##uint64_broadcast##S((c).team, (c).dest, (c).source, (c).count, (c).root __VA_ARGS__) \
     : (c).kind == FCOLLECT                                                                        \
         ? P##uint64_fcollect##S((c).team, (c).dest, (c).source, (c).count __VA_ARGS__)            \
     : (c).kind == ALLTOALL                                                                        \
         ? P##uint64_alltoall##S((c).team, (c).dest, (c).source, (c).count __VA_ARGS__)            \
         : P##uint64_sum_reduce##S((c).team, (c).dest, (c).source, (c).count __VA_ARGS__))
#define AND_THE_STREAM , nullptr

__global__ void run_in_kernel(Collective collective)
{
    RUN(collective, shmemg_, _tg, );
}

void run(const Collective &collective, Caller caller)
{
    if (caller == KERNEL)
        run_in_kernel<<<1, 33>>>(collective);
    else if (caller == STREAM)
        RUN(collective, shmemx_, _on_stream, AND_THE_STREAM);
    else
        RUN(collective, shmem_, , );
    CHECK_EQUAL(cudaDeviceSynchronize(), cudaSuccess);
}

uint64_t element(uint64_t key, int rank, size_t index)
{
    return mix(key + rank, index);
}

uint64_t expected(const Collective &collective, uint64_t key, int rank, int size, size_t index)
{
    size_t count = collective.count;
    if (collective.kind == BROADCAST)
        return element(key, collective.root, index);
    if (collective.kind != SUM)
        return element(key, (int)(index / count),
                       index % count + (collective.kind == ALLTOALL ? rank * count : 0));
    uint64_t sum = 0;
    for (int member = 0; member < size; member++)
        sum += element(key, member, index);
    return sum;
}

void check_collective(const Round &round, shmem_team_t team, Random random)
{
    int rank = shmem_team_my_pe(team), size = shmem_team_n_pes(team);
    Caller caller = (Caller)random.below(CALLERS);
    uint64_t *arrays = caller == HOST ? host_arrays : gpu_arrays, key = random.next();
    Collective collective = {(Kind)random.below(KINDS),
                             team,
                             arrays,
                             arrays + max_count * max_pes,
                             random.length(max_count),
                             (int)random.below(size)};

    std::vector<uint64_t> values(collective.count * size);
    for (size_t i = 0; i < values.size(); i++)
        values[i] = element(key, rank, i);
    size_t bytes = values.size() * sizeof(uint64_t);
    CHECK_EQUAL(cudaMemcpy(collective.source, values.data(), bytes, cudaMemcpyDefault),
                cudaSuccess);
    // On a GPU the copy may still be on its way, and a host collective waits for no stream.
    CHECK_EQUAL(cudaStreamSynchronize(nullptr), cudaSuccess);
    shmem_team_sync(team);
    run(collective, caller);
    CHECK_EQUAL(cudaMemcpy(values.data(), collective.dest, bytes, cudaMemcpyDefault), cudaSuccess);
    if (collective.kind == BROADCAST || collective.kind == SUM)
        values.resize(collective.count);
    for (size_t i = 0; i < values.size(); i++)
        host_expect(round, "a collective", "an element", values[i],
                    expected(collective, key, rank, size, i));
    shmem_team_sync(team);
}

void check_collectives(const Round &round, Random &random)
{
    Members members = {(int)random.below(round.n_pes), 1 + (int)random.below(2), 0};
    members.size = (round.n_pes - members.start + members.stride - 1) / members.stride;
    shmem_team_t team;
    CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, members.start, members.stride,
                                         members.size, nullptr, 0, &team),
                0);
    Random of_team(random.next());
    if (team != SHMEM_TEAM_INVALID) {
        check_collective(round, team, of_team);
        shmem_team_destroy(team);
    }
    check_collective(round, SHMEM_TEAM_WORLD, Random(random.next()));
}

void check_messages(const Round &round, Random &random)
{
    int distance = (int)random.below(round.n_pes), tag = (int)random.below(1000);
    int sender = (round.pe + round.n_pes - distance) % round.n_pes;
    uint64_t key = random.next();
    size_t length = random.length(1 << 17);
    std::vector<char> sent(length), received(length);
    for (size_t i = 0; i < length; i++)
        sent[i] = pattern(mix(key, round.pe), i);
    shmemx_msg_request_t request =
        shmemx_msg_send_nb(sent.data(), length, tag, (round.pe + distance) % round.n_pes);
    shmemx_msg_status_t status;
    shmemx_msg_recv(received.data(), length, tag, sender, &status);
    shmemx_msg_wait(&request, nullptr);
    host_expect(round, "a message", "the length", status.nbytes, length);
    for (size_t i = 0; i < length; i++)
        host_expect(round, "a message", "a byte", received[i], pattern(mix(key, sender), i));
}

// The count lies at the end of a new block, for which the heap may have had to grow.
void check_lock(const Round &round, Random &random)
{
    static long lock;
    size_t words = random.length(1 << 17);
    int owner = (int)random.below(round.n_pes);
    auto *block = static_cast<uint64_t *>(shmem_calloc(words, sizeof(uint64_t)));
    CHECK(block);
    uint64_t *count = block + words - 1;
    shmem_set_lock(&lock);
    shmem_uint64_p(count, shmem_uint64_g(count, owner) + 1, owner);
    shmem_clear_lock(&lock);
    shmem_sync_all();
    host_expect(round, "a lock", "the count", *count, round.pe == owner ? round.n_pes : 0);
    shmem_free(block);
}

} // namespace

void start_together()
{
    host_arrays = static_cast<uint64_t *>(shmem_malloc(2 * array_bytes));
    gpu_arrays = static_cast<uint64_t *>(shmemg_malloc(2 * array_bytes));
    CHECK(host_arrays && gpu_arrays);
}

void act_together(const Round &round)
{
    Random random(mix(round.seed, round.number));
    check_collectives(round, random);
    check_messages(round, random);
    check_lock(round, random);
}
