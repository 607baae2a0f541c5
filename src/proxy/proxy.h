// Proxy threads, one to a shard, and how they share the engine with host threads.
#pragma once

#include "proxy/shard.h"

void proxies_start(void);
void proxies_stop(void);

// Makes the proxy take a turn soon. Safe from any thread, with any lock held.
void proxy_call(struct shard *shard);

// A host thread in a burst of operations takes a turn, so that the proxy need not compete with it
// for the lock, which the caller holds.
void proxy_stand_in_for_burst(struct shard *shard);

// A waiting host thread runs the engine once. While it keeps doing so with `park`, the proxies stay
// away. Only with `insist` does it wait for locks. Returns whether anything happened.
bool proxies_stand_in(bool park, bool insist);
// It has stopped doing so, for now.
void proxies_hand_back(bool park);

// A host thread is about to sleep, and the proxies have to poll for it until it wakes.
void proxies_begin_watch(void);
void proxies_end_watch(void);
