// The entry points for waits and tests on this PE's words, such as shmem_int_wait_until. The
// program's thread polls the words, and proxy/wait.h runs the engine between polls.
//
// After an error a call returns as if its condition held, so that the loop around it ends.
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "api/route.h"
#include "base/failure.h"
#include "proxy/wait.h"

enum goal {
    GOAL_ALL,
    GOAL_ANY,
    GOAL_SOME
};

struct condition {
    const char *call;
    const void *words;
    size_t count;
    const int *excluded; // by word, or NULL
    int cmp;
    const void *values;
    size_t value_step; // in bytes: 0 when all words are compared with one value
    size_t width;
    bool is_signed;
    enum goal goal;
    size_t *indices; // GOAL_SOME lists the satisfied words here

    struct symmetric at;
    // GOAL_ALL: the first word not yet satisfied. GOAL_ANY: the one that is, or SIZE_MAX.
    // GOAL_SOME: how many are.
    size_t result;
};

// A comparison holds for a range of words, which may wrap around, or else for all others. So one
// subtraction decides it, whatever the type.
struct range {
    uint64_t first;
    uint64_t span;
    bool holds_inside;
};

ALWAYS_INLINE struct range range_of(int cmp, uint64_t value, size_t width, bool is_signed)
{
    uint64_t least = (uint64_t)is_signed << (8 * width - 1);
    if (cmp == SHMEM_CMP_EQ || cmp == SHMEM_CMP_NE)
        return (struct range){value, 0, cmp == SHMEM_CMP_EQ};
    if (cmp == SHMEM_CMP_LE || cmp == SHMEM_CMP_GT)
        return (struct range){least, value - least, cmp == SHMEM_CMP_LE};
    return (struct range){value, least - 1 - value, cmp == SHMEM_CMP_GE};
}

ALWAYS_INLINE bool is_inside(struct range range, uint64_t word, size_t width)
{
    uint64_t mask = UINT64_MAX >> (64 - 8 * width);
    return ((word - range.first) & mask) <= (range.span & mask);
}

ALWAYS_INLINE bool compare(uint64_t word, int cmp, uint64_t value, size_t width, bool is_signed)
{
    struct range range = range_of(cmp, value, width, is_signed);
    return is_inside(range, word, width) == range.holds_inside;
}

static bool is_included(const struct condition *c, size_t index)
{
    return !c->excluded || !c->excluded[index];
}

static size_t first_included(const struct condition *c)
{
    size_t index = 0;
    while (index < c->count && !is_included(c, index))
        index++;
    return index;
}

ALWAYS_INLINE uint64_t word_at(const struct condition *c, size_t index)
{
    struct symmetric at = {c->at.segment, c->at.offset + index * c->width};
    uint64_t word = route_load(c->call, at, c->width);
    tsan_acquire(TSAN_FROM_NETWORK);
    return word;
}

ALWAYS_INLINE uint64_t value_at(const struct condition *c, size_t index)
{
    const char *value = (const char *)c->values + index * c->value_step;
    return c->width == 8   ? bits_of(value, 8)
           : c->width == 4 ? bits_of(value, 4)
                           : bits_of(value, 2);
}

ALWAYS_INLINE bool is_satisfied(const struct condition *c, size_t index)
{
    return compare(word_at(c, index), c->cmp, value_at(c, index), c->width, c->is_signed);
}

ALWAYS_INLINE size_t skip_host_words(const struct condition *c, size_t index, size_t end,
                                     bool satisfied, size_t width)
{
    struct range range = range_of(c->cmp, bits_of(c->values, width), width, c->is_signed);
    const char *word = (const char *)c->words + index * width;
    // The choice is made outside the loops.
    if (satisfied == range.holds_inside)
        for (; index < end && is_inside(range, load_host_word(word, width), width); word += width)
            index++;
    else
        for (; index < end && !is_inside(range, load_host_word(word, width), width); word += width)
            index++;
    tsan_acquire(TSAN_FROM_NETWORK);
    return index;
}

