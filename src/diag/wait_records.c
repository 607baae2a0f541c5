// Collects a PE's wait records from host threads, kernels, rings and wire-up.
#include "diag/wait_records.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/awake.h"
#include "base/log.h"
#include "boot/boot.h"
#include "diag/activity.h"
#include "diag/in_flight.h"
#include "gpu/kernels/reports.h"

// The other four records are for a kernel's wait, stalled rings, wire-up and operations in flight.
#define MAX_HOST_WAITS (MAX_WAIT_RECORDS - 4)
// No arrivals_query starts after this long, as each can take a second.
#define TIME_FOR_ARRIVALS SECOND

// A kernel times its wait by the GPU's clock, which runs on while the process is suspended. So the
// wait counts for no longer than this thread has been awake since it last saw none.
static uint64_t kernel_wait(struct wait_record *record)
{
    static uint64_t last_reported, last_look, since;
    uint64_t reported = gpu_reports_stall(record);
    uint64_t now = awake_now();
    if (!last_reported || reported < last_reported)
        since = last_look;
    last_reported = reported;
    last_look = now;
    return min_size(reported, now - since + 1);
}

uint64_t wait_records_longest_wait(void)
{
    return max_size(max_size(long_waits_longest(), kernel_wait(NULL)),
                    max_size(in_flight_ring_stall(awake_now()), boot_exchange_age()));
}

static struct wait_record new_record(enum wait_record_kind kind)
{
    return (struct wait_record){.kind = kind, .awaited_exited_pe = -1};
}

static bool note_wait(struct wait_record *record, uint64_t waited, const char *awaited)
{
    *record = new_record(WAIT_RECORD_WAIT);
    record->waited = waited;
    snprintf(record->text, sizeof(record->text), "%s", awaited);
    return waited > 0;
}

static size_t gather_waits(const struct pe_list *exited, struct wait_record *records)
{
    size_t count = long_waits_describe(exited, records, MAX_HOST_WAITS);
    records[count] = new_record(WAIT_RECORD_WAIT);
    records[count].waited = kernel_wait(&records[count]);
    count += records[count].waited > 0;

    count += note_wait(&records[count], in_flight_ring_stall(awake_now()),
                       "kernels' commands to complete");
    count += note_wait(&records[count], boot_exchange_age(),
                       "the other PEs to join in setting up symmetric memory");

    enum wait_record_kind kind =
        activity_is_possible() ? WAIT_RECORD_WAIT_BESIDE_WORK : WAIT_RECORD_WAIT;
    for (size_t i = 0; i < count; i++)
        records[i].kind = kind;
    return count;
}

size_t wait_records_gather(bool is_exiting, const struct pe_list *exited,
                           struct wait_record records[MAX_WAIT_RECORDS])
{
    struct pe_list targets = {0};
    uint64_t in_flight = in_flight_count(&targets);

    size_t count = is_exiting ? 0 : gather_waits(exited, records);
    if (count == 0)
        records[count++] = new_record(is_exiting && !in_flight && !wait_has_background_work()
                                          ? WAIT_RECORD_EXITED
                                          : WAIT_RECORD_NO_WAIT);
    if (in_flight) {
        char pes[PE_LIST_TEXT_BYTES];
        records[count] = new_record(WAIT_RECORD_IN_FLIGHT);
        snprintf(records[count].text, sizeof(records[count].text),
                 "%llu operation%s in flight to %s", (unsigned long long)in_flight,
                 in_flight == 1 ? "" : "s", pe_list_text(&targets, pes));
        count++;
    }
    for (size_t i = 0; i < count; i++)
        records[i].pe = job.pe;
    return count;
}

size_t wait_records_gather_in_finalize(struct wait_record records[MAX_WAIT_RECORDS])
{
    if (wait_has_background_work() || in_flight_count(&(struct pe_list){0}))
        *records = new_record(WAIT_RECORD_NO_WAIT);
    else
        *records = new_record(activity_is_possible() ? WAIT_RECORD_FINALIZING_BESIDE_WORK
                                                     : WAIT_RECORD_FINALIZING);
    records->pe = job.pe;
    return 1;
}

size_t wait_records_gather_in_start(const char *call, struct wait_record records[MAX_WAIT_RECORDS])
{
    if (note_wait(records, boot_exchange_age(), "the other PEs to start up"))
        snprintf(records->call, sizeof(records->call), "%s", call);
    else
        *records = new_record(WAIT_RECORD_STARTING);
    records->pe = job.pe;
    return 1;
}

struct absence_search {
    struct collective_id collective;
    bool *present;
};

static void describe_absent(void *argument, char *text, size_t size)
{
    const struct absence_search *search = argument;
    arrivals_query(search->collective, search->present, text, size);
}

static bool is_in(const struct wait_record *record, const struct collective_id *collective)
{
    return memcmp(&record->collective, collective, sizeof(*collective)) == 0;
}

// Rewrites `first`, and every later record that is in the same collective.
static void name_absent_pes(struct wait_record *first, struct wait_record *end,
                            const struct pe_list *exited)
{
    struct absence_search search = {first->collective,
                                    must_allocate((size_t)job.n_pes, sizeof(bool))};
    for (const struct wait_record *each = first; each < end; each++)
        search.present[each->pe] |= is_in(each, &search.collective);
    wait_record_describe(first, exited, describe_absent, &search);
    for (struct wait_record *each = first; each < end; each++) {
        if (!is_in(each, &search.collective))
            continue;
        memmove(each->text, first->text, sizeof(each->text));
        each->collective.size = 0;
    }
    free(search.present);
}

void wait_records_name_absent_pes(struct wait_record *records, size_t count,
                                  const struct pe_list *exited)
{
    uint64_t deadline = awake_now() + TIME_FOR_ARRIVALS;
    for (size_t i = 0; i < count && awake_now() < deadline; i++)
        if (records[i].collective.size)
            name_absent_pes(&records[i], records + count, exited);
}
