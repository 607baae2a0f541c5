// Counts what barriers cost in kernels and on streams, alone and inside each kind of collective.
#include <shmemg.h>
#include <shmemx.h>

#include <functional>
#include <initializer_list>

#include <unistd.h>

#include "counts.h"

constexpr int rounds = 10, words = 3;

enum Scope {
    THREAD,
    WARP,
    BLOCK
};

static __device__ void meet(Scope scope, bool quiet, shmem_team_t team)
{
    if (scope == THREAD)
        quiet ? shmemg_team_barrier(team) : shmemg_team_sync(team);
    else if (scope == WARP)
        quiet ? shmemg_team_barrier_htg(team) : shmemg_team_sync_htg(team);
    else
        quiet ? shmemg_team_barrier_tg(team) : shmemg_team_sync_tg(team);
}

// Before each barrier a member stores its number. After it, it reads that of every mapped member.
__global__ void meet_often(Scope scope, bool quiet, shmem_team_t team, long *numbers, int count)
{
    for (int round = 1; round <= count; round++) {
        if (threadIdx.x == blockDim.x - 1)
            numbers[round] = round;
        meet(scope, quiet, team);
        for (int member = 0; member < shmemg_team_n_pes(team); member++) {
            auto *theirs = static_cast<long *>(shmemg_team_ptr(team, numbers, member));
            if (theirs && theirs[round] != round)
                __trap();
        }
    }
}

// The first run lets the rings' counters catch up with what came before.
static Counts count_barriers(Scope scope, bool quiet, shmem_team_t team)
{
    Counts counts{};
    int threads = scope == THREAD ? 1 : scope == WARP ? 32 : 96;
    for (int run = 0; run < 2; run++) {
        auto *numbers = static_cast<long *>(shmemg_calloc(rounds + 1, sizeof(long)));
        counts = count([&] {
            if (team != SHMEM_TEAM_INVALID)
                meet_often<<<1, threads>>>(scope, quiet || !run, team, numbers, rounds);
        });
        shmemg_free(numbers);
    }
    return counts;
}

template <class Check> static void for_each_form(const char *name, shmem_team_t team, Check check)
{
    static const char *const scopes[] = {"thread", "warp", "block"};
    for (Scope scope : {THREAD, WARP, BLOCK})
        for (bool quiet : {true, false}) {
            counting("%d %s of a %s, %s", rounds, quiet ? "barriers" : "syncs", scopes[scope],
                     name);
            check(count_barriers(scope, quiet, team));
        }
}

static void stays_on_the_gpus(const Counts &counts)
{
    AT_MOST(counts.commands, 0);
    AT_MOST(counts.host_reads, 0);
    AT_MOST(counts.system_fences, rounds);
}

CASE(mapped)
{
    for_each_form("mapped PEs", SHMEM_DEVICE_TEAM_SHARED, stays_on_the_gpus);
    counting("%d barriers with a member that is late", rounds);
    auto *numbers = static_cast<long *>(shmemg_calloc(rounds + 1, sizeof(long)));
    stays_on_the_gpus(count([&] {
        if (shmem_my_pe() == 1)
            usleep(300000);
        meet_often<<<1, 1>>>(THREAD, true, SHMEM_DEVICE_TEAM_SHARED, numbers, rounds);
    }));
    shmemg_free(numbers);
}

__global__ void only_meet(shmem_team_t team)
{
    for (int round = 0; round < rounds; round++)
        shmemg_team_barrier_tg(team);
}

// On one PE, so that no poll fails. That leaves the count of barriers, and a created team's entry.
CASE(loads)
{
    shmem_team_t created;
    CHECK(shmemg_malloc(1));
    CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, nullptr, 0, &created), 0);
    for (shmem_team_t team :
         {SHMEM_DEVICE_TEAM_WORLD, SHMEM_TEAM_WORLD, SHMEM_TEAM_SHARED, created}) {
        counting("%d barriers of team %p", rounds, (void *)team);
        Counts counts = count([&] { only_meet<<<1, 64>>>(team); });
        AT_MOST(counts.load_rounds, (team == created ? 2 : 1) * rounds);
    }
    shmem_team_destroy(created);
}

// Each width gives the same slot to teams with other members.
CASE(teams)
{
    for (int width : {2, 1, 3}) {
        shmem_team_t row, column;
        CHECK_EQUAL(
            shmem_team_split_2d(SHMEM_TEAM_SHARED, width, nullptr, 0, &row, nullptr, 0, &column),
            0);
        counting("%d barriers of a row and of a column, %d wide", rounds, width);
        stays_on_the_gpus(count_barriers(WARP, true, row));
        stays_on_the_gpus(count_barriers(THREAD, true, column));
        shmem_team_destroy(row);
        shmem_team_destroy(column);
    }
}

