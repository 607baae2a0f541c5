// A hang query: one PE asks all PEs for their wait records. The query spreads along the tree of the
// failure monitor's sockets, and the answers go back the way it came. In a hang many PEs ask at
// once, so only one query is current: the most urgent, and among those the one of the lowest PE.
//
// watchdog.c calls these: the first two as the library starts and stops, and the rest on the
// watchdog's thread. None waits for an answer. Messages arrive on the monitor's thread.
#pragma once

#include "base/clock.h"
#include "diag/wait_records.h"

// How long the asker waits for answers.
#define QUERY_TIME (2500 * MILLISECOND)

// By urgency.
enum query_purpose {
    PURPOSE_FINALIZE, // the asker is in its last finalize: does anybody wait for it elsewhere?
    PURPOSE_EXIT,     // the asker has exited without finalizing: does anybody wait for it?
    PURPOSE_SIGNAL,
    PURPOSE_WARNING,
    PURPOSE_TIMEOUT
};

struct hang_query {
    int32_t asker;
    uint32_t serial;
    uint32_t purpose;
    struct pe_list exited;
};

enum hang_query_state {
    QUERY_OPEN,
    QUERY_ANSWERED,
    QUERY_SUPERSEDED // by another PE's query
};

// `wake` is called, on the monitor's thread or the caller's, when there is a query to take or a
// change of state.
void hang_query_start(void (*wake)(void));
void hang_query_stop(void);

// Returns each query once, this PE's own too, unless another has superseded it.
bool hang_query_take(struct hang_query *query);
void hang_query_answer(const struct hang_query *query, const struct wait_record *records,
                       size_t count);

// Returns false, having asked nothing, if another PE has just asked with as much urgency.
bool hang_query_ask(enum query_purpose purpose, const struct pe_list *exited);
enum hang_query_state hang_query_state(void);
// Ends this PE's query. Returns records for every PE, sorted by PE, for the caller to free.
struct wait_record *hang_query_close(size_t *count);
