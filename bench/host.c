// Operations that the host issues, on the host heap.
#include <shmem.h>
#include <string.h>

#include "bench.h"

static uint64_t *window, *source;

static void start(void)
{
    window = shmem_malloc(WINDOW_BYTES);
    source = shmem_malloc(WINDOW_BYTES);
    if (!window || !source)
        give_up("the host heap is too small");
    number_words(source);
}

static void write_window(const uint64_t *words)
{
    memcpy(window, words, WINDOW_BYTES);
}

static void read_window(uint64_t *words)
{
    memcpy(words, window, WINDOW_BYTES);
}

// Does operation i and completes it. Returns whether what it fetched is right.
static bool complete_one(const struct run *run, size_t i)
{
    size_t j = i % WINDOW_WORDS;
    switch (run->operation) {
    case GET:
        return shmem_uint64_g(&window[j], run->target) == j + 1;
    case FETCH_ADD:
        return shmem_uint64_atomic_fetch_add(&window[j], 1, run->target) == i / WINDOW_WORDS;
    case BARRIER:
        shmem_barrier_all();
        return true;
    case PUT:
        shmem_uint64_p(&window[j], j + 1, run->target);
        break;
    case ADD:
        shmem_uint64_atomic_add(&window[j], 1, run->target);
        break;
    default:
        break;
    }
    shmem_quiet();
    return true;
}

static void one_by_one(const struct run *run, struct outcome *outcome)
{
    uint64_t before = now_ns();
    for (size_t i = 0, sample = 0, due = run->batch; i < run->count;) {
        outcome->wrong += !complete_one(run, i);
        if (++i < due)
            continue;
        uint64_t after = now_ns();
        outcome->batch_ns[sample++] = after - before;
        before = after;
        due += run->batch;
    }
}

static void stream(struct run run)
{
    size_t piece = run.bytes / sizeof(*window);
    if (run.operation == PUT)
        for (size_t i = 0; i < run.count; i++)
            shmem_uint64_p(&window[i % WINDOW_WORDS], i % WINDOW_WORDS + 1, run.target);
    else if (run.operation == ADD)
        for (size_t i = 0; i < run.count; i++)
            shmem_uint64_atomic_add(&window[i % WINDOW_WORDS], 1, run.target);
    else
        for (size_t i = 0, j = 0; i < run.count; i++) {
            shmem_putmem_nbi(&window[j], &source[j], run.bytes, run.target);
            j = j + 2 * piece > WINDOW_WORDS ? 0 : j + piece;
        }
    shmem_quiet();
}

static void issue(const struct run *run, struct outcome *outcome)
{
    outcome->direct =
        shmem_team_translate_pe(SHMEM_TEAM_WORLD, run->target, SHMEM_TEAM_SHARED) >= 0;
    if (run->batch)
        one_by_one(run, outcome);
    else
        stream(*run);
}

const struct origin from_host = {"host", start, write_window, read_window, issue};
