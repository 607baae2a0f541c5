// A thread that notices long waits, answers other PEs' inquiries, and prints the hang report.
#pragma once

// The engine runs from before the first of these until after the second.
void watchdog_start(void);
void watchdog_stop(void);

// The program is exiting without finalizing. Ends the job if other PEs turn out to wait for it.
void watchdog_note_exit(void);