// Passes over words that are excluded, or whose state is `satisfied`. Returns the first other one,
// or `end`.
static size_t skip(const struct condition *c, size_t index, size_t end, bool satisfied)
{
    if (c->excluded || c->value_step || c->at.segment->device) {
        while (index < end && (!is_included(c, index) || is_satisfied(c, index) == satisfied))
            index++;
        return index;
    }
    return c->width == 8   ? skip_host_words(c, index, end, satisfied, 8)
           : c->width == 4 ? skip_host_words(c, index, end, satisfied, 4)
                           : skip_host_words(c, index, end, satisfied, 2);
}

static bool find_all(struct condition *c)
{
    c->result = skip(c, c->result, c->count, true);
    return c->result == c->count;
}

// Where a search for any word starts, so that every satisfied word is returned in the end. A cursor
// would not ensure that, because calls on other arrays move it too.
static size_t random_below(size_t limit)
{
    assert(limit > 0);
    static _Thread_local uint64_t state;
    state = state * UINT64_C(6364136223846793005) + 1;
    return (size_t)((unsigned __int128)state * limit >> 64);
}

static bool find_any(struct condition *c)
{
    size_t start = random_below(c->count);
    size_t index = skip(c, start, c->count, false);
    if (index == c->count && (index = skip(c, 0, start, false)) == start)
        return false;
    c->result = index;
    return true;
}

static bool find_some(struct condition *c)
{
    for (size_t index = 0; (index = skip(c, index, c->count, false)) < c->count; index++)
        c->indices[c->result++] = index;
    return c->result > 0;
}

static bool is_met(void *condition)
{
    struct condition *c = condition;
    return c->goal == GOAL_ALL ? find_all(c) : c->goal == GOAL_ANY ? find_any(c) : find_some(c);
}

struct number_text {
    char digits[24];
};

static struct number_text number_text(const struct condition *c, uint64_t bits)
{
    struct number_text text;
    size_t unused_bits = 64 - 8 * c->width;
    if (c->is_signed)
        snprintf(text.digits, sizeof(text.digits), "%" PRId64,
                 (int64_t)(bits << unused_bits) >> unused_bits);
    else
        snprintf(text.digits, sizeof(text.digits), "%" PRIu64, bits);
    return text;
}

static void describe(void *condition, char *text, size_t size)
{
    static const char *const signs[] = {
        [SHMEM_CMP_LT] = "<", [SHMEM_CMP_EQ] = "==", [SHMEM_CMP_LE] = "<=",
        [SHMEM_CMP_GT] = ">", [SHMEM_CMP_NE] = "!=", [SHMEM_CMP_GE] = ">="};
    const struct condition *c = condition;
    size_t index = c->goal == GOAL_ALL ? c->result : first_included(c);
    assert(index < c->count);
    char which[96] = "the word";
    if (c->count > 1)
        snprintf(which, sizeof(which), "%sword %zu of the %zu",
                 c->goal == GOAL_ALL ? "" : "any word, such as ", index, c->count);
    snprintf(text, size, "%s at %p, which is %s, to be %s %s", which, c->words,
             number_text(c, word_at(c, index)).digits, signs[c->cmp],
             number_text(c, value_at(c, index)).digits);
}

static enum status prepare(struct condition *c)
{
    enum status status = runtime_check(c->call) ?: check_comparison(c->call, c->cmp);
    c->result = c->goal == GOAL_ANY ? SIZE_MAX : 0;
    if (status || c->count == 0)
        return status;
    if (words_find(c->call, c->words, c->width, c->count, &c->at) ||
        check_pointer(c->call, "cmp_values", c->values))
        return STATUS_INVALID;
    return c->goal == GOAL_SOME ? check_pointer(c->call, "indices", c->indices) : STATUS_OK;
}

static bool is_empty(const struct condition *c)
{
    return first_included(c) == c->count;
}

static enum status await(struct condition *c, bool (*is_over)(void *condition))
{
    struct wait wait = {c->call,  WAKE_FOR_DATA, is_over,
                        describe, .argument = c, .can_resume = true};
    uint32_t id = c->at.segment->id;
    return id == SEGMENT_GPU || id >= SEGMENT_FIRST_REGISTERED ? wait_for_stores(&wait)
                                                               : wait_until_over(&wait);
}

