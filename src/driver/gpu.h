// This PE's GPU: the driver table in use, memory for the library's own state, and the text of the
// latest error. src/gpu opens and closes it in collective calls. It and src/api call the rest on
// any thread but a proxy.
#pragma once

#include "base/compiler.h"
#include "base/status.h"
#include "driver/driver.h"

#define GPU_ERROR_BYTES 448

struct gpu {
    const struct gpu_driver *driver; // NULL while closed
    struct gpu_device device;
};

extern HIDDEN struct gpu gpu;

// Opens the current device through `driver`, or with NULL through libcuda.
bool gpu_open(const struct gpu_driver *driver);
void gpu_close(void);

// The cause of the calling thread's latest failure in this layer.
const char *gpu_error(void);
// Sets it, and returns false. The arguments may include gpu_error().
bool gpu_fail(const char *format, ...) PRINTF_LIKE(1);

// Zeroed device memory, or NULL. gpu_release takes NULL too.
void *gpu_allocate(size_t size);
void gpu_release(void *memory);

// Zeroed pinned memory near the GPU, or NULL. gpu_release_pinned takes NULL too.
void *gpu_allocate_pinned(size_t size);
void gpu_release_pinned(void *memory, size_t size);

// A copy whose failure is the job's, as the call that makes it is then half done.
enum status gpu_must_copy(const char *call, void *dest, const void *source, size_t length);
