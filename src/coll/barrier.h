// The barrier, as a state machine that never waits. PEs arrive up a tree in their node's shared
// memory, the leaders of the nodes run a dissemination, and each leader releases its tree.
#pragma once

#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"
#include "boot/boot.h"

#define BARRIER_RADIX 8
#define MAX_ROUNDS 24
// NOLINTNEXTLINE(misc-redundant-expression): the two are equal today
_Static_assert(JOB_MAX_PES <= 1 << MAX_ROUNDS, "a dissemination must reach every PE");

// An ordered set of PEs.
struct members {
    int size;
    int rank;       // this PE's place, or -1
    const int *pes; // by rank: the number in the world
};

// A barrier's part of the control segment. Each word has one writer, and counts its barriers, so
// none is ever reset.
struct barrier_words {
    alignas(CACHE_LINE) uint64_t round[MAX_ROUNDS];
    uint64_t arrived[BARRIER_RADIX];
    alignas(CACHE_LINE) uint64_t released;
};

struct barrier_step {
    int pe;
    uint16_t word; // its offset in barrier_words
    bool signal;   // signal the word on `pe`, or else wait until `pe` has signalled it here
};

struct barrier {
    size_t offset; // of the words
    uint64_t finished;
    int next;
    int n_steps;
    struct barrier_step steps[2 * (BARRIER_RADIX + MAX_ROUNDS)];
};

// `node` is the members on this node, and `leaders` the first member on each node.
void barrier_plan(struct barrier *barrier, size_t offset, struct members node,
                  struct members leaders);

// Enters the next barrier or goes on with it, as far as it can now. True once all have entered.
bool barrier_advance(struct barrier *barrier);

// The PE at which an unfinished barrier stands.
static inline int barrier_awaited(const struct barrier *barrier)
{
    return barrier->steps[barrier->next].pe;
}
