// Maps host memory that node peers share (base/memory_file.h). The host heap, a pinned GPU heap and
// the control segment lie in it. Their owners call this on the application thread that starts,
// grows or ends them.
#pragma once

#include "base/memory_file.h"

// A mapping of `reserve` bytes starts at a multiple of this, so an aligned offset is an aligned
// address on all PEs. Making the mapping takes as much more address space for a moment.
size_t shared_alignment(size_t reserve);

// Maps `reserve` bytes, which may be more than the memory has grown to. Otherwise the job fails and
// this returns NULL, as it does for the -1 of a shared_create that has failed.
void *shared_map(int descriptor, size_t reserve);
// The same, but what is aligned is the byte at `offset`, which is a whole number of pages.
void *shared_map_aligned_at(int descriptor, size_t reserve, size_t offset);
// Does nothing for NULL.
void shared_unmap(void *base, size_t reserve);
