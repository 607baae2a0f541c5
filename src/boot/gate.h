// A listener that admits only callers who know a key. Each side proves it to the other by hashing
// fresh random numbers, so the key never travels and a wrong number learns nothing.
#pragma once

#include "boot/key.h"
#include "boot/stream.h"

// What a caller says once it is admitted.
struct greeting {
    uint32_t purpose;
    int32_t pe;
    int32_t n_pes;
    struct place place;
};

struct gate;

// Returns NULL, with errno set, if it cannot listen.
struct gate *gate_open(const struct place *place, struct key key);
void gate_close(struct gate *gate);
struct place gate_place(const struct gate *gate);

// Returns the stream of the next caller that proves the key, or -1 at the deadline. Others are
// dropped, and hold up nobody.
int gate_admit(struct gate *gate, struct greeting *greeting, uint64_t deadline);

// Calls a gate, and returns the stream once it has admitted this caller. Fails with EKEYREJECTED
// when what answers does not know the key.
int gate_call(const struct place *place, struct key key, const struct greeting *greeting,
              uint64_t deadline);
