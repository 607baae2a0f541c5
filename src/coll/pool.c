#include "coll/pool.h"

#include <assert.h>
#include <stdatomic.h>

static size_t start;
static atomic_uint free_pieces;

void pool_start(size_t offset)
{
    start = offset;
    atomic_store_explicit(&free_pieces, (1U << POOL_PIECES) - 1, memory_order_relaxed);
}

size_t pool_offset(unsigned piece)
{
    assert(__builtin_popcount(piece) == 1);
    return start + (size_t)__builtin_ctz(piece) * POOL_PIECE_BYTES;
}

unsigned pool_free_pieces(void)
{
    return atomic_load_explicit(&free_pieces, memory_order_relaxed);
}

unsigned pool_try_take(unsigned piece)
{
    // Pairs with the release in pool_give_back.
    return atomic_fetch_and_explicit(&free_pieces, ~piece, memory_order_acquire) & piece;
}

void pool_give_back(unsigned piece)
{
    // Pairs with the acquire in pool_try_take.
    if (piece)
        atomic_fetch_or_explicit(&free_pieces, piece, memory_order_release);
}
