// What this PE keeps for each peer, and the functions of sending, matching and pulling that work on
// it. msg.c and progress.c call them, under the message lock (progress.h).
#pragma once

#include "msg/piece.h"
#include "msg/transfer.h"

// The most pieces that a receiver has asked of one sender and not yet got.
#define MOST_PIECES 256
// Of one PE, a step starts no more copies of a kind once it has made this much.
#define STEP_BYTES LONGEST_HOST_PIECE
// Matched receives of like size are served in order, and the classes take turns, a piece at a time.
// So a message does not wait for a much longer one, and none starves.
#define SIZE_CLASSES 4

struct peer {
    // As the receiver.
    size_t posted;                              // posted receives that name it
    struct transfer_list matched[SIZE_CLASSES]; // receives that have more of its payload to ask for
    size_t n_matched;
    unsigned size_class; // whose turn it is
    unsigned narrowed;   // for how many more pieces the window is narrow
    struct piece_queue gets;
    struct piece_queue pulls; // which it answers in order
    size_t staging_blocks;    // that those hold

    // As the sender.
    struct transfer_list queued; // sends that wait for room or credit, in order
    struct piece_queue owed;     // pieces that it has asked for, and that have yet to start
    struct piece_queue puts;
    size_t unanswered; // its pulls
};

extern HIDDEN struct peer *peers;
// By PE: whether there may be work for it even if nothing new arrives.
extern HIDDEN bool *peer_is_busy;

// --- send.c

// Sends a short message that needs no transfer, unless it would have to wait.
bool send_at_once(const struct msg_buffer *buffer, const struct msg_envelope *envelope);
// Writes the eager message or the offer to the ring if it can, and otherwise queues the send.
void send_start(struct transfer *send);
// Takes a send out of that queue.
void send_dequeue(struct transfer *send);
// Retries the queued sends. Like send_answers and pull_from, it returns whether it did any work.
bool send_queued(int pe);
// These two handle a record from the PE.
void send_take_pull(int pe, const struct record *pull);
void send_take_release(int pe, const struct record *release);
// Puts the pieces that the PE has asked for.
bool send_answers(int pe);
void sends_stop(void);

// --- match.c

void match_start(void);
void match_stop(void);
// Matches the receive if it can, and otherwise queues it.
void match_receive(struct transfer *receive);
// Returns whether a posted receive has taken the message.
bool match_message(int pe, const struct record *message);
// Queues a message that none has, or drops it if its context is closed.
void match_keep(int pe, const struct record *message);
// Takes a posted receive out of its queue.
void match_withdraw(struct transfer *receive);
// The first unexpected message that would match, or NULL. `*pe` becomes its sender.
const struct record *match_find(uint64_t context, int tag, int *pe);
// The sender of some unexpected message, or -1.
int match_any_sender(void);
// As msg_close_context.
void match_close(uint64_t context);
bool match_is_closed(uint64_t context);
// Whether a posted receive could match a message of the PE.
bool match_wants(int pe);

// --- pull.c

// Starts to fetch the payload of the message that the receive has matched. An eager one finishes at
// once.
void pull_begin(struct transfer *receive, int pe, const struct record *message);
// Advances the receives that have matched offers of the PE.
bool pull_from(int pe);
