// What this PE keeps for each other one, and the three kinds of work that it does for them.
// Everything here runs under the lock of messages. A function that returns a bool says with it
// whether it got anything done.
#pragma once

#include "msg/transfer.h"

TAILQ_HEAD(held_list, held);

struct peer {
    struct transfer_list queued;  // sends to it, in order
    struct transfer_list posted;  // receives that name it, in order
    struct transfer_list matched; // receives that have more of its payload to ask for
    struct held_list held;        // its messages that no receive has matched, in order
    int landings;                 // that await its answer
};

extern HIDDEN struct peer *peers;
// By PE: whether there may be work for it even if nothing new arrives.
extern HIDDEN bool *peer_is_busy;

// --- send.c

// Announces the message now if it can, and otherwise queues it.
void send_start(struct transfer *send);
bool send_queued(int pe);
// Acts on a pull or a release.
void send_answer(int pe, const struct record *record);

// --- match.c

void match_start(void);
void match_stop(void);
void match_receive(struct transfer *receive);
void match_message(int pe, const struct record *message);
void match_withdraw(struct transfer *receive);
// The first held message that would match, or NULL. `*pe` becomes its sender.
const struct record *match_find(int tag, int *pe);
// Whether a posted receive could match a message of the PE.
bool match_wants(int pe);

// --- pull.c

void pull_start(void);
// The receive has been matched with this message.
void pull_begin(struct transfer *receive, int pe, const struct record *message);
// Takes in the pieces that have landed.
bool pull_collect(void);
bool pull_from(int pe);
