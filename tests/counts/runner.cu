// Checks the PTX runner's counts under FERRY_STATS, with kernels whose counts can be read off their
// source.
#include <shmemg.h>

#include "counts.h"

// Ten instructions with its `ret`, in each of two warps.
__global__ void straight()
{
    asm volatile("fence.acq_rel.cta;\n"
                 "fence.acq_rel.gpu; membar.gl;\n"
                 "fence.sc.sys; fence.acq_rel.sys; membar.sys;\n"
                 "{ .reg .b32 r; mov.u32 r, %clock; add.u32 r, r, 1; nanosleep.u32 r; }");
}

// One warp. Its lanes read the host together, and each writes 4 bytes to it and 8 to the peer.
__global__ void move_bytes(volatile int *pinned, volatile long *own, volatile long *peers)
{
    int value = pinned[threadIdx.x];
    pinned[32 + threadIdx.x] = value;
    own[threadIdx.x] = value;
    peers[32 + threadIdx.x] = own[threadIdx.x];
    if (threadIdx.x == 0)
        asm volatile("st.release.gpu.b64 [%0], 0;" ::"l"(own) : "memory");
}

__global__ void find_peer(long *own, long **peers)
{
    *peers = static_cast<long *>(shmemg_ptr(own, 1 - shmemg_my_pe()));
}

// The words are zeros, so each load gives the address of the next.
template <int Chains, int Length> __global__ void chase(const long *words, long *sum)
{
    long values[Chains] = {};
    for (int step = 0; step < Length; step++)
        for (int chain = 0; chain < Chains; chain++)
            values[chain] = words[values[chain] + step * Chains + chain];
    *sum = values[0] + values[Chains - 1] * 3;
}

__global__ void chase_by_branches(const volatile long *words, int length)
{
#pragma unroll 1
    for (int i = 0; i < length && !words[i]; i++)
        continue;
}

__global__ void put_and_xor(long *word)
{
    int peer = 1 - shmemg_my_pe();
    shmemg_long_p(word, 1, peer);
    shmemg_long_p(word + 8, 1, peer);
    shmemg_int64_atomic_xor(word + 16, 1, peer);
    shmemg_quiet();
}

CASE(straight)
{
    Counts counts = count([] {
        for (int i = 0; i < 3; i++)
            straight<<<1, 64>>>();
    });
    EXACTLY(counts.launches, 3);
    EXACTLY(counts.gpu_fences, 12);
    EXACTLY(counts.system_fences, 18);
}

CASE(bytes)
{
    int *pinned = nullptr;
    CHECK_EQUAL(cudaMallocHost(&pinned, 64 * sizeof(int)), cudaSuccess);
    auto *own = static_cast<long *>(shmemg_calloc(64, sizeof(long)));
    long **peers = nullptr;
    CHECK_EQUAL(cudaMallocManaged(&peers, sizeof(*peers)), cudaSuccess);
    count([&] { find_peer<<<1, 1>>>(own, peers); });
    CHECK(*peers != nullptr);
    Counts counts = count([&] { move_bytes<<<1, 32>>>(pinned, own, *peers); });
    EXACTLY(counts.gpu_fences, 1);
    EXACTLY(counts.system_fences, 0);
    EXACTLY(counts.host_reads, 1);
    EXACTLY(counts.host_bytes, 128);
    EXACTLY(counts.peer_bytes, 256);
}

CASE(loads)
{
    auto *words = static_cast<long *>(shmemg_calloc(64, sizeof(long)));
    Counts counts = count([&] { chase<2, 5><<<3, 64>>>(words, words + 63); });
    EXACTLY(counts.load_rounds, 5);
    EXACTLY(counts.blocks, 3);
    EXACTLY(counts.bytes_in_flight, 3 * 64 * 2 * sizeof(long));
    counts = count([&] {
        chase<1, 3><<<2, 32>>>(words, words + 63);
        chase_by_branches<<<1, 32>>>(words, 7);
    });
    EXACTLY(counts.load_rounds, 3 + 7);
    EXACTLY(counts.blocks, 2);
    EXACTLY(counts.bytes_in_flight, 2 * 32 * sizeof(long));
}

// The NIC has no XOR, so that one is an active message. The target then reads and swaps the word.
CASE(commands)
{
    auto *words = static_cast<long *>(shmemg_calloc(64, sizeof(long)));
    Counts counts = count([&] {
        if (shmem_my_pe() == 0)
            put_and_xor<<<1, 1>>>(words);
    });
    if (shmem_my_pe() != 0)
        return;
    EXACTLY(counts.commands, 3 + 1); // and the quiet asks for a read-back
    EXACTLY(counts.read_backs, 1);
    EXACTLY(counts.network_operations, 3);
    EXACTLY(counts.active_messages, 1);
}
