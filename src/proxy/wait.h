// How host threads wait: they run the engine for a while, and then sleep on the PE's doorbell.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "proxy/doorbell.h"

struct wait {
    const char *call;
    enum wake_reason reason;
    // Called again and again, with no lock held. It may post with engine_try_*, but must not wait.
    bool (*is_over)(void *argument);
    // Says what is awaited, for the report of a long wait: "PE 3 to reach the barrier".
    void (*describe)(void *argument, char *text, size_t size);
    void *argument;
};

void wait_until_over(const struct wait *wait);

// One turn of the engine, for calls that poll without waiting.
void wait_poll_once(void);
