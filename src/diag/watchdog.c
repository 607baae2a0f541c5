#include "diag/watchdog.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "base/awake.h"
#include "base/failure.h"
#include "base/futex.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/thread.h"
#include "base/trace.h"
#include "boot/boot.h"
#include "diag/hang_query.h"
#include "gpu/streams/messages.h"
#include "socket/deadline.h"

#define SHORTEST_NAP (10 * MILLISECOND)

// A PE that has exited, or is in its last finalize, queries the others this often. It takes the job
// for stuck when, this many times in a row, all others have waited this long.
#define EXIT_INTERVAL (400 * MILLISECOND)
#define STUCK_QUERIES 3
#define STUCK_WAIT SECOND

static pthread_t thread;
static _Atomic uint32_t wakings; // a futex
static _Atomic bool stopping;
static _Atomic bool signalled;
static _Atomic uint64_t exited_at;
static _Atomic uint64_t finalizing_since;
// The call that starts the library, or NULL. Clearing it publishes all that the start has set up.
static const char *_Atomic starting_call;
static struct sigaction displaced_action;

// Only the thread uses these.
static bool warned;
static struct exits {
    struct pe_list pes;
    struct pe_list done_sending; // those of them whose streams will send nothing more
    uint64_t asked_at;
    int stuck_queries;
} exits;

static void wake(void)
{
    wakings++;
    futex_wake(&wakings, 1);
}

// How long a wait may last before it is reported, or 0 for ever.
static uint64_t wait_limit(bool is_starting)
{
    double warning = warned ? 0 : settings.warn_after;
    double seconds = settings.timeout > 0 ? settings.timeout : warning;
    return is_starting ? start_up_limit(seconds) : clock_span(seconds);
}

// Once true, this stays so.
static bool joins_finalize(const struct hang_query *query)
{
    return query->purpose == PURPOSE_FINALIZE && finalizing_since;
}

static bool answer_query(void)
{
    struct hang_query query;
    if (job_has_failed() || !hang_query_take(&query))
        return false;
    struct wait_record records[MAX_WAIT_RECORDS];
    const char *call = starting_call;
    // Asked first, as a send that starts meanwhile then shows in the records.
    bool may_send_on_stream = stream_messages_may_send();
    size_t count = 0;
    if (call)
        count = wait_records_gather_in_start(call, records);
    else if (!joins_finalize(&query))
        count = wait_records_gather(exited_at, &query.exited, records);
    // The finalize may have begun meanwhile, and its own barrier is no abandoned wait.
    if (joins_finalize(&query))
        count = wait_records_gather_in_finalize(records);
    records[0].may_send_on_stream = may_send_on_stream;
    hang_query_answer(&query, records, count);
    warned |= query.purpose == PURPOSE_WARNING;
    return true;
}

struct report {
    struct wait_record *records; // NULL if another PE's query is current instead
    size_t count;
};

// Whether the PE will make no more calls that another could wait for.
static bool has_left(const struct wait_record *record)
{
    return record->kind == WAIT_RECORD_EXITED || record->kind == WAIT_RECORD_FINALIZING ||
           record->kind == WAIT_RECORD_FINALIZING_BESIDE_WORK;
}

// Like the waiters, this goes by the report before: their answers then cover all that was sent.
static void excuse_receives(struct report report)
{
    for (struct wait_record *each = report.records; each < report.records + report.count; each++)
        if (each->awaits_message && !pe_list_contains(&exits.done_sending, each->awaited_exited_pe))
            each->awaited_exited_pe = -1;
}

static void note_exits(struct report report)
{
    exits.pes = exits.done_sending = (struct pe_list){0};
    for (struct wait_record *each = report.records; each < report.records + report.count; each++) {
        if (has_left(each))
            pe_list_add(&exits.pes, each->pe);
        if (has_left(each) && !each->may_send_on_stream)
            pe_list_add(&exits.done_sending, each->pe);
    }
}

static struct report query_all_pes(enum query_purpose purpose)
{
    struct report report = {0};
    if (!hang_query_ask(purpose, &exits.pes))
        return report;
    uint64_t deadline = awake_now() + QUERY_TIME;
    answer_query();
    for (uint64_t nap; (nap = awake_next_sleep(deadline));) {
        uint32_t seen = wakings;
        if (stopping || job_has_failed() || hang_query_state() != QUERY_OPEN)
            break;
        futex_sleep(&wakings, seen, nap);
    }
    bool is_current = !stopping && !job_has_failed() && hang_query_state() != QUERY_SUPERSEDED;
    report.records = hang_query_close(&report.count);
    if (!is_current) {
        free(report.records);
        return (struct report){0};
    }
    excuse_receives(report);
    note_exits(report);
    if (!starting_call)
        wait_records_name_absent_pes(report.records, report.count, &exits.pes);
    return report;
}

static const char *call_of(const struct wait_record *record)
{
    return record->call[0] ? record->call : NULL;
}

static void report_long_wait(uint64_t limit)
{
    struct report report = query_all_pes(settings.timeout > 0 ? PURPOSE_TIMEOUT : PURPOSE_WARNING);
    const struct wait_record *longest = NULL;
    for (size_t i = 0; i < report.count; i++) {
        const struct wait_record *each = &report.records[i];
        if (each->pe == job.pe && each->waited >= (longest ? longest->waited : limit))
            longest = each;
    }
    if (longest) {
        double seconds = (double)longest->waited / (double)SECOND;
        if (report.count > 1)
            wait_records_print(report.records, report.count);
        if (settings.timeout > 0)
            job_fail(STATUS_TIMEOUT, call_of(longest),
                     "waited %.1f s for %s; FERRY_TIMEOUT ends the job", seconds, longest->text);
        else
            log_notice(call_of(longest),
                       "has waited %.0f s for %s; set FERRY_TIMEOUT to end a job that hangs",
                       seconds, longest->text);
    }
    free(report.records);
}

