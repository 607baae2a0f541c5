// What the checks of ferrycc build.
#include <cstdio>

#include <shmem.h>

#ifndef FACTOR
#define FACTOR 2 // continued from the line above, which a carriage return must not prevent
#endif

__global__ void scale(int *values)
{
#pragma unroll
    for (int i = 0; i < 1; i++)
        values[threadIdx.x] *= FACTOR;
}

int main(int argc, char **)
{
    int *values = nullptr;
    if (cudaMallocManaged(&values, sizeof(int)) != cudaSuccess)
        return 1;
    *values = 21;
    // clang-format off
    scale<<<1,
            argc>>>(values);
    // clang-format on
    cudaDeviceSynchronize();
    printf("got %d\n", *values);
    int major = 0, minor = 0;
    shmem_info_get_version(&major, &minor);
    cudaFree(values);
    return major != SHMEM_MAJOR_VERSION;
}
