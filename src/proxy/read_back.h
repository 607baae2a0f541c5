// A NIC acknowledges a write to GPU memory before the GPU has it. In a job whose GPUs need the
// flush, a quiet therefore ends by reading a word from each PE whose GPU it has written to, as a
// PCIe read cannot pass earlier writes. Whoever then learns of the quiet, in whatever way, needs no
// flush.
//
// Paths note their writes (path.h). quiet.c reads back for host threads, and ring.c for kernels.
#pragma once

#include "proxy/shard.h"

#define EVERY_PE (-1)

// Whether any of the channel's paths is due to be read back. It needs no lock.
static inline bool read_back_is_due(int channel)
{
    // Pairs with the release in unlist, which follows the read.
    return atomic_load_explicit(&channel_states[channel].unread_paths, memory_order_acquire) != 0;
}

// Under the shard's lock. Advances the read-back of what was complete at `time` of the shard's
// quiet_clock, to `pe` or EVERY_PE. Returns a PE that has yet to answer, or -1.
int read_back_advance(struct shard *shard, int channel, int pe, uint64_t time);

// The rest is for host threads that hold no lock.

// Reads back what is complete on the channel, and waits for that.
enum status read_back(const char *call, int channel, int pe);
// The same for every channel that may have rings.
enum status read_back_rings(const char *call);
// Whether the path to `pe` is due to be read back.
bool read_back_is_due_to(int channel, int pe);
// Follows the posting of a get into this PE's GPU memory, which its own NIC writes. Returns whether
// that makes a read-back of this PE due.
bool read_back_note_get(int channel);
