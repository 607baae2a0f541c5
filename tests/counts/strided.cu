// Counts what strided puts, gets and all-to-alls cost, from kernels, on streams and on the host.
// Each of two PEs moves `elements` floats between every third place here and every other there.
#include <shmemg.h>
#include <shmemx.h>

#include <vector>

#include "counts.h"

constexpr size_t elements = 16384, room = 3 * elements;
constexpr ptrdiff_t here = 3, there = 2;
// A command carries 16 KiB.
constexpr size_t chunks = elements * sizeof(float) / 16384;

using Values = std::vector<float>;

static Values values_of(int pe)
{
    Values values(room);
    for (size_t i = 0; i < room; i++)
        values[i] = (float)(1 + 2 * i + pe);
    return values;
}

// Zeros, and the strided elements of `pe`. In an all-to-all, each member gives half of them.
static Values expected(ptrdiff_t dst, ptrdiff_t sst, bool all_to_all)
{
    const Values from[] = {values_of(0), values_of(1)};
    size_t me = shmem_my_pe(), half = elements / 2;
    Values values(room);
    for (size_t i = 0; i < elements; i++)
        values[i * dst] =
            all_to_all ? from[i / half][(me * half + i % half) * sst] : from[1 - me][i * sst];
    return values;
}

// Counts `move(dest, source, dst, sst, peer)` on the GPU heap, and checks all of dest.
template <class Move>
static Counts count_moved(ptrdiff_t dst, ptrdiff_t sst, Move move, bool all_to_all = false)
{
    auto *dest = static_cast<float *>(shmemg_calloc(2 * room, sizeof(float))),
         *source = dest + room;
    Values values = values_of(shmem_my_pe());
    CHECK_EQUAL(cudaMemcpy(source, values.data(), room * sizeof(float), cudaMemcpyDefault), 0);
    Counts counts = count([&] { move(dest, source, dst, sst, 1 - shmem_my_pe()); });
    CHECK_EQUAL(cudaMemcpy(values.data(), dest, room * sizeof(float), cudaMemcpyDefault), 0);
    CHECK(values == expected(dst, sst, all_to_all));
    shmemg_free(dest);
    return counts;
}

using Move = void (*)(float *, const float *, ptrdiff_t, ptrdiff_t, int);

#define MOVE(name, body)                                                                           \
    static void name(float *dest, const float *source, ptrdiff_t dst, ptrdiff_t sst, int pe)       \
    {                                                                                              \
        body;                                                                                      \
    }
#define IN_KERNEL(name, threads)                                                                   \
    __global__ void kernel_##name(float *dest, const float *source, ptrdiff_t dst, ptrdiff_t sst,  \
                                  int pe)                                                          \
    {                                                                                              \
        shmemg_float_##name(dest, source, dst, sst, elements, pe);                                 \
    }                                                                                              \
    MOVE(name, (kernel_##name<<<1, threads>>>(dest, source, dst, sst, pe)))

IN_KERNEL(iput, 1)
IN_KERNEL(iget, 1)
IN_KERNEL(iput_htg, 32)
IN_KERNEL(iget_htg, 32)
IN_KERNEL(iput_tg, 128)
IN_KERNEL(iget_tg, 128)
MOVE(iput_on_stream, shmemx_float_iput_on_stream(dest, source, dst, sst, elements, pe, nullptr))
MOVE(iget_on_stream, shmemx_float_iget_on_stream(dest, source, dst, sst, elements, pe, nullptr))
MOVE(iput_on_host, shmem_float_iput(dest, source, dst, sst, elements, pe))
MOVE(iget_on_host, shmem_float_iget(dest, source, dst, sst, elements, pe))

static const struct {
    const char *name;
    Move put, get;
    size_t threads; // of a kernel of this file
} callers[] = {{"a thread", iput, iget, 1},
               {"a warp", iput_htg, iget_htg, 32},
               {"a block", iput_tg, iget_tg, 128},
               {"a stream", iput_on_stream, iget_on_stream, 0},
               {"the host", iput_on_host, iget_on_host, 0}};

static void check_puts(size_t most_operations)
{
    for (const auto &caller : callers) {
        counting("iput of %zu floats by %s", elements, caller.name);
        Counts counts = count_moved(there, here, caller.put);
        AT_MOST(counts.commands, chunks);
        AT_MOST(counts.network_operations, most_operations);
    }
}

// The target's engine scatters each chunk.
CASE(puts)
{
    check_puts(chunks);
}

// Only the NIC reaches the memory, and it must not write the gaps.
CASE(nic_puts)
{
    check_puts(elements);
}

CASE(gets)
{
    for (const auto &caller : callers) {
        counting("iget of %zu floats by %s", elements, caller.name);
        Counts counts = count_moved(here, there, caller.get);
        AT_MOST(counts.commands, chunks);
        AT_MOST(counts.network_operations, chunks);
    }
}

static Counts count_all_to_all(bool on_stream)
{
    counting("alltoalls of %zu floats for each PE %s", elements / 2,
             on_stream ? "on a stream" : "on the host");
    auto exchange = [&](float *dest, const float *source, ptrdiff_t dst, ptrdiff_t sst, int) {
        CHECK_EQUAL(on_stream ? shmemx_float_alltoalls_on_stream(SHMEM_TEAM_WORLD, dest, source,
                                                                 dst, sst, elements / 2, nullptr)
                              : shmem_float_alltoalls(SHMEM_TEAM_WORLD, dest, source, dst, sst,
                                                      elements / 2),
                    0);
    };
    return count_moved(there, here, exchange, true);
}

// Workers take shares of 4 KiB or more. The limit leaves two for each of the two barriers.
CASE(all_to_all)
{
    for (bool on_stream : {true, false}) {
        Counts counts = count_all_to_all(on_stream);
        size_t most = elements / 2 * sizeof(float) / 4096 + 4;
        AT_MOST(counts.commands, most);
        AT_LEAST(counts.network_operations + counts.collective_puts, 1);
        AT_MOST(counts.network_operations + counts.collective_puts, most);
    }
}

CASE(mapped)
{
    for (const auto &caller : callers) {
        for (bool put : {true, false}) {
            if (!caller.threads)
                continue;
            counting("mapped %s of %zu floats by %s", put ? "iput" : "iget", elements, caller.name);
            Counts counts = count_moved(there, here, put ? caller.put : caller.get);
            size_t lanes = caller.threads < 32 ? caller.threads : 32;
            EXACTLY(counts.commands, 0);
            AT_MOST((double)counts.instructions * lanes / elements, 10);
            AT_LEAST((double)counts.bytes_in_flight / caller.threads, 4 * sizeof(float));
        }
    }
}
