// All-reductions in which members meet in pairs, once for each level of the tree.
#pragma once

#include "coll/algorithm.h"

// Recursive doubling: partners swap whole partial results as letters.
void reduce_by_doubling(struct group *group, const struct reduction *reduction);

// Rabenseifner's algorithm: partners each take half of what they share, down to a slice for each
// seat, and then go back with the results. Each member moves the array about twice in all.
void reduce_by_halving(struct group *group, const struct reduction *reduction);
