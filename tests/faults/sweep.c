// Runs each scenario with every call that it makes failing in turn. A job has to go on and get the
// right results, or else to say why it cannot and end on every PE.
#include <string.h>
#include <sys/mman.h>

#include <shmemx.h>

#include "faults/faults.h"
#include "faults/store.h"
#include "support/check.h"

static const struct scenario *chosen; // the list
static const struct scenario *scenario;
static bool seen[128]; // by outcome

void start_and_exchange(void)
{
    static long counted;
    shmem_init();
    for (int pe = 0; pe < shmem_n_pes(); pe++)
        shmem_long_atomic_inc(&counted, pe);
    long *block = shmem_malloc(sizeof(*block));
    if (block)
        shmem_long_p(block, 7, (shmem_my_pe() + 1) % shmem_n_pes());
    shmem_barrier_all();
    CHECK_EQUAL(counted, shmem_n_pes());
    CHECK(!block || *block == 7);
}

void exchange_and_finish(void)
{
    start_and_exchange();
    shmem_finalize();
}

void fail_and_start_again(int n_pes)
{
    int pe = forked_pe < n_pes ? forked_pe : -1;
    faults_spare("*");
    store_begin();
    struct holdings before = holdings_now();
    // A job that has failed keeps no sockets, so this sets up only what lasts as the process does.
    store_fail_job(pe, n_pes);
    before = holdings_since(before);
    store_choose_job(pe, n_pes);
    faults_spare("calloc getrandom"); // which end the process
    if (pe >= 0 && shmem_init_thread(SHMEM_THREAD_MULTIPLE, NULL) == 0)
        shmem_finalize();
    faults_spare("*");
    CHECK_EQUAL(shmemx_job_status(), 0);
    shmemx_error();
    store_run_job(pe, n_pes);
    store_fail_job(pe, n_pes);
    check_holdings(before);
}

static void run_pe(void)
{
    if (forked_pe == scenario->victim)
        faults_arm();
    scenario->job.run();
}

static int run_job(void)
{
    return forked_job_run(
        (struct forked_job){scenario->job.environment, scenario->job.n_pes, run_pe});
}

static bool is_explained(const char *function, int status)
{
    bool explained = status == 0;
    for (size_t i = 0; outcomes[i].function; i++) {
        bool fits = strcmp(outcomes[i].function, function) == 0 && outcomes[i].status == status &&
                    forked_job_said(outcomes[i].message);
        CHECK(i < sizeof(seen));
        seen[i] |= fits;
        explained |= fits;
    }
    return explained;
}

// Returns how many jobs went wrong.
static int sweep(void)
{
    *plan = (struct plan){.chosen = DRY_RUN};
    int status = run_job();
    fprintf(stderr, "%sscene %d has %d faults\n", forked_output, (int)(scenario - chosen),
            plan->count);
    CHECK(status == 0 && plan->count > 0);
    int wrong = 0;
    for (plan->chosen = 0; plan->chosen < plan->count; plan->chosen++) {
        const struct fault *fault = &plan->faults[plan->chosen];
        status = run_job();
        if (is_explained(fault->function, status))
            continue;
        fprintf(stderr, "status %d after call %d of %s from %p gave \"%s\":\n%s", status,
                fault->occurrence + 1, fault->function, fault->site, strerror(fault->error),
                forked_output);
        wrong++;
    }
    return wrong;
}

int main(int argc, char **argv)
{
    bool only_restarts = argc > 1 && strcmp(argv[1], "restarts") == 0;
    chosen = only_restarts ? restarts : scenarios;
    plan = mmap(NULL, sizeof(*plan), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(plan != MAP_FAILED);
    int wrong = 0;
    for (scenario = chosen; scenario->job.run; scenario++)
        wrong += sweep();
    for (size_t i = 0; outcomes[i].function && !only_restarts; i++) {
        if (!seen[i])
            fprintf(stderr, "no failure of %s gave: %s\n", outcomes[i].function,
                    outcomes[i].message);
        wrong += !seen[i];
    }
    return wrong != 0;
}
