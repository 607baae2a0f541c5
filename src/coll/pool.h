// The host pool: a few pieces of each PE's control segment, which all its teams share. A long
// collective on private arrays borrows the same piece on every member, so the piece is symmetric.
// Nobody ever waits for one: a team that finds none works in its own mailbox. Any thread may call.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define POOL_PIECES 4
#define POOL_PIECE_BYTES ((size_t)1 << 20)
#define POOL_BYTES (POOL_PIECES * POOL_PIECE_BYTES)

// Lays the pool out at an offset of the control segment, with every piece free.
void pool_start(size_t offset);

// Pieces are named by their bits in a mask, and 0 is none.
size_t pool_offset(unsigned piece);
unsigned pool_free_pieces(void);
// Returns the piece, or 0 if it is in use.
unsigned pool_try_take(unsigned piece);
// No peer may access it any more.
void pool_give_back(unsigned piece);
