// Every kernel of the library, which backend.cu and fatbin.cu compile and ../exchange.c queues.
// driver.c finds each by its mangled name, so none may be static. ../exchange.h defines the terms.
// Throughout, `x` is the exchange, and "For a warp" means that all its lanes make the call.
//
// A block waits for another of its grid only if that one has started, so grids need not be
// resident.
#pragma once

#include "await_peers.cuh"
#include "decode_combine.cuh"
#include "decode_dispatch.cuh"
#include "prefill.cuh"
#include "route.cuh"

namespace moe
{

__global__ void find_peers(uint64_t *words, int count)
{
    for (int i = thread(); i < count; i += threads())
        words[i] = (uintptr_t)shmemg_ptr(words, (int)words[i]);
}

__global__ void complete_puts()
{
    shmemg_quiet();
}

} // namespace moe
