// stress [careless]: runs rounds of random operations until the job has made FERRY_TEST_OPERATIONS.
// FERRY_TEST_SEED chooses them all, but not how threads and packets interleave.
#include <thread>
#include <vector>

#include "model.cuh"
#include "support/check.h"

namespace
{

constexpr int steps_per_round = 400;

struct Cast {
    std::vector<Role> hosts, kernels;
    Role *kernels_on_device = nullptr;
    cudaStream_t streams[3] = {};
    std::vector<std::vector<char>> memory;
};

Commons static_commons;
alignas(8) char static_lanes[max_pes * small_lane];

char *host_memory(Cast &cast, size_t bytes)
{
    return cast.memory.emplace_back(bytes).data();
}

char *device_memory(size_t bytes)
{
    void *memory = nullptr;
    CHECK_EQUAL(cudaMalloc(&memory, bytes), cudaSuccess);
    CHECK_EQUAL(cudaMemset(memory, 0, bytes), cudaSuccess);
    return static_cast<char *>(memory);
}

char *symmetric_memory(bool on_gpu_heap, size_t bytes)
{
    void *memory = on_gpu_heap ? shmemg_calloc(1, bytes) : shmem_calloc(1, bytes);
    CHECK(memory);
    return static_cast<char *>(memory);
}

shmem_ctx_t new_context(long options)
{
    shmem_ctx_t context;
    CHECK_EQUAL(shmem_ctx_create(options, &context), 0);
    return context;
}

void add_actor(Cast &cast, bool in_kernel, Role role)
{
    size_t lanes = shmem_n_pes() * role.lane_bytes, arena = 2 * role.lane_bytes;
    role.index = (int)(cast.hosts.size() + cast.kernels.size());
    CHECK(role.index < max_actors);
    role.lanes = role.lanes ? role.lanes : symmetric_memory(role.on_gpu_heap, lanes);
    role.books = reinterpret_cast<Books *>(in_kernel ? device_memory(sizeof(Books) + lanes)
                                                     : host_memory(cast, sizeof(Books) + lanes));
    role.arenas[0] = symmetric_memory(in_kernel, arena);
    role.arenas[1] = in_kernel ? device_memory(arena) : host_memory(cast, arena);
    (in_kernel ? cast.kernels : cast.hosts).push_back(role);
}

Role role_of(const char *name, shmem_ctx_t context, Commons *commons, bool on_gpu_heap,
             size_t lane_bytes)
{
    return {name, 0, context, on_gpu_heap, commons, lane_bytes, nullptr, nullptr, {}};
}

void hire(Cast &cast)
{
    auto *host = reinterpret_cast<Commons *>(symmetric_memory(false, sizeof(Commons)));
    auto *gpu = reinterpret_cast<Commons *>(symmetric_memory(true, sizeof(Commons)));
    Role on_statics = role_of("static data", SHMEM_CTX_DEFAULT, &static_commons, false, small_lane);
    on_statics.lanes = static_lanes;
    add_actor(cast, false, on_statics);
    add_actor(cast, false, role_of("the host heap", SHMEM_CTX_DEFAULT, host, false, large_lane));
    add_actor(cast, false, role_of("a created context", new_context(0), host, false, large_lane));
    add_actor(cast, false, role_of("the GPU heap", new_context(0), gpu, true, large_lane));

    shmem_ctx_t contexts[] = {SHMEM_DEVICE_CTX_DEFAULT, new_context(SHMEM_DEVICE_CTX)};
    for (int i = 0; i < 1 + warp_actors + thread_actors; i++)
        add_actor(cast, true,
                  role_of("a kernel", contexts[i % 3 == 2], gpu, true,
                          i <= warp_actors ? large_lane : small_lane));
    size_t bytes = cast.kernels.size() * sizeof(Role);
    cast.kernels_on_device = reinterpret_cast<Role *>(device_memory(bytes));
    CHECK_EQUAL(cudaMemcpy(cast.kernels_on_device, cast.kernels.data(), bytes, cudaMemcpyDefault),
                cudaSuccess);
    for (cudaStream_t &stream : cast.streams)
        CHECK_EQUAL(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
    CHECK_EQUAL(cudaDeviceSynchronize(), cudaSuccess);
}

template <class T> std::vector<T> copy_of(const T *memory, size_t count)
{
    std::vector<T> copy(count);
    CHECK_EQUAL(cudaMemcpy(copy.data(), memory, count * sizeof(T), cudaMemcpyDefault), cudaSuccess);
    return copy;
}

void audit_lanes(const Round &round, const Role &role)
{
    std::vector<char> lanes = copy_of(role.lanes, round.n_pes * role.lane_bytes);
    for (int pe = 0; pe < round.n_pes; pe++)
        host_expect(round, role.name, "a lane's checksum",
                    checksum(&lanes[pe * role.lane_bytes], role.lane_bytes),
                    copy_of(&role.commons->claims[pe][role.index], 1)[0].checksum);
}

void audit_sums(const Round &round, const Role &role)
{
    Sums sums = copy_of(&role.commons->sums, 1)[0];
    Claim all = {};
    for (const Claim &claim : copy_of(role.commons->claims[0], (size_t)max_pes * max_actors)) {
        all.added.wide += claim.added.wide;
        all.added.toggled ^= claim.added.toggled;
        all.added.narrow += claim.added.narrow;
        all.added.tickets += claim.added.tickets;
        all.tickets_drawn += claim.tickets_drawn;
    }
    host_expect(round, role.name, "a 64-bit sum", sums.wide, all.added.wide);
    host_expect(round, role.name, "a 32-bit sum", sums.narrow, all.added.narrow);
    host_expect(round, role.name, "an exclusive or", sums.toggled, all.added.toggled);
    host_expect(round, role.name, "the count of tickets", sums.tickets, all.added.tickets);
    host_expect(round, role.name, "the sum of tickets", all.tickets_drawn,
                sums.tickets * (sums.tickets - 1) / 2);
}

void play(const Cast &cast, const Round &round)
{
    launch_actors(cast.kernels_on_device, round, cast.streams);
    CHECK_EQUAL(cudaGetLastError(), cudaSuccess);
    std::vector<std::thread> threads;
    threads.reserve(cast.hosts.size());
    for (const Role &role : cast.hosts)
        threads.emplace_back(act_on_host, role, round);
    for (std::thread &thread : threads)
        thread.join();
    CHECK_EQUAL(cudaDeviceSynchronize(), cudaSuccess);
    shmem_barrier_all();

    for (const Role &role : cast.hosts) {
        audit_lanes(round, role);
        audit_sums(round, role);
    }
    for (const Role &role : cast.kernels)
        audit_lanes(round, role);
    act_together(round);
}

struct Counts {
    uint64_t of_hosts, of_kernels;
};

Counts count_operations(const Cast &cast)
{
    static uint64_t own[2], all[2];
    own[0] = own[1] = 0;
    for (const Role &role : cast.hosts)
        own[0] += role.books->operations;
    for (const Role &role : cast.kernels)
        own[1] += copy_of(role.books, 1)[0].operations;
    shmem_uint64_sum_reduce(SHMEM_TEAM_WORLD, all, own, 2);
    return {all[0], all[1]};
}

void dismiss(const Cast &cast)
{
    for (const Role &role : cast.kernels)
        CHECK(cudaFree(role.books) == cudaSuccess && cudaFree(role.arenas[1]) == cudaSuccess);
    CHECK_EQUAL(cudaFree(cast.kernels_on_device), cudaSuccess);
    for (cudaStream_t stream : cast.streams)
        CHECK_EQUAL(cudaStreamDestroy(stream), cudaSuccess);
}

} // namespace

int main(int argc, char **argv)
{
    const char *operations = getenv("FERRY_TEST_OPERATIONS");
    double wanted = operations ? strtod(operations, nullptr) : 5e5;
    const char *seed = getenv("FERRY_TEST_SEED");
    setvbuf(stdout, nullptr, _IOLBF, 0);
    shmem_init();
    Round round = {
        seed ? strtoull(seed, nullptr, 0) : 1,   0, steps_per_round, shmem_my_pe(), shmem_n_pes(),
        argc > 1 && !strcmp(argv[1], "careless")};
    CHECK(round.n_pes <= max_pes);
    // First, so that a crash or a hang has it too.
    if (round.pe == 0)
        printf("FERRY_TEST_SEED=%llu\n", (unsigned long long)round.seed);
    int gpus = 0;
    if (cudaGetDeviceCount(&gpus) == cudaSuccess && gpus > 0)
        CHECK_EQUAL(cudaSetDevice(round.pe % gpus), cudaSuccess);

    Cast cast;
    hire(cast);
    start_together();
    Counts counts = {};
    for (; (double)(counts.of_hosts + counts.of_kernels) < wanted; round.number++) {
        play(cast, round);
        counts = count_operations(cast);
    }
    if (round.pe == 0)
        printf("verified %llu operations of hosts and %llu of kernels in %llu rounds\n",
               (unsigned long long)counts.of_hosts, (unsigned long long)counts.of_kernels,
               (unsigned long long)round.number);
    dismiss(cast);
    shmem_finalize();
    return 0;
}
