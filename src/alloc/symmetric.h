// The collective steps that make a segment reachable: mapping it among node peers, and registering
// it and exchanging its keys. The heaps, src/gpu and src/runtime call them, on the application
// thread that makes the collective call. They communicate through src/boot, so the engine need not
// run.
#pragma once

#include "heap/segment.h"

// Maps the copies of this node's PEs into `segment->mapped`, this PE's own included, unless
// FERRY_DIRECT=0. `descriptor` is this PE's shared memory.
void symmetric_map_peers(struct segment *segment, int descriptor, size_t reserve);
void symmetric_unmap_peers(struct segment *segment, size_t reserve);

// Fills in the dma-buf of a chunk of GPU memory, which symmetric_extend closes.
typedef void dmabuf_exporter(struct net_memory *chunk);

// Registers the segment up to `extent` (unless it is relayed), exchanges the keys, and makes the
// new part usable. If any PE fails, all return false with nothing changed, and `why` says why.
// `export_dmabuf` may be NULL. Peers may use the new part only after a barrier.
bool symmetric_extend(struct segment *segment, size_t extent, dmabuf_exporter *export_dmabuf,
                      struct net_reason *why);

// The same for a local_only segment. Not collective.
bool symmetric_extend_local(struct segment *segment, size_t extent, dmabuf_exporter *export_dmabuf,
                            struct net_reason *why);

// Collective: returns whether every PE succeeded. If not, a PE that did succeed gets the reason of
// one that failed in `why`. In a failed job none succeeds.
bool symmetric_agree(bool succeeded, struct net_reason *why);
