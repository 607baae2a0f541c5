// Strided puts and gets in the engine. Host threads (access.c) and kernels' commands (command.c)
// describe one here, and then hand it to path_post like any other operation.
#pragma once

#include "proxy/path.h"

// Makes a put or a get strided. Its `length` is that of all its blocks together, and `remote` and
// `local` are the first block's places. They may change, as a negative remote step is turned round.
// The result is a plain operation if both sides are packed. It reads no memory, so the caller may
// check the remote range afterwards.
void strided_describe(struct operation *operation, size_t block, ptrdiff_t remote_step,
                      ptrdiff_t local_step);

// Performs the operation with the CPU, which sees its remote side at `mapped`.
void strided_apply(const struct operation *operation, void *mapped);

// For path_post, under the shard's lock, with the same result.
bool strided_post(struct path *path, struct operation *operation);
