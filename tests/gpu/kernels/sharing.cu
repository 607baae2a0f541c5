// gpu_sharing CASE...: checks that the PEs of one node map one another's memory, on GPUs with peer
// access or on the PTX runner.
#include <nvshmem.h>
#include <nvshmemx.h>

#include "../../support/descriptors.h"
#include "sharing.cuh"

// The flag is in the heap, which may be mapped where the window is not.
__global__ void order_with_the_heap(uint64_t *window, uint64_t *flag)
{
    int next = (shmemg_my_pe() + 1) % shmemg_n_pes();
    for (uint64_t round = 1; round <= 9; round++) {
        shmemg_uint64_p(window + round, round, next);
        if (round % 3 == 0) {
            shmemg_barrier_all();
        } else {
            round % 3 == 1 ? shmemg_fence() : shmemg_quiet();
            shmemg_signal_set(flag, round, next);
            shmemg_signal_wait_until(flag, SHMEM_CMP_GE, round);
        }
        EXPECT(window[round], round);
    }
}

__global__ void sum_halves(uint64_t *window, size_t summed)
{
    shmemg_uint64_sum_reduce_tg(SHMEM_TEAM_WORLD, window + summed, window, summed);
}

static void check_sum(uint64_t *window, Sender sender, size_t summed = window_words / 2)
{
    std::vector<uint64_t> words(2 * summed);
    uint64_t pes = (uint64_t)shmem_n_pes();
    for (size_t i = 0; i < summed; i++)
        words[i] = i * (uint64_t)(shmem_my_pe() + 1);
    OK(cudaMemcpy(window, words.data(), sizeof(uint64_t) * words.size(), cudaMemcpyDefault));
    OK(cudaDeviceSynchronize());
    shmem_barrier_all();
    if (sender == Sender::KERNEL)
        sum_halves<<<1, 64>>>(window, summed);
    else if (sender == Sender::STREAM)
        OK(shmemx_uint64_sum_reduce_on_stream(SHMEM_TEAM_WORLD, window + summed, window, summed,
                                              nullptr));
    else
        OK(shmem_uint64_sum_reduce(SHMEM_TEAM_WORLD, window + summed, window, summed));
    OK(cudaMemcpy(words.data(), window, sizeof(uint64_t) * words.size(), cudaMemcpyDefault));
    for (size_t i = 0; i < summed; i++)
        CHECK_EQUAL(words[summed + i], i * pes * (pes + 1) / 2);
    shmem_barrier_all();
}

static void check_each_sender(uint64_t *window, bool is_mapped = true)
{
    for (Sender sender : {Sender::KERNEL, Sender::STREAM, Sender::HOST}) {
        Traffic traffic(window);
        traffic.send(sender, is_mapped);
        traffic.check();
        check_sum(window, sender);
    }
    OK(cudaMemset(window, 0, sizeof(uint64_t) * window_words));
    OK(cudaDeviceSynchronize());
    Buffer<uint64_t> flag(1);
    order_with_the_heap<<<1, 1>>>(window, flag.get());
    OK(cudaDeviceSynchronize());
}

// For a job whose PEs each see only their own GPU.
CASE_WITH(CASE_NOT_IN_ALL, hidden)
{
    int gpus = 0;
    CHECK(cudaGetDeviceCount(&gpus) == cudaSuccess && gpus == 1);
    Buffer<uint64_t> window(window_words);
    check_each_sender(window.get());
}

// With NVSHMEM's names, whose programs register this kind of memory.
static void check_segment(size_t count, CUmemAllocationHandleType handle_type, bool is_mapped)
{
    Segment segment(count, handle_type);
    CHECK(nvshmemx_buffer_register_symmetric(segment.buffer(), segment.buffer_bytes(), 0));
    check_each_sender(segment.around(1, window_words), is_mapped);
    check_each_sender(segment.around(count - 1, window_words), is_mapped);
    OK(nvshmemx_buffer_unregister_symmetric(segment.buffer(), segment.buffer_bytes()));
}

CASE(virtual_memory)
{
    check_segment(3, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, true);
    int descriptors = count_descriptors();
    check_segment(40, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, true);
    shmem_barrier_all();
    // A real driver may open a few of its own, but one for each allocation is a leak.
    CHECK(count_descriptors() < descriptors + 8);
}

// The even PEs take theirs from cudaMalloc.
CASE(mixed_memory)
{
    Segment segment(3, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    uint64_t *plain = nullptr;
    OK(cudaMalloc(&plain, segment.buffer_bytes()));
    uint64_t *buffer = shmem_my_pe() % 2 ? segment.buffer() : plain;
    shmemx_buffer_t handle;
    OK(shmemx_buffer_register_symmetric(buffer, segment.buffer_bytes(), &handle));
    check_each_sender(buffer + (segment.around(2, window_words) - segment.buffer()));
    OK(shmemx_buffer_unregister(handle));
    OK(cudaFree(plain));
}

// It needs GDRCopy, or FERRY_GPU_HEAP=staged.
CASE_WITH(CASE_NOT_IN_ALL, unexportable_memory)
{
    check_segment(3, CU_MEM_HANDLE_TYPE_NONE, shmem_n_pes() == 1);
}

__global__ void expect_mapped(uint64_t *address, int pe, bool is_mapped)
{
    EXPECT(shmemg_ptr(address, pe) != nullptr, is_mapped);
}

// A buffer that is not mapped holds the arrays, and an older one that is mapped holds only the
// source's first batch. It needs what unexportable_memory does.
CASE_WITH(CASE_NOT_IN_ALL, overlapping_buffers)
{
    Segment segment(3, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 2);
    constexpr size_t batch_bytes = 128 * 1024;
    uint64_t *window = segment.buffer();
    int next = (shmem_my_pe() + 1) % shmem_n_pes();
    shmemx_buffer_t front, whole;
    OK(shmemx_buffer_register_symmetric(window, batch_bytes, &front));
    OK(shmemx_buffer_register_symmetric(window, segment.buffer_bytes(), &whole));
    expect_mapped<<<1, 1>>>(window, next, true);
    expect_mapped<<<1, 1>>>(window + batch_bytes / sizeof(uint64_t), next, false);
    check_sum(window, Sender::KERNEL, shmem_n_pes() * (batch_bytes + 1024) / sizeof(uint64_t));
    OK(shmemx_buffer_unregister(whole));
    OK(shmemx_buffer_unregister(front));
}

int main(int argc, char **argv)
{
    cases_choose(argc, argv, 0);
    shmem_init();
    int gpus = 0;
    OK(cudaGetDeviceCount(&gpus));
    OK(cudaSetDevice(shmem_my_pe() % gpus));
    cases_run(nullptr);
    shmem_finalize();
    return 0;
}