CASE(nodes)
{
    bool leads = shmem_team_my_pe(SHMEM_TEAM_SHARED) == 0;
    for_each_form("several nodes", SHMEM_DEVICE_TEAM_WORLD, [&](const Counts &counts) {
        AT_MOST(counts.commands, leads ? rounds : 0);
        AT_MOST(counts.system_fences, leads ? 2 * rounds : rounds);
        if (!leads)
            AT_MOST(counts.network_operations, 0);
    });
}

// For four PEs that each map only their neighbours. The job's cliques are 0 and 1, and 2 and 3, but
// 1 and 2 are one as well.
CASE(chain)
{
    for_each_form("two cliques", SHMEM_DEVICE_TEAM_WORLD, [](const Counts &counts) {
        EXACTLY(counts.commands, shmem_my_pe() % 2 ? 0 : rounds);
    });
    shmem_team_t middle;
    CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 1, 2, nullptr, 0, &middle), 0);
    for_each_form("across the job's cliques", middle, stays_on_the_gpus);
    shmem_team_destroy(middle);
}

// PE 1 adds to a word of PE 0. The first sync comes while that may still be in flight.
__global__ void add_and_meet(shmem_ctx_t ctx, long *word, long sum)
{
    if (shmemg_my_pe() == 1)
        shmemg_ctx_long_atomic_add(ctx, word, 1, 0);
    shmemg_sync_all();
    shmemg_ctx_quiet(ctx);
    for (int round = 0; round < rounds; round++)
        shmemg_barrier_all();
    if (shmemg_my_pe() == 0 && *word != sum)
        __trap();
}

// For one node whose GPUs need the flush. An atomic goes through the NIC, so its sender has every
// GPU flushed, up to the first barrier that finds it complete. The job's statistics show the reads.
CASE(flush)
{
    auto *word = static_cast<long *>(shmemg_calloc(1, sizeof(long)));
    shmem_ctx_t created;
    CHECK_EQUAL(shmem_ctx_create(SHMEM_DEVICE_CTX, &created), 0);
    long sum = 0;
    for (shmem_ctx_t ctx : {SHMEM_DEVICE_CTX_DEFAULT, created}) {
        counting("an atomic on %s context, a sync and %d barriers",
                 ctx == created ? "a created" : "the default", rounds);
        Counts counts = count([&] { add_and_meet<<<1, 1>>>(ctx, word, ++sum); });
        // The atomic, the quiet's read-back, and two flushes.
        EXACTLY(counts.commands, shmem_my_pe() == 1 ? 4 : 0);
    }
    shmem_ctx_destroy(created);
}

// The last PE runs `work`. Returns its read-backs up to the end of that, and so before any barrier.
template <class Work> static uint64_t read_backs_of(const char *name, Work work)
{
    traffic before{};
    counting("%s", name);
    count([&] {
        if (shmem_my_pe() != shmem_n_pes() - 1)
            return;
        work();
        CHECK_EQUAL(cudaDeviceSynchronize(), cudaSuccess);
        traffic_take(&before);
    });
    return before.read_backs;
}

enum Ending {
    NOTHING,
    QUIET,
    TEAM_BARRIER
};

__global__ void put_twice(long *word, shmem_ctx_t ctx, Ending ending)
{
    for (int pe = 0; pe < 2; pe++)
        shmemg_ctx_long_p(ctx, word, 1, pe);
    for (int i = 0; i < 2 && ending != NOTHING; i++)
        ending == QUIET ? shmemg_ctx_quiet(ctx) : (void)shmemg_team_barrier(SHMEM_TEAM_SHARED);
}

__global__ void add_and_set(uint64_t *signal)
{
    shmemg_signal_add(signal, 1, shmemg_my_pe());
    shmemg_fence();
    shmemg_signal_set(signal, 0, shmemg_my_pe());
}

