// Checks teams that are made from lists: their numbers and collectives, how many there can be, and
// that those which overlap keep out of one another's way.
#include <pthread.h>
#include <sys/resource.h>

#include "teams/lists.h"

#define LONGEST 20000

// Symmetric. Each thread has its own.
struct arrays {
    int source[LONGEST];
    int dest[LONGEST];
};

static void check_numbers(shmem_team_t team, const struct list *list)
{
    CHECK_EQUAL(shmem_team_my_pe(team), list->rank);
    CHECK_EQUAL(shmem_team_n_pes(team), list->size);
    int found = 0;
    for (int pe = 0; pe < shmem_n_pes(); pe++) {
        int rank = shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, team);
        CHECK(rank < 0 || list->pes[rank] == pe);
        found += rank >= 0;
    }
    CHECK_EQUAL(found, list->size);
}

// Each member's source holds its PE's number plus the index.
static void check_collectives(shmem_team_t team, const struct list *list, struct arrays *arrays,
                              int count)
{
    int *source = arrays->source, *dest = arrays->dest;
    int block = count / list->size, sum = 0, before = 0;
    for (int rank = 0; rank < list->size; rank++) {
        sum += list->pes[rank];
        before += rank <= list->rank ? list->pes[rank] : 0;
    }
    for (int i = 0; i < count; i++)
        source[i] = shmem_my_pe() + i;
    CHECK_EQUAL(shmem_team_sync(team), 0);

    CHECK_EQUAL(shmem_int_sum_reduce(team, dest, source, count), 0);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(dest[i], sum + i * list->size);
    CHECK_EQUAL(shmem_team_sync(team), 0);
    CHECK_EQUAL(shmem_int_sum_inscan(team, dest, source, count), 0);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(dest[i], before + i * (list->rank + 1));
    CHECK_EQUAL(shmem_team_sync(team), 0);
    CHECK_EQUAL(shmem_int_broadcast(team, dest, source, count, count % list->size), 0);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(dest[i], list->pes[count % list->size] + i);
    CHECK_EQUAL(shmem_team_sync(team), 0);
    CHECK_EQUAL(shmem_int_collect(team, dest, source, block), 0);
    for (int i = 0; i < block * list->size; i++)
        CHECK_EQUAL(dest[i], list->pes[i / block] + i % block);
    CHECK_EQUAL(shmem_team_sync(team), 0);
    CHECK_EQUAL(shmem_int_alltoall(team, dest, source, block), 0);
    for (int i = 0; i < block * list->size; i++)
        CHECK_EQUAL(dest[i], list->pes[i / block] + list->rank * block + i % block);
    CHECK_EQUAL(shmem_team_sync(team), 0);
}

static void check_team(shmem_team_t team, const struct list *list, struct arrays *arrays)
{
    check_numbers(team, list);
    for (int count = 2 * list->size; count <= LONGEST; count *= 33)
        check_collectives(team, list, arrays, count);
}

// The other PEs go on to their next team meanwhile.
static void check_shuffled(void)
{
    struct arrays *arrays = shmem_malloc(sizeof(*arrays));
    for (int turn = 0; turn < 4 * shmem_n_pes(); turn++) {
        struct list list = shuffled(turn, 1 + turn % shmem_n_pes());
        if (list.rank < 0)
            continue;
        shmem_team_t team = create(&list, 0), child;
        check_team(team, &list, arrays);

        struct list odd = {list.size / 2, list.rank % 2 ? list.rank / 2 : -1, {0}};
        for (int rank = 0; rank < odd.size; rank++)
            odd.pes[rank] = list.pes[2 * rank + 1];
        if (odd.size) {
            CHECK_EQUAL(shmem_team_split_strided(team, 1, 2, odd.size, NULL, 0, &child), 0);
            if (odd.rank >= 0)
                check_team(child, &odd, arrays);
            shmem_team_destroy(child);
        }
        shmem_team_destroy(team);
    }
    shmem_free(arrays);
}

CASE(create_shuffled)
{
    check_shuffled();
}

// The slots from the 33rd on are the smallest, and on verbs and libfabric the engine relays them.
CASE(spare_slots)
{
    struct list alone = {1, 0, {shmem_my_pe()}};
    for (int i = 0; i < 32; i++)
        create(&alone, 0);
    check_shuffled();
}

// PE 0 is in no call that could help.
CASE(create_without_the_others)
{
    static long done;
    struct list list = reversed();
    if (--list.size == 0)
        return;
    if (shmem_my_pe() == 0) {
        shmem_long_wait_until(&done, SHMEM_CMP_EQ, list.size);
        return;
    }
    shmem_team_destroy(create(&list, 0));
    shmem_long_atomic_inc(&done, 0);
}

