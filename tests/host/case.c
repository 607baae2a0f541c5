#include "host/case.h"

#include <string.h>

int me, n_pes, left, right;

static struct test_case {
    const char *name;
    void (*run)(void);
    bool is_bare;
} cases[128];
static size_t n_cases;

void case_register(const char *name, void (*run)(void), bool is_bare)
{
    CHECK(n_cases < COUNT_OF(cases));
    cases[n_cases++] = (struct test_case){name, run, is_bare};
}

void case_find_neighbours(void)
{
    me = shmem_my_pe();
    n_pes = shmem_n_pes();
    left = (me + n_pes - 1) % n_pes;
    right = (me + 1) % n_pes;
}

shmem_ctx_t reversed_context(shmem_team_t *team)
{
    shmem_team_config_t config = {.num_contexts = 1};
    CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, n_pes - 1, -1, n_pes, &config,
                                         SHMEM_TEAM_NUM_CONTEXTS, team),
                0);
    shmem_ctx_t ctx;
    CHECK_EQUAL(shmem_team_create_ctx(*team, 0, &ctx), 0);
    return ctx;
}

uint64_t random_below(uint64_t *state, uint64_t limit)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (*state >> 24) % limit;
}

static void run_case(const struct test_case *test)
{
    if (test->is_bare) {
        test->run();
        return;
    }
    shmem_init();
    case_find_neighbours();
    test->run();
    shmem_finalize();
}

// An argument names a case, or with a final '*' all that begin with it.
int main(int argc, char **argv)
{
    CHECK(argc > 1);
    for (int i = 1; i < argc; i++) {
        size_t stem = strcspn(argv[i], "*");
        size_t compared = argv[i][stem] ? stem : stem + 1;
        int matches = 0;
        for (size_t k = 0; k < n_cases; k++) {
            if (strncmp(cases[k].name, argv[i], compared) == 0) {
                run_case(&cases[k]);
                matches++;
            }
        }
        CHECK(matches > 0);
    }
    return 0;
}
