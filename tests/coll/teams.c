// Checks what teams and active sets mean, and their limits.
#include "coll/trial.h"
#include "support/cases.h"

#define MOST_TEAMS 4096

// Checks a team against the list of its PEs in the world, by queries and by using it.
static void check_team(shmem_team_t team, const int *pes, int size)
{
    static int me, gathered[MOST_PES];
    me = shmem_my_pe();
    int rank_of[MOST_PES];
    for (int pe = 0; pe < MOST_PES; pe++)
        rank_of[pe] = -1;
    for (int rank = 0; rank < size; rank++)
        rank_of[pes[rank]] = rank;

    CHECK_EQUAL(shmem_team_my_pe(team), rank_of[me]);
    CHECK_EQUAL(shmem_team_n_pes(team), rank_of[me] < 0 ? -1 : size);
    CHECK_EQUAL(team == SHMEM_TEAM_INVALID, rank_of[me] < 0);
    if (team == SHMEM_TEAM_INVALID)
        return;
    for (int pe = 0; pe < shmem_n_pes(); pe++)
        CHECK_EQUAL(shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, team), rank_of[pe]);
    CHECK_EQUAL(shmem_team_translate_pe(team, -1, SHMEM_TEAM_WORLD), -1);
    CHECK_EQUAL(shmem_team_translate_pe(team, size, SHMEM_TEAM_WORLD), -1);
    shmem_int_fcollect(team, gathered, &me, 1);
    for (int rank = 0; rank < size; rank++) {
        CHECK_EQUAL(shmem_team_translate_pe(team, rank, SHMEM_TEAM_WORLD), pes[rank]);
        CHECK_EQUAL(gathered[rank], pes[rank]);
    }
}

static int list_members(shmem_team_t team, int *pes)
{
    int size = shmem_team_n_pes(team);
    for (int rank = 0; rank < size; rank++)
        pes[rank] = shmem_team_translate_pe(team, rank, SHMEM_TEAM_WORLD);
    return size;
}

// The longest triplet for each start and stride, and one a PE shorter.
static void check_strided_splits(shmem_team_t parent)
{
    int parent_pes[MOST_PES];
    int n = list_members(parent, parent_pes);
    for (int start = 0; start < n; start++) {
        for (int stride = -3; stride <= 3; stride++) {
            int pes[MOST_PES];
            int size = 0;
            for (int rank = start; rank >= 0 && rank < n && (stride || !size); rank += stride)
                pes[size++] = parent_pes[rank];
            size -= size > 2 && start % 2;
            shmem_team_t team;
            CHECK_EQUAL(shmem_team_split_strided(parent, start, stride, size, NULL, 0, &team), 0);
            check_team(team, pes, size);
            shmem_team_destroy(team);
        }
    }
}

static void check_2d_split(shmem_team_t parent, int width)
{
    int parent_pes[MOST_PES], row_pes[MOST_PES], column_pes[MOST_PES];
    int n = list_members(parent, parent_pes);
    int me = shmem_team_my_pe(parent);
    int row_size = 0, column_size = 0;
    for (int rank = 0; rank < n; rank++) {
        if (rank / width == me / width)
            row_pes[row_size++] = parent_pes[rank];
        if (rank % width == me % width)
            column_pes[column_size++] = parent_pes[rank];
    }
    shmem_team_t row, column;
    CHECK_EQUAL(shmem_team_split_2d(parent, width, NULL, 0, &row, NULL, 0, &column), 0);
    check_team(row, row_pes, row_size);
    check_team(column, column_pes, column_size);
    shmem_team_destroy(row);
    shmem_team_destroy(column);
}

