// A collective on any memory, as the host (src/gpu/streams/collective.c) describes it to the kernel
// (staged.cuh). No installed header has this layout.
//
// Staging lies in the *arena*, a library block of the GPU heap. The arena begins with the *pool*,
// whose few large parts kernels borrow for one call. After that each team has a small part of its
// own, which holds its lists of blocks, and then staging for when the pool has nothing to lend.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define FERRY_POOL_PARTS 4
// The alignment of a slot, which is the staging for one member's data.
#define FERRY_SLOT_GRAIN 16
#define FERRY_LISTED_BLOCKS 4

enum ferry_staged_flag {
    FERRY_STAGED_ROOT_SENDS = 1,     // no other member has a source
    FERRY_STAGED_ROOT_RECEIVES = 2,  // no other member has a dest
    FERRY_STAGED_SOURCE_HAS_ALL = 4, // a block for each member, and not just one
    FERRY_STAGED_DEST_HAS_ALL = 8,
    FERRY_STAGED_REDUCES = 16,
    FERRY_STAGED_SLICED = 32, // each member reduces a slice of the arrays, and sends that on
    FERRY_STAGED_SCALED = 64,
    // Members may differ in those from here on.
    FERRY_STAGED_SOURCE_LISTED = 128,
    FERRY_STAGED_DEST_LISTED = 256,
    FERRY_STAGED_OUTBOX = 512 // some data has to be staged before it is sent
};

struct ferry_span {
    char *data;
    size_t bytes;
};

// In zeroed device memory.
struct ferry_arena {
    char *base;
    uint32_t part_bytes; // of the pool
    uint32_t lent[FERRY_POOL_PARTS];
    const int32_t *zeros; // at least two, and one for each PE
};

// How far a team's current call has come, in device memory.
struct ferry_staged_progress {
    uint64_t taken, finished; // counts of tickets
    uint64_t open_phases;
    uint64_t done;       // the bytes of each block that earlier pieces have moved
    uint64_t largest;    // the bytes of any member's largest block
    char *inbox;         // this member's
    uint32_t slot_bytes; // of the current piece
    uint32_t *borrowed;  // an entry of `lent`, or NULL
};

struct ferry_staged {
    const void *team; // the handle
    uint16_t flags;
    uint8_t width, number, reduction; // as in a ferry_collective, and 0 unless it reduces
    int32_t root;
    // The first block of each array. For one that is listed, only the size of its largest.
    struct ferry_span dest, source;
    double scale;
    struct ferry_arena *arena;
    struct ferry_staged_progress *progress;
    uint32_t own_at, own_bytes; // the team's part of the arena
};

// Some entries of a team's lists: first those of dest, and then those of source, by member.
struct ferry_staged_list {
    const void *team;
    struct ferry_span *entries;
    uint32_t count;
    struct ferry_span blocks[FERRY_LISTED_BLOCKS];
};
