// How a thread should pass the start of a wait. On a core of its own, spinning saves a wake-up. On
// a shared core it keeps the awaited thread from running. There it yields, or else sleeps.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// `now` is clock_now().
bool patience_has_own_core(uint64_t now);

// The thread has spun for as long as it may, in vain: looks at whether its core is shared.
void patience_ran_out(uint64_t now);

// Lets other threads run, unless that has lately taken long. Returns whether it may be tried again.
bool patience_yield(uint64_t now);

// For a thread that spins: yields now and then, and every time while another thread takes that up.
// One that yields itself, as the executor's do, would otherwise be kept waiting and go unnoticed.
void patience_offer_core(uint64_t now);
