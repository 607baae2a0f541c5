// Makes the calls that Ferry makes to other libraries fail, one in each job.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "faults/forked_job.h"

// One way for one call to fail.
struct fault {
    const char *function;
    const void *site; // in the caller
    int error;
    int occurrence; // at that site, from 0
};

// What sweep.c and the PEs that it forks share.
struct plan {
    struct fault faults[1024];
    int count;
    int chosen; // or DRY_RUN
};

// No call fails, and those that could are added to the plan.
#define DRY_RUN (-1)

extern struct plan *plan;

// Makes this process the one whose calls count.
void faults_arm(void);

// Lets calls pass for now: those of the functions in this list of words, or with "*" all.
void faults_spare(const char *functions);

// Whether this call is to fail, in which case errno is one of `errors`, which end with 0.
bool fault_inject(const char *function, const void *site, const int *errors);

#define INJECT_FAULT(function, ...)                                                                \
    fault_inject(function, __builtin_return_address(0), (const int[]){__VA_ARGS__, 0})

// How a job may end when `function` fails. Each has to happen at least once.
struct outcome {
    const char *function;
    int status;
    const char *message; // as forked_job_said takes it
};

// A job to run once for each fault of one of its PEs.
struct scenario {
    struct forked_job job;
    int victim; // the PE whose calls fail
};

// Each sweep defines these, and ends each list with zeros.
extern const struct scenario scenarios[];
extern const struct scenario restarts[]; // of fail_and_start_again, for the argument "restarts"
extern const struct outcome outcomes[];

// Starts the library, uses the heap and the links to every PE, and checks the results.
void start_and_exchange(void);
void exchange_and_finish(void);

// For a job of STORE_PROCESSES, of which `n_pes` take part. With errors that return, it meets the
// fault in start-up or at the end. That has to leave nothing behind, and the next job has to work.
void fail_and_start_again(int n_pes);
