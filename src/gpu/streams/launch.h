// Launches a batch of steps: orders it after other streams' work, chooses its grid, and splits it
// where one launch will not do. stream.c calls it, on the program's threads.
#pragma once

#include "driver/stream_order.h"
#include "gpu/streams/stream.h"

struct stream_launch {
    struct CUstream_st *stream;
    const char *call;
    struct stream_work work; // of the batch's shared steps together
    struct ferry_batch batch;
};

// Leaves the batch empty. A failure ends the job.
void stream_launch(struct stream_launch *next);

// The handle of the team whose collective or barrier the step is part of, or NULL.
const void *stream_team_of(const struct ferry_step *step);

struct order_key stream_key_of_team(const void *handle);

// Ends the job for a CUDA error. `action` completes "cannot ...".
void stream_require_success(const char *call, const char *action, int error);
