// Signals' sets that wait for their data. On some transports a write can overtake a write, so a set
// may leave only once the path's earlier operations are acknowledged. It waits here and later puts
// pass it, so that a stream of puts with signals does not take a round trip each.
//
// Sets leave in the order in which they came, and those of one word also land in that order.
// path.c adds them and shard.c posts them, under the shard's lock.
#pragma once

#include "proxy/path.h"

// Takes a put of one word, to be posted once link->completed reaches `after`. Returns false if
// there is no room.
bool held_sets_add(struct path *path, const struct operation *operation, uint64_t after);

// Posts and sends those whose turn has come.
void held_sets_post(struct path *path);
