// What each file of gpu_files holds: a kernel that can work only if that file was given the state.
#pragma once

#include <shmemg.h>

#include "../../support/check.h"

// Adds `amount` to the word of the PE to the right.
using Part = void(uint64_t *word, uint64_t amount);

static __global__ void add_to_the_right(uint64_t *word, uint64_t amount)
{
    shmemg_uint64_atomic_add(word, amount, (shmemg_my_pe() + 1) % shmemg_n_pes());
    shmemg_quiet();
}

#define DEFINE_PART(name)                                                                          \
    extern "C" void name(uint64_t *word, uint64_t amount)                                          \
    {                                                                                              \
        add_to_the_right<<<1, 1>>>(word, amount);                                                  \
        CHECK_EQUAL(cudaDeviceSynchronize(), cudaSuccess);                                         \
    }
