// Teams: their members, how those lie across nodes, and the state of their collectives. For
// src/api, src/gpu and the collectives, on the program's threads. One thread at a time is in a
// team's collective. The task that runs kernels' barriers (device.c) uses only `device_barrier`.
#pragma once

#include <assert.h>

#include "base/settings.h"
#include "coll/arguments.h"
#include "coll/backlog.h"
#include "coll/group.h"
#include "coll/slot.h"
#include "ferry/constants.h"
#include "ferry/device_state.h"

#define TABLE_WORDS_PER_PE 6

struct team {
    int size;
    int rank;
    int *pes;         // by rank: the number in the world. In any order.
    int *ranks_by_pe; // all ranks, in the rising order of their PEs
    int slot;
    uint64_t serial; // tells it from the teams that had its slot before; 0 for the predefined ones
    int num_contexts;

    atomic_bool enters_slowly; // under FERRY_CHECK, or while the backlog has work
    struct backlog backlog;
    struct arrivals arrivals;
    struct group all;
    // Whether it spans several nodes and has several members on one. Only then are the next two
    // groups open.
    bool hierarchical;
    struct group node;             // the members on this node
    struct group leaders;          // the first member on each node; only they use it
    struct barrier device_barrier; // for kernels' barriers

    int *node_of;    // by rank: the rank of its leader among the leaders
    int *node_first; // by node, and one more: where its members begin in the next two lists
    int *ranks_by_node;
    int *pes_by_node;
    int *leader_pes;

    int widest_node; // the most members that any node has

    size_t *table; // for any collective's use: TABLE_WORDS_PER_PE for each member and one more
};

// By slot; NULL where this PE has no team.
extern HIDDEN struct team *_Atomic teams[ALL_SLOTS];

static inline struct team *team_in_slot(int slot)
{
    // Pairs with the store in team_open.
    return atomic_load_explicit(&teams[slot], memory_order_acquire);
}

static inline int team_world_pe(const struct team *team, int rank)
{
    assert(rank >= 0 && rank < team->size);
    return team->pes[rank];
}

static inline char *team_staging(const struct team *team)
{
    return workspace_get(group_scratch_bytes(&team->all))->staging;
}

// The rank of a PE of the world, or -1.
int team_rank_of(const struct team *team, int pe);

// Local. The members have claimed `slot`. They are the ranks start, start + stride, ... of `from`,
// or with NULL those PEs of the world, and this PE is one of them.
struct team *team_open(int slot, const int *from, int start, int stride, int size);
// Local, because every message to a PE is awaited by the collective that it belongs to.
void team_close(struct team *team);
// At the end of the job: closes them all, and frees their memory.
void team_close_all(void);

// Says who takes part in the team's FERRY_OP_SYNC, as for barrier_plan. It comes before the first.
void team_plan_device_barrier(struct team *team, struct members node, struct members leaders);

// Sets a function, or NULL for none, that is called after each team is opened and before it is
// freed. The teams of active sets are left out.
void team_watch(void (*watcher)(int slot));

// A created team's handle holds its slot and its serial number, so one that has outlived its team
// is recognised. Kernels take the same handles.
static inline shmem_team_t team_handle(const struct team *team)
{
    if (!team)
        return SHMEM_TEAM_INVALID;
    uintptr_t slot = (uintptr_t)team->slot;
    uintptr_t bits = team->serial ? team->serial << FERRY_TEAM_SERIAL_SHIFT | slot << 1 : slot + 1;
    return (shmem_team_t)bits; // NOLINT(performance-no-int-to-ptr)
}

void team_compare_arguments(struct team *team, struct arguments arguments) COLD;

// team_enter, for a collective that has its turn in the backlog.
ALWAYS_INLINE void team_enter_in_turn(struct team *team, const char *call,
                                      struct arguments arguments)
{
    arrivals_enter(&team->arrivals, call);
    if (unlikely(settings.check))
        team_compare_arguments(team, arguments);
}

// Every other collective begins with this, which first waits for those.
ALWAYS_INLINE void team_enter(struct team *team, const char *call, struct arguments arguments)
{
    // Pairs with the store in backlog.c's publish.
    if (likely(!atomic_load_explicit(&team->enters_slowly, memory_order_acquire))) {
        arrivals_enter(&team->arrivals, call);
        return;
    }
    backlog_drain(call, team);
    team_enter_in_turn(team, call, arguments);
}

// And it ends with this: STATUS_OK, or else why the team is poisoned (group.h).
ALWAYS_INLINE enum status team_status(const struct team *team)
{
    return group_status(&team->all);
}

// Waits for every member, and completes no operation.
void team_sync(const char *call, struct team *team);
// First completes the default context's operations, and what kernels have published.
// The tag is for the team's counter (counter.h), if it has one.
void team_barrier_tagged(const char *call, struct team *team, uint64_t tag);

static inline void team_barrier(const char *call, struct team *team)
{
    team_barrier_tagged(call, team, 0);
}
