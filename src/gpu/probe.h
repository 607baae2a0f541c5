// Finds what this machine's GPUs offer, and which access mode a job would get. ferry-info calls it,
// on its one thread. It needs the settings but no job, and makes no CUDA context.
#pragma once

#include "driver/gpu.h"
#include "gpu/memory/modes.h"

#define GPU_PROBE_MAX 64

struct gpu_mode_result {
    const struct gpu_mode *mode; // for its name and description
    bool chosen;                 // a job tries it first, and falls back if it does not start
    char why_not[GPU_ERROR_BYTES];
};

struct gpu_probe_result {
    int driver_version; // 13000 for 13.0, or 0 with no driver
    int count;
    char why_none[GPU_ERROR_BYTES]; // where `count` is 0; nothing below is then filled in
    struct gpu_device devices[GPU_PROBE_MAX];
    struct cuda_abilities abilities[GPU_PROBE_MAX];

    bool gdrcopy;
    char why_no_gdrcopy[GPU_ERROR_BYTES];

    // For a job that uses all of these GPUs, for one whose PEs each see only their own, and for one
    // across machines like this one. If just one GPU is visible, the second uses all that NVML
    // sees.
    struct gpu_mode_result one_node[GPU_MODES];
    struct gpu_mode_result one_gpu_each[GPU_MODES];
    struct gpu_mode_result several_nodes[GPU_MODES];
};

// `net` describes the transport that a job across machines would use.
void gpu_probe(const struct net_abilities *net, struct gpu_probe_result *found);
