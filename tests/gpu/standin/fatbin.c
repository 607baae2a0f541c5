// Runs the library's compiled kernel. The program's streams are the executor's, so a launch goes to
// the executor's build of the same source.
#include <dlfcn.h>
#include <string.h>

#include "parts.h"

static ferry_steps_launcher *launcher;

bool fatbin_load(const void *image)
{
    static const unsigned char magic[] = {0x50, 0xed, 0x55, 0xba};
    if (memcmp(image, magic, sizeof(magic)) != 0)
        return false;
    REQUIRE((uintptr_t)image % 8 == 0);
    // Only a program with the executor has streams to launch on.
    void *library = NULL;
    if (!launcher && dlsym(RTLD_DEFAULT, "cudaLaunchKernel"))
        library = dlopen(KERNELS_FOR_CPU, RTLD_NOW);
    if (library)
        launcher = (ferry_steps_launcher *)dlsym(library, FERRY_STEPS_LAUNCHER);
    return true;
}

unsigned fatbin_launch(const struct ferry_batch *batch, unsigned blocks, unsigned threads,
                       struct CUstream_st *stream)
{
    REQUIRE(launcher);
    return launcher(batch, blocks, threads, stream) ? ERROR_INVALID_HANDLE : CUDA_SUCCESS;
}
