// A group is the PEs that one algorithm runs over: a whole team, its part on a node, or the leaders
// of its nodes. It has a barrier, and a mailbox for eager messages, in the control segment. The
// algorithms of this folder call these functions, on the one thread that is in the team's
// collective.
//
// An algorithm proceeds in rounds. Every member opens every round, with the same arguments, so all
// agree on where its messages lie without communicating. A member reads all that a round brings it
// before it opens the next. The mailbox has two halves, and reuses one only when every member is
// known to have left it. So a fast PE may run ahead, and never overwrites an unread message.
//
// A wait that fails makes the job fail, and that poisons every group: from then on none of these
// functions stores to a peer or signals it, and none waits. So an algorithm needs no test after
// each step. It runs out on stale bytes, which harm only this PE's `dest`, and its caller returns
// group_status. Only code that would take received bytes as a length, an offset or a reason to go
// on has to ask first.
#pragma once

#include <assert.h>

#include "base/failure.h"
#include "coll/arrivals.h"
#include "coll/barrier.h"
#include "coll/buffer.h"
#include "coll/control.h"
#include "coll/counter.h"
#include "coll/workspace.h"

// Up to this many members, each can afford a message to every other, which saves rounds.
#define FEW_MEMBERS 8
#define LINE 64

struct mailbox {
    size_t cells;    // the offset of both halves' cells, a cache line for each message
    size_t overflow; // the same for the data of messages that do not fit into their cells
    size_t cells_per_half;
    size_t bytes_per_half;

    int half;
    size_t cells_used;
    size_t bytes_used;
    size_t most_cells_used; // of any earlier half
    size_t most_bytes_used;

    uint64_t rounds;      // opened so far
    uint64_t half_began;  // the rounds opened before this half's first
    uint64_t left_by_all; // the rounds that every member is known to have finished
};

struct group {
    struct members members;
    // Member i stands for the team's ranks team_ranks[first[i]] up to team_ranks[first[i + 1]].
    // NULL is the identity, for both.
    const int *first;
    const int *team_ranks;
    const struct arrivals *arrivals;

    bool on_one_node;
    bool shares_memory; // on one node, and the members map one another's control segments
    int spins;          // how often it looks for a signal before it waits in the usual way
    struct mailbox mailbox;
    struct counter counter;         // its barrier if it has a few members that share memory
    bool sync_is_over;              // between group_sync_begin and group_sync_end
    uint64_t syncs;                 // how many have ended
    size_t notifications;           // the offset of the word that counts group_notify's signals
    uint64_t notifications_awaited; // so far
    bool put_in_engine;             // the last puts took the engine, so the next signal has to
    bool get_in_engine;             // some gets may not be complete
    int got_from;                   // the member that all of those read, or -1
    struct barrier barrier;
};

// Takes `size` zeroed bytes of the control segment. The caller has set the fields up to
// `arrivals`. `node` and `leaders` divide the members as barrier_plan takes them. `counter` is
// the offset of the team's counter_words, which only one of its groups can have a use for.
void group_open(struct group *group, size_t offset, size_t size, size_t counter,
                struct members node, struct members leaders);
// Zeroes what it has used of those bytes.
void group_close(struct group *group);

// The slow case of group_status.
enum status group_give_up(const struct group *group) COLD;

// STATUS_OK, or else why the group is poisoned, which it then stays. Every collective ends with
// this.
ALWAYS_INLINE enum status group_status(const struct group *group)
{
    return job_has_failed() ? group_give_up(group) : STATUS_OK;
}

// It depends on the team alone, so the workspace stays where it is throughout a collective.
static inline size_t group_scratch_bytes(const struct group *group)
{
    return max_size(LEAST_SCRATCH_BYTES, group->arrivals->members.size * SCRATCH_BYTES_PER_PE);
}

static inline char *group_scratch(const struct group *group)
{
    return workspace_get(group_scratch_bytes(group))->scratch;
}

// Whether the members reach one another's copies of the array by loads and stores.
static inline bool group_maps(const struct group *group, struct buffer array)
{
    return group->shares_memory && !buffer_is_private(array) &&
           array.at.segment->mapped[group->members.pes[group->members.rank == 0]];
}

// These two look up `first` and `team_ranks`, which may be NULL.
static inline int group_first(const struct group *group, int member)
{
    return group->first ? group->first[member] : member;
}

static inline int group_team_rank(const struct group *group, int index)
{
    return group->team_ranks ? group->team_ranks[index] : index;
}

