// Finds out which members have not entered a collective, by reading their counts over the network.
#include "base/awake.h"
#include "base/failure.h"
#include "coll/arrivals.h"
#include "diag/wait_records.h"

// Asking opens a connection, so a large job asks only a part.
#define MOST_ASKED 64
#define TIME_TO_ANSWER SECOND

struct question {
    int pe;
    bool posted;
    bool answered;
    struct ticket ticket;
};

// Static, because an answer may still come after its query has given up.
static uint64_t answers[MOST_ASKED];

// Posts the reads that have yet to be posted, and returns whether all have been answered.
static bool try_questions(struct question *questions, int count, size_t offset)
{
    const struct atomic_op load = {FERRY_ATOMIC_LOAD, sizeof(uint64_t), 0, 0};
    bool all_answered = true;
    for (int i = 0; i < count; i++) {
        struct question *question = &questions[i];
        if (!question->posted)
            question->posted =
                engine_try_atomic(&collective_context, question->pe, control_at(offset), load,
                                  &answers[i], &question->ticket);
        question->answered = question->posted && engine_is_done(question->ticket);
        all_answered &= question->answered;
    }
    return all_answered;
}

void arrivals_query(struct collective_id id, const bool *present, char *text, size_t size)
{
    struct question questions[MOST_ASKED];
    int count = 0;
    for (int i = 0, pe = id.start; i < id.size && count < MOST_ASKED; i++, pe += id.stride)
        if (!present[pe] && !symmetric_mapped(control_at(id.offset), pe))
            questions[count++] = (struct question){.pe = pe};

    const struct timespec backoff = clock_duration(MILLISECOND);
    uint64_t deadline = awake_now() + TIME_TO_ANSWER;
    while (!try_questions(questions, count, id.offset) && awake_now() < deadline &&
           !job_has_failed()) {
        wait_poll_once();
        nanosleep(&backoff, NULL);
    }

    struct arrival_check check = {.offset = id.offset, .entered = id.entered};
    for (int i = 0, pe = id.start, next = 0; i < id.size; i++, pe += id.stride) {
        if (next < count && questions[next].pe == pe) {
            if (questions[next].answered)
                arrival_check_note(&check, pe, answers[next]);
            else
                pe_list_add(&check.silent, pe);
            next++;
        } else if (!present[pe]) {
            arrival_check_look_up(&check, pe);
        }
    }
    arrival_check_print(&check, text, size);
}
