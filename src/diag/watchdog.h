// The watchdog, thread `ferry-watchdog`: it notices long waits, answers other PEs' hang queries,
// and prints the hang report. src/runtime calls these, on the thread that starts or ends the
// library.
#pragma once

// The failure monitor has to be running. At first the watchdog sees only wire-up's exchanges, which
// it reports as waits of `call`.
void watchdog_start(const char *call);
// The rest of the library has started, and runs until after watchdog_stop.
void watchdog_note_running(void);
void watchdog_stop(void);

// The program is exiting without finalizing. Ends the job if other PEs turn out to wait for it.
void watchdog_note_exit(void);
// The same when it enters its last finalize.
void watchdog_note_finalizing(void);
