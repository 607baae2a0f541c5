// An access mode is a way for other PEs to reach a segment that kernels use: where its memory lies,
// who moves the data, and who performs the atomics. All PEs use the same mode for a segment, so
// that it has one atomicity domain. heap.c and shared_buffer.c choose the mode in collective calls,
// on the program's thread, and probe.c predicts the choice. docs/gpu-memory.md compares the modes.
#pragma once

#include "driver/cuda_driver.h"
#include "driver/sharing.h"
#include "heap/segment.h"

// Best first.
enum gpu_mode_id {
    MODE_MAPPED,
    MODE_GPUDIRECT,
    MODE_GDRCOPY_NIC,
    MODE_GDRCOPY,
    MODE_PINNED,
    MODE_STAGED,
    GPU_MODES
};

// What one PE knows of its hardware before it tries a mode.
struct gpu_platform {
    const struct cuda_abilities *gpu;
    const struct net_abilities *net;
    enum gpu_peer_access weakest_access; // to any PE of the job
    bool alone;                          // there is no other PE
    const char *why_unknown;             // for PEER_ACCESS_UNKNOWN
};

struct gpu_mode {
    const char *name;
    const char *description;
    // `device`, `relayed`, `domain` and `serve` become the segment's. See heap/segment.h.
    bool device;
    bool relayed;
    bool uses_bar; // the CPU reaches the memory through GDRCopy
    enum atomic_domain domain;
    enum net_status (*serve)(struct segment *segment, const struct request *request, void **state);

    // Whether the machine offers what the mode needs. If not, gpu_error says what it lacks.
    bool (*fits)(const struct gpu_platform *platform);
    // Starts what the mode's segments share, unless it runs already. May be NULL.
    bool (*start)(void);
};

extern HIDDEN const struct gpu_mode gpu_modes[GPU_MODES];

// Whether FERRY_GPU_HEAP lets the heap take the mode. If not, gpu_error says why.
bool gpu_mode_is_allowed(const struct gpu_mode *mode);

// Whether the links that the mode relies on are known, as a mapping alone does not show that
// atomics work through it. Users can mend what this rejects, so in a job it counts as a failure to
// start, which gets a notice, and not as something that the machine lacks.
bool gpu_mode_has_known_links(const struct gpu_mode *mode, const struct gpu_platform *platform);

// Collective: these call `fits` and `start`, and return true if that succeeded on every PE.
bool gpu_mode_fits_job(const struct gpu_mode *mode);
bool gpu_mode_start(const struct gpu_mode *mode);

// Stops what any mode has started, once all their segments are destroyed.
void gpu_modes_stop(void);
