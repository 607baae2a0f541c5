// Maps the node peers' copies of a registered buffer of device memory. Only shared_buffer.c calls
// this, in collective calls on the program's thread.
#pragma once

#include "gpu/memory/view.h"

struct peer_buffer;

// Collective over the node. Enters the PEs that it maps in the view, and notes the failures there.
// PEs may have different kinds of memory, in different numbers of allocations.
struct peer_buffer *peer_buffers_map(struct gpu_view *view, size_t size);
// Local. Takes NULL too.
void peer_buffers_unmap(struct peer_buffer *peers);
