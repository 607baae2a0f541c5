#include "coll/attendance.h"

#include <pthread.h>
#include <stdio.h>

#include "base/clock.h"
#include "proxy/wait.h"

// Asking opens a connection, and every waiting PE asks, so a large job asks only a part.
#define MOST_ASKED 64
#define TIME_TO_ANSWER SECOND
#define MOST_RANGES_SHOWN 12

enum presence {
    PRESENT,
    ABSENT,
    SILENT, // was asked and did not answer
    NOT_ASKED
};

struct question {
    int rank;
    bool posted;
    bool answered;
    struct ticket ticket;
};

struct roll_call {
    const struct attendance *attendance;
    struct question questions[MOST_ASKED];
    int n_questions;
};

// Static, because an answer may still come after its roll call has given up.
static uint64_t answers[MOST_ASKED];
static pthread_mutex_t answers_lock = PTHREAD_MUTEX_INITIALIZER;

static _Atomic uint64_t *mapped_count(const struct attendance *attendance, int rank)
{
    return symmetric_mapped(control_at(attendance->offset), attendance->members.pes[rank]);
}

// Goes down from the awaited PE, where the ones that it waits for lie.
static void choose_questions(struct roll_call *roll, int awaited)
{
    struct members members = roll->attendance->members;
    int start = members.rank;
    for (int rank = 0; rank < members.size; rank++)
        if (members.pes[rank] == awaited)
            start = rank;
    for (int i = 0; i < members.size && roll->n_questions < MOST_ASKED; i++) {
        int rank = (start - i + members.size) % members.size;
        if (rank != members.rank && !mapped_count(roll->attendance, rank))
            roll->questions[roll->n_questions++] = (struct question){.rank = rank};
    }
}

static bool pursue_questions(struct roll_call *roll)
{
    bool all_answered = true;
    for (int i = 0; i < roll->n_questions; i++) {
        struct question *question = &roll->questions[i];
        if (!question->posted)
            question->posted = engine_try_atomic(
                &collective_context, roll->attendance->members.pes[question->rank],
                control_at(roll->attendance->offset),
                (struct atomic_op){FERRY_ATOMIC_LOAD, sizeof(uint64_t), 0, 0}, &answers[i],
                &question->ticket);
        question->answered = question->posted && engine_is_done(question->ticket);
        all_answered &= question->answered;
    }
    return all_answered;
}

static void ask(struct roll_call *roll)
{
    const struct timespec backoff = clock_duration(MILLISECOND);
    uint64_t deadline = clock_now() + TIME_TO_ANSWER;
    while (!pursue_questions(roll) && clock_now() < deadline) {
        wait_poll_once();
        nanosleep(&backoff, NULL);
    }
}

static enum presence presence_of(const struct roll_call *roll, int rank)
{
    uint64_t entered = roll->attendance->entered;
    if (rank == roll->attendance->members.rank)
        return PRESENT;
    _Atomic uint64_t *count = mapped_count(roll->attendance, rank);
    if (count)
        return atomic_load_explicit(count, memory_order_relaxed) < entered ? ABSENT : PRESENT;
    for (int i = 0; i < roll->n_questions; i++) {
        if (roll->questions[i].rank != rank)
            continue;
        if (!roll->questions[i].answered)
            return SILENT;
        return answers[i] < entered ? ABSENT : PRESENT;
    }
    return NOT_ASKED;
}

static int count_with(const struct roll_call *roll, enum presence presence)
{
    int count = 0;
    for (int rank = 0; rank < roll->attendance->members.size; rank++)
        count += presence_of(roll, rank) == presence;
    return count;
}

// Prints "PE 3" or "PEs 1, 4-7".
static void print_pes(FILE *out, const struct roll_call *roll, enum presence presence, int count)
{
    struct members members = roll->attendance->members;
    fputs(count == 1 ? "PE" : "PEs", out);
    for (int rank = 0, ranges = 0; rank < members.size && ranges < MOST_RANGES_SHOWN; rank++) {
        if (presence_of(roll, rank) != presence)
            continue;
        int first = rank;
        while (rank + 1 < members.size && members.pes[rank + 1] == members.pes[rank] + 1 &&
               presence_of(roll, rank + 1) == presence)
            rank++;
        fprintf(out, "%s %d", ranges++ ? "," : "", members.pes[first]);
        if (rank > first)
            fprintf(out, "-%d", members.pes[rank]);
        count -= rank - first + 1;
    }
    if (count > 0)
        fprintf(out, " and %d more", count);
}

static void print_roll(FILE *out, const struct roll_call *roll, int awaited)
{
    int absent = count_with(roll, ABSENT);
    int silent = count_with(roll, SILENT);
    int not_asked = count_with(roll, NOT_ASKED);
    if (absent) {
        print_pes(out, roll, ABSENT, absent);
        fputs(silent ? " to reach this call, and " : " to reach this call", out);
    }
    if (silent) {
        print_pes(out, roll, SILENT, silent);
        fputs(" to answer at all", out);
    }
    if (!absent && !silent) {
        if (awaited >= 0)
            fprintf(out, "PE %d to do its part", awaited);
        else
            fputs("the other PEs to do their part", out);
        if (!not_asked)
            fputs(" (every PE has entered a collective: is it the same one, with the same "
                  "arguments?)",
                  out);
    }
    if (not_asked)
        fprintf(out, " (%d PEs were not asked)", not_asked);
}

void attendance_describe(const struct attendance *attendance, int awaited, char *text, size_t size)
{
    text[0] = '\0';
    FILE *out = fmemopen(text, size, "w");
    if (!out)
        return;
    struct roll_call roll = {.attendance = attendance};
    choose_questions(&roll, awaited);
    pthread_mutex_lock(&answers_lock);
    ask(&roll);
    print_roll(out, &roll, awaited);
    pthread_mutex_unlock(&answers_lock);
    fclose(out);
    text[size - 1] = '\0';
}
