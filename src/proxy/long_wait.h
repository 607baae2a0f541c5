// The list of host threads that have waited for a while, from which a hang report learns what they
// wait for. A waiting thread adds itself (wait.c), and the watchdog's thread (src/diag) reads the
// list. Only the waiter may look at its wait's state, so the watchdog asks it to describe itself.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/pe_list.h"
#include "proxy/wait.h"

// One entry of a hang report: a wait, or another fact about a PE. Records travel between PEs.
struct wait_record {
    int32_t pe;
    uint32_t kind;                   // enum wait_record_kind, of src/diag
    uint64_t waited;                 // in nanoseconds
    struct collective_id collective; // of size 0 for none
    int32_t awaited_exited_pe;       // an exited PE without which the wait cannot end, or -1
    bool awaits_message;             // a send on a stream of that PE's could end it after all
    bool may_send_on_stream;         // of this PE, with no further call
    char call[66];
    char text[360]; // what is awaited
};

// A waiter's entry in the list, which lives on its stack. It sets the first three fields.
struct long_wait {
    const struct wait *wait;
    bool listed;
    uint64_t began; // by clock_now

    uint64_t since; // by awake_now: when it began, or last made progress
    struct long_wait *next;
    pid_t thread;
    bool ends_by_itself; // at a timeout, after which the job goes on
    uint64_t sampled_at;
    uint64_t progress;
    unsigned request_seen; // the watchdog numbers its requests for a description
    unsigned request_answered;
    struct wait_record record;
};

// The waiter calls this between checks of its condition. When the wait is over, it calls
// long_wait_end if the entry has become `listed`.
void long_wait_update(struct long_wait *entry, uint64_t now);
void long_wait_end(struct long_wait *entry);

// How long a wait, of a host thread or of a kernel, lasts before reports take notice of it.
uint64_t long_wait_threshold(void);

// The watchdog's thread calls the rest, and waiters also the first.

// Calls `describe` to write a record's text. It may call wait_depends_on and wait_is_in_collective,
// which fill in other fields of that record.
void wait_record_describe(struct wait_record *record, const struct pe_list *exited,
                          void (*describe)(void *argument, char *text, size_t size),
                          void *argument);

// For how long the oldest listed wait has made no progress, or 0.
uint64_t long_waits_longest(void);
// Whether the thread is in a listed wait, and will not go on unless its condition comes true.
bool long_waits_hold(pid_t thread);
bool wait_has_background_work(void);
// Asks the waiters to describe themselves, and returns the number of records, the oldest wait
// first. `exited` names PEs that are known to have exited with all their operations complete.
size_t long_waits_describe(const struct pe_list *exited, struct wait_record *records, size_t most);
