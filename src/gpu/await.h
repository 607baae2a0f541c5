// The host's waits for the GPU. CUDA's own can neither time out nor be interrupted, so this makes
// them obey the calling thread's limits. The rest of src/gpu calls it, on the program's threads.
#pragma once

#include <stdint.h>

// The calling thread's timeout as kernels take it: rounded up, and 0 for none or for many weeks.
uint32_t gpu_timeout_ms(void);

// Returns `block(argument)`, which waits in CUDA for what `awaited` names. If the thread reaches
// its limits meanwhile, the job fails. That ends the kernels' waits, and so in turn this one.
int gpu_await(const char *call, const char *awaited, int (*block)(void *argument), void *argument);

// The same for all of the device's kernels.
void gpu_await_kernels(const char *call);
