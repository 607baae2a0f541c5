// Checks that each wrong use of a team or a collective ends the job, or with an argument
// (returned.h) that its error returns. CMakeLists.txt has the messages.
#include <unistd.h>

#include "coll/trial.h"
#include "support/returned.h"

static long dest[64], source[64], work[64], psync[SHMEM_SYNC_SIZE];

// The body follows.
#define TEAM_MISTAKE(name)                                                                         \
    static void make_##name(void);                                                                 \
    MISTAKE(0, mistake_##name, make_##name())                                                      \
    static void make_##name(void)

TEAM_MISTAKE(invalid_team)
{
    shmem_long_sum_reduce(SHMEM_TEAM_INVALID, dest, source, 1);
}

// Another team has taken its place by then.
TEAM_MISTAKE(destroyed_team)
{
    shmem_team_t team, successor;
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), NULL, 0, &team);
    shmem_team_destroy(team);
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), NULL, 0, &successor);
    shmem_team_sync(team);
}

TEAM_MISTAKE(destroy_world)
{
    shmem_team_destroy(SHMEM_TEAM_WORLD);
}

TEAM_MISTAKE(different_splits)
{
    shmem_team_t team;
    shmem_team_split_strided(SHMEM_TEAM_WORLD, shmem_my_pe(), 1, 1, NULL, 0, &team);
}

TEAM_MISTAKE(missing_config)
{
    shmem_team_t team;
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, NULL, SHMEM_TEAM_NUM_CONTEXTS, &team);
}

TEAM_MISTAKE(bad_root)
{
    shmem_long_broadcast(SHMEM_TEAM_WORLD, dest, source, 1, shmem_n_pes());
}

TEAM_MISTAKE(not_symmetric)
{
    long on_stack = 0;
    shmem_long_max_reduce(SHMEM_TEAM_WORLD, &on_stack, source, 1);
}

TEAM_MISTAKE(overlap)
{
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, source + 1, source, 2);
}

// Only the second block of dest and the first of source meet.
TEAM_MISTAKE(uneven_overlap)
{
    const size_t dest_offsets[] = {64, 0}, source_offsets[] = {0, 32}, sizes[] = {16, 16};
    shmemx_alltoallmem_uneven(SHMEM_TEAM_WORLD, source + 1, dest_offsets, sizes, source,
                              source_offsets, sizes);
}

TEAM_MISTAKE(const_dest)
{
    static const long constant = 1;
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, (long *)&constant, source, 1);
}

TEAM_MISTAKE(bad_stride)
{
    shmem_long_alltoalls(SHMEM_TEAM_WORLD, dest, source, 0, 1, 1);
}

TEAM_MISTAKE(huge_count)
{
    shmem_long_sum_inscan(SHMEM_TEAM_WORLD, dest, source, (size_t)-1);
}

TEAM_MISTAKE(negative_count)
{
    shmem_long_sum_to_all(dest, source, -1, 0, 0, shmem_n_pes(), work, psync);
}

TEAM_MISTAKE(bad_set)
{
    shmem_barrier(0, 1, shmem_n_pes(), psync);
}

TEAM_MISTAKE(outside_set)
{
    shmem_barrier(1 - shmem_my_pe(), 0, 1, psync);
}

TEAM_MISTAKE(uneven_sizes)
{
    const size_t offsets[] = {0, 64};
    const size_t expected[] = {8, 8};
    const size_t sent[] = {8, shmem_my_pe() == 0 ? 16 : 8};
    shmemx_alltoallmem_uneven(SHMEM_TEAM_WORLD, dest, offsets, expected, source, offsets, sent);
}

// Each member's block would fit, so this shows only once they have shared their lengths.
TEAM_MISTAKE(short_dest)
{
    shmem_long_collect(SHMEM_TEAM_WORLD, shmem_malloc(3 * sizeof(long)), source, 2);
}

TEAM_MISTAKE(after_finalize)
{
    shmem_finalize();
    shmem_barrier_all();
}

// All PEs but the first stay away, outside the library.
CASE(mistake_absent)
{
    while (shmem_my_pe() != 0)
        pause();
    shmem_barrier_all();
}

// PEs 0 and 1 have been through the broadcast before PE 3 waits for PE 2 to pass it on.
CASE(mistake_one_absent)
{
    static long go;
    if (shmem_my_pe() == 3)
        shmem_long_wait_until(&go, SHMEM_CMP_EQ, 2);
    if (shmem_my_pe() != 2)
        shmem_long_broadcast(SHMEM_TEAM_WORLD, dest, source, 1, 0);
    shmem_long_atomic_add(&go, shmem_my_pe() < 2, 3);
    for (;;)
        pause();
}

TEAM_MISTAKE(different_collectives)
{
    if (shmem_my_pe() == 0)
        shmem_long_sum_reduce(SHMEM_TEAM_WORLD, dest, source, 1);
    else
        shmem_sync_all();
}

// The rest need FERRY_CHECK. Only the last PE is at odds with the others.
static bool is_odd_one(void)
{
    return shmem_my_pe() == shmem_n_pes() - 1;
}

TEAM_MISTAKE(different_kinds)
{
    if (is_odd_one())
        shmem_barrier_all();
    else
        shmem_long_broadcast(SHMEM_TEAM_WORLD, dest, source, 1, 0);
}

TEAM_MISTAKE(different_roots)
{
    shmem_long_broadcast(SHMEM_TEAM_WORLD, dest, source, 1, is_odd_one());
}

TEAM_MISTAKE(different_types)
{
    if (is_odd_one())
        shmem_double_sum_reduce(SHMEM_TEAM_WORLD, (double *)dest, (double *)source, 1);
    else
        shmem_long_sum_reduce(SHMEM_TEAM_WORLD, dest, source, 1);
}

TEAM_MISTAKE(different_operations)
{
    (is_odd_one() ? shmem_long_max_reduce : shmem_long_sum_reduce)(SHMEM_TEAM_WORLD, dest, source,
                                                                   1);
}

TEAM_MISTAKE(different_counts)
{
    shmem_long_fcollect(SHMEM_TEAM_WORLD, dest, source, is_odd_one() ? 0 : 2);
}

TEAM_MISTAKE(different_counts_in_set)
{
    shmem_long_sum_to_all(dest, source, 1 + is_odd_one(), 0, 0, shmem_n_pes(), work, psync);
}

TEAM_MISTAKE(different_strides)
{
    shmem_long_alltoalls(SHMEM_TEAM_WORLD, dest, source, 1, 1 + is_odd_one(), 1);
}
