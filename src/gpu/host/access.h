// The host's puts, gets and atomics where the symmetric address or the local buffer may be GPU
// memory. They take the arguments of their counterparts in proxy/access.h, and work on host memory
// too. src/api calls them on the program's threads, and for messages on the progress thread too.
// They may call CUDA, so no task or proxy uses them. After any error of theirs the job has failed.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "proxy/access.h"

// Whether there is memory that the CPU must not touch: true while the GPU heap runs on a real
// driver. A call with a local buffer of the user's comes here if this is set. A call with none
// comes here if its segment is `device`.
extern HIDDEN bool gpu_memory_exists;

// Local, with the GPU open. Call gpu_access_stop even after a failure.
bool gpu_access_start(void);
void gpu_access_stop(void);

// Whether the CPU must not touch this address.
bool gpu_is_device_memory(const void *address);

// The address on `pe` that a CUDA copy to or from `local` should use, or NULL if the transfer
// should go through the engine or the CPU instead.
char *gpu_copy_address(struct symmetric at, int pe, const void *local, size_t length);

enum status gpu_put(const char *call, struct context *context, int pe, struct symmetric to,
                    const void *source, size_t length, unsigned flags);
enum status gpu_get(const char *call, struct context *context, int pe, struct symmetric from,
                    void *dest, size_t length, unsigned flags);
enum status gpu_transfer_strided(const char *call, struct context *context, int pe,
                                 enum request_kind kind, struct symmetric remote, void *local,
                                 struct strided shape);
// `old` may be GPU memory too.
enum status gpu_atomic(const char *call, struct context *context, int pe, struct symmetric at,
                       struct atomic_op op, void *old, unsigned flags);
// `op` is a signal's: a swap stands for a set. With a `length` of 0 it follows nothing.
enum status gpu_put_signal(const char *call, struct context *context, int pe, struct symmetric to,
                           const void *source, size_t length, struct symmetric signal,
                           struct atomic_op op, unsigned flags);

// Reads this PE's aligned word of device memory, of up to 8 bytes, zero-extended. It does not
// run the engine, so a wait's `is_over` may call it. If it cannot, the job fails.
uint64_t gpu_load_word(const char *call, struct symmetric at, size_t width);

// Copies between local buffers of any kind, which do not overlap. Finished on return.
void gpu_copy_local(const char *call, void *dest, const void *source, size_t length);
