// What this PE keeps for each peer, and the functions of sending, matching and pulling that work on
// it. msg.c and progress.c call them, under the message lock (progress.h).
#pragma once

#include "msg/piece.h"
#include "msg/transfer.h"

// The most pulls that a receiver leaves unanswered by one sender, which answers them in order.
#define MOST_PULLS 4

// The used part of a circular array of MOST_PULLS entries. Both numbers only grow.
struct slots {
    uint64_t first;
    uint64_t end;
};

// A piece that this PE has asked for.
struct pull {
    struct transfer *receive;
    size_t start;
    size_t length;
    unsigned staging; // unless the destination is symmetric
};

// The pull that this PE is answering.
struct answer {
    struct transfer *send; // NULL if there is none
    bool is_last;
    bool is_written; // its RECORD_ANSWER is in the ring
    struct piece put;
    size_t left;         // bytes of the pull that are beyond `put`
    struct symmetric to; // where those go
};

struct peer {
    struct transfer_list queued;  // sends that wait for room or credit, in order
    struct transfer_list matched; // receives that have more of its payload to ask for
    size_t posted;                // posted receives that name it

    bool is_getting;
    struct piece get;   // for the first of `matched`
    struct slots asked; // of `pulls`
    struct pull pulls[MOST_PULLS];

    struct answer answer;
    struct slots owed;                   // of `its_pulls`
    struct record its_pulls[MOST_PULLS]; // behind the one that is being answered
};

extern HIDDEN struct peer *peers;
// By PE: whether there may be work for it even if nothing new arrives.
extern HIDDEN bool *peer_is_busy;

// --- send.c

// Writes the eager message or the offer to the ring if it can, and otherwise queues the send.
void send_start(struct transfer *send);
// Retries the queued sends. Like send_answers and pull_from, it returns whether it did any work.
bool send_queued(int pe);
// These two handle a record from the PE.
void send_take_pull(int pe, const struct record *pull);
void send_take_release(int pe, const struct record *release);
// Puts the pieces that the PE has asked for.
bool send_answers(int pe);

// --- match.c

void match_start(void);
void match_stop(void);
// Each of these two matches its argument if it can, and otherwise queues it.
void match_receive(struct transfer *receive);
void match_message(int pe, const struct record *message);
// Takes a posted receive out of its queue.
void match_withdraw(struct transfer *receive);
// The first unexpected message that would match, or NULL. `*pe` becomes its sender.
const struct record *match_find(int tag, int *pe);
// Whether a posted receive could match a message of the PE.
bool match_wants(int pe);

// --- pull.c

void pull_start(void);
// Starts to fetch the payload of the message that the receive has matched. An eager one finishes at
// once.
void pull_begin(struct transfer *receive, int pe, const struct record *message);
// Handles a RECORD_ANSWER from the PE.
void pull_take_answer(int pe);
// Advances the receives that have matched offers of the PE.
bool pull_from(int pe);
