// Mistakes that the executor has to report. CMakeLists.txt has the message for each.
#undef NDEBUG
#include <cassert>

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
