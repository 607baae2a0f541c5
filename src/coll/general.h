// The general collective: any kind, on any host memory, as shmemx_collective describes it.
// backlog.c runs it, on whichever thread has the team's turn.
//
// It begins with the opening (opening.c), whose messages lie in the same place whatever the
// arguments are. They carry short data, and the terms, from which every member learns the same:
// whether all agree, whether the arrays are symmetric, and which staging is free. general.c then
// chooses how the long data moves.
#pragma once

#include "coll/combine.h"
#include "coll/normal_form.h"
#include "coll/team.h"

// Values of a place in the terms. Any other holds a segment and an offset.
#define PLACE_NONE 0 // the member has no such array
#define PLACE_PRIVATE UINT64_MAX
#define PLACE_SEGMENT_SHIFT 56

// One member's, or those of several merged.
struct terms {
    // A hash of each block that is sent, less that of each that is expected. All add up to zero.
    uint64_t balance;
    uint64_t longest; // of the blocks
    uint64_t dest_place;
    uint64_t source_place;
    uint32_t least_signature; // which holds the kind, the type, the operator and the root
    uint32_t most_signature;
    uint8_t held_piece;  // of the pool, by all
    uint8_t free_pieces; // or held
    uint8_t has_list;
};

// A collective in progress on one member.
struct general {
    const char *call;
    struct team *team;
    struct collective what;

    // The rest is set by general_begin.
    struct reducer reducer; // if it reduces
    scaler *scale;          // NULL unless it is a scaled sum
    struct terms terms;
    unsigned piece;  // of the pool, which this member holds
    size_t enclosed; // blocks up to this length travel in the opening
    struct notices notices;
    uint64_t begun; // for the opening's implicit barrier
};

// collective_check, for arrays that the CPU has to reach.
enum status general_check(const char *call, const struct team *team,
                          const shmemx_collective_t *what, struct collective *checked);

// Whether general_begin would wait for no member, and general_await_members may follow it.
bool general_can_pause(const struct team *team);
void general_begin(struct general *run);
// Waits until all members have begun. If the thread gives up, any other can go on from here.
enum status general_await_members(struct general *run);
// Does the rest. It fails only if the job has.
enum status general_finish(struct general *run);

// --- Between general.c, opening.c and blocks.c.

void opening_begin(struct general *run);
// Merges all members' terms into the run's, and delivers the enclosed blocks.
enum status opening_finish(struct general *run);

// The block that this member sends to another, and the one that it receives from it. Either may be
// empty.
static inline struct block block_to(const struct collective *what, int member)
{
    bool only_to_root = what->kind == SHMEMX_GATHER || what->kind == SHMEMX_REDUCE;
    return only_to_root && member != what->root ? (struct block){0}
                                                : array_block(&what->source, member);
}

static inline struct block block_from(const struct collective *what, int member)
{
    bool only_from_root = what->kind == SHMEMX_BROADCAST || what->kind == SHMEMX_SCATTER;
    return only_from_root && member != what->root ? (struct block){0}
                                                  : array_block(&what->dest, member);
}

// What a block has of the `most` bytes from `offset` on.
static inline struct block block_part(struct block block, size_t offset, size_t most)
{
    if (offset >= block.length)
        return (struct block){0};
    return (struct block){block.data + offset, min_size(most, block.length - offset)};
}

// The longest part of a scaled sum that block_operand takes.
#define LONGEST_SCALED ((size_t)128 << 10)

// Copies a part of the source, and scales it if the operator asks for that. `to` may be the part.
void block_load(const struct general *run, char *to, struct block part);
// Where the part can be read like that, until the next call.
const char *block_operand(const struct general *run, struct block part);
// Reduces one operand of each of a few members, in the same order as team_allreduce.
void block_reduce(const struct general *run, struct block out, const char *const *operands);
// Sends every block that the opening has not, straight to its member's mailbox.
void blocks_exchange(const struct general *run);
// The most that it could use of the mailbox in a round.
size_t blocks_room(const struct general *run);
// Puts them instead, into a dest that is symmetric.
void blocks_put(const struct general *run, struct symmetric dest);
