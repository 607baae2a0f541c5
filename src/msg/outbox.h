// Everything that src/msg gives to the engine. No call waits: what a link does not take at once
// joins a backlog, which a task of the engine posts later, in order. So a PE that is stopped or
// slow holds up no other's messages. ring.c and piece.c call this. All but outbox_event_count need
// the message lock (progress.h).
#pragma once

#include "proxy/access.h"

// Each lane has a link to a PE and a backlog of its own, so records never queue behind payloads.
enum lane {
    LANE_RECORDS,
    LANE_PAYLOADS,
    LANES
};

// A put or a get on LANE_PAYLOADS, which uses its local buffer for a while. A zeroed one has ended.
struct move {
    _Atomic bool is_under_way;
    struct ticket ticket; // its link is NULL if posting is all that the move needs
    struct move *next;
};

void outboxes_start(void);
// Waits until every operation is complete, or the job has failed.
void outboxes_stop(const char *call);

// A put on LANE_RECORDS, and an atomic add. `flags` are access_flags. The source may be reused on
// return.
void outbox_write(int pe, struct symmetric to, const void *source, size_t length, unsigned flags);
void outbox_add(enum lane lane, int pe, struct symmetric word, uint64_t amount, unsigned flags);

// Starts a move, which uses `move` and `local` until outbox_is_moving returns false. With
// ACCESS_TICKET, a put ends only once it is complete at its target.
void outbox_move(struct move *move, enum request_kind kind, int pe, struct symmetric remote,
                 void *local, size_t length, unsigned flags);

static inline bool outbox_is_moving(const struct move *move)
{
    // Pairs with the release in end_moves.
    return atomic_load_explicit(&move->is_under_way, memory_order_acquire);
}

// Grows when the task ends a move. The doorbell is then signalled for WAKE_FOR_MESSAGES.
uint64_t outbox_event_count(void);
