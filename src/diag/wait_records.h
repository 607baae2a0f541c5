// Wait records: what each PE contributes to a hang report, and the report that is printed from all
// of them. watchdog.c calls these, on the watchdog's thread.
#pragma once

#include "proxy/long_wait.h"

#define MAX_WAIT_RECORDS 8 // of one PE

// In the order of a report: the PEs that do not wait are the likely cause.
enum wait_record_kind {
    WAIT_RECORD_SILENT,                 // the PE did not answer the query
    WAIT_RECORD_EXITED,                 // with all its operations complete
    WAIT_RECORD_FINALIZING,             // likewise, and only in answer to PURPOSE_FINALIZE
    WAIT_RECORD_FINALIZING_BESIDE_WORK, // a kernel or another thread may be at work
    WAIT_RECORD_STARTING,               // and not waiting for other PEs
    WAIT_RECORD_NO_WAIT,
    WAIT_RECORD_WAIT,
    WAIT_RECORD_WAIT_BESIDE_WORK, // another thread of the program, or a kernel, may be at work
    WAIT_RECORD_IN_FLIGHT,
    WAIT_RECORD_KINDS
};

// For how long a host thread or a kernel of this PE has waited with no progress, at most.
uint64_t wait_records_longest_wait(void);

// Collects this PE's records, and returns how many there are: at least one. `exited` is as for
// long_waits_describe.
size_t wait_records_gather(bool is_exiting, const struct pe_list *exited,
                           struct wait_record records[MAX_WAIT_RECORDS]);

// The one record of a PE in its last finalize, for others that are.
size_t wait_records_gather_in_finalize(struct wait_record records[MAX_WAIT_RECORDS]);

// The records while `call` starts the library, when nothing but wire-up may be looked at.
size_t wait_records_gather_in_start(const char *call, struct wait_record records[MAX_WAIT_RECORDS]);

// Takes the records of the whole job. For each wait in a collective, finds out which members have
// not entered that, and rewrites the record's text.
void wait_records_name_absent_pes(struct wait_record *records, size_t count,
                                  const struct pe_list *exited);
// The same for one collective: writes which members have not entered it. It asks those that are
// neither mapped nor known to be in it (`present`, by PE), and waits up to a second for them.
void arrivals_query(struct collective_id id, const bool *present, char *text, size_t size);

// Prints the records of the whole job, which are sorted by PE, with one line for all that agree.
void wait_records_print(const struct wait_record *records, size_t count);
