// device_suite [--scale N] CASE...: runs the named cases, or "all", in one job.
#include <cstring>
#include <map>
#include <string>

#include "suite.cuh"

static int scale = 1;

struct Entry {
    void (*run)();
    bool among_all;
};

static std::map<std::string, Entry> &cases()
{
    static std::map<std::string, Entry> all;
    return all;
}

Case::Case(const char *name, void (*run)(), bool among_all) noexcept
{
    cases()[name] = {run, among_all};
}

int scaled(int count)
{
    return (count + scale - 1) / scale;
}

static void run(const std::string &name)
{
    CHECK(cases().count(name));
    cases()[name].run();
    shmem_barrier_all();
    if (shmem_my_pe() == 0)
        printf("passed: %s\n", name.c_str());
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
        if (strcmp(argv[i], "all") != 0)
            run(argv[i]);
        else
            for (const auto &[name, entry] : cases())
                if (entry.among_all)
                    run(name);
    }
    shmem_finalize();
    return 0;
}
