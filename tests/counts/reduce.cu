// Counts what reductions and scans cost. A barrier's polls depend on timing, so most cases run the
// phase that moves the data by itself, between the host's barriers.
#include <cstring>
#include <vector>

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <shmemg.h>
#include <shmemx.h>

#include "counts.h"

namespace
{

constexpr size_t KiB = 1024, MiB = 1024 * KiB;
constexpr unsigned warp_size = 32;

struct Type {
    const char *name;
    ferry_number number;
    unsigned width;

    bool is_integer() const
    {
        return number == FERRY_NUMBER_SIGNED || number == FERRY_NUMBER_UNSIGNED;
    }

    uint64_t encode(uint64_t integer, int divisor = 1) const
    {
        uint64_t bits = integer;
        double value = (double)integer / divisor;
        auto take = [&](auto real) { memcpy(&bits, &real, sizeof(real)); };
        if (number == FERRY_NUMBER_BFLOAT)
            take(__float2bfloat16((float)value));
        else if (number == FERRY_NUMBER_FLOAT)
            width == 2   ? take(__float2half((float)value))
            : width == 4 ? take((float)value)
                         : take(value);
        return bits;
    }
};

const Type floats = {"float", FERRY_NUMBER_FLOAT, 4};

// Integers have any bits, as only this test runs sm_90's packed instructions for them. On up to
// four members, every result of the reals is exact in every type.
uint64_t value_of(Type type, int member, size_t i)
{
    if (!type.is_integer())
        return ((i + i / 251) >> member) % 3 + 1;
    uint64_t bits = (i * 4 + member + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9;
    unsigned spare = 64 - 8 * type.width;
    return type.number == FERRY_NUMBER_SIGNED ? (uint64_t)((int64_t)bits >> spare) : bits >> spare;
}

uint64_t result_over(Type type, int members, ferry_reduction reduction, size_t i)
{
    uint64_t all = value_of(type, 0, i);
    for (int member = 1; member < members; member++) {
        uint64_t next = value_of(type, member, i);
        bool less = type.number == FERRY_NUMBER_SIGNED ? (int64_t)all < (int64_t)next : all < next;
        const uint64_t results[] = {all & next,        all | next, all ^ next, less ? next : all,
                                    less ? all : next, all + next, all * next, all + next};
        all = results[reduction];
    }
    return type.encode(all, reduction == FERRY_REDUCTION_AVG ? members : 1);
}

// A collective of all PEs, in which each computes `slice` bytes.
struct Trial {
    ferry_collective what = {};
    Type type;
    size_t total;

    Trial(ferry_collective_kind kind, Type of, ferry_reduction reduction, size_t slice)
        : type(of), total(slice * shmem_n_pes())
    {
        std::vector<char> values(total);
        for (size_t i = 0; i < total / type.width; i++) {
            uint64_t bits = type.encode(value_of(type, shmem_my_pe(), i));
            memcpy(&values[i * type.width], &bits, type.width);
        }
        void *source = shmemg_malloc(total), *dest = shmemg_calloc(total, 1);
        CHECK_EQUAL(cudaMemcpy(source, values.data(), total, cudaMemcpyHostToDevice), cudaSuccess);
        size_t count = (kind == FERRY_COLLECTIVE_REDUCE_SCATTER ? slice : total) / type.width;
        what.kind = kind;
        what.width = type.width;
        what.team = SHMEM_DEVICE_TEAM_WORLD;
        what.dest = dest;
        what.source = source;
        what.count = count;
        what.number = type.number;
        what.reduction = reduction;
    }

    // Counts `work`, checks its result, and frees the arrays.
    template <class Work> Counts run(Work work) const
    {
        Counts counts = count(work);
        std::vector<char> got(what.count * type.width);
        CHECK_EQUAL(cudaMemcpy(got.data(), what.dest, got.size(), cudaMemcpyDeviceToHost),
                    cudaSuccess);
        int members = what.kind == FERRY_COLLECTIVE_INSCAN ? shmem_my_pe() + 1 : shmem_n_pes();
        size_t first =
            what.kind == FERRY_COLLECTIVE_REDUCE_SCATTER ? shmem_my_pe() * what.count : 0;
        for (size_t i = 0; i < what.count; i++) {
            uint64_t bits = result_over(type, members, (ferry_reduction)what.reduction, first + i);
            CHECK(memcmp(&got[i * type.width], &bits, type.width) == 0);
        }
        shmemg_free(what.dest);
        shmemg_free(const_cast<void *>(what.source));
        return counts;
    }
};

__global__ void __launch_bounds__(256) move(ferry_collective what)
{
    ferry_device::collective_move<ferry_device::Block>(FERRY_CALL, what, blockIdx.x, gridDim.x);
}

Counts count_move(ferry_collective_kind kind, Type type, ferry_reduction reduction, size_t slice,
                  unsigned threads = 256)
{
    Trial trial(kind, type, reduction, slice);
    return trial.run([&] { move<<<1, threads>>>(trial.what); });
}

// What a thread spends on each further 16 bytes of a peer. That includes their share of the loop,
// of loading this PE's own source, and of all the stores.
double per_peer(ferry_collective_kind kind, Type type, ferry_reduction reduction)
{
    constexpr size_t slice = 6 * KiB;
    uint64_t more = count_move(kind, type, reduction, 2 * slice, warp_size).instructions -
                    count_move(kind, type, reduction, slice, warp_size).instructions;
    return (double)more * warp_size * 16 / slice / (shmem_n_pes() - 1);
}

} // namespace

// Each limit is for an operator, in the order of ferry_reduction. Above 24 they are those for which
// the GPU has no packed instruction, and the averages that are summed in float.
CASE(loop)
{
    static const char *const names[] = {"and", "or", "xor", "max", "min", "sum", "prod", "avg"};
    const struct {
        Type type;
        int limits[8];
    } rows[] = {
        {{"bfloat16", FERRY_NUMBER_BFLOAT, 2}, {0, 0, 0, 24, 24, 24, 24, 39}},
        {{"half", FERRY_NUMBER_FLOAT, 2}, {0, 0, 0, 24, 24, 24, 24, 42}},
        {floats, {0, 0, 0, 24, 24, 24, 24, 24}},
        {{"double", FERRY_NUMBER_FLOAT, 8}, {0, 0, 0, 24, 24, 24, 24, 24}},
        {{"int8", FERRY_NUMBER_SIGNED, 1}, {24, 24, 24, 34, 34, 24, 66}},
        {{"uint16", FERRY_NUMBER_UNSIGNED, 2}, {24, 24, 24, 24, 24, 24, 27}},
        {{"int32", FERRY_NUMBER_SIGNED, 4}, {24, 24, 24, 24, 24, 24, 24}},
        {{"uint64", FERRY_NUMBER_UNSIGNED, 8}, {24, 24, 24, 24, 24, 24, 24}},
    };
    for (const auto &[type, limits] : rows)
        for (int i = 0; i < 8; i++) {
            if (!limits[i])
                continue;
            counting("%s %s", type.name, names[i]);
            double instructions =
                per_peer(FERRY_COLLECTIVE_REDUCE_SCATTER, type, (ferry_reduction)i);
            AT_MOST(instructions, limits[i]);
        }
}

// These also store 16 bytes to the peer.
CASE(loop_with_stores)
{
    for (Type type : {Type{"bfloat16", FERRY_NUMBER_BFLOAT, 2}, floats}) {
        counting("%s sum", type.name);
        double all_reduce = per_peer(FERRY_COLLECTIVE_REDUCE, type, FERRY_REDUCTION_SUM);
        double scan = per_peer(FERRY_COLLECTIVE_INSCAN, type, FERRY_REDUCTION_SUM);
        AT_MOST(all_reduce, 24);
        AT_MOST(scan, 24);
    }
}

CASE(small)
{
    Counts counts = count_move(FERRY_COLLECTIVE_REDUCE, floats, FERRY_REDUCTION_SUM, KiB);
    AT_MOST(counts.load_rounds, 10);
    EXACTLY(counts.peer_bytes, (shmem_n_pes() - 1) * KiB);
}

CASE(large_on_stream)
{
    Trial trial(FERRY_COLLECTIVE_REDUCE, floats, FERRY_REDUCTION_SUM, 2 * MiB);
    const ferry_collective &what = trial.what;
    Counts counts = trial.run([&] {
        shmemx_float_sum_reduce_on_stream(SHMEM_TEAM_WORLD, (float *)what.dest,
                                          (const float *)what.source, what.count, nullptr);
    });
    AT_LEAST(counts.bytes_in_flight, MiB);
}

// The job has one PE to a node. A batch is a piece of the staging pool, which has a run for each
// member.
static void count_between_nodes(bool in_gpu_memory)
{
    constexpr size_t slice = 512 * KiB, run = 64 * KiB, batches = slice / run;
    const uint64_t peers = shmem_n_pes() - 1;
    CHECK_EQUAL(peers, 3);
    // The stand-in's GPU needs a flush after a NIC's writes.
    const uint64_t flushes = in_gpu_memory ? batches : 0, puts = in_gpu_memory ? 1 : 2;
    counting("sum of 512 KiB a member");
    Counts counts = count_move(FERRY_COLLECTIVE_REDUCE, floats, FERRY_REDUCTION_SUM, slice);
    AT_MOST(counts.commands, (batches + puts) * peers + flushes);
    // One before each group of transfers and one after, so a group's are all in flight together.
    AT_MOST(counts.system_fences, 2 * (batches + puts));
    AT_MOST(counts.host_bytes, (in_gpu_memory ? 0 : slice) + 40 * counts.commands);

    counting("scan of 128 KiB a member");
    counts = count_move(FERRY_COLLECTIVE_INSCAN, floats, FERRY_REDUCTION_SUM, 2 * run);
    AT_MOST(counts.commands, 2 * (2 * peers + in_gpu_memory));
    AT_MOST(counts.system_fences, 2 * 4);
    AT_MOST(counts.host_bytes, (in_gpu_memory ? 0 : 2 * run * peers) + 40 * counts.commands);
}

// Host reads include polls, which depend on timing. But a scan writes its results over the runs
// that it has got, so its host bytes show that none of those lay in host memory.
CASE(gpudirect)
{
    count_between_nodes(true);
}

CASE(relayed)
{
    count_between_nodes(false);
}