static void check_refused_splits(void)
{
    int n = shmem_n_pes();
    const int triplets[][3] = {{0, 1, n + 1}, {n, 1, 1},  {-1, 1, 1}, {0, 1, 0},
                               {0, 0, 2},     {0, -1, 2}, {0, 1, -1}, {0, 1 << 30, 5}};
    shmem_team_t team, other;
    for (size_t i = 0; i < sizeof(triplets) / sizeof(triplets[0]); i++) {
        team = SHMEM_TEAM_WORLD;
        CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, triplets[i][0], triplets[i][1],
                                       triplets[i][2], NULL, 0, &team) != 0);
        CHECK(team == SHMEM_TEAM_INVALID);
    }
    team = other = SHMEM_TEAM_WORLD;
    CHECK(shmem_team_split_2d(SHMEM_TEAM_WORLD, 0, NULL, 0, &team, NULL, 0, &other) != 0);
    CHECK(team == SHMEM_TEAM_INVALID && other == SHMEM_TEAM_INVALID);
}

static void check_invalid_team(void)
{
    shmem_team_t team = SHMEM_TEAM_WORLD, other = SHMEM_TEAM_WORLD;
    shmem_team_config_t config;
    CHECK(shmem_team_split_strided(SHMEM_TEAM_INVALID, 0, 1, 1, NULL, 0, &team) != 0);
    CHECK(team == SHMEM_TEAM_INVALID);
    CHECK(shmem_team_split_2d(SHMEM_TEAM_INVALID, 1, NULL, 0, &team, NULL, 0, &other) != 0);
    CHECK(other == SHMEM_TEAM_INVALID);
    CHECK(shmem_team_get_config(SHMEM_TEAM_INVALID, SHMEM_TEAM_NUM_CONTEXTS, &config) != 0);
    CHECK_EQUAL(shmem_team_translate_pe(SHMEM_TEAM_INVALID, 0, SHMEM_TEAM_WORLD), -1);
    CHECK_EQUAL(shmem_team_translate_pe(SHMEM_TEAM_WORLD, 0, SHMEM_TEAM_INVALID), -1);
    shmem_team_destroy(SHMEM_TEAM_INVALID);
}

static void check_configuration(void)
{
    shmem_team_config_t asked = {5}, got = {-1};
    shmem_team_t row, column;
    CHECK_EQUAL(shmem_team_split_2d(SHMEM_TEAM_WORLD, 2, &asked, SHMEM_TEAM_NUM_CONTEXTS, &row,
                                    &asked, 0, &column),
                0);
    CHECK_EQUAL(shmem_team_get_config(row, 0, NULL), 0);
    CHECK_EQUAL(shmem_team_get_config(row, SHMEM_TEAM_NUM_CONTEXTS, &got), 0);
    CHECK_EQUAL(got.num_contexts, 5);
    CHECK_EQUAL(shmem_team_get_config(column, SHMEM_TEAM_NUM_CONTEXTS, &got), 0);
    CHECK_EQUAL(got.num_contexts, 0);
    shmem_team_destroy(row);
    shmem_team_destroy(column);
}

static void check_shared_team(void)
{
    int *word = shmem_malloc(sizeof(*word));
    int pes[MOST_PES];
    int size = 0;
    for (int pe = 0; pe < shmem_n_pes(); pe++)
        if (pe == shmem_my_pe() || shmem_ptr(word, pe))
            pes[size++] = pe;
    check_team(SHMEM_TEAM_SHARED, pes, size);
    shmem_free(word);
}

// The odd PEs' collective can only begin once the even PEs' has ended.
static void check_disjoint_teams_are_independent(void)
{
    static long go, one = 1, count;
    int me = shmem_my_pe();
    shmem_team_t pair, parity;
    CHECK_EQUAL(shmem_team_split_2d(SHMEM_TEAM_WORLD, 2, NULL, 0, &pair, NULL, 0, &parity), 0);
    if (me % 2)
        shmem_long_wait_until(&go, SHMEM_CMP_EQ, 1);
    shmem_long_sum_reduce(parity, &count, &one, 1);
    CHECK_EQUAL(count, (shmem_n_pes() + 1 - me % 2) / 2);
    if (me % 2 == 0 && me + 1 < shmem_n_pes())
        shmem_long_atomic_set(&go, 1, me + 1);
    shmem_team_destroy(pair);
    shmem_team_destroy(parity);
}