static void report_on_signal(void)
{
    struct report report = query_all_pes(PURPOSE_SIGNAL);
    if (!report.records)
        return;
    wait_records_print(report.records, report.count);
    log_notice(NULL, "a signal asked for this report; the job goes on");
    free(report.records);
}

// Whether no PE can do anything more: each has left or only waits, with nothing in flight.
static bool is_stuck(struct report report)
{
    bool some_wait = false;
    for (size_t i = 0; i < report.count; i++) {
        const struct wait_record *record = &report.records[i];
        bool waits = record->kind == WAIT_RECORD_WAIT && record->waited >= STUCK_WAIT;
        if (!waits && record->kind != WAIT_RECORD_EXITED && record->kind != WAIT_RECORD_FINALIZING)
            return false;
        some_wait |= waits;
    }
    return some_wait;
}

// With no record, all waits are stuck.
static void fail_for_abandoned_wait(bool has_exited, const struct wait_record *abandoned)
{
    const char *remedy = has_exited ? ", and to call shmem_finalize before it exits" : "";
    char pes[PE_LIST_TEXT_BYTES];
    if (abandoned)
        job_fail(STATUS_PEER_LOST, NULL,
                 "PE %d %s while PE %d waits for it in %s; every PE has to make the same "
                 "collective calls%s",
                 abandoned->awaited_exited_pe, has_exited ? "has exited" : "is finalizing",
                 abandoned->pe, abandoned->call, remedy);
    else
        job_fail(STATUS_PEER_LOST, NULL,
                 "%s %s while all other PEs wait; every PE has to make the same collective calls%s",
                 pe_list_text(&exits.pes, pes), has_exited ? "exited" : "began to finalize",
                 remedy);
}

// For a PE that has exited or is finalizing, and has been since the given time. Fails the job if
// another PE's wait depends on such a PE, or if the job is stuck.
static void look_for_abandoned_waits(enum query_purpose purpose, uint64_t since)
{
    if (awake_now() < max_size(since, exits.asked_at) + EXIT_INTERVAL)
        return;
    struct report report = query_all_pes(purpose);
    const struct wait_record *abandoned = NULL;
    for (size_t i = 0; i < report.count && !abandoned; i++)
        if (report.records[i].awaited_exited_pe >= 0)
            abandoned = &report.records[i];
    exits.asked_at = awake_now();
    exits.stuck_queries = is_stuck(report) ? exits.stuck_queries + 1 : 0;

    if (abandoned || exits.stuck_queries == STUCK_QUERIES) {
        wait_records_print(report.records, report.count);
        fail_for_abandoned_wait(purpose == PURPOSE_EXIT, abandoned);
    }
    free(report.records);
}

// Returns how long the thread may sleep.
static uint64_t do_what_is_due(void)
{
    bool is_starting = starting_call;
    if (!is_starting)
        trace_flush(); // so that a PE that is killed loses only its last moments
    if (job_has_failed())
        return AWAKE_TICK;
    if (atomic_exchange(&signalled, false))
        report_on_signal();
    if (exited_at) {
        look_for_abandoned_waits(PURPOSE_EXIT, exited_at);
        return EXIT_INTERVAL / 4;
    }
    if (finalizing_since)
        look_for_abandoned_waits(PURPOSE_FINALIZE, finalizing_since);
    uint64_t limit = wait_limit(is_starting);
    if ((is_starting ? boot_exchange_age() : wait_records_longest_wait()) >= limit && limit)
        report_long_wait(limit);
    return limit ? min_size(max_size(limit / 16, SHORTEST_NAP), AWAKE_TICK) : AWAKE_TICK;
}

static void *watch(void *unused)
{
    for (;;) {
        uint32_t seen = wakings;
        if (stopping)
            return unused;
        if (!answer_query())
            futex_sleep(&wakings, seen, do_what_is_due());
    }
}

static void on_signal(int number)
{
    (void)number;
    int saved_errno = errno;
    signalled = true;
    wake();
    errno = saved_errno;
}

// By the words of FERRY_REPORT_SIGNAL.
static int report_signal(void)
{
    const int signals[] = {0, SIGUSR1, SIGUSR2, SIGUSR1, SIGUSR2};
    return signals[settings.report_signal];
}

void watchdog_start(const char *call)
{
    starting_call = call;
    stopping = signalled = false;
    finalizing_since = 0;
    exits = (struct exits){0};
    hang_query_start(wake);
    thread = thread_start("ferry-watchdog", watch, NULL);
    if (report_signal())
        sigaction(report_signal(),
                  &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART},
                  &displaced_action);
}

void watchdog_note_running(void)
{
    starting_call = NULL;
    wake();
}

void watchdog_stop(void)
{
    if (report_signal())
        sigaction(report_signal(), &displaced_action, NULL);
    stopping = true;
    wake();
    thread_join(thread);
    hang_query_stop();
}

void watchdog_note_finalizing(void)
{
    finalizing_since = awake_now();
}

void watchdog_note_exit(void)
{
    exited_at = awake_now();
    wake();
}
