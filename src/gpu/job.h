// What the PEs learn of one another's GPUs when the GPU heap starts, and how they agree on whether
// a collective step succeeded. The rest of src/gpu calls it in collective calls, on the program's
// thread.
#pragma once

#include "base/compiler.h"
#include "driver/gpu.h"
#include "driver/sharing.h"

// The values of FERRY_GPU_HEAP.
enum gpu_heap_setting {
    GPU_HEAP_AUTO,
    GPU_HEAP_DEVICE,
    GPU_HEAP_PINNED,
    GPU_HEAP_STAGED
};

struct gpu_job {
    bool has_executor;    // some PE's kernels run on the CPU
    size_t device_memory; // of the smallest GPU
    int mps_peers;        // other PEs that share this GPU under MPS, and so run side by side
    enum gpu_peer_access
        *peer_access; // by PE; none beyond the node, and none at all with FERRY_DIRECT=0
    enum gpu_peer_access weakest;      // of those
    bool has_hidden_peer;              // CUDA does not show this PE the GPU of some node peer
    char why_unknown[GPU_ERROR_BYTES]; // if a link is PEER_ACCESS_UNKNOWN, with a remedy
    char reported[GPU_ERROR_BYTES];    // the latest cause that gpu_view_report_mappings has given
};

extern HIDDEN struct gpu_job gpu_job;

// Collective. Returns whether every PE passed true. If not, gpu_error is that of a PE that
// failed.
bool gpu_agree(bool mine);

// Collective, with the GPU open on every PE: fills in `gpu_job`. Call gpu_job_release even after a
// failure.
bool gpu_job_gather(void);
void gpu_job_release(void);

// Collective: the largest value that a PE passed.
size_t gpu_job_largest(size_t mine);

// After mapping a peer's memory has failed: if a hidden GPU may be the cause, adds that and a
// remedy to gpu_error. Returns false.
bool gpu_job_blame_hidden_gpus(void);
