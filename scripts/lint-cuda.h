// Comes before each .cu file in scripts/lint, and does in macros what ferrycc's rewriter does.
#pragma once
#pragma clang system_header

#include <cuda_runtime.h>

#undef __global__
#undef __shared__
#define __global__
#define __shared__ thread_local
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __noinline__

void lint_launch(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t stream = nullptr);