// The member `distance` places after this one, around the ring. |distance| <= size.
static inline int group_neighbour(const struct group *group, int distance)
{
    assert(distance >= -group->members.size && distance <= group->members.size);
    int member = group->members.rank + distance;
    if (member < 0)
        return member + group->members.size;
    return member < group->members.size ? member : member - group->members.size;
}

// The barrier of the group's members. It blocks, and runs the engine meanwhile.
void group_sync(struct group *group);
// The same in two steps, for work that the others need not wait for to fill the time between.
void group_sync_begin(struct group *group);
void group_sync_end(struct group *group);

// For mailbox.c: a group_put, and then a change to that member's word of the control segment.
void group_put_signal(struct group *group, int to, struct symmetric at, const void *data,
                      size_t length, size_t word, struct atomic_op op);
// For mailbox.c: waits until a word of this PE's has reached `value`. `from` is a member, or -1.
// Meanwhile it keeps `length` bytes at `data` in the cache, so that they come with the word.
void group_await_word(const struct group *group, int from, size_t word, uint64_t value,
                      const char *data, size_t length);

// These go around an algorithm that no member leaves before all have entered it. Like a barrier,
// that proves that all have finished the earlier rounds, which saves the mailbox a barrier of its
// own.
static inline uint64_t group_implicit_barrier_begin(const struct group *group)
{
    return group->mailbox.rounds;
}

static inline void group_implicit_barrier_end(struct group *group, uint64_t begun)
{
    if (group->mailbox.left_by_all < begun)
        group->mailbox.left_by_all = begun;
}

// --- Eager messages: short data that goes to the mailbox, whether or not the receiver has arrived.

// For group.c: lays the mailbox out in a range of the control segment, and zeroes what it has used.
void mailbox_open(struct group *group, size_t offset, size_t size);
void mailbox_close(struct mailbox *mailbox);

// Has a larger range of the control segment, the same on all members, stand in for the overflow.
// All are known to have that range free. The result is for mailbox_restore, which follows once this
// member has read all that came there.
struct mailbox mailbox_borrow(struct mailbox *mailbox, size_t offset, size_t size);
void mailbox_restore(struct mailbox *mailbox, const struct mailbox *before);

// A short message shares a cache line with the stamp that announces it. Only stamps are ever stored
// in `stamp`, and each round has a greater one, so cells need no clearing.
struct cell {
    alignas(LINE) char payload[LINE - sizeof(uint64_t)];
    uint64_t stamp;
};

// In a round, each member has the same numbered boxes, and a box receives one message.
struct round {
    struct group *group;
    uint64_t stamp; // the round's number, which a sender stores once its data is in place
    size_t boxes;
    size_t cells;
    size_t payloads; // the offset of the first box's data: in its cell, or in the overflow
    size_t payload_stride;
};

// The longest message of a round with one box. It is a multiple of every element's size.
static inline size_t group_max_eager(const struct group *group)
{
    return group->mailbox.bytes_per_half;
}

// Beyond these lengths, copying out of the mailbox costs more than synchronising first. Eager
// messages pay for longer where they go one way, because their sender then waits for nobody.
#define MAX_EAGER_MAPPED 4096
#define MAX_EAGER_MAPPED_ONE_WAY 8192
#define MAX_EAGER ((size_t)128 << 10)
// The most that a hub sends in all. More would take it longer than the steps that it saves.
#define MOST_THROUGH_HUB ((size_t)32 << 10)

// Whether data of this length is better sent eagerly than moved in bulk, to or from `array`.
static inline bool group_prefers_eager(const struct group *group, struct buffer array,
                                       size_t length)
{
    return length <= group_max_eager(group) &&
           length <= (group_maps(group, array) ? MAX_EAGER_MAPPED : MAX_EAGER);
}

// What a message takes besides its cell.
static inline size_t overflow_bytes(size_t length)
{
    return length <= offsetof(struct cell, stamp) ? 0 : round_up(length, LINE);
}

// Whether a half of the mailbox has room for that many messages of that length.
static inline bool round_fits(const struct group *group, size_t boxes, size_t length)
{
    const struct mailbox *mailbox = &group->mailbox;
    return boxes <= mailbox->cells_per_half && length <= mailbox->bytes_per_half &&
           boxes * overflow_bytes(length) <= mailbox->bytes_per_half;
}

