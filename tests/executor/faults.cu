// Mistakes that the executor has to report. `reports` has the message for each.
#undef NDEBUG
#include <cassert>
#include <csignal>
#include <sys/mman.h>
#include <unistd.h>

#include <cooperative_groups.h>

#include "cases.cuh"

static __global__ void partial_barrier()
{
    if (threadIdx.x < 10)
        __syncthreads();
}

CASE(fault_partial_barrier)
{
    partial_barrier<<<1, 64>>>();
    FINISH();
}

static __global__ void two_barriers()
{
    if (threadIdx.x < 32) // NOLINT(bugprone-branch-clone)
        __syncthreads();
    else
        __syncthreads();
}

CASE(fault_two_barriers)
{
    two_barriers<<<1, 64>>>();
    FINISH();
}

static __global__ void deadlock()
{
    if (threadIdx.x != 37)
        __syncwarp();
    __syncthreads();
}

CASE(fault_deadlock)
{
    deadlock<<<1, 64>>>();
    FINISH();
}

static __global__ void bad_mask()
{
    __shfl_sync(0xffff, 0, 0);
}

CASE(fault_bad_mask)
{
    bad_mask<<<1, 17>>>();
    FINISH();
}

static __global__ void failed_assert()
{
    if (blockIdx.y == 1 && threadIdx.x == 5)
        printf("about to fail\n");
    assert(blockIdx.y != 1 || threadIdx.x != 5);
}

CASE(fault_failed_assert)
{
    failed_assert<<<dim3(1, 2), 8>>>();
    FINISH();
}

static __global__ void plain_grid_sync()
{
    cooperative_groups::this_grid().sync();
}

CASE(fault_plain_grid_sync)
{
    plain_grid_sync<<<2, 2>>>();
    FINISH();
}

static __global__ void deep_stack()
{
    volatile char large[280 << 10];
    for (size_t i = sizeof(large); i > 0; i--)
        large[i - 1] = 1;
}

CASE(fault_deep_stack)
{
    deep_stack<<<1, 1>>>();
    FINISH();
}

static __global__ void overrun(int *values)
{
    extern __shared__ int dynamic[];
    (values ? values : dynamic)[threadIdx.x] = 1;
}

CASE(fault_global_overrun)
{
    Managed<int> values(4);
    overrun<<<1, 5>>>(values);
    FINISH();
}

CASE(fault_shared_overrun)
{
    overrun<<<1, 5, 16>>>(nullptr);
    FINISH();
}

static __global__ void wait_for_last_block(int *flag)
{
    if (blockIdx.x == gridDim.x - 1)
        atomicExch(flag, 1);
    while (!atomicAdd(flag, 0)) {
    }
}

// It never ends, unless three blocks can be resident.
CASE(fault_too_many_waiting_blocks)
{
    Managed<int> flag;
    wait_for_last_block<<<3, 1>>>(flag);
    FINISH();
}

#ifdef __FERRY_CPU__ // nvcc refuses these as it compiles

static __global__ void launch_another()
{
    partial_barrier<<<1, 1>>>();
}

CASE(fault_nested_launch)
{
    launch_another<<<1, 1>>>();
    FINISH();
}

CASE(fault_kernel_as_function)
{
    partial_barrier();
}

CASE(fault_barrier_on_host)
{
    __syncthreads();
}

#endif

static __global__ void odd_tiles()
{
    cooperative_groups::tiled_partition(cooperative_groups::this_thread_block(), 3);
}

CASE(fault_odd_tiles)
{
    odd_tiles<<<1, 6>>>();
    FINISH();
}

static __global__ void trap()
{
    __trap();
}

CASE(fault_trap)
{
    trap<<<1, 1>>>();
    FINISH();
}

CASE(fault_assert_on_host)
{
    assert(!"true");
}

// The executor takes SIGSEGV to explain overflows, and has to pass other faults on.
CASE(fault_with_own_handler)
{
    signal(SIGSEGV, [](int) { _exit(7); });
    void *closed = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    overrun<<<1, 1>>>(static_cast<int *>(closed));
    FINISH();
}
