// Reads what launchers put in the environment: this process's rank, the job's size, and which job
// it is. join.c and nesting.c call this, on the program's thread. Ferry never changes these
// variables.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Whether a launcher has given this process a rank of PMIx. Variables that Slurm set for another
// process, and that this one has only inherited, do not count.
bool environment_offers_pmix(void);

// Both digests are 0 if no launcher has set its variables.

// A digest of this process's identity: a unique ID with a rank and a size, or else a PMIx job and
// rank.
uint64_t environment_identity(void);
// A digest of every launcher's variables, including those that are not enough for an identity.
uint64_t environment_digest(void);

// Reads the rank and size that go with FERRY_UNIQUE_ID. What is missing or invalid fails the job.
void environment_read_rank(const char *call, int *pe, int *n_pes);

// These fail a job that is smaller than the one that its launcher has started.
// Without them, N ranks would quietly run as N jobs of one.
void environment_require_alone(const char *call);
void environment_require_pmix_size(const char *call, int n_pes);
