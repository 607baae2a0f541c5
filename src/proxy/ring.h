// The consumer of a ring of kernels' commands, whose format is in include/ferry/ring.h. A position
// counts slots from the ring's start and never wraps; its slot is position & mask. Three positions
// follow the producers: freed <= complete <= head.
//
// shard_progress consumes and retires, under the shard's lock, on a proxy or on a host thread that
// runs the engine. ring_set.c opens and closes rings while they are on no shard's list.
#pragma once

#include "proxy/shard.h"

// How to tell when the command at a position is complete.
struct completion {
    const struct net_link *link; // NULL if it was complete at once
    uint64_t sequence;           // it is complete when link->completed reaches this
    uint32_t span;  // how many positions this covers: a long command's, or several puts'
    bool has_reply; // the kernel has to read the reply before the position is freed
};

// A command in a path's backlog. Each position has room for one, which bounds the backlogs.
struct backlog_entry {
    struct operation operation;
    struct backlog_entry *next;
};

struct ring {
    struct shard *shard;
    struct ring *next; // of the shard's
    int channel;
    uint32_t log2_slots;
    uint64_t mask;

    struct ferry_ring_status *status;
    struct ferry_slot *slots;
    char *bounce;                          // FERRY_BOUNCE_BYTES for each slot
    struct completion *completions;        // by slot
    struct backlog_entry *backlog_entries; // by slot

    uint64_t freed;    // below this, producers may use the slots again
    uint64_t complete; // below this, every command has taken effect at its target
    uint64_t head;     // the next position to consume

    // For FERRY_OP_READ_BACK. Those that are not complete lie from `first` to `last`.
    struct {
        uint64_t first; // or UINT64_MAX
        uint64_t last;
        uint64_t time; // of the read-back that is under way, or 0
        uint64_t end;  // it covers the commands below this
    } read_back;

    uint64_t published_seen; // status->published, when ring_published_end last read it
    uint64_t drain_to;       // engine_drain_rings waits for `complete` to reach this

    // For the watchdog: the value of `complete` that it last saw, and since when that has not
    // moved.
    uint64_t stalled_at;
    uint64_t stalled_since;
};

// `memory` is zeroed and has ferry_ring_bytes(slots) bytes. `slots` is a power of two.
void ring_open(struct ring *ring, struct shard *shard, int channel, void *memory, uint32_t slots);
void ring_close(struct ring *ring);

// Posts a batch of commands from the head on, and returns whether there were any.
bool ring_consume(struct ring *ring);
// Advances `complete` and `freed`, and publishes them to kernels. Returns whether either moved.
bool ring_retire(struct ring *ring);
// For a halted shard: tells kernels that every position is complete and free, for good.
void ring_abandon(struct ring *ring);
// Posts as many commands of the path's backlog as its link takes now.
void ring_retry_backlog(struct path *path);

// Returns a position above every command that has been published so far.
uint64_t ring_published_end(struct ring *ring);

// Performs the command at the head, or gives it to its path, and fills in its completion. If the
// command is not valid, it makes the job fail and returns false.
bool ring_execute_command(struct ring *ring, const struct ferry_slot *slot);
