// device_suite [--scale N] CASE...: runs the named cases in one job.
#include <cstring>
#include <map>
#include <string>

#include "suite.cuh"

static int scale = 1;

static std::map<std::string, void (*)()> &cases()
{
    static std::map<std::string, void (*)()> all;
    return all;
}

Case::Case(const char *name, void (*run)()) noexcept
{
    cases()[name] = run;
}

int scaled(int count)
{
    return (count + scale - 1) / scale;
}

int main(int argc, char **argv)
{
    int first = 1;
    if (argc > 2 && strcmp(argv[1], "--scale") == 0) {
        scale = (int)strtol(argv[2], nullptr, 10);
        first = 3;
    }
    CHECK(scale > 0 && first < argc);
    setvbuf(stdout, nullptr, _IOLBF, 0);
    shmem_init();
    int gpus = 0;
    if (cudaGetDeviceCount(&gpus) == cudaSuccess && gpus > 0)
        CHECK_EQUAL(cudaSetDevice(shmem_my_pe() % gpus), cudaSuccess);
    for (int i = first; i < argc; i++) {
        CHECK(cases().count(argv[i]));
        cases()[argv[i]]();
        shmem_barrier_all();
        if (shmem_my_pe() == 0)
            printf("passed: %s\n", argv[i]);
    }
    shmem_finalize();
    return 0;
}
