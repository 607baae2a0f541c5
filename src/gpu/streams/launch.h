// Launches a batch of steps: orders it after other streams' work, chooses its grid, and splits it
// where one launch will not do. stream.c calls it, on the program's threads.
#pragma once

#include "driver/stream_order.h"
#include "gpu/streams/stream.h"

struct stream_launch {
    struct CUstream_st *stream;
    const char *call;
    struct stream_work work; // of the batch's shared steps together
    bool has_begun;          // during stream_launch: some of the batch has reached the stream
    bool has_failed;         // and the rest will not
    struct ferry_batch batch;
};

// Leaves the batch empty, whatever the result. `can_refuse` says that it is the whole of one call.
enum status stream_launch(struct stream_launch *next, bool can_refuse);

// The handle of the team whose collective or barrier the step is part of, or NULL.
const void *stream_team_of(const struct ferry_step *step);

struct order_key stream_key_of_team(const void *handle);

// Whether there is no CUDA error. Otherwise gpu_error describes it.
bool stream_succeeded(int error);
