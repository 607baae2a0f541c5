// Lists of PEs that every PE draws alike, for the tests of shmemx_team_create.
#pragma once

#include <shmemx.h>
#include <stdbool.h>
#include <string.h>

#include "support/cases.h"
#include "support/check.h"

#define MOST_PES 72
#define MOST_TEAMS 4096

struct list {
    int size;
    int rank; // of this PE, or -1
    int pes[MOST_PES];
};

// `size` of the job's PEs, in an order that depends on the seed.
static inline struct list shuffled(uint64_t seed, int size)
{
    struct list list = {size, -1, {0}};
    int n = shmem_n_pes();
    CHECK(n <= MOST_PES && size <= n);
    for (int i = 0; i < n; i++) {
        seed = seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        int other = (int)((seed >> 33) % (uint64_t)(i + 1));
        list.pes[i] = list.pes[other];
        list.pes[other] = i;
    }
    for (int rank = 0; rank < size; rank++)
        if (list.pes[rank] == shmem_my_pe())
            list.rank = rank;
    return list;
}

// Every PE, from the last to the first.
static inline struct list reversed(void)
{
    struct list list = {shmem_n_pes(), shmem_n_pes() - 1 - shmem_my_pe(), {0}};
    for (int rank = 0; rank < list.size; rank++)
        list.pes[rank] = list.size - 1 - rank;
    return list;
}

static inline shmem_team_t create(const struct list *list, uint64_t key)
{
    shmem_team_t team;
    CHECK_EQUAL(shmemx_team_create(list->pes, list->size, key, &team), SHMEMX_SUCCESS);
    return team;
}

// The member `distance` places on, around the ring.
static inline int neighbour(const struct list *list, int distance)
{
    return (list->rank + distance + list->size) % list->size;
}

// Checks the thread's latest error, and that its message has this text.
#define CHECK_ERROR(code, text)                                                                    \
    (CHECK_EQUAL(shmemx_error(), code), check_true(strstr(shmemx_error_message(), text) != NULL,   \
                                                   shmemx_error_message(), __FILE__, __LINE__))
