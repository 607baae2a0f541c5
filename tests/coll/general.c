// shmemx_collective and its background forms, where all goes well.
#include "general.h"

#include <dirent.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "coll/control.h"
#include "coll/pool.h"
#include "coll/slot.h"
#include "support/cases.h"

#define BUDGET ((size_t)5 << 19)
#define MOST_AT_ONCE 4
// More than the pool has pieces, and than get a large mailbox.
#define MANY_TEAMS 14
#define ALL_PIECES ((1U << POOL_PIECES) - 1)

static uint64_t seed_of_run(void)
{
    const char *text = getenv("FERRY_TEST_SEED");
    return (uint64_t)(text ? strtol(text, NULL, 0) : case_number(0)) << 32;
}

// Returns SHMEM_TEAM_INVALID to the others.
static shmem_team_t split(int start, int stride, int size)
{
    shmem_team_t team;
    CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, start, stride, size, NULL, 0, &team));
    return team;
}

static shmem_team_t copy_of_world(void)
{
    return split(0, 1, shmem_n_pes());
}

static void finish(shmemx_collective_request_t *request, bool polls)
{
    while (polls && *request != SHMEMX_COLLECTIVE_REQUEST_NULL) {
        CHECK(!shmemx_collective_test(request));
        sched_yield();
    }
    CHECK(!shmemx_collective_wait(request));
    CHECK(*request == SHMEMX_COLLECTIVE_REQUEST_NULL);
}

// A few collectives at once. Each member picks its own forms, and its own order of waiting.
static void run_batch(shmem_team_t team, uint64_t seed, size_t budget, char *symmetric)
{
    struct sample *samples[MOST_AT_ONCE];
    shmemx_collective_request_t requests[MOST_AT_ONCE] = {0};
    size_t count = 1 + scramble(seed) % MOST_AT_ONCE;
    uint64_t own = scramble(seed ^ (uint64_t)shmem_my_pe() << 24);
    shmemx_set_interrupt(own & 1 ? never : NULL, NULL);
    for (size_t i = 0; i < count; i++) {
        samples[i] = sample_make(team, seed * MOST_AT_ONCE + i, budget, i ? NULL : symmetric);
        own = scramble(own);
        const shmemx_collective_t *call = sample_call(samples[i]);
        CHECK(!(own & 1 ? shmemx_collective(team, call)
                        : shmemx_collective_nb(team, call, &requests[i])));
        sample_forget_call(samples[i]);
    }
    if (scramble(seed + 1) % 8 == 0)
        CHECK(!shmem_team_sync(team));
    for (size_t i = 0; i < count; i++) {
        size_t next = (i + (own >> 8)) % count;
        finish(&requests[next], (own >> 16) % 4 == 0);
        sample_check(samples[next]);
    }
}

// A broadcast leaves the mailbox with no proof that the others have read it.
static void run_standard_collective(shmem_team_t team, long *word, long value)
{
    *word = shmem_team_my_pe(team) ? -1 : value;
    CHECK(!shmem_long_broadcast(team, word, word, 1, 0));
    CHECK_EQUAL(*word, value);
}

// The last of so many teams of all PEs, in reverse order. Finalize closes them.
static shmem_team_t late_team(int count)
{
    shmem_team_t team = SHMEM_TEAM_INVALID;
    for (int i = 0; i < count; i++)
        team = split(shmem_n_pes() - 1, -1, shmem_n_pes());
    return team;
}

// Takes these pieces of this PE's pool, as other teams might, and leaves the rest free.
static void occupy_pool(unsigned pieces)
{
    static unsigned occupied;
    CHECK_EQUAL(pool_free_pieces(), ALL_PIECES & ~occupied);
    pool_give_back(occupied);
    occupied = pool_try_take(pieces);
}

