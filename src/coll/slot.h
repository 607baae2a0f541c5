// Slots: the parts of the control segment that teams occupy. A team has the same slot on all its
// members, and teams that share no PE may have the same one.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TEAM_SLOTS 128 // the first ones; the predefined teams count
#define ACTIVE_SET_SLOTS 48
#define ALL_SLOTS (TEAM_SLOTS + ACTIVE_SET_SLOTS)

enum {
    SLOT_WORLD,
    SLOT_SHARED
};

// Of slot ALL_SLOTS, this is the end.
size_t slot_offset(int slot);
size_t slot_size(int slot);

// Bit i says whether slot first + i is free on this PE. At most 64.
uint64_t slots_free(int first, int count);
// Thread-safe. A free slot is zeroed.
bool slot_try_claim(int slot);
// Nothing is on its way to the slot any more. `used` says that it has to be zeroed again.
void slot_release(int slot, bool used);
