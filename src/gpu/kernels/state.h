// Builds the struct ferry_device_state that kernels read, with the default context's rings and the
// tables that it points to, and keeps it current. The rest of src/gpu calls this on the program's
// threads.
#pragma once

#include "ferry/device_state.h"
#include "gpu/memory/view.h"

#define GPU_MAX_BUFFERS 1024

// Collective, with the heap open, but may fail on some PEs only. Call gpu_state_destroy even after
// a failure.
bool gpu_state_create(void);
void gpu_state_destroy(void);

// Collective. Has the engine poll the rings and the mailbox, and run kernels' barriers. Returns the
// state's address in device memory, for gpu_modules_upload.
const struct ferry_device_state *gpu_state_attach(void);
// Undoes that once all kernels have finished, after completing their commands.
void gpu_state_detach(const char *call);

// Whether a kernel's quiet, or the barrier of a team of one, is only a fence.
bool gpu_state_quiet_is_fence(void);

// Tells kernels that the heap has grown.
void gpu_state_publish_heap_extent(void);

// Tells kernels that a context uses the set of counters that begins here. One thread at a time.
bool gpu_state_use_counters(const struct ferry_ring_counters *first);

// Makes entry `slot` of the kernels' table of registered buffers describe the view's segment.
bool gpu_state_publish_buffer(uint32_t slot, const struct gpu_view *view);
// Empties the entry, if it is published.
void gpu_state_withdraw_buffer(uint32_t slot);