// Reports an error, and names the first word of the set as the one that is satisfied.
static COLD size_t result_after(struct condition *c, enum status error)
{
    entry_fail(error);
    if (c->goal == GOAL_ALL)
        return 1;
    if (c->goal == GOAL_ANY)
        return is_empty(c) ? SIZE_MAX : first_included(c);
    if (is_empty(c) || !c->indices)
        return 0;
    c->indices[0] = first_included(c);
    return 1;
}

// A word that could not be read from the GPU has made the job fail, and may have seemed to hold.
static enum status status_of_loads(const struct condition *c)
{
    return job_has_failed() ? failure_status(c->call) : STATUS_OK;
}

IMPL size_t wait_for(struct condition *c)
{
    enum status status = prepare(c);
    if (!status && !is_empty(c) && !is_met(c))
        status = await(c, is_met);
    status = status ?: status_of_loads(c);
    return status ? result_after(c, status) : c->result;
}

// A program that polls with tests is waiting, so a test that fails runs the engine.
IMPL size_t test_for(struct condition *c)
{
    enum status status = prepare(c);
    bool met = status || is_empty(c) || is_met(c);
    if (!met)
        wait_poll_once();
    status = status ?: status_of_loads(c);
    if (status)
        return result_after(c, status);
    return c->goal == GOAL_ALL ? met : c->result;
}

// Whether a word needs no `condition` to be looked at: it is in the host heap or the static data,
// and the arguments are right.
ALWAYS_INLINE bool is_plain(const void *word, size_t width, int cmp)
{
    struct symmetric at;
    return likely(runtime_pes && is_comparison(cmp) && !((uintptr_t)word & (width - 1)) &&
                  symmetric_find_quickly(word, width, &at));
}

ALWAYS_INLINE bool plain_word_holds(const void *word, int cmp, uint64_t value, size_t width,
                                    bool is_signed)
{
    bool holds = compare(load_host_word(word, width), cmp, value, width, is_signed);
    tsan_acquire(TSAN_FROM_NETWORK);
    return holds;
}

IMPL size_t on_word(const void *word, int cmp, uint64_t value, size_t width, bool is_signed,
                    const char *call, size_t (*look)(struct condition *c))
{
    return look(&(struct condition){.call = call,
                                    .words = word,
                                    .count = 1,
                                    .cmp = cmp,
                                    .values = &value,
                                    .width = width,
                                    .is_signed = is_signed});
}

ALWAYS_INLINE void wait_for_word(const void *word, int cmp, uint64_t value, size_t width,
                                 bool is_signed, const char *call)
{
    if (!is_plain(word, width, cmp) || !plain_word_holds(word, cmp, value, width, is_signed))
        on_word(word, cmp, value, width, is_signed, call, wait_for);
}

ALWAYS_INLINE int test_word(const void *word, int cmp, uint64_t value, size_t width, bool is_signed,
                            const char *call)
{
    if (!is_plain(word, width, cmp))
        return (int)on_word(word, cmp, value, width, is_signed, call, test_for);
    if (plain_word_holds(word, cmp, value, width, is_signed))
        return 1;
    wait_poll_once();
    return 0;
}

// A signal wait returns the value that ended it, which may be gone by the next load.
struct signal_wait {
    struct condition condition;
    uint64_t seen;
};

