// When a thread gives up on its waits. The program sets these (shmemx_error.h), and both wire-up's
// waits and the engine's obey them.
#pragma once

struct wait_limits {
    double timeout; // in seconds with no progress, or 0
    int (*is_interrupted)(void *argument);
    void *argument;
};

// The calling thread's.
struct wait_limits *wait_limits(void);