// SEED BATCHES: on the world and on a late team, often with each member's pool partly in use.
CASE(general_model)
{
    char *symmetric = shmem_malloc(ARENA_BYTES);
    shmem_team_t late = late_team(FIRST_SPARE_SLOT);
    for (long batch = 0; batch < case_number(1); batch++) {
        uint64_t seed = seed_of_run() + (uint64_t)batch;
        uint64_t own = scramble(~seed + ((uint64_t)shmem_my_pe() << 24));
        shmem_team_t team = batch % 2 ? late : SHMEM_TEAM_WORLD;
        bool is_long = batch % 16 < 2;
        occupy_pool(batch % 5 < 2 && !(is_long && team == late) ? own & own >> 8 & ALL_PIECES : 0);
        run_batch(team, seed, is_long ? BUDGET : BUDGET / 12, symmetric);
        if (batch % 3 == 0)
            run_standard_collective(team, (long *)symmetric, batch);
    }
    shmem_free(symmetric);
}

// Whether a long collective on a team with a small mailbox has used this PE's pool.
static bool is_staged(shmem_team_t team, int kind, char *arrays, size_t count)
{
    static char zeros[POOL_PIECE_BYTES];
    char *piece = memset(control_own(pool_offset(1)), 0, POOL_PIECE_BYTES);
    size_t bytes = count * (size_t)shmem_n_pes();
    memset(arrays, 1, 2 * bytes);
    shmemx_collective_t call =
        *CALL(BARRIER, .dest = arrays, .source = arrays + bytes, .count = count);
    call.kind = kind;
    CHECK(!shmemx_collective(team, &call));
    return memcmp(piece, zeros, POOL_PIECE_BYTES) != 0;
}

CASE(general_symmetric_arrays_take_no_staging)
{
    const size_t count = 200000;
    char *symmetric = shmem_malloc(2 * count * (size_t)shmem_n_pes() + 1);
    shmem_team_t team = late_team(MANY_TEAMS);
    for (int kind = SHMEMX_BROADCAST; kind <= SHMEMX_REDUCE_SCATTER; kind++)
        CHECK(!is_staged(team, kind, symmetric, count));
    CHECK(is_staged(team, SHMEMX_ALLTOALL, symmetric + (shmem_my_pe() == 0), count));
    shmem_free(symmetric);
}

struct worker {
    pthread_t thread;
    shmem_team_t team;
    uint64_t seed;
};

static void *run_batches(void *argument)
{
    const struct worker *worker = argument;
    for (long batch = 0; batch < case_number(1) && worker->team != SHMEM_TEAM_INVALID; batch++)
        run_batch(worker->team, worker->seed + (uint64_t)batch, BUDGET / 8, NULL);
    return NULL;
}

// SEED BATCHES: overlapping teams, each on its own thread.
CASE(general_threads)
{
    struct worker workers[MANY_TEAMS];
    for (int i = 0; i < MANY_TEAMS; i++)
        workers[i] = (struct worker){.team = split(i % 3 == 1, 1, shmem_n_pes() - (i % 3 > 0)),
                                     .seed = seed_of_run() + ((uint64_t)i << 20)};
    for (int i = 0; i < MANY_TEAMS; i++)
        CHECK(!pthread_create(&workers[i].thread, NULL, run_batches, &workers[i]));
    for (int i = 0; i < MANY_TEAMS; i++) {
        CHECK(!pthread_join(workers[i].thread, NULL));
        shmem_team_destroy(workers[i].team);
    }
}

// All calls are alike, so their order does not matter.
static void *count_members(void *unused)
{
    for (int i = 0; i < 200; i++) {
        int32_t count = 1;
        shmemx_collective_request_t request = SHMEMX_COLLECTIVE_REQUEST_NULL;
        const shmemx_collective_t *call =
            CALL(ALLREDUCE, .type = SHMEMX_INT32, .dest = &count, .source = &count, .count = 1);
        CHECK(!(i % 3 ? shmemx_collective_nb(SHMEM_TEAM_WORLD, call, &request)
                      : shmemx_collective(SHMEM_TEAM_WORLD, call)));
        finish(&request, false);
        CHECK_EQUAL(count, shmem_n_pes());
    }
    return unused;
}