CASE(teams_splits)
{
    int n = shmem_n_pes();
    CHECK(n <= MOST_PES);
    check_shared_team();
    shmem_team_t reversed;
    CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, n - 1, -1, n, NULL, 0, &reversed), 0);
    const shmem_team_t parents[] = {SHMEM_TEAM_WORLD, SHMEM_TEAM_SHARED, reversed};
    for (int i = 0; i < 3; i++) {
        check_strided_splits(parents[i]);
        for (int width = 1; width <= n + 1; width++)
            check_2d_split(parents[i], width);
    }
    check_2d_split(SHMEM_TEAM_WORLD, INT32_MAX);
    shmem_team_destroy(reversed);
    check_refused_splits();
    check_invalid_team();
    check_configuration();
    check_disjoint_teams_are_independent();
}

static bool copy_world(shmem_team_t *team)
{
    return shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), NULL, 0, team) == 0;
}

CASE(teams_limit)
{
    shmem_team_t teams[MOST_TEAMS], row, column;
    int world[MOST_PES];
    int n = list_members(SHMEM_TEAM_WORLD, world);
    for (int i = 0; i < MOST_TEAMS; i++)
        CHECK(copy_world(&teams[i]));
    CHECK(!copy_world(&row) && row == SHMEM_TEAM_INVALID);

    // A split that has room for only one of its teams gives that room back.
    shmem_team_t gone = teams[70];
    shmem_team_destroy(gone);
    CHECK(shmem_team_split_2d(SHMEM_TEAM_WORLD, 1, NULL, 0, &row, NULL, 0, &column) != 0);
    CHECK(row == SHMEM_TEAM_INVALID && column == SHMEM_TEAM_INVALID);

    // Teams of other PEs take no room.
    shmem_team_t own = SHMEM_TEAM_INVALID;
    for (int pe = 0; pe < n; pe++) {
        CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, pe, 1, 1, NULL, 0, &row), 0);
        own = pe == shmem_my_pe() ? row : own;
    }
    shmem_team_destroy(own);

    CHECK(copy_world(&teams[70]) && teams[70] != gone);
    for (int i = 0; i < MOST_TEAMS; i++) {
        check_team(teams[i], world, n);
        shmem_team_destroy(teams[i]);
    }
}

// Far more pairs of set and pSync than are kept, each used three times in a row, and twice over.
CASE(teams_many_active_sets)
{
    enum {
        SYNCS = 70
    };
    static long syncs[SYNCS][SHMEM_SYNC_SIZE];
    static long source, dest, work[SHMEM_REDUCE_MIN_WRKDATA_SIZE];
    int n = shmem_n_pes();
    for (int i = 0; i < 2 * SYNCS; i++) {
        long *sync = syncs[i % SYNCS];
        int start = i % SYNCS % 3 % n;
        int size = n - start;
        if (shmem_my_pe() < start)
            continue;
        source = i + shmem_my_pe();
        shmem_sync(start, 0, size, sync);
        shmem_barrier(start, 0, size, sync);
        shmem_long_sum_to_all(&dest, &source, 1, start, 0, size, work, sync);
        CHECK_EQUAL(dest, size * (2 * i + start + n - 1) / 2);
    }
    shmem_barrier_all();
    for (int i = 0; i < SYNCS; i++)
        for (int word = 0; word < SHMEM_SYNC_SIZE; word++)
            CHECK_EQUAL(syncs[i][word], SHMEM_SYNC_VALUE);
}

// Teams and sets that are left at the end are gone after the next start.
CASE(teams_restart)
{
    shmem_team_t left;
    CHECK(copy_world(&left));
    shmem_finalize();
    shmem_init();
    run_case_teams_many_active_sets();
    shmem_team_t teams[MOST_TEAMS];
    for (int i = 0; i < MOST_TEAMS; i++)
        CHECK(copy_world(&teams[i]) && teams[i] != left);
}
