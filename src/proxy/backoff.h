// How a thread spends the start of a wait. On a core of its own it spins, which saves a wake-up. On
// a shared core spinning would keep the awaited thread from running, so it yields, or else sleeps.
//
// Called by waiting host threads (wait.c), by proxies, by a thread that waits for a kernel to
// copy a message, and by ferry-info. Each thread has its own state. `now` is always clock_now().
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Whether this thread may spin: the machine has a CPU for each PE, and the thread has not lately
// found its core shared.
bool backoff_has_own_core(uint64_t now);

// Call this after spinning for the full time without success. It measures whether the core is
// shared.
void backoff_note_spin_timeout(uint64_t now);

// Lets other threads run, unless that has lately taken long. Returns whether it may be tried again.
bool backoff_yield(uint64_t now);

// For a thread that spins. Yields every 20 to 160 microseconds, and at every call while another
// thread runs during the yields. Otherwise a thread that itself yields, as the executor's do, would
// starve without the sharing being noticed.
void backoff_yield_periodically(uint64_t now);
