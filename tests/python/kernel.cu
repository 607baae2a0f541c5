// A user's own kernel, which test_symmetric.py builds as a library and hands its tensors to.
#include <shmemg.h>

__global__ void greet(long *inbox, int from, int to)
{
    shmemg_long_p(inbox + threadIdx.x, 100L * from + threadIdx.x, to);
    shmemg_quiet();
}

extern "C" int run_greet(long *inbox, int count, int from, int to)
{
    greet<<<1, count>>>(inbox, from, to);
    return cudaDeviceSynchronize();
}