// Opens the next round, for messages of up to `length` bytes. It must fit, and may need a barrier.
struct round round_open(struct group *group, size_t boxes, size_t length);
// Whether the next is sure to need none.
bool round_opens_at_once(const struct group *group);
// The data may be reused on return. The message arrives after the group_puts just before it.
void round_send(const struct round *round, int to, int box, const void *data, size_t length);
// A group_put, and then an empty message in box 0.
void round_put(const struct round *round, int to, struct symmetric at, const void *data,
               size_t length);
// Waits for the message in a box. It is aligned for any type, and stays until the next round or
// group_sync.
const void *round_receive(const struct round *round, int from, int box);
// Whether every box has its message. It does not wait.
bool round_is_complete(const struct round *round);

// In a round with a box for each other member: the one that `to` has for `from`.
static inline int group_box(const struct group *group, int from, int to)
{
    return to - from - 1 + (to < from ? group->members.size : 0);
}

// round_send in two steps, so that the stores to several members travel at once. No wait may come
// between a post and round_wake_all.
void round_post(const struct round *round, int to, int box, const void *data, size_t length);
void round_wake_all(const struct round *round);
// Sends each other member, in its group_box, the data that lies `step` bytes times its rank on.
void round_send_to_all(const struct round *round, const char *data, size_t step, size_t length);

// A notice is a short head, such as a length, that may have the data itself enclosed. It saves a
// round where receivers cannot know how much will come. The group has up to FEW_MEMBERS.
struct notices {
    struct round round;
    size_t head_bytes;
    size_t capacity; // the most that one can enclose
};

// Opens a round for a notice from each member to each other.
struct notices notices_open(struct group *group, size_t head_bytes);
// The same with this much room for each enclosure. The round has to fit.
struct notices notices_open_with(struct group *group, size_t head_bytes, size_t room);
// As round_post.
void notices_post(const struct notices *notices, int to, const void *head, const void *data,
                  size_t length);
// Waits for a member's notice, and returns its head.
const void *notices_receive(const struct notices *notices, int from);
// Then finds what it encloses, if that is `length` bytes.
const void *notices_enclosed(const struct notices *notices, int from, size_t length);

// Whether short data for all, `length` bytes of it, does best to go through member 0 (barrier.h).
static inline bool group_prefers_hub(const struct group *group, size_t length)
{
    size_t others = (size_t)group->members.size - 1;
    return !group->on_one_node && suits_hub(group->members.size) &&
           round_fits(group, others, length) && others * length <= MOST_THROUGH_HUB;
}

// One round, which copies the root's `data` to that of every other.
void group_spread(struct group *group, void *data, size_t length, int root);

// Sends to one member and receives from another, in as many rounds as `longest` takes: the most
// that any member sends. The buffers do not overlap.
void group_shift(struct group *group, int to, const void *out, size_t out_length, int from,
                 void *in, size_t in_length, size_t longest);

// --- Bulk data, straight between the members' buffers. The other side has entered the collective.

// Where this CPU sees a member's copy, or NULL. Ask group_status before a store to it.
void *group_reach(const struct group *group, int member, struct symmetric at);
// The data may be reused on return. A round_send or a group_notify to the same member has to
// follow, or else group_complete.
void group_put(struct group *group, int to, struct symmetric at, const void *data, size_t length);
// The same for elements that lie apart on either side, with `at` the first one's place.
void group_put_strided(struct group *group, int to, struct symmetric at, const void *data,
                       struct strided shape);
// Returns where the data can be read after group_finish_gets: in place if that member is mapped,
// and otherwise in `space`. The length is not zero.
const void *group_get(struct group *group, int from, struct symmetric at, void *space,
                      size_t length);
void group_finish_gets(struct group *group);
// Follows the last read of a member's array, and comes before this PE signals anybody. A member
// that has given up waiting may have changed its array since, and this then poisons the group.
void group_confirm_read(const struct group *group, int from);
// The same for every member's.
void group_confirm_reads(const struct group *group);
// A get and all that follows it, with the data in `to` on return.
void group_copy_from(struct group *group, int from, struct symmetric at, void *to, size_t length);
// Waits until every member's puts are in place.
void group_complete(struct group *group);

// Tells a member that the puts to it are in place. Notifications are only counted, so those of two
// collectives need a barrier between them, explicit or implicit.
void group_notify(struct group *group, int to);
// A group_put, and then that.
void group_put_notify(struct group *group, int to, struct symmetric at, const void *data,
                      size_t length);
void group_await_notifications(struct group *group, int count);