static bool is_signalled(void *condition)
{
    struct signal_wait *wait = CONTAINER_OF(condition, struct signal_wait, condition);
    const struct condition *c = condition;
    wait->seen = word_at(c, 0);
    return compare(wait->seen, c->cmp, value_at(c, 0), sizeof(uint64_t), false);
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define CONDITION(T, ...)                                                                          \
    (struct condition){.call = __func__, .width = sizeof(T), .is_signed = (T)-1 < (T)1, __VA_ARGS__}
#define WORD(T, comparison) ivar, comparison, BITS_OF(cmp_value), sizeof(T), (T)-1 < (T)1, __func__
#define SET(T, ...)                                                                                \
    CONDITION(T, .words = ivars, .count = nelems, .excluded = status, .cmp = cmp, __VA_ARGS__)

#define WAIT_UNTIL_ENTRY(name, T)                                                                  \
    ENTRY(void, name, T *ivar, int cmp, T cmp_value) { wait_for_word(WORD(T, cmp)); }
#define WAIT_ENTRY(name, T)                                                                        \
    ENTRY(void, name, T *ivar, T cmp_value) { wait_for_word(WORD(T, SHMEM_CMP_NE)); }

#define WORD_ENTRIES(name, T, unused)                                                              \
    WAIT_UNTIL_ENTRY(shmem_##name##_wait_until, T)                                                 \
    ENTRY(int, shmem_##name##_test, T *ivar, int cmp, T cmp_value)                                 \
        { return test_word(WORD(T, cmp)); }

#define OLD_ENTRIES(name, T, unused) WAIT_ENTRY(shmem_##name##_wait, T)

#define SET_FORMS(name, T, form, VALUE, ...)                                                       \
    ENTRY(void, shmem_##name##_wait_until_all##form, T *ivars, size_t nelems, const int *status,   \
          int cmp, VALUE)                                                                          \
        { wait_for(&SET(T, .goal = GOAL_ALL, __VA_ARGS__)); }                                      \
    ENTRY(size_t, shmem_##name##_wait_until_any##form, T *ivars, size_t nelems, const int *status, \
          int cmp, VALUE)                                                                          \
        { return wait_for(&SET(T, .goal = GOAL_ANY, __VA_ARGS__)); }                               \
    ENTRY(size_t, shmem_##name##_wait_until_some##form, T *ivars, size_t nelems, size_t *indices,  \
          const int *status, int cmp, VALUE)                                                       \
        { return wait_for(&SET(T, .goal = GOAL_SOME, .indices = indices, __VA_ARGS__)); }          \
    ENTRY(int, shmem_##name##_test_all##form, T *ivars, size_t nelems, const int *status, int cmp, \
          VALUE)                                                                                   \
        { return (int)test_for(&SET(T, .goal = GOAL_ALL, __VA_ARGS__)); }                          \
    ENTRY(size_t, shmem_##name##_test_any##form, T *ivars, size_t nelems, const int *status,       \
          int cmp, VALUE)                                                                          \
        { return test_for(&SET(T, .goal = GOAL_ANY, __VA_ARGS__)); }                               \
    ENTRY(size_t, shmem_##name##_test_some##form, T *ivars, size_t nelems, size_t *indices,        \
          const int *status, int cmp, VALUE)                                                       \
        { return test_for(&SET(T, .goal = GOAL_SOME, .indices = indices, __VA_ARGS__)); }

#define SET_ENTRIES(name, T, unused)                                                               \
    SET_FORMS(name, T, , T cmp_value, .values = &cmp_value)                                        \
    SET_FORMS(name, T, _vector, const T *cmp_values, .values = cmp_values, .value_step = sizeof(T))
// NOLINTEND(bugprone-macro-parentheses)

FERRY_WAIT_TYPES(WORD_ENTRIES, )
FERRY_WAIT_TYPES(SET_ENTRIES, )
FERRY_OLD_WAIT_TYPES(OLD_ENTRIES, )
WAIT_ENTRY(shmem_wait, long)
WAIT_UNTIL_ENTRY(shmem_wait_until, long)

ENTRY(uint64_t, shmem_signal_wait_until, uint64_t *sig_addr, int cmp, uint64_t cmp_value)
// clang-format on
{
    struct signal_wait wait = {.condition = CONDITION(uint64_t, .words = sig_addr, .count = 1,
                                                      .cmp = cmp, .values = &cmp_value)};
    struct condition *c = &wait.condition;
    enum status status = prepare(c);
    if (!status && !is_signalled(c))
        status = await(c, is_signalled);
    return entry_result(status ?: status_of_loads(c)) ? 0 : wait.seen;
}

ENTRY(uint64_t, shmem_signal_fetch, const uint64_t *sig_addr)
{
    struct symmetric at;
    if (entry_result(runtime_check(__func__)) ||
        entry_result(words_find(__func__, sig_addr, sizeof(*sig_addr), 1, &at)))
        return 0;
    wait_poll_once();
    uint64_t value = route_load(__func__, at, sizeof(*sig_addr));
    return job_has_failed() && entry_result(failure_status(__func__)) ? 0 : value;
}
