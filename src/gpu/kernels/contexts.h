// Contexts created with SHMEM_DEVICE_CTX: their rings, and the table in device memory where kernels
// find them. state.c creates and destroys the table. src/api opens and closes contexts, on the
// program's threads.
#pragma once

#include "coll/team.h"

// Returns the table, or NULL. `of_created` has counters for FERRY_CONTEXT_RINGS sets of rings. Call
// gpu_contexts_destroy even after a failure.
const struct ferry_device_context *
gpu_contexts_create(const struct ferry_device_context *default_context,
                    struct ferry_ring_counters *of_created);
// Once all kernels have finished: completes their commands, and frees the rings.
void gpu_contexts_detach(const char *call);
void gpu_contexts_destroy(void);

// The rest are local and thread-safe, and may be called while there is no table.

// On failure `*ctx` is SHMEM_CTX_INVALID.
enum status gpu_context_open(const char *call, const struct team *team, shmem_ctx_t *ctx);
// These first complete the commands that kernels have published.
void gpu_context_close(const char *call, shmem_ctx_t ctx);
void gpu_contexts_close_for_team(const char *call, const struct team *team);

// SHMEM_TEAM_INVALID for anything but a device context.
shmem_team_t gpu_context_team(shmem_ctx_t ctx);
