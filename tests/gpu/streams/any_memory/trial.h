// One seeded shmemx_collective_on_stream, with its arrays in one allocation between guard bytes.
#pragma once

#include "../harness.h"
#include "model.h"

#define MOST_MEMBERS 16

// The same on every member.
struct plan {
    uint64_t seed;
    int kind, type, op;
    size_t bytes; // of the largest block, or a little fewer
    bool uneven, in_place, symmetric;
};

struct trial {
    struct plan plan;
    shmem_team_t team;
    int rank, size, root;
    uint64_t round; // of data
    char *memory;
    size_t bytes;
    bool dest_is_list, source_is_list;
    shmemx_block_t dest[MOST_MEMBERS], source[MOST_MEMBERS];
    char *loaded; // the host's copy of `memory` before the call
};

// The seeds vary with FERRY_TEST_SEED.
struct plan random_plan(uint64_t number, size_t most_bytes);

// These two may wait for the device. A symmetric plan makes them collective over the job.
struct trial *trial_create(shmem_team_t team, struct plan plan);
void trial_destroy(struct trial *trial);

// Gives the sources new data.
void trial_load(struct trial *trial);
void trial_queue(const struct trial *trial, cudaStream_t on);
// Checks the result, and that nothing else has changed.
void trial_check(const struct trial *trial);

// All of these in turn, on `stream`.
void run_trial(shmem_team_t team, struct plan plan);
