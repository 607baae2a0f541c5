// Between these two calls, a failure of the job halts the engine (engine_halt). engine.c makes them
// on the program's thread, while the proxies run.
#pragma once

void halt_arm(void);
void halt_disarm(void);

// For the first proxy, after engine_halt: does what engine_on_halt describes.
void halt_release_kernels(void);