// On nodes of 2 and 1 PEs, whose last writes to the others. These may hear that it has finished in
// any way, and then meet in a barrier that flushes nothing. So each way of completing a write reads
// back from each PE that was written to. That is none where the GPUs need no flush.
static void check_read_backs(uint64_t each)
{
    static uint64_t on_host;
    auto *word = static_cast<long *>(shmemg_calloc(2, sizeof(long)));
    shmem_ctx_t of_host, of_kernels, usual = SHMEM_DEVICE_CTX_DEFAULT;
    CHECK(!shmem_ctx_create(0, &of_host) && !shmem_ctx_create(SHMEM_DEVICE_CTX, &of_kernels));
    const long one = 1;
    const int first = 0;
    const struct {
        const char *name;
        uint64_t pes;
        std::function<void()> work;
    } ways[] = {
        {"a put alone", 0, [&] { shmem_long_p(word, 1, 0); }},
        {"puts and two quiets", 2,
         [&] { shmem_long_p(word, 1, 0), shmem_long_p(word, 1, 1), shmem_quiet(), shmem_quiet(); }},
        {"a quiet for one PE", 1,
         [&] { shmem_long_p(word, 1, 0), shmem_long_p(word, 1, 1), shmem_pe_quiet(&first, 1); }},
        {"a created context", 1,
         [&] { shmem_ctx_long_p(of_host, word, 1, 0), shmem_ctx_quiet(of_host); }},
        {"the NIC's atomic", 1, [&] { shmem_long_atomic_add(word, 1, 0), shmem_quiet(); }},
        {"a proxy's atomic", 1, [&] { shmem_long_atomic_set(word, 1, 0), shmem_quiet(); }},
        {"a fence", 1, [&] { shmem_long_p(word, 1, 0), shmem_fence(); }},
        {"a signal in host memory", 1,
         [&] { shmem_long_put_signal(word, &one, 1, &on_host, 1, SHMEM_SIGNAL_ADD, 0); }},
        {"a put to host memory", 0, [&] { shmem_uint64_p(&on_host, 1, 0), shmem_quiet(); }},
        {"a get into host memory", 0, [&] { shmem_long_g(word, 0), shmem_quiet(); }},
        {"a kernel's fence between the NIC's addition and a store", 1,
         [&] { add_and_set<<<1, 1>>>(reinterpret_cast<uint64_t *>(word)); }},
        {"a kernel's quiets", 2, [&] { put_twice<<<1, 1>>>(word, usual, QUIET); }},
        {"a kernel's created context", 2, [&] { put_twice<<<1, 1>>>(word, of_kernels, QUIET); }},
        {"barriers of another team", 2, [&] { put_twice<<<1, 1>>>(word, usual, TEAM_BARRIER); }},
        {"a stream's quiet", 1,
         [&] { shmemx_long_p_on_stream(word, 1, 0, nullptr), shmemx_quiet_on_stream(nullptr); }}};
    bool writes = shmem_my_pe() == shmem_n_pes() - 1;
    for (const auto &way : ways) {
        uint64_t read_backs = read_backs_of(way.name, way.work);
        AT_LEAST(read_backs, writes ? way.pes * each : 0);
        // One ring's read-back may find the other's write in flight, and that PE is read again.
        AT_MOST(read_backs, writes ? (way.pes + (way.pes > 1)) * each : 0);
    }
    counting("the host's barrier after a kernel's puts");
    Counts counts = count([&] { writes ? put_twice<<<1, 1>>>(word, usual, NOTHING) : void(); });
    EXACTLY(counts.read_backs, writes ? 2 * each : 0);
    // This PE's own NIC writes what these get.
    for (bool blocking : {true, false}) {
        uint64_t read_backs = read_backs_of("a get into GPU memory", [&] {
            blocking ? shmem_long_get(word, word + 1, 1, 0)
                     : (shmem_long_get_nbi(word, word + 1, 1, 0), shmem_quiet());
        });
        EXACTLY(read_backs != 0, writes && each);
    }
    shmem_ctx_destroy(of_host);
    shmem_ctx_destroy(of_kernels);
    shmemg_free(word);
}

CASE(read_backs)
{
    check_read_backs(1);
}

CASE(no_read_backs)
{
    check_read_backs(0);
}

enum Kind {
    BROADCAST,
    FCOLLECT,
    COLLECT,
    GATHER,
    SCATTER,
    ALLTOALL,
    UNEVEN,
    REDUCE,
    REDUCE_SCATTER
};

struct Arrays {
    long *dest, *source;
    size_t *offsets, *sizes;
};