CASE(general_threads_share_a_team)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        CHECK(!pthread_create(&threads[i], NULL, count_members, NULL));
    for (int i = 0; i < 4; i++)
        CHECK(!pthread_join(threads[i], NULL));
}

static int count_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    int count = 0;
    while (readdir(tasks))
        count++;
    closedir(tasks);
    return count;
}

// PE 0 starts them all, and makes no further call until the others have finished. Those take the
// teams in the opposite order.
CASE(general_background_needs_no_call)
{
    static int finished;
    shmem_team_t teams[MANY_TEAMS];
    for (int i = 0; i < MANY_TEAMS; i++)
        teams[i] = copy_of_world();
    int threads = count_threads(), pe = shmem_my_pe();
    struct sample *samples[MANY_TEAMS];
    shmemx_collective_request_t requests[MANY_TEAMS] = {0};
    for (int i = 0; i < MANY_TEAMS; i++) {
        int team = pe ? MANY_TEAMS - 1 - i : i;
        samples[i] = sample_make(teams[team], (uint64_t)team, BUDGET / 8, NULL);
        CHECK(!shmemx_collective_nb(teams[team], sample_call(samples[i]), &requests[i]));
        if (pe)
            finish(&requests[i], false);
    }
    CHECK(count_threads() <= threads + (pe ? 1 : MANY_TEAMS));
    shmem_int_atomic_inc(&finished, 0);
    if (!pe)
        shmem_int_wait_until(&finished, SHMEM_CMP_EQ, shmem_n_pes());
    for (int i = 0; i < MANY_TEAMS; i++) {
        finish(&requests[i], false);
        sample_check(samples[i]);
        shmem_team_destroy(teams[i]);
    }
}

// The request has to be over by then, since a test never waits.
static void expect_finished(shmemx_collective_request_t request, struct sample *sample)
{
    CHECK(!shmemx_collective_test(&request));
    CHECK(request == SHMEMX_COLLECTIVE_REQUEST_NULL);
    sample_check(sample);
}

CASE(general_other_calls_wait_for_the_background)
{
    for (uint64_t seed = 0; seed < 30; seed++) {
        shmem_team_t team = seed % 3 ? SHMEM_TEAM_WORLD : copy_of_world();
        struct sample *sample = sample_make(team, seed, BUDGET / 8, NULL);
        shmemx_collective_request_t request;
        CHECK(!shmemx_collective_nb(team, sample_call(sample), &request));
        if (seed % 3 == 0)
            shmem_team_destroy(team);
        else if (seed % 3 == 1)
            shmem_barrier_all();
        else
            shmem_free(shmem_malloc(8));
        expect_finished(request, sample);
    }
    // Finalize takes over one that is never waited for.
    shmemx_collective_request_t request;
    CHECK(!shmemx_collective_nb(copy_of_world(), CALL(BARRIER, .count = 0), &request));
}

CASE(general_barrier_completes_puts)
{
    static long words[2];
    for (long lap = 1; lap <= 100; lap++) {
        shmem_long_p(&words[lap % 2], lap, (shmem_my_pe() + 1) % shmem_n_pes());
        CHECK(!shmemx_collective(SHMEM_TEAM_WORLD, CALL(BARRIER, .count = 0)));
        CHECK_EQUAL(words[lap % 2], lap);
    }
}

