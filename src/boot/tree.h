// The PEs as a tree of sockets with PE 0 at its root, and the exchanges that run over it.
// rendezvous.c builds it, and boot.c runs the exchanges, on the program's thread. They block.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define TREE_FAN_OUT 8
#define TREE_MAX_NEIGHBOURS (TREE_FAN_OUT + 1)

enum exchange {
    EXCHANGE_GATHER,
    EXCHANGE_STOP // the barrier of finalizing or exiting
};

// Adds a neighbour: the parent, which has to come first, or a child. The tree owns the socket.
void tree_add(int pe, int socket);
void tree_close(void);

// Collective: `all` receives every PE's `size` bytes. PEs that differ in kind or size fail the job.
// If the job has failed, `all` gets copies of `mine`.
void tree_exchange(enum exchange kind, const void *mine, size_t size, void *all);
