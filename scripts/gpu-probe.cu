// For scripts/demo: runs a kernel, and prints nothing, or why it could not.
#include <cstdio>

__global__ void nothing() {}

int main()
{
    nothing<<<1, 1>>>();
    cudaError_t error = cudaGetLastError();
    if (error == cudaSuccess)
        error = cudaDeviceSynchronize();
    if (error != cudaSuccess)
        printf("CUDA says: %s\n", cudaGetErrorString(error));
    return 0;
}