// Sums that round differently in every order.
static float *sum_noise(shmem_team_t team, int kind, size_t count)
{
    size_t total = count * (kind == SHMEMX_REDUCE_SCATTER ? (size_t)shmem_n_pes() : 1);
    float *noise = malloc(total * sizeof(float)), *sums = calloc(count, sizeof(float));
    CHECK(noise && sums);
    for (size_t i = 0; i < total; i++)
        noise[i] = (float)(scramble(i % count << 16 | (size_t)shmem_my_pe()) % 1000003) / 997;
    shmemx_collective_t call =
        *CALL(ALLREDUCE, .type = SHMEMX_FLOAT32, .dest = sums, .source = noise, .count = count);
    call.kind = kind;
    CHECK(!shmemx_collective(team, &call));
    free(noise);
    return sums;
}

static void expect_same_bits(shmem_team_t team, const float *expected, size_t most)
{
    for (size_t count = most; count; count /= 7)
        for (int kind = SHMEMX_ALLREDUCE; kind <= SHMEMX_REDUCE_SCATTER; kind++) {
            float *sums = sum_noise(team, kind, count);
            if (kind != SHMEMX_REDUCE || shmem_my_pe() == 0)
                CHECK(!memcmp((void *)sums, (const void *)expected, count * sizeof(float)));
            free(sums);
        }
}

// They depend neither on the member, the kind and the count, nor on the mailbox and the pool.
CASE(general_same_bits)
{
    const size_t count = 40001;
    for (int i = 1; i < MANY_TEAMS; i++)
        copy_of_world();
    shmem_team_t late = copy_of_world();
    float *expected = sum_noise(SHMEM_TEAM_WORLD, SHMEMX_ALLREDUCE, count);
    CHECK(!shmemx_collective(late, CALL(BROADCAST, .type = SHMEMX_FLOAT32, .dest = expected,
                                        .source = expected, .count = count)));
    for (int is_exhausted = 0; is_exhausted < 2; is_exhausted++) {
        occupy_pool(is_exhausted && shmem_my_pe() == 1 ? ALL_PIECES : 0);
        expect_same_bits(SHMEM_TEAM_WORLD, expected, count);
        expect_same_bits(late, expected, is_exhausted ? count / 7 : count);
    }
    free(expected);
}

static double combine_pair(int type, int op, double a, double b)
{
    uint8_t rounded[2];
    real_store(type, &rounded[0], a * 0.75);
    real_store(type, &rounded[1], b * 0.75);
    double scaled = real_value(type, &rounded[0]) + real_value(type, &rounded[1]);
    double results[] = {a + b,         a * b,       a < b ? a : b,
                        a > b ? a : b, (a + b) / 2, [SHMEMX_SCALED_SUM] = scaled};
    return isnan(a) || isnan(b) ? NAN : results[op];
}

static void check_every_pair(shmem_team_t team, int type, int op)
{
    static uint8_t bytes[1 << 16];
    for (int i = 0; i < 1 << 16; i++)
        bytes[i] = (uint8_t)(shmem_team_my_pe(team) ? i : i >> 8);
    CHECK(!shmemx_collective(team, CALL(ALLREDUCE, .type = type, .op = op, .dest = bytes,
                                        .source = bytes, .count = sizeof(bytes), .scale = 0.75)));
    for (int i = 0; i < 1 << 16; i++) {
        uint8_t a = (uint8_t)(i >> 8), b = (uint8_t)i, expected;
        real_store(type, &expected,
                   combine_pair(type, op, real_value(type, &a), real_value(type, &b)));
        if (expected == 0x7f)
            CHECK(isnan(real_value(type, &bytes[i])));
        else
            CHECK_EQUAL(bytes[i], expected);
    }
}

CASE(general_float8_of_every_pair)
{
    const int operators[] = {SHMEMX_SUM, SHMEMX_PROD, SHMEMX_MIN,
                             SHMEMX_MAX, SHMEMX_AVG,  SHMEMX_SCALED_SUM};
    shmem_team_t pair = split(0, 1, 2);
    for (int i = 0; i < 12 && pair != SHMEM_TEAM_INVALID; i++)
        check_every_pair(pair, SHMEMX_FLOAT8_E4M3 + i / 6, operators[i % 6]);
    shmem_team_destroy(pair);
}
