// Whether a thread should spin while it waits. On a core of its own that saves a wake-up. On a
// shared core it keeps the awaited thread from running, and sched_yield would cost milliseconds.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// `now` is clock_now().
bool patience_has_own_core(uint64_t now);

// The thread has spun for as long as it may, in vain: looks at whether its core is shared.
void patience_ran_out(uint64_t now);
