// Strided copies between pinned memory and the GPU, as CUDA's two-dimensional copies. The copier
// thread and the program's threads make them.
#pragma once

#include "base/status.h"
#include "base/strided.h"
#include "driver/driver.h"

// Between cuda_enter and cuda_leave: copies the blocks on the stream, and waits for them. They are
// one copy if CUDA takes their shape. Otherwise `queue_block` queues each on that stream.
bool cuda_copy_strided(char *dest, const char *source, struct strided shape, bool to_device,
                       struct CUstream_st *stream,
                       bool (*queue_block)(char *dest, const char *source, size_t length));

// On the program's threads, with libcuda as the driver. Finished on return. A failure is the
// job's.
enum status cuda_must_copy_strided(const char *call, void *dest, const void *source,
                                   struct strided shape, bool to_device);
