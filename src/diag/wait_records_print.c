// Prints a hang report, in which the PEs whose records say the same share a line.
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "diag/wait_records.h"

// Beyond this many lines of a kind, records need only the same call to share one.
#define DETAILED_LINES 12
#define MAX_LINES (2 * DETAILED_LINES)
#define PAGE_OFFSET_MASK 0xfff

struct line {
    const struct wait_record *first;
    struct pe_list pes;
    int last_pe;
    uint64_t waited;
};

// A symmetric object lies at another address on each PE, but at the same place in its page.
static bool say_the_same(const char *a, const char *b)
{
    while (*a && *a == *b) {
        if (strncmp(a, "0x", 2) != 0 || strncmp(b, "0x", 2) != 0) {
            a++, b++;
            continue;
        }
        char *a_end, *b_end;
        if ((strtoull(a, &a_end, 16) ^ strtoull(b, &b_end, 16)) & PAGE_OFFSET_MASK)
            return false;
        a = a_end, b = b_end;
    }
    return *a == *b;
}

static enum wait_record_kind kind_shown(const struct wait_record *record)
{
    if (record->kind == WAIT_RECORD_FINALIZING_BESIDE_WORK)
        return WAIT_RECORD_FINALIZING;
    return record->kind == WAIT_RECORD_WAIT_BESIDE_WORK ? WAIT_RECORD_WAIT : record->kind;
}

static bool belongs_on(const struct wait_record *record, const struct line *lines, int index)
{
    const struct wait_record *first = lines[index].first;
    return index == MAX_LINES - 1 ||
           (strcmp(first->call, record->call) == 0 &&
            (index >= DETAILED_LINES || say_the_same(first->text, record->text)));
}

static int group(const struct wait_record *records, size_t count, enum wait_record_kind kind,
                 struct line *lines)
{
    int n_lines = 0;
    for (const struct wait_record *record = records; record < records + count; record++) {
        if (kind_shown(record) != kind)
            continue;
        int index = 0;
        while (index < n_lines && !belongs_on(record, lines, index))
            index++;
        if (index == n_lines)
            lines[n_lines++] = (struct line){.first = record, .last_pe = -1};
        if (lines[index].last_pe != record->pe)
            pe_list_add(&lines[index].pes, record->pe);
        lines[index].last_pe = record->pe;
        lines[index].waited = max_size(lines[index].waited, record->waited);
    }
    return n_lines;
}

static void print_line(const struct line *line, int index)
{
    static const char *const states[] = {
        [WAIT_RECORD_SILENT] = "no answer: stopped, cut off, or behind a PE that is",
        [WAIT_RECORD_EXITED] = "exited without calling shmem_finalize",
        [WAIT_RECORD_FINALIZING] = "in shmem_finalize",
        [WAIT_RECORD_STARTING] = "still starting up, and waiting for no other PE",
        [WAIT_RECORD_NO_WAIT] = "not waiting in the library"};
    char pes[PE_LIST_TEXT_BYTES];
    const struct wait_record *first = line->first;
    const char *who = pe_list_text(&line->pes, pes);
    const char *call = first->call[0] && index < MAX_LINES - 1 ? first->call : NULL;
    bool is_detailed = index < DETAILED_LINES;
    if (kind_shown(first) == WAIT_RECORD_WAIT)
        log_about(who, call, "waiting %.1f s for %s", (double)line->waited / (double)SECOND,
                  is_detailed ? first->text : "various things");
    else if (first->kind == WAIT_RECORD_IN_FLIGHT)
        log_about(who, NULL, "%s", is_detailed ? first->text : "various operations in flight");
    else
        log_about(who, NULL, "%s", states[kind_shown(first)]);
}

void wait_records_print(const struct wait_record *records, size_t count)
{
    for (enum wait_record_kind kind = 0; kind < WAIT_RECORD_KINDS; kind++) {
        struct line lines[MAX_LINES];
        int n_lines = group(records, count, kind, lines);
        for (int i = 0; i < n_lines; i++)
            print_line(&lines[i], i);
    }
}
