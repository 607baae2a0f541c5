// Divides the PEs of this node into cliques, whose GPUs all map one another's heaps. teams.c
// gathers the mappings when the GPU heap starts. Any of the program's threads may then ask.
#pragma once

#include "coll/barrier.h"

// Collective, with the GPU heap open.
void gpu_cliques_gather(void);
void gpu_cliques_release(void);

// How some PEs of this node divide, this PE among them. Each of them finds the same cliques.
struct cliques {
    struct members own;     // this PE's clique, in the order given
    struct members leaders; // the first PE of each clique
    int lists[];
};

// The caller frees the result.
struct cliques *gpu_cliques_of(struct members node);
