// Runs the README's kernel, which the script `check` cuts out and includes.
#include <shmemg.h>
#include <vector>

__global__ void pass_right(float *inbox, const float *data, size_t count, uint64_t *arrived);

int main()
{
    constexpr size_t count = 1000;
    constexpr size_t bytes = count * sizeof(float);
    shmem_init();
    const int me = shmem_my_pe();
    const int before = (me + shmem_n_pes() - 1) % shmem_n_pes();
    auto *inbox = static_cast<float *>(shmemg_calloc(count, sizeof(float)));
    auto *data = static_cast<float *>(shmemg_malloc(bytes));
    auto *arrived = static_cast<uint64_t *>(shmemg_calloc(1, sizeof(uint64_t)));

    std::vector<float> values(count, static_cast<float>(me + 1));
    cudaMemcpy(data, values.data(), bytes, cudaMemcpyHostToDevice);
    pass_right<<<1, 64>>>(inbox, data, count, arrived);
    cudaMemcpy(values.data(), inbox, bytes, cudaMemcpyDeviceToHost);
    shmem_finalize();
    return values == std::vector<float>(count, static_cast<float>(before + 1)) ? 0 : 1;
}
