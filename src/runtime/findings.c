// How findings are made.
#include "runtime/findings.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "boot/boot.h"
#include "coll/attendance.h"
#include "proxy/survey.h"
#include "runtime/gpu_reports.h"

// The others are a kernel's wait, the rings', wire-up's and what is in flight.
#define MAX_HOST_WAITS (MAX_FINDINGS - 4)
// Roll calls can take a second each.
#define TIME_FOR_ROLL_CALLS SECOND

uint64_t findings_longest_wait(void)
{
    return max_size(max_size(long_waits_longest(), gpu_reports_stall(NULL)),
                    max_size(survey_ring_stall(clock_now()), boot_exchange_age()));
}

static const char *read_about(pid_t thread, const char *topic, char text[32])
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/self/task/%d/%s", (int)thread, topic);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, 31);
    text[length < 0 ? 0 : length] = '\0';
    if (file >= 0)
        close(file);
    return text;
}

// Whether the thread will go on by itself, and so may yet end another's wait.
static bool is_at_work(pid_t thread)
{
    char text[32];
    if (long_waits_include(thread) || strncmp(read_about(thread, "comm", text), "ferry-", 6) == 0)
        return false;
    long system_call = strtol(read_about(thread, "syscall", text), NULL, 10);
    return strncmp(text, "running", 7) == 0 || system_call == SYS_clock_nanosleep ||
           system_call == SYS_nanosleep;
}

static bool some_thread_is_at_work(void)
{
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(threads));)
        found = entry->d_name[0] != '.' && is_at_work((pid_t)strtol(entry->d_name, NULL, 10));
    closedir(threads);
    return found;
}

static struct finding new_finding(enum finding_kind kind)
{
    return (struct finding){.kind = kind, .needs_exited = -1};
}

static bool note_wait(struct finding *finding, uint64_t waited, const char *awaited)
{
    *finding = new_finding(FINDING_WAIT);
    finding->waited = waited;
    snprintf(finding->text, sizeof(finding->text), "%s", awaited);
    return waited > 0;
}

static size_t gather_waits(const struct pe_list *exited, struct finding *findings)
{
    size_t count = long_waits_describe(exited, findings, MAX_HOST_WAITS);
    enum finding_kind kind =
        count && some_thread_is_at_work() ? FINDING_WAIT_BESIDE_WORK : FINDING_WAIT;
    for (size_t i = 0; i < count; i++)
        findings[i].kind = kind;

    findings[count] = new_finding(FINDING_WAIT);
    findings[count].waited = gpu_reports_stall(&findings[count]);
    count += findings[count].waited > 0;

    count += note_wait(&findings[count], survey_ring_stall(clock_now()),
                       "kernels' commands to complete");
    count += note_wait(&findings[count], boot_exchange_age(),
                       "the other PEs to join in setting up symmetric memory");
    return count;
}

size_t findings_gather(bool is_exiting, const struct pe_list *exited,
                       struct finding findings[MAX_FINDINGS])
{
    struct pe_list targets = {0};
    uint64_t in_flight = survey_in_flight(&targets);

    size_t count = is_exiting ? 0 : gather_waits(exited, findings);
    if (count == 0)
        findings[count++] =
            new_finding(is_exiting && !in_flight ? FINDING_EXITED : FINDING_NO_WAIT);
    if (in_flight) {
        char pes[PE_LIST_TEXT_BYTES];
        findings[count] = new_finding(FINDING_IN_FLIGHT);
        snprintf(findings[count].text, sizeof(findings[count].text),
                 "%llu operation%s in flight to %s", (unsigned long long)in_flight,
                 in_flight == 1 ? "" : "s", pe_list_text(&targets, pes));
        count++;
    }
    for (size_t i = 0; i < count; i++)
        findings[i].pe = job.pe;
    return count;
}

size_t findings_gather_in_start(const char *call, struct finding findings[MAX_FINDINGS])
{
    if (note_wait(findings, boot_exchange_age(), "the other PEs to start up"))
        snprintf(findings->call, sizeof(findings->call), "%s", call);
    else
        *findings = new_finding(FINDING_STARTING);
    findings->pe = job.pe;
    return 1;
}

struct roll {
    struct meeting_place place;
    bool *present;
};

static void describe_roll(void *argument, char *text, size_t size)
{
    const struct roll *roll = argument;
    attendance_call_roll(roll->place, roll->present, text, size);
}

static bool is_at(const struct finding *finding, const struct meeting_place *place)
{
    return memcmp(&finding->place, place, sizeof(*place)) == 0;
}

static void call_roll(struct finding *first, struct finding *end, const struct pe_list *exited)
{
    struct roll roll = {first->place, must_allocate((size_t)job.n_pes, sizeof(bool))};
    for (const struct finding *each = first; each < end; each++)
        roll.present[each->pe] |= is_at(each, &roll.place);
    finding_describe(first, exited, describe_roll, &roll);
    for (struct finding *each = first; each < end; each++) {
        if (!is_at(each, &roll.place))
            continue;
        memmove(each->text, first->text, sizeof(each->text));
        each->place.size = 0;
    }
    free(roll.present);
}

void findings_call_rolls(struct finding *findings, size_t count, const struct pe_list *exited)
{
    uint64_t deadline = clock_now() + TIME_FOR_ROLL_CALLS;
    for (size_t i = 0; i < count && clock_now() < deadline; i++)
        if (findings[i].place.size)
            call_roll(&findings[i], findings + count, exited);
}
