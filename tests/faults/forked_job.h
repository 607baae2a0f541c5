// Jobs whose PEs are forked from this process, which makes each cost only milliseconds.
#pragma once

#include <stdbool.h>

#define MOST_FORKED_PES 3

struct forked_job {
    const char *environment; // "A=1 B=2"
    int n_pes;               // at most MOST_FORKED_PES
    void (*run)(void);
};

// Returns the status of the PEs. It is -1 if theirs differ, if a signal ends one, or if anything
// but Ferry writes to standard error, as a sanitizer or a failed check does.
int forked_job_run(struct forked_job job);

// What the last job wrote there, and whether a part of it matches a pattern of bash's extglob.
extern char forked_output[];
bool forked_job_said(const char *pattern);

// In a PE, its number.
extern int forked_pe;

// For a PE that may fail before it has connected: the others are then killed, and not waited for.
void forked_job_abandon(void);
