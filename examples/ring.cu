// Each PE's kernel sends its number to the next PE.
//   ferrycc ring.cu -o ring && ferryrun -n 4 ./ring
#include <shmemg.h>
#include <stdio.h>

__global__ void pass_right(int *inbox)
{
    int me = shmemg_my_pe();
    shmemg_int_p(inbox, me, (me + 1) % shmemg_n_pes());
    shmemg_barrier_all();
}

int main()
{
    shmem_init();
    int me = shmem_my_pe(), pes = shmem_n_pes(), gpus = 0, received = -1;
    if (cudaGetDeviceCount(&gpus) == cudaSuccess && gpus > 0)
        cudaSetDevice(me % gpus);
    int *inbox = (int *)shmemg_malloc(sizeof(int));

    pass_right<<<1, 1>>>(inbox);
    cudaMemcpy(&received, inbox, sizeof(int), cudaMemcpyDeviceToHost);
    printf("PE %d received %d\n", me, received);

    shmemg_free(inbox);
    shmem_finalize();
    return received == (me + pes - 1) % pes ? 0 : 1;
}
