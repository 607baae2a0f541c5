// Who has entered a team's current collective, for the report of a long wait.
#pragma once

#include "coll/barrier.h"
#include "coll/control.h"

struct attendance {
    const char *call; // the collective that this PE is in
    struct members members;
    size_t offset; // of the word in which each member counts the collectives that it has entered
    uint64_t entered;
};

static inline void attendance_enter(struct attendance *attendance, const char *call)
{
    attendance->call = call;
    atomic_store_explicit((_Atomic uint64_t *)control_own(attendance->offset),
                          ++attendance->entered, memory_order_relaxed);
}

// Names the members that have not entered, or else `awaited`, the PE at which this one stands (-1
// for several). It asks members on other nodes, and gives them a moment to answer.
void attendance_describe(const struct attendance *attendance, int awaited, char *text, size_t size);
