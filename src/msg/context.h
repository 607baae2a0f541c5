// Contexts keep messages apart: one matches only a receive of the same context. Each team has one,
// the job has one, and so has each agreement on a new team. Any thread may call these.
#pragma once

#include "coll/slot.h"

#define MSG_JOB_CONTEXT UINT64_C(0)
// A team's holds its slot, below its generation (slot.h).
#define MSG_GENERATION_SHIFT 13
// The rest of an agreement's is a hash.
#define MSG_AGREEMENT_CONTEXT (UINT64_C(1) << 63)

_Static_assert(TEAM_SLOTS <= 1 << MSG_GENERATION_SHIFT, "a context has room for any slot");

// Of the team that is in the slot.
static inline uint64_t msg_context_of(int slot)
{
    return slot_generation(slot) << MSG_GENERATION_SHIFT | (uint64_t)slot;
}

// The slot of a team's context, or -1 for any other.
static inline int msg_context_slot(uint64_t context)
{
    bool is_of_team = context != MSG_JOB_CONTEXT && !(context & MSG_AGREEMENT_CONTEXT);
    return is_of_team ? (int)(context % (1 << MSG_GENERATION_SHIFT)) : -1;
}
