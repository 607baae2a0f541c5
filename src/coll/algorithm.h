// The algorithms that one collective uses from another, and that src/gpu/host uses for GPU memory.
// They block the program's thread, and every member calls them. The group_* functions run over one
// group, and the team_* functions combine a team's groups. Arguments have been checked, lengths are
// not zero, and a buffer that is private on one member is private on all. The caller asks
// team_status afterwards.
#pragma once

#include "coll/buffer.h"
#include "coll/collective.h"
#include "coll/shape.h"

// Up to this total, a collective with a root or a scattered result is done as one that gives every
// PE everything, in the team's staging memory. That takes fewer steps than first synchronising with
// the receiver.
#define STAGED_BYTES 4096

#define EVERY_MEMBER (-1)

// With `fill_root` false, the root's `dest` is left alone.
void group_broadcast(struct group *group, struct buffer dest, struct buffer source, size_t length,
                     int root, bool fill_root);
void team_broadcast(struct team *team, struct buffer dest, struct buffer source, size_t length,
                    int root, bool fill_root);

// Where the blocks lie in a gathered array.
struct blocks {
    size_t length;         // of each, unless there are offsets
    const size_t *offsets; // by the team's rank, and the end
    bool by_member;        // the array has a block for each member of the group, not of the team
    const char *own; // this PE's block, which lies outside the array, or NULL if it is in place
};

// A member that stands for several has their blocks in place.
void group_allgather(struct group *group, struct buffer array, struct blocks blocks);
void team_allgather(struct team *team, struct buffer array, struct blocks blocks);

// Tells every member this one's length. Returns where each member's block starts, and the end, in
// the team's table, or NULL if the team is poisoned.
const size_t *team_share_lengths(struct team *team, size_t length);

// Blocks this short cost less to forward, or to bundle by node, than to send one by one.
#define SHORT_BLOCK 256

// An all-to-all of private arrays, whose blocks are that short.
void team_alltoall_private(struct team *team, void *dest, const void *source, size_t length);

// Where a receiver of an uneven all-to-all wants a sender's block.
struct block_target {
    size_t offset; // in the segment
    size_t length;
    size_t segment;
};

// One PE's arguments of an uneven all-to-all.
struct uneven {
    char *dest;
    struct splits to_receive;
    const char *source;
    struct splits to_send;
    // NULL if the arrays are host memory. Otherwise it copies from host memory to `dest`.
    void (*copy)(const char *call, void *dest, const void *source, size_t length);
};

// What is left to do of an uneven all-to-all.
struct targets {
    // Where each member wants this one's block, with a length of 0 if nothing is left to send.
    const struct block_target *by_rank;
    int senders; // how many notifications to await
};

// Checks and enters an uneven all-to-all, and may move short blocks at once. The caller puts the
// others, and calls group_notify for each but its own. The job fails unless every target is of the
// size that is to be sent.
enum status team_share_targets(const char *call, struct team *team, const struct uneven *uneven,
                               struct targets *targets);

struct reduction {
    struct buffer dest;
    struct buffer source;
    size_t count;
    struct reducer reducer;
};

void team_allreduce(struct team *team, const struct reduction *reduction);

// A part of a reduction's result, in bytes, and where one member wants it.
struct window {
    size_t offset;
    size_t length;
    char *dest;
    void (*copy)(const char *call, void *dest, const void *source, size_t length);
};

// Reduces `length` bytes of host memory that no other member can read, a piece at a time.
void team_reduce_staged(const char *call, struct team *team, const char *source, size_t length,
                        struct reducer reducer, struct window window);
