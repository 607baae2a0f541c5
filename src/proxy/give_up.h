// When a host thread gives up on a wait: the job has failed, or the thread has reached its
// wait_limits. For wait.c and src/msg, on the waiting thread.
#pragma once

#include "proxy/wait.h"

// What a wait remembers between two looks at its limits. Only `looked_at` has to begin as 0.
struct wait_timer {
    uint64_t looked_at; // by clock_now
    uint64_t progress;  // the wait's, at the latest look
    uint64_t since;     // when that last changed, by clock_now
    uint64_t awake_since;
};

// Returns STATUS_OK if the wait goes on. Otherwise the caller passes the result to give_up.
enum status give_up_check(const struct wait *wait, struct wait_timer *timer, uint64_t now);
// Writes the message, makes the job fail if it has to, and returns the wait's result.
enum status give_up(const struct wait *wait, enum status cause) COLD;