#define THREADS 4

static struct arrays *thread_arrays;

// Threads 0 and 1 have the same lists.
static void *make_and_use(void *argument)
{
    struct arrays *arrays = argument;
    int thread = (int)(arrays - thread_arrays);
    for (int turn = 0; turn < 12; turn++) {
        int kind = thread ? thread - 1 : 0;
        struct list list = shuffled(100 * turn + kind, shmem_n_pes() - (turn + kind) % 2);
        if (list.rank < 0)
            continue;
        shmem_team_t team = create(&list, thread);
        check_collectives(team, &list, arrays, 10 + 100 * turn);
        int out = THREADS * turn + thread, in;
        shmemx_msg_request_t send;
        CHECK(!shmemx_team_send_nb(team, &out, sizeof(out), 0, neighbour(&list, 1), &send));
        CHECK(!shmemx_team_recv(team, &in, sizeof(in), 0, SHMEMX_MSG_ANY_PE, NULL));
        shmemx_msg_wait(&send, NULL);
        CHECK_EQUAL(in, out);
        shmem_team_destroy(team);
    }
    return NULL;
}

CASE(threads)
{
    thread_arrays = shmem_malloc(THREADS * sizeof(*thread_arrays));
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, make_and_use, &thread_arrays[i]));
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_join(threads[i], NULL));
    shmem_free(thread_arrays);
}

static void check_no_room(void)
{
    struct list list = reversed();
    shmem_team_t team = SHMEM_TEAM_WORLD;
    CHECK_EQUAL(shmemx_team_create(list.pes, list.size, 0, &team), SHMEMX_ERROR_NO_MEMORY);
    CHECK_ERROR(SHMEMX_ERROR_NO_MEMORY, "shmemx_team_create: no room for another team");
    CHECK(team == SHMEM_TEAM_INVALID);
    CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, list.size, NULL, 0, &team),
                SHMEMX_ERROR_NO_MEMORY);
    CHECK_ERROR(SHMEMX_ERROR_NO_MEMORY, "shmem_team_split_strided: no room for another team");
}

// Fills every slot, with a message under way in each team.
CASE(thousands)
{
    static shmem_team_t teams[MOST_TEAMS];
    int n = shmem_n_pes(), count = MOST_TEAMS;
    shmemx_errors_return(1);
    struct arrays *arrays = shmem_malloc(sizeof(*arrays));
    for (int i = 0; i < count; i++) {
        struct list list = shuffled(i, n);
        teams[i] = create(&list, 0);
    }
    check_no_room();
    static int numbers[MOST_TEAMS];
    static shmemx_msg_request_t sends[MOST_TEAMS];
    for (int i = 0; i < count; i++) {
        struct list list = shuffled(i, n);
        numbers[i] = i;
        CHECK(!shmemx_team_send_nb(teams[i], &numbers[i], sizeof(int), 0, neighbour(&list, 1),
                                   &sends[i]));
    }
    for (int i = count - 1, got; i >= 0; i--) {
        struct list list = shuffled(i, n);
        CHECK(!shmemx_team_recv(teams[i], &got, sizeof(got), 0, neighbour(&list, -1), NULL));
        CHECK_EQUAL(got, i);
        if (i % 1024 == 1023 || i == 31 || i == 32 || i == 128 || i == count - 1)
            check_team(teams[i], &list, arrays);
    }
    for (int i = 0; i < count; i++)
        shmemx_msg_wait(&sends[i], NULL);

    // A slot has to be free on every member.
    shmem_team_t *late = &teams[count - 200];
    if (shmem_my_pe() > 0)
        shmem_team_destroy(*late);
    check_no_room();
    if (shmem_my_pe() == 0)
        shmem_team_destroy(*late);
    struct list list = reversed();
    *late = create(&list, 0);
    check_team(*late, &list, arrays);
    for (int i = 0; i < count; i++)
        shmem_team_destroy(teams[i]);
    shmem_free(arrays);
    CHECK_EQUAL(shmemx_error(), SHMEMX_SUCCESS);
}

// One PE's limit on the size of files leaves it 320 slots, and the others' teams get no further.
CASE(few_slots)
{
    bool is_limited = shmem_my_pe() == 0;
    shmem_finalize();
    if (is_limited)
        CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){64 << 20, 64 << 20}));
    shmem_init();
    shmemx_errors_return(1);
    struct arrays *arrays = shmem_malloc(sizeof(*arrays));
    struct list list = reversed();
    for (int i = 0; i < 319; i++)
        create(&list, 0);
    check_team(create(&list, 0), &list, arrays);
    check_no_room();
    CHECK(!is_limited || strstr(shmemx_error_message(), "`ulimit -f`"));
}
