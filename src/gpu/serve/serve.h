// The three servers that carry out peers' requests on device memory, which the CPU cannot touch. An
// access mode (memory/modes.h) makes one the segment's `serve`, which the engine calls under a
// shard's lock, on a proxy or a waiting host thread. The program's thread starts and stops them.
#pragma once

#include "heap/segment.h"

// Modes `gdrcopy` and `gdrcopy-nic`: serves the request at once, through GDRCopy.
enum net_status bar_serve(struct segment *segment, const struct request *request, void **state);

// Mode `staged`: defers the request to the copier thread, which uses CUDA copies.
bool copier_start(void);
void copier_stop(void);
// In a failed job the copier drops its requests. This waits for the one that it may have begun.
void copier_await_idle(void);
enum net_status copier_serve(struct segment *segment, const struct request *request, void **state);

// Mode `gpudirect`: defers an atomic that the NIC lacks to a task, which builds it from the NIC's
// own operations on a link from this PE to itself.
bool loopback_start(void);
void loopback_stop(void);
enum net_status loopback_serve(struct segment *segment, const struct request *request,
                               void **state);
