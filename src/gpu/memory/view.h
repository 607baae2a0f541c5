// A view is what src/gpu adds to a segment that kernels use: its access mode, and where the GPU
// sees each PE's copy. The heap and registered buffers create and extend views, on the
// program's threads. Any thread may read one, proxies too.
#pragma once

#include "driver/bar.h"
#include "driver/gpu.h"
#include "gpu/memory/modes.h"
#include "heap/segment.h"

struct gpu_view {
    struct segment *segment;
    const struct gpu_mode *mode;
    char **peers; // by PE: where kernels and CUDA copies see that PE's copy, or NULL
    struct bar bar;
    char why_slower[GPU_ERROR_BYTES]; // a failure to map a node peer, until it is reported
};

// Takes ownership of a segment that has just been created.
struct gpu_view *gpu_view_create(struct segment *segment, const struct gpu_mode *mode);
void gpu_view_destroy(struct gpu_view *view);

// NULL for a segment that kernels do not use.
struct gpu_view *gpu_view_of(const struct segment *segment);
// Where kernels and CUDA copies see the location on `pe`, or NULL.
char *gpu_view_address(struct symmetric at, int pe);

// Makes the memory up to `extent`, which exists, reachable in the view's mode. Unless the segment
// is local only, this is collective, and fails on all PEs or on none. If the new part is several
// allocations, as the heap's never is, a failure may leave some of them in the segment.
bool gpu_view_extend(struct gpu_view *view, size_t extent);

// Whether this PE should try to map the device memory of `pe`, which is on its node.
bool gpu_view_may_map(int pe);
// Call this when mapping `pe` has failed, with gpu_error set.
void gpu_view_note_unmapped(struct gpu_view *view, int pe);
// Collective, once the PEs have tried to map one another: whether the view can do without the
// mappings that failed.
bool gpu_view_accept_mappings(struct gpu_view *view);
// Once the view is sure to be used: tells the user of those.
void gpu_view_report_mappings(struct gpu_view *view);