// Calls a collective by its name in kernels or on streams, with the last member as the root.
#define CALL_COLLECTIVE(CALL)                                                                      \
    shmem_team_t team = SHMEM_DEVICE_TEAM_WORLD;                                                   \
    const size_t bytes = words * sizeof(long);                                                     \
    kind == BROADCAST  ? CALL(long_broadcast, team, at.dest, at.source, words, root)               \
    : kind == FCOLLECT ? CALL(long_fcollect, team, at.dest, at.source, words)                      \
    : kind == COLLECT  ? CALL(long_collect, team, at.dest, at.source, words)                       \
    : kind == GATHER   ? CALL(gathermem, team, at.dest, at.source, bytes, root)                    \
    : kind == SCATTER  ? CALL(scattermem, team, at.dest, at.source, bytes, root)                   \
    : kind == ALLTOALL ? CALL(long_alltoall, team, at.dest, at.source, words)                      \
    : kind == UNEVEN   ? CALL(alltoallmem_uneven, team, at.dest, at.offsets, at.sizes, at.source,  \
                              at.offsets, at.sizes)                                                \
    : kind == REDUCE   ? CALL(long_max_reduce, team, at.dest, at.source, words)                    \
                       : CALL(long_max_reducescatter, team, at.dest, at.source, words)
#define IN_KERNEL(name, ...) shmemg_##name##_tg(__VA_ARGS__)
#define ON_STREAM(name, ...) shmemx_##name##_on_stream(__VA_ARGS__, nullptr)

__global__ void in_kernel(Kind kind, Arrays at, int root)
{
    CALL_COLLECTIVE(IN_KERNEL);
}

static void on_stream(Kind kind, Arrays at, int root)
{
    CALL_COLLECTIVE(ON_STREAM);
}

// Each source holds its PE's number plus one, so each dest ends with the last PE's.
static Counts count_collective(Kind kind, bool stream)
{
    static const char *const names[] = {
        "broadcast",  "fcollect",          "collect", "gather",        "scatter",
        "all-to-all", "uneven all-to-all", "reduce",  "reduce-scatter"};
    counting("%s %s", names[kind], stream ? "on a stream" : "in a kernel");
    int pes = shmem_n_pes(), root = pes - 1;
    size_t all = (size_t)pes * words;
    Arrays at;
    at.dest = static_cast<long *>(shmemg_calloc(2 * all, sizeof(long)));
    at.source = at.dest + all;
    at.offsets = static_cast<size_t *>(shmemg_calloc(2 * (size_t)pes, sizeof(size_t)));
    at.sizes = at.offsets + pes;
    auto write = [](auto *to, auto value) {
        CHECK_EQUAL(cudaMemcpy(to, &value, sizeof(value), cudaMemcpyDefault), cudaSuccess);
    };
    for (size_t i = 0; i < all; i++)
        write(at.source + i, shmem_my_pe() + 1L);
    for (int pe = 0; pe < pes; pe++) {
        write(at.offsets + pe, pe * words * sizeof(long));
        write(at.sizes + pe, words * sizeof(long));
    }
    Counts counts = count([&] {
        if (stream)
            on_stream(kind, at, root);
        else
            in_kernel<<<1, 64>>>(kind, at, root);
    });
    bool has_all = kind != BROADCAST && kind != SCATTER && kind < REDUCE;
    long last = 0;
    CHECK_EQUAL(
        cudaMemcpy(&last, at.dest + (has_all ? all : words) - 1, sizeof(last), cudaMemcpyDefault),
        cudaSuccess);
    CHECK_EQUAL(last, kind == GATHER && shmem_my_pe() != root ? 0 : pes);
    shmemg_free(at.dest);
    shmemg_free(at.offsets);
    return counts;
}

CASE(collectives)
{
    for (bool stream : {false, true})
        for (int kind = BROADCAST; kind <= REDUCE_SCATTER; kind++) {
            Counts counts = count_collective((Kind)kind, stream);
            AT_MOST(counts.commands, 0);
            AT_MOST(counts.system_fences, shmem_n_pes() == 1 ? 1 : 2);
        }
    counting("a barrier and a sync on a stream");
    Counts counts = count([] {
        shmemx_barrier_all_on_stream(nullptr);
        shmemx_sync_all_on_stream(nullptr);
    });
    AT_MOST(counts.commands, 0);
    AT_MOST(counts.system_fences, shmem_n_pes() == 1 ? 1 : 2);
}

// Each member that is not mapped gets one command of block info, and one of data.
CASE(block_info)
{
    int unmapped = shmem_n_pes() - shmem_team_n_pes(SHMEM_TEAM_SHARED);
    int barriers = shmem_team_my_pe(SHMEM_TEAM_SHARED) == 0 ? 2 : 0;
    for (Kind kind : {COLLECT, UNEVEN}) {
        Counts counts = count_collective(kind, false);
        AT_MOST(counts.commands, 2 * unmapped + barriers);
    }
}
