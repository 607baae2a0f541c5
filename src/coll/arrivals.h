// Which members have entered a team's current collective, so that a hang report can name the
// others. Each member counts the collectives that it enters, in its control segment. The thread in
// a collective counts and describes its own wait. The watchdog's thread also uses arrival_check,
// from src/diag/arrivals_query.c.
#pragma once

#include "base/pe_list.h"
#include "coll/barrier.h"
#include "coll/control.h"
#include "proxy/wait.h"

struct arrivals {
    const char *call; // the collective that this PE is in
    struct members members;
    size_t offset; // of the word in which each member counts the collectives that it has entered
    uint64_t entered;
};

// The count has to outlast the team, as a member may destroy it while others are still in its last
// collective.
void arrivals_open(struct arrivals *arrivals, struct members members, size_t offset);

static inline void arrivals_enter(struct arrivals *arrivals, const char *call)
{
    arrivals->call = call;
    atomic_store_explicit((_Atomic uint64_t *)control_own(arrivals->offset), ++arrivals->entered,
                          memory_order_relaxed);
}

// For a wait's `describe`. `awaited` is the PE that this one waits for, or -1 for several. It reads
// only the counts of mapped members. Asking the others is left to the PE that prints the report, as
// otherwise every waiter would connect to all of them.
void arrivals_describe(const struct arrivals *arrivals, int awaited, char *text, size_t size);

// What is known of the members of one collective. All but the first two fields start as zero.
struct arrival_check {
    size_t offset; // as in struct arrivals
    uint64_t entered;
    struct pe_list absent;
    struct pe_list silent; // were asked and did not answer
    int not_asked;
};

// For a `describe`. The first takes a member's count. The second reads it, if the member is mapped.
void arrival_check_note(struct arrival_check *check, int pe, uint64_t count);
void arrival_check_look_up(struct arrival_check *check, int pe);
// Writes what is awaited: "PE 3 to reach this call".
void arrival_check_print(const struct arrival_check *check, char *text, size_t size);
