// Between these two calls, a failure of the job halts the engine (engine_halt). engine.c makes them
// on the program's thread, while the proxies run.
#pragma once

void halt_arm(void);
void halt_disarm(void);
