// Makes a registered buffer a symmetric segment that every PE can reach. Only buffers.c calls
// this, under its lock.
#pragma once

#include "gpu/memory/view.h"

struct shared_buffer {
    struct gpu_view *view;
    struct peer_buffer *peers; // NULL for host memory
};

// Collective: takes the best access mode that is compatible with the heap's, or `required` if that
// is not NULL and the heap's mode leaves a choice. Fails on all PEs or on none.
bool shared_buffer_open(struct shared_buffer *buffer, uint32_t id, void *address, size_t size,
                        bool device, const struct gpu_mode *required);
// Local.
void shared_buffer_close(struct shared_buffer *buffer);
