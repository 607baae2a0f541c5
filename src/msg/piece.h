// Moves one piece of a payload between a buffer and a PE's symmetric memory, without waiting for
// that PE. send.c and pull.c call it, under the message lock (progress.h).
#pragma once

#include "msg/msg.h"

// Long enough to hide a round trip, and short enough to let other messages by.
#define LONGEST_PIECE ((size_t)2 << 20)
// The same for a piece that a GPU copies to or from mapped memory, which is many times as fast.
#define LONGEST_GPU_PIECE ((size_t)64 << 20)

struct piece {
    enum request_kind kind; // a put or a get; a PE has at most one of each under way
    int pe;
    const struct msg_buffer *buffer;
    size_t offset; // into the buffer
    size_t length;
    struct bounce *bounce; // stands in for a buffer that the engine cannot reach, or is NULL
};

// Marks the buffer as not symmetric if the node peer `pe` could reach it only through the network,
// as with static data. Staging through shared memory is several times as fast.
void piece_prefer_staging(struct msg_buffer *buffer, int pe);

// The length of the next piece between the buffer and `remote` on `pe`, when `left` bytes remain.
size_t piece_length(const struct msg_buffer *buffer, int pe, struct symmetric remote, size_t left);

// The caller has filled in all but `bounce`, which is NULL. A put takes effect before any record
// that is written to the PE after piece_finish has returned true. Unless msg_ring_is_mapped, that
// holds for every record written after this call.
void piece_start(struct piece *piece, struct symmetric remote);
// Returns whether the piece has finished: the buffer may be reused, or has the data.
bool piece_finish(struct piece *piece);

// Frees the bounce buffers, once no piece is moving.
void pieces_stop(void);
