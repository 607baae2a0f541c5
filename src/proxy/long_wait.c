#include "proxy/long_wait.h"

#include <assert.h>
#include <pthread.h>
#include <stdio.h>

#include "base/awake.h"
#include "base/futex.h"
#include "base/settings.h"

#define THRESHOLD (100 * MILLISECOND)
#define TIME_TO_DESCRIBE (1500 * MILLISECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct long_wait *waits;
static struct pe_list exited_pes;
static _Atomic unsigned request;  // the latest request's number; changes under the lock
static _Atomic uint32_t progress; // a futex: grows when a waiter has answered, or has left
static _Atomic int background_work;

// The description that this thread is writing.
static _Thread_local struct draft {
    const struct pe_list *exited;
    struct wait_record *record;
} * draft;

uint64_t long_wait_threshold(void)
{
    double limit = settings.timeout > 0 ? settings.timeout : settings.warn_after;
    return limit > 0 ? min_size(THRESHOLD, (uint64_t)(limit * (double)SECOND) / 2 + 1) : THRESHOLD;
}

void wait_count_background_work(int change)
{
    background_work += change;
}

bool wait_has_background_work(void)
{
    return background_work > 0;
}

void wait_depends_on(int pe)
{
    assert(draft);
    if (draft->record->awaited_exited_pe < 0 && pe_list_contains(draft->exited, pe))
        draft->record->awaited_exited_pe = pe;
}

void wait_depends_on_sender(int pe)
{
    wait_depends_on(pe);
    draft->record->awaits_message = true;
}

void wait_is_in_collective(struct collective_id collective)
{
    assert(draft);
    draft->record->collective = collective;
}

void wait_record_describe(struct wait_record *record, const struct pe_list *exited,
                          void (*describe)(void *argument, char *text, size_t size), void *argument)
{
    struct draft own = {exited, record};
    struct draft *outer = draft; // describing may itself have to wait
    draft = &own;
    describe(argument, record->text, sizeof(record->text));
    draft = outer;
}

static void announce_progress(void)
{
    progress++;
    futex_wake(&progress, 1);
}

static struct wait_record blank_record(const struct wait *wait)
{
    struct wait_record record = {.awaited_exited_pe = -1,
                                 .text = "something that it has yet to describe"};
    snprintf(record.call, sizeof(record.call), "%s", wait->call ? wait->call : "");
    return record;
}

static void enlist(struct long_wait *entry)
{
    entry->listed = true;
    entry->since = awake_now() - long_wait_threshold();
    entry->thread = gettid();
    entry->ends_by_itself = entry->wait->can_resume && wait_limits()->timeout > 0;
    entry->sampled_at = entry->progress = 0;
    entry->record = blank_record(entry->wait);
    pthread_mutex_lock(&lock);
    entry->request_seen = entry->request_answered = request;
    entry->next = NULL;
    struct long_wait **end = &waits;
    while (*end)
        end = &(*end)->next;
    *end = entry;
    pthread_mutex_unlock(&lock);
}

static void answer(struct long_wait *entry)
{
    pthread_mutex_lock(&lock);
    bool is_current = entry->request_seen == request;
    struct pe_list exited = exited_pes;
    pthread_mutex_unlock(&lock);
    if (!is_current)
        return;

    struct wait_record record = blank_record(entry->wait);
    wait_record_describe(&record, &exited, entry->wait->describe, entry->wait->argument);
    pthread_mutex_lock(&lock);
    entry->record = record;
    entry->request_answered = entry->request_seen;
    pthread_mutex_unlock(&lock);
    announce_progress();
}

static void look_for_progress(struct long_wait *entry, uint64_t now)
{
    uint64_t made = entry->wait->progress(entry->wait->argument);
    if (entry->sampled_at && made != entry->progress) {
        pthread_mutex_lock(&lock);
        entry->since = awake_now();
        pthread_mutex_unlock(&lock);
    }
    entry->sampled_at = now;
    entry->progress = made;
}

void long_wait_update(struct long_wait *entry, uint64_t now)
{
    if (!entry->listed) {
        if (now - entry->began >= long_wait_threshold())
            enlist(entry);
        return;
    }
    if (entry->wait->progress && now - entry->sampled_at >= long_wait_threshold() / 2)
        look_for_progress(entry, now);
    // The waiter checks its condition once more between seeing a request and answering it. That
    // check sees all that the exited PEs did, so a wait that they have ended is not reported.
    if (entry->request_seen != request)
        entry->request_seen = request;
    else if (entry->request_answered != entry->request_seen)
        answer(entry);
}

void long_wait_end(struct long_wait *entry)
{
    assert(entry->listed);
    pthread_mutex_lock(&lock);
    struct long_wait **place = &waits;
    while (*place != entry)
        place = &(*place)->next;
    *place = entry->next;
    pthread_mutex_unlock(&lock);
    announce_progress();
}

uint64_t long_waits_longest(void)
{
    pthread_mutex_lock(&lock);
    uint64_t now = awake_now();
    uint64_t longest = 0;
    for (const struct long_wait *each = waits; each; each = each->next)
        longest = max_size(longest, now - each->since);
    pthread_mutex_unlock(&lock);
    return longest;
}

bool long_waits_hold(pid_t thread)
{
    pthread_mutex_lock(&lock);
    const struct long_wait *each = waits;
    while (each && (each->thread != thread || each->ends_by_itself))
        each = each->next;
    pthread_mutex_unlock(&lock);
    return each;
}

static bool all_have_answered(void)
{
    for (const struct long_wait *each = waits; each; each = each->next)
        if (each->request_answered != request)
            return false;
    return true;
}

size_t long_waits_describe(const struct pe_list *exited, struct wait_record *records, size_t most)
{
    pthread_mutex_lock(&lock);
    uint64_t asked = awake_now();
    exited_pes = *exited;
    request++;
    for (uint64_t nap; (nap = awake_next_sleep(asked + TIME_TO_DESCRIBE));) {
        uint32_t seen = progress;
        if (all_have_answered())
            break;
        pthread_mutex_unlock(&lock);
        futex_sleep(&progress, seen, nap);
        pthread_mutex_lock(&lock);
    }
    size_t count = 0;
    for (const struct long_wait *each = waits; each && count < most; each = each->next) {
        records[count] = each->record;
        records[count++].waited = asked - min_size(each->since, asked);
    }
    pthread_mutex_unlock(&lock);
    return count;
}
