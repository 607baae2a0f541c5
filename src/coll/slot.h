// Team slots: the parts of the control segment that teams occupy. A team has the same slot on all
// its members, and teams that share no PE may have the same one. split.c, active_set.c and
// msg/team_create.c claim slots, and team.c releases them. Several of the program's threads may do
// so at once.
//
// The first slots are the main ones. The many spare slots cost a job that does not use them only
// address space, as they lie where no transport pins them (control.h).
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

enum {
    SLOT_WORLD,
    SLOT_SHARED,
    SLOT_DEVICE_WORLD,
    SLOT_DEVICE_SHARED,
    SLOT_RAIL, // NVSHMEMX_TEAM_SAME_MYPE_NODE, which only NVSHMEM's start opens
    PREDEFINED_SLOTS
};

#define CREATED_SLOTS 4096 // for the teams that a program makes
#define FIRST_SPARE_SLOT (PREDEFINED_SLOTS + 32)
#define TEAM_SLOTS (PREDEFINED_SLOTS + CREATED_SLOTS) // active sets have the rest
#define ACTIVE_SET_SLOTS 48
#define ALL_SLOTS (TEAM_SLOTS + ACTIVE_SET_SLOTS)

// From here on, a team takes a slot for each so many members, in a row. That bounds kernels' tables
// in a large job.
#define FIRST_NARROW_SLOT (PREDEFINED_SLOTS + 128)
#define NARROW_SLOT_MEMBERS 64

// The bytes of the main slots, which follow CONTROL_RESERVED_BYTES.
size_t slots_main_bytes(void);
// Says where in the control segment the spare slots are, and decides how many this PE has: fewer
// under a low `ulimit -v` or `ulimit -f`.
void slots_start(size_t spare_offset);
size_t slots_spare_bytes(void);

// A slot's offset in the control segment.
size_t slot_offset(int slot);
size_t slot_size(int slot);
// In a table with an entry for each member of each team: where those of a slot up to TEAM_SLOTS
// begin.
size_t slot_first_member(int slot);

// Of a claimed slot: a number above 0 that is the same on the team's members, and greater than that
// of any team that had the slot before on one of them.
uint64_t slot_generation(int slot);

// Frees what a team of `size` members has claimed, in which the caller has zeroed what it used. No
// write to it may still be in flight.
void slot_release(int slot, int size);

// A search looks at one window of consecutive slots at a time.
#define WINDOW_WORDS 2

struct slot_mask {
    uint64_t words[WINDOW_WORDS]; // a bit for each slot of the window that would do
    uint64_t windows;             // a bit for each window that has such a slot
};

// PEs that look for a slot together.
struct slot_search {
    int first; // PREDEFINED_SLOTS, or for an active set TEAM_SLOTS
    int count;
    int size;      // of this PE's new team, or 0 if it only takes part
    uint64_t salt; // the same on all of them, and unlike that of searches on other threads
    // Returns the AND of every PE's mask. In a search of one window it is called an even number of
    // times, unless there is a `max_reduce`.
    struct slot_mask (*and_reduce)(void *argument, struct slot_mask mask);
    void *argument;
    // Returns the greatest of every PE's word. It may be NULL if the team needs no generation.
    uint64_t (*max_reduce)(void *argument, uint64_t word);
};

// Claims a zeroed slot that is free on all PEs that need it, or returns -1, on all alike. It is the
// lowest such slot unless other threads search too. It also returns -1 if the job has failed.
int slot_agree(const struct slot_search *search);

// Says why slot_agree has found no slot for a team, in a job that has not failed.
enum status slot_shortage(const char *call) COLD;
