// A team's general collectives (general.h), which take their turns in the order of the calls. Those
// in the background run on threads that are made on demand, or on one that waits for them. src/api
// calls this on any of the program's threads, several at once.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

struct collective;
struct team;
struct turn;

// A part of each team, and zero at first. Only backlog.c uses it, under its lock.
struct backlog {
    struct turn *first;
    struct turn *last;
    int in_background; // how many of those
    bool is_running;   // some thread is in one of the team's general collectives
    bool is_ready;     // the team is in the list of those that wait for a thread
    struct team *next_ready;
    uint64_t due; // from when a thread may take it
};

// Runs a collective on this thread, after the team's earlier ones.
enum status backlog_run(const char *call, struct team *team, const struct collective *what);

// Leaves it to the background. It copies the lists.
enum status backlog_start(const char *call, struct team *team, const struct collective *what,
                          uint64_t *request);
// As shmemx_collective_wait and shmemx_collective_test.
enum status backlog_wait(const char *call, uint64_t *request);
enum status backlog_test(const char *call, uint64_t *request);

// Waits until the team's collectives so far have ended. If the thread gives up the job fails, which
// ends them.
void backlog_drain(const char *call, struct team *team) COLD;

// For finalize, before its barrier. Drains every team, ends the threads and forgets all requests.
void backlog_stop(const char *call);
