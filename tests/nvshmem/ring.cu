// The program that the checks of NVSHMEM_HOME build.
#include <nvshmem.h>

extern "C" __global__ void pass_on(int *word)
{
    nvshmem_int_p(word, nvshmem_my_pe() + 40, (nvshmem_my_pe() + 1) % nvshmem_n_pes());
}

int main()
{
    int devices = 0, received = 0;
    nvshmem_init();
    printf("%s has started\n", NVSHMEM_VENDOR_STRING);
    if (cudaGetDeviceCount(&devices) == cudaSuccess && devices > 0) {
        int *word = (int *)nvshmem_malloc(sizeof(int));
        pass_on<<<1, 1>>>(word);
        nvshmemx_barrier_all_on_stream(nullptr);
        cudaMemcpy(&received, word, sizeof(int), cudaMemcpyDefault);
        printf("received %d\n", received);
    }
    nvshmem_finalize();
}
