// A second socket along each link of the tree, silent until the job ends. A thread sleeps on them,
// so that every PE hears of a death or an error whatever else it is doing.
#pragma once

#include <stdbool.h>

// Starts the thread. With `announce`, a PE that hears of another's error prints it too.
void lifeline_watch(bool announce);
// Adds a line while the thread runs. The lifeline owns the stream.
void lifeline_add(int pe, int stream);
// Collective, after a barrier: from here on a PE may exit. Joins the thread and keeps the lines.
void lifeline_rest(void);
void lifeline_close(void);

// Tells every PE that the job ends. While watching it returns only when all have heard, or two
// seconds have passed, so that no PE mistakes another's exit for the cause. Returns whether
// it was watching.
bool lifeline_end_job(int status, const char *cause);

// Ends the job because a socket to `pe` has failed.
_Noreturn void lifeline_report_loss(int pe);
